\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION haversine(lat1 float8, lon1 float8, lat2 float8, lon2 float8) RETURNS float8 IMMUTABLE
RETURN 2 * 6371008.7714 * asin(least(1, sqrt(sind((lat2 - lat1) / 2) ^ 2 + cosd(lat1) * cosd(lat2) * sind((lon2 - lon1) / 2) ^ 2)));

CREATE FUNCTION wrap(lon float8) RETURNS float8 IMMUTABLE RETURN lon - 360 * floor((lon + 180) / 360);

-- How well a fit of these columns finds the towns.
CREATE FUNCTION agreement(source text, k int, columns text[], options jsonb DEFAULT '{}') RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    result float8;
BEGIN
    EXECUTE format('SELECT adjusted_rand_index(town, kmeans_predict($1, t)) FROM %s t WHERE town IS NOT NULL', source)
    INTO result USING kmeans_fit(source, k, columns, options);
    RETURN result;
END
$$;

-- Three towns along a parallel, 425 km apart. Latitude holds only noise, which standardising would blow up.
CREATE TABLE towns AS
SELECT i AS id, i % 3 AS town, 40 + 0.1 * bell(i, 1) AS lat, -100 + 5 * (i % 3) + 0.1 * bell(i, 2) AS lon, 100 + 50 * (i % 2) + bell(i, 3) AS spend
FROM generate_series(1, 600) i;
-- A town on the date line, one around the North Pole, and one beside each.
CREATE TABLE edges AS
SELECT i AS id, i % 4 AS town,
       CASE i % 4 WHEN 0 THEN -17 + 0.2 * bell(i, 1) WHEN 1 THEN 90 - noise(i, 1) WHEN 2 THEN -17 + 0.2 * bell(i, 1) ELSE 80 + 0.2 * bell(i, 1) END AS lat,
       wrap(CASE i % 4 WHEN 0 THEN 180 + 0.2 * bell(i, 2) WHEN 1 THEN 360 * noise(i, 2) WHEN 2 THEN 172 + 0.2 * bell(i, 2) ELSE bell(i, 2) END) AS lon
FROM generate_series(1, 400) i;
CREATE TABLE globe AS SELECT i AS id, asind(2 * noise(i, 1) - 1) AS lat, 360 * noise(i, 2) - 180 AS lon FROM generate_series(1, 40) i;

-- Ways to say that there is a place.
SELECT is(agreement('towns', 3, '{lat, lon}'), 1::float8, 'latitude and longitude are a place by their names');
SELECT cmp_ok(agreement('towns', 3, '{lat, lon}', '{"place": false}'), '<', 0.9::float8, 'which can be turned off');
SELECT is((SELECT string_agg(DISTINCT scale, ',') FROM kmeans_profile(kmeans_fit(format('SELECT lon AS %I, lat AS %I FROM towns', b, a), 3))), scale, a || ' and ' || b)
FROM (VALUES ('Latitude', 'LONGITUDE', 'place'), ('pickup_lat', 'pickup_lng', 'place'), ('startLat', 'startLong', 'place'), ('lat (deg)', 'lon (deg)', 'place'),
             ('from_lat', 'to_lon', 'standard'), ('latency', 'long', 'standard'), ('flat', 'flon', 'standard')) names (a, b, scale);
CREATE VIEW unnamed AS SELECT id, town, lat AS a, lon AS b, point(lon, lat) AS p, ARRAY[lat, lon] AS pair, spend FROM towns;
SELECT is(centroids_of(kmeans_fit('unnamed', 3, columns, options)), centroids_of(kmeans_fit('towns', 3, '{lat, lon}')), columns::text || ' with ' || options::text)
FROM (VALUES ('{a, b}'::text[], '{"place": ["a", "b"]}'::jsonb), ('{a, b}', '{"metric": "haversine"}'), ('{p}', '{"place": "p"}'),
             ('{p}', '{"metric": "haversine"}'), ('{pair}', '{"place": ["pair"]}'), ('{pair}', '{"metric": "haversine"}')) ways (columns, options);
SELECT is(ARRAY[centroids_of(kmeans_agg(ROW(lat, lon), 3, '{"metric": "haversine"}')), centroids_of(kmeans_agg(ARRAY[lat, lon], 3, '{"metric": "haversine"}')),
                centroids_of(kmeans_agg(ARRAY[lat, lon], 3, '{"metric": "haversine", "feature_names": ["a", "b"]}')),
                centroids_of(kmeans_agg(point(lon, lat), 3, '{"metric": "haversine"}'))],
          array_fill(centroids_of(kmeans_fit('towns', 3, '{lat, lon}')), '{4}'), 'a row, an array or a point under haversine') FROM towns;
SELECT is((SELECT string_agg(DISTINCT feature, ' / ') FROM kmeans_explain(model, ROW(40, -100, 40, -90))), 'a, b / c, d', 'two places')
FROM kmeans_fit('SELECT lat a, lon b, lat c, -190 - lon d FROM towns', 3, options => '{"place": [["a", "b"], ["c", "d"]]}') model;

-- The date line and the poles.
CREATE TABLE fitted AS SELECT kmeans_fit('edges', 4, '{lat, lon}') AS model;
SELECT is(agreement('edges', 4, '{lat, lon}'), 1::float8, 'towns on the date line and on a pole stay whole');
SELECT is(agreement('(SELECT town, lat, (lon + 360)::numeric % 360 AS lon FROM edges)', 4, '{lat, lon}'), 1::float8, 'with longitudes from 0 to 360 too');
SELECT cmp_ok(max(haversine(centroid[1], centroid[2], atan2d(z, sqrt(x * x + y * y)), atan2d(y, x))), '<', 0.01::float8, 'a centroid is the mean on the sphere')
FROM (SELECT kmeans_predict(model, e) AS cluster, avg(cosd(lat) * cosd(lon)) x, avg(cosd(lat) * sind(lon)) y, avg(sind(lat)) z FROM edges e, fitted GROUP BY 1) means
JOIN (SELECT c.* FROM fitted, kmeans_centroids(model) c) c USING (cluster);
SELECT ok(near(stddev, (SELECT stddev(wrap(lon + 180)) FROM edges WHERE town = 0), 0.01), 'the deviation of longitudes across the date line')
FROM fitted, kmeans_profile(model) WHERE feature = 'lon' AND abs(mean) > 179;
SELECT matches(description, '^near 1[67]\.\d+S (179\.9|180\.0)\d*[EW] \(\+/- 3\d km\)$', 'a description says where and how wide')
FROM fitted, kmeans_centroids(model) WHERE abs(centroid[2]) > 179 AND centroid[1] < 0;
SELECT ok(abs(mean) > 179.9 AND near(wrap(median + 180), (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY wrap(lon + 180)) FROM edges WHERE town = 0), 1e-6) AND lift IS NULL,
          'so does the profile of any labelling') FROM segment_profile('edges', 'town', '{lat, lon}') WHERE label = '0' AND feature = 'lon';
SELECT is(centroids_of(kmeans_agg(ROW(lat, lon), 1, '{"metric": "haversine"}')), '{0,180}', 'midway between 179 and -179') FROM (VALUES (0, 179), (0, -179)) v (lat, lon);
SELECT is(centroids_of(kmeans_fit('SELECT 51.5074 AS lat, -0.1278 AS lon', 1)), '{51.5074,-0.1278}', 'one place is its own centroid');
SELECT is(centroids_of(kmeans_fit('edges', 2, '{lat, lon}', '{"start": [[-17, -179], [85, 0]]}')),
          centroids_of(kmeans_fit('edges', 2, '{lat, lon}')), 'a start is given as places');
SELECT is((SELECT array_agg(centroid[2]::int ORDER BY cluster) FROM kmeans_steps('towns', 3, '{lat, lon}', '{"start": [[40, -101], [41, -95], [40, -89]]}') WHERE iteration = 1),
          '{-100,-95,-90}', 'and steps come back as places');

-- Metres.
SELECT cmp_ok(max(abs(kmeans_distance(model, g, cluster) - haversine(lat, lon, centroid[1], centroid[2]))), '<', 0.01::float8, 'kmeans_distance is the great circle, however far')
FROM globe g, fitted, kmeans_centroids(model);
SELECT ok(bool_and(abs(distance - (SELECT min(haversine(lat, lon, centroid[1], centroid[2])) FROM fitted, kmeans_centroids(model))) < 0.01), 'and so is that of kmeans_labels')
FROM kmeans_labels('edges', 'id', 4, '{lat, lon}') l JOIN edges e ON e.id = l.id::int;
CREATE TABLE pairs AS SELECT a.id AS a, b.id AS b, haversine(a.lat, a.lon, b.lat, b.lon) AS metres FROM globe a JOIN globe b ON a.id < b.id;
SELECT ok(bool_and(near(ours.height, theirs.height, tolerance)) AND count(*) = 39, method || ' linkage has the heights of haversine distances')
FROM (VALUES ('single', 1e-8), ('complete', 1e-8)) m (method, tolerance),
     linkage_merges(linkage_fit('globe', 'id', options => jsonb_build_object('method', method, 'metric', 'haversine'))) ours
JOIN LATERAL linkage_merges((SELECT linkage_pairs_agg(a, b, metres, jsonb_build_object('method', method)) FROM pairs)) theirs USING (step) GROUP BY method ORDER BY method;
SELECT ok(near(max(height), (SELECT avg(haversine(a.lat, a.lon, b.lat, b.lon)) FROM towns a, towns b WHERE a.town = 0 AND b.town = 1), 1e-5), 'and so has average linkage, nearly')
FROM linkage_merges(linkage_fit('SELECT * FROM towns WHERE town < 2', 'id', '{lat, lon}', '{"method": "average"}'));
SELECT is(adjusted_rand_index(town, cluster), 1::float8, 'a tree is cut at a height in metres')
FROM linkage_cut(linkage_fit('edges', 'id', '{lat, lon}', '{"method": "complete"}'), height => 300000) c JOIN edges e ON e.id = c.id::int;
SELECT is(tree::jsonb ->> 'metric' || ' ' || (tree::text::linkage_tree::text = tree::text), 'haversine true', 'and keeps its metric') FROM linkage_fit('globe', 'id') tree;
CREATE TABLE few AS SELECT * FROM towns WHERE id <= 60;
SELECT ok(near((SELECT avg(s) FROM (SELECT silhouette(ROW(lat, lon), town, '{"metric": "haversine"}') OVER () AS s FROM few) scored), avg(1 - own / other), 1e-4), 'the silhouette')
FROM (SELECT min(metres) FILTER (WHERE is_own) AS own, min(metres) FILTER (WHERE NOT is_own) AS other
      FROM (SELECT a.id, a.town = b.town AS is_own, avg(haversine(a.lat, a.lon, b.lat, b.lon)) AS metres FROM few a JOIN few b ON a.id <> b.id GROUP BY a.id, a.town, b.town) means
      GROUP BY id) sides;
SELECT is((SELECT k FROM kmeans_elbow('towns', 8, '{lat, lon}') WHERE suggested), 3, 'the elbow');

SELECT ok(bool_and(is_core = (near_rows >= 4)) AND bool_or(is_core) AND NOT bool_and(is_core), 'core rows within ' || radius || ' m in ' || source)
FROM (VALUES ('edges', 5000), ('edges', 12000), ('globe', 4000000)) cases (source, radius), dbscan_labels(source, 'id', radius, 4, '{lat, lon}') l,
     LATERAL (WITH places AS (SELECT id, lat, lon FROM edges WHERE source = 'edges' UNION ALL SELECT * FROM globe WHERE source = 'globe')
              SELECT count(*) AS near_rows FROM places a, places b WHERE a.id = l.id::int AND haversine(a.lat, a.lon, b.lat, b.lon) <= radius) counted
GROUP BY source, radius ORDER BY source, radius;
SELECT is(array_agg(cluster), '{1,1}', 'a radius past half the way round reaches the antipode')
FROM (SELECT dbscan(ROW(lat, lon), 3e7, 2, '{"metric": "haversine"}') OVER () AS cluster FROM (VALUES (10, 20), (-10, -160)) v (lat, lon)) found;
SELECT is(adjusted_rand_index(town, cluster), 1::float8, 'hdbscan') FROM hdbscan_labels('edges', 'id', 30, '{lat, lon}') l JOIN edges e ON e.id = l.id::int;

-- Predicting.
SELECT ok(bool_and(kmeans_predict(model, e) = ALL (ARRAY[kmeans_predict(model, ROW(lat, lon)), kmeans_predict(model, ARRAY[lat, lon]), kmeans_predict(model, point(lon, lat)),
                                                        kmeans_predict(model::text::kmeans_model, e)])), 'a place may come in any form, and a model as text') FROM edges e, fitted;
SELECT is(model::text::kmeans_model::text, model::text, 'which loses nothing') FROM fitted;
SELECT is(ARRAY[kmeans_predict(model, ROW(10, NULL::int)), kmeans_predict(model, ROW(91, 0)), kmeans_predict(model, ROW(0, -999))], '{NULL,NULL,NULL}', 'half a place is none') FROM fitted;
SELECT results_eq($$SELECT feature, value FROM kmeans_outlier(kmeans_fit('towns', 6, '{lat, lon, spend}'), ROW(45, -100, 100))$$, $$VALUES ('lat, lon', '45, -100')$$, 'the oddest feature');
SELECT is(model::jsonb ->> 'format' || ' ' || centroids_of(kmeans_fit('edges', 4, '{lat, lon}', jsonb_build_object('start', model))), '1 ' || centroids_of(model),
          'a model of format 1 keeps its two plain numbers') FROM kmeans_fit('edges', 4, '{lat, lon}', '{"place": false, "scale": "standard"}') model;

-- With other columns.
SELECT is(agreement('(SELECT town * 2 + id % 2 AS town, lat, lon, spend FROM towns)', 6, '{lon, spend, lat}'), 1::float8, 'a place mixes with a number');
SELECT ok(near((SELECT sse FROM kmeans_summary(kmeans_fit('towns', 1, '{lat, lon, spend}'))), 2 * 600 + 599), 'and has the say of two');
SELECT is(agreement('(SELECT id % 2 AS town, lat, lon, spend FROM towns)', 2, '{lat, lon, spend}', '{"feature_weights": {"lon": 0.1}}'), 1::float8, 'a weight on either column is the place''s');
SELECT is(agreement('(SELECT CASE WHEN id % 4 = 0 THEN 3 ELSE town END AS town, CASE WHEN id % 4 > 0 THEN lat END AS lat, lon FROM towns)', 4, '{lat, lon}', '{"missing": "flag"}'),
          1::float8, 'having no place can be a trait');

-- Dirty rows.
CREATE TABLE dirty AS SELECT id, town, lat, lon, spend FROM towns
UNION ALL SELECT 1000 + i, NULL, 0, 0, 100 FROM generate_series(1, 20) i
UNION ALL VALUES (2001, NULL::int, 40, 100, 100), (2002, NULL, -40, -95, 100), (2003, NULL, -95, 40, 100), (2004, NULL, 400, -90, 100), (2005, NULL, NULL, -90, 100);
SELECT is(agreement('dirty', 3, '{lat, lon}'), 1::float8, 'rows at 0, 0 and typos leave the towns as they are');
SELECT cmp_ok(agreement('dirty', 3, '{lat, lon}', '{"scale": "standard"}'), '<', 0.9::float8, 'which is the work of auto');
SELECT is(agreement('(SELECT town * 2 + id % 2 AS town, lat, lon, spend FROM dirty WHERE id NOT BETWEEN 1004 AND 1020)', 6, '{lat, lon, spend}'), 1::float8, 'also beside a number');
SELECT is(agreement($$(SELECT town, lat, lon FROM towns UNION ALL SELECT 3, 61 + bell(i, 1) / 50, -150 + bell(i, 2) / 50 FROM generate_series(1, 8) i)$$, 4, '{lat, lon}'),
          1::float8, 'a small remote town is no typo');
CREATE VIEW projected AS SELECT id, lat * 1e5 AS lat, nullif(lon * 1e5, (SELECT min(lon) * 1e5 FROM towns)) AS lon, town::text FROM towns;
SELECT is(kmeans_fit('projected', 3, '{lat, lon, town}', options)::text, kmeans_fit('projected', 3, '{lat, lon, town}', options || '{"place": false}')::text,
          'columns out of range are plain numbers, with ' || options::text) FROM (VALUES ('{}'::jsonb), ('{"missing": "flag"}')) o (options);
SELECT is(centroids_of(kmeans_fit('SELECT * FROM (VALUES (0, 179), (0, -179), (100, 0)) v (lat, lon)', 1)), '{0,180}', 'one typo is allowed in any number of rows');
SELECT is(kmeans_fit('SELECT * FROM dirty ORDER BY id DESC', 3, '{lat, lon}')::text, kmeans_fit('dirty', 3, '{lat, lon}')::text, 'the order of the rows has no effect');
SET client_min_messages = notice;
SELECT k FROM kmeans_summary(kmeans_fit('dirty', 3, '{lat, lon}'));
SELECT k FROM kmeans_summary(kmeans_fit('projected', 3, '{lat, lon}'));
SET client_min_messages = warning;

-- Half the addresses could not be found.
CREATE TABLE unfound AS SELECT id, town, lat, lon, spend FROM towns UNION ALL SELECT -id, NULL, 0, 0, spend FROM towns;
SELECT is(centroids_of(kmeans_fit('unfound', 3, '{lat, lon}', options)), centroids_of(kmeans_fit('towns', 3, '{lat, lon}', options)),
          'rows at 0, 0 change nothing, with ' || options::text) FROM (VALUES ('{}'::jsonb), ('{"metric": "haversine"}')) o (options);
SELECT is(array_agg(DISTINCT (kmeans_predict(model::text::kmeans_model, u) IS NULL) = (id < 0)), '{t}', 'a stored model takes them for missing')
FROM kmeans_fit('unfound', 3, '{lat, lon}') model, unfound u;
SELECT is(count(cluster), 0::bigint, 'and they are no hot spot') FROM dbscan_labels('unfound', 'id', 50000, columns => '{lat, lon}') WHERE id::integer < 0;
SELECT is((kmeans_summary(kmeans_fit('SELECT lat, lon FROM unfound UNION ALL SELECT 1, 1', 3))).n, (SELECT count(*) + 1 FROM unfound),
          'unless other rows lie around them');
SELECT is(max(missing), 0::float8, 'a profile leaves out no row') FROM segment_profile('SELECT *, id % 2 = 0 AS segment FROM unfound', columns => '{lat, lon}');

-- In passes.
CREATE TABLE many AS SELECT town, lat + bell(i * 5000 + id, 4) / 1000 * sign(lat) AS lat, lon FROM dirty, generate_series(1, 60) i WHERE id < 2000 OR i = 1;
SET cluster.max_memory = '1MB';
SELECT alike(error_of('SELECT kmeans_agg(ROW(lat, lon), 3, ''{"metric": "haversine"}'') FROM many'), '%memory%', 'these rows do not fit');
SELECT is(agreement('many', 3, '{lat, lon}'), 1::float8, 'dirty places in passes');
SELECT is((kmeans_summary(kmeans_fit('many', 3, '{lat, lon}'))).n,
          (SELECT count(*) FROM many WHERE abs(lat) <= 90 AND (lat, lon) <> (0, 0)), 'where 0, 0 is missing too');
SELECT is(agreement('(SELECT * FROM many WHERE town IS NOT NULL)', 3, '{lat, lon}'), 1::float8, 'clean ones');
SELECT is(kmeans_fit('SELECT lat * 1e5 AS lat, lon FROM many', 3)::text, kmeans_fit('SELECT lat * 1e5 AS lat, lon FROM many', 3, options => '{"place": false}')::text, 'and no places');
RESET cluster.max_memory;

-- A flat point.
SELECT is(agreement('unnamed', 3, '{p}'), 1::float8, 'a point''s two numbers have one scale');
SELECT is(centroids_of(kmeans_agg(p, 3)), centroids_of(kmeans_agg(ARRAY[b, a], 3)), 'and by itself it is not scaled') FROM unnamed;
SELECT is((SELECT string_agg(DISTINCT feature, ' ') FROM kmeans_profile(kmeans_fit('unnamed', 3, '{p}'))), 'p.x p.y', 'their names');
SELECT rule FROM segment_rules('unnamed', 'town', '{p}') WHERE label = '0' \gset
SELECT is(count(*) FILTER (WHERE town = 0) || ' of ' || count(*), '200 of 200', 'a rule on a point is valid SQL') FROM unnamed WHERE :rule;

-- Plots. On a map, a pixel is as long eastward as northward.
CREATE FUNCTION pixels_per_unit(plot text, axis text) RETURNS float8
RETURN (SELECT abs(regr_slope(tick[CASE axis WHEN 'x' THEN 1 ELSE 2 END]::float8, tick[3]::float8))
        FROM regexp_matches(substring(plot from '<g class="' || axis || '-axis">(.*?)</g>'), 'class="tick" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]+)', 'g') tick);
SELECT ok(near(pixels_per_unit(plot, 'x') / pixels_per_unit(plot, 'y'), ratio, 0.005), name || ' keeps its proportions')
FROM (VALUES (kmeans_plot(kmeans_fit('towns', 3, '{lat, lon}'), 'towns'), cosd(40), 'a plot of places'), (segment_plot('towns', 'town'), cosd(40), 'one by labels'),
             (kmeans_plot(kmeans_fit('unnamed', 3, '{p}'), 'unnamed'), 1, 'one of flat points')) plots (plot, ratio, name);
SELECT ok(min(abs(tick[1]::float8)) > 178 AND max(abs(tick[1]::float8)) <= 180 AND min(tick[1]::float8) * max(tick[1]::float8) < 0, 'the date line does not cut a map')
FROM segment_plot('SELECT town, lat, lon FROM edges WHERE town = 0', 'town') plot,
     regexp_matches(substring(plot from '<g class="x-axis">(.*?)</g>'), '>(-?[\d.]+)</text>', 'g') tick;

-- Segmenting.
CREATE TABLE shops AS TABLE edges;
ALTER TABLE shops ADD PRIMARY KEY (id);
SELECT count(*) AS segments FROM segment_table('shops', 4, '{lat, lon}') \gset
SELECT is(adjusted_rand_index(town, segment), 1::float8, 'segment_table') FROM shops;
SELECT cmp_ok(max(haversine(s.lat, s.lon, c.lat, c.lon)), '<', 130000::float8, 'its centroids are places') FROM shops s JOIN shops_segment_centroids c USING (segment);
SELECT segment_trigger('shops') \gset
INSERT INTO shops VALUES (1001, 0, -17, -179.9), (1002, 1, 90, 33), (1003, NULL, 95, 0);
SELECT is(adjusted_rand_index(town, segment) || ' ' || count(segment), '1 402', 'the trigger') FROM shops;
INSERT INTO shops VALUES (1004, NULL, 0, 0);
SELECT count(*) AS runs FROM segment_refresh('shops') \gset
SELECT is(adjusted_rand_index(town, segment) || ' ' || count(segment), '1 403', 'a refresh') FROM shops;
SELECT ok(segment_report('shops') ~ '<li>near [\d.]+S 17[12]\.\d+E', 'the report');
CREATE TABLE pins AS SELECT id, town, point(lon, lat) AS at FROM edges;
ALTER TABLE pins ADD PRIMARY KEY (id);
SELECT count(*) AS segments FROM segment_table('pins', 4, '{at}', options => '{"place": "at"}') \gset
SELECT segment_trigger('pins') \gset
UPDATE pins SET at = point(-179.9, -17), town = 0 WHERE id = 1;
SELECT is(adjusted_rand_index(town, segment), 1::float8, 'a point that moves') FROM pins;

-- Refusals.
SELECT alike(error_of(format('SELECT kmeans_fit(%L, 3, %L, %L)', 'unnamed', columns, options)), message, columns || ' with ' || options::text)
FROM (VALUES ('{a, b}', '{"place": ["b", "a"]}', '22003: (b, a) is not a latitude and a longitude | In % of 600 rows%'),
             ('{a, b}', '{"place": ["a", "c"]}', '42703:%"c", which is not among the features%'),
             ('{a, b}', '{"place": ["a", "a"]}', '22023: column "a" cannot be used%'),
             ('{a, b}', '{"place": "a"}', '22023: column "a" cannot be used%'),
             ('{a, p}', '{"place": ["a", "p"]}', '22023: column "p" cannot be used%'),
             ('{a, b}', '{"place": ["a", "b", "spend"]}', '22023:%'),
             ('{a, b}', '{"place": 1}', '22023:%'),
             ('{a, b}', '{"place": ["a", "b"], "metric": "cosine"}', '22023:%holds a place%'),
             ('{a, b}', '{"place": ["a", "b"], "feature_weights": [1, 2]}', '22023: "feature_weights" differs within the place (a, b)%'),
             ('{a, b}', '{"place": ["a", "b"], "scale": {"b": "log"}}', '22023:%no logarithm%'),
             ('{a, b}', '{"metric": "haversine", "start": [[0, 0], [1, 1], [91, 0]]}', '22023:%latitudes from -90 to 90%'),
             ('{a, b, spend}', '{"metric": "haversine"}', '22023: the haversine metric needs just a latitude and a longitude%')) bad (columns, options, message);
SELECT alike(error_of($$SELECT kmeans_agg(ARRAY[1, 2, 3], 1, '{"metric": "haversine"}')$$), '2202E:%expected 2%', 'an array of three');
SELECT alike(error_of(format('SELECT %L::kmeans_model', jsonb_set(model::jsonb, '{columns, 1, pair}', '7'))), '22P02:%one latitude and one longitude%', 'a model with half a place') FROM fitted;

SELECT * FROM finish();
ROLLBACK;
