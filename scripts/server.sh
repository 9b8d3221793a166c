# shellcheck shell=bash
# Functions for throwaway PostgreSQL servers. All that they make is removed when the shell exits.
#
# The servers run from a private copy of the installation, so nothing is written to the real one
# and no privilege is needed. PostgreSQL finds its files relative to its own executable.

project_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PG_CONFIG=${PG_CONFIG:-pg_config}
# Not under TMPDIR: a socket's path must be short, and the server's user must be able to reach it.
scratch=$(mktemp -d /tmp/cluster.XXXXXX)
chmod 755 "$scratch"
server_bin=$scratch/install$("$PG_CONFIG" --bindir)
# The caller's connection settings must never lead a command to another server.
unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS PGDATA PGSSLMODE

# PostgreSQL refuses to run as root.
as_server_user() {
    if [ "$(id -u)" = 0 ]; then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

remove_servers() {
    local pid_file
    for pid_file in "$scratch"/*/data/postmaster.pid; do
        if [ -e "$pid_file" ]; then
            as_server_user "$server_bin/pg_ctl" stop -s -m immediate -D "${pid_file%/*}" || true
        fi
    done
    # A crash is explained only in the log, which is about to go.
    grep -sh -m 1 -A 40 -E 'terminated by signal|runtime error:|ERROR: AddressSanitizer' \
        "$scratch"/*/log >&2 || true
    rm -rf "$scratch"
}
trap remove_servers EXIT

stage_extension() {
    make -s -k -C "$project_root" -j"$(nproc)" PG_CONFIG="$PG_CONFIG" \
        DESTDIR="$scratch/install" install >&2
}

# Builds the extension, and makes the private installation that has it.
stage_installation() {
    stage_extension
    stage_postgres
}

# conda's server does not look relative to itself. conda writes the paths into the executable,
# padded with zero bytes, and this writes longer ones into our copy in the same way.
relocate_conda_server() {
    local prefix
    prefix=$(dirname "$("$PG_CONFIG" --bindir)")
    [ -d "$prefix/conda-meta" ] || return 0
    PREFIX=$prefix STAGE=$scratch/install perl -0777 -i -pe 'my $room = length $ENV{STAGE};
        s{(\Q$ENV{PREFIX}\E/(?:share|lib))\0{$room}(?=\0)}{$ENV{STAGE}$1}g' "$server_bin/postgres"
}

stage_postgres() {
    local kind folder
    mkdir -p "$server_bin"
    cp "$("$PG_CONFIG" --bindir)"/{postgres,initdb,pg_ctl} "$server_bin"
    relocate_conda_server
    for kind in --pkglibdir --sharedir; do
        folder=$("$PG_CONFIG" $kind)
        # Links to all but an installed copy of this extension.
        (cd "$folder" && find . -xtype f ! -name 'cluster[.-]*' -print0 |
            xargs -0 realpath -zs | xargs -0 cp --parents -s -t "$scratch/install")
    done
    chmod -R a+rX "$scratch/install"
}

# start_server NAME [SETTINGS]: its socket, data and log are in $scratch/NAME.
start_server() {
    local home=$scratch/$1
    mkdir -m 700 "$home"
    [ "$(id -u)" != 0 ] || chown nobody "$home"
    as_server_user "$server_bin/initdb" -D "$home/data" -U postgres -E UTF8 --locale=C \
        --auth-local=trust --auth-host=scram-sha-256 --no-sync >/dev/null
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$home'" "fsync = off" \
        "${2:-}" >>"$home/data/postgresql.conf"
    launch_server "$1" start
}

# launch_server NAME start|restart
launch_server() {
    local home=$scratch/$1
    # SERVER_PRELOAD is a sanitizer's library, which must load before all others.
    as_server_user env LD_PRELOAD="${SERVER_PRELOAD:-}" \
        "$server_bin/pg_ctl" "$2" -s -w -D "$home/data" -l "$home/log" ||
        { cat "$home/log" >&2 && return 1; }
}

# use_server NAME: points psql and its kin at that server.
use_server() {
    export PGHOST=$scratch/$1 PGUSER=postgres PGDATABASE=postgres
    PATH=$("$PG_CONFIG" --bindir):$PATH
}

# conda-forge's PostgreSQL has no pg_cron.
has_pg_cron() {
    [ -e "$("$PG_CONFIG" --sharedir)/extension/pg_cron.control" ]
}

# tap NAME GOT EXPECTED: prints the TAP line of one server test.
tap() {
    if [ "$2" = "$3" ]; then echo "ok - $1"; else printf 'not ok - %s\n# got: %s\n' "$1" "$2"; fi
}
