-- Segmenting a table in place: the types, and the helpers for names and statements.
--
-- Two rules keep the segment functions from running an object that another role made:
--
-- 1. Each _segment_ function fixes its search_path, and calls the others by qualified name with
--    arguments of exactly the declared types.
-- 2. A statement that touches the user's tables runs under the caller's search_path, which the
--    user's triggers and views may need. So it qualifies every function, operator and type.

-- The rows of a runs table, which is a typed table: that is how the catalog tells ours apart.
-- This is a stored format. Add attributes only at the end, and raise "format" if a meaning changes.
CREATE TYPE segment_run_row AS (
    run integer,
    ran_at timestamptz,
    kind text,              -- 'fit', 'refit' or 'relabel'
    k integer,
    n bigint,
    added bigint,
    moved bigint,
    skipped bigint,
    centroid_shift float8,
    drift float8,
    target regclass,
    segment_column text,
    source regclass,
    key text[],
    columns text[],
    options jsonb,
    model kmeans_model,
    format integer,
    id text,                -- marks the segmentation's column, side tables and job
    target_name text[],     -- schema and name, for when the table is dropped or made anew
    source_name text[],
    column_place bigint[]   -- the table's oid and the column's number, which a restore changes
);
COMMENT ON TYPE segment_run_row IS 'a row of a segmentation''s table of runs';

-- A segmentation as one call sees it. What does not exist is NULL.
CREATE TYPE segment_state_row AS (
    target regclass,
    segment_column text,
    runs regclass,
    centroids regclass,
    moves regclass,
    run segment_run_row,    -- the latest, or the one being made
    search_path text        -- the caller's
);
COMMENT ON TYPE segment_state_row IS 'supports the segment functions';

CREATE FUNCTION _segment_relation(name text) RETURNS regclass
AS 'MODULE_PATHNAME', 'cluster_segment_relation' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION _segment_relation(text)
IS 'supports the segment functions: the relation of a name';

CREATE FUNCTION _segment_match(name text, columns text[], missing_ok boolean) RETURNS text
AS 'MODULE_PATHNAME', 'cluster_segment_match' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION _segment_match(text, text[], boolean)
IS 'supports the segment functions: the column that a name means';

CREATE FUNCTION _segment_resolve(name text, search_path text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', search_path, true);
    RETURN @extschema@._segment_relation(name);
END
$$;
COMMENT ON FUNCTION _segment_resolve(text, text)
IS 'supports the segment functions: the relation of a name, as the caller sees it';

CREATE FUNCTION _segment_name_parts(relation regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY[n.nspname, c.relname]::text[]
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = relation
$$;
COMMENT ON FUNCTION _segment_name_parts(regclass)
IS 'supports the segment functions: the schema and name of a relation, if it exists';

CREATE FUNCTION _segment_name(relation regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT quote_ident(parts[1]) || '.' || quote_ident(parts[2])
    FROM @extschema@._segment_name_parts(relation) parts
$$;
COMMENT ON FUNCTION _segment_name(regclass)
IS 'supports the segment functions: the quoted, qualified name of a relation, if it exists';

CREATE FUNCTION _segment_named(schema text, name text) RETURNS regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = schema::name AND c.relname = name::name
$$;
COMMENT ON FUNCTION _segment_named(text, text)
IS 'supports the segment functions: the relation in a schema';

CREATE FUNCTION _segment_owner(relation regclass) RETURNS regrole
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relowner::regrole FROM pg_class WHERE oid = relation
$$;
COMMENT ON FUNCTION _segment_owner(regclass)
IS 'supports the segment functions: the owner of a relation';

CREATE FUNCTION _segment_columns(relation regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
$$;
COMMENT ON FUNCTION _segment_columns(regclass)
IS 'supports the segment functions: the columns of a relation';

-- The pattern is for format(), with the name and its place from 1 as arguments.
CREATE FUNCTION _segment_list(pattern text, names text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(format(pattern, name, place), ', ' ORDER BY place)
    FROM unnest(names) WITH ORDINALITY AS list (name, place)
$$;
COMMENT ON FUNCTION _segment_list(text, text[])
IS 'supports the segment functions: a list of columns, as SQL';

-- Cutting alone would give long names the same 63 bytes, so a hash stands for what is cut.
CREATE FUNCTION _segment_short_name(stem text, suffix text) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF octet_length(stem || suffix) > 63 THEN
        suffix := '_' || left(encode(sha256(convert_to(stem, 'UTF8')), 'hex'), 8) || suffix;
    END IF;
    WHILE octet_length(stem || suffix) > 63 LOOP
        stem := left(stem, -1);
    END LOOP;
    RETURN stem || suffix;
END
$$;
COMMENT ON FUNCTION _segment_short_name(text, text)
IS 'supports the segment functions: a name of up to 63 bytes';

CREATE FUNCTION _segment_side_name(state segment_state_row, side text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._segment_short_name(parts[2] || '_' || state.segment_column, '_' || side)
    FROM @extschema@._segment_name_parts(state.target) parts
$$;
COMMENT ON FUNCTION _segment_side_name(segment_state_row, text)
IS 'supports the segment functions: the name for a side table';

-- Runs a statement under the caller's search_path. In it, $1 is the run and $2 its model.
CREATE FUNCTION _segment_execute(state segment_state_row, statement text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', state.search_path, true);
    EXECUTE statement USING state.run, (state.run).model;
END
$$;
COMMENT ON FUNCTION _segment_execute(segment_state_row, text)
IS 'supports the segment functions: runs a statement';

-- The same for a query, and returns its one value, which must read as JSON. $3 is the earlier model.
CREATE FUNCTION _segment_fetch(state segment_state_row, query text, earlier kmeans_model)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    result jsonb;
BEGIN
    PERFORM pg_catalog.set_config('search_path', state.search_path, true);
    EXECUTE query INTO result USING state.run, (state.run).model, earlier;
    RETURN result;
END
$$;
COMMENT ON FUNCTION _segment_fetch(segment_state_row, text, kmeans_model)
IS 'supports the segment functions: runs a query';

