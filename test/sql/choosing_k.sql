\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE FUNCTION advice(source text, max_k integer DEFAULT 8, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT string_agg(k || ' ' || verdict, ', ') FROM kmeans_elbow(source, max_k, NULL, options) WHERE suggested);

CREATE FUNCTION verdict_on(source text, options jsonb DEFAULT '{}') RETURNS text
RETURN split_part(advice(source, 8, options), ' ', 2);

-- Eight telecom customers. The last three scores are scikit-learn's.
CREATE TABLE calls (international, local) AS
VALUES (2, 2), (1, 2), (1, 3), (3, 2), (4, 5), (4, 4), (5, 5), (6, 5);
CREATE TABLE swept AS SELECT * FROM kmeans_elbow('calls', 20, '{international, local}', '{"scale": "none"}');

SELECT is(array_agg(k ORDER BY k), '{1,2,3,4,5,6,7,8}', 'too few rows shorten the sweep') FROM swept;
SELECT results_eq($$SELECT sse, explained, intra_inter_ratio, silhouette, calinski_harabasz, davies_bouldin FROM swept WHERE k = 1$$,
                  $$VALUES (37.5::float8, 0::float8, NULL::float8, NULL::float8, NULL::float8, NULL::float8)$$,
                  'one cluster has nothing to be compared with');
SELECT ok(near(sse, 7) AND near(explained, 1 - 7 / 37.5) AND near(intra_inter_ratio, mean_distance / sqrt(15.25)),
          'the SSE and the ratios of two'),
       ok(near(silhouette, 0.6288888424368524) AND near(calinski_harabasz, 26.142857142857142)
          AND near(davies_bouldin, 0.44550917066674484), 'their scores'),
       ok(suggested, 'and two is the suggestion')
FROM swept WHERE k = 2;
SELECT results_eq($$SELECT sse, silhouette, calinski_harabasz, davies_bouldin FROM swept WHERE k = 8$$,
                  $$VALUES (0::float8, 0::float8, NULL::float8, 0::float8)$$, 'a cluster for each row');
SELECT is(array_agg(curve ORDER BY k), ARRAY[repeat('#', 40), '#######', '#', ''], 'bars follow the SSE')
FROM swept WHERE k IN (1, 2, 7, 8);
SELECT is(array_agg(k), '{2}', 'only the suggestion has a verdict') FROM swept WHERE verdict IS NOT NULL;

-- Every column, against the other functions and plain SQL.
CREATE TABLE blobs AS
SELECT 8 * (i % 4 / 2) + bell(i, 1) AS x, 8 * (i % 2) + bell(i, 2) AS y FROM generate_series(1, 600) i;
CREATE TABLE mixed AS
SELECT nullif(round(x), 1) AS x, y, CASE WHEN y > 5 THEN 'north' WHEN y > 0 THEN 'south' END AS region FROM blobs;

SELECT ok(bool_and(sse = (kmeans_summary(model)).sse AND explained = (kmeans_summary(model)).explained
                   AND k = (kmeans_summary(model)).k), 'each row carries its model'),
       ok(bool_and(near(mean_distance, (SELECT avg(kmeans_distance(model, m)) FROM mixed m))), 'its mean distance'),
       ok(bool_and(near(silhouette, (SELECT avg(s) FROM (SELECT silhouette(m, kmeans_predict(model, m)) OVER () AS s
                                                         FROM mixed m) scored))), 'its exact silhouette'),
       ok(bool_and(sse < before), 'and the curve falls')
FROM (SELECT *, lag(sse) OVER (ORDER BY k) AS before FROM kmeans_elbow('mixed', 6)) steps;
SELECT ok(bool_and(near(mean_distance, (SELECT avg(kmeans_distance(model, b)) FROM blobs b))), 'the mean cosine distance')
FROM kmeans_elbow('blobs', 3, NULL, '{"metric": "cosine"}');
SELECT ok(near(sse, (kmeans_summary(kmeans_fit('blobs', 4))).sse), 'the optimum that a fit finds')
FROM kmeans_elbow('blobs', 6) WHERE k = 4;
SELECT results_eq($$SELECT e::text FROM kmeans_elbow('mixed', 5) e$$,
                  $$SELECT e::text FROM kmeans_elbow('SELECT * FROM mixed ORDER BY y DESC', 5) e$$, 'any row order');

CREATE TABLE rounded AS SELECT round(x) AS x, round(y) AS y FROM blobs;
SELECT ok(near(a.sse, b.sse) AND near(a.silhouette, b.silhouette) AND near(a.calinski_harabasz, b.calinski_harabasz)
          AND near(a.davies_bouldin, b.davies_bouldin) AND a.verdict = b.verdict, 'weights stand for repeated rows')
FROM kmeans_elbow('rounded', 4) a
JOIN kmeans_elbow('SELECT x, y, count(*) AS n FROM rounded GROUP BY 1, 2', 4, NULL, '{"weight": "n"}') b USING (k)
WHERE k = 4;

CREATE TABLE many AS SELECT 5 * (i % 3) + bell(i, 1) AS x, 5 * (i % 3 % 2) + bell(i, 2) AS y FROM generate_series(1, 9000) i;
SELECT ok(near(silhouette, (SELECT avg(s) FROM (SELECT silhouette(m, kmeans_predict(model, m)) OVER () AS s FROM many m) scored), 0.03),
          'a sampled silhouette is close'),
       ok(near(sse, (SELECT sum(kmeans_distance(model, m) ^ 2) FROM many m)), 'while the SSE is of every row')
FROM kmeans_elbow('many', 3) WHERE k = 3;

-- Each near row scores 1 less about 1e-6, and the far one, which the sample misses, scores 0.
SET LOCAL client_min_messages = warning;
SELECT is(round(silhouette::numeric, 4), 0.9999, 'a silhouette with one far row in 10,000')
FROM kmeans_elbow('SELECT ARRAY[CASE i WHEN 77 THEN 1e6 ELSE bell(i, 1) END, bell(i, 2)] FROM generate_series(1, 10000) i', 3) WHERE k = 2;
RESET client_min_messages;

-- Clusters are found.
CREATE TABLE ids AS SELECT generate_series(1, 900) AS i;
SELECT is(advice('blobs'), '4 clear', 'four blobs');
SELECT is(advice('blobs', 4), '4 clear', 'at max_k itself');
SELECT is(advice('SELECT x FROM blobs'), '2 clear', 'one feature');
SELECT is(advice('mixed'), '4 clear', 'with a category and missing values');
SELECT is(advice('SELECT *, noise((x * 1e6)::bigint, 3) < 0.5 AS coin FROM blobs', 10), '4 clear', 'with an unrelated flag');
SELECT is(advice('SELECT *, exp(bell((x * 1e6)::bigint, 3)) AS w FROM blobs', 8, '{"weight": "w"}'), '4 clear', 'with weights');
SELECT is(advice('SELECT ARRAY[x - 4, y - 4] FROM blobs', 8, '{"metric": "cosine"}'), '4 clear', 'four directions');
SELECT is(advice('SELECT 10 * (i % 3) AS x, 10 * (i % 3 / 2) AS y FROM ids'), '3 clear', 'three points, repeated');
SELECT is(advice('SELECT ' || string_agg(format('chr(97 + CASE WHEN noise(i, %s) < 0.1 THEN i / 3 ELSE i END %% 3) AS c%1$s', j), ', ')
                 || ' FROM ids'), '3 clear', 'categories that go together')
FROM generate_series(1, 5) j;

-- And none are made up.
SELECT is(verdict_on('SELECT noise(i, 1) x, noise(i, 2) y, noise(i, 3) z FROM ids'), 'none', 'a uniform cube');
SELECT is(verdict_on('SELECT bell(i, 1) x, bell(i, 1) + bell(i, 2) y FROM ids'), 'none', 'one blob');
SELECT is(verdict_on('SELECT ARRAY[exp(bell(i, 1)), exp(bell(i, 2))] FROM ids'), 'none', 'one skewed blob');
SELECT is(verdict_on('SELECT floor(-ln(noise(i, 1))) x, 5 * floor(-2 * ln(noise(i, 2))) y FROM ids'), 'none', 'small counts');
SELECT is(verdict_on('SELECT ceil(5 * noise(i, 1)) AS stars FROM ids'), 'none', 'ratings');
SELECT is(verdict_on('SELECT chr(97 + i % 3) a, chr(97 + i % 4) b, i % 5 < 2 AS c FROM ids'), 'none', 'unrelated categories');
SELECT is(verdict_on('SELECT ARRAY[bell(i, 1), bell(i, 2), bell(i, 3)] FROM ids', '{"metric": "cosine"}'), 'none', 'every direction');

-- Arcs and strokes have gaps on some sides, but each runs on into the next.
CREATE TABLE strokes AS
SELECT i % 2 AS part, i % 3 AS third, noise(i, 1) AS u, 2 * pi() * noise(i, 1) AS t, bell(i, 2) AS dx, bell(i, 3) AS dy, bell(i, 4) AS dz
FROM generate_series(1, 1500) i;
SET LOCAL client_min_messages = warning;
SELECT unalike(advice(format('SELECT ARRAY[%s] FROM strokes', point), 20), '%clear', name || ' are not clear')
FROM (VALUES ('linked rings', '0.6 * (part + cos(t)) + dx / 20, (1 - part) * sin(t) + dy / 20, part * sin(t) + dz / 20'),
             ('pieces of two lines', 'u + dx / 100, 0.4 * part + dy / 100'),
             ('pieces of three lines', 'u + dx / 100, 0.3 * third + dy / 100'),
             ('the strokes of a zigzag', '1.2 * u + dx / 100, abs(4 * u - 2 * round(2 * u)) + dy / 100'),
             ('two blobs and the halves of a line', 'CASE part WHEN 0 THEN 10 * u ELSE 2 + 6 * round(u) END + dx / 3, 5 * part + dy / 3')
     ) shapes (name, point);
RESET client_min_messages;
SELECT is(advice('SELECT ARRAY[5 * part + cos(t) + dx / 20, sin(t) + dy / 20] FROM strokes'), '2 clear', 'but two whole rings are');
SELECT unalike(advice('SELECT ARRAY[part + (1 - 2 * part) * cos(t / 2) + dx / 20, part / 2.0 + (1 - 2 * part) * sin(t / 2) + dy / 20] FROM strokes', 12),
               '%clear', 'two moons get a notice that names hdbscan');

SELECT is(advice('SELECT i % 3 * 9 + bell(i, 1) x, i / 3 % 3 * 9 + bell(i, 2) y FROM ids', 5), '5 weak',
          'nine blobs ask for a larger max_k');
SELECT is(advice('SELECT i % 2 * 9 + bell(i, 1) x FROM ids', 1), '1 weak', 'and so do two');

-- Little or nothing to sweep.
SELECT is_empty($$SELECT * FROM kmeans_elbow('SELECT * FROM blobs WHERE false')$$, 'no rows');
SELECT is(advice('SELECT 1.5 AS x'), '1 none', 'one row');
SELECT is(advice('SELECT 1.5 AS x FROM ids'), '1 none', 'equal rows');
SELECT is(advice('SELECT noise(i, 1) FROM ids', 1), '1 none', 'max_k = 1');
SELECT is(count(*), 8::bigint, 'any max_k will do for a few rows') FROM kmeans_elbow('calls', 2147483647);

SELECT is(error_of($$SELECT kmeans_elbow('blobs', 0)$$), '22023: max_k must be at least 1', 'max_k = 0');
SELECT is(error_of($$SELECT kmeans_elbow('blobs', NULL)$$), '22023: max_k must be at least 1', 'a NULL max_k');
SELECT alike(error_of($$SELECT kmeans_elbow('blobs', 201)$$), '54000: max_k can be at most 200%', 'too long a sweep');
SELECT alike(error_of($$SELECT kmeans_elbow('blobs', 2, NULL, '{"start": [[0, 0], [1, 1]]}')$$),
             '22023: a sweep over k cannot use this "start"%', 'a start');
SELECT alike(error_of($$SELECT kmeans_elbow('blobs', 2, NULL, '{"metric": "manhattan"}')$$),
             '22023: k-means cannot use the manhattan metric%', 'manhattan');

-- min_k. Six clusters lie in two far groups.
CREATE TABLE nested AS
SELECT 4000 * (i % 2) + 5 * (i % 3) + bell(i, 1) AS x, 5 * (i % 3 % 2) + bell(i, 2) AS y FROM generate_series(1, 900) i;
SELECT is(ARRAY[advice('nested', 8, '{"scale": "none"}'), advice('nested', 8, '{"scale": "none", "min_k": 3}')],
          '{2 clear, 6 clear}', 'min_k finds the clusters within the groups');
SELECT is(ARRAY(SELECT split_part(advice('SELECT bell(i, 1) AS x, bell(i, 2) AS y FROM generate_series(1, 500) i', 8,
                                         jsonb_build_object('min_k', k)), ' ', 1)::int >= k FROM generate_series(1, 8) k),
          array_fill(true, '{8}'), 'and holds where there are none');
SELECT alike(advice('calls', 20, '{"min_k": 12}'), '8 %', 'unless the rows are fewer');
SELECT alike(error_of($$SELECT advice('calls', 4, '{"min_k": 5}')$$), '22023: the option "min_k" must not be above max_k%', 'min_k past max_k');
SELECT alike(error_of($$SELECT kmeans_fit('calls', 2, NULL, '{"min_k": 2}')$$), '22023: unknown option "min_k"%', 'a fit has no min_k');

SELECT * FROM finish();
ROLLBACK;
