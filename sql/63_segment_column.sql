-- The segment column: adding it, adopting it, and leaving alone one that is not ours.

CREATE FUNCTION _segment_refuse_lost_column(state segment_state_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_name text := (@extschema@._segment_own_columns(state.target, state.run))[1];
BEGIN
    RAISE undefined_column USING
        MESSAGE = format('column "%s" of table %s does not exist', state.segment_column, state.target),
        HINT = CASE WHEN new_name IS NOT NULL THEN format(
            'It is now called "%s". Pass segment_column => %1$L, and call segment_schedule() again if it has a job.',
            new_name)
        ELSE format(
            'To go on with the same segments, run ALTER TABLE %s ADD COLUMN %I integer. To remove them, call segment_drop().',
            state.target, state.segment_column) END;
END
$$;
COMMENT ON FUNCTION _segment_refuse_lost_column(segment_state_row)
IS 'supports segment_refresh: says what became of the segment column';

-- Whether the column exists. If so, it is ours or it is empty; anything else is an error.
CREATE FUNCTION _segment_check_column(state segment_state_row) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    type text := @extschema@._segment_column_type(state.target, state.segment_column);
    child regclass;
BEGIN
    IF type IS NULL THEN
        -- ADD COLUMN would silently take over a child's column of that name.
        SELECT d INTO child FROM @extschema@._segment_descendants(state.target) d
        WHERE state.segment_column = ANY (@extschema@._segment_columns(d));
        IF FOUND THEN
            RAISE duplicate_column USING
                MESSAGE = format('table %s, a part of %s, already has a column "%s"',
                                 child, state.target, state.segment_column),
                HINT = 'Choose another name with segment_column.';
        END IF;
        RETURN false;
    ELSIF type NOT IN ('pg_catalog.int2', 'pg_catalog.int4', 'pg_catalog.int8') THEN
        RAISE duplicate_column USING
            MESSAGE = format('table %s already has a column "%s", of type %s',
                             state.target, state.segment_column, type::regtype),
            HINT = 'Choose another name with segment_column.';
    ELSIF EXISTS (SELECT FROM pg_attribute
                  WHERE attrelid = state.target AND attname = state.segment_column::name
                    AND (attgenerated <> '' OR attidentity <> '')) THEN
        RAISE generated_always USING
            MESSAGE = format('column "%s" of table %s is generated, so it cannot hold the segments',
                             state.segment_column, state.target),
            HINT = 'Choose another name with segment_column.';
    ELSIF state.segment_column = ANY (@extschema@._segment_own_columns(state.target, state.run)) THEN
        RETURN true;
    END IF;
    IF @extschema@._segment_fetch(state, format(
        'SELECT 1 FROM %s t WHERE t.%I IS NOT NULL LIMIT 1',
        @extschema@._segment_name(state.target), state.segment_column), (state.run).model) IS NOT NULL
    THEN
        RAISE duplicate_column USING
            MESSAGE = format('column "%s" of table %s holds values that this segmentation did not write',
                             state.segment_column, state.target),
            HINT = 'Choose another name with segment_column, or set the column to NULL to have it filled.';
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION _segment_check_column(segment_state_row)
IS 'supports the segment functions: refuses a column that is not ours to write';

-- Every reader queues behind a wait for this lock, so the wait is short unless the caller chose one.
CREATE FUNCTION _segment_alter_target(state segment_state_row, action text, way_around text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    timeout text := current_setting('lock_timeout');
BEGIN
    PERFORM set_config('lock_timeout', coalesce(nullif(timeout, '0'), '3s'), true);
    PERFORM @extschema@._segment_execute(
        state, format('ALTER TABLE %s %s', @extschema@._segment_name(state.target), action));
    PERFORM set_config('lock_timeout', timeout, true);
EXCEPTION WHEN lock_not_available THEN
    RAISE lock_not_available USING
        MESSAGE = format('could not lock table %s to alter its column "%s"', state.target, state.segment_column),
        DETAIL = 'Another transaction kept using the table.',
        HINT = 'Try again, or raise lock_timeout. ' || way_around;
END
$$;
COMMENT ON FUNCTION _segment_alter_target(segment_state_row, text, text)
IS 'supports the segment functions: adds or drops a column';

-- Adds the mark to the column's comment, or takes it out. What the user wrote there stays.
CREATE FUNCTION _segment_set_mark(state segment_state_row, is_marked boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark text := @extschema@._segment_mark((state.run).id);
    comment text := (SELECT col_description(attrelid, attnum) FROM pg_attribute
                     WHERE attrelid = state.target AND attname = state.segment_column::name);
BEGIN
    IF coalesce(strpos(comment, mark) > 0, false) <> is_marked THEN
        PERFORM @extschema@._segment_execute(state, format(
            'COMMENT ON COLUMN %s.%I IS %L', @extschema@._segment_name(state.target), state.segment_column,
            CASE WHEN is_marked THEN concat_ws(' ', comment, mark) ELSE trim(replace(comment, mark, '')) END));
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_set_mark(segment_state_row, boolean)
IS 'supports the segment functions: marks the segment column';

-- Marks the column as ours, and notes in the run where it and its tables are today.
CREATE FUNCTION _segment_claim_column(state segment_state_row) RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
BEGIN
    IF pg_has_role(@extschema@._segment_owner(state.target), 'USAGE') THEN
        PERFORM @extschema@._segment_set_mark(state, true);
    END IF;
    run.segment_column := state.segment_column;
    run.target_name := @extschema@._segment_name_parts(run.target);
    run.source_name := @extschema@._segment_name_parts(run.source);
    run.column_place := (SELECT ARRAY[attrelid::bigint, attnum] FROM pg_attribute
                         WHERE attrelid = state.target AND attname = state.segment_column::name);
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_claim_column(segment_state_row)
IS 'supports the segment functions: claims the segment column';

