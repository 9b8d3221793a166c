-- Choosing k, and judging a clustering.

CREATE TYPE kmeans_elbow_row AS (
    k integer,
    sse float8,
    mean_distance float8,
    explained float8,
    intra_inter_ratio float8,
    silhouette float8,
    calinski_harabasz float8,
    davies_bouldin float8,
    suggested boolean,
    verdict text,
    curve text,
    model kmeans_model
);

CREATE FUNCTION kmeans_elbow(
    source text, max_k integer DEFAULT 20, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF kmeans_elbow_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_elbow' LANGUAGE c VOLATILE ROWS 20;
COMMENT ON FUNCTION kmeans_elbow(text, integer, text[], jsonb)
IS 'a k-means model and its scores for each k, and the k to choose';

CREATE TYPE kmeans_stability_row AS (
    k integer,
    cluster integer,
    size bigint,
    jaccard float8,
    noise_jaccard float8,
    verdict text
);

CREATE FUNCTION kmeans_stability(
    source text, k integer, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}', max_k integer DEFAULT NULL)
RETURNS SETOF kmeans_stability_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_stability' LANGUAGE c VOLATILE ROWS 20;
COMMENT ON FUNCTION kmeans_stability(text, integer, text[], jsonb, integer)
IS 'whether each cluster comes back when the rows are resampled, more than one of noise does';

CREATE FUNCTION silhouette(features "any", cluster "any", options jsonb DEFAULT '{}')
RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_silhouette' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION silhouette("any", "any", jsonb)
IS 'how much nearer each row is to its own cluster than to the next, from -1 to 1';

CREATE FUNCTION adjusted_rand_index_transition(internal, "any", "any") RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_rand_index_transition' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION adjusted_rand_index_transition(internal, "any", "any")
IS 'supports adjusted_rand_index';

CREATE FUNCTION adjusted_rand_index_final(internal) RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_rand_index_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION adjusted_rand_index_final(internal) IS 'supports adjusted_rand_index';

CREATE AGGREGATE adjusted_rand_index(a "any", b "any") (
    SFUNC = adjusted_rand_index_transition, STYPE = internal, FINALFUNC = adjusted_rand_index_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE adjusted_rand_index("any", "any")
IS 'how far two labellings agree: 1 if they are the same, and about 0 by chance';
