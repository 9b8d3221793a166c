\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = warning;

-- Rows of real[] are held as float32. Their length is odd, and they begin with NULLs and have copies.
CREATE TABLE singles AS
SELECT i AS id, i % 4 AS weight,
       CASE WHEN i > 2 THEN ARRAY(SELECT CASE WHEN i % 50 = 0 AND j = 3 THEN NULL WHEN i % 70 = 0 AND j = 5 THEN 'NaN' WHEN j = 7 THEN '-0'
                                              WHEN i = 11 AND j = 1 THEN -99999 ELSE exp(i % 5 * sin(j) + sin(i % 550 * j * 1.7)) END
                                  FROM generate_series(1, 33) j)::real[] END AS v
FROM generate_series(1, 600) i;
CREATE VIEW doubles AS SELECT id, weight, v::float8[] AS v FROM singles;
CREATE TABLE settings (options) AS
SELECT unnest('{"{}", "{\"metric\": \"cosine\"}", "{\"scale\": \"auto\"}", "{\"scale\": \"log\", \"weight\": \"weight\"}",
                "{\"start\": \"random\"}", "{\"start\": \"ward\"}", "{\"balanced\": true}"}'::jsonb[]);
SELECT is(kmeans_fit('singles', 5, '{v}', options)::text, kmeans_fit('doubles', 5, '{v}', options)::text, 'real[] gives the model of float8[]: ' || options::text)
FROM settings;
SELECT is(kmeans_fit('singles', 5, '{v}', options)::text, kmeans_fit('doubles', 5, '{v}', options)::text, 'and from a model')
FROM jsonb_build_object('start', kmeans_fit('SELECT v FROM doubles WHERE id < 40', 5, options => '{"scale": "auto"}')) options;
SELECT results_eq($$SELECT * FROM kmeans_labels('singles', 'id', 5, '{v}', '{"weight": "weight"}')$$,
                  $$SELECT * FROM kmeans_labels('doubles', 'id', 5, '{v}', '{"weight": "weight"}')$$, 'the same labels and distances');
SELECT results_eq($$SELECT kmeans(v, 5) OVER (ORDER BY id) FROM singles$$, $$SELECT kmeans(v, 5) OVER (ORDER BY id) FROM doubles$$, 'in a window');
SELECT results_eq($$SELECT * FROM kmeans_steps('singles', 5, '{v}')$$, $$SELECT * FROM kmeans_steps('doubles', 5, '{v}')$$, 'the same steps');
SELECT alike(error_of($$SELECT kmeans_agg(array_fill(x, '{40}'), 1) FROM unnest('{1, inf}'::real[]) x$$), '22003:%infinite%', 'an infinity is refused');
SELECT alike(error_of($$SELECT kmeans_agg(array_fill(1::real, ARRAY[n]), 1) FROM generate_series(40, 41) n$$), '2202E:%', 'and so is another length');

-- 12,000 rows of 256 numbers are 12 MB as float32.
CREATE VIEW many AS SELECT array_fill((i % 3)::real, '{255}') || i / 12000::real AS v FROM generate_series(1, 12000) i;
SET cluster.max_memory = '56MB';
SELECT is(error_of('SELECT kmeans_agg(v::real[], 3) FROM many'), 'no error', 'a limit holds rows of real[]');
SELECT alike(error_of('SELECT kmeans_agg(v::float8[], 3) FROM many'), '53400:%', 'that it cannot hold as float8[]');
RESET cluster.max_memory;

-- Past the limit, many clusters of long rows are sampled and stepped by the backend itself.
-- These lie in 100 groups on a grid.
CREATE TABLE grid AS
SELECT i AS id, 1 + i % 3 AS weight, 'level ' || i % 2 AS level, (i % 10 + sin(i) / 10)::real AS x, (i / 10 % 10 + cos(i * 1.7) / 10)::real AS y
FROM generate_series(1, 60000) i;
CREATE VIEW long_rows AS SELECT id, 1 AS weight, array_fill(x, '{1000}') || array_fill(y, '{1001}') AS v FROM grid WHERE id <= 10000;
CREATE VIEW reversed AS SELECT * FROM long_rows ORDER BY id DESC;
CREATE VIEW mixed AS SELECT id, weight, level, array_fill(x, '{35}') || array_fill(y, '{35}') AS v FROM grid;
SET cluster.max_memory = '72MB';
CREATE TABLE stepped AS SELECT name, kmeans_fit(name, 100, '{v}') AS model FROM unnest('{long_rows, reversed}'::text[]) name;
SET cluster.max_memory = '32MB';
INSERT INTO stepped SELECT 'mixed', kmeans_fit('mixed', 100, '{level, v}', '{"weight": "weight"}');
RESET cluster.max_memory;
SELECT results_eq(format('SELECT cluster, size, round(centroid[1]::numeric, 9) FROM stepped, kmeans_centroids(model) WHERE name = %L ORDER BY 1', name),
                  format('SELECT rank() OVER (ORDER BY mean)::int, size, round(mean::numeric, 9)
                          FROM (SELECT count(*) AS size, sum(v[1]::float8 * weight) / sum(weight) AS mean FROM %I GROUP BY id %% 100) g ORDER BY 1', name),
                  name || ': the passes find the groups, and number them')
FROM stepped ORDER BY name;
SELECT set_eq($$SELECT cluster, size FROM stepped, kmeans_centroids(model) WHERE name = 'long_rows'$$,
              $$SELECT kmeans_predict(model, v), count(*) FROM stepped, long_rows WHERE name = 'long_rows' GROUP BY 1$$, 'the sizes are those of its labels');
SELECT ok(bool_and(kmeans_predict(model, centroid) = cluster), 'and each centroid has its own number') FROM stepped, kmeans_centroids(model) WHERE name = 'long_rows';

-- Past the limit, the threads give way to memory.
CREATE VIEW tight AS SELECT array_fill(x, '{128}') || array_fill(y, '{128}') AS v FROM grid WHERE id <= 18000;
SET cluster.max_memory = '12MB';
SET cluster.threads = 1;
CREATE TABLE alone AS SELECT kmeans_fit('tight', 64, options => '{"effort": "fast"}') AS model;
SET cluster.threads = 64;
SELECT results_eq($$SELECT size FROM kmeans_centroids(kmeans_fit('tight', 64, options => '{"effort": "fast"}'))$$,
                  'SELECT size FROM alone, kmeans_centroids(model)', 'passes that fit the limit on one thread fit it on 64');
SET cluster.max_memory = '2500kB';
SELECT is(error_of($$SELECT kmeans_fit('SELECT sin(i) AS x, cos(i * 1.7) AS y FROM generate_series(1, 100000) i', 3)$$), 'no error',
          'and so does scaling the sample');
RESET cluster.threads;

-- New numbers take one more pass, which gains nothing because no centre has moved.
SET cluster.max_memory = '1MB';
SELECT is((kmeans_summary(kmeans_fit('SELECT sin(i) AS x, cos(i * 1.7) AS y FROM generate_series(1, 60000) i', 2,
                                     options => '{"start": [[1, 1], [0.8, 0.8]], "max_iterations": 0, "order_by": "x"}'))).converged,
          false, 'a pass for numbering is no sign of convergence');
RESET cluster.max_memory;

-- Long vectors among many centres are screened by codes. kmeans_memberships measures every centre in float8.
-- Whole numbers give ties, and in the last model two groups lie so far apart that codes tell nothing within them.
CREATE TABLE vectors AS
SELECT name, i AS id, ARRAY(SELECT CASE name WHEN 'ties' THEN (i >> j % 11 & 1) WHEN 'far apart' THEN i % 2 * 1e5 + sin(i * j * 1.7) ELSE sin(i * j * 1.7) END
                            FROM generate_series(1, 70) j)::real[] AS v
FROM generate_series(1, 1500) i, unnest('{plain, cosine, ties, far apart}'::text[]) name;
CREATE TABLE models AS
SELECT name, kmeans_agg(v, 139, CASE name WHEN 'cosine' THEN '{"metric": "cosine"}' ELSE '{}' END::jsonb) AS model
FROM vectors WHERE id % 10 = 1 + id % 20 / 10 AND id <= 1400 GROUP BY name;
UPDATE vectors SET v[2] = CASE id WHEN 5 THEN 1e30 END WHERE id IN (5, 6);
CREATE TABLE nearest AS
SELECT name, v, kmeans_predict(model, v) AS cluster, kmeans_distance(model, v) AS distance, best.cluster AS true_cluster, best.distance AS true_distance
FROM models JOIN vectors USING (name), LATERAL (SELECT * FROM kmeans_memberships(model, v) LIMIT 1) best;
SELECT ok(bool_and(cluster = true_cluster AND distance = true_distance), name || ': kmeans_predict and kmeans_distance are exact')
FROM nearest GROUP BY name ORDER BY name;
SELECT set_eq(format('SELECT cluster, size FROM kmeans_centroids((SELECT kmeans_step_agg(model, v) FROM models JOIN vectors USING (name) WHERE name = %L)) WHERE size > 0', name),
              format('SELECT true_cluster, count(*) FROM nearest WHERE name = %L GROUP BY 1', name), name || ': and so is a pass')
FROM models ORDER BY name;

-- Up to 20,000 rows every effort converges. Noise would take dozens of iterations in float8, were they not done on codes.
SELECT ok(converged AND iterations < 10, 'the fast effort converges with few exact iterations')
FROM kmeans_summary(kmeans_fit('SELECT ARRAY(SELECT noise(i, j) FROM generate_series(1, 64) j) FROM generate_series(1, 16000) i', 200,
                               options => '{"effort": "fast"}'));

SELECT * FROM finish();
ROLLBACK;
