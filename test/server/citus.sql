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

CREATE TABLE keyless (shop text, spend float8);
SELECT create_distributed_table('keyless', 'shop') \gset
SELECT throws_like($$SELECT segment_table('keyless', 2, '{spend}')$$, '%has no key by which%', 'a table with no key is refused');

SELECT * FROM finish();
