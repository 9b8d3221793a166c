#!/usr/bin/env bash
# A database of the real 0.1.0 goes forward: by ALTER EXTENSION, and by a dump. Its owner is no
# superuser. upgrade/stored.sql is what 0.1.0 stores, and upgrade/kept.sql what must hold afterwards.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
# shellcheck source=scripts/server.sh
source scripts/server.sh

release=6f5131c4636962efef9c392dd3d6df517a5633e6
checkout=${CLUSTER_CHECKOUT:-$PWD}
here=test/server/upgrade
old_build=$cache/0.1.0-$(md5sum <"$("$PG_CONFIG" --includedir-server)/pg_config.h" | cut -c 1-12)

# With none of the caller's flags, because the result is cached.
build_release() {
    echo "# Building 0.1.0, once, into $old_build"
    mkdir source
    git -C "$checkout" archive $release | tar -x -C source
    env -u COPT -u MAKEFLAGS make -s -C source -j"$(nproc)" CC=gcc PG_CONFIG="$PG_CONFIG"
    cp source/{cluster.so,cluster.control,build/cluster--0.1.0.sql} .
    rm -rf source
}

# A full clone that lacks the commit is an error, and no reason to skip.
need_release() {
    local reason=
    [ ! -d "$old_build" ] || return 0
    if [ ! -e "$checkout/.git" ]; then
        reason='these files have no git history: use a clone'
    else
        need_packages git
        if [ "$(git -C "$checkout" rev-parse --is-shallow-repository)" = true ] &&
            ! git -C "$checkout" cat-file -e $release 2>/dev/null; then
            reason='this clone is shallow: run git fetch --unshallow'
        fi
    fi
    if [ -n "$reason" ]; then
        skip "the upgrade test, which builds 0.1.0 from commit ${release:0:7}, because $reason"
        exit
    fi
    cached "$old_build" build_release
}

# sql DATABASE [ARGUMENT...]: as its owner.
sql() {
    psql -XqAt -v ON_ERROR_STOP=1 -U owner -d "$@"
}

as_superuser() {
    sql "$@" -U postgres
}

new_database() {
    createdb -O owner "$1"
    sql "$1" -c 'CREATE SCHEMA "Odd ml"'
}

create_extension() {
    sql "$1" -c 'CREATE EXTENSION cluster SCHEMA "Odd ml"'
}

# Prints the error, if there is one.
update() {
    sql "$1" -c 'ALTER EXTENSION cluster UPDATE' 2>&1 || true
}

check_kept() {
    as_superuser "$1" -c 'CREATE EXTENSION pgtap SCHEMA public'
    sql "$1" -f $here/kept.sql | sed -E "s/^((not )?ok [0-9]+ -)/\1 $1:/"
}

# Gives a user's overload to each name that either version has.
add_overloads() {
    cat "$old_build"/*.sql sql/*.sql | grep -oP '^CREATE (FUNCTION|PROCEDURE|AGGREGATE) \K\w+' | sort -u |
        sed 's/.*/CREATE FUNCTION "Odd ml".&(polygon) RETURNS integer RETURN 1;/' | sql "$1"
}

# The definitions of the extension's objects. pg_dump prints them once they have left it.
definitions() {
    as_superuser "$1" -f $here/disband.sql
    pg_dump --schema-only "$1" | grep -vE '^\\(un)?restrict '
}

need_release
stage_postgres
cp "$old_build"/cluster.so "$scratch/install$("$PG_CONFIG" --pkglibdir)"
cp "$old_build"/cluster{.control,--0.1.0.sql} "$scratch/install$("$PG_CONFIG" --sharedir)/extension"
settings="client_min_messages = warning"
! has_pg_cron || settings+=$'\n'$(printf '%s\n' "shared_preload_libraries = pg_cron" \
    "cron.database_name = updated" "cron.host = '$scratch/main'")
start_server main "$settings"
use_server main
as_superuser postgres -c 'CREATE ROLE owner LOGIN; CREATE ROLE reader; GRANT reader TO owner' \
    -c 'ALTER ROLE owner SET search_path = public, "Odd ml"'

# Under 0.1.0.
new_database late
create_extension late
sql late -f $here/stored.sql >/dev/null
tap 'the old database is of 0.1.0' "$(sql late -c "SELECT extversion FROM pg_extension WHERE extname = 'cluster'")" 0.1.0
pg_dump -f "$scratch/0.1.0.dump" late
createdb -O owner -T late updated
if has_pg_cron; then
    as_superuser updated -c 'CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO owner'
    # There is no 30 February, so only this test runs the job.
    sql updated -c "SELECT segment_schedule('customers', '0 3 30 2 *')" >/dev/null
fi
new_database bare
create_extension bare
createdb -O owner -T bare tampered
add_overloads bare

createdb -O owner -T late pooled
coproc pooled { sql pooled -v moment='with the old library after the update' -v must_work=false 2>&1; }
# bash closes these when the connection ends, and its last lines would be lost.
exec {from_pooled}<&"${pooled[0]}" {to_pooled}>&"${pooled[1]}"
echo 'SELECT count(model::text) FROM models;' >&$to_pooled
read -r <&$from_pooled

# As a package does, this takes the old script away and leaves the server running.
rm "$scratch/install$("$PG_CONFIG" --sharedir)/extension/cluster--0.1.0.sql"
stage_extension

tap 'the update runs' "$(update updated)" ''
check_kept updated
if has_pg_cron; then
    runs=$(sql updated -c 'SELECT count(*) FROM customers_segment_runs')
    sql updated -c "$(sql updated -c 'SELECT command FROM cron.job')" >/dev/null
    tap "0.1.0's job still refreshes" "$(sql updated -c 'SELECT count(*) FROM customers_segment_runs')" $((runs + 1))
    sql updated -c "SELECT segment_schedule('customers', '0 4 30 2 *')" >/dev/null
    tap 'and a new schedule replaces it' "$(sql updated -c 'SELECT schedule FROM cron.job')" '0 4 30 2 *'
fi

createdb -O owner restored
as_superuser restored -f "$scratch/0.1.0.dump" >/dev/null
check_kept restored

tap 'the update runs beside an open connection' "$(update pooled)" ''
printf '%s\n' "\\i $here/mixed.sql" '\echo finished' '\q' >&$to_pooled
said=$(cat <&$from_pooled)
echo "${said%finished}"
tap 'that connection lives' "${said##*$'\n'}" finished

# A crash ends the connection, and with it this script.
sql late -v moment='with the new library before the update' -v must_work=true -f $here/mixed.sql
tap 'before the update, pg_dump works' "$(pg_dump late | tail -n 9 | grep -c 'dump complete')" 1
tap 'the update runs after those calls' "$(update late)" ''
check_kept late

new_database fresh
add_overloads fresh
tap "a user's overloads stop neither a new install nor the update" "$(create_extension fresh 2>&1 || true)$(update bare)" ''
definitions fresh >"$scratch/fresh.sql"
definitions bare >"$scratch/updated.sql"
tap 'the comparison sees definitions' "$(grep -c '^CREATE TYPE "Odd ml".kmeans_summary_row AS' "$scratch/fresh.sql")" 1
tap 'an updated extension has the objects of a new one' "$(diff -U 2 "$scratch"/{fresh,updated}.sql | head -n 60)" ''

sql tampered -c 'CREATE FUNCTION mine() RETURNS integer RETURN 1; ALTER EXTENSION cluster ADD FUNCTION mine()'
tap "the update refuses a member that is the owner's own function" \
    "$(update tampered | grep -c 'public.mine() is in the extension, but belongs to another role')" 1
sql tampered -c "$(update tampered | grep -oP 'ALTER EXTENSION cluster DROP \w+ \S+\)')"
tap 'and its hint works' "$(update tampered)" ''
