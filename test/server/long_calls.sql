-- Calls that run for seconds, each in another of the extension's loops.
CREATE TABLE points AS
SELECT i AS id, random() AS a, random() AS b, exp(4 * random()) AS c, 'p' || i % 50 AS plan FROM generate_series(1, 400000) i;
CREATE TABLE embeddings AS
SELECT i AS id, ARRAY(SELECT (random() + 0 * i)::real FROM generate_series(1, 256)) AS v FROM generate_series(1, 12000) i;
CREATE VIEW some_points AS SELECT id, a, b, c FROM points WHERE id <= 16000;
CREATE TABLE reported AS SELECT * FROM points WHERE id <= 50000;
CREATE TABLE refreshed AS SELECT id, a, b FROM points WHERE id <= 200000;
DO $$
BEGIN
    SET LOCAL client_min_messages = warning;
    PERFORM segment_table('reported', 12, '{a, b, c, plan}');
    PERFORM segment_table('refreshed', 60, key => 'id', options => '{"balanced": true, "effort": "fast"}');
END
$$;
UPDATE refreshed SET a = a * a;
CREATE TABLE packed AS SELECT kmeans_fit('embeddings', 3000, '{v}', '{"start": "random", "max_iterations": 0}') AS model;
ANALYZE;

CREATE TABLE long_calls (name, query) AS VALUES
    ('kmeans_fit', $$SELECT kmeans_fit('points', 1500, '{a, b, c, plan}', '{"effort": "best"}') IS NULL$$),
    ('kmeans_fit on one feature', $$SELECT kmeans_fit('points', 3000, '{a}') IS NULL$$),
    ('kmeans_fit on embeddings', $$SELECT kmeans_fit('embeddings', 1000, '{v}', '{"effort": "best"}') IS NULL$$),
    ('a parallel read', $$SELECT kmeans_fit('SELECT a, plan, length(repeat(b::text, 3000)) FROM points', 2) IS NULL$$),
    ('kmeans_fit in passes', $$SELECT set_config('cluster.max_memory', '8MB', true) IS NULL
                                   OR kmeans_fit('points', 100, '{a, b, c}', '{"tolerance": 0}') IS NULL$$),
    ('kmeans', $$SELECT max(label) > 0 FROM (SELECT kmeans(ROW(a, b, c), 20000) OVER () AS label FROM points) l$$),
    ('kmeans_agg', $$SELECT kmeans_agg(ARRAY[a, b], 500, '{"start": "ward", "tolerance": 0}') IS NULL FROM points$$),
    ('balanced kmeans_fit', $$SELECT kmeans_fit('points', 200, '{a, b, c, plan}', '{"balanced": true, "effort": "best"}') IS NULL$$),
    ('kmeans_fit with limits on weights', $$SELECT kmeans_fit('points', 500, '{a, c}', '{"max_size": 0.0021, "weight": "b"}') IS NULL$$),
    ('balanced kmeans_elbow', $$SELECT count(*) > 0 FROM kmeans_elbow('some_points', 100, '{a, b, c}', '{"balanced": true}')$$),
    ('a packed model as text', $$SELECT count((model::text || repeat(' ', i))::kmeans_model) > 0 FROM packed, generate_series(1, 100) i$$),
    ('kmeans_centroids', $$SELECT count(*) > 0 FROM packed, kmeans_centroids(model)$$),
    ('kmeans_outlier', $$SELECT max(score) > 0 FROM packed, embeddings e, kmeans_outlier(model, e)$$),
    ('kmeans_steps', $$SELECT count(*) > 0 FROM kmeans_steps('points', 300, '{a, b, c}', '{"tolerance": 0}')$$),
    ('kmeans_elbow', $$SELECT count(*) > 0 FROM kmeans_elbow('points', 150, '{a, b, c, plan}')$$),
    ('kmeans_stability', $$SELECT count(*) > 0 FROM kmeans_stability('some_points', 40, '{a, b, c}', '{"resamples": 10000}')$$),
    ('silhouette', $$SELECT max(s) > 0 FROM (SELECT silhouette(ARRAY[a, b], plan) OVER () AS s FROM points) s$$),
    ('ward linkage', $$SELECT linkage_fit('points', 'id', '{a, b, c, plan}') IS NULL$$),
    ('single linkage', $$SELECT linkage_fit('embeddings', 'id', '{v}', '{"method": "single"}') IS NULL$$),
    ('average linkage', $$SELECT linkage_fit('some_points', 'id', NULL, '{"method": "average"}') IS NULL$$),
    ('centroid linkage', $$SELECT linkage_fit('points', 'id', '{a, b, c}', '{"method": "centroid"}') IS NULL$$),
    ('dbscan', $$SELECT max(label) >= 0 FROM (SELECT dbscan(ROW(a, b, c, plan), 2, 100000) OVER () AS label FROM points) l$$),
    ('dbscan on places', $$SELECT count(*) > 0 FROM dbscan_labels('SELECT id + 1e6 * i AS id, a + i AS lat, b AS lon FROM points, generate_series(1, 4) i',
                                                                  'id', 2000, 400)$$),
    ('dbscan_radius', $$SELECT dbscan_radius('embeddings', 2000, '{v}') > 0$$),
    ('hdbscan', $$SELECT count(*) > 0 FROM hdbscan_labels('points', 'id', 2000, '{a, b, c}')$$),
    ('hdbscan on embeddings', $$SELECT count(*) > 0 FROM hdbscan_labels('embeddings', 'id', 500, '{v}', '{"metric": "cosine"}')$$),
    ('segment_profile', $$SELECT count(*) > 0 FROM segment_profile('SELECT id % 9000 AS segment, a, b, c, plan FROM points, generate_series(1, 12)')$$),
    ('segment_rules', $$SELECT count(*) > 0 FROM segment_rules('SELECT id % 200 AS segment, v FROM embeddings')$$),
    ('segment_plot', $$SELECT segment_plot('SELECT plan, a, b, c FROM points, generate_series(1, 15)', 'plan', 'pc1') IS NULL$$),
    ('segment_report', $$SELECT bool_and(segment_report('reported', options => jsonb_build_object('value', 'c', 'title', i::text)) <> '')
                         FROM generate_series(1, 200) i$$),
    ('segment_refresh', $$SELECT moved > 0 FROM segment_refresh('refreshed')$$),
    ('segment_flow', $$SELECT count(*) > 0 FROM generate_series(1, 100) i, segment_flow('refreshed', since => now() - i * interval '1 day')$$),
    ('segment_table', $$SELECT count(*) > 0 FROM segment_table('points', 500, '{a, b, c}', options => '{"effort": "best"}')$$);
