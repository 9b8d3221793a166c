-- Hierarchical linkage: the linkage_tree type, making one, and reading one.

CREATE TYPE linkage_tree;

CREATE FUNCTION linkage_tree_in(cstring) RETURNS linkage_tree
AS 'MODULE_PATHNAME', 'cluster_tree_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_tree_in(cstring) IS 'reads a linkage tree from JSON text';

CREATE FUNCTION linkage_tree_out(linkage_tree) RETURNS cstring
AS 'MODULE_PATHNAME', 'cluster_tree_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_tree_out(linkage_tree) IS 'writes a linkage tree as JSON text';

CREATE FUNCTION linkage_tree_recv(internal) RETURNS linkage_tree
AS 'MODULE_PATHNAME', 'cluster_tree_receive' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_tree_recv(internal) IS 'reads a linkage tree in the binary protocol';

CREATE FUNCTION linkage_tree_send(linkage_tree) RETURNS bytea
AS 'MODULE_PATHNAME', 'cluster_tree_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_tree_send(linkage_tree)
IS 'writes a linkage tree in the binary protocol';

-- Compressing a large tree would save little, and could not be cancelled.
CREATE TYPE linkage_tree (
    INPUT = linkage_tree_in,
    OUTPUT = linkage_tree_out,
    RECEIVE = linkage_tree_recv,
    SEND = linkage_tree_send,
    ALIGNMENT = double,
    STORAGE = external
);
COMMENT ON TYPE linkage_tree IS 'the merges of a hierarchical clustering, and the ids of its rows';

CREATE FUNCTION linkage_tree_json(linkage_tree) RETURNS json
AS 'MODULE_PATHNAME', 'cluster_tree_to_json' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_tree_json(linkage_tree) IS 'casts a linkage tree to json';

CREATE CAST (linkage_tree AS json) WITH FUNCTION linkage_tree_json(linkage_tree) AS ASSIGNMENT;
CREATE CAST (linkage_tree AS jsonb) WITH INOUT AS ASSIGNMENT;
CREATE CAST (json AS linkage_tree) WITH INOUT AS ASSIGNMENT;
CREATE CAST (jsonb AS linkage_tree) WITH INOUT AS ASSIGNMENT;

CREATE FUNCTION linkage(features "any", k integer, options jsonb DEFAULT '{}') RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_linkage' LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage("any", integer, jsonb)
IS 'the cluster of each row, when the linkage tree of its partition is cut into k';

CREATE FUNCTION linkage_agg_transition(internal, "any", "any") RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_linkage_transition' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_agg_transition(internal, "any", "any") IS 'supports linkage_agg';

CREATE FUNCTION linkage_agg_transition(internal, "any", "any", jsonb) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_linkage_transition' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_agg_transition(internal, "any", "any", jsonb) IS 'supports linkage_agg';

CREATE FUNCTION linkage_agg_final(internal) RETURNS linkage_tree
AS 'MODULE_PATHNAME', 'cluster_linkage_final' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_agg_final(internal) IS 'supports linkage_agg';

CREATE AGGREGATE linkage_agg(id "any", features "any") (
    SFUNC = linkage_agg_transition, STYPE = internal, FINALFUNC = linkage_agg_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE linkage_agg("any", "any") IS 'the linkage tree of the rows';

CREATE AGGREGATE linkage_agg(id "any", features "any", options jsonb) (
    SFUNC = linkage_agg_transition, STYPE = internal, FINALFUNC = linkage_agg_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE linkage_agg("any", "any", jsonb) IS 'the linkage tree of the rows';

CREATE FUNCTION linkage_pairs_agg_transition(internal, "any", "any", float8) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_linkage_pairs_transition' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_pairs_agg_transition(internal, "any", "any", float8)
IS 'supports linkage_pairs_agg';

CREATE FUNCTION linkage_pairs_agg_transition(internal, "any", "any", float8, jsonb) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_linkage_pairs_transition' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_pairs_agg_transition(internal, "any", "any", float8, jsonb)
IS 'supports linkage_pairs_agg';

CREATE FUNCTION linkage_pairs_agg_final(internal) RETURNS linkage_tree
AS 'MODULE_PATHNAME', 'cluster_linkage_pairs_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION linkage_pairs_agg_final(internal) IS 'supports linkage_pairs_agg';

CREATE AGGREGATE linkage_pairs_agg(id_a "any", id_b "any", distance float8) (
    SFUNC = linkage_pairs_agg_transition, STYPE = internal, FINALFUNC = linkage_pairs_agg_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE linkage_pairs_agg("any", "any", float8)
IS 'the linkage tree of some ids, from the distance between every two';

CREATE AGGREGATE linkage_pairs_agg(id_a "any", id_b "any", distance float8, options jsonb) (
    SFUNC = linkage_pairs_agg_transition, STYPE = internal, FINALFUNC = linkage_pairs_agg_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE linkage_pairs_agg("any", "any", float8, jsonb)
IS 'the linkage tree of some ids, from the distance between every two';

CREATE FUNCTION linkage_fit(source text, key text, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS linkage_tree
AS 'MODULE_PATHNAME', 'cluster_linkage_fit' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION linkage_fit(text, text, text[], jsonb)
IS 'the linkage tree of a table, a view or a query';

CREATE TYPE linkage_merges_row AS (
    step integer,
    node integer,
    left_node integer,
    right_node integer,
    left_id text,
    right_id text,
    height float8,
    size bigint
);

CREATE FUNCTION linkage_merges(tree linkage_tree) RETURNS SETOF linkage_merges_row
AS 'MODULE_PATHNAME', 'cluster_linkage_merges' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10000;
COMMENT ON FUNCTION linkage_merges(linkage_tree) IS 'each merge of a tree, in order';

CREATE TYPE linkage_leaves_row AS (
    node integer,
    id text,
    leaf_order integer
);

CREATE FUNCTION linkage_leaves(tree linkage_tree) RETURNS SETOF linkage_leaves_row
AS 'MODULE_PATHNAME', 'cluster_linkage_leaves' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 10000;
COMMENT ON FUNCTION linkage_leaves(linkage_tree)
IS 'each leaf of a tree, and its place in the dendrogram';

CREATE TYPE linkage_cut_row AS (
    id text,
    cluster integer
);

CREATE FUNCTION linkage_cut(tree linkage_tree, k integer DEFAULT NULL, height float8 DEFAULT NULL)
RETURNS SETOF linkage_cut_row
AS 'MODULE_PATHNAME', 'cluster_linkage_cut' LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 10000;
COMMENT ON FUNCTION linkage_cut(linkage_tree, integer, float8)
IS 'the cluster of each row, when a tree is cut into k or at a height';

CREATE FUNCTION linkage_print(tree linkage_tree, max_leaves integer DEFAULT 40) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'cluster_linkage_print' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 40;
COMMENT ON FUNCTION linkage_print(linkage_tree, integer)
IS 'the dendrogram of a tree, as lines of text';
