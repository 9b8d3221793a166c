-- Passes over rows that need not fit in memory, and that merge.

CREATE FUNCTION kmeans_pass_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_pass_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_pass_combine(internal, internal)
IS 'supports kmeans_step_agg and kmeans_pass_agg';

CREATE FUNCTION kmeans_pass_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'cluster_pass_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_pass_serialize(internal)
IS 'supports kmeans_step_agg and kmeans_pass_agg';

CREATE FUNCTION kmeans_pass_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_pass_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_pass_deserialize(bytea, internal)
IS 'supports kmeans_step_agg and kmeans_pass_agg';

CREATE FUNCTION _kmeans_pass_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_pass_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION _kmeans_pass_support(internal)
IS 'supports kmeans_step_agg and kmeans_pass_agg: stops Citus from splitting them';

-- The costs are what make the planner choose a parallel plan.
CREATE FUNCTION kmeans_step_transition(internal, kmeans_model, "any") RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_step_transition'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 SUPPORT _kmeans_pass_support;
COMMENT ON FUNCTION kmeans_step_transition(internal, kmeans_model, "any") IS 'supports kmeans_step_agg';

CREATE FUNCTION kmeans_step_transition(internal, kmeans_model, "any", float8) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_step_transition'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 SUPPORT _kmeans_pass_support;
COMMENT ON FUNCTION kmeans_step_transition(internal, kmeans_model, "any", float8)
IS 'supports kmeans_step_agg';

CREATE FUNCTION kmeans_step_final(internal) RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_step_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_step_final(internal) IS 'supports kmeans_step_agg';

CREATE AGGREGATE kmeans_step_agg(model kmeans_model, features "any") (
    SFUNC = kmeans_step_transition, STYPE = internal, FINALFUNC = kmeans_step_final,
    COMBINEFUNC = kmeans_pass_combine, SERIALFUNC = kmeans_pass_serialize,
    DESERIALFUNC = kmeans_pass_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_step_agg(kmeans_model, "any")
IS 'the model after one Lloyd iteration over the rows';

CREATE AGGREGATE kmeans_step_agg(model kmeans_model, features "any", weight float8) (
    SFUNC = kmeans_step_transition, STYPE = internal, FINALFUNC = kmeans_step_final,
    COMBINEFUNC = kmeans_pass_combine, SERIALFUNC = kmeans_pass_serialize,
    DESERIALFUNC = kmeans_pass_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_step_agg(kmeans_model, "any", float8)
IS 'the model after one Lloyd iteration over the weighted rows';

CREATE FUNCTION kmeans_merge_transition(internal, kmeans_model) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_merge_transition' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_merge_transition(internal, kmeans_model) IS 'supports kmeans_merge_agg';

CREATE FUNCTION kmeans_merge_final(internal) RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_merge_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_merge_final(internal) IS 'supports kmeans_merge_agg';

CREATE AGGREGATE kmeans_merge_agg(model kmeans_model) (
    SFUNC = kmeans_merge_transition, STYPE = internal, FINALFUNC = kmeans_merge_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_merge_agg(kmeans_model)
IS 'joins the results of kmeans_step_agg over separate rows';

CREATE FUNCTION kmeans_pass_transition(internal, kmeans_model, bytea, VARIADIC "any") RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_pass_transition'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 SUPPORT _kmeans_pass_support;
COMMENT ON FUNCTION kmeans_pass_transition(internal, kmeans_model, bytea, VARIADIC "any")
IS 'supports kmeans_pass_agg';

CREATE FUNCTION kmeans_pass_final(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'cluster_pass_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_pass_final(internal) IS 'supports kmeans_pass_agg';

CREATE FUNCTION kmeans_pass_text("any") RETURNS text
AS 'MODULE_PATHNAME', 'cluster_pass_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION kmeans_pass_text("any") IS 'supports kmeans_pass_agg: a shard''s value, as its coordinator reads it';

CREATE AGGREGATE kmeans_pass_agg(model kmeans_model, request bytea, VARIADIC columns "any") (
    SFUNC = kmeans_pass_transition, STYPE = internal, FINALFUNC = kmeans_pass_final,
    COMBINEFUNC = kmeans_pass_combine, SERIALFUNC = kmeans_pass_serialize,
    DESERIALFUNC = kmeans_pass_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE kmeans_pass_agg(kmeans_model, bytea, VARIADIC "any")
IS 'supports kmeans_fit on sources that are too large for memory, or on shards';

