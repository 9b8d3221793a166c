\set ECHO none
\i test/prelude.sql
SET client_min_messages = warning;
SELECT no_plan();

CREATE TABLE customers AS
SELECT i AS id,
       exp(1.3 * bell(i, 1) + i % 3) AS spend,
       CASE WHEN noise(i, 2) > 0.05 THEN round(10 + 3 * bell(i, 3) + 4 * (i % 4)) END AS visits,
       bell(i, 4) + i % 2 AS score,
       CASE WHEN noise(i, 5) > 0.02 THEN (ARRAY['basic', 'plus', 'pro'])[1 + floor(noise(i, 6) ^ (1 + i % 3) * 3)] END AS plan,
       floor(noise(i, 7) * 4) / 2 AS weight
FROM generate_series(1, 40000) i;

CREATE TABLE variants (name, options) AS
VALUES ('default', '{}'::jsonb), ('weighted', '{"weight": "weight"}'), ('fast', '{"effort": "fast"}'),
       ('random start', '{"start": "random", "seed": 7}'), ('stopped early', '{"max_iterations": 1}'),
       ('cosine', '{"metric": "cosine", "exclude": ["plan"]}');
CREATE TABLE models AS
SELECT name, options, kmeans_fit('customers', 5, '{spend, visits, score, plan}', options) AS model FROM variants;

-- The same model, bit for bit.
SET LOCAL cluster.threads = 1;
SELECT is(kmeans_fit('SELECT * FROM customers ORDER BY score', 5, '{spend, visits, score, plan}', options)::text,
          model::text, name || ': another order on one thread') FROM models;
SET LOCAL cluster.threads = 5;
SELECT is((SELECT kmeans_agg(c, 5, options ORDER BY c.plan DESC)::text
           FROM (SELECT spend, visits, score, plan FROM customers) c),
          model::text, name || ': the aggregate on five threads') FROM models WHERE name <> 'weighted';
RESET cluster.threads;
SELECT is(kmeans_agg(ROW(spend, visits, score, plan), 5, '{"feature_names": ["spend", "visits", "score", "plan"]}', weight)::text,
          (SELECT model::text FROM models WHERE name = 'weighted'), 'weights as an argument')
FROM customers;
SELECT is(kmeans_fit('SELECT * FROM customers WHERE weight > 0', 5, '{spend, visits, score, plan}', options)::text,
          model::text, 'rows of weight 0 move nothing') FROM models WHERE name = 'weighted';
SELECT isnt(kmeans_fit('customers', 5, '{spend, visits, score}', '{"seed": 1, "max_iterations": 0, "start": "random"}')::text,
            kmeans_fit('customers', 5, '{spend, visits, score}', '{"seed": 2, "max_iterations": 0, "start": "random"}')::text,
            'the seed matters');

-- Every way of labelling agrees.
CREATE TABLE labels AS
SELECT name, c.*, kmeans_predict(model, c) AS cluster, kmeans_distance(model, c) AS distance,
       CASE name WHEN 'weighted' THEN weight ELSE 1 END AS w
FROM models, customers c;
SELECT is(count(*) FILTER (WHERE l.cluster = f.cluster AND l.distance = f.distance), 40000::bigint,
          m.name || ': kmeans_labels agrees with kmeans_predict')
FROM models m, kmeans_labels('customers', 'id', 5, '{spend, visits, score, plan}', options) f, labels l
WHERE l.name = m.name AND l.id = f.id::int GROUP BY m.name ORDER BY m.name;
SELECT is(count(*) FILTER (WHERE cluster = label), 40000::bigint, 'so does the window function, at any weight')
FROM (SELECT cluster, kmeans(ROW(spend, visits, score, plan), 5, weight => weight) OVER () AS label
      FROM labels WHERE name = 'weighted') labelled;

-- What a model reports is what SQL finds.
SELECT ok(count(*) = 5 AND bool_and(c.size = g.size AND near(c.sse, g.sse) AND near(c.centroid[1], g.spend)
              AND near(c.centroid[2], g.visits) AND near(c.centroid[3], g.score)),
          name || ': sizes, SSE and centroids are those of the rows')
FROM (SELECT name, cluster, count(*) AS size, sum(w * spend) / sum(w) AS spend, sum(w * score) / sum(w) AS score,
             sum(w * visits) / sum(w) FILTER (WHERE visits IS NOT NULL) AS visits,
             sum(w * CASE name WHEN 'cosine' THEN 2 * distance ELSE distance ^ 2 END) AS sse
      FROM labels WHERE w > 0 GROUP BY 1, 2) g
JOIN (SELECT name, c.* FROM models, kmeans_centroids(model) c) c USING (name, cluster)
GROUP BY name ORDER BY name;
SELECT is(array_agg(cluster ORDER BY centroid), '{1,2,3,4,5}', name || ': clusters ascend')
FROM models, kmeans_centroids(model) GROUP BY name ORDER BY name;
SELECT is(array_agg(cluster ORDER BY centroid[2] DESC), '{1,2,3,4,5}', 'or follow order_by')
FROM kmeans_centroids(kmeans_fit('customers', 5, '{spend, visits}', '{"order_by": "Visits DESC"}'));

-- A label is the nearest centroid, measured here in SQL.
CREATE TABLE plain AS
SELECT kmeans_agg(ARRAY[visits, round(score)], 7, '{"tolerance": 0}') AS model FROM customers WHERE id <= 5000;
CREATE TABLE plain_centroids AS SELECT cluster, centroid FROM plain, kmeans_centroids(model);
SELECT is(count(*), 0::bigint, 'labels are the nearest centroids')
FROM plain, customers
WHERE id <= 5000 AND kmeans_predict(model, ARRAY[visits, round(score)]) IS DISTINCT FROM (
    SELECT cluster FROM plain_centroids
    ORDER BY coalesce((visits - centroid[1]) ^ 2, 0) + (round(score) - centroid[2]) ^ 2, cluster LIMIT 1);
SELECT is(kmeans_predict(kmeans_agg(x, 2), 5), 1, 'a tie goes to the lower number') FROM unnest('{0,10}'::int[]) x;

-- Groups and frames.
SELECT ok(bool_and(model = (SELECT kmeans_agg(ROW(spend, plan), 2 + g % 3, jsonb_build_object('seed', g))::text
                            FROM customers WHERE id <= 600 AND id % 20 = g)), 'each group has its own k, options and levels')
FROM (SELECT id % 20 AS g, kmeans_agg(ROW(spend, plan), 2 + id % 20 % 3, jsonb_build_object('seed', id % 20))::text AS model
      FROM customers WHERE id <= 600 GROUP BY 1) grouped;
SELECT ok(bool_and(model = (SELECT kmeans_agg(ROW(score, plan), 2)::text FROM customers c WHERE c.id <= running.id)),
          'an aggregate over a growing frame')
FROM (SELECT id, (kmeans_agg(ROW(score, plan), 2) OVER (ORDER BY id))::text AS model FROM customers WHERE id <= 30) running;
SELECT is(count(*) FILTER (WHERE kmeans_predict(model, ROW(spend, score)) = label), 3000::bigint,
          'models that alternate from row to row')
FROM (SELECT *, kmeans(ROW(spend, score), 3) OVER (PARTITION BY id % 50) AS label
      FROM customers WHERE id <= 3000 ORDER BY id OFFSET 0) c
JOIN (SELECT id % 50 AS g, kmeans_agg(ROW(spend, score), 3) AS model FROM customers WHERE id <= 3000 GROUP BY 1) m
  ON g = id % 50;

SELECT * FROM finish();
ROLLBACK;
