\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE TABLE customers AS
SELECT i AS id, round((CASE i % 3 WHEN 0 THEN 1200 WHEN 1 THEN 300 ELSE 320 END + 20 * bell(i, 1))::numeric, 2) AS spend,
       date '2024-01-01' + CASE i % 3 WHEN 1 THEN 0 ELSE 300 END + i % 5 AS last_order,
       CASE WHEN i % 3 = 1 OR i % 30 = 0 THEN 'pre"paid' WHEN i % 2 = 0 THEN 'plus' ELSE 'pro' END AS plan,
       CASE WHEN i % 11 > 0 THEN bell(i, 2) / 100 END AS noise
FROM generate_series(1, 600) i;
CREATE TABLE fitted AS
SELECT kmeans_fit('customers', 3, '{spend, last_order, plan, noise}', '{"feature_weights": {"noise": 0.01}}') AS model;
CREATE VIEW labelled AS SELECT c.*, kmeans_predict(model, c) AS cluster FROM customers c, fitted;

-- The type.
SELECT is(model::text::kmeans_model::text, model::text, 'text and back') || E'\n' ||
       is(model::jsonb::kmeans_model::text, model::text, 'jsonb and back') || E'\n' ||
       is(model::json::kmeans_model::text, model::text, 'json and back') || E'\n' ||
       is(to_jsonb(model) -> 'format', '2', 'to_jsonb gives an object with a format')
FROM fitted;
SELECT model::text AS literal FROM fitted \gset
ALTER TABLE customers ADD segment int GENERATED ALWAYS AS (kmeans_predict(:'literal', ROW(spend, last_order, plan, noise))) STORED;
SELECT is(count(*), 600::bigint, 'a literal model labels a generated column') FROM customers JOIN labelled USING (id) WHERE segment = cluster;

CREATE TABLE stored (n int, model kmeans_model);
INSERT INTO stored SELECT 1, kmeans_agg(array_fill(i, '{300}'), 4) FROM generate_series(1, 8) i;
ALTER TABLE stored ALTER model SET STORAGE main;
INSERT INTO stored SELECT 2, kmeans_agg(array_fill(i, '{300}'), 2) FROM generate_series(1, 8) i;
INSERT INTO stored SELECT 3, kmeans_agg(array_fill(i, '{300}'), 8) FROM generate_series(1, 8) i;
SELECT is(array_agg(kmeans_predict(model, array_fill(8, '{300}')) ORDER BY turn, n), '{4,2,8,4,2,8}', 'toasted and compressed models')
FROM stored, generate_series(1, 2) turn;

SELECT alike(error_of(format('SELECT %L::kmeans_model', jsonb_set(model::jsonb, path::text[], value::jsonb))),
             '22P02: invalid kmeans_model: "' || key || '" must hold%', path || ' = ' || value)
FROM fitted, (VALUES
    ('{format}', '3', 'format'), ('{clusters}', '[]', 'clusters'), ('{clusters,0}', '1', 'clusters'),
    ('{clusters,0,centre}', '[1]', 'centre'), ('{clusters,0,centre,0}', '1e999', 'centre'), ('{clusters,0,centre,4}', '2', 'centre'),
    ('{clusters,1,size}', '-1', 'size'), ('{clusters,1,mean,0}', '[1]', 'mean'), ('{clusters,2,level_weights}', '[]', 'level_weights'),
    ('{columns,0,type}', '"blob"', 'type'), ('{columns,0,length}', '2', 'scaling'), ('{columns,2,length}', '2', 'type'),
    ('{columns,2,levels}', '["b", "a", "b"]', 'levels'), ('{scale,0}', '-1', 'scale'), ('{metric}', '"cosine"', 'metric'),
    ('{converged}', 'null', 'converged')) cases(path, value, key);
SELECT alike(error_of($$SELECT 'x'::kmeans_model$$), '22P02:%', 'not JSON');

-- The profile.
SELECT ok(count(*) = 3 AND bool_and(near(p.mean, g.mean) AND near(p.stddev, g.stddev) AND near(overall_mean, a.mean)
              AND near(z, (g.mean - a.mean) / a.stddev)
              AND near(importance, 1 - (SELECT sum(v) FROM (SELECT var_pop(noise) * count(noise) AS v FROM labelled GROUP BY cluster) w) / a.squares, 1e-6)),
          'a number''s profile')
FROM fitted, kmeans_profile(model) p
JOIN (SELECT cluster, avg(noise) AS mean, stddev(noise) FROM labelled GROUP BY 1) g USING (cluster),
     (SELECT avg(noise) AS mean, stddev(noise), var_pop(noise) * count(noise) AS squares FROM customers) a
WHERE feature = 'noise';
SELECT ok(count(*) = 9 AND bool_and(near(mean, (SELECT avg((plan = level)::int) FROM labelled l WHERE l.cluster = p.cluster))
              AND near(stddev, (SELECT stddev((plan = level)::int) FROM labelled l WHERE l.cluster = p.cluster))
              AND near(overall_mean, (SELECT avg((plan = level)::int) FROM customers))), 'a category''s profile')
FROM fitted, kmeans_profile(model) p WHERE feature = 'plan';
SELECT ok(near(s.explained, 1 - s.sse / (kmeans_summary(kmeans_fit('customers', 1, '{spend, last_order, plan, noise}',
                                                                   '{"feature_weights": {"noise": 0.01}}'))).sse),
          'explained is measured against one cluster')
FROM fitted, kmeans_summary(model) s;

-- Descriptions.
SELECT matches(description, pattern, 'description of cluster ' || cluster)
FROM fitted, kmeans_centroids(model) JOIN (VALUES
    (1, '^early last_order \(2024-01-03 vs 2024-07-21 overall\), mostly plan = pre"paid \(100% vs 37%\), low spend \((29|30)\d vs 606\)$'),
    (2, '^recent last_order \(2024-10-29 vs 2024-07-21 overall\), low spend \(3[12]\d vs 606\), (often|rarely) plan'),
    (3, '^high spend \(1[12]\d\d vs 606 overall\), recent last_order')) patterns(cluster, pattern) USING (cluster);
SELECT is(array_agg(description), '{"mostly f1 = 0 (100% vs 50% overall), short f2 (3 hours vs 2.56 days)",
                                    "mostly f1 = 1 (100% vs 50% overall), long f2 (5 days vs 2.56 days)"}', 'flags and intervals')
FROM kmeans_centroids((SELECT kmeans_agg(ROW(flag, wait), 2) FROM (VALUES (0, interval '3h'), (1, '5 days')) t(flag, wait)));
SELECT alike(min(description), '%mostly f2 = a (99.7\% vs 50\%)%', 'nearly all is not all')
FROM kmeans_centroids((SELECT kmeans_agg(ROW(i > 1000, CASE WHEN i BETWEEN 4 AND 1000 THEN 'a' ELSE 'b' END), 2,
                                         '{"feature_weights": [9, 1]}') FROM generate_series(1, 2000) i));
SELECT is(count(DISTINCT description), 64::bigint, 'no two clusters share a description')
FROM kmeans_centroids((SELECT kmeans_agg(ROW(i & 1 > 0, i & 2 > 0, i & 4 > 0, i & 8 > 0, i & 16 > 0, i & 32 > 0), 64)
                       FROM generate_series(0, 63) i));
SELECT is(count(*) FILTER (WHERE description LIKE '%minutes%' AND description LIKE '%charge%'), 0::bigint, 'a trait is not told twice')
FROM kmeans_centroids(kmeans_fit('SELECT noise(i, 1) AS minutes, 3 * noise(i, 1) AS charge, noise(i, 2) AS calls
                                  FROM generate_series(1, 200) i', 4));

-- One row.
CREATE TABLE line AS SELECT kmeans_fit($$VALUES (0, 0, 'a'), (3, 1, 'b'), (9, 0, 'b')$$, 3, NULL, '{"scale": "none"}') AS model;
SELECT results_eq($$SELECT cluster, round((distance ^ 2)::numeric, 9), round(membership::numeric, 9)
                    FROM line, kmeans_memberships(model, ROW(2, 0, 'b'))$$,
                  $$SELECT c, d, round(1 / d / (1 / 2.0 + 1 / 5.0 + 1 / 49.0), 9) FROM (VALUES (2, 2.0), (1, 5), (3, 49)) t(c, d)$$,
                  'memberships fall with the squared distance');
SELECT is(array_agg(membership), '{1, 0, 0}', 'a row on a centroid') FROM line, kmeans_memberships(model, ROW(9, 0, 'b'));
SELECT results_eq($$SELECT e.* FROM line, kmeans_explain(model, ROW(2, 0, 'b')) e$$,
                  $$VALUES ('column1', '2', '3', 3::float8), ('column3', 'b', 'b', 1), ('column2', '0', '1', -1)$$,
                  'contributions add up to the lead over the next cluster');
SELECT is(count(*), 0::bigint, 'nothing to explain') FROM line, kmeans_explain(model, ROW(NULL, NULL, 'unseen'));

-- PL/pgSQL keeps what a call has cached for the whole transaction.
CREATE TYPE altered AS (column1 int, column2 int, column3 text);
CREATE FUNCTION label_of(model kmeans_model, features altered) RETURNS integer LANGUAGE plpgsql
AS 'BEGIN RETURN kmeans_predict(model, features); END';
SELECT is(label_of(model, ROW(9, 0, 'b')), 3, 'a row of a named type') FROM line;
ALTER TYPE altered DROP ATTRIBUTE column1, ADD ATTRIBUTE column1 float8, ALTER ATTRIBUTE column3 TYPE "char";
SELECT is(label_of(model, ROW(1, 'z', 3)), 2, 'and after that type has changed') FROM line;
CREATE FUNCTION growth_over_changing_records(model kmeans_model) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
    features record;
    label integer;
BEGIN
    FOR i IN 1 .. 10000 LOOP
        IF i % 2 = 0 THEN features := ROW(1, 2, 'a'::text); ELSE features := ROW(1.5, 2, 'a'::text); END IF;
        label := kmeans_predict(model, features);
    END LOOP;
    RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts) - before;
END
$$;
SELECT cmp_ok(growth_over_changing_records(model), '<', 1000000::bigint, 'records of changing types leak nothing') FROM line;

SELECT * FROM finish();
ROLLBACK;
