-- segment_drop: removing what segment_table made.

-- The segmentation to drop, which may have outlived its table.
CREATE FUNCTION _segment_find_to_drop(target text, segment_column text, search_path text)
RETURNS segment_state_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    gone @extschema@.segment_state_row;
BEGIN
    IF @extschema@._segment_resolve(target, search_path) IS NULL THEN
        gone := @extschema@._segment_search_gone(target, segment_column, search_path);
        IF gone.runs IS NOT NULL AND @extschema@._segment_name((gone.run).target) IS NULL THEN
            RETURN @extschema@._segment_with_side_tables(gone);
        END IF;
    END IF;
    PERFORM @extschema@._segment_require_owner(@extschema@._segment_target(target, segment_column, search_path));
    PERFORM @extschema@._segment_lock(target, segment_column, search_path);
    RETURN @extschema@._segment_find(target, segment_column, search_path);
END
$$;
COMMENT ON FUNCTION _segment_find_to_drop(text, text, text)
IS 'supports segment_drop: finds and locks a segmentation';

CREATE FUNCTION _segment_drop(target text, segment_column text, keep_column boolean, search_path text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row;
BEGIN
    IF keep_column IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'keep_column must not be NULL';
    END IF;
    state := @extschema@._segment_find_to_drop(target, segment_column, search_path);
    IF @extschema@._segment_has_cron() THEN
        PERFORM @extschema@._segment_unschedule(state) WHERE has_schema_privilege('cron', 'USAGE');
    END IF;
    PERFORM @extschema@._segment_execute(state, 'DROP TABLE ' || concat_ws(
        ', ', @extschema@._segment_name(state.moves), @extschema@._segment_name(state.centroids),
        @extschema@._segment_name(state.runs)));
    IF keep_column THEN
        PERFORM @extschema@._segment_set_mark(state, false);
    ELSIF state.segment_column = ANY (@extschema@._segment_own_columns(state.target, state.run)) THEN
        PERFORM @extschema@._segment_alter_target(
            state, format('DROP COLUMN %I', state.segment_column), 'Or keep the column for now.');
    ELSIF state.segment_column = ANY (@extschema@._segment_columns(state.target)) THEN
        RAISE NOTICE 'column "%" is kept, because this segmentation did not write it', state.segment_column;
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_drop(text, text, boolean, text) IS 'supports segment_drop';

CREATE FUNCTION segment_drop(target text, segment_column text DEFAULT 'segment', keep_column boolean DEFAULT true)
RETURNS void
RETURN _segment_drop(target, segment_column, keep_column, pg_catalog.current_setting('search_path'));
COMMENT ON FUNCTION segment_drop(text, text, boolean)
IS 'removes the side tables and the job of a segmentation, and its column if asked';

