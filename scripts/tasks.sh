# shellcheck shell=bash
# What the tasks share. Mostly, they install what is missing, from Debian and from conda-forge.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/postgres.sh
source "$scripts/postgres.sh"

# Outside the checkout, so that every clone shares it.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/cluster
# Root's servers run as another user, who cannot enter root's home.
[ "$(id -u)" != 0 ] || cache=/var/cache/cluster

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# skip WHAT_AND_WHY: for a check that cannot run here. .ci/run repeats these at its end.
skip() {
    echo "SKIPPED $1." | tee -a "${SKIPPED_LOG:-/dev/null}"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "This step needs root, and there is no sudo. Run it as root, then try again:" \
            " $(printf ' %q' "$@")"
    fi
}

# The version of an installed package, or nothing.
installed_version() {
    { dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null || true; } |
        awk '$1 == "installed" && !seen++ {print $2}'
}

missing_packages() {
    local package
    for package in "$@"; do
        [ -n "$(installed_version "$package")" ] || echo "$package"
    done
}

# need_packages NAME...: only asks for root if one of them is missing.
need_packages() {
    local missing
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so these are taken to be installed: $*" >&2
        return
    fi
    mapfile -t missing < <(missing_packages "$@")
    if [ ${#missing[@]} -gt 0 ]; then
        as_root "$scripts/install-packages" "${missing[@]}" >&2
    fi
}

# cached FOLDER COMMAND...: unless the folder exists, the command fills it, as its current folder.
# One that fails or is interrupted leaves no folder.
cached() (
    umask 022
    mkdir -p "${1%/*}"
    exec 9>"$1.lock"
    flock 9
    [ ! -d "$1" ] || exit 0
    rm -rf "$1.partial"
    mkdir "$1.partial"
    cd "$1.partial" || exit
    "${@:2}"
    mv "$1.partial" "$1"
)

has_micromamba() {
    command -v micromamba >/dev/null
}

# need_environment NAME SPEC...: conda-forge packages, in $cache/NAME.
need_environment() {
    local prefix=$cache/$1
    shift
    mkdir -p "$cache"
    (
        flock 9
        [ "$(cat "$prefix/specs" 2>/dev/null)" != "$*" ] || exit 0
        has_micromamba ||
            fail "micromamba is needed, to install from conda-forge: $*" \
                "Put it on the PATH and try again. Its manual is at mamba.readthedocs.io."
        echo "Installing from conda-forge into $prefix: $*" >&2
        rm -rf "$prefix"
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2
        echo "$*" >"$prefix/specs"
    ) 9>"$prefix.lock"
}

# run_each FUNCTION NAME...: calls it on every name, and fails at the end if any call did.
run_each() {
    local name status failed=()
    for name in "${@:2}"; do
        echo "== $name"
        # Not with ||, which would switch off `set -e` inside the function.
        set +e
        (set -e && "$1" "$name")
        status=$?
        set -e
        [ $status = 0 ] || failed+=("$name")
    done
    [ ${#failed[@]} = 0 ] || fail "FAILED: ${failed[*]}"
}

# copy_checkout FOLDER: the files as they are now, with no history and nothing built.
copy_checkout() {
    tar -c --exclude=./{.git,build,results} --exclude='*.so' . | tar -x --no-same-{owner,permissions} -C "$1"
}

# export_source FOLDER: the last commit, or the files of an unpacked archive.
export_source() {
    mkdir -p "$1"
    if [ -e .git ]; then
        need_packages git
        git archive HEAD | tar -x --no-same-permissions -C "$1"
    else
        copy_checkout "$1"
    fi
}

# in_copy COMMAND...: runs it in a temporary copy of the checkout. CLUSTER_CHECKOUT leads back to
# the history.
in_copy() (
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    copy_checkout "$copy"
    cd "$copy" && CLUSTER_CHECKOUT=${CLUSTER_CHECKOUT:-$OLDPWD} "$@"
)
