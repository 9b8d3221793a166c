-- Applying a model to a row.

CREATE FUNCTION _kmeans_predict_spread(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_kmeans_predict_spread' LANGUAGE c STRICT;
COMMENT ON FUNCTION _kmeans_predict_spread(internal)
IS 'supports kmeans_predict: passes the features as arguments, and gives the cost of a long vector';

CREATE FUNCTION _kmeans_vector_cost(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_kmeans_vector_cost' LANGUAGE c STRICT;
COMMENT ON FUNCTION _kmeans_vector_cost(internal)
IS 'supports kmeans_distance: gives the cost of a long vector';

CREATE FUNCTION _kmeans_predict_row(model kmeans_model, VARIADIC features "any") RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_kmeans_predict_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION _kmeans_predict_row(kmeans_model, VARIADIC "any")
IS 'supports kmeans_predict: takes the fields of ROW(...)';

CREATE FUNCTION _kmeans_predict_array(model kmeans_model, VARIADIC features "any") RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_kmeans_predict_array' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION _kmeans_predict_array(kmeans_model, VARIADIC "any")
IS 'supports kmeans_predict: takes the elements of ARRAY[...]';

CREATE FUNCTION kmeans_predict(model kmeans_model, features "any") RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_kmeans_predict'
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5 SUPPORT _kmeans_predict_spread;
COMMENT ON FUNCTION kmeans_predict(kmeans_model, "any")
IS 'the cluster whose centroid is nearest to a row';

CREATE FUNCTION kmeans_distance(model kmeans_model, features "any", cluster integer DEFAULT NULL)
RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_kmeans_distance'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5 SUPPORT _kmeans_vector_cost;
COMMENT ON FUNCTION kmeans_distance(kmeans_model, "any", integer)
IS 'the distance from a row to a centroid, or to the nearest';

CREATE TYPE kmeans_memberships_row AS (
    cluster integer,
    distance float8,
    membership float8
);

CREATE FUNCTION kmeans_memberships(model kmeans_model, features "any")
RETURNS SETOF kmeans_memberships_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_memberships' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION kmeans_memberships(kmeans_model, "any")
IS 'how much a row belongs to each cluster, nearest first';

CREATE TYPE kmeans_explain_row AS (
    feature text,
    value text,
    centroid text,
    contribution float8
);

CREATE FUNCTION kmeans_explain(model kmeans_model, features "any") RETURNS SETOF kmeans_explain_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_explain' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION kmeans_explain(kmeans_model, "any")
IS 'why a row is in its cluster and not in the next, by feature';

CREATE TYPE kmeans_outlier_row AS (
    score float8,
    feature text,
    value text
);

CREATE FUNCTION kmeans_outlier(model kmeans_model, features "any") RETURNS kmeans_outlier_row
AS 'MODULE_PATHNAME', 'cluster_kmeans_outlier' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION kmeans_outlier(kmeans_model, "any")
IS 'how odd a row is for its cluster, and its oddest feature';
