\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE TABLE customers AS
SELECT i AS id, exp(0.8 * bell(i, 1) + i % 3 * 2) AS spend,
       CASE WHEN i % 17 > 0 THEN bell(i, 2) + 4 * (i % 2) END AS visits,
       CASE WHEN i = 777 THEN 'rare' WHEN noise(i, 3) < 0.2 + 0.6 * (i % 2) THEN 'basic' ELSE 'pro' END AS plan,
       CASE WHEN i > 3 THEN ARRAY[noise(i, 4), i % 3] END AS point, i % 4 / 2.0 AS weight
FROM generate_series(1, 60000) i;
ANALYZE customers;

CREATE FUNCTION same_model(a kmeans_model, b kmeans_model) RETURNS boolean
RETURN (SELECT count(*) = (kmeans_summary(a)).k AND bool_and(x.size = y.size AND near(x.sse, y.sse)
               AND (SELECT bool_and(near(p, q)) FROM unnest(x.centroid, y.centroid) pair(p, q)))
        FROM kmeans_centroids(a) x JOIN kmeans_centroids(b) y USING (cluster));

-- One Lloyd iteration as an aggregate.
CREATE TABLE calls (x, y) AS VALUES (2, 2), (1, 2), (1, 3), (3, 2), (4, 5), (4, 4), (5, 5), (6, 5);
CREATE TABLE steps AS
WITH RECURSIVE steps(model) AS (
    SELECT kmeans_agg(ARRAY[x, y], 2, '{"start": [[1, 1], [3, 4]], "max_iterations": 0}') FROM calls
    UNION ALL
    SELECT (SELECT kmeans_step_agg(model, ARRAY[x, y]) FROM calls) FROM steps
    WHERE (kmeans_summary(model)).iterations = 0 OR NOT (kmeans_summary(model)).converged)
SELECT model, s.* FROM steps, kmeans_summary(model) s;
SELECT results_eq($$SELECT iterations, round(sse::numeric, 2), converged, centroids_of(model) FROM steps WHERE iterations > 0$$,
                  $$VALUES (1, 29, false, '{1.3333333333333333,2.3333333333333335} {4.4,4.2}'),
                           (2, 9.42, false, '{1.75,2.25} {4.75,4.75}'), (3, 7, true, '{1.75,2.25} {4.75,4.75}')$$,
                  'the telecom customers, an aggregate at a time');

CREATE TABLE start AS SELECT kmeans_fit('SELECT * FROM customers WHERE id < 1000', 4, '{spend, visits, plan}') AS model;
CREATE TABLE stepped AS SELECT kmeans_step_agg(model, c, weight) AS model FROM start, customers c;
SELECT ok(count(*) = 4 AND bool_and(size = rows AND near(centroid[1], spend) AND near(sse, squares)), 'a step is a GROUP BY on the label')
FROM stepped, kmeans_centroids(stepped.model)
JOIN (SELECT kmeans_predict(model, c) AS cluster, count(*) AS rows, sum(weight * spend) / sum(weight) AS spend,
             sum(weight * kmeans_distance(model, c) ^ 2) AS squares
      FROM start, customers c WHERE weight > 0 GROUP BY 1) g USING (cluster);
SELECT ok(same_model(kmeans_merge_agg(part::text::kmeans_model), (TABLE stepped)), 'steps over parts merge into the whole')
FROM (SELECT kmeans_step_agg(model, c, weight) AS part FROM start, customers c GROUP BY spend > 50, id % 4) parts;
SELECT alike(error_of('SELECT kmeans_merge_agg(model) FROM steps WHERE iterations > 0'), '22023: only steps from one and the same model%',
             'steps from different models do not');
SELECT alike(error_of('SELECT kmeans_step_agg(model, ARRAY[1, 1]) FROM steps'), '22023: the model must be the same%', 'nor may the model vary');
SELECT is(kmeans_step_agg(model, ROW(NULL, NULL, NULL))::text, NULL, 'a step over no points') FROM start;
SELECT alike(error_of($$SELECT kmeans_pass_agg(model, 'junk', 1) FROM start$$), '22P03:%', 'a request is checked');

SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan;
END
$$;
SELECT alike(plan_of('SELECT kmeans_step_agg((TABLE start), c, weight) FROM customers c'), '%"Partial Mode": "Partial"%', 'a step is parallel');
SELECT kmeans_step_agg((TABLE start), c, weight) AS in_parallel FROM customers c \gset
SELECT ok(same_model(:'in_parallel', model), 'with the same result') FROM stepped;

-- Fits past the memory limit, beside the same fits in memory.
CREATE TABLE cases (name, source, k, columns, options) AS
VALUES ('mixed columns', 'customers', 6, '{spend, visits, plan}'::text[], '{}'::jsonb),
       ('weights and an array', 'customers', 3, '{point, visits}', '{"weight": "weight", "order_by": "visits desc"}'),
       ('cosine', 'customers', 3, '{point}', '{"metric": "cosine"}'),
       ('four far rows', 'SELECT id, visits, point[1] + 3000 * (id % 15000 = 0)::int AS x FROM customers', 3, '{visits, x}', '{"scale": "none"}'),
       ('one row very often', 'SELECT id, CASE WHEN id % 5 < 2 THEN ARRAY[0.5, -1] ELSE point END AS p FROM customers', 4, '{p}', '{}'),
       ('few distinct rows', 'SELECT id, id % 5 AS a, id % 3 AS b, plan FROM customers', 40, '{a, b, plan}', '{}'),
       ('a given start', 'customers', 3, '{visits, plan}', '{"start": [[5], [0], [2]], "tolerance": 0}'),
       ('a model as the start', 'customers', 4, NULL, jsonb_build_object('start', (TABLE start), 'max_iterations', 2, 'tolerance', 0));
CREATE TABLE in_memory AS SELECT name, kmeans_fit(source, k, columns, options) AS model FROM cases;
SET LOCAL cluster.max_memory = '2MB';
SELECT alike(error_of('SELECT kmeans_agg(point, 3) FROM customers'), '53400:%', 'the rows do not fit');
CREATE TABLE in_passes AS SELECT name, kmeans_fit(source, k, columns, options) AS model FROM cases;

SELECT ok(p.k = m.k AND p.n = m.n AND p.sse <= m.sse * 1.002 + 1e-9 AND p.sse >= m.sse * 0.99, name || ': as good as in memory')
FROM (SELECT name, s.* FROM in_passes, kmeans_summary(model) s) p
JOIN (SELECT name, s.* FROM in_memory, kmeans_summary(model) s) m USING (name) ORDER BY name;
SELECT ok(same_model(p.model, m.model), name || ': plain Lloyd on every row')
FROM in_passes p JOIN in_memory m USING (name) WHERE name LIKE '%start' ORDER BY name;
SET LOCAL max_parallel_workers_per_gather = 0;
SELECT ok(same_model(model, kmeans_fit(format('SELECT * FROM (%s) t ORDER BY id DESC', regexp_replace(source, '^customers', 'TABLE customers')), k, columns, options)),
          name || ': the same in another order, without workers')
FROM in_passes JOIN cases USING (name) ORDER BY name;
RESET max_parallel_workers_per_gather;

SELECT ok(count(*) = 6 AND bool_and(size = rows AND near(centroid[1], spend) AND near(sse, squares)), 'sizes, centroids and SSE are of all the rows')
FROM (SELECT c.* FROM in_passes, kmeans_centroids(model) c WHERE name = 'mixed columns') c
JOIN (SELECT kmeans_predict(model, c) AS cluster, count(*) AS rows, avg(spend) AS spend, sum(kmeans_distance(model, c) ^ 2) AS squares
      FROM in_passes, customers c WHERE name = 'mixed columns' GROUP BY 1) g USING (cluster);
SELECT ok(near((m #>> '{scale,0}')::float8, (SELECT 1 / stddev(ln(1 + spend / (m #>> '{log_unit,0}')::float8)) FROM customers))
          AND near((m #>> '{scale,1}')::float8, (SELECT 1 / stddev(visits) FROM customers))
          AND m #> '{columns,2,levels}' = '["basic", "pro", "rare"]', 'and so are the scaling and the levels')
FROM (SELECT model::jsonb AS m FROM in_passes WHERE name = 'mixed columns') fitted;
SELECT is(array_agg(cluster ORDER BY centroid[3] DESC), '{1,2,3}', 'order_by holds')
FROM in_passes, kmeans_centroids(model) WHERE name = 'weights and an array';
SELECT is(count(*) FILTER (WHERE size > 0), 3::bigint, 'a start that no row is near ends with rows')
FROM kmeans_centroids(kmeans_fit('customers', 3, '{visits, plan}', '{"start": [[5], [0], [99]]}'));
SELECT is(count(*), 60000::bigint, 'kmeans_labels goes on too')
FROM kmeans_labels('customers', 'id', 6, '{spend, visits, plan}') l JOIN customers c ON c.id::text = l.id, in_passes
WHERE name = 'mixed columns' AND l.cluster = kmeans_predict(model, c);
CREATE TABLE sweep AS SELECT * FROM kmeans_elbow('customers', 8, '{point, visits}', '{"feature_weights": {"point[2]": 25}}');
SELECT ok(bool_and(sse < previous OR k = 1) AND bool_and((kmeans_summary(model)).n = 60000), 'so does kmeans_elbow')
FROM (SELECT *, lag(sse) OVER (ORDER BY k) AS previous FROM sweep) steps;
SELECT ok(near(sse, (SELECT sum(kmeans_distance(model, c) ^ 2) FROM customers c)), 'with the SSE of all the rows') FROM sweep WHERE k = 5;
SELECT is(k, 6, 'and a suggestion') FROM sweep WHERE suggested;
SET LOCAL cluster.max_memory = '4MB';
SELECT is(k || ' ' || verdict, '6 clear', 'which is clear if a few thousand rows fit')
FROM kmeans_elbow('customers', 6, '{point, visits}', '{"feature_weights": {"point[2]": 25}}') WHERE suggested;
SET LOCAL cluster.max_memory = '2MB';
SELECT is(verdict, 'none', 'which is none for one blob')
FROM kmeans_elbow('SELECT point[1] AS a, visits - 4 * (id % 2) AS b FROM customers', 6) WHERE suggested;

CREATE FUNCTION sweep_under(kilobytes integer) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('cluster.max_memory', kilobytes::text, true);
    RETURN left(error_of($q$SELECT kmeans_elbow('SELECT point[1] AS a, visits FROM customers', 20)$q$), 8);
END
$$;
SELECT is(sweep_under(1024), '53400: c', 'a sweep is refused if its sample would be too small for a verdict');
SELECT is(array_agg(DISTINCT sweep_under(kilobytes)), '{no error}', 'and once it fits, it fits under every higher limit')
FROM generate_series(2816, 3328, 128) kilobytes;
SET LOCAL cluster.max_memory = '8MB';
SELECT is((kmeans_summary(kmeans_fit(
    (SELECT 'SELECT ' || string_agg(format('spend + %s AS c%1$s', j), ', ') || ' FROM customers WHERE id <= 9000' FROM generate_series(1, 120) j), 2))).n,
    9000::bigint, 'more columns than a function has arguments');
SET LOCAL cluster.max_memory = '2MB';

SELECT alike(error_of($$SELECT kmeans_fit('SELECT random(), spend FROM customers', 3)$$), '55000: the source gave different rows%', 'a source that changes');
SELECT alike(error_of($$SELECT kmeans_fit('SELECT random() < 0.5, plan FROM customers', 3)$$), '55000:%', 'in its levels alone');
SELECT alike(error_of($$SELECT kmeans_fit('SELECT id, spend, visits FROM customers', 3)$$), '22023: column "id" looks like an id%', 'an id is still refused');
SELECT is((kmeans_summary(kmeans_fit('SELECT id % 300 * 1000003 AS price, id % 2 AS a, id % 3 AS b FROM customers', 3))).n, 60000::bigint,
          'but not an integer that repeats only in equal rows');
SELECT is((kmeans_summary(kmeans_fit('SELECT CASE WHEN id > 9000 THEN array_fill(spend, ''{30}'') END FROM customers WHERE id <= 9500', 2))).n,
          500::bigint, 'an array whose first value comes late');
SELECT alike(error_of($$SELECT kmeans_fit('customers', 20000, '{spend, visits}')$$), '53400:%', 'a k whose sample does not fit');
SELECT is(kmeans_fit('SELECT NULL::float8, NULL::int FROM customers, generate_series(1, 3)', 3)::text, NULL, 'no values');

CREATE FUNCTION kmeans_pass_agg(kmeans_model, bytea, float8, float8) RETURNS bytea LANGUAGE plpgsql AS $$BEGIN RAISE 'hijacked'; END$$;
SELECT alike(error_of($$SELECT kmeans_fit('customers', 3, '{spend, visits}')$$), '42725: a function named kmeans_pass_agg hides%',
             'another role''s overload is never run');

SELECT * FROM finish();
ROLLBACK;
