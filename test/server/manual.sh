#!/usr/bin/env bash
# Usage: test/server/manual.sh [--refresh] [PAGE...]
#
# Runs the ```sql blocks of those pages, or of the README and docs/, each page in a fresh database.
# A ```text block must be what psql prints for the last statement of the ```sql block above it. That
# statement may fail if the text starts with "ERROR:". --refresh writes the real output into the page.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
need_packages iproute2
# shellcheck source=scripts/server.sh
source scripts/server.sh
# shellcheck source=scripts/shards.sh
source scripts/shards.sh

refresh=false
if [ "${1:-}" = --refresh ]; then
    refresh=true
    shift
fi
[ $# -gt 0 ] || set -- README.md docs/*.md

preload=pg_cron skipped='^$'
if ! has_pg_cron; then
    echo '# This PostgreSQL has no pg_cron, so the lines that need it are left out.'
    preload='' skipped='pg_cron|^SELECT segment_schedule'
fi

stage_installation
start_server main "$(printf '%s\n' "shared_preload_libraries = '$preload'" "cron.database_name = 'manual'" \
    "cron.host = '$scratch/main'" 'client_min_messages = warning' 'cluster.progress = off')"
use_server main
start_shard shard
on_shard shard -f docs/sample.sql -c "DELETE FROM customers WHERE region <> 'east'" 2>/dev/null

mkdir "$scratch/files"
psql -Xq -f docs/sample.sql -f - >"$scratch/files/subscribers.csv" <<'SQL'
COPY (SELECT 'C-' || id AS "Customer ID", plan AS "Plan", spend AS "Monthly Spend",
             CASE WHEN id % 500 = 2 THEN ' ' ELSE (spend * (id * 26 % 60 + 1))::text END AS "Total Charges",
             visits AS "Visits", last_order AS "Last Order",
             CASE WHEN id * 37 % 100 < 4 + (date '2026-12-31' - last_order) / 3 THEN 'Yes' ELSE 'No' END AS "Churned"
      FROM customers) TO STDOUT (FORMAT csv, HEADER);
SQL

# The page's SQL as a psql script, which marks the start and the end of each output that is shown.
script_of() {
    awk -v skipped="$skipped" '
        function flush() { printf "%s", statement; statement = ""; is_complete = 0 }
        /^```/ && !(fence == "```text" && line == 0) { fence = fence == "" ? $0 : ""; line = 0; next }
        fence == "```sql" && $0 !~ skipped && !/^ *(--|$)/ {
            if (is_complete) flush()
            statement = statement $0 "\n"
            is_complete = /^\\|(;|\\gset) *(--.*)?$/
        }
        fence == "```text" && ++line == 1 {
            print "SET client_min_messages = notice;"
            if (/^ERROR:/) print "\\set ON_ERROR_STOP off"
            print "\\echo @start"
            if (statement == "") print "\\echo No statement above prints this."
            flush()
            print "\\echo @end\n\\set ON_ERROR_STOP on\nRESET client_min_messages;"
            if (/^```/) fence = "" # the block was empty
        }
        END { flush() }' "$1"
}

run_page() {
    psql -Xq -c 'DROP DATABASE IF EXISTS manual WITH (FORCE)' -c 'CREATE DATABASE manual' &&
        { cat docs/sample.sql && script_of "$1"; } |
        (cd "$scratch/files" && psql -Xq -d manual -v ON_ERROR_STOP=1 -v SHOW_CONTEXT=never -P footer=off \
            -v east_host=127.0.0.1 -v east_port="${shard_ports[shard]}" -v east_database=postgres \
            -v east_user=postgres -v east_password="$shard_password")
}

# with_outputs PAGE LOG: the page, with each ```text block taken from the log. Messages are wrapped.
with_outputs() {
    awk '
        function wrapped(text,    cut) {
            if (length(text) <= 100) return text
            for (cut = 101; cut > 1 && substr(text, cut, 1) != " "; cut--) continue
            return cut == 1 ? text : substr(text, 1, cut - 1) "\n" wrapped(substr(text, cut + 1))
        }
        NR == FNR {
            sub(/ +$/, "")
            if (/^@(start|end)$/) count += is_shown = /start/
            else if (is_shown && $0 != "") outputs[count] = outputs[count] (/^[A-Z]+:  / ? wrapped($0) : $0) "\n"
            next
        }
        /^```/ { fence = fence == "" ? $0 : ""; print; if (fence == "```text") printf "%s", outputs[++shown]; next }
        fence != "```text"' <(echo && cat "$2") "$1"
}

status=0
for page in "$@"; do
    grep -q '^```sql' "$page" || continue
    if grep -q '^CREATE EXTENSION vector' "$page" && [ ! -e "$("$PG_CONFIG" --sharedir)/extension/vector.control" ]; then
        echo "# This PostgreSQL has no pgvector, so $page is left out."
        continue
    fi
    if run_page "$page" >"$scratch/log" 2>&1; then
        with_outputs "$page" "$scratch/log" >"$scratch/page"
        if $refresh; then cp "$scratch/page" "$page"; fi
        problem=$(diff "$page" "$scratch/page") || problem+=$'\n'"If that is right: $0 --refresh $page"
    else
        problem="psql stopped:"$'\n'$(tail -n 5 "$scratch/log")
    fi
    tap "the examples in $page run, and print what it shows" "${problem//$'\n'/$'\n# '}" ''
    [ -z "$problem" ] || status=1
done
exit $status
