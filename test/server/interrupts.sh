#!/usr/bin/env bash
# Cancels and terminates long calls at random moments, and looks for threads and memory left behind.
# `make bench` times how soon they stop. TRIES sets how often each is interrupted.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/server.sh
source scripts/server.sh

stage_installation
start_server main "$(printf '%s\n' 'cluster.threads = 4' 'cluster.progress = off')"
use_server main
psql -XqAt -v ON_ERROR_STOP=1 -v tries="${TRIES:-2}" -c 'CREATE EXTENSION cluster' -f test/server/long_calls.sql -f - <<'SQL'
CREATE EXTENSION pgtap;
CREATE EXTENSION dblink;
SET client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION open_session(name text) RETURNS integer LANGUAGE sql AS $$
    SELECT dblink_connect(name, format('host=%s user=postgres', current_setting('unix_socket_directories')));
    SELECT pid FROM dblink(name, 'SELECT pg_backend_pid()') t(pid integer)
$$;
CREATE FUNCTION session_bytes(name text) RETURNS bigint
RETURN (SELECT bytes FROM dblink(name, 'SELECT sum(used_bytes) FROM pg_backend_memory_contexts') t(bytes bigint));
CREATE FUNCTION threads_of(pid integer) RETURNS bigint RETURN (SELECT count(*) FROM pg_ls_dir(format('/proc/%s/task', pid)));

-- Sends the query, interrupts it within a second, and returns the error that ended it, if any.
CREATE FUNCTION interrupted(pid integer, query text, terminates boolean) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM dblink_send_query('victim', query), pg_sleep(0.02 + random() * random());
    PERFORM CASE WHEN terminates THEN pg_terminate_backend(pid, 10000) ELSE pg_cancel_backend(pid) END;
    BEGIN
        PERFORM FROM dblink_get_result('victim') t(finished boolean);
        RETURN 'finished';
    EXCEPTION WHEN query_canceled OR OTHERS THEN
        RETURN SQLSTATE;
    END;
END
$$;

CREATE FUNCTION survives(query text, tries integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    pid integer := open_session('victim');
    outcome text;
    problems text := '';
BEGIN
    FOR try IN 1..tries + 1 LOOP
        PERFORM dblink_exec('victim', 'BEGIN');
        outcome := interrupted(pid, query, try > tries);
        problems := problems || CASE WHEN outcome IN ('finished', '57014', '57P01', '08006') THEN '' ELSE outcome || ' ' END;
        EXIT WHEN try > tries;
        PERFORM FROM dblink_get_result('victim', false) t(finished boolean);
        PERFORM dblink_exec('victim', 'ROLLBACK');
        problems := problems || CASE WHEN threads_of(pid) > 1 THEN 'threads ' WHEN session_bytes('victim') > 16e6 THEN 'memory ' ELSE '' END;
    END LOOP;
    PERFORM dblink_disconnect('victim');
    RETURN problems;
END
$$;
SELECT is(survives(query, :tries), '', name || ' can be cancelled and terminated') FROM long_calls;

-- Each statement is a transaction of its own, as a client's would be.
CREATE TABLE few AS SELECT * FROM points WHERE id <= 40;
SELECT count(*) AS k FROM segment_table('few', 3, '{a, b}', key => 'id') \gset
CREATE TABLE model AS SELECT kmeans_fit('few', 3, '{a, c, plan}');
CREATE FUNCTION repeat_calls(times integer) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(dblink_exec('steady', 'DO $do$BEGIN PERFORM ' || (ARRAY[
        $q$kmeans_fit('few', 3, '{a, plan}')::text::kmeans_model$q$, 'kmeans(ROW(a, b), 3) OVER () FROM few', 'kmeans_agg(ARRAY[a, b], 3) FROM few',
        'kmeans_predict(kmeans_fit, few), kmeans_explain(kmeans_fit, few) FROM few, model', 'kmeans_step_agg(kmeans_fit, few) FROM few, model',
        $q$kmeans_elbow('few', 3, '{a, b}')$q$, $q$linkage_plot(linkage_fit('few', 'id', '{a, b}'))$q$, 'silhouette(a, id % 2) OVER () FROM few',
        $q$kmeans_plot(kmeans_fit, 'few') FROM model$q$, $q$kmeans_fit('few', 3, '{misspelt}')$q$,
        'dbscan(ROW(a, b), 0.2) OVER (), hdbscan(ROW(a, b), 3) OVER () FROM few', $q$dbscan_radius('few', 3, '{a, b}')$q$,
        $q$segment_profile('few', 'segment'), segment_plot('few')$q$, $q$segment_rules('few', 'segment', '{a}')$q$,
        $q$kmeans_stability('few', 2, '{a, b}', '{"resamples": 2}')$q$, $q$kmeans_fit('few', 3, '{a, b}', '{"balanced": true, "place": ["a", "b"]}')$q$,
        'kmeans_outlier(kmeans_fit, few) FROM few, model', $q$segment_flow('few'), segment_history('few'), segment_status()$q$])[1 + i % 18] || '; END$do$', false))
    FROM generate_series(1, times) i
$$;
SELECT open_session('steady') AS steady \gset
SELECT repeat_calls(200) \gset
SELECT session_bytes('steady') AS before \gset
SELECT repeat_calls(10000) \gset
SELECT cmp_ok(session_bytes('steady') - :before, '<', 20000::bigint, 'ten thousand calls do not grow a connection''s memory');

\set work 'SELECT md5(kmeans_fit($$points$$, 12, $${a, b, c, plan}$$)::text || linkage_fit($$some_points$$, $$id$$)::text)'
:work AS alone \gset
SELECT count(dblink_send_query('c' || i, :'work')) FROM generate_series(1, 8) i WHERE open_session('c' || i) > 0 \gset
SELECT is(array_agg(result), array_fill(:'alone'::text, '{8}'), 'eight connections at once each get the right result')
FROM generate_series(1, 8) i, dblink_get_result('c' || i) t(result text);
SELECT * FROM finish();
SQL
if grep -E 'terminated by signal|reinitializing|Sanitizer|runtime error' "$scratch/main/log"; then
    echo 'not ok - no backend crashed'
else
    echo 'ok - no backend crashed'
fi

# progress_notices SETTING: from a call that would run for minutes.
progress_notices() {
    psql -XqAt -c "SET cluster.progress = $1; SET statement_timeout = '7s'" \
        -c 'SELECT count(s) FROM (SELECT silhouette(ROW(a, b, c), plan) OVER () AS s FROM points) s' 2>&1 |
        grep -c '^NOTICE:  cluster: ' || true
}
tap 'a long call reports its stage, unless cluster.progress is off' "$(progress_notices on) $(progress_notices off)" '1 0'
