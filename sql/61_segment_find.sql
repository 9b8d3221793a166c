-- Finding a table's segmentation, and telling what is ours from what is not.

CREATE FUNCTION _segment_mark(id text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'Written by segment_table(), id ' || id || '.'
$$;
COMMENT ON FUNCTION _segment_mark(text)
IS 'supports the segment functions: the comment on a segment column';

-- A column is known by its place, which a new comment leaves alone, or by its comment, which a
-- restore leaves alone. Its name proves nothing.
CREATE FUNCTION _segment_own_columns(target regclass, run segment_run_row) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = target AND attnum > 0 AND NOT attisdropped
          AND (ARRAY[attrelid::bigint, attnum] = run.column_place
               OR strpos(col_description(attrelid, attnum), @extschema@._segment_mark(run.id)) > 0))
$$;
COMMENT ON FUNCTION _segment_own_columns(regclass, segment_run_row)
IS 'supports the segment functions: the column that a segmentation made, by its present name';

-- The latest run in each of a role's tables of runs that the caller may read, or in those of one
-- name. The caller must trust the role: even planning a query on its table can run its code.
CREATE FUNCTION _segment_latest_runs(owner regrole, name text)
RETURNS SETOF segment_state_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row;
    latest @extschema@.segment_run_row[];
    runs regclass;
BEGIN
    FOR runs IN
        SELECT oid FROM pg_class
        WHERE reloftype = pg_typeof(state.run) AND relowner = owner AND relname = coalesce(name::name, relname)
          AND has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
          AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY oid
    LOOP
        BEGIN
            EXECUTE format('SELECT ARRAY[ROW(r.*)::%s] FROM %s r ORDER BY run DESC LIMIT 1',
                           pg_typeof(state.run), runs) INTO latest;
        EXCEPTION WHEN undefined_table THEN
            -- Another segmentation was dropped while we waited for its table.
            CONTINUE;
        END;
        CONTINUE WHEN latest IS NULL;
        state.runs := runs;
        state.run := latest[1];
        RETURN NEXT state;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _segment_latest_runs(regrole, text)
IS 'supports the segment functions: a role''s segmentations';

CREATE FUNCTION _segment_key_name(id text, side text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'segmentation_' || id || '_' || side
$$;
COMMENT ON FUNCTION _segment_key_name(text, text)
IS 'supports the segment functions: the name of a side table''s primary key';

-- A side table is known by the name of its primary key, so users may rename it.
CREATE FUNCTION _segment_side_table(state segment_state_row, side text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_index regclass := @extschema@._segment_named(
        (@extschema@._segment_name_parts(state.runs))[1],
        @extschema@._segment_key_name((state.run).id, side));
    relation regclass := (SELECT indrelid FROM pg_index WHERE indexrelid = key_index);
BEGIN
    PERFORM @extschema@._segment_check_owner(relation, @extschema@._segment_owner(state.runs));
    RETURN relation;
END
$$;
COMMENT ON FUNCTION _segment_side_table(segment_state_row, text)
IS 'supports the segment functions: finds a side table';

CREATE FUNCTION _segment_check_owner(side_table regclass, owner regrole) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF @extschema@._segment_owner(side_table) <> owner THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('table %s belongs to %s, and the segmented table to %s',
                             side_table, @extschema@._segment_owner(side_table), owner),
            HINT = format('If you trust it, run ALTER TABLE %s OWNER TO %s.', side_table, owner);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_owner(regclass, regrole)
IS 'supports the segment functions: refuses another role''s side table';

CREATE FUNCTION _segment_with_side_tables(state segment_state_row) RETURNS segment_state_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (state.run).format IS DISTINCT FROM 1 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('table %s has format %s, and this version reads only format 1',
                             state.runs, (state.run).format),
            HINT = 'Update the extension to the version that wrote it.';
    END IF;
    state.centroids := @extschema@._segment_side_table(state, 'centroids');
    state.moves := @extschema@._segment_side_table(state, 'moves');
    RETURN state;
END
$$;
COMMENT ON FUNCTION _segment_with_side_tables(segment_state_row)
IS 'supports the segment functions: checks the format, and finds the side tables';

-- The segmentation that made a column, or else one that had a column of that name. It follows a
-- table or column that was renamed, and a table that was dropped and made again.
CREATE FUNCTION _segment_best_match(state segment_state_row, runs_name text) RETURNS segment_state_row
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT state.target, state.segment_column, l.runs, NULL::regclass, NULL::regclass, l.run, state.search_path
    FROM @extschema@._segment_latest_runs(@extschema@._segment_owner(state.target), runs_name) l,
         @extschema@._segment_own_columns(state.target, l.run) own
    WHERE ((l.run).target = state.target
           OR (@extschema@._segment_name((l.run).target) IS NULL
               AND (l.run).target_name = @extschema@._segment_name_parts(state.target)))
      AND state.segment_column = ANY (own || (l.run).segment_column)
    ORDER BY state.segment_column = ANY (own) DESC LIMIT 1
$$;
COMMENT ON FUNCTION _segment_best_match(segment_state_row, text)
IS 'supports the segment functions: picks a segmentation';

-- The segmentation of a table's column; runs is NULL if there is none.
CREATE FUNCTION _segment_search(target regclass, segment_column text, search_path text)
RETURNS segment_state_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := segment_column::name;
    state @extschema@.segment_state_row;
    match @extschema@.segment_state_row;
BEGIN
    state.target := target;
    state.search_path := search_path;
    state.segment_column := coalesce(
        @extschema@._segment_match(name, @extschema@._segment_columns(target), true), name);
    -- The usual name first, so that a nightly run opens no other segmentation's table.
    match := @extschema@._segment_best_match(state, @extschema@._segment_side_name(state, 'runs'));
    IF state.segment_column <> ALL (@extschema@._segment_own_columns(target, match.run)) THEN
        match := @extschema@._segment_best_match(state, NULL::text);
    END IF;
    IF match.runs IS NULL THEN
        RETURN state;
    END IF;
    RETURN @extschema@._segment_with_side_tables(match);
END
$$;
COMMENT ON FUNCTION _segment_search(regclass, text, text)
IS 'supports the segment functions: looks for a segmentation';

-- The caller's own segmentation of a table that no longer has this name; runs is NULL if none.
CREATE FUNCTION _segment_search_gone(target text, segment_column text, search_path text)
RETURNS segment_state_row
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT NULL::regclass, segment_column, l.runs, NULL::regclass, NULL::regclass, l.run, search_path
    FROM (SELECT runs, run
          FROM @extschema@._segment_latest_runs(quote_ident(current_user)::regrole, NULL::text)) l,
         LATERAL (SELECT (l.run).target_name[1], (l.run).target_name[2]) AS was (schema, name)
    WHERE (l.run).segment_column = segment_column
      AND (format('%I.%I', was.schema, was.name) IN (target, lower(target COLLATE "C"))
           OR (ARRAY[target, lower(target COLLATE "C")] && ARRAY[was.name, quote_ident(was.name)]
               AND l.runs = @extschema@._segment_resolve(
                   quote_ident((@extschema@._segment_name_parts(l.runs))[2]), search_path)))
$$;
COMMENT ON FUNCTION _segment_search_gone(text, text, text)
IS 'supports the segment functions: looks for the segmentation of a dropped or renamed table';

CREATE FUNCTION _segment_refuse_missing(target text, segment_column text, search_path text)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    gone @extschema@.segment_state_row :=
        @extschema@._segment_search_gone(target, segment_column, search_path);
    new_name text := @extschema@._segment_name((gone.run).target);
BEGIN
    RAISE undefined_table USING
        MESSAGE = format('relation "%s" does not exist', target),
        HINT = CASE
            WHEN new_name IS NOT NULL THEN format(
                'It is now called %s. Use that name, and call segment_schedule() again if it has a job.',
                new_name)
            WHEN gone.runs IS NOT NULL THEN format(
                'It was dropped. Create it again, or remove its side tables and job with segment_drop(%L, %L).',
                target, segment_column)
            ELSE 'If it was renamed, use its new name. If it was dropped, its owner can remove what '
                 'is left of a segmentation with segment_drop().'
        END;
END
$$;
COMMENT ON FUNCTION _segment_refuse_missing(text, text, text)
IS 'supports the segment functions: says what became of a table';

CREATE FUNCTION _segment_target(target text, segment_column text, search_path text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := @extschema@._segment_resolve(target, search_path);
BEGIN
    IF target IS NULL OR coalesce(segment_column, '') = '' THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'target and segment_column must not be NULL or empty';
    ELSIF relation IS NULL THEN
        PERFORM @extschema@._segment_refuse_missing(target, segment_column, search_path);
    ELSIF (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = relation) THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a table that can be segmented in place', relation),
            HINT = 'Segment a table, and pass a view as its source. Or label rows with kmeans().';
    END IF;
    RETURN relation;
END
$$;
COMMENT ON FUNCTION _segment_target(text, text, text)
IS 'supports the segment functions: the table that a name means';

-- Makes calls on one table take turns, and blocks neither its readers nor its writers.
CREATE FUNCTION _segment_lock(target text, segment_column text, search_path text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    locked regclass;
    relation regclass;
BEGIN
    -- The name may pass to another table while we wait.
    LOOP
        relation := @extschema@._segment_target(target, segment_column, search_path);
        EXIT WHEN relation = locked;
        EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', relation);
        locked := relation;
    END LOOP;
    RETURN relation;
END
$$;
COMMENT ON FUNCTION _segment_lock(text, text, text)
IS 'supports the segment functions: locks a table';

CREATE FUNCTION _segment_refuse_unsegmented(state segment_state_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner regrole := @extschema@._segment_owner(state.target);
    runs regclass := @extschema@._segment_named((@extschema@._segment_name_parts(state.target))[1],
                                                @extschema@._segment_side_name(state, 'runs'));
    others text;
BEGIN
    PERFORM @extschema@._segment_check_owner(runs, owner);
    IF NOT has_table_privilege(runs, 'SELECT') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for table %s', runs),
            HINT = 'Its owner can grant SELECT on it.';
    END IF;
    SELECT string_agg(quote_literal(name), ' or ') INTO others
    FROM @extschema@._segment_latest_runs(owner, NULL::text) l,
         unnest(@extschema@._segment_own_columns(state.target, l.run)) name
    WHERE (l.run).target = state.target;
    RAISE undefined_object USING
        MESSAGE = format('table %s has no segmentation in column "%s"',
                         state.target, state.segment_column),
        HINT = coalesce('Pass segment_column => ' || others || '.', 'Make one with segment_table().');
END
$$;
COMMENT ON FUNCTION _segment_refuse_unsegmented(segment_state_row)
IS 'supports the segment functions: says why no segmentation was found';

-- The segmentation that a user's arguments name, or an error. It takes no lock on the table.
CREATE FUNCTION _segment_find(target text, segment_column text, search_path text)
RETURNS segment_state_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row := @extschema@._segment_search(
        @extschema@._segment_target(target, segment_column, search_path), segment_column, search_path);
BEGIN
    IF state.runs IS NULL THEN
        PERFORM @extschema@._segment_refuse_unsegmented(state);
    END IF;
    RETURN state;
END
$$;
COMMENT ON FUNCTION _segment_find(text, text, text)
IS 'supports the segment functions: finds a segmentation';

CREATE FUNCTION _segment_model(target text, segment_column text, run integer, search_path text)
RETURNS kmeans_model
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row := @extschema@._segment_find(target, segment_column, search_path);
    model @extschema@.kmeans_model;
BEGIN
    EXECUTE format('SELECT model FROM %s WHERE run = $1', state.runs)
    INTO model USING coalesce(run, (state.run).run);
    IF model IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = format('there is no run %s in table %s', run, state.runs),
            HINT = format('The latest is run %s.', (state.run).run);
    END IF;
    RETURN model;
END
$$;
COMMENT ON FUNCTION _segment_model(text, text, integer, text) IS 'supports segment_model';

CREATE FUNCTION segment_model(target text, segment_column text DEFAULT 'segment', run integer DEFAULT NULL)
RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_segment_model' LANGUAGE c STABLE;
COMMENT ON FUNCTION segment_model(text, text, integer)
IS 'the current model of a segmented table, or that of an earlier run';

