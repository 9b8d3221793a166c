-- The rows of a segmentation: its key, its source, and the SQL that reads them.
-- In that SQL, t is the target and s the source.

CREATE FUNCTION _segment_primary_key(relation regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(a.attname::text ORDER BY array_position(c.conkey, a.attnum))
    FROM pg_constraint c JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = ANY (c.conkey)
    WHERE c.conrelid = relation AND c.contype = 'p'
$$;
COMMENT ON FUNCTION _segment_primary_key(regclass)
IS 'supports the segment functions: a table''s primary key';

-- The columns that a key argument names: one, or a list as 'a, b' or '{a, b}'. '{}' gives NULL.
CREATE FUNCTION _segment_key(target regclass, key text) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := @extschema@._segment_columns(target);
    names text[] := CASE WHEN @extschema@._segment_match(key, columns, true) IS NOT NULL THEN ARRAY[key]
                         WHEN key LIKE '{%}' THEN key::text[]
                         ELSE regexp_split_to_array(trim(key), '\s*,\s*') END;
BEGIN
    IF key IS NULL THEN
        RETURN @extschema@._segment_primary_key(target);
    END IF;
    RETURN (SELECT array_agg(@extschema@._segment_match(coalesce(name, ''), columns, false))
            FROM unnest(names) name);
END
$$;
COMMENT ON FUNCTION _segment_key(regclass, text)
IS 'supports the segment functions: reads the key argument';

CREATE FUNCTION _segment_column_type(relation regclass, column_name text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', t.typnamespace::regnamespace, t.typname)
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = relation AND a.attname = column_name::name
$$;
COMMENT ON FUNCTION _segment_column_type(regclass, text)
IS 'supports the segment functions: the qualified type of a column, if it exists';

-- A column of the source, or else of the target, as SQL.
CREATE FUNCTION _segment_input(run segment_run_row, column_name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := coalesce(run.source, run.target);
    name text := @extschema@._segment_match(column_name, @extschema@._segment_columns(relation), true);
BEGIN
    IF name IS NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('%s has no column "%s", which the segmentation needs', relation, column_name),
            HINT = 'Give it a column of that name, or call segment_table() with other columns or another key.';
    END IF;
    RETURN format('%s.%I', CASE WHEN run.source IS NULL THEN 't' ELSE 's' END, name);
END
$$;
COMMENT ON FUNCTION _segment_input(segment_run_row, text)
IS 'supports the segment functions: an input column, as SQL';

-- The collations of the target's columns, other than the default.
CREATE FUNCTION _segment_collations(target regclass, columns text[])
RETURNS TABLE (name text, is_deterministic boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s.%I', c.collnamespace::regnamespace, c.collname), c.collisdeterministic
    FROM pg_attribute a JOIN pg_collation c ON c.oid = a.attcollation
    WHERE a.attrelid = target AND a.attname = ANY (columns::name[]) AND c.collprovider <> 'd'
$$;
COMMENT ON FUNCTION _segment_collations(regclass, text[])
IS 'supports the segment functions: the collations of a key';

-- Equality for a key column. An extension's type, such as citext, has its own operator: the one
-- in its default btree class, which only a superuser can have made. Where the source has another
-- collation, the target's decides.
CREATE FUNCTION _segment_equality(run segment_run_row, key_column text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(
        (SELECT format('%s::%4$s.%5$I OPERATOR(%2$s.%6$s) %3$s::%4$s.%5$I', own_key,
                       o.oprnamespace::regnamespace, input, base.typnamespace::regnamespace,
                       base.typname, o.oprname)
         FROM pg_attribute a
         JOIN pg_type own ON own.oid = a.atttypid
         JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
         JOIN pg_opclass c ON c.opcintype = base.oid AND c.opcdefault
         JOIN pg_am m ON m.oid = c.opcmethod AND m.amname = 'btree'
         JOIN pg_amop member ON (member.amopfamily, member.amoplefttype, member.amoprighttype,
                                 member.amopstrategy) = (c.opcfamily, base.oid, base.oid, 3)
         JOIN pg_operator o ON o.oid = member.amopopr AND o.oprnamespace <> 'pg_catalog'::regnamespace
         WHERE a.attrelid = run.target AND a.attname = key_column::name),
        format('%s OPERATOR(pg_catalog.=) %s', own_key, input))
    FROM @extschema@._segment_input(run, key_column) input,
         format('(t.%I%s)', key_column,
                (SELECT ' COLLATE ' || name FROM @extschema@._segment_collations(run.target, ARRAY[key_column]))) own_key
$$;
COMMENT ON FUNCTION _segment_equality(segment_run_row, text)
IS 'supports the segment functions: compares keys, as SQL';

CREATE FUNCTION _segment_join(run segment_run_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(@extschema@._segment_equality(run, name), ' AND ') FROM unnest(run.key) name
$$;
COMMENT ON FUNCTION _segment_join(segment_run_row)
IS 'supports the segment functions: the join to the source, as SQL';

CREATE FUNCTION _segment_from(run segment_run_row, join_type text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._segment_name(run.target) || ' t' || CASE WHEN run.source IS NULL THEN '' ELSE
        format(' %s JOIN %s s ON %s', join_type, @extschema@._segment_name(run.source),
               @extschema@._segment_join(run)) END
$$;
COMMENT ON FUNCTION _segment_from(segment_run_row, text)
IS 'supports the segment functions: the target and its source, as SQL';

-- Only the features: a whole wide row would cost far more to build.
CREATE FUNCTION _segment_features(run segment_run_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'ROW(' || string_agg(@extschema@._segment_input(run, name), ', ' ORDER BY place) || ')'
    FROM unnest(run.columns) WITH ORDINALITY AS list (name, place)
$$;
COMMENT ON FUNCTION _segment_features(segment_run_row)
IS 'supports the segment functions: a row''s features, as SQL';

-- The source argument for kmeans_fit. Rows of the source that the target lacks do not count.
CREATE FUNCTION _segment_fit_source(run segment_run_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN run.source IS NULL THEN @extschema@._segment_name(run.target)
                ELSE 'SELECT s.* FROM ' || @extschema@._segment_from(run, 'INNER') END
$$;
COMMENT ON FUNCTION _segment_fit_source(segment_run_row)
IS 'supports the segment functions: the rows to fit';

CREATE FUNCTION _segment_fit(source text, k integer, columns text[], options jsonb, search_path text)
RETURNS kmeans_model
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', search_path, true);
    RETURN @extschema@.kmeans_fit(source, k, columns, options);
END
$$;
COMMENT ON FUNCTION _segment_fit(text, integer, text[], jsonb, text)
IS 'supports the segment functions: kmeans_fit, as the caller';

-- Today's source for a run. A view is often dropped and made again, so its name comes first, unless
-- a stranger has taken that name.
CREATE FUNCTION _segment_source(run segment_run_row) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named regclass := @extschema@._segment_named(run.source_name[1], run.source_name[2]);
BEGIN
    IF @extschema@._segment_owner(named) IN (@extschema@._segment_owner(run.target),
                                             quote_ident(current_user)::regrole) THEN
        RETURN named;
    ELSIF run.source IS NULL OR @extschema@._segment_name(run.source) IS NOT NULL THEN
        RETURN run.source;
    END IF;
    RAISE undefined_table USING
        MESSAGE = format('the source %I.%I was dropped', run.source_name[1], run.source_name[2]),
        HINT = format('Create it again with %s as its owner, or call segment_table() with another source.',
                      @extschema@._segment_owner(run.target));
END
$$;
COMMENT ON FUNCTION _segment_source(segment_run_row)
IS 'supports segment_refresh: finds the source';

CREATE FUNCTION _segment_descendants(target regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family (member) AS (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = target
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
    SELECT member::regclass FROM family
$$;
COMMENT ON FUNCTION _segment_descendants(regclass)
IS 'supports the segment functions: a table''s partitions and children';

-- A primary key does not reach into the children of plain inheritance.
CREATE FUNCTION _segment_is_keyed(relation regclass, key text[]) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(@extschema@._segment_primary_key(relation) <@ key, false) AND (relkind = 'p' OR NOT relhassubclass)
    FROM pg_class WHERE oid = relation
$$;
COMMENT ON FUNCTION _segment_is_keyed(regclass, text[])
IS 'supports the segment functions: whether a key is sure to be unique';

-- Refuses a key that is repeated among the rows, which are SQL, where they meet a condition.
CREATE FUNCTION _segment_check_unique(state segment_state_row, relation regclass, rows text, condition text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key text[] := (state.run).key;
    repeated jsonb := @extschema@._segment_fetch(state, format(
        'SELECT pg_catalog.to_jsonb(ROW(%1$s)::pg_catalog.text) FROM %2$s WHERE ROW(%1$s) IS NOT NULL AND %3$s
         GROUP BY %1$s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1::pg_catalog.int8 LIMIT 1',
        @extschema@._segment_list('t.%I', key), rows, condition), (state.run).model);
BEGIN
    IF repeated IS NOT NULL THEN
        RAISE cardinality_violation USING
            MESSAGE = format('%s has more than one row for a key', relation),
            DETAIL = format('Key (%s)=%s is repeated.', @extschema@._segment_list('%I', key), repeated #>> '{}'),
            HINT = 'Give it one row for each key, or call segment_table() with another key.';
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_unique(segment_state_row, regclass, text, text)
IS 'supports the segment functions: refuses a repeated key';

-- The planner leaves out an outer join that cannot add rows, so a view that groups by the key is
-- not read here. Under a nondeterministic collation, keys that differ there may yet be equal.
CREATE FUNCTION _segment_check_source_key(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    joined text := @extschema@._segment_from(run, 'LEFT');
BEGIN
    IF EXISTS (SELECT FROM @extschema@._segment_collations(run.target, run.key) WHERE NOT is_deterministic) THEN
        PERFORM @extschema@._segment_check_unique(
            state, run.source, @extschema@._segment_from(run, 'INNER'), 'true'::text);
    ELSIF NOT @extschema@._segment_is_keyed(run.source, ARRAY(
        SELECT @extschema@._segment_match(name, @extschema@._segment_columns(run.source), false)
        FROM unnest(run.key) name))
    THEN
        PERFORM @extschema@._segment_check_unique(state, run.source, joined, format(
            '(SELECT pg_catalog.count(*) FROM %s) OPERATOR(pg_catalog.>) (SELECT pg_catalog.count(*) FROM %s)',
            joined, @extschema@._segment_name(run.target)));
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_source_key(segment_state_row)
IS 'supports the segment functions: refuses a source with several rows for one of the target';

CREATE FUNCTION _segment_check_key(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    missing text := (SELECT min(name) FROM unnest(run.key) name
                     WHERE name <> ALL (@extschema@._segment_columns(run.target)));
BEGIN
    IF missing IS NOT NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('%s has no column "%s", which is the segmentation''s key', run.target, missing),
            HINT = 'Give the column its name back, or call segment_table() with another key.';
    ELSIF run.key IS NULL AND run.source IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('table %s has no key on which to join the source', run.target),
            HINT = 'Name a column that both have, as key => ''id''.';
    ELSIF run.key IS NOT NULL AND NOT @extschema@._segment_is_keyed(run.target, run.key) THEN
        PERFORM @extschema@._segment_check_unique(
            state, run.target, @extschema@._segment_name(run.target) || ' t', 'true'::text);
    END IF;
    IF run.source IS NOT NULL THEN
        PERFORM @extschema@._segment_check_source_key(state);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_key(segment_state_row)
IS 'supports the segment functions: checks the key';

CREATE FUNCTION _segment_check_visible(state segment_state_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    secured regclass := (SELECT relation FROM unnest(ARRAY[state.target, (state.run).source]) relation
                         WHERE row_security_active(relation) LIMIT 1);
BEGIN
    IF secured IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('row security may hide rows of table %s from role %I', secured, current_user),
            HINT = 'Call it as a role that the policies do not apply to, such as one with BYPASSRLS.';
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_visible(segment_state_row)
IS 'supports the segment functions: refuses row security';

-- Refuses rows that could not all be read, written and told apart.
CREATE FUNCTION _segment_check_rows(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    remote regclass := (SELECT min(oid) FROM @extschema@._segment_descendants(state.target) child
                        JOIN pg_class ON oid = child WHERE relkind = 'f');
BEGIN
    PERFORM @extschema@._segment_check_visible(state);
    IF remote IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot write segments to foreign table %s, a part of %s', remote, state.target),
            HINT = 'Keep the keys in a local table, and segment that with this table as its source.';
    END IF;
    PERFORM @extschema@._segment_check_key(state);
END
$$;
COMMENT ON FUNCTION _segment_check_rows(segment_state_row)
IS 'supports the segment functions: checks the target and source';

