\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- At a radius of 1, only 1, 2 and 11 have three rows near them.
CREATE TABLE line (id, x) AS VALUES (1, 0), (2, 1), (3, 2), (4, 3), (5, 10), (6, 11), (7, 12), (8, 20), (9, NULL);
SELECT results_eq($$SELECT cluster, is_core FROM dbscan_labels('line', 'id', 1, 3) ORDER BY id$$,
                  $$VALUES (1, false), (1, true), (1, true), (1, false), (2, false), (2, true), (2, false), (0, false), (NULL, NULL)$$,
                  'core rows, border rows, noise and NULL');
SELECT is(array_agg(label ORDER BY id), '{1,1,1,1,2,2,2,0,NULL}', 'the window agrees, and scales nothing')
FROM (SELECT id, dbscan(ROW(x), 1, 3) OVER () AS label FROM line) l;
SELECT is(array_agg(label ORDER BY x), '{2,2,2,2,2,1,1,1,1,1,1}', 'a border row goes to its nearest core row, not to the larger cluster')
FROM (SELECT x, dbscan(x, 10, 4) OVER () AS label FROM unnest('{-6,-4,-2,0,9,19,21,22,23,24,25}'::int[]) x) l;
SELECT is(array_agg(label ORDER BY x), '{1,1,0}', 'the radius is inclusive, even where its square rounds down')
FROM (SELECT x, dbscan(ARRAY[x, x, x], sqrt(3), 2) OVER () AS label FROM unnest('{0,1,9}'::int[]) x) l;
SELECT is(array_agg(label ORDER BY x), '{1,1,1,0,0}', 'fractions of weight add up, and a weight of 0 is only labelled')
FROM (SELECT x, dbscan(x, 1, 1, weight => w) OVER () AS label FROM (VALUES (0, 0.7), (1, 0.3), (2, 0), (3, 0), (9, 0.9)) v(x, w)) l;
SELECT is(array_agg(label ORDER BY id), '{1,1,1,2,2,0}', 'cosine takes a radius of 1 - cos, at any length')
FROM (SELECT id, dbscan(ARRAY[size * cosd(angle), size * sind(angle)], 1 - cosd(10.1), 2, '{"metric": "cosine"}') OVER () AS label
      FROM (VALUES (1, 0, 1), (2, 10, 50), (3, 20, 0.1), (4, 90, 1), (5, 100, 9), (6, 111, 1)) v(id, angle, size)) l;
SELECT is(array_agg(label ORDER BY x, plan), '{1,2,1,2,0}', 'two levels of a category are 1 apart')
FROM (SELECT *, dbscan(ROW(x, plan), 0.9, 2, weight => 1 + (plan = 'a')::int / 2.0) OVER () AS label
      FROM (VALUES (0, 'a'), (0, 'b'), (0.5, 'a'), (0.5, 'b'), (0.5, 'c')) v(x, plan)) l;

-- The gaps are 1, 1, 2, 16, 1, 1 and 38. So 60 leaves at 38, the rest split at 16, and 4 leaves its cluster at 2.
CREATE TABLE gaps AS SELECT x AS id, x FROM unnest('{0, 1, 2, 4, 20, 21, 22, 60}'::int[]) x;
SELECT results_eq($$SELECT cluster, strength, outlier_score FROM hdbscan_labels('gaps', 'id', 3, NULL, '{"min_rows": 1, "scale": "none"}') ORDER BY id::int$$,
                  $$VALUES (1, 1::float8, 0::float8), (1, 1, 0), (1, 1, 0), (1, 0.5, 0.5), (2, 1, 0), (2, 1, 0), (2, 1, 0), (0, 0, 1 - 1 / 38::float8)$$,
                  'strengths and outlier scores');
SELECT is(array_agg(label ORDER BY x), '{1,1,1,0,2,2,2}', 'edges of equal length go at once, so a row halfway is in neither cluster')
FROM (SELECT x, hdbscan(x, 3, '{"min_rows": 1}') OVER () AS label FROM unnest('{0,1,2,7,12,13,14}'::int[]) x) l;

-- Two rings, one inside the other, and a few rows between and around them.
CREATE TABLE rings AS
SELECT i AS id, ring, (4 * ring + 0.1 * bell(i, 1)) * cosd(360 * noise(i, 2)) AS x, (4 * ring + 0.1 * bell(i, 1)) * sind(360 * noise(i, 2)) AS y
FROM generate_series(1, 3000) i, LATERAL (SELECT CASE WHEN i % 3 = 0 THEN 1 ELSE 2 END AS ring) r
UNION ALL VALUES (-1, 0, 30, 30), (-2, 0, -25, 0), (-3, 0, 0, 40);
SELECT is_empty($$SELECT * FROM hdbscan_labels('rings', 'id', columns => '{x, y}') l JOIN rings r ON r.id::text = l.id WHERE cluster <> (3 - ring) % 3$$,
                'HDBSCAN finds the rings, the larger first');
SELECT is_empty($$SELECT * FROM dbscan_labels('rings', 'id', 0.6, 5, '{x, y}') l JOIN rings r ON r.id::text = l.id WHERE cluster <> (3 - ring) % 3$$,
                'so does DBSCAN');
SELECT ok(avg((cluster = 0)::int) BETWEEN 0.001 AND 0.1, 'the suggested radius leaves a little noise')
FROM dbscan_labels('rings', 'id', dbscan_radius('rings', 20, '{x, y}'), 20, '{x, y}');
SELECT is(dbscan_radius('SELECT 7 * i AS x FROM generate_series(1, 1000) i', 3, '{x}'), 7::float8, 'on a grid it is the step');
SELECT is(dbscan_radius('SELECT x % 3 * 4 AS x FROM generate_series(1, 99) x'), 2::float8, 'it keeps piles of equal rows apart');
SELECT results_eq($$SELECT id, cluster FROM hdbscan_labels('SELECT id, x, y FROM rings UNION ALL SELECT 0, 1e5, 0', 'id') ORDER BY outlier_score DESC LIMIT 1$$,
                  $$VALUES ('0', 0)$$, 'no cap hides a far value');

CREATE TABLE found AS SELECT x, y, hdbscan(ROW(x, y)) OVER () AS cluster FROM rings;
SELECT results_eq($$SELECT DISTINCT label, n FROM segment_profile('found', 'cluster') ORDER BY 1$$,
                  $$VALUES ('0', 3::bigint), ('1', 2000), ('2', 1000)$$, 'a profile has noise as a label');
SELECT ok(sum(n * purity) / sum(n) > 0.99, 'rules can box the inner ring in') FROM segment_rules('found', 'cluster', NULL, '{"max_rules": 12}');
SELECT is(regexp_count(substring(segment_plot('found', 'cluster') FROM '<g class="noise"[^>]*>((?:[^/]|/>)*)</g>'), '<circle'), 3, 'a plot draws noise grey');
SELECT unalike(segment_plot('SELECT x, y, cluster AS tier FROM found', 'tier'), '%"noise"%', 'but not the 0 of another column');

-- Ties, equal rows, a category, missing values and weights.
SET LOCAL client_min_messages = warning;
CREATE TABLE t AS
SELECT i AS id, i % 3 AS region, round(4 * bell(i, 1) + 30 * (i % 4)) AS x, round(4 * bell(i, 2)) AS y,
       nullif('plan ' || floor(20 * noise(i, 3) ^ 2), 'plan 5') AS plan, floor(4 * noise(i, 4))::int AS w
FROM generate_series(1, 1500) i;
SELECT set_eq($$SELECT id::int FROM dbscan_labels('t', 'id', 2, 12, '{x, y}', '{"weight": "w"}') WHERE is_core$$,
              $$SELECT a.id FROM t a JOIN t b ON (a.x - b.x) ^ 2 + (a.y - b.y) ^ 2 <= 4 WHERE a.w > 0 GROUP BY a.id HAVING sum(b.w) >= 12$$,
              'the core rows are those that a join counts');
CREATE FUNCTION labels(source text, weight text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT (id, dbscan(ROW(x, y, plan), 2, 12, weight => %1$s) OVER (), hdbscan(ROW(x, y, plan), 20, weight => %1$s) OVER ())::text FROM (%2$s) s',
                                weight, source);
END
$$;
SET cluster.threads = 1;
CREATE TABLE expected AS SELECT * FROM labels('TABLE t', 'w');
SET cluster.threads = 3;
SELECT set_eq($$SELECT * FROM labels('TABLE t ORDER BY noise(id, 9)', 'w')$$, 'TABLE expected', 'any order, and any number of threads');
SELECT set_eq($$SELECT * FROM labels('SELECT t.* FROM t, generate_series(1, w)', '1')$$,
              $$SELECT * FROM labels('SELECT * FROM t WHERE w > 0', 'w')$$, 'a whole weight is a repeated row');
SELECT set_eq($$SELECT * FROM labels('SELECT * FROM t WHERE w > 0', 'w') EXCEPT TABLE expected$$, 'TABLE expected LIMIT 0', 'a weight of 0 changes no other row');
SELECT set_eq($$SELECT id, dbscan(ROW(x, y), 1 + region, 5) OVER (PARTITION BY region) FROM t$$,
              $$SELECT id::int, cluster FROM generate_series(0, 2) r, dbscan_labels('SELECT id, x, y FROM t WHERE region = ' || r, 'id', 1 + r)$$,
              'each partition has its own radius');
SELECT is(count(*), 0::bigint, 'no rows give none') FROM hdbscan_labels('TABLE t LIMIT 0', 'id');
SELECT is(dbscan_radius('TABLE t LIMIT 0'), NULL, 'and no radius');
SELECT is(array_agg(cluster), '{NULL}', 'no values give NULL') FROM dbscan_labels('SELECT 1 AS id, NULL::int AS x', 'id', 1);

SET cluster.max_memory = '40MB';
SELECT is((min(label), max(label))::text, '(1,1)', 'memory is linear at a radius that covers everything')
FROM (SELECT dbscan(ARRAY[i % 500, i / 500], 1e300) OVER () AS label FROM generate_series(1, 200000) i) l;
SELECT is((min(label), max(label))::text, '(1,2)', 'and with many equal rows')
FROM (SELECT hdbscan(ARRAY[i % 2, 0]) OVER () AS label FROM generate_series(1, 200000) i) l;
SET cluster.max_memory = '8MB';
SELECT matches(error_of('SELECT hdbscan(ARRAY[i, -i]) OVER () FROM generate_series(1, 100000) i'), '^53400: .* each region apart', 'the limit holds');
RESET cluster.max_memory;

SELECT error_of(call) FROM (VALUES
    ('SELECT dbscan(x, 0) OVER () FROM t'),
    ('SELECT dbscan(x, NULL) OVER () FROM t'),
    ($$SELECT dbscan_labels('t', 'id', 'nan')$$),
    ($$SELECT dbscan_labels('t', 'id', 'infinity')$$),
    ('SELECT dbscan(x, 1, 0) OVER () FROM t'),
    ($$SELECT dbscan_radius('t', NULL)$$),
    ('SELECT hdbscan(x, 1) OVER () FROM t'),
    ('SELECT dbscan(x, id) OVER () FROM t'),
    ('SELECT dbscan(x, 1, id) OVER () FROM t'),
    ('SELECT hdbscan(x, id + 1) OVER () FROM t'),
    ($$SELECT hdbscan(x, 5, '{"min_rows": 0}') OVER () FROM t$$),
    ($$SELECT hdbscan(x, 5, '{"min_row": 3}') OVER () FROM t$$)) calls(call);

-- What to try, when the result is of no use. The notice comes once for a call.
SET LOCAL client_min_messages = notice;
CREATE VIEW grid AS SELECT 10 * (i % 30) AS x, 10 * (i / 30) AS y FROM generate_series(0, 899) i;
SELECT DISTINCT dbscan(ROW(x, y), 1, 3) OVER (PARTITION BY x < 150) FROM grid;
SELECT DISTINCT dbscan(ROW(x, y), 500, 3) OVER () FROM grid;
SELECT DISTINCT dbscan(ROW(x, y), 10, 3) OVER () FROM grid;
SELECT DISTINCT dbscan(ROW(x, y), 10, 2147483647) OVER () FROM grid;
SELECT DISTINCT hdbscan(ROW(x, y)) OVER () FROM grid;
SELECT DISTINCT hdbscan(ROW(x, y), 1000) OVER () FROM grid;
SELECT DISTINCT hdbscan(ROW(x, y), 5, '{"min_rows": 1000}') OVER () FROM grid;
SELECT dbscan_radius('TABLE grid LIMIT 3') IS NULL;

SELECT * FROM finish();
ROLLBACK;
