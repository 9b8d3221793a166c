-- segment_refresh: the nightly run.

CREATE TYPE segment_refresh_row AS (
    run integer,
    n bigint,
    added bigint,
    moved bigint,
    skipped bigint,
    centroid_shift float8,
    drift float8
);

CREATE FUNCTION _segment_shifts(earlier kmeans_model, later kmeans_model)
RETURNS TABLE (segment integer, shift float8, nearest integer)
AS 'MODULE_PATHNAME', 'cluster_segment_shifts' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 8;
COMMENT ON FUNCTION _segment_shifts(kmeans_model, kmeans_model)
IS 'supports segment_refresh: how far each centroid moved; no rows if the models do not correspond';

-- The run after the latest, as it would be without a refit. The model holds the features and their
-- scaling, and order_by would renumber it, so few options carry over.
CREATE FUNCTION _segment_next_run(state segment_state_row) RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
BEGIN
    run.run := run.run + 1;
    run.ran_at := clock_timestamp();
    run.kind := 'relabel';
    run.centroid_shift := 0;
    run.target := state.target;
    run.source := @extschema@._segment_source(run);
    run.options := (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(run.options)
                    WHERE key IN ('max_iterations', 'tolerance', 'weight'));
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_next_run(segment_state_row)
IS 'supports segment_refresh: starts a run';

-- Refits from the run's centroids. A refit in which a segment would vanish, or take the place of
-- another, would put a name on the wrong rows: then the run keeps its model.
CREATE FUNCTION _segment_refit(state segment_state_row) RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    model @extschema@.kmeans_model := @extschema@._segment_fit(
        @extschema@._segment_fit_source(run), run.k, NULL::text[],
        run.options || jsonb_build_object('start', run.model::jsonb), state.search_path);
    largest float8;
    objection text;
BEGIN
    SELECT max(shift), min(format('Segment %s would move to where segment %s is.', segment, nearest))
                       FILTER (WHERE nearest <> segment)
    INTO largest, objection FROM @extschema@._segment_shifts(run.model, model);
    IF largest IS NULL THEN
        objection := format('There are too few different rows for %s segments.', run.k);
    END IF;
    IF objection IS NOT NULL THEN
        RAISE WARNING 'the segments of table % keep their centroids, so that they keep their meaning', run.target
        USING DETAIL = objection, HINT = 'If the data has changed for good, call segment_table() again.';
        RETURN run;
    END IF;
    run.kind := 'refit';
    run.model := model;
    run.centroid_shift := largest;
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_refit(segment_state_row)
IS 'supports segment_refresh: refits the model';

CREATE FUNCTION _segment_check_refresh(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
BEGIN
    PERFORM @extschema@._segment_check_rows(state);
    IF @extschema@._segment_column_type(state.target, state.segment_column) IS NULL THEN
        PERFORM @extschema@._segment_refuse_lost_column(state);
    END IF;
    PERFORM @extschema@._segment_check_column(state);
    PERFORM @extschema@._segment_input(run, name)
    FROM unnest(run.columns || (run.options ->> 'weight')) name WHERE name IS NOT NULL;
    PERFORM @extschema@._segment_check_side_tables(state);
END
$$;
COMMENT ON FUNCTION _segment_check_refresh(segment_state_row)
IS 'supports segment_refresh: checks that all is still there';

CREATE FUNCTION _segment_refresh(target text, segment_column text, refit boolean, search_path text)
RETURNS SETOF segment_refresh_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row;
    earlier @extschema@.kmeans_model;
    run @extschema@.segment_run_row;
BEGIN
    IF refit IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'refit must not be NULL';
    END IF;
    PERFORM @extschema@._segment_lock(target, segment_column, search_path);
    state := @extschema@._segment_find(target, segment_column, search_path);
    earlier := (state.run).model;
    state.run := @extschema@._segment_next_run(state);
    PERFORM @extschema@._segment_check_refresh(state);
    IF refit THEN
        state.run := @extschema@._segment_refit(state);
    END IF;
    state.run := @extschema@._segment_claim_column(state);
    PERFORM @extschema@._segment_begin_run(state);
    PERFORM @extschema@._segment_write_centroids(state, NULL::text[]);
    state.run := @extschema@._segment_relabel(state, earlier);
    run := @extschema@._segment_end_run(state, earlier, true);
    RETURN QUERY SELECT run.run, run.n, run.added, run.moved, run.skipped, run.centroid_shift, run.drift;
END
$$;
COMMENT ON FUNCTION _segment_refresh(text, text, boolean, text) IS 'supports segment_refresh';

-- It returns a set, of one row, so that (segment_refresh(...)).* runs once and not for each column.
CREATE FUNCTION segment_refresh(target text, segment_column text DEFAULT 'segment', refit boolean DEFAULT true)
RETURNS SETOF segment_refresh_row ROWS 1
BEGIN ATOMIC
    SELECT * FROM _segment_refresh(target, segment_column, refit, pg_catalog.current_setting('search_path'));
END;
COMMENT ON FUNCTION segment_refresh(text, text, boolean)
IS 'brings the segments of a table up to date, and keeps their numbers and names';

