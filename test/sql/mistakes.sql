\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE TABLE n AS SELECT i, noise(i, 1) AS x FROM generate_series(1, 200) i;

CREATE FUNCTION fit_error(query text, options text DEFAULT '{}') RETURNS text
RETURN error_of(format('SELECT kmeans_fit(%L, 2, NULL, %L)', query, options));

-- Values as text. Each case writes known values as text, and the hint's cast must give them back.
CREATE FUNCTION cast_verdict(written text, truth text, count integer, junk text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    error text;
    wrong text;
BEGIN
    EXECUTE format($q$CREATE TEMP TABLE c AS
        SELECT CASE WHEN i %% 50 = 0 THEN %L ELSE %s END AS "The Value", CASE WHEN i %% 50 > 0 THEN %s END AS truth
        FROM (SELECT i, (i * 7919 %% 300007 * 37 - 90000) / 100.0 AS v, timestamp '2024-02-27' + i * interval '31:07:01' AS d
              FROM generate_series(1, %s) i) s$q$, junk, written, truth, count);
    error := fit_error('SELECT "The Value" FROM c');
    IF error LIKE '42804: column "The Value" holds % stored as text%' THEN
        EXECUTE format('SELECT min("The Value") FROM c WHERE %s IS DISTINCT FROM truth', substring(error from 'Use (.*) instead')) INTO wrong;
        error := coalesce('wrong for ' || wrong, substring(error from 'holds (\w+)'));
    END IF;
    DROP TABLE c;
    RETURN error;
END
$$;

SELECT is(ARRAY[cast_verdict(written, truth, 200, ' '), cast_verdict(written, truth, 200, 'n/a')], ARRAY[content, content], name)
FROM (VALUES
    ('digits', 'numbers', $$v::numeric(9, 2)::text$$, 'v'),
    ('exponents and a carriage return', 'numbers', $$to_char(v, '9.99999999EEEE') || chr(13)$$, 'v'),
    ('dollars', 'numbers', $$'$' || i % 2 * 900 + i % 30$$, 'i % 2 * 900 + i % 30'),
    ('money as it prints', 'numbers', $$v::money::text$$, 'v'),
    ('parentheses', 'numbers', $$translate(to_char(v, 'FM999,990.00PR'), '<>', '()')$$, 'v'),
    ('thousands', 'numbers', $$to_char(i % 90 * 12345, 'FM9,999,990')$$, 'i % 90 * 12345'),
    ('a few thousands', 'numbers', $$to_char(i % 103 * 10, 'FM9,990')$$, 'i % 103 * 10'),
    ('a decimal comma', 'numbers', $$translate(to_char(v, 'FM999,990.00'), ',.', '.,') || ' €'$$, 'v'),
    ('spaces', 'numbers', $$translate(to_char(v, 'FM999,990.00'), ',.', chr(160) || ',')$$, 'v'),
    ('francs', 'numbers', $$'CHF ' || translate(to_char(v, 'FM999,990.00'), ',', '''')$$, 'v'),
    ('pounds', 'numbers', $$'£' || i / 4.0::float8$$, 'i / 4.0'),
    ('percentages', 'numbers', $$i % 60 / 2.0::float8 || '%'$$, 'i % 60 / 2.0'),
    ('a unit', 'numbers', $$v::numeric(9, 2) || ' kg'$$, 'v'),
    ('a unit that seldom varies', 'numbers', $$i % 30 || 'm2'$$, 'i % 30'),
    ('a unit in several spellings', 'numbers', $$to_char(i * 10, 'FM9,990') || (ARRAY[' lb', 'lbs', ' LB '])[1 + i % 3]$$, 'i * 10'),
    ('a unit and a decimal comma', 'numbers', $$translate(to_char(v, 'FM999,990.00'), ',.', ' ,') || chr(160) || '°C'$$, 'v'),
    ('inches', 'numbers', $$i / 4.0::float8 || '"'$$, 'i / 4.0'),
    ('at least so many', 'numbers', $$to_char(i % 30 * 500, 'FM99,990') || '+'$$, 'i % 30 * 500'),
    ('units of two sizes', 'numbers', $$i || CASE WHEN i % 7 = 0 THEN ' g' ELSE ' kg' END$$, 'CASE WHEN i % 7 > 0 THEN i END'),
    ('thousands as k', 'numbers', $$i || CASE WHEN i % 7 = 0 THEN 'k' ELSE '' END$$, 'CASE WHEN i % 7 > 0 THEN i END'),
    ('ISO dates', 'dates', $$to_char(d, 'YYYY-MM-DD')$$, 'd::date'),
    ('18 dates', 'dates', $$to_char(date '2026-12-31' - i % 2 * 400 - i % 9, 'YYYY/MM/DD')$$, $$date '2026-12-31' - i % 2 * 400 - i % 9$$),
    ('dates as digits', 'dates', $$to_char(d, 'YYYYMMDD')$$, 'd::date'),
    ('month first', 'dates', $$to_char(d, 'FMMM/FMDD/YYYY')$$, 'd::date'),
    ('day first', 'dates', $$to_char(d, 'DD.MM.YYYY')$$, 'd::date'),
    ('short years', 'dates', $$to_char(d, 'DD/MM/YY')$$, 'd::date'),
    ('named months', 'dates', $$to_char(d, 'FMMonth FMDD, YYYY')$$, 'd::date'),
    ('named months, day first', 'dates', $$to_char(d, 'DD Mon YYYY')$$, 'd::date'),
    ('named months and short years', 'dates', $$to_char(d, 'DD-MON-YY')$$, 'd::date'),
    ('months', 'dates', $$to_char(d + i % 40 * interval '1 year', 'YYYY-MM')$$, $$date_trunc('month', d + i % 40 * interval '1 year')$$),
    ('timestamps', 'dates', $$to_char(d, 'YYYY-MM-DD HH24:MI:SS')$$, 'd'),
    ('timestamps with a zone', 'dates', $$to_char(d, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')$$, $$d AT TIME ZONE 'UTC'$$),
    ('month first with a time', 'dates', $$to_char(d, 'MM/DD/YYYY FMHH12:MI:SS AM')$$, 'd'),
    ('day first with a time', 'dates', $$to_char(d, 'DD/MM/YYYY HH24:MI:SS')$$, 'd'),
    ('times', 'times', $$to_char(d, 'HH24:MI:SS')$$, 'd::time'),
    ('times of a 12-hour clock', 'times', $$to_char(d, 'FMHH12:MI pm')$$, $$date_trunc('minute', d)::time$$),
    ('hours', 'durations', $$to_char(i * interval '1:01:01', 'HH24:MI:SS')$$, $$i * interval '1:01:01'$$),
    ('days', 'durations', $$i || ' days'$$, $$i * interval '1 day'$$)
) cases (name, content, written, truth);
SELECT is(cast_verdict($$CASE WHEN i > 11000 THEN v::money::text ELSE '$' || i / 100.0 END$$, 'CASE WHEN i > 11000 THEN v ELSE i / 100.0 END', 12000, ''),
          'numbers', 'the cast also suits rows that were never read');
SELECT alike(fit_error($$SELECT i || CASE WHEN i % 7 = 0 THEN ' g' ELSE ' kg' END AS mass FROM n$$),
             $$%WHEN 'kg' THEN 1 WHEN 'g' THEN NULL /* put its factor here */ END%$$, 'the cast asks for the size of a second unit');
SELECT is(cast_verdict($$to_char(d, 'YYYY-MM-DD')$$, 'd::date', 200, '0000-00-00'), 'dates', 'the zero date is no date');

-- A file that was loaded as text throughout.
CREATE TABLE raw AS SELECT (i % 90)::text AS age, '$' || i % 70 AS "Fee", i % 60 || ' kg' AS mass, (date '2026-01-01' + i % 50)::text AS day FROM n;
SELECT is(split_part(fit_error('raw'), ' | ', 2), 'As a category it would have 90 levels. Also, columns "Fee" and "mass" hold numbers stored as text. '
          'Also, column "day" holds dates stored as text.', 'each mistake is told once');
SELECT results_eq(format('SELECT %s FROM raw', substring(fit_error('raw') from E'\n(.*)')),
                  $$SELECT (i % 90)::numeric, (i % 70)::numeric, (i % 60)::numeric, date '2026-01-01' + i % 50 FROM n$$, 'and the casts are a select list');

SELECT is(fit_error(format('SELECT %s AS c, x FROM n', labels)), 'no error', 'a category: ' || labels)
FROM unnest(ARRAY[$$'store ' || i % 50$$, $$'$' || i % 5 * 10$$, $$i % 30 || '-' || i % 30 + 4$$, $$'A' || i % 40$$, $$'店' || i % 40$$,
                  $$make_date(2026, 1 + i % 12, 1)::text$$, $$'1.2.' || i % 30$$, $$i % 20 || chr(65 + i / 70)$$,
                  $$to_char(i % 40, 'FM90th') || ' floor'$$, $$i % 40 || ' ' || chr(65 + i % 20) || ' Street'$$, $$i % 9 || ' kg'$$]) labels;

-- Ids.
SELECT is(ARRAY[substring(error from '^[^|]*\w'), fit_error(query, substring(error from 'options ''(.*)'''))],
          ARRAY[format('22023: column "%s" looks like an id', name), 'no error'], format('an id, and its hint: %s AS %s', id, name))
FROM (VALUES ('i::numeric', 'customer'), ('i::float8', 'customer'), ('(1000 + 7 * i)::real', 'customer'), ('i::text', 'customer'),
             ($$to_char(i, 'FM00000')$$, 'customer'), ('md5(i::text)', 'customer'), ('md5(i::text)::uuid', 'customer'),
             ('floor(x * 1e12)', 'customer_id'), ('1e20 + i', 'CustomerID'), ('(1 << 30)::bigint * (1 << 30) + i', 'id'),
             ('least(i, 190)', 'order_no')) ids (id, name),
     format('SELECT %s AS %I, x FROM n', id, name) query, fit_error(query) error;
SELECT is(fit_error(format('SELECT %s, x FROM n', feature)), 'no error', 'no id: ' || feature)
FROM unnest(ARRAY['floor(x * 1e9) AS amount_paid', 'i + 0.5 AS t', 'i % 7 AS store_id', 'i::money AS price']) feature;
SELECT is(error_of($$SELECT kmeans_fit('SELECT i::numeric AS id FROM n', 2, '{id}')$$), 'no error', 'a column that is named is a feature');

SELECT alike(fit_error($$SELECT 'town ' || i % 150 AS town, x FROM n$$), '%If "town" is a category, list it in the option "categorical".%',
             'a category that seldom repeats can be kept');

CREATE FUNCTION features_of(model kmeans_model) RETURNS text
RETURN (SELECT string_agg(DISTINCT feature, ' ') FROM kmeans_profile(model));
CREATE TABLE keyed (gone int, id uuid PRIMARY KEY, x float8);
ALTER TABLE keyed DROP gone;
INSERT INTO keyed SELECT md5(i::text)::uuid, x FROM n;
CREATE TABLE grid (a int, b int, x float8, PRIMARY KEY (a, b));
INSERT INTO grid SELECT i / 10, i % 10, x FROM n LIMIT 50;

SELECT is(features_of(kmeans_fit('keyed', 2)), 'x', 'a primary key is left out');
SELECT is(features_of(kmeans_agg(k, 2)), 'x', 'also of a table''s alias') FROM keyed k;
SELECT is(count(*), 200::bigint, 'and beside another key') FROM linkage_cut(linkage_fit('keyed', 'id'), 2);
SELECT is(features_of(kmeans_fit('grid', 2)), 'x', 'all its columns are');
SELECT is(features_of(kmeans_fit('grid', 2, '{a, x}')), 'a x', 'unless they are named');
SELECT is(features_of(kmeans_fit('grid', 2, NULL, '{"categorical": "b"}')), 'b x', 'or categorical');
SELECT is(features_of(kmeans_fit('grid', 2, NULL, '{"exclude": "x"}')), 'a b', 'or all that there is');

-- Other types.
CREATE TABLE others AS
SELECT x, array_fill('tag'::text, ARRAY[i % 3]) AS tags, jsonb_build_object('key', x) AS doc,
       int4range(i % 9, 10 + i % 7) AS ages, inet '10.0.0.0' + i AS address, 'a'::bytea AS photo, md5(i::text)::uuid AS token
FROM n;
SELECT is(fit_error('others', substring(fit_error('others') from 'options ''(.*)''')), 'no error', 'one hint leaves out every such column');
SELECT is(ARRAY[left(error, 5), fit_error(format('SELECT %s AS f FROM others', substring(error from '(?:Use|as in) (.*)(?: instead|(?<=numeric)\.)')))],
          '{42804, no error}', 'the expression in the hint works for ' || name)
FROM unnest('{tags, doc, ages}'::text[]) name, fit_error(format('SELECT x, %s FROM others', name)) error;

-- A value of another type than the model's category counts, or is an error.
CREATE TABLE categories AS
SELECT name, kmeans_fit(format('SELECT %s AS c, 5 AS x FROM generate_series(0, 1) i', level), 2, NULL, '{"categorical": "c"}') AS model
FROM (VALUES ('boolean', 'i = 1'), ('integer', '7 * i'), ('date', $$date '2026-01-01' + i$$), ('text', 'chr(97 + i)'),
             ('digits', '(7 * i)::text'), ('padded', $$'0' || 7 * i$$)) v (name, level);
CREATE FUNCTION predicted(model kmeans_model, value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    label text;
BEGIN
    EXECUTE format('SELECT kmeans_predict($1, ROW(%s, 5))', value) INTO label USING model;
    RETURN label;
EXCEPTION WHEN datatype_mismatch THEN
    RETURN 'error';
END
$$;
-- A feature that is ignored gives cluster 1.
SELECT is(predicted(model, value), result, format('%s against %s levels', value, name))
FROM (VALUES ('boolean', 'true', '2'), ('boolean', '1', 'error'), ('boolean', $$'t'$$, '2'), ('boolean', $$'Yes'::text$$, '2'),
             ('boolean', $$'gold'::text$$, 'error'),
             ('boolean', 'current_date', 'error'), ('boolean', $$'{}'::jsonb$$, 'error'),
             ('integer', '7.0', '2'), ('integer', $$'7'::text$$, '2'), ('integer', 'true', 'error'), ('integer', '8', '1'),
             ('date', $$date '2026-01-02'$$, '2'), ('date', $$timestamp '2026-01-02'$$, 'error'), ('date', '20260102', 'error'),
             ('text', '1', 'error'), ('text', 'true', 'error'), ('text', $$interval '1 day'$$, 'error'), ('text', $$'z'$$, '1'),
             ('digits', '7', '2'), ('digits', $$'n/a'::text$$, '1'), ('padded', '7', 'error')) cases (name, value, result)
JOIN categories USING (name) ORDER BY name, value COLLATE "C";

-- An index on the prediction of an enum.
CREATE TYPE tier AS ENUM ('basic', 'gold');
CREATE TABLE members AS SELECT (enum_range(NULL::tier))[1 + i % 2] AS tier, 1 AS x FROM n;
SELECT kmeans_fit('members', 2) AS model \gset
CREATE INDEX ON members (kmeans_predict(:'model', ROW(tier, x)));
SELECT format('SELECT kmeans_predict(%L, ROW(tier, x)) FROM members', :'model') AS scan \gset
ALTER TYPE tier ADD VALUE 'silver';
SELECT is(error_of(:'scan'), 'no error', 'an enum may gain values');
ALTER TYPE tier RENAME VALUE 'gold' TO 'premium';
SELECT alike(error_of(statement), '42804: enum tier has no value "gold"%', 'after a rename, ' || name)
FROM (VALUES ('a scan fails', :'scan'), ('and so does adding to the index', $$INSERT INTO members VALUES ('premium', 1)$$)) v (name, statement);
SELECT is(error_of(replace(:'scan', 'ROW(tier', 'ROW(tier::text')), 'no error', 'the cast in the hint works');

-- Each of these gives one notice, however many groups fall short.
CREATE TABLE few AS SELECT g, 5 * g + i AS id, (ARRAY[1, 1, 1, 5, 5])[i] AS x FROM generate_series(1, 3) g, generate_series(1, 5) i;
SELECT is((kmeans_summary(model)).k, 2, 'kmeans_fit with too few different rows') FROM kmeans_fit('few', 3, '{x}') model;
SELECT is(max(cluster), 2, 'kmeans_labels') FROM kmeans_labels('few', 'id', 3, '{x}');
SELECT is(max(c), 2, 'kmeans') FROM (SELECT kmeans(x, 3) OVER (PARTITION BY g) AS c FROM few) s;
SELECT is(max((kmeans_summary(m)).k), 2, 'kmeans_agg') FROM (SELECT kmeans_agg(x, 3) AS m FROM few GROUP BY g) s;
SELECT is(max(c), 2, 'linkage') FROM (SELECT linkage(x, 3) OVER (PARTITION BY g) AS c FROM few) s;
SELECT is(max(cluster), 2, 'linkage_cut') FROM linkage_cut(linkage_fit('few', 'id', '{x}'), 3);

-- So do levels that are spelt in two ways.
SELECT is(count(DISTINCT c), 2::bigint, 'spellings stay apart')
FROM (SELECT kmeans(ROW((ARRAY['Gold', 'gold', 'gilt'])[1 + id % 3], (ARRAY[' no', 'no.', 'yes'])[1 + id % 3], 'A' || id % 3), 2) OVER (PARTITION BY g) AS c FROM few) s;

-- A level that only rows of weight 0 have is missing, as it is for the model.
CREATE TABLE unweighed (c, w) AS VALUES ('b', 1), (NULL, 1), ('c', 0);
SELECT is(array_agg(label), '{1, 2, 2}', 'and is flagged as missing')
FROM (SELECT kmeans(ROW(c), 2, '{"missing": "flag"}', w) OVER () AS label FROM unweighed) s;

SELECT * FROM finish();
ROLLBACK;
