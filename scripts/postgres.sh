# shellcheck shell=bash
# Finds the PostgreSQL that a task builds for, and on Debian installs what it lacks. Part of tasks.sh.

# preflight ARGUMENT...: see scripts/preflight.
preflight() {
    local refusal
    refusal=$("${scripts:?}/preflight" "$@") || fail "$refusal."
}

# Whether the PostgreSQL to use is Debian's: installed, yet to be installed, or our private copy.
is_debian_postgres() {
    case ${PG_CONFIG:-$(command -v pg_config)} in
    '' | /bin/* | /usr/bin/* | /usr/lib/postgresql/* | "${cache:?}"/beside-*)
        command -v apt-get >/dev/null
        ;;
    *) return 1 ;;
    esac
}

offered_major() {
    apt-cache depends postgresql 2>/dev/null | grep -oP ' postgresql-\K\d+$' | tail -n 1
}

# The PostgreSQL that PG_CONFIG names, else the newest server installed, else the distribution's own.
postgres_major() {
    if [ -n "${PG_CONFIG:-}" ] || ! is_debian_postgres; then
        "${PG_CONFIG:-pg_config}" --version 2>/dev/null | grep -oP '^PostgreSQL \K\d+' ||
            fail "${PG_CONFIG:-pg_config} does not run: set PG_CONFIG to the path of PostgreSQL's pg_config."
    elif compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then
        compgen -G '/usr/lib/postgresql/*/bin/postgres' | cut -d / -f 5 | sort -V | tail -n 1
    elif ! offered_major; then
        as_root "$scripts/install-packages" >&2
        offered_major || fail "This distribution offers no PostgreSQL."
    fi
}

# The release of an installed package, such as 15.18, or nothing.
installed_release() {
    installed_version "$1" | sed -E 's/^[0-9]+://; s/-[^-]*$//'
}

# has_fitting_headers MAJOR: whether they are installed, and no newer than the server.
has_fitting_headers() {
    local headers
    headers=$(installed_release "postgresql-server-dev-$1")
    [ -n "$headers" ] && dpkg --compare-versions "$headers" le "$(installed_release "postgresql-$1")"
}

# install_headers MAJOR: fails if none on offer fit the server as it is.
install_headers() {
    local requests status=0
    # Every Debian revision of 15.18 sorts before "15.18.".
    requests=("postgresql-server-dev-$1<=$(installed_release "postgresql-$1").")
    # The headers need libpq-dev, whose newest version would upgrade the server's libpq5.
    [ -n "$(installed_version libpq-dev)" ] || requests+=("libpq-dev<=$(installed_version libpq5)")
    as_root "$scripts/install-packages" "${requests[@]}" >&2 || status=$?
    [ $status = 0 ] || [ $status = 3 ] || exit $status
    return $status
}

# need_server [ADD_ON...]: all but the headers. Sets major and PG_CONFIG.
need_server() {
    preflight platform
    major=$(postgres_major) || exit
    preflight release "$major"
    if is_debian_postgres; then
        [ -n "$(installed_version "postgresql-$major")" ] ||
            need_packages "postgresql-$major" "postgresql-server-dev-$major"
        preflight release "$(installed_release "postgresql-$major" | tr -d '~')"
        PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
        # The server's headers include ICU's, but their package does not depend on them.
        need_packages libicu-dev "${@/#/postgresql-$major-}"
    fi
    export PG_CONFIG=${PG_CONFIG:-$(command -v pg_config)}
    need_packages gcc libc6-dev make
}

# need_machine_postgres [ADD_ON...]: the compiler, the machine's own server, headers that fit it,
# and add-ons such as pgtap. Sets PG_CONFIG.
need_machine_postgres() {
    local major
    need_server "$@"
    ! is_debian_postgres || has_fitting_headers "$major" || install_headers "$major" ||
        fail "No headers on offer fit this machine's PostgreSQL. When a restart suits you, run:" \
            "  apt-get install postgresql-$major postgresql-server-dev-$major" \
            "Until then, \`make demo\` and \`make test\` work, on a private copy of the newest release."
}

# need_postgres [ADD_ON...]: the same for throwaway servers, which can do without the machine's.
need_postgres() {
    local major private
    need_server "$@"
    if is_debian_postgres && ! has_fitting_headers "$major"; then
        private=$cache/beside-$(installed_release "postgresql-$major")
        if [ -d "$private" ] || ! install_headers "$major"; then
            use_private_postgres "$major" "$private"
        fi
    fi
}

# use_private_postgres MAJOR FOLDER: unpacks the newest release there, where it works as it is,
# because PostgreSQL finds its files relative to its executables.
use_private_postgres() {
    local packages=("postgresql-"{,client-,server-dev-}"$1" libpq5) folder libpq
    echo "The throwaway servers use a private copy of the newest PostgreSQL $1, in $2." >&2
    cached "$2" unpack_packages "${packages[@]}"
    # The add-ons are the machine's.
    for folder in "/usr/lib/postgresql/$1/lib" "/usr/share/postgresql/$1/extension"; do
        find "$folder" -maxdepth 1 -xtype f -exec cp -sn -t "$2$folder" {} + || true
    done
    libpq=("$2"/usr/lib/*/libpq.so.5)
    export LD_LIBRARY_PATH=${libpq[0]%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    PG_CONFIG=$2/usr/lib/postgresql/$1/bin/pg_config
}

# unpack_packages NAME...: into the current folder.
unpack_packages() {
    local file
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@"
    for file in *.deb; do
        dpkg-deb --extract "$file" .
        rm "$file"
    done
}
