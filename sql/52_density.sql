-- Clusters of any shape, with noise as cluster 0: DBSCAN and HDBSCAN.

CREATE FUNCTION dbscan(
    features "any", radius float8, min_rows integer DEFAULT 5, options jsonb DEFAULT '{}',
    weight float8 DEFAULT 1)
RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_dbscan' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION dbscan("any", float8, integer, jsonb, float8)
IS 'the DBSCAN cluster of each row of a partition, or 0 for noise';

CREATE FUNCTION hdbscan(
    features "any", min_size integer DEFAULT 15, options jsonb DEFAULT '{}', weight float8 DEFAULT 1)
RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_hdbscan' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION hdbscan("any", integer, jsonb, float8)
IS 'the HDBSCAN cluster of each row of a partition, or 0 for noise';

CREATE TYPE dbscan_labels_row AS (
    id text,
    cluster integer,
    is_core boolean
);

CREATE FUNCTION dbscan_labels(
    source text, key text, radius float8, min_rows integer DEFAULT 5, columns text[] DEFAULT NULL,
    options jsonb DEFAULT '{}')
RETURNS SETOF dbscan_labels_row
AS 'MODULE_PATHNAME', 'cluster_dbscan_labels' LANGUAGE c VOLATILE ROWS 10000;
COMMENT ON FUNCTION dbscan_labels(text, text, float8, integer, text[], jsonb)
IS 'the DBSCAN cluster of each row of a table, a view or a query';

CREATE TYPE hdbscan_labels_row AS (
    id text,
    cluster integer,
    strength float8,
    outlier_score float8
);

CREATE FUNCTION hdbscan_labels(
    source text, key text, min_size integer DEFAULT 15, columns text[] DEFAULT NULL,
    options jsonb DEFAULT '{}')
RETURNS SETOF hdbscan_labels_row
AS 'MODULE_PATHNAME', 'cluster_hdbscan_labels' LANGUAGE c VOLATILE ROWS 10000;
COMMENT ON FUNCTION hdbscan_labels(text, text, integer, text[], jsonb)
IS 'the HDBSCAN cluster and the outlier score of each row of a table, a view or a query';

CREATE FUNCTION dbscan_radius(
    source text, min_rows integer DEFAULT 5, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_dbscan_radius' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION dbscan_radius(text, integer, text[], jsonb)
IS 'a radius for DBSCAN, from the distances between neighbouring rows';
