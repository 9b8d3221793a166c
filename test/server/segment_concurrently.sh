#!/usr/bin/env bash
# segment_table_concurrently: beside other sessions, and stopped part of the way.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main 'client_min_messages = warning'
use_server main
sql <<SQL
CREATE EXTENSION cluster;
$(customers_sql customers 30000)
CREATE TABLE plain AS TABLE customers;
SELECT FROM segment_table('plain', 3, '{spend, visits}', names => '{a, b, c}', key => 'id', options => '{"order_by": "spend"}');
$gate_sql
CREATE TRIGGER pause BEFORE UPDATE ON customers FOR EACH ROW WHEN (NEW.id = 20000) EXECUTE FUNCTION pause();
SQL
call="CALL segment_table_concurrently('customers', 3, '{spend, visits}', names => '{a, b, c}', options => '{\"order_by\": \"spend\"}')"
backend="FROM pg_stat_activity WHERE application_name = 'held' AND backend_type = 'client backend'"
status() {
    sql -c "SELECT n, left(last_error, 10) FROM segment_status() WHERE target = 'customers'"
}

held "$call"
tap 'labels are committed as it goes' "$(sql -c 'SELECT count(segment) BETWEEN 1 AND 19999 FROM customers')" t
tap 'and rows that it has written are free' "$(impatient 'UPDATE customers SET note = 1 WHERE id = 1')" ''
sql -c "SELECT pg_cancel_backend(pid) $backend" >/dev/null
release
tap 'after a cancel, the status says that it is unfinished' "$(status)" '|unfinished'
hint=$(sql -c "SELECT segment_refresh('customers')" 2>&1 | grep -oP 'finish it with \K.*' || true)

held "$hint"
kill -KILL "$(sql -c "SELECT pid $backend")"
until grep -q 'automatic recovery in progress' "$scratch/main/log" && pg_isready -q; do sleep 0.05; done
# That crash was meant, so the log need not be shown at the end.
sed -i '/terminated by signal 9/d' "$scratch/main/log"
release
tap "a refresh's hint goes on, and after a crash it is still unfinished" "$(status)" '|unfinished'
pg_dump -f "$scratch/dump"
createdb restored
sql -d restored -f "$scratch/dump" >/dev/null

sql -c 'VACUUM FULL customers'
sql -c 'CREATE TABLE written AS SELECT id, ctid AS address FROM customers WHERE segment IS NOT NULL'
sql -c "$call"
tap 'the same call completes it' "$(status)" '30000|'
tap 'and writes no row twice' "$(sql -c 'SELECT count(*) FROM customers c JOIN written USING (id) WHERE c.ctid <> address')" 0
same_as_plain="SELECT (SELECT count(*) FROM customers c JOIN plain p USING (id, segment)),
    (SELECT count(*) FROM (TABLE customers_segment_centroids INTERSECT TABLE plain_segment_centroids) c),
    (SELECT string_agg(concat_ws(' ', run, kind, n, added), ',') FROM customers_segment_runs)"
tap 'with the result of segment_table' "$(sql -c "$same_as_plain")" '30000|3|1 fit 30000 30000'
tap 'also in a dump made meanwhile' "$(sql -d restored -c "$call" -c "$same_as_plain")" '30000|3|1 fit 30000 30000'

# Addresses that were read before a rewrite must not be used after it.
again="CALL segment_table_concurrently('customers', 3, '{spend, visits}', options => '{\"order_by\": \"spend desc\"}')"
sql -c 'CREATE INDEX backwards ON customers (id DESC); DROP TRIGGER pause ON customers;
        CREATE TRIGGER pause BEFORE UPDATE ON customers FOR EACH ROW WHEN (NEW.id = 300) EXECUTE FUNCTION pause()'
held "$again"
sql -c 'CLUSTER customers USING backwards' &
await_lock
release
tap 'a new fit, with CLUSTER between two of its commits' \
    "$(cat "$scratch/held")$(sql -c 'SELECT count(*) FROM customers WHERE segment = 3 - id % 3')" 30000
tap 'keeps the names, and logs the moves' "$(sql -c 'SELECT string_agg(name, $$$$ ORDER BY segment),
    (SELECT count(*) FROM customers_segment_moves) FROM customers_segment_centroids')" 'cba|20000'

sql -c 'CREATE VIEW labels AS TABLE customers_segment_centroids'
tap 'a view on a column that must go stops it before any label is written' \
    "$(sql -c "CALL segment_table_concurrently('customers', 3, '{spend}')" 2>&1 | grep -c 'cannot drop column visits') $(status)" '1 30000|'
sql -c 'DROP VIEW labels; CREATE VIEW features AS SELECT id, spend FROM plain'
held "CALL segment_table_concurrently('customers', 3, segment_column => 'viewed', source => 'features')"
sql -c 'DROP VIEW features; CREATE VIEW features AS SELECT id, spend FROM plain' &
release
tap 'its source may be made anew meanwhile' "$(cat "$scratch/held")$(sql -c 'SELECT count(viewed) FROM customers')" 30000

held "$call"
sql -c "SELECT segment_drop('customers')" >/dev/null &
await_lock
release
tap 'segment_drop between two commits stops it' "$(grep -c '^ERROR:  another call has' "$scratch/held")" 1

tap 'segment_table points to it on a large table' "$(sql -c "$(customers_sql large 200000)" -c 'SET client_min_messages = notice' \
    -c "SELECT FROM segment_table('large', 2, '{spend}')" 2>&1 | grep -c 'HINT.*CALL segment_table_concurrently')" 1
