#!/usr/bin/env bash
# Runs every SQL example in the README and in docs/, a page at a time, in a fresh database.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
need_packages iproute2
# shellcheck source=scripts/server.sh
source scripts/server.sh
# shellcheck source=scripts/shards.sh
source scripts/shards.sh

preload=pg_cron skipped='^$'
if ! has_pg_cron; then
    echo '# This PostgreSQL has no pg_cron, so the lines that need it are left out.'
    preload='' skipped='pg_cron|^SELECT segment_schedule'
fi

stage_installation
start_server main "$(printf '%s\n' "shared_preload_libraries = '$preload'" "cron.database_name = 'manual'" \
    "cron.host = '$scratch/main'" 'client_min_messages = warning')"
use_server main
start_shard shard
on_shard shard -f docs/sample.sql -c "DELETE FROM customers WHERE region <> 'east'" 2>/dev/null

mkdir "$scratch/files"
psql -Xq -f docs/sample.sql -f - >"$scratch/files/subscribers.csv" <<'SQL'
COPY (SELECT 'C-' || id AS "Customer ID", plan AS "Plan", spend AS "Monthly Spend",
             CASE WHEN id % 500 = 2 THEN ' ' ELSE (spend * (id * 26 % 60 + 1))::text END AS "Total Charges",
             visits AS "Visits", last_order AS "Last Order" FROM customers) TO STDOUT (FORMAT csv, HEADER);
SQL

run_page() {
    psql -Xq -c 'DROP DATABASE IF EXISTS manual WITH (FORCE)' -c 'CREATE DATABASE manual' &&
        awk -v skipped="$skipped" '/^```/ {inside = $0 == "```sql"; next} inside && $0 !~ skipped' "$1" |
        (cd "$scratch/files" && psql -Xq -d manual -v ON_ERROR_STOP=1 -f "$project_root/docs/sample.sql" -f - \
            -v east_host=127.0.0.1 -v east_port="${shard_ports[shard]}" -v east_database=postgres \
            -v east_user=postgres -v east_password="$shard_password")
}

for page in README.md docs/*.md; do
    grep -q '^```sql' "$page" || continue
    if run_page "$page" >/dev/null; then
        echo "ok - the examples in $page run"
    else
        echo "not ok - the examples in $page run"
    fi
done
