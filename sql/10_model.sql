-- The kmeans_model type, and what can be read from a model.

CREATE TYPE kmeans_model;

CREATE FUNCTION kmeans_model_in(cstring) RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_model_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_model_in(cstring) IS 'reads a k-means model from JSON text';

CREATE FUNCTION kmeans_model_out(kmeans_model) RETURNS cstring
AS 'MODULE_PATHNAME', 'cluster_model_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_model_out(kmeans_model) IS 'writes a k-means model as JSON text';

CREATE FUNCTION kmeans_model_recv(internal) RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_model_receive' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_model_recv(internal) IS 'reads a k-means model in the binary protocol';

CREATE FUNCTION kmeans_model_send(kmeans_model) RETURNS bytea
AS 'MODULE_PATHNAME', 'cluster_model_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_model_send(kmeans_model)
IS 'writes a k-means model in the binary protocol';

-- Doubles hardly compress, and kmeans_predict would pay for it with every row.
CREATE TYPE kmeans_model (
    INPUT = kmeans_model_in,
    OUTPUT = kmeans_model_out,
    RECEIVE = kmeans_model_recv,
    SEND = kmeans_model_send,
    ALIGNMENT = double,
    STORAGE = external
);
COMMENT ON TYPE kmeans_model IS 'a fitted k-means model: features, scaling, centroids and statistics';

-- to_json() and jsonb_build_object() only use a cast to json that has a function.
CREATE FUNCTION kmeans_model_json(kmeans_model) RETURNS json
AS 'MODULE_PATHNAME', 'cluster_model_to_json' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_model_json(kmeans_model) IS 'casts a k-means model to json';

CREATE CAST (kmeans_model AS json) WITH FUNCTION kmeans_model_json(kmeans_model) AS ASSIGNMENT;
CREATE CAST (kmeans_model AS jsonb) WITH INOUT AS ASSIGNMENT;
CREATE CAST (json AS kmeans_model) WITH INOUT AS ASSIGNMENT;
CREATE CAST (jsonb AS kmeans_model) WITH INOUT AS ASSIGNMENT;

CREATE TYPE kmeans_summary_row AS (
    k integer,
    n bigint,
    sse float8,
    explained float8,
    iterations integer,
    converged boolean
);

CREATE FUNCTION kmeans_summary(model kmeans_model) RETURNS kmeans_summary_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_summary' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_summary(kmeans_model) IS 'the size and the quality of a model';

CREATE TYPE kmeans_centroids_row AS (
    cluster integer,
    size bigint,
    share float8,
    sse float8,
    centroid float8[],
    features jsonb,
    description text
);

CREATE FUNCTION kmeans_centroids(model kmeans_model) RETURNS SETOF kmeans_centroids_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_centroids' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION kmeans_centroids(kmeans_model)
IS 'each cluster of a model: its size, centroid and description';

CREATE TYPE kmeans_profile_row AS (
    cluster integer,
    feature text,
    level text,
    mean float8,
    stddev float8,
    overall_mean float8,
    z float8,
    importance float8,
    scale text
);

CREATE FUNCTION kmeans_profile(model kmeans_model) RETURNS SETOF kmeans_profile_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_profile' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION kmeans_profile(kmeans_model)
IS 'each feature in each cluster, beside all the rows';

