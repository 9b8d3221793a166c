#!/usr/bin/env bash
# The same rows give the same answers in any locale, collation and encoding, and under any style of
# output. The locales are compiled for this server alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
need_packages locales
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

# Their money has 0, 2 and 3 decimals. Two write a decimal comma, and Turkish has a dotless i.
mkdir "$scratch/locales"
for locale in is_IS.ISO-8859-1 tr_TR.UTF-8 ar_KW.UTF-8; do
    localedef -i "${locale%.*}" -f "${locale#*.}" "$scratch/locales/$locale"
done
chmod -R a+rX "$scratch/locales"
stage_installation
LOCPATH=$scratch/locales start_server main 'cluster.progress = off'
use_server main
export PGCLIENTENCODING=UTF8

# create DATABASE OPTIONS COLLATION: the test's data, in a database and a collation of that kind.
create() {
    sql -c "CREATE DATABASE $1 TEMPLATE template0 $2"
    sql -d "$1" -v collation=own -c "CREATE COLLATION own ($3)" -f test/server/locales_data.sql
}
create plain '' "locale = 'C'"
create turkish "LOCALE 'tr_TR.UTF-8'" "locale = 'tr_TR.UTF-8'"
create latin1 "ENCODING 'LATIN1' LOCALE 'is_IS.ISO-8859-1'" "locale = 'is_IS.ISO-8859-1'"
create icu "LOCALE_PROVIDER icu ICU_LOCALE 'tr'" "provider = icu, locale = 'und-u-ks-level1', deterministic = false"

styles=(
    ''
    '-c lc_numeric=is_IS.ISO-8859-1 -c DateStyle=German -c TimeZone=Asia/Kathmandu
     -c IntervalStyle=sql_standard -c extra_float_digits=-15 -c bytea_output=escape'
    '-c lc_time=ar_KW.UTF-8 -c DateStyle=SQL,MDY -c TimeZone=Europe/Berlin
     -c IntervalStyle=iso_8601 -c extra_float_digits=0'
    '-c lc_monetary=tr_TR.UTF-8 -c lc_numeric=tr_TR.UTF-8 -c DateStyle=Postgres,DMY -c IntervalStyle=postgres_verbose'
)
# styled DATABASE STYLE ARGUMENT...
styled() {
    PGOPTIONS=${styles[$2]} sql -d "$1" "${@:3}"
}
tap 'the styles take effect' "$(styled plain 3 -c "SELECT to_char(1.5, '9D9'), date '2024-01-02'" | xargs)" '1,5|02-01-2024'

model=$(sql -d plain -c 'SELECT fit()')
labels="SELECT md5(array_agg(kmeans_predict(:'model', t) ORDER BY id)::text) FROM t"
for currency in 0:is_IS.ISO-8859-1 3:ar_KW.UTF-8; do
    setting="SET lc_monetary = '${currency#*:}'"
    tap "a fit refuses money with ${currency%:*} decimals" \
        "$(sql -d plain -c "$setting" -c 'SELECT fit()' 2>&1 | grep -o 'ERROR.*' || true)" \
        "ERROR:  column \"paid\" holds money with ${currency%:*} decimals"
    tap 'as numeric it keeps its unit' "$(sql -d plain -c "$setting" -c "
        SELECT centroid FROM kmeans_centroids((SELECT kmeans_agg(i::money::numeric, 1) FROM generate_series(6, 8) i))")" '{7}'
    tap 'and the setting changes no label' "$(sql -d plain -v model="$model" -c "$setting" -f - <<<"$labels")" \
        "$(sql -d plain -v model="$model" <<<"$labels")"
done

# answers DATABASE FIT_STYLE REFRESH_STYLE: a line for each answer.
answers() {
    styled "$1" "$2" -c 'SET client_min_messages = warning' \
        -c "SELECT name, md5(convert_to(answer, 'UTF8')) FROM answers" -f - <<'SQL'
SELECT 'segments', string_agg(concat(size, description), ',') FROM segment_table('t', 4, features(), options => '{"weight": "weight"}');
SELECT 'segments from a source', string_agg(size::text, ',') FROM segment_table('t', 3, NULL, 'other', source => 'source');
SQL
    styled "$1" "$3" -f - <<'SQL'
SELECT 'relabelling', n, moved, skipped, encode(float8send(drift::float4), 'hex') FROM segment_refresh('t', refit => false);
SELECT 'refreshing', n, moved, skipped FROM segment_refresh('t', 'other');
UPDATE t_segment_runs SET ran_at = '2025-01-01 23:30+00';
SELECT 'report', md5(convert_to(segment_report('t'), 'UTF8'));
SQL
    styled "$1" 0 -c 'UPDATE t_segment_centroids SET share = share::float4' \
        -c "SELECT 'table of centroids', md5(convert_to(string_agg(c::text, '' ORDER BY segment), 'UTF8')) FROM t_segment_centroids c" \
        -c "SELECT segment_drop('t', keep_column => false), segment_drop('t', 'other', false)"
}
answers plain 0 0 >"$scratch/expected"
tap 'every answer is there' "$(grep -cE '^[a-z, ]+\|.' "$scratch/expected")" 22
for case in 'plain 1 2' 'plain 2 1' 'turkish 3 0' 'latin1 0 1' 'icu 0 3'; do
    read -r database fit refresh <<<"$case"
    tap "database $database, fitted in style $fit and refreshed in style $refresh" \
        "$(answers "$database" "$fit" "$refresh" 2>&1 | diff "$scratch/expected" - | grep '^[<>]' || true)" ''
done

styled plain 1 -c "CREATE TABLE trees AS SELECT key, linkage_fit('few', key, '{x}') AS tree FROM unnest('{day, seen, gap, close}'::text[]) key"
for key in day::date seen::timestamptz gap::interval close::float8; do
    tap "a stored tree joins back on $key, in another style" "$(styled plain 2 -c "
        WITH cut AS MATERIALIZED (SELECT c.id FROM trees, linkage_cut(tree, 2) c WHERE key = '${key%::*}')
        SELECT count(*) FROM cut JOIN few ON ${key%::*} = cut.id::${key#*::}")" 24
done
tap "the session keeps its own style" \
    "$(styled plain 1 -c "SELECT min(day) FROM few WHERE linkage_fit('few', 'day', '{x}') IS NOT NULL")" 02.01.2024

model=$(styled latin1 1 -c 'SELECT fit()')
tap 'a model from LATIN1 labels the rows of a UTF-8 database alike' "$(styled turkish 2 -v model="$model" \
    <<<"SELECT count(*) FROM t, fit() own WHERE kmeans_predict(:'model', t) = kmeans_predict(own, t)")" 3000
tap 'pictures from LATIN1 are ASCII, so any client encoding gives the same file' \
    "$(PGCLIENTENCODING=LATIN1 sql -d latin1 -c "SELECT answer FROM answers WHERE name = 'dendrogram'" | grep -acP '[^\x00-\x7f]' || true)" 0

tap 'two rows of a source that are one key to a case-blind target are refused' "$(sql -d icu -v VERBOSITY=sqlstate 2>&1 <<'SQL' | grep -o 'ERROR.*' || true
CREATE TABLE people (name text COLLATE own PRIMARY KEY);
CREATE TABLE visits (name text PRIMARY KEY, x float8);
INSERT INTO people VALUES ('ann'), ('bob');
INSERT INTO visits VALUES ('ann', 1), ('Ann', 9), ('BOB', 5);
SELECT segment_table('people', 2, source => 'visits');
SQL
)" 'ERROR:  21000'
tap 'and one is matched' "$(sql -d icu -c "DELETE FROM visits WHERE x = 9" \
    -c "SELECT sum(size) FROM segment_table('people', 2, source => 'visits')" 2>&1)" 2
tap 'names may come from a case-blind column' "$(sql -d icu -c "SELECT n FROM segment_refresh('people' COLLATE own)" \
    -c "SELECT count(*) FROM segment_table('people' COLLATE own, 1, NULL, 'other', source => 'visits', key => 'name')" \
    -c "SELECT segment_report('people' COLLATE own) <> '', segment_model('people' COLLATE own) IS NOT NULL" \
    -c "SELECT segment_drop('people' COLLATE own)" 2>&1 | xargs)" '2 1 t|t'
