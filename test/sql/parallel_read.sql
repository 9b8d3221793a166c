\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = warning;

-- The first 300 arrays are NULL, and the level 'ghost' is only in rows of weight 0.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE people AS
SELECT i AS id, i % 3 * 10 + noise(i, 1) AS x, CASE WHEN i % 11 > 0 THEN exp(5 * noise(i, 2))::numeric(9, 3) END AS spend,
       CASE WHEN i % 50 = 0 THEN 'ghost' WHEN i % 13 > 0 THEN 'plan ' || i * 7 % 40 END AS plan,
       (enum_range(NULL::mood))[1 + i % 2] AS mood, i % 5 = 0 AS is_new, CASE WHEN i % 50 > 0 THEN 1 + i / 20000 END AS w,
       CASE WHEN i > 300 THEN ARRAY[i % 4, noise(i, 3)] END AS pair, 50 + noise(i, 4) AS lat, noise(i, 5) AS lon,
       CASE WHEN i % 1000 > 0 THEN timestamptz '2020-01-01 00:00Z' + i * interval '1 hour' END AS joined
FROM generate_series(1, 30000) i;
CREATE TABLE vectors (id int, v real[]);
INSERT INTO vectors SELECT i, CASE WHEN i % 97 > 0 THEN ARRAY(SELECT i % 4 + sin(i * j) FROM generate_series(1, 701) j) END
FROM generate_series(1, 1500) i;
CREATE TABLE parted (LIKE people) PARTITION BY HASH (id);
CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted TABLE people;
CREATE TABLE altered AS SELECT id, x FROM people;
ALTER TABLE altered ADD y int DEFAULT 4, ADD pair float8[] DEFAULT '{1, 2}';
INSERT INTO altered SELECT id, x, id % 9, pair FROM people WHERE id % 3 = 0;
CREATE TABLE spoilt AS SELECT id, x, 1 AS w, ARRAY[x, 1] AS pair, 'name ' || id AS name, x AS far FROM people;
UPDATE spoilt SET far = 'Infinity', w = -2, pair = '{1, 2, 3}' WHERE id = 20000;
ANALYZE people, vectors, parted, altered, spoilt;

-- Only a worker's reader can raise an error that says so.  An ordinary Gather would leave it to the leader.
CREATE FUNCTION reader_of(source text, columns text[] DEFAULT '{far}') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    PERFORM kmeans_fit(source, 1, columns);
    RETURN 'no error';
EXCEPTION WHEN numeric_value_out_of_range THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN CASE WHEN context LIKE '%parallel worker%' THEN 'worker' ELSE 'leader' END;
END
$$;
CREATE FUNCTION with_setting(name text, value text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    was text := current_setting(name);
    result text;
BEGIN
    PERFORM set_config(name, value, true);
    EXECUTE query INTO result;
    PERFORM set_config(name, was, true);
    RETURN result;
END
$$;

-- With the default costs.  The leader takes no rows, so that a worker must meet the bad one.
SET max_parallel_workers_per_gather = 3;
SET parallel_leader_participation = off;
SELECT is(reader_of('spoilt'), 'leader', 'a small table is read serially');
CREATE TABLE toasted (v real[]);
ALTER TABLE toasted ALTER v SET STORAGE EXTERNAL;
INSERT INTO toasted SELECT array_fill(CASE WHEN i = 9000 THEN 'Infinity' ELSE i::real END, '{1536}') FROM generate_series(1, 10000) i;
ANALYZE toasted;
SELECT is(reader_of('toasted', '{v}'), 'worker', 'a table of 0.5 MB with 60 MB of TOAST is read in parallel');
CREATE TABLE compressed AS
SELECT CASE WHEN i = 20000 THEN 'Infinity' ELSE i::real END || tail AS v
FROM generate_series(1, 25000) i, (SELECT array_agg(CASE WHEN j < 250 THEN noise(j, 1) ELSE 0 END::real) AS tail FROM generate_series(1, 600) j) t;
ANALYZE compressed;
SELECT is(reader_of('compressed', '{v}'), 'worker', 'and so are arrays that are compressed in line');

SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT is(reader_of(source), 'worker', 'workers read ' || source)
FROM unnest(ARRAY['spoilt', 'SELECT far + 1 AS far FROM spoilt WHERE id % 2 = 0', 'SELECT far FROM spoilt JOIN people USING (id)',
                  'SELECT far FROM spoilt UNION ALL SELECT x FROM parted']) source;
SELECT is(with_setting(name, value, $$SELECT reader_of('spoilt')$$), 'leader', format('not with %s = %s', name, value))
FROM (VALUES ('max_parallel_workers_per_gather', '0'), ('max_parallel_workers', '0'), ('parallel_setup_cost', '1e9'),
             ('parallel_tuple_cost', '1e9'), ('min_parallel_table_scan_size', '1GB'), ('cluster.max_memory', '2MB')) s(name, value);
ALTER TABLE spoilt SET (parallel_workers = 0);
SELECT is(reader_of('spoilt'), 'leader', 'nor if the table allows no worker');
ALTER TABLE spoilt RESET (parallel_workers);
CREATE TEMPORARY TABLE own AS TABLE spoilt;
CREATE FUNCTION unsafe(x float8) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RETURN x; END';
CREATE VIEW unsafe AS SELECT unsafe(far) AS far FROM spoilt;
SELECT is(reader_of(source), 'leader', 'the leader reads ' || source)
FROM unnest(ARRAY['own', 'unsafe', 'SELECT far + random() AS far FROM spoilt', 'SELECT far FROM spoilt ORDER BY x',
                  'SELECT far FROM spoilt LIMIT 30000']) source;
CREATE FUNCTION fits_inside(id int) RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql
AS $$BEGIN RETURN (kmeans_summary(kmeans_fit('people', 1, '{x}'))).n; END$$;
SELECT is(array_agg(fits_inside(id)), '{30000}', 'a call in a worker') FROM people WHERE id = 7 AND fits_inside(id) > 0;
SELECT is(current_setting('parallel_leader_participation') || ' ' || current_setting('cpu_tuple_cost'), 'off 0.01',
          'the settings are as they were');

-- An aggregate gets its rows one at a time, from the executor.
CREATE TABLE cases (name, source, columns, options, expected) AS VALUES
    ('numbers', 'people', '{x, spend, joined}'::text[], '{}'::jsonb,
     (SELECT kmeans_agg(t, 3)::text FROM (SELECT x, spend, joined FROM people) t)),
    ('categories and weights', 'people', '{x, plan, mood, is_new, spend}', '{"weight": "w", "missing": "flag"}',
     (SELECT kmeans_agg(t, 3, '{"weight": "w", "missing": "flag"}')::text FROM (SELECT x, plan, mood, is_new, spend, w FROM people) t)),
    ('a late array and a place', 'people', '{plan, pair, lat, lon}', '{}',
     (SELECT kmeans_agg(t, 3)::text FROM (SELECT plan, pair, lat, lon FROM people) t)),
    ('an array that is always NULL', 'SELECT x, nullif(pair, pair) AS pair FROM people', NULL, '{}',
     (SELECT kmeans_agg(t, 3)::text FROM (SELECT x, nullif(pair, pair) AS pair FROM people) t)),
    ('toasted arrays', 'vectors', '{v}', '{}', (SELECT kmeans_agg(t, 3)::text FROM (SELECT v FROM vectors) t)),
    ('partitions', 'parted', '{x, plan}', '{}', (SELECT kmeans_agg(t, 3)::text FROM (SELECT x, plan FROM people) t)),
    ('added columns', 'altered', '{x, y, pair}', '{}', (SELECT kmeans_agg(t, 3)::text FROM (SELECT x, y, pair FROM altered) t)),
    ('a join and a subquery', 'SELECT a.x, b.plan FROM people a JOIN parted b USING (id) WHERE a.x > (SELECT avg(x) FROM people)', NULL, '{}',
     (SELECT kmeans_agg(t, 3)::text FROM (SELECT x, plan FROM people WHERE x > (SELECT avg(x) FROM people)) t)),
    ('no rows', 'SELECT x FROM people WHERE x < 0', NULL, '{}', NULL);
INSERT INTO cases
SELECT 'a start that reads text as booleans', $$SELECT x, (ARRAY['yes', 'off', 'true'])[1 + id % 3] AS is_new FROM people$$, NULL, options,
       (SELECT kmeans_agg(t, 3, options)::text FROM (SELECT x, id % 3 <> 1 AS is_new FROM people) t)
FROM (SELECT jsonb_build_object('start', kmeans_agg(t, 3)) FROM (SELECT x, is_new FROM people) t) s(options);
CREATE TABLE ways (way, setting, value) AS VALUES
    ('workers alone', 'parallel_leader_participation', 'off'), ('workers and leader', 'parallel_leader_participation', 'on'),
    ('no free worker', 'max_parallel_workers', '0'), ('one free worker', 'max_parallel_workers', '1');
SELECT is(md5(with_setting(setting, value, format('SELECT kmeans_fit(%L, 3, %L, %L)', source, columns, options))), md5(expected),
          name || ', ' || way)
FROM cases, ways ORDER BY name, way;
SELECT ok(n = 29400 AND near(centroid[1], (SELECT sum(w * x) / sum(w) FROM people)), 'the weighted mean is that of SQL')
FROM kmeans_fit('people', 1, '{x, plan}', '{"weight": "w"}') m, kmeans_summary(m), kmeans_centroids(m);

-- Each id stays with its row.
SET TimeZone = 'Asia/Tokyo';
SELECT bag_eq($$SELECT id::timestamptz, cluster FROM kmeans_labels('people', 'joined', 3, '{x, pair}')$$,
              $$SELECT joined, kmeans(ROW(x, pair), 3) OVER () FROM people$$, 'kmeans_labels, with some NULL ids');
SELECT is(min(id), '2020-01-01 01:00:00+00', 'ids are in UTC') FROM kmeans_labels('people', 'joined', 3, '{x}');
SELECT bag_eq($$SELECT id::int, cluster FROM dbscan_labels('people', 'id', 0.5, 5, '{x, mood}')$$,
              $$SELECT id, dbscan(ROW(x, mood), 0.5, 5) OVER () FROM people$$, 'dbscan_labels');
SELECT is(md5(linkage_fit('people', 'id', '{x, lat}')::text), md5(linkage_agg(id, t)::text), 'linkage_fit')
FROM people, LATERAL (SELECT x, lat) t;

SELECT is(error_of(query), with_setting('max_parallel_workers_per_gather', '0', format('SELECT error_of(%L)', query)),
          split_part(error_of(query), ' | ', 1))
FROM unnest(ARRAY[
    $$SELECT kmeans_fit('spoilt', 2, '{far}')$$, $$SELECT kmeans_fit('spoilt', 2, '{x}', '{"weight": "w"}')$$,
    $$SELECT kmeans_fit('spoilt', 2, '{pair}')$$, $$SELECT kmeans_fit('spoilt', 2, '{x, name}')$$,
    $$SELECT kmeans_fit('SELECT x, name FROM spoilt', 2)$$, $$SELECT kmeans_fit('SELECT 1 / (id - 9000) FROM spoilt', 2)$$]) query;

-- Past the memory limit the workers stop, and the fit goes on in passes.
CREATE VIEW many AS SELECT x + i AS x, lat, lon FROM people CROSS JOIN (VALUES (0), (1), (2), (3), (4), (5)) s(i);
SET cluster.max_memory = '4MB';
SELECT is((kmeans_summary(kmeans_fit('many', 2, options => '{"place": false}'))).n, 180000::bigint, 'past the memory limit');
SELECT alike(error_of($$SELECT dbscan_radius('many', 5)$$), '53400: clustering needs more memory than%', 'or it is refused');
RESET cluster.max_memory;

-- Privileges, row security and the snapshot.
CREATE ROLE regress_parallel_reader;
GRANT USAGE ON SCHEMA public TO regress_parallel_reader;
GRANT SELECT (id, x) ON people TO regress_parallel_reader;
GRANT SELECT ON spoilt TO regress_parallel_reader;
ALTER TABLE spoilt ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_rows ON spoilt USING (id % current_setting('test.step')::int = 0);
SET test.step = 4;
SET ROLE regress_parallel_reader;
SELECT is(reader_of('spoilt'), 'worker', 'workers read under row security');
SET test.step = 3;
SELECT ok(n = 10000 AND near(centroid[1], (SELECT avg(x) FROM people WHERE id % 3 = 0)), 'and see only what the policy allows')
FROM kmeans_fit('spoilt', 1, '{far}') m, kmeans_summary(m), kmeans_centroids(m);
SELECT is((kmeans_summary(kmeans_fit('people', 1, '{x}'))).n, 30000::bigint, 'a granted column');
SELECT is(error_of($$SELECT kmeans_fit('people', 1, '{x, spend}')$$), '42501: permission denied for table people', 'another column');
SELECT is(error_of($$SELECT kmeans_fit('parted', 1, '{x}')$$), '42501: permission denied for table parted', 'another table');
RESET ROLE;
DELETE FROM altered WHERE id > 1000;
INSERT INTO altered (id, x) SELECT 0, (kmeans_summary(kmeans_fit('altered', 1, '{x}', jsonb_build_object('seed', i)))).n
FROM generate_series(1, 2) i;
SELECT is(array_agg(x), '{1333, 1333}', 'deleted rows, and those of the calling statement, are out of sight') FROM altered WHERE id = 0;

CREATE FUNCTION slowly(x float8) RETURNS float8 PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN x; END';
SET statement_timeout = '1s';
SELECT is(error_of($$SELECT kmeans_fit('SELECT slowly(x) FROM people', 2)$$), '57014: canceling statement due to statement timeout',
          'a leader that waits can be cancelled');
RESET statement_timeout;

SELECT * FROM finish();
ROLLBACK;
