#!/usr/bin/env bash
# In a conflict over locks the segment functions give way, and the application goes on.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main 'client_min_messages = warning'
use_server main
sql -c "CREATE EXTENSION cluster; $gate_sql"

segmented() {
    sql -c "$(make_sql "$1") SELECT FROM segment_table('$1', ${2:-3})"
}
# The application's output is in $scratch/held. It is empty unless something failed.
application() {
    release
    cat "$scratch/held"
}
quiet_gate="DO 'BEGIN PERFORM gate(); END'"

segmented cascade 5
sql -c 'ALTER TABLE cascade ADD FOREIGN KEY (segment) REFERENCES cascade_segment_centroids ON DELETE CASCADE'
held "UPDATE cascade SET b = b WHERE id = (SELECT min(id) FROM cascade WHERE segment = 5); $quiet_gate"
sql -c "SELECT FROM segment_table('cascade', 3)" 2>/dev/null
tap 'a smaller k deletes no row through a foreign key' "$(application)$(sql -c 'SELECT count(*) FROM cascade')" 1000
held "INSERT INTO cascade VALUES (0, 0, 0, 5); $quiet_gate"
sql -c "UPDATE cascade SET segment = 1 WHERE segment = 5; SELECT FROM segment_refresh('cascade')"
tap 'nor one that is not yet committed' "$(application)$(sql -c 'SELECT count(*) FROM cascade')" 1001

# The application holds the shared row, and then wants a row that the refresh has.
segmented shared
sql <<'SQL'
UPDATE shared SET a = 20 - a, b = 10 - b WHERE id <= 30;
CREATE TABLE counter AS SELECT 0 AS n;
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE counter SET n = n + 1; RETURN NULL; END';
CREATE TRIGGER bump AFTER UPDATE ON shared FOR EACH ROW EXECUTE FUNCTION bump();
SQL
held "UPDATE shared SET b = b WHERE id = 1000; $quiet_gate; UPDATE shared SET b = b WHERE id <= 30"
sql -c "SELECT FROM segment_refresh('shared')" &
await_lock
tap 'a trigger that bumps a shared row makes no deadlock for the application' "$(application)" ''
sql -c "SELECT FROM segment_refresh('shared')"
tap 'and it fires once for each label' "$(sql -c 'SELECT n - 31, (SELECT count(*) FROM shared_segment_moves) FROM counter')" '20|20'

segmented parent
sql <<'SQL'
UPDATE parent SET a = 20 - a, b = 10 - b WHERE id IN (3, 6);
CREATE UNIQUE INDEX ON parent (segment, id);
CREATE TABLE child (id integer REFERENCES parent);
SQL
held "INSERT INTO child VALUES (6); $quiet_gate; INSERT INTO child VALUES (3)"
tap 'a row that a foreign key holds is passed over' \
    "$(sql -c "SELECT moved, skipped FROM segment_refresh('parent')")$(application)" '1|1'

segmented renamed
sql -c 'UPDATE renamed SET a = 20, b = 10 WHERE id = 3'
held "UPDATE renamed_segment_centroids SET name = 'best' WHERE segment = 3; $quiet_gate"
tap 'a refresh does not wait for an open rename' \
    "$(sql -c "SELECT moved FROM segment_refresh('renamed')" 2>&1 | grep -cE '^1$|^WARNING.*keeps its earlier figures')$(application)" 2
sql -c "SELECT FROM segment_refresh('renamed')"
tap 'the name is kept, and the next run has the size' \
    "$(sql -c 'SELECT name, size FROM renamed_segment_centroids WHERE segment = 3')" 'best|334'

# While a call tries for a strong lock, a reader that allows 200 ms never fails.
reads_go_on() {
    local call=$! failures=0
    while kill -0 $call 2>/dev/null; do
        [ -z "$(impatient "SELECT FROM $1 LIMIT 0")" ] || failures=$((failures + 1))
    done
    echo $failures >"$scratch/failures"
}
held "SELECT FROM renamed_segment_centroids LIMIT 0; $quiet_gate"
sql -c "SELECT FROM segment_table('renamed', 3, '{a}')" >"$scratch/call" 2>&1 &
reads_go_on renamed_segment_centroids
tap 'other features under an open reader: the call gives up, and nobody queues' \
    "$(grep -c '^ERROR:  could not lock table public.renamed_segment_centroids' "$scratch/call") $(cat "$scratch/failures")$(application)" '1 0'

sql -c "SELECT segment_trigger('renamed')" >/dev/null
held "SELECT FROM renamed_segment_centroids LIMIT 0; $quiet_gate"
sql -c "SELECT segment_drop('renamed')" >"$scratch/call" 2>&1 &
reads_go_on renamed
tap 'segment_drop holds no lock on the table while it waits for a side table' \
    "$(grep -c '^ERROR:  could not lock' "$scratch/call") $(cat "$scratch/failures")$(application)" '1 0'

sql <<'SQL'
CREATE TABLE parted (id integer, part integer, a float8) PARTITION BY LIST (part);
SELECT format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES IN (%1$s)', i) FROM generate_series(0, 7) i \gexec
INSERT INTO parted SELECT i, i % 8, i % 3 * 10 + sin(i) FROM generate_series(1, 1000) i;
SQL
held "SELECT FROM parted_7 LIMIT 0; $quiet_gate"
sql -c "SELECT FROM segment_table('parted', 3, '{a}', key => 'id')" >"$scratch/call" 2>&1 &
reads_go_on parted
tap 'the same for a reader of one partition' \
    "$(grep -c '^ERROR:  could not lock table public.parted' "$scratch/call") $(cat "$scratch/failures")$(application)" '1 0'

sql -c "SELECT FROM segment_table('parted', 3, '{a}', key => 'id'); UPDATE parted SET a = 20 WHERE id IN (24, 15);
        CREATE TRIGGER pause BEFORE UPDATE ON parted_0 FOR EACH ROW EXECUTE FUNCTION pause()"
held "SELECT moved, skipped FROM segment_refresh('parted')"
sql -c 'UPDATE parted SET part = 6 WHERE id = 15'
tap 'a row that moves to another partition is labelled there' "$(application)" '2|0'

# behind_truncate TABLE QUERY: its result, having waited for that table to be emptied and loaded.
behind_truncate() {
    held "CREATE TEMPORARY TABLE copy AS TABLE $1; TRUNCATE $1; INSERT INTO $1 TABLE copy; $quiet_gate"
    sql -c "$2" >"$scratch/call" 2>&1 &
    await_lock
    release
    tap "behind a TRUNCATE of $1: $2" "$(cat "$scratch/call")" "$3"
}
sql -c "CREATE VIEW features AS SELECT id, a FROM parted; $(make_sql sourced)
        SELECT FROM segment_table('sourced', 3, source => 'features'); CREATE TABLE model AS SELECT segment_model('sourced') m"
for table in parted parted_3; do
    behind_truncate $table "SELECT (kmeans_summary(kmeans_fit('features', 3, '{a}'))).n" 1000
    behind_truncate $table "SELECT n, added, moved FROM segment_refresh('sourced')" '1000|0|0'
done
behind_truncate parted_3 "SELECT n, added, moved FROM segment_refresh('parted')" '1000|0|0'
behind_truncate parted_3 "SELECT sum(n) FROM segment_flow('parted') WHERE to_segment > 0" 1000
behind_truncate parted_3 "SELECT sum(size) FROM segment_table('sourced', 3, source => 'features')" 1000
behind_truncate parted_3 "SELECT count(*) FROM kmeans_labels('SELECT * FROM parted', 'id', 3, '{a}')" 1000
behind_truncate parted_3 "SELECT max((kmeans_summary(model)).n) FROM kmeans_elbow('parted', 3, '{a}')" 1000
behind_truncate parted_3 "SELECT count(*) FROM linkage_leaves(linkage_fit('parted', 'id', '{a}'))" 1000
behind_truncate parted_3 "SELECT md5(kmeans_plot(m, 'parted')) FROM model" "$(sql -c "SELECT md5(kmeans_plot(m, 'parted')) FROM model")"

held "TRUNCATE parted; INSERT INTO parted SELECT id, 0, a FROM sourced; $quiet_gate; ALTER TABLE sourced ADD c integer"
sql -c "SELECT n FROM segment_refresh('sourced')" >"$scratch/call" 2>&1 &
await_lock
tap 'a load that then alters the target is no victim' "$(application)" ''
tap 'and the refresh follows it' "$(cat "$scratch/call")" 1000

sql -c "$(customers_sql large 100000) SELECT FROM segment_table('large', 3)"
tap 'a full temporary file is one error, which a handler can catch' "$(sql -c "SET cluster.max_memory = '2MB'; SET temp_file_limit = '1MB'" \
    -c "DO 'BEGIN PERFORM segment_refresh(''large''); EXCEPTION WHEN configuration_limit_exceeded THEN NULL; END'" -c 'SELECT 1' 2>&1)" 1
