-- For citus.sh.  "plain" is a local table, and "spread" has the same rows on the workers.
SELECT no_plan();
SET cluster.progress = off;
SELECT setseed(0.5) \gset
CREATE TABLE plain (shop text, id integer, spend float8, seen timestamptz, plan text, PRIMARY KEY (shop, id));
INSERT INTO plain
SELECT 'shop ' || i % 50, i, i % 3 * 400 + 100 * random(), timestamptz '2024-01-01' + (i % 3 * 90 + 20 * random()) * interval '24 h',
       (ARRAY['100%s', 'it''s', 'a\b'])[i % 3 + 1]
FROM generate_series(1, 60000) i;
CREATE TABLE spread (LIKE plain INCLUDING ALL);
SELECT create_distributed_table('spread', 'shop') \gset
INSERT INTO spread TABLE plain;

CREATE FUNCTION fit(source text) RETURNS kmeans_model LANGUAGE plpgsql
AS $$BEGIN RETURN kmeans_fit(source, 3, '{spend, seen, plan}'); END$$;

SELECT is(fit('spread')::text, fit('plain')::text, 'a small table gives the model of a local one');
SELECT fit('plain') AS expected \gset
SET cluster.max_memory = '3MB';
SELECT fit('spread') AS model \gset
SELECT ok(n = 60000 AND abs(sse / (kmeans_summary(:'expected')).sse - 1) < 0.001, 'past memory, the SSE is within 0.1%')
FROM kmeans_summary(:'model');
SELECT is(:'model'::jsonb #> '{columns,2,levels}', '["100%s", "a\\b", "it''s"]', 'and levels stay text');
SELECT is((SELECT k FROM kmeans_elbow('spread', 4, '{spend, seen, plan}') WHERE suggested), 3, 'the elbow finds the three groups');
SELECT is(count(*), 60000::bigint, 'every row is labelled') FROM kmeans_labels('spread', 'id', 3, '{spend, plan}');

SELECT is((SELECT kmeans_agg(ROW(spend, plan), 3) FROM spread WHERE id <= 900)::text,
          (SELECT kmeans_agg(ROW(spend, plan), 3) FROM plain WHERE id <= 900)::text, 'an aggregate takes ROW(...) from the workers');
SELECT is((kmeans_summary(kmeans_step_agg(:'model', ROW(spend, seen, plan)))).n, 900::bigint, 'and so does a step') FROM spread WHERE id <= 900;

BEGIN;
DELETE FROM spread WHERE id > 50000;
SELECT (kmeans_summary(fit('spread'))).n \gset
ROLLBACK;
SELECT is(:n, 50000, 'a fit sees its own transaction''s writes');

CREATE ROLE analyst LOGIN;
GRANT SELECT ON spread TO analyst;
SET ROLE analyst;
SELECT (kmeans_summary(fit('spread'))).n \gset
RESET ROLE;
SELECT is(:n, 60000, 'a role that may only read the table can fit it');
RESET cluster.max_memory;

SELECT count(*) FROM segment_table('plain', 3, '{spend, plan}', options => '{"order_by": "spend"}') \gset
SELECT count(*) FROM segment_table('spread', 3, '{spend, plan}', options => '{"order_by": "spend"}') \gset
SELECT is(count(*), 60000::bigint, 'segment_table labels the rows on the workers') FROM spread WHERE segment = id % 3 + 1;

UPDATE plain SET spend = 850, plan = 'a\b' WHERE id % 300 = 0;
UPDATE spread SET spend = 850, plan = 'a\b' WHERE id % 300 = 0;
DELETE FROM plain WHERE id <= 5;
DELETE FROM spread WHERE id <= 5;
SELECT count(*) FROM segment_refresh('plain') \gset
SELECT results_eq($$SELECT n, moved, skipped FROM segment_refresh('spread')$$, 'VALUES (59995::bigint, 200::bigint, 0::bigint)',
                  'a refresh moves the rows that changed');
SELECT set_eq('TABLE spread_segment_moves', 'TABLE plain_segment_moves', 'and logs what a local one does');
SELECT set_eq($$SELECT run, segment, size FROM segment_history('spread')$$, $$SELECT run, segment, size FROM segment_history('plain')$$,
              'with the same history');
SELECT alike(segment_report('spread'), '%<svg%', 'the report is drawn');

CALL segment_table_concurrently('spread', 3, '{spend, plan}', 'tier', options => '{"order_by": "spend"}');
SELECT is(count(*), 59995::bigint, 'the concurrent form gives the same labels') FROM spread WHERE tier = segment;
SELECT segment_drop('spread', 'tier') \gset

CREATE VIEW totals AS SELECT shop, id, sum(spend) AS total FROM spread GROUP BY shop, id;
SELECT count(*) FROM segment_table('plain', 3, '{total}', 'band', source => 'totals', options => '{"order_by": "total"}') \gset
SELECT is(count(*), 59995::bigint, 'a view over the workers can be the source') FROM plain WHERE band = segment;

-- Keys of several types, by which each shard gets its own rows; and tables on which all get all.
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN code AS varchar(12);
CREATE FUNCTION rightly_labelled(key_sql text, distribution text, key text DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n bigint;
BEGIN
    EXECUTE format('CREATE TABLE keyed AS SELECT %s, i AS other, i %% 3 * 100 + sin(i) AS x FROM generate_series(1, 300) i WITH NO DATA', key_sql);
    EXECUTE 'SELECT ' || distribution;
    EXECUTE format('INSERT INTO keyed SELECT %s, i, i %% 3 * 100 + sin(i) FROM generate_series(1, 300) i', key_sql);
    PERFORM segment_table('keyed', 3, '{x}', key => coalesce(key, 'a'));
    SELECT count(*) INTO n FROM keyed WHERE segment = other % 3 + 1;
    PERFORM segment_drop('keyed');
    DROP TABLE keyed;
    RETURN n;
END$$;
SELECT format($$SELECT is(rightly_labelled(%L, %L, %L), 300::bigint, %L)$$, key_sql, distribution, key, 'labels are written by ' || name)
FROM (VALUES ('a bigint', 'i::bigint AS a', NULL, NULL), ('a uuid', 'md5(i::text)::uuid AS a', NULL, NULL),
             ('a citext', $$('Key ' || i)::citext AS a$$, NULL, NULL), ('a domain', $$('it''s ' || i)::code AS a$$, NULL, NULL),
             ('a text with a collation', 'i::text COLLATE "POSIX" AS a', NULL, NULL), ('a char(5)', 'i::char(5) AS a', NULL, NULL),
             ('an enum and a time', $$(enum_range(NULL::mood))[i % 2 + 1] AS a, to_timestamp(i) AS b$$, NULL, 'b, a'),
             ('an array', 'i % 7 AS a, ARRAY[i, 1] AS b', NULL, 'a, b'),
             ('a key with no distribution column', 'i % 7 AS a', NULL, 'other'),
             ('the key of a reference table', 'i AS a', $$create_reference_table('keyed')$$, NULL)) cases (name, key_sql, other, key),
     coalesce(other, $$create_distributed_table('keyed', 'a', colocate_with => 'none')$$) distribution
\gexec

ALTER TABLE plain ADD touched boolean DEFAULT false;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched = true; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON plain FOR EACH ROW EXECUTE FUNCTION touch();
SELECT count(*) FROM segment_table('plain', 2, '{total}', 'half', source => 'totals') \gset
SELECT results_eq('SELECT count(half), count(*) FILTER (WHERE touched) FROM plain', 'VALUES (59995::bigint, 0::bigint)',
                  'with a source on the workers too, a fit overwrites no stamp');
DROP TRIGGER touch ON plain;

-- On many shards, each first sends only a part of the pilot.  That is too little if one has most rows.
CREATE TABLE many (LIKE spread);
SELECT create_distributed_table('many', 'id', shard_count => 12) \gset
INSERT INTO many TABLE spread;
CREATE TABLE skewed (LIKE spread);
SELECT create_distributed_table('skewed', 'shop', shard_count => 12) \gset
INSERT INTO skewed SELECT CASE WHEN id % 10 > 0 THEN 'big' ELSE shop END, id, spend, seen, plan FROM spread;
SET cluster.max_memory = '3MB';
SELECT (kmeans_summary(kmeans_fit('plain', 7, '{spend, plan}'))).sse AS local_sse \gset
SELECT cmp_ok(abs((kmeans_summary(kmeans_fit(name, 7, '{spend, plan}'))).sse / :local_sse - 1), '<', 1e-9::float8,
              'the shards of "' || name || '" give the sample, and so the model, of one server')
FROM unnest('{many, skewed}'::text[]) name;
RESET cluster.max_memory;

CREATE TABLE keyless (shop text, spend float8);
SELECT create_distributed_table('keyless', 'shop') \gset
SELECT throws_like($$SELECT segment_table('keyless', 2, '{spend}')$$, '%has no key by which%', 'a table with no key is refused');

SELECT * FROM finish();
