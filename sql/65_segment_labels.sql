-- Writing the labels, and counting what came of it.

-- Our SQL calls the forms that take a record, and the planner turns them into the quicker ones.
CREATE FUNCTION _segment_spread(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'cluster_segment_spread' LANGUAGE c STRICT;
COMMENT ON FUNCTION _segment_spread(internal)
IS 'supports the segment functions: passes a row''s fields as arguments';

CREATE FUNCTION _segment_predict(model kmeans_model, features record) RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_segment_predict'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5 SUPPORT _segment_spread;
COMMENT ON FUNCTION _segment_predict(kmeans_model, record)
IS 'supports the segment functions: a row''s label';

CREATE FUNCTION _segment_predict(model kmeans_model, VARIADIC features "any") RETURNS integer
AS 'MODULE_PATHNAME', 'cluster_segment_predict'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION _segment_predict(kmeans_model, "any")
IS 'supports the segment functions: a row''s label';

CREATE FUNCTION _segment_squared_distance(model kmeans_model, features record) RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_segment_squared_distance'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5 SUPPORT _segment_spread;
COMMENT ON FUNCTION _segment_squared_distance(kmeans_model, record)
IS 'supports the segment functions: how far a row is from its centroid';

CREATE FUNCTION _segment_squared_distance(model kmeans_model, VARIADIC features "any") RETURNS float8
AS 'MODULE_PATHNAME', 'cluster_segment_squared_distance'
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION _segment_squared_distance(kmeans_model, "any")
IS 'supports the segment functions: how far a row is from its centroid';

-- A row's label under the model in a parameter, as SQL.
CREATE FUNCTION _segment_label(run segment_run_row, parameter text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s._segment_predict(%s, %s)', '@extschema@', parameter, @extschema@._segment_features(run))
$$;
COMMENT ON FUNCTION _segment_label(segment_run_row, text)
IS 'supports the segment functions: a row''s label, as SQL';

-- IS DISTINCT FROM for labels. The real one would look for its operator on the search_path.
CREATE FUNCTION _segment_differs(a text, b text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('coalesce(%s, %3$s) OPERATOR(pg_catalog.<>) coalesce(%2$s, %3$s)', a, b, -2147483647)
$$;
COMMENT ON FUNCTION _segment_differs(text, text)
IS 'supports the segment functions: compares labels, as SQL';

-- The end of a query that locks the rows whose label is stale, among those that meet a condition.
-- It never waits for a row, so it cannot make the application the victim of a deadlock.
CREATE FUNCTION _segment_lock_stale(run segment_run_row, condition text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_stale text := @extschema@._segment_differs(format('t.%I', run.segment_column),
                                                  @extschema@._segment_label(run, '$2'));
BEGIN
    -- The planner takes an equality to hold for few rows, and then fetches them by address. With
    -- partitions it would try every address in each, and does better with a hash join.
    IF NOT (SELECT relhassubclass FROM pg_class WHERE oid = run.target) THEN
        is_stale := format('pg_catalog.int4(%s) OPERATOR(pg_catalog.=) 1', is_stale);
    END IF;
    RETURN format('FROM %s WHERE %s AND %s FOR NO KEY UPDATE OF t SKIP LOCKED',
                  @extschema@._segment_from(run, 'LEFT'), is_stale, condition);
END
$$;
COMMENT ON FUNCTION _segment_lock_stale(segment_run_row, text)
IS 'supports the segment functions: locks stale rows, as SQL';

-- For a column that this transaction added, whose lock keeps everyone else out.
CREATE FUNCTION _segment_fill(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
BEGIN
    PERFORM @extschema@._segment_execute(state, format(
        'UPDATE %s t SET %I = %s %s', @extschema@._segment_name(run.target), run.segment_column,
        @extschema@._segment_label(run, '$2'),
        CASE WHEN run.source IS NOT NULL THEN format(
            'FROM %s s WHERE %s', @extschema@._segment_name(run.source), @extschema@._segment_join(run)) END));
END
$$;
COMMENT ON FUNCTION _segment_fill(segment_state_row)
IS 'supports segment_table: labels a new column';

CREATE FUNCTION _segment_try_lock(part oid, address tid) RETURNS boolean
AS 'MODULE_PATHNAME', 'cluster_segment_try_lock' LANGUAGE c STRICT;
COMMENT ON FUNCTION _segment_try_lock(oid, tid)
IS 'supports segment_table: locks a row, unless that would wait';

-- For a column that others may be using. It passes over rows that they hold or have just changed.
--
-- Locking in the UPDATE's own scan is the quicker way. But an UPDATE cannot have an outer join to a
-- source, and _segment_try_lock asks for privileges on each partition.
CREATE FUNCTION _segment_fill_free_rows(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target text := @extschema@._segment_name(state.target);
    old_label text := format('t.%I', state.segment_column);
    label text := @extschema@._segment_label(state.run, '$2');
BEGIN
    IF (state.run).source IS NULL AND NOT EXISTS (
        SELECT FROM @extschema@._segment_descendants(state.target) part
        WHERE NOT has_table_privilege(part, 'SELECT') OR NOT has_table_privilege(part, 'UPDATE')
           OR row_security_active(part))
    THEN
        PERFORM @extschema@._segment_execute(state, format(
            'UPDATE %s t SET %I = %s
             WHERE CASE WHEN %s IS NULL OR %s THEN %s._segment_try_lock(t.tableoid, t.ctid) END',
            target, state.segment_column, label, old_label, @extschema@._segment_differs(old_label, label),
            '@extschema@'));
    ELSE
        PERFORM @extschema@._segment_execute(state, format(
            'UPDATE %s t SET %I = l.label FROM (SELECT t.tableoid AS part, t.ctid AS address, %s AS label %s) l
             WHERE t.ctid OPERATOR(pg_catalog.=) l.address AND t.tableoid OPERATOR(pg_catalog.=) l.part',
            target, state.segment_column, label, @extschema@._segment_lock_stale(state.run, 'true')));
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_fill_free_rows(segment_state_row)
IS 'supports segment_table: labels a column that was there';

-- The part of _segment_relabel_statement that records the moves, if there are any to record.
CREATE FUNCTION _segment_moves_clause(state segment_state_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(
        $sql$,
        recorded AS (
            INSERT INTO %s (run, %s, from_segment, to_segment, cause)
            SELECT ($1).run, %3$s, was, now,
                   CASE WHEN was IS NULL THEN 'new' WHEN %4$s THEN 'data' ELSE 'model' END
            FROM changed WHERE ROW(%3$s) IS NOT NULL)
        $sql$,
        @extschema@._segment_name(state.moves),
        (SELECT string_agg(quote_ident(name), ', ') FROM @extschema@._segment_move_columns(state.run)),
        @extschema@._segment_list('key%2$s', (state.run).key),
        @extschema@._segment_differs('was', 'earlier_label'))
    WHERE state.moves IS NOT NULL
$$;
COMMENT ON FUNCTION _segment_moves_clause(segment_state_row)
IS 'supports segment_refresh: records moves, as SQL';

-- Writes the stale labels among the rows that meet a condition, and records the moves.
--
-- A row that changed since the statement began is locked in its new version, which the UPDATE
-- cannot see. The addresses of such rows are returned, for one more pass.
CREATE FUNCTION _segment_relabel_statement(state segment_state_row, condition text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
BEGIN
    RETURN format(
        $sql$
        WITH locked AS MATERIALIZED (
            SELECT t.tableoid AS part, t.ctid AS address, t.%2$I AS was, %3$s AS label, %4$s AS earlier_label
            %5$s),
        written AS (
            UPDATE %1$s t SET %2$I = l.label FROM locked l
            WHERE t.ctid OPERATOR(pg_catalog.=) l.address AND t.tableoid OPERATOR(pg_catalog.=) l.part
            RETURNING l.*, t.%2$I AS now %6$s),
        changed AS NOT MATERIALIZED (SELECT * FROM written WHERE %7$s) %8$s
        SELECT pg_catalog.jsonb_build_object('added', added, 'moved', moved, 'parts', parts, 'addresses', addresses)
        FROM (SELECT pg_catalog.count(*) FILTER (WHERE was IS NULL) AS added, pg_catalog.count(was) AS moved
              FROM changed) counts,
             (SELECT pg_catalog.array_agg(part)::pg_catalog.text AS parts,
                     pg_catalog.array_agg(address)::pg_catalog.text AS addresses
              FROM (SELECT part, address FROM locked EXCEPT SELECT part, address FROM written) m
              WHERE (SELECT pg_catalog.count(*) FROM locked)
                    OPERATOR(pg_catalog.>) (SELECT pg_catalog.count(*) FROM written)) missed
        $sql$,
        @extschema@._segment_name(run.target), run.segment_column, @extschema@._segment_label(run, '$2'),
        @extschema@._segment_label(run, '$3'), @extschema@._segment_lock_stale(run, condition),
        ', ' || @extschema@._segment_list('t.%I AS key%s', run.key),
        @extschema@._segment_differs('was', 'now'), @extschema@._segment_moves_clause(state));
END
$$;
COMMENT ON FUNCTION _segment_relabel_statement(segment_state_row, text)
IS 'supports the segment functions: relabels, as SQL';

CREATE FUNCTION _segment_relabel(state segment_state_row, earlier kmeans_model) RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    pass jsonb := @extschema@._segment_fetch(
        state, @extschema@._segment_relabel_statement(state, 'true'), earlier);
BEGIN
    run.added := (pass -> 'added')::bigint;
    run.moved := (pass -> 'moved')::bigint;
    IF pass ->> 'addresses' IS NOT NULL THEN
        pass := @extschema@._segment_fetch(state, @extschema@._segment_relabel_statement(state, format(
            'EXISTS (SELECT FROM ROWS FROM (pg_catalog.unnest(%L::pg_catalog.oid[]),
                                            pg_catalog.unnest(%L::pg_catalog.tid[])) m (part, address)
                     WHERE t.ctid OPERATOR(pg_catalog.=) m.address AND t.tableoid OPERATOR(pg_catalog.=) m.part)',
            pass ->> 'parts', pass ->> 'addresses')), earlier);
        run.added := run.added + (pass -> 'added')::bigint;
        run.moved := run.moved + (pass -> 'moved')::bigint;
    END IF;
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_relabel(segment_state_row, kmeans_model)
IS 'supports the segment functions: writes the labels that are stale';

-- A row's weight as SQL, which is NULL if it is missing; or NULL if rows have no weights.
CREATE FUNCTION _segment_weight(run segment_run_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(
        $sql$CASE WHEN %1$s OPERATOR(pg_catalog.<) 'NaN'::pg_catalog.numeric THEN %1$s::pg_catalog.float8 END$sql$,
        @extschema@._segment_input(run, run.options ->> 'weight') || '::pg_catalog.numeric')
    WHERE run.options ->> 'weight' IS NOT NULL
$$;
COMMENT ON FUNCTION _segment_weight(segment_run_row)
IS 'supports the segment functions: a row''s weight, as SQL';

-- The stale rows, and the squared distances under the earlier model, as a JSON array: in one entry
-- for "segment" 0, or for each label with its size and weight. The query can run in parallel.
CREATE FUNCTION _segment_survey(state segment_state_row, earlier kmeans_model, by_label boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    label text := format('t.%I', run.segment_column);
    weight text := @extschema@._segment_weight(run);
    squared text := format('%s._segment_squared_distance($3, %s)', '@extschema@', @extschema@._segment_features(run));
BEGIN
    RETURN @extschema@._segment_fetch(state, format(
        'SELECT pg_catalog.jsonb_agg(c.*)
         FROM (SELECT %s, pg_catalog.count(*) FILTER (WHERE %s) AS stale, %s AS sse FROM %s %s) c',
        CASE WHEN by_label THEN format('%s AS segment, pg_catalog.count(*) AS size, %s AS weight', label,
                                       coalesce('pg_catalog.sum(' || weight || ')', 'pg_catalog.count(*)'))
             ELSE '0 AS segment' END,
        @extschema@._segment_differs(label, @extschema@._segment_label(run, '$2')),
        CASE WHEN earlier IS NULL THEN '0' ELSE format(
            'pg_catalog.sum(%s)', concat_ws(' OPERATOR(pg_catalog.*) ', weight, squared)) END,
        @extschema@._segment_from(run, 'LEFT'), CASE WHEN by_label THEN 'GROUP BY ' || label END), earlier);
END
$$;
COMMENT ON FUNCTION _segment_survey(segment_state_row, kmeans_model, boolean)
IS 'supports the segment functions: reads the labels back';

-- A survey with the size of each segment. A model that was just fitted knows them, unless rows of
-- weight 0 were left out of it; and if no label can be stale, no row need be read.
CREATE FUNCTION _segment_census(state segment_state_row, earlier kmeans_model, may_be_stale boolean)
RETURNS jsonb
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN (state.run).kind = 'relabel' OR (state.run).options ->> 'weight' IS NOT NULL
        THEN @extschema@._segment_survey(state, earlier, true)
        ELSE CASE WHEN may_be_stale THEN @extschema@._segment_survey(state, earlier, false) ELSE '[]' END
             || (SELECT jsonb_agg(jsonb_build_object('segment', cluster, 'size', size, 'weight', size))
                 FROM @extschema@.kmeans_centroids((state.run).model)) END
$$;
COMMENT ON FUNCTION _segment_census(segment_state_row, kmeans_model, boolean)
IS 'supports the segment functions: counts the segments';

-- Under REPEATABLE READ, ON CONFLICT turns a run that we cannot see into a serialization failure.
CREATE FUNCTION _segment_begin_run(state segment_state_row) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._segment_execute(state, format(
        'INSERT INTO %s SELECT ($1).* ON CONFLICT DO NOTHING', @extschema@._segment_name(state.runs)))
$$;
COMMENT ON FUNCTION _segment_begin_run(segment_state_row)
IS 'supports the segment functions: adds a run';

-- Completes the run, and the sizes of the segments.
CREATE FUNCTION _segment_end_run(state segment_state_row, earlier kmeans_model, may_be_stale boolean)
RETURNS segment_run_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    run @extschema@.segment_run_row := state.run;
    census jsonb := @extschema@._segment_census(state, earlier, may_be_stale);
    own_mean float8 := (SELECT sum(sse) / nullif(sum(weight), 0)
                        FROM jsonb_to_recordset(earlier::jsonb -> 'clusters') AS c (sse float8, weight float8));
    total_weight float8;
    mean float8;
BEGIN
    SELECT coalesce(sum(size) FILTER (WHERE segment IS NOT NULL), 0), coalesce(sum(stale), 0),
           nullif(sum(weight) FILTER (WHERE segment IS NOT NULL), 0), sum(sse) FILTER (WHERE segment IS NOT NULL)
    INTO run.n, run.skipped, total_weight, mean
    FROM jsonb_to_recordset(census) AS c (segment bigint, size bigint, weight float8, stale bigint, sse float8);
    mean := mean / total_weight;
    run.drift := CASE WHEN mean = own_mean THEN 1 ELSE mean / nullif(own_mean, 0) END;
    IF run.kind = 'fit' THEN
        run.added := run.n;
        run.moved := 0;
    END IF;
    state.run := run;
    PERFORM @extschema@._segment_execute(state, format(
        $sql$
        WITH sized AS (
            UPDATE %s c SET size = n.size, share = n.share
            FROM pg_catalog.jsonb_to_recordset(%L::pg_catalog.jsonb)
                 AS n (segment pg_catalog.int4, size pg_catalog.int8, share pg_catalog.float8)
            WHERE c.segment OPERATOR(pg_catalog.=) n.segment)
        UPDATE %s r SET n = ($1).n, added = ($1).added, moved = ($1).moved, skipped = ($1).skipped,
                        drift = ($1).drift
        WHERE r.run OPERATOR(pg_catalog.=) ($1).run
        $sql$,
        @extschema@._segment_name(state.centroids),
        (SELECT jsonb_agg(jsonb_build_object('segment', segment, 'size', coalesce(size, 0),
                                             'share', coalesce(weight / total_weight, 0)))
         FROM generate_series(1, run.k) segment
         LEFT JOIN jsonb_to_recordset(census) AS c (segment bigint, size bigint, weight float8) USING (segment)),
        @extschema@._segment_name(state.runs)));
    RETURN run;
END
$$;
COMMENT ON FUNCTION _segment_end_run(segment_state_row, kmeans_model, boolean)
IS 'supports the segment functions: completes a run';

