\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

CREATE TABLE t (region text, id integer, x float8, note text, PRIMARY KEY (region, id));
INSERT INTO t SELECT 'r' || i % 2, i, i % 3 * 10 + noise(i, 1) FROM generate_series(1, 600) i;
SELECT is(count(*), 3::bigint, 'segmented') FROM segment_table('t', 3, '{x}', names => '{low, middle, high}', options => '{"order_by": "x"}');

-- The judge is a copy of the whole table after each run.
CREATE TABLE copies AS SELECT 1 AS run, region, id, segment FROM t;
CREATE FUNCTION change(night integer) RETURNS void LANGUAGE sql AS $$
    DELETE FROM t WHERE noise(id, night) < 0.05;
    UPDATE t SET x = floor(3 * noise(id, night + 20)) * 10 WHERE noise(id, night + 40) < 0.2;
    UPDATE t SET x = NULL WHERE noise(id, night + 60) < 0.02;
    UPDATE t SET segment = 1 + segment % 3 WHERE noise(id, night + 80) < 0.02;
    -- Some of these keys were deleted on an earlier night.
    INSERT INTO t SELECT 'r' || i % 2, i, i % 3 * 10 FROM generate_series(1, 700) i WHERE noise(i, night + 100) < 0.3 ON CONFLICT DO NOTHING;
$$;
CREATE FUNCTION night(number integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    this integer;
BEGIN
    PERFORM change(number);
    this := (SELECT run FROM segment_refresh('t', refit => number % 2 = 0));
    INSERT INTO copies SELECT this, region, id, segment FROM t;
END
$$;
CREATE FUNCTION true_flow(since integer, until integer) RETURNS TABLE (a integer, b integer, n bigint) LANGUAGE sql AS $$
    SELECT a.segment, b.segment, count(*)
    FROM (SELECT * FROM copies WHERE run = since) a
    FULL JOIN (SELECT region, id, segment FROM copies WHERE run = until UNION ALL SELECT region, id, segment FROM t WHERE until IS NULL) b USING (region, id)
    WHERE coalesce(a.segment, b.segment) IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2
$$;
CREATE VIEW wrong_flows AS
SELECT a.run AS since, b.run AS until FROM t_segment_runs a JOIN t_segment_runs b ON a.run <= b.run
WHERE ARRAY(SELECT f::text FROM segment_flow('t', since => a.ran_at, until => b.ran_at) f) <> ARRAY(SELECT f::text FROM true_flow(a.run, b.run) f);
CREATE VIEW true_history AS
SELECT run, segment, count(*), count(*)::float8 / sum(count(*)) OVER (PARTITION BY run)::float8 FROM copies WHERE segment IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2;

SELECT is(count(night(n)), 6::bigint, 'six nights of inserts, updates, deletes and labels changed by hand') FROM generate_series(1, 6) n;
SELECT results_eq($$SELECT run, segment, size, share FROM segment_history('t')$$, 'TABLE true_history', 'the history is the table''s own');
SELECT is_empty('TABLE wrong_flows', 'so is the flow between any two runs');
SELECT results_eq('SELECT run, deleted FROM t_segment_runs WHERE run > 1 ORDER BY 1',
                  'SELECT run + 1, count(*) FROM copies a WHERE run < 7 AND segment IS NOT NULL
                   AND NOT EXISTS (SELECT FROM copies b WHERE (b.run, b.id) = (a.run + 1, a.id)) GROUP BY 1 ORDER BY 1', 'deleted rows are counted');
SELECT change(7);
SELECT results_eq($$SELECT * FROM segment_flow('t')$$, 'SELECT * FROM true_flow(1, NULL)', 'by default it runs from the fit to the table as it is now');

-- The trigger.
SELECT segment_trigger('t');
CREATE ROLE regress_writer;
GRANT INSERT (region, id, x), UPDATE (x, note), SELECT (id) ON t TO regress_writer;
SET ROLE regress_writer;
INSERT INTO t (region, id, x) VALUES ('new', 1001, 0), ('new', 1002, 10), ('new', 1003, 20), ('new', 1004, NULL), ('new', 1005, 'Infinity');
UPDATE t SET x = 21 WHERE id = 1002;
RESET ROLE;
SELECT is(array_agg(segment ORDER BY id), '{1, 3, 3, NULL, NULL}', 'the trigger labels for a writer with no other privilege, and fails no write')
FROM t WHERE id > 1000;
UPDATE t SET segment = 2 WHERE id = 1001;
UPDATE t SET note = 'called' WHERE id = 1001;
SELECT is(segment, 2, 'it leaves a row whose features have not changed') FROM t WHERE id = 1001;
DELETE FROM t WHERE id = 1005;
COPY t (region, id, x) FROM stdin;
new	1006	11
\.
SELECT is(segment, 2, 'COPY is labelled') FROM t WHERE id = 1006;
SELECT is(count(night(n)), 2::bigint, 'two nights with the trigger') FROM generate_series(8, 9) n;
SELECT results_eq($$SELECT run, segment, size, share FROM segment_history('t')$$, 'TABLE true_history', 'its labels show in the history');
SELECT is_empty('TABLE wrong_flows', 'and in the flows');
CREATE TABLE spy (LIKE t);
SELECT format('CREATE TRIGGER spy BEFORE INSERT ON spy FOR EACH ROW EXECUTE FUNCTION _segment_label_row(%L)', id) FROM t_segment_definition \gexec
INSERT INTO spy VALUES ('spy', 1, 20);
SELECT is(segment, NULL, 'it labels no other table') FROM spy;
SAVEPOINT renamed;
ALTER TABLE t RENAME x TO y;
INSERT INTO t VALUES ('new', 2000, 20) RETURNING segment IS NULL AS is_left \gset
ROLLBACK TO renamed;
SELECT ok(:'is_left', 'with a feature gone, inserts go on');
SELECT segment_trigger('t', enabled => false);
INSERT INTO t VALUES ('new', 2001, 20);
SELECT is(segment, NULL, 'enabled => false') FROM t WHERE id = 2001;

CREATE TABLE parted (id integer PRIMARY KEY, x float8, twice float8 GENERATED ALWAYS AS (2 * x) STORED) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (100);
INSERT INTO parted SELECT i, i % 2 * 10 + noise(i, 1) FROM generate_series(1, 50) i;
SELECT is(count(*), 6::bigint, 'a partitioned table') FROM (VALUES ('{x}'::text[], 'segment', NULL), ('{twice}', 'generated', NULL), ('{x}', 'viewed', 'parted_1')) v (f, c, s),
    segment_table('parted', 2, f, c, source => s, options => jsonb_build_object('order_by', f[1]));
SELECT segment_trigger('parted');
CREATE TABLE parted_2 (segment integer, viewed integer, generated integer, x float8, twice float8 GENERATED ALWAYS AS (2 * x) STORED, id integer NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_2 FOR VALUES FROM (100) TO (200);
INSERT INTO parted (id, x) VALUES (60, 0), (160, 10);
SELECT is(array_agg(segment ORDER BY id), '{1, 2}', 'a later partition, with its columns in another order') FROM parted WHERE id >= 60;
SELECT alike(error_of($$SELECT segment_trigger('parted', 'generated')$$), '0A000: feature "twice" % generated column%', 'a generated feature is refused');
SELECT alike(error_of($$SELECT segment_trigger('parted', 'viewed')$$), '0A000: a segmentation with a source%', 'so is a source');
SELECT segment_drop('parted');
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgrelid = 'parted_2'::regclass$$, 'segment_drop removes the trigger');

-- segment_table again.
UPDATE t_segment_centroids SET name = name || ' value';
CREATE TABLE names AS SELECT segment, name FROM t_segment_centroids;
UPDATE t SET x = 0 WHERE x IS NULL;
SELECT is(count(*), 1::bigint, 'a night before the new fit') FROM night(10);
SELECT results_eq($$SELECT segment, name FROM segment_table('t', 3, '{x}', options => '{"seed": 5}')$$, 'TABLE names ORDER BY 1', 'the same segments keep their numbers and names');
INSERT INTO copies SELECT 11, region, id, segment FROM t;
SELECT is(array_agg(name), '{high value, middle value, low value}', 'under order_by, the names follow the segments')
FROM segment_table('t', 3, '{x}', options => '{"order_by": "x desc"}');
INSERT INTO copies SELECT 12, region, id, segment FROM t;
UPDATE t SET x = CASE WHEN x < 5 THEN 0 WHEN x < 15 THEN 1 ELSE 20 + id % 2 * 20 END + noise(id, 1) / 10 WHERE x IS NOT NULL;
SELECT cmp_ok(count(*) FILTER (WHERE name LIKE '% value'), '<', 3::bigint, 'segments that merge or split do not all keep a name') FROM segment_table('t', 3, '{x}');
INSERT INTO copies SELECT 13, region, id, segment FROM t;
SELECT is(array_agg(name), '{segment 1, segment 2}', 'another k starts with no names') FROM segment_table('t', 2, '{x}');
INSERT INTO copies SELECT 14, region, id, segment FROM t;
SELECT results_eq($$SELECT run, segment, size, share FROM segment_history('t')$$, 'TABLE true_history', 'the history is kept');
SELECT is_empty('TABLE wrong_flows', 'and flows cross the fits');
SELECT is(array_agg(name ORDER BY run), '{low value, low value, high value, segment 1}', 'each run has the names of its own fit')
FROM segment_history('t') WHERE segment = 1 AND run IN (1, 11, 12, 14);

-- The table is made anew, or emptied and loaded.
CREATE TABLE load AS SELECT region, id, x FROM t WHERE id > 10 UNION ALL SELECT 'new', 5000, 0;
CREATE TABLE lost AS SELECT count(segment) AS n FROM t WHERE id <= 10;
DROP VIEW wrong_flows;
DROP TABLE t;
SELECT is(last_error, 'the table no longer exists', 'segment_status says so') FROM segment_status() WHERE target = 'public.t';
CREATE TABLE t AS SELECT *, NULL::integer AS segment FROM load;
SELECT is(ARRAY[added, moved], '{1, 0}', 'a rebuilt table has one new row') FROM segment_refresh('t');
SELECT results_eq('SELECT cause, count(*) FROM t_segment_moves WHERE run = 15 GROUP BY 1 ORDER BY 1',
                  $$SELECT 'deleted', n FROM lost UNION ALL SELECT 'new', 1$$, 'and some that are gone');
TRUNCATE t;
INSERT INTO t TABLE load;
SELECT is(ARRAY[added, moved], '{0, 0}', 'a reloaded one has none') FROM segment_refresh('t');
CREATE TABLE labelled AS TABLE t;
DROP TABLE t;
ALTER TABLE labelled RENAME TO t;
SELECT is(ARRAY[added, moved], '{0, 0}', 'a copy that has the labels is taken too') FROM segment_refresh('t');
SELECT results_eq($$SELECT target, segment_column, k, n, ran_at, drift, schedule, last_error FROM segment_status() WHERE target = 't'$$,
                  $$SELECT 't', 'segment', 2, n, ran_at, drift, NULL, NULL FROM t_segment_runs WHERE run = 17$$, 'segment_status');

-- Pruning.
DELETE FROM t_segment_runs WHERE run = 16;
SELECT alike(error_of($$SELECT segment_flow('t')$$), 'P0002: some runs between 14 and 17 were deleted%', 'a flow over a deleted run is refused');
SELECT alike(error_of($$SELECT segment_model('t', run => 15)$$), 'P0002: the model of run 15 may have been deleted%', 'so is a model that it may have held');
DELETE FROM t_segment_runs WHERE run < 17;
SELECT is(sum(n), (SELECT count(segment)::numeric FROM t), 'after pruning it starts at the oldest run') FROM segment_flow('t') WHERE from_segment = to_segment;
SELECT is(count(*), 0::bigint, 'whose model is still there') FROM t WHERE segment <> kmeans_predict(segment_model('t', run => 17), t);
TRUNCATE t_segment_runs CASCADE;
SELECT is(run, 18, 'a refresh goes on after TRUNCATE of the log') FROM segment_refresh('t');
TRUNCATE t_segment_runs CASCADE;
SELECT alike(segment_report('t'), '%Segments of t%', 'so does the report');
SELECT is(count(*), 2::bigint, 'and segment_table') FROM segment_table('t', 2, '{x}', key => 'region, id');
UPDATE t SET x = 40 WHERE id = 5000;
SELECT is(moved, 1::bigint, 'a move') FROM segment_refresh('t');
SELECT is(count(*), 2::bigint, 'then another key') FROM segment_table('t', 2, '{x}', key => 'id');
SELECT is(count(*), 1::bigint, 'leaves the earlier moves in a table of their own') FROM t_segment_moves_old WHERE id = 5000;
TRUNCATE t_segment_runs CASCADE;
SELECT lives_ok($$SELECT segment_drop('t')$$, 'and segment_drop');

-- Keys of other types.
CREATE TABLE keyed AS
SELECT timestamptz '2020-01-01' + i * interval '1.5 s' AS moment, md5(i::text)::uuid AS code, (i / 7.0)::float8 AS fraction,
       ('"' || i || E'\\, {')::char(12) AS padded, nullif(i, 7) AS sometimes, i % 2 * 10 AS x
FROM generate_series(1, 40) i;
SELECT is(count(*), 10::bigint, 'five keys') FROM unnest('{moment, code, fraction, padded, sometimes}'::text[]) key,
    segment_table('keyed', 2, '{x}', 'by_' || key, key => key);
SET LOCAL DateStyle = 'German'; SET LOCAL TimeZone = 'Asia/Kolkata'; SET LOCAL extra_float_digits = -10;
DELETE FROM keyed WHERE sometimes IS NULL OR sometimes = 2;
UPDATE keyed SET x = 10 WHERE sometimes = 4;
SELECT is(ARRAY[n, added, moved], '{38, 0, 1}', 'under other settings: ' || key)
FROM unnest('{moment, code, fraction, padded, sometimes}'::text[]) key, segment_refresh('keyed', 'by_' || key);
SELECT is(array_agg(cause ORDER BY fraction), '{deleted, data, deleted}', 'a key is logged with all its digits')
FROM keyed_by_fraction_moves WHERE fraction IN ((2 / 7.0)::float8, (4 / 7.0)::float8, 1);
SELECT results_eq($$SELECT * FROM segment_flow('keyed', 'by_sometimes')$$, $$SELECT * FROM segment_flow('keyed', 'by_code')$$, 'a row with no key still adds up');

SELECT * FROM finish();
ROLLBACK;
