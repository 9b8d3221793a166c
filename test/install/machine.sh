#!/usr/bin/env bash
# Usage: test/install/machine.sh STATE COMMAND...
#
# Runs inside a root of scripts/freshcheck, and nowhere else: puts the system in that state, runs the
# command in the checkout, and checks that the system's own PostgreSQL was left alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
[ -e /etc/dpkg/dpkg.cfg.d/throwaway ] || fail "This changes the machine. Run scripts/freshcheck instead."
state=$1

on_server() {
    runuser -u postgres -- env -C / psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# The versions of a package that are on offer, newest first.
versions_of() {
    apt-cache madison "$1" | awk '{print $3}' | uniq
}

# start_own_server VERSION COMMON_VERSION
start_own_server() {
    mkdir -p /etc/postgresql-common/createcluster.d
    echo "listen_addresses = ''" >/etc/postgresql-common/createcluster.d/socket-only.conf
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "postgresql-$major=$1" "postgresql-client-$major=$1" "libpq5=$1" \
        postgresql-{,client-}common="$2" >/tmp/setup.log 2>&1 ||
        fail "$(cat /tmp/setup.log)"
    pg_isready -q || pg_ctlcluster "$major" main start
    on_server -c 'CREATE TABLE precious AS SELECT md5(i::text) FROM generate_series(1, 1000) i'
}

# All that must not change. With no server at first, no cluster may appear.
observe() {
    find /etc/postgresql /var/lib/postgresql -name PG_VERSION -o -name postgresql.conf 2>/dev/null | sort || true
    [ "$state" != none ] || return 0
    dpkg-query -W "postgresql-$major" "postgresql-client-$major" postgresql-common libpq5
    head -n 1 "/var/lib/postgresql/$major/main/postmaster.pid"
    on_server -c 'SELECT version(), pg_postmaster_start_time(), pg_conf_load_time()' \
        -c 'SELECT count(*), md5(string_agg(md5, $$,$$ ORDER BY md5)) FROM precious' \
        -c 'SELECT array_agg(datname ORDER BY datname) FROM pg_database' \
        -c 'SELECT array_agg(extname ORDER BY extname) FROM pg_extension'
}

apt-get update -qq
major=$(offered_major)
mapfile -t versions < <(versions_of "postgresql-$major")
mapfile -t common_versions < <(versions_of postgresql-common)
case $state in
none) ;;
newest) start_own_server "${versions[0]}" "${common_versions[0]}" ;;
older | unoffered)
    if [ ${#versions[@]} = 1 ]; then
        skip "the state $state: Debian offers only one release of PostgreSQL $major today"
        exit
    fi
    start_own_server "${versions[-1]}" "${common_versions[-1]}"
    [ "$state" = older ] || printf '%s\n' "Package: postgresql-server-dev-$major libpq-dev" \
        "Pin: version ${versions[-1]}" 'Pin-Priority: -1' >/etc/apt/preferences.d/unoffered
    ;;
*) fail "$state is none of the states none, newest, older and unoffered." ;;
esac
# A new machine has no package lists.
rm -rf /var/lib/apt/lists/*

before=$(observe)
"${@:2}"
after=$(observe)
diff <(echo "$before") <(echo "$after") || fail "not ok - $state: the machine's PostgreSQL has changed"
echo "ok - $state: ${*:2}"
