\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET LOCAL client_min_messages = warning;

CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
CREATE TABLE t AS
SELECT i AS id, CASE WHEN i % 50 > 0 THEN i % 4 * (i % 3) END AS segment,
       CASE WHEN i % 7 > 0 THEN exp(i % 4 + bell(i, 1)) END AS spend, bell(i, 2) AS signed, i % 5 AS visits, 1e9 + noise(i, 3) AS far,
       round(noise(i, 4)::numeric, 2) AS price, CASE WHEN i % 9 > 0 THEN 'p' || i % 3 END AS plan, noise(i, 5) < i % 4 / 4.0 AS churned,
       date '2024-01-01' + (300 * noise(i, 6))::int AS day, i % 4 AS w
FROM generate_series(1, 6001) i;

-- The profile of the numbers and of the levels, by PostgreSQL's own aggregates.
CREATE FUNCTION naive_profile(source text) RETURNS SETOF segment_profile_row LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        WITH long AS (
            SELECT segment, feature, level, value FROM %s, LATERAL (VALUES
                ('spend', NULL, spend), ('signed', NULL, signed), ('visits', NULL, visits), ('far', NULL, far), ('price', NULL, price),
                ('plan', 'p0', (plan = 'p0')::int), ('plan', 'p1', (plan = 'p1')::int), ('plan', 'p2', (plan = 'p2')::int),
                ('churned', 'true', churned::int), ('churned', 'false', (NOT churned)::int)) v (feature, level, value)
            WHERE segment IS NOT NULL),
        overall AS (SELECT feature, level, avg(value) AS mean, stddev(value) AS deviation, sum(value) AS total,
                           var_pop(value) * count(value) AS squares FROM long GROUP BY 1, 2),
        own AS (SELECT segment, feature, level, count(*) AS n, avg((value IS NULL)::int) AS missing, avg(value) AS mean, stddev(value) AS deviation,
                       percentile_cont(0.5) WITHIN GROUP (ORDER BY value) AS median, sum(value) AS total, var_pop(value) * count(value) AS squares
                FROM long GROUP BY 1, 2, 3)
        SELECT segment::text, own.feature, own.level, n, missing::float8, own.mean, CASE WHEN own.level IS NULL THEN median END, own.deviation,
               a.mean, (own.mean - a.mean) / a.deviation, own.mean / a.mean, coalesce(own.total, 0) / a.total,
               1 - sum(own.squares) OVER (PARTITION BY own.feature) / (SELECT sum(squares) FROM overall WHERE feature = own.feature)
        FROM own JOIN overall a ON a.feature = own.feature AND a.level IS NOT DISTINCT FROM own.level$query$, source);
END
$$;

-- The rows on which two profiles differ.  A float8 sum of the column "far" keeps only a few digits of its spread.
CREATE FUNCTION differences(options jsonb, naive_source text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat(a, ' / ', b)
    FROM segment_profile('t', 'segment', '{spend, signed, visits, far, price, plan, churned}', options) a
    FULL JOIN naive_profile(naive_source) b ON (a.label, a.feature, coalesce(a.level, '')) = (b.label, b.feature, coalesce(b.level, ''))
    WHERE a.label IS NULL OR b.label IS NULL OR (a.n <> b.n AND options = '{}') OR NOT near(a.median, b.median, 1e-15)
       OR NOT (near(a.missing, b.missing) AND near(a.mean, b.mean) AND near(a.overall_mean, b.overall_mean) AND near(a.lift, b.lift)
               AND near(a.share_of_total, b.share_of_total))
       OR EXISTS (SELECT FROM unnest(ARRAY[a.stddev, a.z, a.importance], ARRAY[b.stddev, b.z, b.importance]) v (ours, theirs)
                  WHERE NOT CASE a.feature WHEN 'far' THEN abs(ours - theirs) < 1e-4 ELSE near(ours, theirs) END)
$$;

SELECT is_empty($$SELECT differences('{}', 't')$$, 'every figure is that of a GROUP BY');
SELECT is_empty($$SELECT differences('{"weight": "w"}', 't, generate_series(1, w)')$$, 'whole weights are repeated rows');

CREATE FUNCTION profile_text(source text, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT string_agg(p::text, E'\n') FROM segment_profile(source, options => options) p);
CREATE TABLE roomy AS SELECT profile_text('t') AS plain, profile_text('t', '{"weight": "spend"}') AS weighted;
SELECT is(profile_text('SELECT * FROM t ORDER BY noise(id, 9)'), plain, 'no bit depends on the order') FROM roomy;
SELECT is(profile_text('SELECT * FROM t ORDER BY spend DESC', '{"weight": "spend"}'), weighted, 'nor with fractional weights') FROM roomy;
SET LOCAL cluster.max_memory = '1MB';
SELECT is(profile_text('t'), plain, 'nor on whether the rows fit in memory') FROM roomy;
SELECT results_eq(
    $$SELECT n, median FROM segment_profile('SELECT i % 2 AS segment, i AS x FROM generate_series(1, 300000) i', columns => '{x}')$$,
    'VALUES (150000::bigint, 150001::float8), (150000, 150000)', 'medians are exact past the memory limit');
RESET cluster.max_memory;

SELECT results_eq(
    $$SELECT feature, median FROM segment_profile('SELECT 1 AS segment, * FROM (VALUES (-1e100, 0, 5), (-1e-300, 0, NULL), (1e-300, 1, NULL), (1e100, 1, NULL)) v (a, b, c)')$$,
    $$VALUES ('a', 0::float8), ('b', 0.5), ('c', 5)$$, 'a median lies between the middle values');
SELECT results_eq(
    $$SELECT mean, median, lift FROM segment_profile('SELECT 1 AS segment, unnest(''{23:40, 00:10, 00:40}''::time[]) AS at') p
      WHERE near(p.z, 0)$$, 'VALUES (600::float8, 600::float8, NULL::float8)', 'times of day go round midnight');
SELECT results_eq($$SELECT label, mean, lift, share_of_total FROM segment_profile('t', 'churned', '{day}')$$,
                  $$SELECT churned::text, sum(extract(epoch FROM day))::float8 / count(*), NULL::float8, NULL::float8 FROM t GROUP BY churned ORDER BY churned$$,
                  'a date has a mean, but no lift and no total');
SELECT results_eq(
    $$SELECT label, feature, missing, mean, share_of_total
      FROM segment_profile('SELECT * FROM (VALUES (1, NULL, NULL::text), (2, ARRAY[3, 4], NULL)) v (segment, v, nothing)')$$,
    $$VALUES ('1', 'v[1]', 1::float8, NULL::float8, 0::float8), ('1', 'v[2]', 1, NULL, 0), ('1', 'nothing', 1, NULL, NULL),
             ('2', 'v[1]', 0, 3, 1), ('2', 'v[2]', 0, 4, 1), ('2', 'nothing', 1, NULL, NULL)$$, 'arrays, and columns with no value');
SELECT results_eq($$SELECT level FROM segment_profile('t', 'churned', '{visits}', '{"categorical": "visits"}') WHERE label = 'true'$$,
                  ARRAY['0', '1', '2', '3', '4'], 'codes as categories');

CREATE FUNCTION labels_of(labels text) RETURNS text
RETURN (SELECT string_agg(label || ':' || n, ' ') FROM segment_profile(format('SELECT unnest(%s) AS segment, 1 AS x', labels)));
SELECT is(labels_of(labels), wanted, labels) FROM (VALUES
    ('ARRAY[10, 9, NULL, 10]', '9:1 10:2'),
    ('ARRAY[1.00, 1.0, 2]', '1.0:2 2:1'),
    ('ARRAY[1.0, 1.00, 2]', '1.0:2 2:1'),
    ($$'{high, low, high}'::grade[]$$, 'low:1 high:2'),
    ($$'{b, a, "a "}'::char(3)[]$$, 'a:2 b:1'),
    ($$'{"[1,3)", "[1,2]"}'::int4range[]$$, '[1,3):2'),
    ($$'{NaN, 0, -0}'::float8[]$$, '-0:2 NaN:1'),
    ('ARRAY[NULL::int]', NULL)) cases (labels, wanted);

CREATE TABLE dirty AS
SELECT i AS id, 'c' || i AS name, md5(i::text)::uuid AS token, '{}'::jsonb AS extra, i % 500 || '.5' AS amount, i % 3 AS segment,
       'r' || i % 2 AS region, time '10:00' + i % 3 * interval '1 hour' AS at, i % 3 * 10 AS x
FROM generate_series(1, 12000) i;
SELECT results_eq(format($$SELECT feature, level, round(mean::numeric, 1) FROM segment_profile('SELECT * FROM dirty LIMIT %s') WHERE label = '1'$$, n),
                  $$VALUES ('region', 'r0', 0.5), ('region', 'r1', 0.5), ('at', NULL, 39600), ('x', NULL, 10)$$,
                  'ids, numbers as text and other types are left out of ' || n || ' rows')
FROM unnest(ARRAY[600, 12000]) n;
SELECT is(count(*), 3::bigint, 'an id that is named is used') FROM segment_profile('dirty', columns => '{id}');

SELECT alike(error_of('SELECT segment_profile(' || arguments || ')'), wanted, arguments) FROM (VALUES
    ($$'t', 'segmnt'$$, '42703: label column "segmnt" does not exist%segment%'),
    ($$'t', NULL$$, '22004: label must not be NULL'),
    ($$'dirty', 'id'$$, '54000: label column "id" has more than 10000 different values%'),
    ($$'SELECT point(1, 2) AS segment, 1 AS x'$$, '42883: labels of type point cannot be compared%'),
    ($$'SELECT segment, name FROM dirty'$$, '22023: there is no column to explain the labels by%'),
    ($$'dirty', columns => '{amount}'$$, '42804: column "amount" holds numbers stored as text%'),
    ($$'dirty', columns => '{name}'$$, '22023: column "name" looks like an id%'),
    ($$'dirty', columns => '{extra}'$$, '42804: column "extra" has type jsonb%'),
    ($$'t', options => '{"scale": "log"}'$$, '22023: the option "scale" cannot be used here%')) cases (arguments, wanted);

SELECT * FROM finish();
ROLLBACK;
