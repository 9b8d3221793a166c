#!/usr/bin/env bash
# Random segment calls, cancels and dumps, beside an application that has triggers, foreign keys and
# partitions. RANDOM_SECONDS and RANDOM_SEED make a long run, or another one.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main 'client_min_messages = error'
use_server main
RANDOM=${RANDOM_SEED:-1}
clients=3

# The application keeps a mirror of the table, which shows any row or column that is lost.
sql <<'SQL'
CREATE EXTENSION cluster;
CREATE TABLE t (id integer, part integer, a float8, visits integer, segment integer) PARTITION BY LIST (part);
SELECT format('CREATE TABLE t_%s PARTITION OF t FOR VALUES IN (%1$s)', i) FROM generate_series(0, 2) i \gexec
INSERT INTO t SELECT i, i / 3 % 3, i % 5 * 10 + sin(i), 0 FROM generate_series(1, 9000) i;
CREATE UNIQUE INDEX ON t (id, part);
CREATE UNIQUE INDEX ON t (segment, id, part);
CREATE TABLE mirror AS SELECT id, part, a, visits FROM t;
ALTER TABLE mirror ADD PRIMARY KEY (id), ADD FOREIGN KEY (id, part) REFERENCES t (id, part) INITIALLY DEFERRED;
SELECT FROM segment_table('t', 5, '{a}', key => 'id');
ALTER TABLE t ADD FOREIGN KEY (segment) REFERENCES t_segment_centroids ON DELETE CASCADE;
CREATE TABLE counter AS SELECT 0 AS n;
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE counter SET n = n + 1; RETURN NULL; END';
CREATE TRIGGER bump AFTER UPDATE ON t FOR EACH ROW WHEN (NEW.id % 20 = 0) EXECUTE FUNCTION bump();
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER refuse BEFORE UPDATE OF segment ON t FOR EACH ROW WHEN (NEW.id % 1000 = 1) EXECUTE FUNCTION refuse();
SQL

# Each client has rows of its own, so that clients never deadlock among themselves.
cat >"$scratch/update.sql" <<SQL
\set first $clients * random(0, 2999) + :client_id
\set second $clients * random(0, 2999) + :client_id
\set a 10 * random(0, 4)
BEGIN;
UPDATE t SET a = :a, visits = visits + 1 WHERE id = :first;
UPDATE t SET visits = visits + 1 WHERE id = :second;
UPDATE mirror SET a = :a, visits = visits + 1 WHERE id = :first;
UPDATE mirror SET visits = visits + 1 WHERE id = :second;
COMMIT;
SQL
cat >"$scratch/move.sql" <<SQL
\set id $clients * random(0, 2999) + :client_id
BEGIN;
UPDATE t SET part = (part + 1) % 3 WHERE id = :id;
UPDATE mirror SET part = (part + 1) % 3 WHERE id = :id;
COMMIT;
SQL
cat >"$scratch/replace.sql" <<SQL
\set gone $clients * random(0, 2999) + :client_id
\set id $clients * random(0, 2999) + :client_id
BEGIN;
DELETE FROM t WHERE id = :gone AND id % 4 = 0;
DELETE FROM mirror WHERE id = :gone AND id % 4 = 0;
WITH new AS (INSERT INTO mirror VALUES (:id, 0, 20, 0) ON CONFLICT DO NOTHING RETURNING *) INSERT INTO t SELECT * FROM new;
COMMIT;
SQL

# In one snapshot: the flow from the first run must lead from its sizes to the table's own counts.
flow_adds_up="WITH flow AS (SELECT * FROM segment_flow('t', since => '-infinity'))
SELECT ARRAY(SELECT (to_segment, sum(n)::bigint) FROM flow WHERE to_segment > 0 GROUP BY to_segment ORDER BY 1)
       = ARRAY(SELECT (segment, count(*)) FROM t WHERE segment > 0 GROUP BY segment ORDER BY 1)"
# Each run's sizes follow from the last one's and its moves, and each move from the key's last.
log_adds_up="SELECT NOT EXISTS (
    SELECT FROM (SELECT run, segment, size FROM segment_history('t') WHERE run > 1
                 UNION ALL SELECT run + 1, segment, -size FROM segment_history('t') WHERE run < (SELECT max(run) FROM t_segment_runs)
                 UNION ALL SELECT run, to_segment, -1 FROM t_segment_moves UNION ALL SELECT run, from_segment, 1 FROM t_segment_moves) terms
    WHERE segment > 0 GROUP BY run, segment HAVING sum(size) <> 0)
AND NOT EXISTS (SELECT FROM (SELECT from_segment, lag(to_segment, 1, from_segment) OVER (PARTITION BY id ORDER BY run) AS before
                             FROM t_segment_moves) m WHERE from_segment IS DISTINCT FROM before)"
nothing_is_lost='SELECT NOT EXISTS (SELECT FROM t FULL JOIN mirror m USING (id, part, a, visits) WHERE t.id IS NULL OR m.id IS NULL)'
check() {
    sql -d "$1" -c 'BEGIN ISOLATION LEVEL REPEATABLE READ' -c "$flow_adds_up" -c "$log_adds_up" -c "$nothing_is_lost" | xargs >>"$scratch/checks"
}

act() {
    local arguments="'t', $((3 + RANDOM % 4)), '{a}', key => 'id'" timeout=0
    [ $((RANDOM % 4)) != 0 ] || timeout=$((1 + RANDOM % 150))
    case $((RANDOM % 12)) in
    0 | 1) set -- "SELECT FROM segment_table($arguments)" ;;
    2 | 3 | 4) set -- "CALL segment_table_concurrently($arguments)" ;;
    5) set -- "SELECT segment_trigger('t', enabled => $((RANDOM % 2))::boolean)" ;;
    6)
        createdb copy
        pg_dump | sql -d copy >/dev/null
        check copy
        dropdb copy
        return
        ;;
    *) set -- "SELECT FROM segment_refresh('t', refit => $((RANDOM % 2))::boolean)" ;;
    esac
    sql -v VERBOSITY=sqlstate -c "SET statement_timeout = $timeout" -c "$1" >/dev/null 2>>"$scratch/errors" || true
    check postgres
}

pgbench -n -c $clients -R 300 -T "${RANDOM_SECONDS:-8}" --random-seed="${RANDOM_SEED:-1}" --verbose-errors \
    -f "$scratch/update.sql@6" -f "$scratch/move.sql@2" -f "$scratch/replace.sql@2" >"$scratch/pgbench" 2>&1 &
writers=$!
while kill -0 $writers 2>/dev/null; do
    act
done
status=0
wait $writers || status=$?
echo "# $(wc -l <"$scratch/checks") calls beside $(grep -oP 'actually processed: \K\d+' "$scratch/pgbench") transactions"
grep -m 5 -A 2 ERROR "$scratch/pgbench" | sed 's/^/# /' || true
tap 'no transaction of the application fails' "$status $(grep -c '^number of failed transactions: 0 ' "$scratch/pgbench")" '0 1'
tap 'after each call, and in each dump, no row is lost and the counts add up' "$(sort -u "$scratch/checks")" 't t t'
tap 'our calls fail only by a cancel, for a lock, or as unfinished' "$(grep -vE '^ERROR:  (57014|55P03|55000)$' "$scratch/errors" || true)" ''
sql -c "CALL segment_table_concurrently('t', 5, '{a}', key => 'id')"
tap 'at rest, the centroids have the sizes of the table' \
    "$(sql -c 'SELECT segment, size FROM t_segment_centroids WHERE size > 0 ORDER BY 1')" \
    "$(sql -c 'SELECT segment, count(*) FROM t WHERE segment > 0 GROUP BY 1 ORDER BY 1')"
