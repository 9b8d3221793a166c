-- segment_schedule: a refresh by pg_cron, or by the system's cron.

-- A string literal in which nothing means anything to cron, which ends a command at % or a newline.
CREATE FUNCTION _segment_literal(value text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN value !~ special THEN quote_literal(value) ELSE 'U&''' || (
        SELECT string_agg(CASE WHEN letter ~ special THEN chr(92) || lpad(to_hex(ascii(letter)), 4, '0')
                               ELSE replace(letter, '''', '''''') END, '' ORDER BY place)
        FROM string_to_table(value, NULL) WITH ORDINALITY AS letters (letter, place)) || '''' END
    FROM (VALUES (E'[%!\\\\\\x01-\\x1f]')) AS pattern (special)
$$;
COMMENT ON FUNCTION _segment_literal(text) IS 'supports segment_schedule: quotes text for SQL';

CREATE FUNCTION _segment_crontab_word(value text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT '"' || regexp_replace(value, E'["$`%\\\\]', E'\\\\\\&', 'g') || '"'
$$;
COMMENT ON FUNCTION _segment_crontab_word(text)
IS 'supports segment_schedule: quotes text for cron''s shell';

-- A job has no search_path of its own, and the table's triggers may need the caller's.
CREATE FUNCTION _segment_job_command(state segment_state_row, refit boolean) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT pg_catalog.set_config(''search_path'', %s, false); '
                  'SELECT * FROM %s.segment_refresh(%s, %s, %s)',
                  @extschema@._segment_literal(state.search_path), '@extschema@',
                  @extschema@._segment_literal(@extschema@._segment_name(state.target)),
                  @extschema@._segment_literal(state.segment_column), refit::text)
$$;
COMMENT ON FUNCTION _segment_job_command(segment_state_row, boolean)
IS 'supports segment_schedule: the SQL that a job runs';

-- A copy of the database has the same id, and must not take over the original's job.
CREATE FUNCTION _segment_job_name(state segment_state_row) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._segment_short_name(
        format('segment_refresh %s in %s', (state.run).id, current_database()) COLLATE "default", '')
$$;
COMMENT ON FUNCTION _segment_job_name(segment_state_row)
IS 'supports segment_schedule: the name of a job';

-- Anyone could make a schema called cron, so this asks for the extension.
CREATE FUNCTION _segment_has_cron() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron')
$$;
COMMENT ON FUNCTION _segment_has_cron()
IS 'supports segment_schedule: whether pg_cron is in this database';

CREATE FUNCTION _segment_refuse_without_cron(state segment_state_row, schedule text, refit boolean)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job text := @extschema@._segment_literal(@extschema@._segment_job_name(state));
    command text := @extschema@._segment_job_command(state, refit);
    -- pg_cron also knows schedules, such as '30 seconds', that a crontab does not.
    times text := CASE WHEN schedule ~ '^(@[a-z]+|[0-9*][-0-9*,/]*( +[-0-9A-Za-z*,/]+){4})$' THEN schedule
                       ELSE '0 3 * * *' END;
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('pg_cron is not installed in database "%s"', current_database()),
        HINT = CASE WHEN schedule IS NULL THEN format(
            E'If pg_cron is in another database, run this there:\nSELECT cron.unschedule(jobid) FROM cron.job WHERE jobname = %s;\n'
             'Or remove the line from the crontab.', job)
        ELSE format(
            E'If pg_cron is in another database, run this there:\nSELECT cron.schedule_in_database(%s, %L, %L, %L);\n'
             'Or add this line to a crontab:\n%s PGDATABASE=%s PGUSER=%s psql -X -q -w -p %s -o /dev/null -c %s',
            job, schedule, command, current_database(), times,
            @extschema@._segment_crontab_word(current_database()::text),
            @extschema@._segment_crontab_word(current_user::text), current_setting('port'),
            @extschema@._segment_crontab_word(command)) END;
END
$$;
COMMENT ON FUNCTION _segment_refuse_without_cron(segment_state_row, text, boolean)
IS 'supports segment_schedule: gives the other ways';

CREATE FUNCTION _segment_unschedule(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM @extschema@._segment_execute(state, format(
        'SELECT cron.unschedule(jobid) FROM cron.job
         WHERE jobname::pg_catalog.text OPERATOR(pg_catalog.=) %L::pg_catalog.text',
        @extschema@._segment_job_name(state)));
END
$$;
COMMENT ON FUNCTION _segment_unschedule(segment_state_row)
IS 'supports the segment functions: removes the job';

CREATE FUNCTION _segment_check_schedule(state segment_state_row, schedule text, refit boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF refit IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'refit must not be NULL';
    ELSIF EXISTS (SELECT FROM pg_class
                  WHERE oid IN (state.target, (state.run).source) AND relpersistence = 't') THEN
        RAISE feature_not_supported USING
            MESSAGE = 'a job cannot refresh a temporary table, or read a temporary source',
            HINT = 'Call segment_refresh() in this session.';
    ELSIF NOT @extschema@._segment_has_cron() THEN
        PERFORM @extschema@._segment_refuse_without_cron(state, schedule, refit);
    ELSIF NOT has_schema_privilege('cron', 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I may not use pg_cron', current_user),
            HINT = format('Ask a superuser to run GRANT USAGE ON SCHEMA cron TO %I.', current_user);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_schedule(segment_state_row, text, boolean)
IS 'supports segment_schedule: checks that a job could run';

CREATE FUNCTION _segment_schedule(
    target text, schedule text, segment_column text, refit boolean, search_path text)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    state @extschema@.segment_state_row := @extschema@._segment_find(target, segment_column, search_path);
BEGIN
    PERFORM @extschema@._segment_check_schedule(state, schedule, refit);
    PERFORM @extschema@._segment_unschedule(state);
    IF schedule IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN @extschema@._segment_fetch(state, format(
        'SELECT cron.schedule(%L::pg_catalog.text, %L::pg_catalog.text, %L::pg_catalog.text)',
        @extschema@._segment_job_name(state), schedule, @extschema@._segment_job_command(state, refit)),
        (state.run).model)::bigint;
END
$$;
COMMENT ON FUNCTION _segment_schedule(text, text, text, boolean, text)
IS 'supports segment_schedule';

CREATE FUNCTION segment_schedule(
    target text, schedule text, segment_column text DEFAULT 'segment', refit boolean DEFAULT true)
RETURNS bigint
RETURN _segment_schedule(target, schedule, segment_column, refit, pg_catalog.current_setting('search_path'));
COMMENT ON FUNCTION segment_schedule(text, text, text, boolean)
IS 'has pg_cron refresh the segments of a table, and returns the job''s id; a NULL schedule removes the job';

