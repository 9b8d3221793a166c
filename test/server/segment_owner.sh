#!/usr/bin/env bash
# An owner who is no superuser: a schema off the search_path, a stranger's objects, and a restore.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main
use_server main

sql <<'SQL'
CREATE ROLE owner LOGIN;
CREATE ROLE stranger LOGIN;
CREATE DATABASE shop OWNER owner;
CREATE DATABASE restored OWNER owner;
SQL
export PGUSER=owner PGDATABASE=shop

sql <<SQL
CREATE SCHEMA "My tools";
CREATE EXTENSION cluster SCHEMA "My tools";
CREATE EXTENSION citext SCHEMA "My tools";
CREATE SCHEMA open;
GRANT USAGE, CREATE ON SCHEMA open, "My tools" TO stranger;
$(customers_sql customers 300)
ALTER TABLE customers DROP note;
CREATE TABLE members (email "My tools".citext PRIMARY KEY, segment integer);
INSERT INTO members SELECT 'M' || id FROM customers;

-- These find their functions through the search_path.
CREATE FUNCTION same(x float8) RETURNS float8 RETURN x;
CREATE FUNCTION spend_of(x float8) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RETURN same(x); END';
CREATE VIEW totals AS SELECT 'm' || id AS email, spend_of(spend) AS spend, 1 AS weight FROM customers;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.spend := same(NEW.spend); RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION touch();
SQL

# Objects that fail if they are used: a twin of the built-in functions, comparisons and types, and
# beside each of the extension's functions an overload for each argument.
sql -U stranger <<'SQL'
SET search_path = pg_catalog;
SET check_function_bodies = off;
CREATE TEMPORARY VIEW plain AS
SELECT p.* FROM pg_proc p
WHERE NOT EXISTS (SELECT FROM pg_type t WHERE t.oid = ANY (p.proargtypes) AND t.typtype = 'p' AND t.typname <> 'record');
SELECT DISTINCT format('CREATE FUNCTION %s.%I(%s) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE ''planted''; END$$', schema, proname, types)
FROM (SELECT 'open', proname, oidvectortypes(proargtypes) FROM plain WHERE pronamespace = 'pg_catalog'::regnamespace
      UNION SELECT 'open', name, type FROM unnest('{count, array_agg, jsonb_agg, to_jsonb, unnest, format}'::name[]) name,
                                           unnest('{integer, text, oid, tid, record, "oid[]", "tid[]"}'::text[]) type
      UNION SELECT '"My tools"', proname, array_to_string(types[:i - 1] || other || types[i + 1:], ', ')
      FROM plain, string_to_array(oidvectortypes(proargtypes), ', ') types, generate_series(1, pronargs) i,
           unnest('{text, name, oid, bigint, record}'::text[]) other
      WHERE proname ~ '^_segment|^kmeans_(fit|summary|centroids)$' AND types[i] <> other) AS twins (schema, proname, types) \gexec
SELECT format('CREATE OPERATOR open.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = open.%I)', oprname, oprleft::regtype, oprright::regtype, proname)
FROM pg_operator o JOIN plain p ON p.oid = oprcode WHERE oprnamespace = 'pg_catalog'::regnamespace AND oprleft <> 0 \gexec
SELECT format('CREATE DOMAIN open.%I AS boolean CHECK (false)', name)
FROM unnest('{int4, int8, float8, text, jsonb, numeric, oid, tid, date, regclass}'::text[]) name \gexec
SQL

call() {
    PGOPTIONS='-c search_path=open,public,pg_catalog' sql -c "SELECT $1" 2>&1 || true
}
right() {
    sql -c "SELECT count(*) FROM customers c JOIN members m ON m.email::text = 'M' || id
            WHERE c.segment = $1 AND m.segment = c.segment"
}
tools='"My tools"'
refresh_both() {
    call "a.run, a.moved, b.moved FROM $tools.segment_refresh('customers') a, $tools.segment_refresh('members') b"
}

tap "the stranger's objects come first on the search_path" "$(call '1 = 1' | grep -c '^ERROR:  planted')" 1
tap 'segment_table runs none of them, and runs the trigger' \
    "$(call "size FROM $tools.segment_table('customers', 3)" | xargs)" '100 100 100'
tap 'the same with a source, weights, an empty column and a key of citext' \
    "$(call "size FROM $tools.segment_table('members', 3, source => 'totals', options => '{\"weight\": \"weight\"}')" | xargs)" \
    '100 100 100'
tap 'the labels are right' "$(right 'id % 3 + 1')" 300
sql -c 'UPDATE customers SET spend = 850, visits = 20 WHERE id = 3'
tap 'segment_refresh' "$(refresh_both)" '2|1|1'
tap 'segment_model' "$(call "$tools.segment_model('customers') IS NOT NULL")" t
tap 'segment_report, with every section' \
    "$(call "$tools.segment_report('customers', options => '{\"value\": \"spend\", \"since\": \"2001-01-01\"}'),
             $tools.segment_report('members', options => '{\"outcomes\": \"spend\"}')" | grep -c '^<section')" 18
tap 'segment_schedule' "$(call "$tools.segment_schedule('customers', '0 3 * * *')" | head -n 1)" \
    'ERROR:  pg_cron is not installed in database "shop"'
tap 'segment_drop' "$(call "size FROM $tools.segment_table('customers', 1, '{spend}', 'spare');
                           SELECT $tools.segment_drop('customers', 'spare', false)" | xargs)" 300

sql -U stranger -c 'SET client_min_messages = error; DROP OWNED BY stranger CASCADE'
sql -c "UPDATE customers_segment_centroids SET name = 'at risk' WHERE segment = 1"
pg_dump -Fc -f "$scratch/dump"
export PGDATABASE=restored
pg_restore --exit-on-error -d restored "$scratch/dump"
sql -c 'UPDATE customers SET spend = 450, visits = 10 WHERE id = 6'
tap 'after pg_dump and pg_restore, a refresh goes on' "$(refresh_both)" '3|1|1'
tap 'with the right labels' "$(right 'CASE id WHEN 3 THEN 3 WHEN 6 THEN 2 ELSE id % 3 + 1 END')" 300
tap 'and its names and moves' "$(sql -c 'SELECT id, name FROM customers_segment_moves
    JOIN customers_segment_centroids ON segment = from_segment ORDER BY id' | xargs)" '3|at risk 6|at risk'
