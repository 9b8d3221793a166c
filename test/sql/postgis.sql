\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- PostGIS is optional. Without it, expected/postgis_1.out is the result.
SELECT count(*) = 0 AS is_absent FROM pg_available_extensions WHERE name = 'postgis' \gset
CREATE TYPE pg_temp.geography AS (x int);
SELECT alike(error_of('SELECT kmeans_agg(ROW(ROW(1)::pg_temp.geography), 2)'), '42804:%', 'a type is not taken for PostGIS''s by its name');
DROP TYPE pg_temp.geography;
\if :is_absent
SELECT skip('PostGIS is not installed');
\else
SET client_min_messages = warning;
CREATE EXTENSION postgis;
CREATE TABLE shops AS
SELECT id, id % 3 AS town, lat, lon, ST_MakePoint(lon, lat)::geography AS location, ST_MakePoint(lon, lat) AS flat
FROM (SELECT i AS id, 60 + bell(i, 1) / 10 AS lat, (ARRAY[179.5, -170, 10])[i % 3 + 1] + bell(i, 2) / 10 AS lon FROM generate_series(1, 90) i) places;
ALTER TABLE shops ADD PRIMARY KEY (id);
SELECT is(centroids_of(kmeans_fit('shops', 3, '{location}')), centroids_of(kmeans_fit('shops', 3, '{lat, lon}')), 'a geography is its latitude and longitude');
SELECT is(centroids_of(kmeans_fit('shops', 3, '{flat}', '{"place": "flat"}')), centroids_of(kmeans_fit('shops', 3, '{lat, lon}')), 'and so is a geometry that is called a place');
SELECT is(kmeans_agg(flat, 3)::text, kmeans_agg(flat::point, 3)::text, 'any other is a point') FROM shops;
SELECT is(ARRAY[kmeans_agg(ST_Force4D(flat), 3)::text, kmeans_agg(postgis_addbbox(flat), 3)::text, kmeans_agg(postgis_addbbox(ST_Force3D(flat)), 3)::text],
          array_fill(kmeans_agg(flat, 3)::text, '{3}'), 'whatever else it stores') FROM shops;
SELECT cmp_ok(max(abs(kmeans_distance(model, location, cluster) - ST_Distance(location, ST_MakePoint(centroid[2], centroid[1])::geography, false))), '<', 0.01::float8,
              'distances are those of PostGIS''s sphere')
FROM shops, (SELECT kmeans_agg(location, 3) AS model FROM shops) fitted, kmeans_centroids(model);
SELECT ok(bool_and(kmeans_predict(model, location) = kmeans_predict(model, shops)), 'a model of two columns takes a geography')
FROM shops, kmeans_fit('shops', 3, '{lon, lat}') model;
SELECT is(kmeans_predict(kmeans_agg(location, 3), 'POINT EMPTY'::geography), NULL, 'an empty point is missing') FROM shops;
SELECT alike(error_of($$SELECT kmeans_agg('LINESTRING(0 0, 1 1)'::geography, 1)$$), '22023:%ST_Centroid%', 'a line is refused');
SELECT is((SELECT count(*) FROM kmeans_centroids(kmeans_fit('SELECT CASE WHEN town > 0 THEN location END AS at FROM shops', 3, options => '{"missing": "flag"}')::text::kmeans_model)
           WHERE description LIKE 'mostly missing at %'), 1::bigint, 'a missing one can be flagged');
SELECT is((SELECT max(missing) FROM segment_profile('SELECT town, ST_Buffer(flat, 1) AS area, lat FROM shops', 'town')), 1::float8, 'a profile takes areas for missing');
SELECT is(adjusted_rand_index(town, cluster), 1::float8, 'a radius is in metres') FROM (SELECT town, dbscan(location, 50000) OVER () AS cluster FROM shops) found;
SELECT count(*) AS segments FROM segment_table('shops', 3, '{location}') \gset
SELECT segment_trigger('shops') \gset
INSERT INTO shops (id, town, location) VALUES (100, 0, 'POINT(-179.9 60)');
SELECT is(adjusted_rand_index(town, segment) || ' ' || count(segment), '1 91', 'segmenting, and the trigger') FROM shops;
SELECT count(*) AS runs FROM segment_refresh('shops') \gset
SELECT is(array_agg(round(location[1]) ORDER BY segment), '{60,60,60}', 'the table of centroids has the latitude first') FROM shops_segment_centroids;
SELECT rule FROM segment_rules('shops', 'town', '{location}') WHERE label = '2' \gset
SELECT is(count(*) FILTER (WHERE town = 2) || ' of ' || count(*), '30 of 30', 'a rule on a geography is valid SQL') FROM shops WHERE :rule;
SELECT ok(segment_report('shops') ~ '<li>near (59\.9|60\.0)\d*N', 'the report');
\endif

SELECT * FROM finish();
ROLLBACK;
