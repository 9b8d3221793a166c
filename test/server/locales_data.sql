-- For locales.sh: a table of each type whose text depends on a setting, and all that we say of it.
-- The text columns have the collation :collation.
CREATE EXTENSION cluster;
CREATE TABLE t AS
SELECT i AS id, (i % 3 * 1000.25 + i % 7)::money AS paid, i % 3 * 1234.5 + i / 7::float8 AS x, (i % 5 / 8.0)::numeric AS visits,
       date '2024-01-01' + i AS day, timestamptz '2024-03-30 00:00+00' + i * interval '37 minutes' AS seen,
       (i % 3 - 1) * interval '1 day' + i * interval '-7 minutes' AS gap, 1 + i * 1e-15::float8 AS close, int4send(i) AS bytes,
       ('{a, A, B, é, É, e, _z, Z}'::text[])[1 + i % 8] COLLATE :"collation" AS "Größe",
       (('{n, N, é, _}'::text[])[1 + i % 4] || i) COLLATE :"collation" AS name, (1 + i % 2)::money AS weight
FROM generate_series(1, 3000) i;
ALTER TABLE t ADD PRIMARY KEY (name, day);
CREATE VIEW few AS SELECT *, ARRAY[day, day + 1] AS pair FROM t WHERE id <= 24;
-- Passes round by the order of the rows, and draw their sample by the bytes of the levels.
CREATE VIEW in_ascii AS SELECT t.* FROM t, generate_series(1, 8) WHERE id % 8 NOT IN (3, 4) ORDER BY id;
CREATE VIEW source AS SELECT name COLLATE "POSIX", day, x FROM t;

CREATE FUNCTION features() RETURNS text[] RETURN '{paid, x, VISITS, day, seen, gap, Größe}'::text[];
CREATE FUNCTION fit(options jsonb DEFAULT '{}') RETURNS kmeans_model RETURN kmeans_fit('t', 4, features(), options);
CREATE FUNCTION fit_in_passes() RETURNS kmeans_model SET cluster.max_memory = '1MB'
RETURN kmeans_fit('in_ascii', 4, features());
CREATE FUNCTION labels_in_passes() RETURNS text SET cluster.max_memory = '1MB'
RETURN (SELECT string_agg(id || cluster, ',') FROM kmeans_labels('in_ascii', 'seen', 4, features()));

-- Nothing here prints a date, a float or money itself.
CREATE VIEW answers (name, answer) AS
SELECT a.* FROM fit() model, linkage_fit('few', 'name', features()) tree, LATERAL (VALUES
    ('model', model::text),
    ('model, read again', model::jsonb::kmeans_model::text),
    ('model in passes', fit_in_passes()::text),
    ('dates and money as levels', fit('{"categorical": ["paid", "day"], "weight": "weight"}')::text),
    ('centroids', (SELECT string_agg(description || value, ',' ORDER BY cluster, key COLLATE "C")
                   FROM kmeans_centroids(model), jsonb_each_text(features))),
    ('predictions', (SELECT string_agg(kmeans_predict(model, t)::text, '' ORDER BY id) FROM t)),
    ('explanation', (SELECT string_agg(concat(feature, value, centroid), ',') FROM t, kmeans_explain(model, t) WHERE id = 3)),
    ('labels', (SELECT string_agg(id || cluster, ',') FROM kmeans_labels('few', 'seen', 4, features()))),
    ('labels in passes', labels_in_passes()),
    ('scores', (SELECT string_agg(encode(float8send(s), 'hex'), '') FROM (SELECT silhouette(ROW(x, "Größe"), id % 3) OVER () AS s FROM few) s)),
    ('trees', (SELECT string_agg(linkage_fit('few', key, '{x}')::text, '') FROM unnest('{name, day, seen, gap, close, bytes, pair}'::text[]) key)),
    ('tree of pairs', (SELECT linkage_pairs_agg(a.day, b.day, abs(a.x - b.x))::text FROM few a, few b)),
    ('printed tree', (SELECT string_agg(line, ',') FROM linkage_print(tree) line)),
    ('dendrogram', linkage_plot(tree, 3)),
    ('scatter plot', kmeans_plot(model, 'few', 'seen', 'paid')),
    ('elbow plot', kmeans_elbow_plot('few', 4, features()))) a;
