\set ECHO none
\i test/prelude.sql
\i test/pictures.sql
SELECT no_plan();
SET client_min_messages = warning;

-- Clusters 2 and 3 stand out in a, b and c alike, and differ only in age, which is ordinary in both.
CREATE TABLE twins AS
SELECT (ARRAY[0, 9, 9, 0])[g] AS a, (ARRAY[0, 9, 9, 2])[g] AS b, (ARRAY[2, 9, 9, 0])[g] AS c, (ARRAY[10, 36, 44, 70])[g] AS age
FROM generate_series(1, 4) g, generate_series(1, 50);
CREATE VIEW told AS SELECT cluster, description FROM kmeans_centroids(kmeans_fit('twins', 4, NULL, '{"order_by": "age"}'));
SELECT is(ARRAY(SELECT split_part(description, '), ', 3) FROM told WHERE cluster IN (2, 3)),
          '{lower age than cluster 3 (36 vs 44), higher age than cluster 2 (44 vs 36)}', 'neighbours are told apart');
SELECT alike(description, 'high a (9 vs 4.5 overall), high _ (9 vs 5), %', 'and each figure has another to compare with') FROM told WHERE cluster = 2;
CREATE TABLE people AS SELECT row_number() OVER () AS id, * FROM twins;
ALTER TABLE people ADD PRIMARY KEY (id);
SELECT is(ARRAY(SELECT split_part(description, '), ', 3) FROM segment_table('people', 4, options => '{"order_by": "age"}') WHERE segment IN (2, 3) ORDER BY segment),
          '{lower age than segment 3 (36 vs 44), higher age than segment 2 (44 vs 36)}', 'a segmentation speaks of segments');
UPDATE twins SET age = age + 25 WHERE a = 9;
SELECT is(ARRAY(SELECT description ~ 'age' FROM told WHERE description LIKE 'high a%'), '{t, t}', 'also where one of them is notable');

-- In logarithms the middle cluster is far above the rest, but its mean is the overall one.
SELECT unalike(description, '%high spend%', 'a mean that looks ordinary is not called high')
FROM kmeans_centroids(kmeans_fit('SELECT CASE WHEN i <= 80 THEN 10 WHEN i <= 92 THEN 100 ELSE 950 END AS spend FROM generate_series(1, 100) i',
                                 3, NULL, '{"scale": "log"}')) WHERE cluster = 2;

-- One row in 25 pays a toll, and none of the vans does: a fifth of a deviation, and all of the mean.
SELECT is(split_part(description, '), ', 2), 'fairly low toll (0 vs 0.24)', 'nor one that is far off called average')
FROM kmeans_centroids(kmeans_fit('SELECT CASE WHEN i <= 20 THEN 8 ELSE 1 END AS seats, CASE WHEN i > 192 THEN 6 ELSE 0 END AS toll
                                  FROM generate_series(1, 200) i', 3, NULL, '{"scale": "standard"}')) WHERE cluster = 3;

-- Outliers. Within each of two clusters, x varies by 1 either way and y by 10.
CREATE TABLE crowd AS
SELECT 20 * (i % 2) + (i / 2 % 2 * 2 - 1)::float8 AS x, 200 * (i % 2) + 10 * (i / 4 % 2 * 2 - 1)::float8 AS y FROM generate_series(0, 399) i;
SELECT kmeans_fit('crowd', 2, NULL, '{"scale": "standard"}') AS model \gset
SELECT ok(near(o.score, v.score) AND (o.feature, o.value) = (v.feature, v.value), name)
FROM (VALUES (3::float8, 40::float8, sqrt((9 + 16) / 2.0), 'y', '40', 'the root mean square of the z-scores'),
             (25, 210, sqrt((25 + 1) / 2.0), 'x', '25', 'in the row''s own cluster'),
             (25, NULL, sqrt((25 + 1) / 2.0), 'x', '25', 'a missing value is an ordinary one'),
             (NULL, 200, sqrt(0.5), 'y', '200', 'so an empty row is not the most typical')) v(x, y, score, feature, value, name),
     kmeans_outlier(:'model', ROW(x, y)) o;
SELECT ok(kmeans_outlier(:'model', ROW(NULL::float8, NULL::float8)) IS NULL, 'a row with no features');

CREATE TABLE lands AS
SELECT i AS id, 10 * (i % 3) + bell(i, 1) AS income, CASE WHEN i = 7 THEN 400 ELSE 5 + 2 * bell(i, 2) END AS inflation,
       CASE WHEN i = 8 THEN 'land 0' ELSE 'land ' || i % 3 END AS region, time '23:50' + bell(i, 3) * interval '10 min' + (i = 9)::int * interval '1 hour' AS opens
FROM generate_series(1, 200) i;
SELECT is(ARRAY(SELECT id || ' ' || feature FROM lands l, kmeans_fit('lands', k, '{income, inflation, region}', options::jsonb) m, kmeans_outlier(m, l)
                ORDER BY score DESC LIMIT 1), '{7 inflation}', name)
FROM (VALUES (3, '{}', 'a value past the caps'), (4, '{"scale": "standard"}', 'a row with a cluster to itself')) v(k, options, name);
SELECT is(ARRAY(SELECT id || ' ' || feature FROM lands l, kmeans_fit('lands', 3, '{income, region, opens}', '{"feature_weights": {"income": 9, "opens": 0.01}}') m,
                kmeans_outlier(m, l) ORDER BY score DESC LIMIT 2), '{9 opens, 8 region}', 'a time of day, and a level that is rare in its cluster');

SELECT is(array_agg(feature || ' ' || value ORDER BY i), '{region Atlantis, income 2, region land 1}', 'a level that the model has not seen')
FROM kmeans_fit('lands', 3, '{income, region}', '{"feature_weights": {"income": 9}}') m,
     (VALUES (1, 'Atlantis'), (2, NULL), (3, 'land 1')) v(i, region), kmeans_outlier(m, ROW(2, region));

-- Plots.
CREATE TABLE usage AS
SELECT minutes, 3 * minutes + 2.2 * bell(i, 3) AS charge, 4 * (i % 2) + bell(i, 2) AS calls
FROM generate_series(1, 900) i, LATERAL (SELECT 40 + 10 * (i % 3) + bell(i, 1) AS minutes) m;
SELECT ok(corr(minutes, charge) BETWEEN 0.99 AND 0.998, 'two features are nearly one') FROM usage;
SELECT ok('calls' = ANY (axis_titles(kmeans_plot(kmeans_fit('usage', k), 'usage'))), format('and are not plotted together at k = %s', k))
FROM generate_series(2, 5) k;
SELECT is(axis_titles(kmeans_plot(kmeans_fit(source, 3), source)), '{a, c}', 'the second axis shows what the first does not')
FROM (VALUES ('SELECT 9 * (i % 3 = 0)::int + bell(i, 1) AS a, 8 * (i % 3 = 0)::int + bell(i, 2) * (1 + (i % 3 = 0)::int) - (i % 3 = 1)::int AS b,
                      4 * (i % 3 = 1)::int + bell(i, 3) AS c FROM generate_series(1, 600) i')) v(source);
SELECT ok(max(replace(tick, ',', '')::float8) < 20, 'one far value does not stretch an axis with ' || options)
FROM unnest(ARRAY['{}', '{"scale": "standard"}']) options,
     unnest(ticks(kmeans_plot(kmeans_fit('lands', 3, '{income, inflation}', options::jsonb), 'lands', 'income', 'inflation'), 'y')) tick
GROUP BY options;

SELECT * FROM finish();
ROLLBACK;
