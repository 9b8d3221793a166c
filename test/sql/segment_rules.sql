\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET LOCAL client_min_messages = warning;

-- What is wrong with some rules, when PostgreSQL runs them on a table and on other rows of its type.
CREATE FUNCTION faults_of(rules segment_rules_row[], source text, label text, others text, weight text DEFAULT '1')
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    rule segment_rules_row;
    counted record;
BEGIN
    RETURN QUERY EXECUTE format('SELECT ''not one rule: '' || r FROM (%s) r WHERE %s <> 1 LIMIT 1', others,
                                (SELECT string_agg(format('(%s IS TRUE)::int', '(' || r.rule || ')'), ' + ') FROM unnest(rules) r));
    RETURN QUERY EXECUTE format('SELECT DISTINCT ''no rule: '' || %1$I FROM %2$s WHERE %1$I::text <> ALL ($1)', label, source)
        USING ARRAY(SELECT r.label FROM unnest(rules) r);
    FOREACH rule IN ARRAY rules LOOP
        EXECUTE format('SELECT count(*) FILTER (WHERE %3$s) AS n, sum(%4$s) FILTER (WHERE %3$s)::float8 AS weight,
                               coalesce(sum(%4$s) FILTER (WHERE %3$s AND %1$I::text = $1), 0)::float8 AS hits,
                               sum(%4$s) FILTER (WHERE %1$I::text = $1)::float8 AS total
                        FROM %2$s WHERE %1$I IS NOT NULL AND %4$s > 0', label, source, rule.rule, weight) INTO counted USING rule.label;
        IF rule.n <> counted.n OR NOT near(rule.purity, counted.hits / counted.weight) OR NOT near(rule.coverage, counted.hits / counted.total) THEN
            RETURN NEXT format('%s, counted as %s', rule, counted);
        END IF;
    END LOOP;
END
$$;
CREATE FUNCTION rules_of(source text, label text DEFAULT 'segment', columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS segment_rules_row[] RETURN ARRAY(SELECT r FROM segment_rules(source, label, columns, options) r);
CREATE FUNCTION wrong(rules segment_rules_row[]) RETURNS float8 RETURN (SELECT round(sum(n * (1 - purity))) FROM unnest(rules));
CREATE FUNCTION spelt(rules segment_rules_row[]) RETURNS text RETURN (SELECT string_agg(label || ': ' || rule, '; ') FROM unnest(rules));

CREATE TABLE t AS
SELECT *, nullif(kmeans(ROW(spend, day, plan, active), 5) OVER (), CASE WHEN id % 97 = 0 THEN id % 5 + 1 END) AS segment
FROM (SELECT i AS id, CASE WHEN i % 7 > 0 THEN exp(bell(i, 1)) END AS spend, date '2024-01-01' + (700 * noise(i, 2))::int AS day,
             CASE WHEN i % 11 > 0 THEN 'p' || floor(6 * noise(i, 3)) END AS plan, CASE WHEN i % 13 > 0 THEN noise(i, 4) < 0.4 END AS active,
             i % 3 * noise(i, 5) AS w
      FROM generate_series(1, 3000) i) s;
\set columns '''{spend, day, plan, active}'''
\set others '''TABLE t UNION ALL SELECT 0, spend, day, plan, active, 0, 0 FROM unnest(''''{NULL, NaN, -inf, 0.5, 2}''''::float8[]) spend, unnest(''''{NULL, infinity, -infinity, 2024-06-01, 2025-06-01}''''::date[]) day, unnest(''''{NULL, unseen, p0, p3}''''::text[]) plan, unnest(''''{NULL, t, f}''''::boolean[]) active'''

SELECT is(ARRAY(SELECT faults_of(rules_of('t', 'segment', :columns, jsonb_build_object('max_rules', most)), 't', 'segment', :others)), '{}',
          most || ' rules part all possible rows, and are counted right')
FROM unnest(ARRAY[5, 10, 60]) most;
SELECT is(ARRAY(SELECT faults_of(rules_of('t', 'segment', :columns, '{"weight": "w"}'), 't', 'segment', :others, 'w')), '{}', 'by weight too');
SELECT is(cardinality(rules_of('t', 'segment', :columns)), 10, 'by default there are twice as many rules as labels');
SELECT is(rules_of('SELECT * FROM t ORDER BY noise(id, 9)', 'segment', :columns, '{"weight": "w"}'),
          rules_of('t', 'segment', :columns, '{"weight": "w"}'), 'the order of the rows does not matter');

-- Labels whose rules are known.
CREATE TABLE grid AS SELECT x, y, (x * 7 + y * 3) % 5 AS z FROM generate_series(0, 59) x, generate_series(0, 59) y;
SELECT is(spelt(rules_of('SELECT x * 1.01 AS x, y, z, x > 19 AS segment FROM grid')),
          'false: x < 20; true: (x >= 20 OR x IS NULL)', 'one round threshold, and no rule to spare');
SELECT is(wrong(rules_of('SELECT *, (x < 30) = (y < 30) AS segment FROM grid')), 0::float8, 'a chessboard, where no first split gains anything');
SELECT is(spelt(rules_of('SELECT nullif(z, 1) AS z, x, z = 1 AS segment FROM grid')), 'false: z IS NOT NULL; true: z IS NULL', 'NULL as the trait');
SELECT is(spelt(rules_of($$SELECT 'z' || z AS z, x, z IN (1, 3) AS segment FROM grid$$)),
          $$false: (z NOT IN ('z1', 'z3') OR z IS NULL); true: z IN ('z1', 'z3')$$, 'the shorter list of levels');
SELECT is(spelt(rules_of('SELECT z, x, z IN (1, 3) AS segment FROM grid', options => '{"categorical": "z"}')),
          'false: (z NOT IN (1, 3) OR z IS NULL); true: z IN (1, 3)', 'codes as levels');
SELECT is(spelt(rules_of('SELECT z = 0 AS flag, z = 0 AS segment FROM grid')), 'false: flag IS NOT TRUE; true: flag', 'a boolean');
SELECT is(spelt(rules_of('SELECT x, 7 AS segment FROM grid')), '7: true', 'one label');
SELECT is(spelt(rules_of('SELECT 1 AS x, z = 0 AS segment FROM grid')), 'false: true; true: false', 'a label that nothing tells apart');
SELECT is(rules_of('SELECT x, z AS segment FROM grid WHERE false'), '{}', 'no rows');

CREATE TABLE lopsided AS SELECT x, y, CASE WHEN x BETWEEN 20 AND 24 AND (x + y) % 4 = 0 THEN 'rare' WHEN x + y < 60 THEN 'low' ELSE 'high' END AS segment FROM grid;
SELECT ok(bool_and(coverage > 0) AND count(DISTINCT label) = 3 AND count(*) <= most, 'a label that is nowhere the commonest gets one of ' || most || ' rules')
FROM unnest(ARRAY[3, 6]) most, segment_rules('lopsided', options => jsonb_build_object('max_rules', most)) GROUP BY most ORDER BY most;

CREATE TABLE boxed AS SELECT x, y, CASE WHEN x BETWEEN 44 AND 45 AND y BETWEEN 44 AND 45 THEN 9 ELSE x / 30 END AS segment
FROM generate_series(0, 89) x, generate_series(0, 89) y;
SELECT results_eq($$SELECT label, rule FROM segment_rules('boxed', options => '{"max_rules": 4}')$$,
                  $$VALUES ('0', 'x < 30'), ('1', '(x >= 30 AND x < 60 OR x IS NULL)'), ('2', 'x >= 60'), ('9', 'false')$$,
                  'but not where its rule would take hundreds of other rows for its four');
SELECT is(array_agg(coverage), '{1}', 'it has one among more rules') FROM segment_rules('boxed') WHERE label = '9';

-- Each type: the last values have one label and the others another, so the rules must part two values that lie close.
CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
CREATE DOMAIN known_grade AS grade;
CREATE TABLE typed_rules (type text, name text, rules segment_rules_row[]);
CREATE FUNCTION make_typed(type text, low text[], high text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    name text := 'typed_' || (SELECT count(*) FROM typed_rules);
BEGIN
    EXECUTE format('CREATE TABLE %I AS SELECT v::%s AS "Odd ""name"" --", v = ANY ($2) AS segment FROM unnest($1 || $2) v', name, type) USING low, high;
    INSERT INTO typed_rules VALUES (type, name, rules_of(name));
    EXECUTE format('INSERT INTO %I DEFAULT VALUES', name);
END
$$;
SELECT count(make_typed(type, low::text[], high::text[])) AS made FROM (VALUES
    ('real', '{0.1}', '{0.10000001, NaN}'),
    ('float8', '{-inf, 1e308}', '{inf, NaN}'),
    ('float8', '{-1e-320, 0}', '{5e-324, 1}'),
    ('bigint', '{9007199254740992, 9007199254741999}', '{9007199254742000, 9223372036854775807}'),
    ('numeric', '{0.99999999999999999999999, -1e400}', '{1, 1e400, NaN}'),
    ('money', '{-1, 12.49}', '{12.50}'),
    ('date', '{-infinity, 2024-02-02}', '{2024-02-03, infinity}'),
    ('date', '{"0044-03-15 BC"}', '{"0044-03-17 BC", 5000000-01-01}'),
    ('date', '{2024-02-02}', '{infinity}'),
    ('timestamp', '{"2024-02-02 23:59:59.999999"}', '{2024-02-03}'),
    ('timestamptz', '{"9999-02-03 04:05:06.0069+05"}', '{"9999-02-03 04:05:06.007+05", infinity}'),
    ('interval', '{"1 year"}', '{"361 days", "170000000 years"}'),
    ('interval', '{"-1 day -2 hours"}', '{"-25 hours"}'),
    ('time', '{00:00, 23:59:59.9999}', '{24:00}'),
    ('timetz', '{12:00+05}', '{07:00:01+00, 01:00+02}'),
    ('int[]', '{"{1, 1}", "[2:3]={1, 9}"}', '{"{1, 2}", "[0:2]={0, 0, 2}"}'),
    ('text', '{a, b, c, d, e}', ARRAY['it''s', E'back\\slash', '''); DROP TABLE t; --', '']::text),
    ('char(3)', '{a, b}', '{"c "}'),
    ('known_grade', '{low, high}', '{mid}')) cases (type, low, high) \gset

SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL IntervalStyle = sql_standard;
SET LOCAL TimeZone = 'Pacific/Chatham';
SET LOCAL extra_float_digits = -10;
SET LOCAL standard_conforming_strings = off;
SET LOCAL escape_string_warning = off;
SELECT ok(wrong(rules) = 0 AND rules = rules_of(name) AND NOT EXISTS (SELECT faults_of(rules, name, 'segment', 'TABLE ' || name)),
          type || ': ' || replace((rules[2]).rule, '"Odd ""name"" --"', 'x'))
FROM typed_rules;
RESET DateStyle;
RESET IntervalStyle;
RESET TimeZone;
RESET extra_float_digits;
RESET standard_conforming_strings;

-- More rows than the search sees.  Half of them are one row, and one label has five.
CREATE TABLE large AS
SELECT a, b, c, CASE WHEN c > 99.99 THEN 'top' WHEN a >= 137.52 THEN 'high' WHEN b < 3.1 THEN 'low' ELSE 'rest' END AS tier, (a + 20 * b)::int / 150 AS slant
FROM (SELECT i % 2 * 200 * noise(i, 1) AS a, i % 2 * 10 * noise(i, 2) AS b, i % 2 * 100 * noise(i, 3) AS c FROM generate_series(1, 100000) i) s;
CREATE TABLE found AS SELECT label, rules_of('large', label, '{a, b, c}') AS rules FROM unnest('{tier, slant}'::text[]) label;
SELECT is((wrong(rules), cardinality(rules)), (0::float8, 4), 'thresholds are exact on rows outside the sample') FROM found WHERE label = 'tier';
SELECT is(ARRAY(SELECT faults_of(rules, 'large', label, 'TABLE large')), '{}', label || ' is counted on all the rows') FROM found;
SELECT is(rules_of('SELECT * FROM large ORDER BY c', label, '{a, b, c}'), rules, label || ' does not depend on their order') FROM found;
SET LOCAL cluster.max_memory = '2MB';
SELECT is(ARRAY(SELECT faults_of(rules_of('large', 'slant', '{a, b}', '{"weight": "c"}'), 'large', 'slant', 'TABLE large', 'c')), '{}', 'in little memory');
SELECT is(sum(n), 6000::numeric, 'also where even the least sample leaves no room for all the rows near a threshold')
FROM segment_rules('SELECT i % 7 < 3 AS segment, array_fill(i % 7 + noise(i, 1), ''{80}'') AS v FROM generate_series(1, 6000) i');
RESET cluster.max_memory;

SELECT alike(error_of('SELECT segment_rules(' || arguments || ')'), wanted, arguments) FROM (VALUES
    ($$'t', options => '{"max_rules": 4}'$$, '22023: "max_rules" is 4, but there are 5 labels%'),
    ($$'t', options => '{"max_rules": 501}'$$, '22023: %max_rules%500%'),
    ($$'t', options => '{"categorical": "day"}'$$, '22023: the option "categorical" cannot be used here%"day"%'),
    ($$'t', 'id'$$, '54000: label column "id" has more than 250 different values%')) cases (arguments, wanted);

SELECT * FROM finish();
ROLLBACK;
