-- segment_report. It keeps to the two rules at the head of the segment functions.

-- Users may edit the table of centroids, so the model fills in for what is gone from it.
CREATE FUNCTION _segment_history_segments(state segment_state_row) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    segments jsonb;
BEGIN
    EXECUTE format(
        $sql$
        SELECT jsonb_agg(jsonb_build_object(
                   'name', coalesce(c.name::text, 'segment ' || m.cluster),
                   'description', coalesce(c.description::text, m.description),
                   'size', coalesce(c.size, m.size), 'share', coalesce(c.share, m.share))
                   ORDER BY m.cluster)
        FROM %s.kmeans_centroids($1) m LEFT JOIN %s c ON c.segment = m.cluster
        $sql$, '@extschema@', state.centroids)
    INTO segments USING (state.run).model;
    RETURN segments;
END
$$;
COMMENT ON FUNCTION _segment_history_segments(segment_state_row)
IS 'supports segment_report: the segments';

-- NULL if moves are not recorded.
CREATE FUNCTION _segment_history_flows(state segment_state_row) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    flows jsonb;
BEGIN
    IF state.moves IS NOT NULL THEN
        EXECUTE format(
            $sql$
            SELECT coalesce(jsonb_agg(f.* ORDER BY rows DESC, "from", "to"), '[]')
            FROM (SELECT from_segment AS "from", to_segment AS "to", count(*) AS rows,
                         count(*) FILTER (WHERE cause = 'model') AS by_model
                  FROM (SELECT CASE WHEN from_segment BETWEEN 1 AND $2 THEN from_segment END,
                               to_segment, cause
                        FROM %s WHERE run = $1) m (from_segment, to_segment, cause)
                  GROUP BY 1, 2) f
            $sql$, state.moves)
        INTO flows USING (state.run).run, (state.run).k;
    END IF;
    RETURN flows;
END
$$;
COMMENT ON FUNCTION _segment_history_flows(segment_state_row)
IS 'supports segment_report: the moves of the last run';

-- Up to 100 runs, and none from before the segments were last made anew.
CREATE FUNCTION _segment_history_runs(state segment_state_row) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    runs jsonb;
BEGIN
    EXECUTE format(
        $sql$
        SELECT jsonb_agg(r.* ORDER BY run)
        FROM (SELECT run, extract(epoch FROM ran_at) AS ran_at, kind, n, added, moved,
                     CASE WHEN kind <> 'fit' AND drift < 1e300 THEN drift END AS drift
              FROM %1$s
              WHERE run <= $1 AND run >= ALL (SELECT run FROM %1$s WHERE kind = 'fit' AND run <= $1)
              ORDER BY run DESC LIMIT 100) r
        $sql$, state.runs)
    INTO runs USING (state.run).run;
    RETURN runs;
END
$$;
COMMENT ON FUNCTION _segment_history_runs(segment_state_row)
IS 'supports segment_report: the latest runs';

CREATE FUNCTION _segment_page(model kmeans_model, source text, history jsonb) RETURNS text
AS 'MODULE_PATHNAME', 'cluster_segment_page' LANGUAGE c VOLATILE STRICT;
COMMENT ON FUNCTION _segment_page(kmeans_model, text, jsonb)
IS 'supports segment_report: writes the page';

CREATE FUNCTION _segment_report(target text, segment_column text, search_path text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    state @extschema@.segment_state_row := @extschema@._segment_find(target, segment_column, search_path);
    run @extschema@.segment_run_row := state.run;
    source text;
    history jsonb;
BEGIN
    run.target := state.target;
    run.source := @extschema@._segment_source(run);
    state.run := run;
    PERFORM @extschema@._segment_check_visible(state);
    PERFORM @extschema@._segment_check_present(state);
    source := @extschema@._segment_fit_source(run);
    history := jsonb_build_object(
        'target', (@extschema@._segment_name_parts(state.target))[2], 'column', state.segment_column,
        'segments', @extschema@._segment_history_segments(state),
        'flows', @extschema@._segment_history_flows(state),
        'runs', @extschema@._segment_history_runs(state));
    PERFORM pg_catalog.set_config('search_path', search_path, true);
    RETURN @extschema@._segment_page(run.model, source, history);
END
$$;
COMMENT ON FUNCTION _segment_report(text, text, text) IS 'supports segment_report';

CREATE FUNCTION segment_report(target text, segment_column text DEFAULT 'segment') RETURNS text STABLE
RETURN _segment_report(target, segment_column, pg_catalog.current_setting('search_path'));
COMMENT ON FUNCTION segment_report(text, text) IS 'one HTML page about the segments of a table';
