#!/usr/bin/env bash
# segment_schedule, with pg_cron itself and with the line for a crontab.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

has_pg_cron || { echo 'ok # SKIP this PostgreSQL has no pg_cron' && exit; }
stage_installation
start_server main "shared_preload_libraries = 'pg_cron'
cron.host = '$scratch/main'"
use_server main

# as_cron LINE: runs a crontab line as cron does, which ends a command at a bare %.
as_cron() {
    sh -c "$(cut -d ' ' -f 6- <<<"$1" | sed -E 's/([^\\])%.*/\1/; s/\\%/%/g')"
}

other_database="sales 100% \"\$x\""
sql -v other="$other_database" <<'SQL'
CREATE EXTENSION pg_cron;
CREATE ROLE "the owner" LOGIN;
ALTER DATABASE postgres OWNER TO "the owner";
CREATE DATABASE :"other" OWNER "the owner";
SQL
export PGUSER="the owner"

# A name with all that SQL, cron or a shell could trip over, and a trigger that needs the search_path.
table=$'"it\'s 5% `true` $HOME \\ ""!\nx"'
for database in postgres "$other_database"; do
    PGDATABASE=$database sql -v name="$table" >/dev/null <<SQL
CREATE SCHEMA tools;
CREATE EXTENSION cluster SCHEMA tools;
CREATE SCHEMA app;
SET search_path = app;
$(customers_sql "$table" 300)
SELECT tools.segment_table(:'name', 3, '{spend, visits}');
ALTER TABLE $table ADD touched boolean;
CREATE FUNCTION yes() RETURNS boolean RETURN true;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched := yes(); RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE OF segment ON $table FOR EACH ROW EXECUTE FUNCTION touch();
CREATE VIEW customers AS TABLE $table;
UPDATE customers SET spend = 850, visits = 20 WHERE id = 3;
SQL
done

call() {
    sql -v name="$table" <<<"SET search_path = app; SELECT tools.$1"
}
jobs() {
    sql -c "SELECT string_agg(schedule, ', ') FROM cron.job"
}
touched="SELECT string_agg(id || ':' || segment, ' ' ORDER BY id) FROM app.customers WHERE touched"

tap 'a role that may not use pg_cron is told what to ask for' \
    "$(call "segment_schedule(:'name', '0 3 * * *')" 2>&1 | grep -c 'GRANT USAGE ON SCHEMA cron TO "the owner"')" 1
sql -U postgres -c 'GRANT USAGE ON SCHEMA cron TO "the owner"'
call "segment_schedule(:'name', '0 3 1 1 *')" >/dev/null
call "segment_schedule(:'name', '@reboot')" >/dev/null
tap 'scheduling again replaces the job' "$(jobs)" @reboot
tap 'a bad schedule gets an example' \
    "$(call "segment_schedule(:'name', 'nightly')" 2>&1 | grep -cF "as in '0 3 * * *'")" 1
tap 'and leaves the job alone' "$(jobs)" @reboot

hint=$(PGDATABASE=$other_database call "segment_schedule(:'name', '@reboot')" 2>&1 || true)
grep '^SELECT cron.schedule_in_database' <<<"$hint" | sql -U postgres >/dev/null
# pg_cron starts the jobs of @reboot as it starts, so the test need not wait for a minute to turn.
launch_server main restart
await "SELECT count(*) = 2 FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')"
tap 'both jobs succeed' "$(sql -c 'SELECT DISTINCT status FROM cron.job_run_details')" succeeded
tap 'the job moves a customer' "$(sql -c "$touched")" 3:3
tap 'and a run appears' "$(call "segment_model(:'name', run => 2) IS NOT NULL")" t
tap 'the command in the hint works from another database' "$(PGDATABASE=$other_database sql -c "$touched")" 3:3

notices() {
    call "segment_report(:'name')" | grep 'class="notice"' | cut -d '>' -f 2 | cut -d , -f 1 | paste -sd '|'
}
sql -c "ALTER TABLE app.$table RENAME visits TO calls"
launch_server main restart
await "SELECT count(*) = 1 FROM cron.job_run_details WHERE status = 'failed'"
tap 'the report says that the job failed, though it cannot read the rows either' "$(notices)" \
    'The last refresh failed|Some sections are left out'
sql -c "ALTER TABLE app.$table RENAME calls TO visits"
tap 'and is whole once it can' "$(notices)" 'The last refresh failed'

hint=$(PGDATABASE=$other_database call "segment_schedule(:'name', NULL)" 2>&1 || true)
grep '^SELECT cron.unschedule' <<<"$hint" | sql >/dev/null
tap 'so does the one that removes that job' "$(jobs)" @reboot
call "segment_schedule(:'name', NULL)" >/dev/null
tap 'a NULL schedule removes the job' "$(jobs)" ''
call "segment_schedule(:'name', '0 3 1 1 *')" >/dev/null
sql -c "SET client_min_messages = error; DROP TABLE app.$table CASCADE"
call "segment_drop(:'name')" >/dev/null
tap 'so does segment_drop, even after the table has gone' "$(jobs)" ''

export PGDATABASE=$other_database
line=$(call "segment_schedule(:'name', '15 2 * * 1-5')" 2>&1 | grep '^15 2 \* \* 1-5 ' || true)
sql -c 'UPDATE app.customers SET spend = 450, visits = 10 WHERE id = 6'
tap 'the crontab line is quiet, and exits with 0' "$(PGDATABASE=postgres PGUSER=nobody as_cron "$line" 2>&1; echo $?)" 0
tap 'it refreshes' "$(sql -c "$touched")" '3:3 6:2'
sql -c "ALTER TABLE app.$table RENAME TO renamed"
tap 'on failure it says why' "$(as_cron "$line" 2>&1 | grep -c 'It is now called app.renamed')" 1
tap 'and exits with 1' "$(as_cron "$line" 2>/dev/null || echo $?)" 1

# One job for each segmentation, whichever roles ask.
export PGDATABASE=postgres
sql -U postgres <<SQL
SET search_path = public, tools;
CREATE ROLE refresher LOGIN;
GRANT USAGE ON SCHEMA cron, tools TO refresher;
$(make_sql t)
ALTER TABLE t OWNER TO "the owner";
SELECT FROM segment_table('t', 3);
GRANT SELECT, INSERT, UPDATE ON t, t_segment_runs, t_segment_centroids, t_segment_moves TO refresher;
SQL
schedule() {
    sql -U "$1" -c "SELECT tools.segment_schedule('t', '$2') > 0" 2>&1 | head -n 1 || true
}
all_jobs() {
    sql -U postgres -c "SELECT string_agg(username || ' ' || schedule, ', ') FROM cron.job"
}
status() {
    sql -c "SELECT n, schedule, last_error FROM tools.segment_status() WHERE target = 't'"
}
# restart SETTING...: pg_cron then starts the jobs of @reboot, for which this waits.
restart() {
    local runs
    runs=$(sql -U postgres -c 'SELECT count(*) + (SELECT count(*) FROM cron.job) FROM cron.job_run_details')
    printf '%s\n' "$@" >>"$scratch/main/data/postgresql.conf"
    launch_server main restart
    PGUSER=postgres await "SELECT count(*) = $runs FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')"
}

schedule refresher '0 1 1 1 *' >/dev/null
schedule 'the owner' '0 2 1 1 *' >/dev/null
tap "the owner's job replaces another role's" "$(all_jobs)" 'the owner 0 2 1 1 *'
tap 'but not the other way round' "$(schedule refresher '@reboot')" 'ERROR:  role the owner has already scheduled a refresh of table public.t'
sql -c "SELECT tools.segment_schedule('t', NULL)" >/dev/null
schedule refresher '@reboot' >/dev/null

sql -c 'ALTER TABLE t RENAME a TO z'
restart
tap "the status has the error of another role's job" "$(status | grep -c '^1000|@reboot|ERROR: .*has no column "a"')" 1
sql -c 'ALTER TABLE t RENAME z TO a; DELETE FROM t WHERE id = 1'
restart 'cron.use_background_workers = on'
tap 'a background worker refreshes, and the error is gone' "$(status)" '999|@reboot|'
sql -c "SELECT tools.segment_schedule('t', NULL)" >/dev/null

# With no job left, none of these settings can lead pg_cron to connect anywhere.
restart 'cron.use_background_workers = off' "cron.host = 'localhost'"
tap "pg_cron's defaults on a server with no TCP are refused" "$(schedule refresher '0 3 1 1 *')" \
    'ERROR:  the job could never run: pg_cron connects to "localhost", where this server does not listen'
restart "cron.host = '$scratch/main'"
schedule refresher '0 3 1 1 *' >/dev/null
sed -i '1i local all refresher reject' "$scratch/main/data/pg_hba.conf"
tap 'the status sees a job that pg_hba.conf has shut out' "$(status | grep -c 'pg_hba.conf would not let pg_cron log in as role refresher')" 1
sql -U postgres -c 'ALTER ROLE refresher NOLOGIN'
tap 'a role that cannot log in is refused' \
    "$(sql -U postgres -c 'SET ROLE refresher' -c "SELECT tools.segment_schedule('t', '@daily')" 2>&1 | grep -c 'role refresher cannot log in')" 1
sql -c "SELECT tools.segment_drop('t')" >/dev/null
tap "segment_drop removes another role's job" "$(all_jobs)" ''
