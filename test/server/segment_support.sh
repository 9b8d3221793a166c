# shellcheck shell=bash
# What the segment_*.sh tests share. They run from the project's root.

# shellcheck source=scripts/server.sh
source scripts/server.sh

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# await QUERY: waits until it returns true, for two minutes at most.
await() {
    local deadline=$((SECONDS + 120))
    until [ "$(sql -c "$1")" = t ]; do
        [ $SECONDS -lt $deadline ] || { echo "not ok - gave up waiting for: $1" && exit 1; }
        sleep 0.02
    done
}

# customers_sql NAME ROWS: a table of three kinds of customer, whose right segment is id % 3 + 1.
customers_sql() {
    echo "CREATE TABLE $1 (id integer PRIMARY KEY, spend float8, visits integer, note integer);
          INSERT INTO $1 SELECT i, i % 3 * 400 + 100 * random(), i % 3 * 10 + i % 2, 0
          FROM generate_series(1, $2) i;"
}

# A session that calls gate(), or fires the trigger function pause(), waits while the gate is shut.
# A fit's trial of the trigger, which has a depth of 0, does not.

# shellcheck disable=SC2034 # for the tests
gate_sql="CREATE TABLE gate (is_shut boolean);
INSERT INTO gate VALUES (false);
CREATE FUNCTION gate() RETURNS void LANGUAGE plpgsql
AS 'BEGIN WHILE (SELECT is_shut FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP; END';
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM gate() WHERE pg_trigger_depth() > 0; RETURN NEW; END';"

# held STATEMENT: starts it, and returns once it waits at the gate. Its output goes to $scratch/held.
held() {
    sql -c 'UPDATE gate SET is_shut = true'
    PGAPPNAME=held sql -c "$1" >"$scratch/held" 2>&1 &
    await "SELECT count(*) = 1 FROM pg_stat_activity WHERE application_name = 'held' AND wait_event = 'PgSleep'"
}
await_lock() {
    await "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
}
# It returns once every other session has ended, which wait alone would not do in a subshell.
release() {
    sql -c 'UPDATE gate SET is_shut = false'
    await "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
    wait
}

# impatient STATEMENT: prints an error if it has to wait for a lock.
impatient() {
    sql -c "SET lock_timeout = '200ms'" -c "$1" 2>&1 || true
}

# make_sql NAME: a thousand rows in three groups.
make_sql() {
    echo "CREATE TABLE $1 (id integer PRIMARY KEY, a float8, b float8);
          INSERT INTO $1 SELECT i, i % 3 * 10 + sin(i), i % 3 * 5 + cos(i) FROM generate_series(1, 1000) i;"
}
