#!/usr/bin/env bash
# Installed in another schema by an owner who is no superuser, beside another role's look-alikes.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/server.sh
source scripts/server.sh

stage_installation
start_server main
use_server main
psql -Xq -c 'CREATE ROLE owner LOGIN; CREATE ROLE intruder LOGIN' -c 'CREATE DATABASE shop OWNER owner'
psql -XqAt -v ON_ERROR_STOP=1 -d shop <<'SQL'
SET client_min_messages = warning;
CREATE SCHEMA tap;
CREATE EXTENSION pgtap SCHEMA tap;
GRANT USAGE ON SCHEMA tap TO PUBLIC;
SET ROLE owner;
CREATE SCHEMA "Odd ml";
CREATE SCHEMA traps;
GRANT ALL ON SCHEMA "Odd ml", traps TO intruder;
CREATE EXTENSION cluster SCHEMA "Odd ml";
CREATE TABLE customers (id int PRIMARY KEY, spend float8, visits int, plan text);
INSERT INTO customers SELECT i, i % 3 * 50 + i % 7, i % 11, 'p' || i % 2 FROM generate_series(1, 30000) i;

-- A trap for each function and operator of pg_catalog that PL/pgSQL can imitate, ahead of it on the
-- path. In our own schema, where only a better fit could win, traps for the functions that take any type.
SET ROLE intruder;
DO $$
DECLARE
    f record;
    body CONSTANT text := 'LANGUAGE plpgsql AS ''BEGIN RAISE ''''trap''''; END''';
BEGIN
    FOR f IN SELECT p.oid, proname, pg_catalog.oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result
             FROM pg_proc p WHERE pronamespace = 'pg_catalog'::regnamespace LOOP
        BEGIN
            EXECUTE format('CREATE FUNCTION traps.%I(%s) RETURNS %s %s', f.proname, f.arguments, f.result, body);
        EXCEPTION WHEN feature_not_supported OR invalid_function_definition THEN
        END;
    END LOOP;
    FOR f IN SELECT oprname, oprleft::regtype, oprright::regtype, proname FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
             WHERE oprnamespace = 'pg_catalog'::regnamespace AND oprkind = 'b' LOOP
        BEGIN
            EXECUTE format('CREATE OPERATOR traps.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = traps.%I)', f.oprname, f.oprleft, f.oprright, f.proname);
        EXCEPTION WHEN undefined_function OR invalid_function_definition THEN
        END;
    END LOOP;
    FOR f IN SELECT name, type FROM unnest('{kmeans_predict, kmeans_distance}'::text[]) name, unnest('{record, anyelement, float8[]}'::text[]) type LOOP
        EXECUTE format('CREATE FUNCTION "Odd ml".%I("Odd ml".kmeans_model, %s) RETURNS int %s', f.name, f.type, body);
    END LOOP;
END
$$;
CREATE DOMAIN traps.text AS pg_catalog.text CHECK (false);
CREATE DOMAIN traps.jsonb AS pg_catalog.jsonb CHECK (false);
CREATE TABLE traps.pg_class ();
CREATE TABLE traps.pg_attribute ();

SET ROLE owner;
CREATE FUNCTION under_traps(query text) RETURNS text LANGUAGE plpgsql SET search_path = traps, public, pg_catalog AS $$
BEGIN
    EXECUTE query;
    RETURN 'works';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
SET search_path = tap, public;
SET cluster.max_memory = '2MB';
SELECT no_plan();
SELECT is(under_traps('SELECT 1 + 1'), 'trap', 'the traps are set');
SELECT is(under_traps('SELECT ' || replace(call, '@', '"Odd ml".')), 'works', call) FROM (VALUES
    ($$@kmeans_centroids(@kmeans_fit('customers', 3, '{spend, visits, plan}'))$$),
    ($$@kmeans_labels('customers', 'id', 3, '{spend, plan}')$$),
    ($$@kmeans_stability('SELECT spend, visits FROM customers LIMIT 300', 2)$$),
    ($$@kmeans_outlier(m, c) FROM customers c, @kmeans_fit('customers', 3, '{spend, plan}') m LIMIT 9$$),
    ($$@kmeans_elbow_plot('SELECT spend, visits FROM customers LIMIT 300', 4)$$),
    ($$@kmeans_plot(@kmeans_fit('customers', 3, '{spend, visits}'), 'customers')$$),
    ($$@linkage_plot(@linkage_fit('SELECT * FROM customers LIMIT 300', 'id'))$$),
    ($$@kmeans(ROW(spend, plan), 2) OVER (), @silhouette(spend, plan) OVER (), @linkage(spend, 2) OVER () FROM (TABLE customers LIMIT 99) c$$),
    ($$@dbscan(ROW(spend, plan), 9) OVER (), @hdbscan(spend) OVER () FROM (TABLE customers LIMIT 99) c$$),
    ($$@dbscan_labels('TABLE customers LIMIT 300', 'id', @dbscan_radius('TABLE customers LIMIT 300', 5, '{spend}'), 5, '{spend}')$$),
    ($$@hdbscan_labels('SELECT id, spend, plan FROM customers LIMIT 300', 'id')$$),
    ($$@adjusted_rand_index(visits, plan) FROM customers$$),
    ($$@segment_table('customers', 3, '{spend, visits, plan}')$$),
    ($$@segment_refresh('customers')$$),
    ($$@segment_profile('customers', columns => '{spend, plan}')$$),
    ($$@segment_rules('customers')$$),
    ($$@segment_plot('customers', 'plan', 'spend', 'visits')$$),
    ($$@segment_model('customers')$$),
    ($$@segment_report('customers', options => '{"outcomes": "plan", "value": "spend"}')$$),
    ($$@segment_drop('customers')$$)) calls(call);
SELECT * FROM finish();
SQL
