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

as_server_user "$server_bin/pg_ctl" stop -s -m fast -D "$scratch/west/data"
for call in "kmeans_fit('spread', 3)" "segment_refresh('spread')"; do
    tap "with a worker down, $call fails" "$(sql -c "SELECT $call" 2>&1 | grep -c '^ERROR')" 1
done
launch_server west start
tap 'and has changed nothing' "$(sql -c 'SELECT max(run) FROM spread_segment_runs')" 2
