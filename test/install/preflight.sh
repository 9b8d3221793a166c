#!/usr/bin/env bash
# What make says on machines that it cannot serve, played by stand-ins for pg_config, postgres, uname
# and the compiler. scripts/freshcheck tries real machines.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
# shellcheck source=scripts/server.sh
source scripts/server.sh
unset MAKEFLAGS MAKELEVEL
fake=$scratch/fake
mkdir "$fake"

# stand_in NAME SCRIPT
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$fake/$1"
    chmod +x "$fake/$1"
}

# installation PG_CONFIG_RELEASE HEADERS_RELEASE SERVER_RELEASE: '' is not installed. Its PGXS
# stops make at once, to show that the build would have begun.
installation() {
    rm -f "$fake"/*
    stand_in pg_config "case \$1 in --version) echo 'PostgreSQL $1 (Debian 9.9-1)' ;;
        --cc) echo gcc ;; --pgxs) echo $fake/pgxs.mk ;; *) echo $fake ;; esac"
    # shellcheck disable=SC2016 # make's syntax
    echo '$(error builds)' >"$fake/pgxs.mk"
    [ -z "$2" ] || printf '#define %s\n' "PACKAGE_STRING \"PostgreSQL $2\"" \
        "PG_VERSION \"$2 (Debian 9.9-1)\"" >"$fake/pg_config.h"
    [ -z "$3" ] || stand_in postgres "echo 'postgres (PostgreSQL) $3 (Debian 9.9-1)'"
}

# says NAME PATTERN [ARGUMENT...]: all that make prints must match. A task adds make's own last line.
says() {
    local said
    said=$(PATH=$fake:$PATH LC_ALL=C make -s PG_CONFIG="$fake/pg_config" "${@:3}" 2>&1 |
        sed -E '/^make: \*\*\* \[/d; s/^[^ ]+ \*\*\* //; s/  Stop\.$//' | tr '\n' '|') || true
    [[ ! $said =~ ^$2\|$ ]] || said=$2
    tap "$1" "$said" "$2"
}

for release in 15.1 15.18 16.0 17.10 18beta1 18.6; do
    installation $release $release $release
    says "PostgreSQL $release is built for" 'builds\.'
done
for release in 9.6.24 14.12 15.0 15rc1 19.0 19devel; do
    installation $release $release $release
    says "PostgreSQL $release is refused" 'cluster needs PostgreSQL 15\.1 to 18, not [^|]*'
done
installation 14.12 14.12 14.12
for task in deps demo test; do
    says "and so it is by make $task, at once" 'cluster needs PostgreSQL 15\.1 to 18, not 14[^|]*' \
        $task test_ARGUMENTS=sql
done

installation 15.18 15.20 15.18
for goal in all install; do
    says "make $goal refuses newer headers, with the fix" \
        '[^|]*PostgreSQL 15\.20, but the server is 15\.18[^|]*install the server headers of PostgreSQL 15\.18[^|]*' $goal
done
says 'make clean does not' 'builds\.' clean
installation 15.9 15.10 15.9
says 'releases are compared as numbers' '[^|]*PostgreSQL 15\.10, but the server is 15\.9[^|]*'
installation 16.4 15.1 16.4
says 'headers of another major version are refused' '[^|]*PostgreSQL 15\.1, but the server is 16\.4[^|]*'
installation 15.10 15.9 15.10
says 'older headers are named, and used' '[^|]*15\.9, and the server is 15\.10[^|]*\|builds\.'
installation 15.18 15.18 ''
says 'a machine with no server builds' 'builds\.'
installation 15.18 '' 15.18
says 'missing headers are named' "PostgreSQL's server headers are missing[^|]*15\.18\."
says 'so is a missing pg_config' '[^|]*nowhere. does not run[^|]*PG_CONFIG[^|]*' PG_CONFIG=nowhere

installation 15.18 15.18 15.18
says 'and a missing compiler' 'the C compiler .nowhere. does not run[^|]*' CC=nowhere
stand_in cc32 "printf '#define __%s__ 1\n' linux i386 ILP32"
says 'a 32-bit compiler is refused' 'cluster needs 64-bit Linux[^|]*cc32[^|]*' CC=cc32
stand_in getconf 'echo 32'
says 'so is a 32-bit system on a 64-bit kernel' 'cluster needs 64-bit Linux[^|]*is 32-bit\.'
for platform in Linux/i686 Linux/armv7l Darwin/arm64 FreeBSD/amd64; do
    stand_in uname "if [ \$1 = -s ]; then echo ${platform%/*}; else echo ${platform#*/}; fi"
    for goal in all demo; do
        says "make $goal refuses $platform" "cluster needs 64-bit Linux[^|]*${platform/\// on }\." $goal
    done
done

# With the real PostgreSQL, which names gcc, and no cc that runs.
rm "$fake"/*
if [ "$("$PG_CONFIG" --cc)" != gcc ]; then
    skip 'the build with no cc, because this PostgreSQL does not name gcc'
    exit
fi
stand_in cc 'exit 127'
plan=$(PATH=$fake:$PATH make -n BUILD="$scratch/build" PG_CONFIG="$PG_CONFIG" 2>&1)
linked=$(grep -e ' -shared ' <<<"$plan" | grep -oE "$scratch/\S+\.o" | sort)
tap 'with no cc, every object that is linked is compiled' "$(grep -oP -- "-o \K$scratch/\S+\.o" <<<"$plan" | sort)" "$linked"
