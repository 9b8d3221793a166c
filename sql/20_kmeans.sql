-- Fitting k-means.

CREATE FUNCTION kmeans(features "any", k integer, options jsonb DEFAULT '{}', weight float8 DEFAULT 1)
RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_kmeans' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans("any", integer, jsonb, float8)
IS 'the k-means cluster of each row within its partition';

-- Aggregates take no default arguments, so there is an overload for each length. There is no
-- combine function: a state that is sent between processes stops at 1 GB.
CREATE FUNCTION kmeans_agg_transition(internal, "any", integer) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_kmeans_transition' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_agg_transition(internal, "any", integer) IS 'supports kmeans_agg';

CREATE FUNCTION kmeans_agg_transition(internal, "any", integer, jsonb) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_kmeans_transition' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_agg_transition(internal, "any", integer, jsonb) IS 'supports kmeans_agg';

CREATE FUNCTION kmeans_agg_transition(internal, "any", integer, jsonb, float8) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_kmeans_transition' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_agg_transition(internal, "any", integer, jsonb, float8)
IS 'supports kmeans_agg';

CREATE FUNCTION kmeans_agg_final(internal) RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_kmeans_final' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_agg_final(internal) IS 'supports kmeans_agg';

CREATE AGGREGATE kmeans_agg(features "any", k integer) (
    SFUNC = kmeans_agg_transition, STYPE = internal, FINALFUNC = kmeans_agg_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_agg("any", integer) IS 'a k-means model of the rows';

CREATE AGGREGATE kmeans_agg(features "any", k integer, options jsonb) (
    SFUNC = kmeans_agg_transition, STYPE = internal, FINALFUNC = kmeans_agg_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_agg("any", integer, jsonb) IS 'a k-means model of the rows';

CREATE AGGREGATE kmeans_agg(features "any", k integer, options jsonb, weight float8) (
    SFUNC = kmeans_agg_transition, STYPE = internal, FINALFUNC = kmeans_agg_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_agg("any", integer, jsonb, float8)
IS 'a k-means model of the weighted rows';

-- Functions of a source are volatile, or the planner could move one into a per-row expression.
CREATE FUNCTION kmeans_fit(source text, k integer, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_kmeans_fit' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION kmeans_fit(text, integer, text[], jsonb)
IS 'a k-means model of a table, a view or a query';

CREATE TYPE kmeans_labels_row AS (
    id text,
    cluster integer,
    distance float8
);

CREATE FUNCTION kmeans_labels(
    source text, key text, k integer, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF kmeans_labels_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_labels' LANGUAGE c VOLATILE ROWS 10000;
COMMENT ON FUNCTION kmeans_labels(text, text, integer, text[], jsonb)
IS 'the k-means cluster of each row of a table, a view or a query';

CREATE TYPE kmeans_steps_row AS (
    iteration integer,
    cluster integer,
    centroid float8[],
    size bigint,
    sse float8,
    moved bigint
);

CREATE FUNCTION kmeans_steps(source text, k integer, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF kmeans_steps_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_steps' LANGUAGE c VOLATILE ROWS 100;
COMMENT ON FUNCTION kmeans_steps(text, integer, text[], jsonb)
IS 'each iteration of plain Lloyd k-means';

