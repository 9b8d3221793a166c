#!/usr/bin/env bash
# A segmentation in other copies of its database: dumps of every sort, a standby and a subscriber.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main 'client_min_messages = warning
wal_level = logical'
start_server other 'client_min_messages = warning'
use_server main

sql <<SQL
CREATE EXTENSION cluster;
CREATE SCHEMA shop;
$(make_sql shop.t)
ALTER TABLE shop.t ADD dropped integer;
ALTER TABLE shop.t DROP dropped;
CREATE MATERIALIZED VIEW shop.totals AS SELECT id, a FROM shop.t GROUP BY id;
CREATE VIEW outside AS SELECT id, b FROM shop.t;
SELECT FROM segment_table('shop.t', 3) a, segment_table('shop.t', 3, NULL, 'grouped', source => 'shop.totals') b,
            segment_table('shop.t', 3, NULL, 'outer', source => 'outside') c;
ALTER TABLE shop.t ADD score integer;
UPDATE shop.t SET score = id;
-- No run comes between these and the dumps.
ALTER TABLE shop.t RENAME TO people;
ALTER TABLE shop.people RENAME segment TO band;
ALTER TABLE shop.t_segment_runs RENAME TO log;
SQL
refreshes="SELECT string_agg(concat_ws(' ', run, n, added, moved), ', ')
           FROM unnest('{band, grouped, outer}'::text[]) c, segment_refresh('shop.people', c)"
unchanged='2 1000 0 0, 2 1000 0 0, 2 1000 0 0'

# restore DATABASE OPTION...: prints the restore's errors.
restore() {
    createdb -h "$scratch/other" "$1"
    [[ $* != *' -n '* ]] || sql -h "$scratch/other" -d "$1" -c 'CREATE EXTENSION cluster'
    pg_dump "${@:2}" | sql -h "$scratch/other" -d "$1" -o /dev/null 2>&1 || true
}
there() {
    sql -h "$scratch/other" -d "$1" -c "$2" 2>&1 || true
}

tap 'a plain dump, after renames' "$(restore plain)$(there plain "$refreshes")" "$unchanged"
tap 'a column that has taken the place of ours is not overwritten' \
    "$(there plain "SELECT segment_table('shop.people', 3, '{a}', 'score')" | grep -c 'holds values that this segmentation did not write')" 1
tap 'with --no-comments' "$(restore bare --no-comments)$(there bare "$refreshes")" "$unchanged"
tap 'one schema restores, though a source lies outside it' "$(restore one -n shop)" ''
tap 'the status names that source' "$(there one 'SELECT left(last_error, 25) FROM segment_status() WHERE last_error IS NOT NULL')" \
    'the source public.outside'
there one 'CREATE VIEW outside AS SELECT id, b FROM shop.people'
tap 'and with it back, all refresh' "$(there one "$refreshes")" "$unchanged"

there one 'ALTER SCHEMA shop RENAME TO archive; UPDATE archive.people SET a = 20, b = 10 WHERE id = 3'
pg_dump -n shop | sql -h "$scratch/other" -d one >/dev/null
tap 'a schema restored beside its renamed original keeps its own tables' \
    "$(there one "SELECT a.run, a.moved, s.run, s.moved FROM segment_refresh('archive.people', 'band') a, segment_refresh('shop.people', 'band') s")" '3|1|2|0'

# A standby lists running transactions differently.
as_server_user mkdir -m 700 "$scratch/other/standby"
as_server_user "$("$PG_CONFIG" --bindir)/pg_basebackup" -h "$PGHOST" -U postgres -R -N -c fast -D "$scratch/other/standby"
mkdir -m 700 "$scratch/standby"
mv "$scratch/other/standby" "$scratch/standby/data"
chown --reference="$scratch/other" "$scratch/standby"
echo "unix_socket_directories = '$scratch/standby'" >>"$scratch/standby/data/postgresql.conf"
sql -c "$gate_sql CREATE TABLE ticks ()"
launch_server standby start
on_standby() {
    PGHOST=$scratch/standby "$@"
}
# An older transaction stays open, and a newer one has committed: the refit's commit changes no bound.
sql -c 'UPDATE gate SET is_shut = true'
sql -c 'INSERT INTO ticks DEFAULT VALUES; SELECT gate()' >/dev/null &
await "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
mkfifo "$scratch/commands"
sql -f "$scratch/commands" &
exec 3>"$scratch/commands"
echo "BEGIN; SELECT FROM segment_table('shop.people', 2, '{a}', 'band');" >&3
await "SELECT count(*) = 1 FROM pg_stat_activity WHERE state = 'idle in transaction' AND query LIKE '%segment_table%'"
sql -c 'INSERT INTO ticks DEFAULT VALUES'
on_standby await 'SELECT count(*) = 1 FROM ticks'
PGAPPNAME=loop on_standby sql -c "SET statement_timeout = '20s'" -c "DO \$\$DECLARE m kmeans_model; BEGIN
    LOOP m := segment_model('shop.people', 'band'); EXIT WHEN (kmeans_summary(m)).k = 2; PERFORM pg_sleep(0.01); END LOOP; END\$\$" \
    >"$scratch/loop" 2>&1 3>&- &
loop=$!
on_standby await "SELECT count(*) = 1 FROM pg_stat_activity WHERE application_name = 'loop' AND wait_event IS NOT NULL AND query LIKE 'DO%'"
echo 'COMMIT;' >&3
exec 3>&-
wait $loop || true
tap 'segment_model in a loop on a standby sees a new model' "$(cat "$scratch/loop")" ''
release
tap 'the status, history and flow work there' "$(on_standby sql -c "SELECT (SELECT count(*) FROM segment_status()),
    (SELECT count(*) FROM segment_history('shop.people', 'band')), (SELECT sum(n) FROM segment_flow('shop.people', 'band'))")" '3|5|1000'

createdb published
sql -d published -c "CREATE EXTENSION cluster; $(make_sql t) CREATE PUBLICATION everything FOR ALL TABLES"
tap 'a publication of all tables gets a warning that names what is new' \
    "$(sql -d published -c "SELECT FROM segment_table('t', 3)" 2>&1 |
        grep -cE '^WARNING:  subscribers to publication everything|^DETAIL.*public.t, public.t_segment_centroids')" 2
tap 'and a refresh can write every published table' \
    "$(sql -d published -c 'DELETE FROM t WHERE id = 1' -c "SELECT n FROM segment_refresh('t')" 2>&1)" 999
tap 'a new fit warns just when the centroids gain a column' \
    "$(for columns in '{a}' '{a, b}'; do sql -d published -c "SELECT FROM segment_table('t', 3, '$columns')" 2>&1 |
        grep -c '^DETAIL.*new column: public.t_segment_centroids.$' || true; done | xargs)" '0 1'
