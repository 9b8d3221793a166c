\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

-- Small enough to work by hand: centroids 2 and 20, and a mean squared distance of 16 / 6.
CREATE TABLE points (id integer PRIMARY KEY, x float8);
INSERT INTO points VALUES (1, 0), (2, 2), (3, 4), (4, 18), (5, 20), (6, 22);
SELECT is(count(*), 2::bigint, 'segmented')
FROM segment_table('points', 2, names => '{high, low}', options => '{"scale": "none", "order_by": "x desc"}');
SELECT results_eq($$SELECT * FROM segment_refresh('points')$$, 'VALUES (2, 6::bigint, 0::bigint, 0::bigint, 0::bigint, 0::float8, 1::float8)',
                  'with no change, nothing moves');

INSERT INTO points VALUES (7, 12);
SELECT is(ARRAY[run, n, added, moved, centroid_shift, round(drift::numeric, 4)]::numeric[], '{3, 7, 1, 0, 0, 4.2857}',
          'relabelling: drift is (16 + 64) / 7 over 16 / 6') FROM segment_refresh('points', refit => false);
SELECT results_eq('SELECT name, size, x FROM points_segment_centroids ORDER BY segment',
                  $$VALUES ('high', 4::bigint, 18::float8), ('low', 3, 2)$$, 'the table of centroids has the means of today''s rows');
SELECT is(kmeans_distance(segment_model('points'), 20), 0::float8, 'while the model''s centroid stays');

-- Now high is 26, 28 and 30 when row 7, at 12, has left it; low is 2, 4 and 12.
UPDATE points SET x = v FROM (VALUES (1, 30), (4, 26), (5, 28), (6, 28)) AS change (i, v) WHERE id = i;
UPDATE points_segment_centroids SET name = 'loyal' WHERE segment = 1;
CREATE TABLE addresses AS SELECT id, ctid AS address FROM points;
SELECT is((segment_refresh('points')).centroid_shift, 8::float8, 'a refit: the largest shift');
SELECT results_eq('SELECT name, size, x FROM points_segment_centroids ORDER BY segment',
                  $$VALUES ('loyal', 4::bigint, 28::float8), ('low', 3, 6)$$, 'numbers and edited names stay');
SELECT results_eq('TABLE points_segment_moves ORDER BY 1, 2',
                  $$VALUES (3, 7, NULL, 1, 'new'), (4, 1, 2, 1, 'data'), (4, 7, 1, 2, 'model')$$, 'who moved, and why');
SELECT is(array_agg(id ORDER BY id), '{1, 7}', 'only they are written') FROM points p JOIN addresses USING (id) WHERE p.ctid <> address;
SELECT is(centroids_of(segment_model('points', run => 3)), '{20} {2}', 'earlier models are kept');
SELECT (segment_refresh('points')).* \gset
SELECT is(max(run), 5, 'expanding the result refreshes once') FROM points_segment_runs;

SELECT is(array_agg(centroids_of(segment_model('points', run => r)) ORDER BY r), '{"{20} {2}", "{28} {6}"}', 'a run for each row')
FROM generate_series(3, 4) r;
DELETE FROM points_segment_runs WHERE run = 3;
SELECT is(array_agg(DISTINCT run), '{4}', 'deleting a run prunes its moves') FROM points_segment_moves;
DELETE FROM points_segment_runs;
SELECT is(centroids_of(segment_model('points')), '{28} {6}', 'the segmentation outlives its log');

-- A trigger may refuse a row.
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
UPDATE points SET x = 27 WHERE id IN (2, 3);
CREATE TRIGGER refuse BEFORE UPDATE ON points FOR EACH ROW WHEN (OLD.id = 2) EXECUTE FUNCTION refuse();
SELECT is(ARRAY[moved, skipped], '{1, 1}', 'a row that a trigger refuses is counted') FROM segment_refresh('points', refit => false);
SELECT is(array_agg(id), '{3}', 'and is no move') FROM points_segment_moves;
SELECT is(count(*), 2::bigint, 'so is one in a new column') FROM segment_table('points', 2, segment_column => 'other');
SELECT is(skipped, 1::bigint, 'by the first run') FROM points_other_runs;
DROP TRIGGER refuse ON points;
ALTER TABLE points ALTER id TYPE bigint;
INSERT INTO points VALUES (5000000000, 3);
SELECT is(ARRAY[added, moved, skipped], '{1, 1, 0}', 'the next run gets it, and follows a wider key') FROM segment_refresh('points');

-- A name never passes to other rows.
CREATE TABLE before AS SELECT segment_model('points')::text AS model;
UPDATE points SET x = 25 + id % 10;
SELECT is(centroid_shift, 0::float8, 'when a segment loses all its rows') FROM segment_refresh('points');
SELECT results_eq('SELECT name, size FROM points_segment_centroids ORDER BY segment', $$VALUES ('loyal', 8::bigint), ('low', 0)$$, 'it stays empty');
UPDATE points SET x = 25;
SELECT is(n, 8::bigint, 'fewer values than segments') FROM segment_refresh('points');
DELETE FROM points;
SELECT is(n, 0::bigint, 'no rows, if the caller insists') FROM segment_refresh('points', force => true);
SELECT is(segment_model('points')::text, model, 'none of these changes the model') FROM before;

-- Weights, new levels, and the cosine metric.
CREATE TABLE weighted AS SELECT * FROM (VALUES (0, 'a', 1), (4, 'a', 3), (20, 'b', 1), (22, 'b', 1)) v (x, plan, w);
SELECT is(count(*), 2::bigint, 'weighted') FROM segment_table('weighted', 2, options => '{"scale": "none", "weight": "w"}');
INSERT INTO weighted VALUES (26, 'b', 7), (26, 'c', 1), (5, 'a', NULL);
SELECT ok(near(drift, (14 + 8 * 25 + 1) / 14.0 / (14 / 6.0)), 'drift is weighted, and a new level is a mismatch') FROM segment_refresh('weighted');
SELECT results_eq('SELECT x, plan FROM weighted_segment_centroids ORDER BY segment', $$VALUES (3::float8, 'a'), (25, 'b')$$,
                  'so is a refit');
SELECT is(array_agg(DISTINCT level), '{a, b, c}', 'which learns the level') FROM kmeans_profile(segment_model('weighted')) WHERE feature = 'plan';
CREATE TABLE arrows AS SELECT ARRAY[i % 2 + noise(i, 1), 1 - i % 2 + noise(i, 2)] AS v FROM generate_series(1, 40) i;
SELECT is(count(*), 2::bigint, 'cosine') FROM segment_table('arrows', 2, options => '{"metric": "cosine"}');
SELECT ok(near(drift, 1) AND moved = 0, 'has no drift on the same rows') FROM segment_refresh('arrows');

-- segment_model remembers its answer, but not past a refresh.
CREATE FUNCTION current_model() RETURNS kmeans_model LANGUAGE plpgsql AS $$BEGIN RETURN segment_model('weighted'); END$$;
SELECT is(centroids_of(current_model()), '{3} {25}', 'the model, from PL/pgSQL');
UPDATE weighted SET x = x + 1;
SELECT is(centroid_shift, 1::float8, 'then a refresh') FROM segment_refresh('weighted');
SELECT is(centroids_of(current_model()), '{4} {26}', 'and the new one');

-- What segment_table refuses as a mistake never stops a nightly run.
CREATE TABLE codes AS SELECT i % 2 * 10 AS x, 'none' AS code FROM generate_series(1, 200) i;
SELECT is(count(*), 2::bigint, 'a category') FROM segment_table('codes', 2);
UPDATE codes SET code = ctid::text;
SELECT is(n, 200::bigint, 'that turns into an id') FROM segment_refresh('codes');

CREATE TABLE thirds (x) AS VALUES (0), (1), (9);
SET LOCAL extra_float_digits = -12;
SELECT count(*) AS segments FROM segment_table('thirds', 2) \gset
RESET extra_float_digits;
SELECT is(min(share), 1 / 3::float8, 'no setting rounds a stored share') FROM thirds_segment_centroids;

-- A segment also loses a trait when all the others gain it.
CREATE TABLE copied AS SELECT i AS id, i % 2 * 10 + noise(i, 1) AS visits, CASE i % 2 WHEN 0 THEN 'app' ELSE 'shop' END AS channel FROM generate_series(1, 200) i;
SELECT count(*) AS k FROM segment_table('copied', 2, '{visits, channel}', key => 'id') \gset
UPDATE copied SET channel = 'app' WHERE id > 1;
SELECT run FROM segment_refresh('copied') \gset
SELECT alike(warning, '%had mostly channel = app (100\%), and now has mostly channel = app (100\%) against 99.5\% for all rows%',
             'the warning gives the share of all rows') FROM copied_segment_runs WHERE run = 2;

SELECT * FROM finish();
ROLLBACK;
