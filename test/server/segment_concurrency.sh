#!/usr/bin/env bash
# Segmenting beside other sessions: writers, readers, a second call, a cancel and a kill.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main 'deadlock_timeout = 50ms
cluster.progress = off'
use_server main

sql <<SQL
CREATE EXTENSION cluster;
$(customers_sql customers 20000)
$gate_sql
CREATE TRIGGER pause BEFORE UPDATE ON customers FOR EACH ROW WHEN (NEW.id = 300) EXECUTE FUNCTION pause();
SQL
first="SELECT count(*) FROM segment_table('customers', 3, '{spend, visits}')"
refresh="SELECT moved, skipped FROM segment_refresh('customers')"

# Moves customers 3, 300 and 600 between the first segment and the last.
flip() {
    sql -c 'UPDATE customers SET spend = 900 - spend, visits = 21 - visits WHERE id IN (3, 300, 600)'
}
stale() {
    sql -c "SELECT count(*) FROM customers c, segment_model('customers') model
            WHERE segment IS DISTINCT FROM kmeans_predict(model, c)"
}

held 'SELECT count(*) FROM customers; SELECT gate()'
tap 'adding the column gives up behind a long reader, and names the way around' \
    "$(sql -c "$first" 2>&1 | grep -c 'HINT:.*ALTER TABLE public.customers ADD COLUMN segment integer')" 1
release
tap 'and leaves nothing' "$(sql -c "SELECT to_regclass('customers_segment_runs') IS NULL")" t

held 'LOCK customers IN SHARE UPDATE EXCLUSIVE MODE; SELECT gate()'
sql -c "$first" >"$scratch/one" 2>&1 &
await_lock
sql -c "$first" >"$scratch/two" 2>&1 &
await "SELECT count(*) = 2 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
release
tap 'two first calls at once take turns' "$(cat "$scratch/one" "$scratch/two" | xargs)" '3 3'

sql -c "SELECT segment_drop('customers', keep_column => false)" -c 'ALTER TABLE customers ADD segment integer' >/dev/null
held "$first"
tap 'filling an empty column blocks no reader' "$(impatient 'SELECT count(*) FROM customers')" 20000
tap 'and no writer of a row that it has yet to reach' "$(impatient 'UPDATE customers SET spend = 850, visits = 20 WHERE id = 9000')" ''
release
tap 'and that row gets its new segment' "$(stale)" 0

sql -c 'UPDATE customers SET segment = NULL WHERE id <= 10'
held 'UPDATE customers SET note = 3 WHERE id = 5; SELECT gate()'
tap 'it passes over a locked row, and says so' "$(impatient "$first" | grep -c '^WARNING:  1 rows') $(stale)" '1 1'
release
sql -c "$refresh" >/dev/null

flip
held "$refresh"
sql -c "$refresh" >"$scratch/two" 2>&1 &
await_lock
release
tap 'of two refreshes at once, the second finds the work done' "$(cat "$scratch/held" "$scratch/two" | xargs)" '3|0 0|0'

flip
held "$refresh"
sql -c 'UPDATE customers SET note = 1 WHERE id = 600'
release
tap 'a row that changes under a refresh is still labelled' "$(cat "$scratch/held") $(stale)" '3|0 0'

flip
held 'UPDATE customers SET note = 2 WHERE id = 3; SELECT gate()'
sql -c 'UPDATE gate SET is_shut = false; UPDATE customers SET segment = 4 - segment WHERE id = 300; UPDATE gate SET is_shut = true'
tap 'a refresh passes over a locked row, and counts it, and a move made by hand' "$(impatient "$refresh")" '2|1'
release
tap 'the next one gets it' "$(sql -c "$refresh")" '1|0'

everything() {
    sql -c 'TABLE customers ORDER BY id' -c 'TABLE customers_segment_centroids ORDER BY 1' \
        -c 'TABLE customers_segment_runs ORDER BY 1' -c 'TABLE customers_segment_moves ORDER BY 1, 2' \
        -c "SELECT count(*) FROM pg_class WHERE relname LIKE 'customers%'" | md5sum
}
backend="FROM pg_stat_activity WHERE application_name = 'held' AND backend_type = 'client backend'"
flip
before=$(everything)
for call in "$refresh" "${first/3/2}" "SELECT segment_table('customers', 2, '{spend}', 'other')"; do
    for stop in cancel terminate; do
        held "$call"
        sql -c "SELECT pg_${stop}_backend(pid) $backend" >/dev/null
        wait
        release
        tap "$stop changes nothing: $call" "$(grep -cE '^(ERROR|FATAL):' "$scratch/held") $(everything)" "1 $before"
    done
done

held "$refresh"
kill -KILL "$(sql -c "SELECT pid $backend")"
until grep -q 'automatic recovery in progress' "$scratch/main/log" && pg_isready -q; do sleep 0.05; done
# That crash was meant, so the log need not be shown at the end.
sed -i '/terminated by signal 9/d' "$scratch/main/log"
release
tap 'nor does a killed backend' "$(everything)" "$before"
tap 'and the next refresh does the work' "$(sql -c "$refresh")" '3|0'

# Each writer locks its own rows, in descending order: the writers never deadlock among themselves,
# but would with a refresh that went up the table and waited.
cat >"$scratch/writer.sql" <<'SQL'
\set low 4 * random(1, 100) + :client_id
\set high 4 * random(4900, 4999) + :client_id
\set kind random(0, 2)
BEGIN;
UPDATE customers SET spend = :kind * 400 + 50, visits = :kind * 10 WHERE id = :high;
SELECT pg_sleep(0.005);
UPDATE customers SET spend = :kind * 400 + 50, visits = :kind * 10 WHERE id = :low;
COMMIT;
SQL
sql -c 'ALTER TABLE customers ADD other integer'
pgbench -n -c 4 -T 5 -f "$scratch/writer.sql" >"$scratch/pgbench" 2>&1 &
writers=$!
while kill -0 $writers 2>/dev/null; do
    sql -c "$refresh" >>"$scratch/refreshes"
    sql -c "SELECT segment_table('customers', 2 + $RANDOM % 2, '{spend}', 'other')" >/dev/null 2>&1
done
status=0
wait $writers || status=$?
tap 'refreshes and new fits under pgbench fail none of its transactions' \
    "$status $(grep -c '^number of failed transactions: 0 ' "$scratch/pgbench")" '0 1'
tap 'while they move its rows' "$(awk -F '|' '{ moved += $1 } END { print (moved > 20) }' "$scratch/refreshes")" 1
sql -c "$refresh" >/dev/null
tap 'a quiet refresh leaves no label stale' "$(stale)" 0
tap 'and every move follows from the one before' "$(sql -c "
    SELECT count(*) FROM (SELECT from_segment, lag(to_segment) OVER (PARTITION BY id ORDER BY run) AS before
                          FROM customers_segment_moves WHERE id <> 300) m WHERE from_segment <> before")" 0
