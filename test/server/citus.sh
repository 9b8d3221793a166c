#!/usr/bin/env bash
# Fits and segmentations on Citus, with a coordinator and two workers, against a local table.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

if [ ! -e "$("$PG_CONFIG" --sharedir)/extension/citus.control" ]; then
    skip "the tests on Citus, which is not installed"
    exit
fi

# The servers reach each other, and themselves, by their sockets alone.
stage_installation
for node in east west coordinator; do
    start_server $node "shared_preload_libraries = 'citus'
citus.local_hostname = '$scratch/$node'
citus.enable_statistics_collection = off
citus.shard_count = 4
log_statement = all"
    use_server $node
    sql -c 'SET client_min_messages = warning; CREATE EXTENSION citus'
done
sql >/dev/null <<SQL
SELECT citus_set_coordinator_host('$scratch/coordinator', 5432);
SELECT citus_add_node('$scratch/east', 5432);
SELECT citus_add_node('$scratch/west', 5432);
CREATE EXTENSION cluster;
CREATE EXTENSION pgtap;
SQL

PGOPTIONS='-c client_min_messages=warning' sql -f test/server/citus.sql

tap 'each worker ran passes' "$(grep -l 'statement: SELECT .*kmeans_pass_agg' "$scratch"/{east,west}/log | wc -l)" 2

passes() {
    cat "$scratch"/{east,west}/log | grep -c 'statement: SELECT .*kmeans_pass_agg'
}
before=$(passes)
sql -c "SET cluster.max_memory = '3MB'" -c "SELECT segment_table('many', 3, '{spend}', 'band', key => 'id')" >/dev/null
tap 'so they do for segment_table' "$(($(passes) > before))" 1

sql -c "$gate_sql" -c "UPDATE spread SET spend = 450, plan = 'it''s' WHERE id IN (6, 9, 12)"
held "BEGIN; SELECT FROM spread WHERE shop = 'shop 6' AND id = 6 FOR UPDATE; SELECT gate(); COMMIT"
tap 'a refresh passes over a row that is in use on a worker' \
    "$(sql -c "SET statement_timeout = '1min'" -c "SELECT moved, skipped FROM segment_refresh('spread')")" '2|1'
sql -c 'UPDATE gate SET is_shut = false'
wait
tap 'and leaves its limit on waits neither here nor there' \
    "$(sql -c BEGIN -c "SELECT moved FROM segment_refresh('spread')" -c 'SHOW lock_timeout' \
        -c "SELECT current_setting('lock_timeout' || left(plan, 0)) FROM spread WHERE shop = 'shop 6' AND id = 6" -c COMMIT | xargs)" '1 0 0'

state() {
    sql -c "SELECT sum(hashtext(t::text)) FROM spread t" -c "SELECT md5(t::text) FROM spread_segment_definition t" \
        -c "SELECT count(*) FROM spread_segment_runs" -c "SELECT count(*) FROM pg_class WHERE relname LIKE 'spread%'" | xargs
}
stop_west() {
    as_server_user "$server_bin/pg_ctl" stop -s -m fast -D "$scratch/west/data"
}

sql -c "UPDATE spread SET spend = 450, plan = 'it''s' WHERE id % 90 = 0"
before=$(state)
stop_west
for call in "SELECT kmeans_fit('spread', 3)" "SELECT segment_refresh('spread')" "SELECT segment_table('spread', 2, '{spend}')" \
    "CALL segment_table_concurrently('spread', 2, '{spend}', 'other')"; do
    tap "with a worker down, $call fails" "$(sql -c "$call" 2>&1 | grep -c '^ERROR')" 1
done
launch_server west start
tap 'and they have changed nothing' "$(state)" "$before"

sql -c 'CREATE TRIGGER pause BEFORE INSERT ON spread_segment_runs FOR EACH ROW EXECUTE FUNCTION pause()'
held "SELECT segment_refresh('spread')"
stop_west
sql -c 'UPDATE gate SET is_shut = false'
wait
launch_server west start
tap 'a worker that goes down once the labels are written fails the refresh' "$(grep -c '^ERROR' "$scratch/held")" 1
tap 'and the other keeps none of them' "$(state)" "$before"
