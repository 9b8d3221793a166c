\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- 130 clusters of 4,000 numbers are just enough cells to be packed. Each has three rows.
CREATE TABLE wide AS
SELECT i AS id, ARRAY(SELECT (sin(i % 130 * j + j) + sin(i * j * 1.7) / 10) * (1 + i % 7 / 10.0) FROM generate_series(1, 4000) j)::real[] AS v
FROM generate_series(1, 390) i;
CREATE TABLE holed AS SELECT id, CASE WHEN id <= 100 THEN NULL::real || v[2:] ELSE v END AS v FROM wide;
CREATE TABLE models AS
SELECT name, source, kmeans_fit(source, 130, '{v}', options::jsonb || '{"effort": "fast"}') AS model
FROM (VALUES ('plain', 'wide', '{}'), ('cosine', 'wide', '{"metric": "cosine"}'), ('scaled', 'wide', '{"scale": "standard"}'),
             ('stopped early', 'wide', '{"start": "random", "max_iterations": 0}'), ('with NULLs', 'holed', '{}')) m (name, source, options);
CREATE TABLE labelled AS
SELECT name, id, v, kmeans_predict(model, v) AS cluster
FROM models JOIN (SELECT 'wide', * FROM wide UNION ALL SELECT 'holed', * FROM holed) r (source) USING (source) ORDER BY name;
CREATE TABLE centroids AS SELECT name, cluster, size, centroid FROM models, kmeans_centroids(model);

SELECT ok(pg_column_size(model) <= 12 * 130 * 4000, name || ': at most 12 bytes a cell') FROM models WHERE source = 'wide';
SELECT ok(model::text::kmeans_model::text = model::text, name || ': its text reads back the same') FROM models;
SELECT ok(model::jsonb::kmeans_model::text = model::text, 'and so does its jsonb') FROM models WHERE name = 'cosine';
SELECT ok(max(abs(centroid[j] - mean)) < CASE WHEN name IN ('cosine', 'stopped early') THEN 3e-5 ELSE 1e-12 END AND bool_and(size = n),
          name || ': centroids are the means of the rows that it labels')
FROM (SELECT name, cluster, j, avg(v[j]::float8) AS mean, count(*) AS n FROM labelled, unnest('{1, 2, 4000}'::int[]) j GROUP BY 1, 2, 3) m
JOIN centroids USING (name, cluster) GROUP BY name ORDER BY name;
SELECT ok(max(abs(p.stddev - d.stddev)) < 0.005 * max(d.stddev), 'deviations are within 0.5% of the largest')
FROM (SELECT cluster, stddev(v[2]) FROM labelled WHERE name = 'plain' GROUP BY 1) d
JOIN (SELECT * FROM kmeans_profile((SELECT model FROM models WHERE name = 'plain')) WHERE feature = 'v[2]') p USING (cluster);
SELECT ok(near(explained, 1 - sse / (SELECT sum(s) FROM (SELECT var_pop(x::float8) * count(*) FROM wide, unnest(v) WITH ORDINALITY u (x, j) GROUP BY j) t (s))),
          'the share explained is not rounded')
FROM models, kmeans_summary(model) WHERE name = 'plain';

CREATE TABLE skewed AS SELECT exp(id % 130 / 8.0) * (1 + id / 400.0) AS spend, v FROM wide;
CREATE TABLE logged AS SELECT kmeans_fit('skewed', 130, '{spend, v}', '{"effort": "fast", "scale": {"spend": "log"}}') AS model;
CREATE TABLE means AS SELECT kmeans_predict((TABLE logged), skewed) AS cluster, avg(spend) AS mean FROM skewed GROUP BY 1;
SELECT ok(bool_and(near(centroid[1], mean, 1e-4)), 'the small means of a logged number keep their digits')
FROM kmeans_centroids((TABLE logged)) JOIN means USING (cluster);

CREATE TABLE steps AS
SELECT (SELECT kmeans_step_agg(model, v) FROM holed) AS whole,
       (SELECT kmeans_merge_agg(step) FROM (SELECT kmeans_step_agg(model, v) AS step FROM holed GROUP BY id % 4) s) AS merged
FROM models WHERE name = 'with NULLs';
SELECT ok(bool_and(near(a.centroid[1], b.centroid[1]) AND near(a.centroid[2], b.centroid[2]) AND a.size = b.size), 'packed steps merge')
FROM steps, kmeans_centroids(whole) a JOIN kmeans_centroids(merged) b USING (cluster);
SELECT is((kmeans_summary(kmeans_fit('wide', 130, '{v}', jsonb_build_object('start', model)))).sse, (kmeans_summary(model)).sse, 'a fit can start from it')
FROM models WHERE name = 'plain';

-- The body starts at the tenth letter, with the first coordinate. f/gA is the start of a NaN.
SELECT alike(error_of(format('SELECT %L::kmeans_model', spoilt)), expected, 'refused: ' || what)
FROM (SELECT model::text FROM models WHERE name = 'plain') m (t),
     LATERAL (VALUES ('a short body', overlay(t PLACING '' FROM 10 FOR 4), '22P02:%"body" must hold % bytes in base64'),
                     ('a body that is not base64', overlay(t PLACING '!' FROM 10), '22P02:%"body" must hold % bytes in base64'),
                     ('a centre that is no number', overlay(t PLACING 'f/gA' FROM 10), '22P02:%in range'),
                     ('another k', replace(t, '"k":130', '"k":131'), '22P02:%in base64'),
                     ('too large a k', replace(t, '"k":130', '"k":65535'), '54000:%')) c (what, spoilt, expected);

-- A model that came with all its moments keeps them, as those of format 1 must.
SELECT ok(text::kmeans_model::jsonb = text::jsonb, 'a large model that was written whole stays whole')
FROM (SELECT kmeans_agg(array_fill(i, '{4000}'), 1)::jsonb FROM generate_series(1, 2) i) one (j),
     LATERAL (SELECT jsonb_set(j, '{clusters}', jsonb_agg(c))::text FROM jsonb_array_elements(j -> 'clusters') c, generate_series(1, 130)) t (text);

ALTER TABLE wide ADD PRIMARY KEY (id);
SET client_min_messages = warning;
SELECT count(*) AS segments FROM segment_table('wide', 130, '{v}', options => '{"effort": "fast"}') \gset
SELECT is(moved, 0::bigint, 'a segmentation with a packed model has a quiet night') FROM segment_refresh('wide');
UPDATE wide SET v = (SELECT v FROM wide WHERE id = 2) WHERE id = 1;
SELECT is(moved, 1::bigint, 'and moves a row that changed') FROM segment_refresh('wide');
SELECT is(count(*), 0::bigint, 'its labels are the model''s') FROM wide WHERE segment <> kmeans_predict(segment_model('wide'), v);
SET LOCAL cluster.max_memory = '32MB';
SELECT alike(error_of($$SELECT segment_refresh('wide')$$), '53400: %', 'a limit that cannot hold the model is refused');

-- Only the fit itself finds out that "order_by" names no feature.
SET LOCAL cluster.max_memory = '100MB';
SELECT alike(error_of($$SELECT kmeans_fit('wide', 130, '{v}', '{"order_by": "nothing"}')$$), '42703: %', 'this limit lets a fit begin');
SELECT alike(error_of($$SELECT segment_table('wide', 130, '{v}', options => '{"order_by": "nothing"}')$$), '53400: %at least 127 MB%',
             'but segmenting is refused before its fit');

SELECT * FROM finish();
ROLLBACK;
