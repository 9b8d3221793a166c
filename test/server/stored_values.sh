#!/usr/bin/env bash
# Stored models, trees and segmentations survive pg_dump and binary COPY; and pg_upgrade, if
# NEW_PG_CONFIG names a newer PostgreSQL, as `scripts/matrix upgrade` does.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/server.sh
source scripts/server.sh

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

contents() {
    sql "$@" -c "SELECT count(*), md5(string_agg(concat(model, tree, (SELECT sum(kmeans_predict(model, c) * id) FROM customers c),
        (SELECT sum(cluster * id::int) FROM linkage_cut(tree, 4))), '' ORDER BY k)) FROM stored" \
        -c "SELECT md5(segment_model('customers')::text), (SELECT sum(tier * id + segment) FROM customers)"
}

expect_same() {
    if [ "$(contents "${@:2}")" = "$before" ]; then echo "ok - $1"; else echo "not ok - $1"; fi
}

stage_installation
start_server old
use_server old
sql -f docs/sample.sql -f - >/dev/null <<'SQL'
CREATE TABLE stored AS
SELECT k, kmeans_fit('customers', k, '{spend, visits, last_order, plan}') AS model,
       linkage_fit('SELECT * FROM customers WHERE id <= ' || 20 * k, 'id') AS tree
FROM unnest('{1, 3, 200}'::int[]) k;
SELECT model FROM stored WHERE k = 3 \gset
ALTER TABLE customers ADD tier int GENERATED ALWAYS AS (kmeans_predict(:'model', ROW(spend, visits, last_order, plan))) STORED;
SELECT segment_table('customers', 4, '{spend, visits, plan}');
SQL
before=$(contents)

createdb restored
pg_dump | PGOPTIONS='-c cluster.max_memory=64kB' sql -d restored >/dev/null
expect_same 'pg_dump' -d restored

createdb viewed
createdb viewed_again
sql -d viewed -f docs/sample.sql -c "CREATE MATERIALIZED VIEW labelled AS SELECT * FROM kmeans_labels('customers', 'id', 3, '{spend}')" >/dev/null
pg_dump viewed | sql -d viewed_again >/dev/null
tap 'a materialized view over a table that is named with no schema' \
    "$(sql -d viewed_again -c 'SELECT count(cluster) FROM labelled')" 5000

sql -c 'COPY stored TO STDOUT (FORMAT binary)' | sql -d restored -c 'TRUNCATE stored' -c 'COPY stored FROM STDIN (FORMAT binary)'
expect_same 'binary COPY' -d restored

if [ -n "${NEW_PG_CONFIG:-}" ]; then
    old_bin=$server_bin
    # PostgreSQL 15.20 gives every column the option pg_attver, which 18.6 refuses in any table.
    sql -c 'DROP DATABASE restored' -c 'UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL'
    as_server_user "$old_bin/pg_ctl" stop -s -D "$scratch/old/data"
    cp -n "$("$PG_CONFIG" --bindir)"/* "$old_bin"
    PG_CONFIG=$NEW_PG_CONFIG
    server_bin=$scratch/install$("$PG_CONFIG" --bindir)
    stage_installation
    cp -n "$("$PG_CONFIG" --bindir)"/{pg_*,psql,vacuumdb} "$server_bin"
    start_server new
    as_server_user "$server_bin/pg_ctl" stop -s -D "$scratch/new/data"
    as_server_user "$server_bin/pg_checksums" --disable "$scratch/new/data" >/dev/null
    as_server_user env -C "$scratch/new" -u PGHOST "$server_bin/pg_upgrade" -U postgres -b "$old_bin" -B "$server_bin" \
        -d "$scratch/old/data" -D "$scratch/new/data" --no-sync >/dev/null ||
        { tail -n 12 "$scratch"/new/data/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log >&2 && exit 1; }
    launch_server new start
    use_server new
    expect_same "pg_upgrade to $("$PG_CONFIG" --version)"
    if [ "$(sql -c "SELECT n FROM segment_refresh('customers')")" = 5000 ]; then
        echo 'ok - and a refresh after it'
    else
        echo 'not ok - and a refresh after it'
    fi
fi
