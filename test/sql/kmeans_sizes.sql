\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION sizes_of(model kmeans_model) RETURNS bigint[]
RETURN (SELECT array_agg(size ORDER BY size) FROM kmeans_centroids(model));

-- By hand. Free, 100 is alone; with two a side, 2 joins it.
CREATE TABLE line (id integer PRIMARY KEY, x float8);
INSERT INTO line VALUES (1, 0), (2, 1), (3, 2), (4, 100);
SELECT is(array_agg(label ORDER BY id), '{1, 1, 2, 2}', 'the window function: ' || options::text)
FROM unnest(ARRAY['{"balanced": true}', '{"min_size": 2}', '{"max_size": 2}', '{"min_size": 0.3}', '{"max_size": 0.7}']::jsonb[]) options,
     LATERAL (SELECT id, kmeans(ARRAY[x], 2, options) OVER () AS label FROM line) labelled
GROUP BY options ORDER BY options::text COLLATE "C";
SELECT kmeans_agg(ARRAY[x], 2, '{"balanced": true, "scale": "none"}') AS halves FROM line \gset
SELECT is(centroids_of(:'halves'), '{0.5} {51}', 'the aggregate');
SELECT is(ARRAY[kmeans_predict(:'halves'::kmeans_model, 1), kmeans_predict(:'halves'::kmeans_model, 2)], '{1, 2}',
          'a model that was read from text predicts by its prices');
SELECT is(kmeans_distance(:'halves'::kmeans_model, 2), 49::float8, 'the distance is to that centroid, with no price in it');
SELECT is(array_agg(cluster), '{2, 1}', 'memberships put that cluster first') FROM kmeans_memberships(:'halves'::kmeans_model, 2);
SELECT is(:'halves'::jsonb -> 'format', '2', 'version 0.1.0 cannot take it for a model with no prices');
SELECT matches(error_of(format('SELECT %L::kmeans_model', :'halves'::jsonb || '{"prices": [1]}')), '^22P02.*prices', 'too few prices');

CREATE TABLE shops AS
SELECT id, 6 * (id % 7 = 0)::int + bell(id, 1) AS x, CASE WHEN id % 50 > 0 THEN 5 * (id % 11 = 0)::int + bell(id, 2) END AS y,
       ('{a, b, c}'::text[])[1 + floor(3 * noise(id, 3) ^ 2)] AS kind, round(100 * exp(bell(id, 4))) AS revenue
FROM generate_series(1, 3001) id;
ALTER TABLE shops ADD PRIMARY KEY (id);
CREATE FUNCTION fit_of(k integer, options jsonb) RETURNS kmeans_model RETURN kmeans_fit('shops', k, '{x, y, kind}', options);

SELECT is(sizes_of(fit_of(5, '{"balanced": true}')), '{600, 600, 600, 600, 601}', 'balanced, with a category and NULLs');
SELECT is((sizes_of(fit_of(5, '{"min_size": 0.17}')))[1], 511::bigint, 'a floor rounds up');
SELECT is((sizes_of(fit_of(5, '{"max_size": 0.21}')))[5], 630::bigint, 'a ceiling rounds down');
SELECT is(fit_of(5, '{"min_size": 3, "max_size": 0.9}')::text, fit_of(5, '{}')::text, 'limits that do not bind change nothing');
SELECT is(kmeans_fit('SELECT * FROM shops ORDER BY revenue', 5, '{x, y, kind}', '{"balanced": true}')::text,
          fit_of(5, '{"balanced": true}')::text, 'nor does the order of the rows');
SELECT is(count(*) FILTER (WHERE cluster = kmeans_predict(model, ROW(x, y, kind))), 3001::bigint, 'the fit''s rows are predicted as labelled')
FROM fit_of(5, '{"balanced": true}') model, shops
JOIN kmeans_labels('shops', 'id', 5, '{x, y, kind}', '{"balanced": true}') l ON l.id = shops.id::text;
SELECT is(sizes_of(fit_of(5, jsonb_build_object('balanced', true, 'start', fit_of(5, '{}')::jsonb))), '{600, 600, 600, 600, 601}', 'from a given start');
SELECT is(sizes_of(fit_of(5, '{"balanced": true, "max_iterations": 0}')), '{600, 600, 600, 600, 601}', 'with no iteration');
SELECT is(sizes_of(kmeans_fit('shops', 3, '{x, revenue}', '{"balanced": true, "metric": "cosine"}')), '{1000, 1000, 1001}', 'under cosine');

-- Three groups of 100, and 3 rows some way off. Free, those 3 take a centre and two groups share one.
CREATE TABLE strays AS
SELECT id, CASE WHEN id > 300 THEN 80 ELSE 10 * (id % 3) END + noise(id, 1) AS x, noise(id, 2) AS y FROM generate_series(1, 303) id;
SELECT is(sizes_of(kmeans_fit('strays', 3, '{x, y}', '{"scale": "none"}')), '{3, 100, 200}', 'outliers have a cluster');
SELECT is(sizes_of(kmeans_fit('strays', 3, '{x, y}', '{"scale": "none", "min_size": 30}')), '{100, 100, 103}', 'a floor does not just pad it');

SELECT is(count(*), 0::bigint, 'a row very far away does not blur the other borders')
FROM (SELECT id, kmeans(ARRAY[CASE WHEN id < 400 THEN id / 400.0 ELSE -1e9 END], 4, '{"balanced": true, "scale": "none"}') OVER () AS label
      FROM generate_series(1, 400) id) l
WHERE label <> 1 + id % 400 / 100;

-- Ties.
SELECT is(array_agg(cluster ORDER BY id::int), '{1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}', 'equal rows are parted by key')
FROM kmeans_labels('SELECT id, 7 AS x FROM generate_series(1, 12) id ORDER BY noise(id, 1)', 'id', 3, '{x}', '{"balanced": true}');
SELECT is(count(DISTINCT (x, label)), 4::bigint, 'only the value on the border is parted')
FROM (SELECT id % 3 AS x, kmeans(ARRAY[id % 3], 2, '{"balanced": true}') OVER () AS label FROM generate_series(1, 30) id) l;
SELECT is(sizes_of(kmeans_fit('line', 9, '{x}', '{"balanced": true}')), '{1, 1, 1, 1}', 'more clusters than rows');

-- Weights.
CREATE FUNCTION weights_under(options jsonb) RETURNS SETOF float8 BEGIN ATOMIC
    SELECT sum(revenue) FROM (SELECT revenue, kmeans(ROW(x, y), 5, options, revenue) OVER () AS label FROM shops) l GROUP BY label;
END;
SELECT ok(max(abs(w - (SELECT sum(revenue) / 5 FROM shops))) < (SELECT max(revenue) FROM shops), 'balanced by weight, to within a row')
FROM weights_under('{"balanced": true}') w;
SELECT ok(min(w) / sum(w) BETWEEN 0.17 AND 0.175, 'a share is of the weight') FROM weights_under('{"min_size": 0.17}') w;
SELECT is((sizes_of(fit_of(5, '{"min_size": 550, "weight": "revenue"}')))[1], 550::bigint, 'and a whole number is of rows');
SELECT is(array_agg(label ORDER BY x), '{1, 2, 2, 3, 3}', 'a row that outweighs its share stands alone, and the others are balanced')
FROM (SELECT x, kmeans(ARRAY[x], 3, '{"balanced": true}', w) OVER () AS label FROM (VALUES (0, 90), (1, 1), (2, 1), (3, 1), (50, 1)) v (x, w)) l;
SET client_min_messages = notice;
SELECT is(sizes_of(kmeans_agg(ARRAY[x], 2, options, w)), '{1, 2}', 'a miss is reported')
FROM (VALUES (0, 7), (1, 2), (9, 1)) v (x, w), unnest(ARRAY['{"max_size": 0.6}']::jsonb[]) options;
SET client_min_messages = error;

-- The elbow.
SELECT is(array_agg(k), '{3, 4, 5}', 'the elbow has the k that can meet the limits'),
       ok(bool_and((sizes_of(model))[1] >= 600 AND (sizes_of(model))[k] <= 1200), 'each model meets them'),
       is(count(*) FILTER (WHERE suggested), 1::bigint, 'one is suggested')
FROM kmeans_elbow('shops', 8, '{x, y}', '{"min_size": 600, "max_size": 1200}');
SELECT ok(near(silhouette, (SELECT avg(s) FROM (SELECT silhouette(ROW(x, y), kmeans_predict(model, ROW(x, y)), '{"scale": "none"}') OVER () AS s FROM strays) s)),
          'its silhouette is that of the limited clusters')
FROM kmeans_elbow('strays', 4, '{x, y}', '{"balanced": true, "scale": "none"}') WHERE k = 4;
SELECT ok(kmeans_elbow_plot('shops', 5, '{x, y}', '{"max_size": 0.4}') !~* '\mnan\M', 'its plot leaves out the other k');

-- Segmenting.
CREATE FUNCTION column_sizes(target regclass) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    sizes bigint[];
BEGIN
    EXECUTE format('SELECT array_agg(n ORDER BY n) FROM (SELECT count(*) AS n FROM %s GROUP BY segment) s', target) INTO sizes;
    RETURN sizes;
END
$$;
SELECT is(count(*), 5::bigint, 'segmented') FROM segment_table('shops', 5, '{x, y, kind}', options => '{"balanced": true}');
SELECT is(column_sizes('shops'), '{600, 600, 600, 600, 601}', 'the column is balanced');
SELECT is(moved, 0::bigint, 'with no change, nothing moves') FROM segment_refresh('shops');
UPDATE shops SET x = 6 + bell(id, 5) WHERE id % 100 = 1;
SELECT ok(moved BETWEEN 20 AND 90, 'after 1% of the rows change, at most 3% move') FROM segment_refresh('shops');
SELECT is(column_sizes('shops'), '{600, 600, 600, 600, 601}', 'and it is balanced again');
SELECT is(count(*), 0::bigint, 'under new prices') FROM shops WHERE segment <> kmeans_predict(segment_model('shops'), ROW(x, y, kind));
DELETE FROM shops WHERE id IN (SELECT id FROM shops WHERE segment = 1 ORDER BY id LIMIT 501);
SELECT is(n, 2500::bigint, 'a segment loses most rows') FROM segment_refresh('shops', refit => false);
SELECT is(column_sizes('shops'), '{500, 500, 500, 500, 500}', 'relabelling restores the limits too');
SELECT ok(segment_report('shops') LIKE '%<svg%', 'it has a report');

CREATE TABLE spread AS SELECT id, noise(id, 1) AS x FROM generate_series(1, 900) id;
SELECT is(count(*), 3::bigint, 'thirds') FROM segment_table('spread', 3, '{x}', key => 'id', options => '{"balanced": true}');
UPDATE spread SET x = x ^ 1.2 + 0.1 * noise(id, 2);
SELECT ok(centroid_shift > 0, 'the centroids follow the data') FROM segment_refresh('spread');
SELECT is(column_sizes('spread'), '{300, 300, 300}', 'within the limits');

CREATE TABLE ratings AS SELECT id, id % 3 AS stars FROM generate_series(1, 1000) id;
CREATE TABLE shuffled AS SELECT * FROM ratings ORDER BY noise(id, 1);
SELECT is(count(*), 4::bigint, 'four segments of three values: ' || target)
FROM unnest('{ratings, shuffled}'::text[]) target, segment_table(target, 4, '{stars}', key => 'id', options => '{"balanced": true}') GROUP BY target ORDER BY target;
SELECT is(column_sizes('ratings'), '{250, 250, 250, 250}', 'tied rows are parted');
SELECT set_eq('TABLE ratings', 'TABLE shuffled', 'by key');
SELECT is(moved, 0::bigint, 'and stay where they are') FROM segment_refresh('ratings');
INSERT INTO ratings SELECT id, 0 FROM generate_series(1001, 1008) id;
SELECT ok(added = 8 AND moved <= 12, 'but for the few that must make room') FROM segment_refresh('ratings');
SELECT is(column_sizes('ratings'), '{252, 252, 252, 252}', 'for new ones');

SELECT is(count(*), 3::bigint, 'a ceiling that does not bind') FROM segment_table('strays', 3, '{x, y}', key => 'id', options => '{"max_size": 210, "scale": "none"}');
INSERT INTO strays SELECT id + 1000, x, y FROM strays WHERE id <= 150;
SELECT is(added, 150::bigint, 'until the table grows') FROM segment_refresh('strays');
SELECT ok((column_sizes('strays'))[3] <= 210, 'is then kept');
INSERT INTO strays SELECT id + 2000, x, y FROM strays;
SELECT error_of($$SELECT segment_refresh('strays')$$);

CREATE TABLE accounts AS SELECT id, x, y, CASE WHEN id % 20 > 0 THEN revenue ELSE 0 END AS revenue FROM shops;
SELECT is(count(*), 4::bigint, 'by weight') FROM segment_table('accounts', 4, '{x, y}', key => 'id', options => '{"min_size": 0.23, "weight": "revenue"}');
SELECT is(moved, 0::bigint, 'a quiet night moves none') FROM segment_refresh('accounts');
UPDATE accounts SET revenue = 2 * revenue WHERE segment = 1;
SELECT is(n, 2500::bigint, 'rows of no weight are labelled too') FROM segment_refresh('accounts');
SELECT ok(min(w) / sum(w) >= 0.23, 'and the floor holds') FROM (SELECT sum(revenue) AS w FROM accounts GROUP BY segment) s;

CREATE TABLE many AS SELECT id, noise(id, 1) AS x, id % 4 AS y FROM generate_series(1, 30000) id;
SET cluster.max_memory = '6MB';
SELECT is(count(*), 3::bigint, 'a table that is read in several batches') FROM segment_table('many', 3, '{x, y}', key => 'id', options => '{"balanced": true}');
DELETE FROM many WHERE id <= 600 AND y < 2;
SELECT ok(moved < 300, 'is refreshed') FROM segment_refresh('many');
SELECT is(column_sizes('many'), '{9900, 9900, 9900}', 'within the limits');

-- Refusals.
SELECT error_of(format('SELECT kmeans_fit(''line'', 3, ''{x}'', %L)', options))
FROM unnest(ARRAY['{"min_size": 2}', '{"max_size": 0.3}', '{"min_size": 1.5}', '{"max_size": 0}', '{"min_size": -1}', '{"balanced": "yes"}',
                  '{"min_size": 1, "max_size": 0.5, "weight": "id"}', '{"min_size": 0.4, "weight": "id"}']) options;
SELECT error_of($$SELECT fit_of(501, '{"balanced": true}')$$);
SELECT error_of($$SELECT kmeans_elbow('line', 2, '{x}', '{"max_size": 1}')$$);
SELECT error_of($$SELECT kmeans_steps('line', 2, '{x}', '{"balanced": true}')$$);
SELECT error_of($$SELECT kmeans_stability('line', 2, '{x}', '{"min_size": 2}')$$);
SELECT error_of(format('SELECT kmeans_step_agg(%L::kmeans_model, ARRAY[x]) FROM line', :'halves'));
SELECT matches(error_of($$SELECT linkage_fit('line', 'id', '{x}', '{"balanced": true}')$$), '^22023.*balanced', 'linkage has no limits');
SET cluster.max_memory = '1MB';
SELECT error_of($$SELECT kmeans_fit('SELECT i AS x FROM generate_series(1, 200000) i', 2, NULL, '{"balanced": true}')$$);

-- Where most rows crowd together, each passes through many clusters before it settles.
SET LOCAL cluster.max_memory = '24MB';
SELECT is(array_agg(DISTINCT size), '{100}', 'many territories of a crowded town take little memory')
FROM kmeans_centroids(kmeans_fit('SELECT noise(i, 1) ^ 4 AS x, noise(i, 2) ^ 4 AS y FROM generate_series(1, 10000) i', 100,
                                 options => '{"balanced": true, "scale": "none", "effort": "fast"}'));

SELECT * FROM finish();
ROLLBACK;
