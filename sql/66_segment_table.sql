-- segment_table: the first fit, or a new one in place of the old.

CREATE TYPE segment_table_row AS (
    segment integer,
    name text,
    size bigint,
    share float8,
    description text
);

CREATE FUNCTION _segment_require_owner(relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role(@extschema@._segment_owner(relation), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', relation);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_require_owner(regclass)
IS 'supports the segment functions: refuses all but the owner';

CREATE FUNCTION _segment_check_names(names text[], k integer, options jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF names IS NULL THEN
        RETURN;
    ELSIF cardinality(names) <> k OR EXISTS (SELECT FROM unnest(names) name WHERE name IS NULL) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there are %s names for %s segments', (SELECT count(name) FROM unnest(names) name), k),
            HINT = 'Give one name for each segment, and no NULL.';
    ELSIF options ->> 'order_by' IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'names need the option "order_by"',
            DETAIL = 'Without it, a name could land on the wrong segment.',
            HINT = 'Say which feature the names follow, as in options => ''{"order_by": "spend"}''. '
                   'Or name the segments afterwards, in the table of centroids.';
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_names(text[], integer, jsonb)
IS 'supports segment_table: checks the names';

-- A run with the settings that the arguments give, and no model yet.
CREATE FUNCTION _segment_first_run(state segment_state_row, source text, key text, options jsonb)
RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row;
BEGIN
    run.run := coalesce((state.run).run, 0) + 1;
    run.ran_at := clock_timestamp();
    run.kind := 'fit';
    run.format := 1;
    run.id := coalesce((state.run).id, right(gen_random_uuid()::text, 12));
    run.column_place := (state.run).column_place;
    run.target := state.target;
    run.source := @extschema@._segment_resolve(source, state.search_path);
    run.key := @extschema@._segment_key(state.target, key);
    run.options := coalesce(options, '{}');
    IF source IS NOT NULL AND run.source IS NULL THEN
        RAISE undefined_table USING
            MESSAGE = format('relation "%s" does not exist', source),
            HINT = 'The source must be a view or a table, so that a refresh can read it again. '
                   'Save a query with CREATE VIEW.';
    END IF;
    run.source := nullif(run.source, run.target);
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_first_run(segment_state_row, text, text, jsonb)
IS 'supports segment_table: reads its arguments';

-- With no list of columns, the key and the labels of any segmentation of the table are no features.
CREATE FUNCTION _segment_default_exclusions(state segment_state_row) RETURNS jsonb
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_agg(DISTINCT input), '[]')
    FROM (SELECT unnest((state.run).key || state.segment_column)
          UNION ALL
          SELECT attname::text COLLATE "default" FROM pg_attribute
          WHERE attrelid = state.target
            AND col_description(attrelid, attnum) LIKE '%' || @extschema@._segment_mark('%') || '%') AS names (name),
         @extschema@._segment_match(
             name, @extschema@._segment_columns(coalesce((state.run).source, state.target)), true) input
    WHERE input IS NOT NULL
$$;
COMMENT ON FUNCTION _segment_default_exclusions(segment_state_row)
IS 'supports segment_table: the columns to leave out';

CREATE FUNCTION _segment_first_fit(state segment_state_row, k integer, columns text[])
RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    options jsonb := run.options;
BEGIN
    IF columns IS NULL AND jsonb_typeof(options) = 'object' THEN
        options := options || jsonb_build_object(
            'exclude', coalesce(nullif(options -> 'exclude', 'null'), '[]')
                       || @extschema@._segment_default_exclusions(state));
    END IF;
    run.model := @extschema@._segment_fit(
        @extschema@._segment_fit_source(run), k, columns, options, state.search_path);
    IF run.model IS NULL THEN
        RAISE no_data_found USING
            MESSAGE = format('table %s has no rows to segment', run.target),
            HINT = 'It needs a row that has a feature and, if there is a source, a match in it.';
    ELSIF NOT (run.model::jsonb -> 'named')::boolean THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the model in "start" has no names for its features',
            HINT = 'Fit it with kmeans_fit(), or with the option "feature_names".';
    END IF;
    run.k := (@extschema@.kmeans_summary(run.model)).k;
    run.columns := ARRAY(SELECT feature FROM @extschema@._segment_centroid_columns(run.model));
    IF state.segment_column = ANY (run.columns || run.key) OR options ->> 'weight' = state.segment_column THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the segment column "%s" cannot also be a feature, a weight or a key',
                             state.segment_column),
            HINT = 'Leave it out, or choose another name with segment_column.';
    END IF;
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_first_fit(segment_state_row, integer, text[])
IS 'supports segment_table: fits the model';

CREATE FUNCTION _segment_first_side_tables(state segment_state_row, earlier segment_run_row, names text[])
RETURNS segment_state_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    state.runs := coalesce(state.runs, @extschema@._segment_create_runs(state));
    state.centroids := @extschema@._segment_shape_centroids(state, earlier.model);
    state.moves := @extschema@._segment_shape_moves(state, earlier.key);
    PERFORM @extschema@._segment_check_side_columns(state);
    PERFORM @extschema@._segment_write_centroids(state, ARRAY(SELECT unnest(names)));
    RETURN state;
END
$$;
COMMENT ON FUNCTION _segment_first_side_tables(segment_state_row, segment_run_row, text[])
IS 'supports segment_table: prepares the side tables';

-- Adding the column blocks readers until the transaction ends, so this comes last.
CREATE FUNCTION _segment_first_labels(state segment_state_row, has_column boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    addition text := format('ADD COLUMN %I pg_catalog.int4', state.segment_column);
    no_model CONSTANT @extschema@.kmeans_model := NULL;
    may_be_stale boolean := has_column OR EXISTS (
        SELECT FROM pg_trigger
        WHERE NOT tgisinternal
          AND (tgrelid = state.target OR tgrelid IN (SELECT @extschema@._segment_descendants(state.target))));
BEGIN
    IF NOT has_column THEN
        PERFORM @extschema@._segment_alter_target(state, addition, format(
            'Or first run ALTER TABLE %s ADD COLUMN %I integer: filling an empty column blocks no reader.',
            state.target, state.segment_column));
    END IF;
    state.run := @extschema@._segment_claim_column(state);
    PERFORM @extschema@._segment_begin_run(state);
    IF has_column THEN
        PERFORM @extschema@._segment_fill_free_rows(state);
    ELSE
        PERFORM @extschema@._segment_fill(state);
    END IF;
    state.run := @extschema@._segment_end_run(state, no_model, may_be_stale);
    -- Rows that changed under the first pass are locked now, and a second is sure to get them.
    IF has_column AND (state.run).skipped > 0 THEN
        PERFORM @extschema@._segment_fill_free_rows(state);
        state.run := @extschema@._segment_end_run(state, no_model, may_be_stale);
    END IF;
    PERFORM @extschema@._segment_execute(state, format(
        'DELETE FROM %s c WHERE c.segment OPERATOR(pg_catalog.>) ($1).k', @extschema@._segment_name(state.centroids)));
    IF (state.run).skipped > 0 THEN
        RAISE WARNING '% rows of table % did not get their segment', (state.run).skipped, state.target USING
            DETAIL = 'They were in use by another transaction, or a trigger refused the change.',
            HINT = 'Call segment_refresh() to label them.';
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_first_labels(segment_state_row, boolean)
IS 'supports segment_table: writes the labels';

CREATE FUNCTION _segment_table(
    target text, k integer, columns text[], segment_column text, names text[], source text, key text,
    options jsonb, search_path text)
RETURNS SETOF segment_table_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row;
    earlier @extschema@.segment_run_row;
    locked regclass;
    has_column boolean;
BEGIN
    PERFORM @extschema@._segment_require_owner(@extschema@._segment_target(target, segment_column, search_path));
    PERFORM @extschema@._segment_check_names(names, k, options);
    -- A statement of its own, so that the search sees what was committed while we waited.
    locked := @extschema@._segment_lock(target, segment_column, search_path);
    state := @extschema@._segment_search(locked, segment_column, search_path);
    earlier := state.run;
    state.run := @extschema@._segment_first_run(state, source, key, options);
    PERFORM @extschema@._segment_check_rows(state);
    has_column := @extschema@._segment_check_column(state);
    state.run := @extschema@._segment_first_fit(state, k, columns);
    -- Few distinct rows give fewer than k segments.
    PERFORM @extschema@._segment_check_names(names, (state.run).k, options);
    state := @extschema@._segment_first_side_tables(state, earlier, names);
    PERFORM @extschema@._segment_first_labels(state, has_column);
    RETURN QUERY EXECUTE format(
        'SELECT segment, name, size, share, description FROM %s ORDER BY segment', state.centroids);
END
$$;
COMMENT ON FUNCTION _segment_table(text, integer, text[], text, text[], text, text, jsonb, text)
IS 'supports segment_table';

CREATE FUNCTION segment_table(
    target text, k integer, columns text[] DEFAULT NULL, segment_column text DEFAULT 'segment',
    names text[] DEFAULT NULL, source text DEFAULT NULL, key text DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF segment_table_row ROWS 8
BEGIN ATOMIC
    SELECT * FROM _segment_table(target, k, columns, segment_column, names, source, key, options,
                                 pg_catalog.current_setting('search_path'));
END;
COMMENT ON FUNCTION segment_table(text, integer, text[], text, text[], text, text, jsonb)
IS 'writes each row''s k-means segment into a column, and keeps a table of centroids beside it';

