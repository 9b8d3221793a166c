\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = warning;

-- Three kinds of customer, so far apart that the right segment is id % 3 + 1.
CREATE TABLE customers AS
SELECT i AS id, (100 + i % 3 * 400 + 20 * noise(i, 1))::numeric(9, 2) AS spend, 30 - i % 3 * 10 + i % 2 AS visits,
       (ARRAY['prepaid', 'monthly', 'business'])[i % 3 + 1] AS plan, date '2024-01-01' + i % 3 * 100 AS seen
FROM generate_series(1, 300) i;
CREATE TABLE original AS TABLE customers;
ALTER TABLE customers ADD PRIMARY KEY (id);

SELECT results_eq($$SELECT segment, name, size, round(share::numeric, 3) FROM segment_table('customers', 3)$$,
                  $$SELECT i, 'segment ' || i, 100::bigint, 0.333 FROM generate_series(1, 3) i$$, 'one call');
SELECT is(count(*), 300::bigint, 'labels every row') FROM customers WHERE segment = id % 3 + 1;
SELECT results_eq('SELECT segment, round(spend::numeric, 6), visits, plan, seen FROM customers_segment_centroids ORDER BY 1',
                  'SELECT segment, round(avg(spend), 6), avg(visits)::float8, min(plan), min(seen) FROM customers GROUP BY 1 ORDER BY 1',
                  'centroids are means, in their own units and types');
SELECT results_eq('SELECT run, kind, k, n, added, moved, skipped, key, columns FROM customers_segment_runs',
                  $$VALUES (1, 'fit', 3, 300::bigint, 300::bigint, 0::bigint, 0::bigint, '{id}'::text[],
                            '{spend, visits, plan, seen}'::text[])$$, 'the run, whose features leave out the key');
SELECT is(segment_model('customers')::text, kmeans_fit('original', 3, '{spend, visits, plan, seen}')::text, 'the model is kmeans_fit''s');
SELECT is_empty('TABLE customers_segment_moves', 'a first run moves nobody');
SELECT has_pk('customers_segment_' || side) FROM unnest('{centroids, runs, moves, definition, members}'::text[]) side;

-- A second segmentation, and a replacement.
SELECT is(count(*), 2::bigint, 'a second segmentation') FROM segment_table('customers', 2, segment_column => 'Tier');
SELECT is(columns, '{spend, visits, plan, seen}', 'does not cluster the first one''s labels') FROM "customers_Tier_runs";
SELECT is(r.n, 300::bigint, 'and is found in another letter case') FROM segment_refresh('CUSTOMERS', 'tier') r;
ALTER TABLE customers_segment_centroids ADD discount integer DEFAULT 5;
CREATE VIEW named AS SELECT id, name FROM customers JOIN customers_segment_centroids USING (segment);
SELECT is(array_agg(name), '{high, middle, low}', 'called again, with names')
FROM segment_table('customers', 3, '{SPEND}', names => '{high, middle, low}', options => '{"order_by": "spend desc"}');
SELECT is(count(*), 300::bigint, 'which land on the right rows') FROM named WHERE name = (ARRAY['low', 'middle', 'high'])[id % 3 + 1];
SELECT columns_are('customers_segment_centroids', '{segment, name, size, share, description, spend, discount}');
SELECT is(array_agg(name), '{segment 1, segment 2}', 'new segments do not inherit names') FROM segment_table('customers', 2, '{visits}');
SELECT is(array_agg(DISTINCT segment), '{1, 2}', 'or labels') FROM customers;
SELECT is((kmeans_summary(segment_model('customers', run => 1))).k, 3, 'an earlier run''s model');
SELECT is(count(*), 300::bigint, 'segment_model in a select list')
FROM customers c WHERE segment = kmeans_predict(segment_model('customers'), c);

-- Dropping.
DROP VIEW named;
SELECT lives_ok($$SELECT segment_drop('customers'), segment_drop('customers', 'Tier', false)$$, 'segment_drop');
SELECT is_empty($$SELECT FROM pg_class WHERE relname LIKE 'customers\_%' AND relkind = 'r'$$, 'removes the side tables');
SELECT columns_are('customers', '{id, spend, visits, plan, seen, segment}');
SELECT is_empty($$SELECT FROM pg_class WHERE relname LIKE 'segmentation%'$$, 'and the markers');

-- An empty column is adopted.
CREATE TABLE adopted AS SELECT *, NULL::smallint AS segment FROM original;
COMMENT ON COLUMN adopted.segment IS 'For marketing.';
SELECT is(sum(size), 300::numeric, 'an empty column, in a table with no key') FROM segment_table('adopted', 3, '{spend}');
SELECT is(count(*), 300::bigint, 'is filled') FROM adopted WHERE segment = id % 3 + 1;
SELECT hasnt_table('adopted_segment_moves');
UPDATE adopted SET spend = 900 WHERE id = 3;
SELECT is(moved, 1::bigint, 'and refreshed') FROM segment_refresh('adopted');
SELECT segment_drop('adopted');
SELECT is(col_description('adopted'::regclass, 6), 'For marketing.', 'the user''s comment survives');

-- Features from a view.
CREATE TABLE people AS SELECT id AS "Person" FROM original WHERE id <= 299;
CREATE TABLE orders AS SELECT id AS person, spend / 2 AS amount FROM original, generate_series(1, 2) WHERE id > 2;
CREATE VIEW totals AS SELECT person, sum(amount) AS spend FROM orders GROUP BY person;
SELECT is(array_agg(size), '{99, 99, 99}', 'a source counts only the rows that both have')
FROM segment_table('people', 3, source => 'totals', key => 'person');
SELECT is_empty('SELECT FROM people WHERE segment IS DISTINCT FROM CASE WHEN "Person" > 2 THEN "Person" % 3 + 1 END',
                'a row that it lacks gets NULL');
DELETE FROM orders WHERE person = 3;
INSERT INTO orders VALUES (1, 900), (6, 400);
SELECT results_eq($$SELECT n, added, moved, skipped FROM segment_refresh('people')$$,
                  'VALUES (297::bigint, 1::bigint, 2::bigint, 0::bigint)', 'a refresh reads it again');
SELECT results_eq('TABLE people_segment_moves ORDER BY 2',
                  $$VALUES (2, 1, NULL, 3, 'new'), (2, 3, 1, NULL, 'data'), (2, 6, 1, 2, 'data')$$, 'with moves into and out of it');
CREATE SEQUENCE reads MINVALUE 0 START 0;
CREATE FUNCTION count_read() RETURNS boolean STABLE LANGUAGE plpgsql AS $$BEGIN RETURN nextval('reads') >= 0; END$$;
CREATE VIEW counted AS SELECT person, sum(amount) AS spend FROM orders WHERE (SELECT count_read()) GROUP BY person;
SELECT is(count(*), 3::bigint, 'a view that groups by the key') FROM segment_table('people', 3, NULL, 'again', source => 'counted', key => 'person');
SELECT is(nextval('reads'), 2::bigint, 'is read to fit and to label, and not to check its key');

-- Partitions, whose rows share addresses, and a key of two columns that clash with ours.
CREATE TABLE parted (run integer, cause text, spend numeric, PRIMARY KEY (cause, run)) PARTITION BY LIST (cause);
CREATE TABLE parted_a PARTITION OF parted FOR VALUES IN ('a');
CREATE TABLE parted_b (spend numeric, cause text NOT NULL, run integer NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_b FOR VALUES IN ('b');
INSERT INTO parted SELECT id, part, spend FROM original, unnest('{a, b}'::text[]) part ORDER BY id;
SELECT is(array_agg(size), '{200, 200, 200}', 'a partitioned table') FROM segment_table('parted', 3);
UPDATE parted SET spend = 900 WHERE run = 3 AND cause = 'b';
SELECT is(moved, 1::bigint, 'refreshed') FROM segment_refresh('parted');
SELECT results_eq('SELECT cause_, run_, to_segment FROM parted_segment_moves', $$VALUES ('b', 3, 3)$$, 'by its whole key');
SELECT is(count(*), 3::bigint, 'a key given as a list') FROM segment_table('parted', 3, key => 'RUN, cause');
SELECT is(key, '{run, cause}', 'is matched to the columns') FROM parted_segment_runs WHERE run = 3;

-- Names.
CREATE SCHEMA "Odd %s schema";
CREATE TABLE "Odd %s schema"."it's $1 ""100%""" AS
SELECT id AS "%I key", spend AS "Income (k$)", visits AS size, visits AS size_, plan AS name, ARRAY[visits, 1] AS "a, b",
       seen - date '2020-01-01' AS t, (id % 3) * interval '1 day' AS "default"
FROM original;
\set odd '''"Odd %s schema"."it''''s $1 ""100%"""'''
SELECT is(array_agg(size), '{100, 100, 100}', 'odd names') FROM segment_table(:odd, 3, segment_column => '%s''"; --', key => '%I key');
UPDATE "Odd %s schema"."it's $1 ""100%""" SET "%s'""; --" = NULL WHERE "%I key" = 1;
SELECT is(added, 1::bigint, 'refreshed') FROM segment_refresh(:odd, '%s''"; --');
SELECT results_eq($$SELECT size, size__, size_, name_, "a, b", "default" FROM "Odd %s schema"."it's $1 ""100%""_%s'""; --_centroids" WHERE segment = 2$$,
                  $$VALUES (100::bigint, 20.5::float8, 20.5::float8, 'monthly', '{20.5, 1}'::float8[], interval '1 day')$$,
                  'a clashing name gets a trailing _');
SELECT format('CREATE TABLE %I AS TABLE original', repeat('é', 31) || i) FROM generate_series(1, 2) i \gexec
SELECT is(count(*), 12::bigint, 'long names that differ only at their ends')
FROM generate_series(1, 2) i, generate_series(1, 2) j, segment_table(repeat('é', 31) || i, 3, '{spend}', repeat('s', 62) || j, key => 'id');
SELECT is(count(*), 12::bigint, 'get their own side tables') FROM pg_class WHERE relname ~ '^é+_[0-9a-f]{8}_(runs|moves|centroids)$';
SELECT is(run, 2, 'and are found again') FROM segment_refresh(repeat('é', 31) || 2, repeat('s', 62) || '1 and more');

-- Other tables.
CREATE TEMPORARY TABLE few (x float8, w integer);
INSERT INTO few VALUES (1, 1), (1, 2), (5, 1), (4, 0), (NULL, 1);
SELECT results_eq($$SELECT size, share FROM segment_table('few', 5, options => '{"weight": "w"}')$$,
                  'VALUES (2::bigint, 0.75::float8), (2, 0.25)', 'a temporary table, weights, and fewer values than k');
SELECT is(array_agg(segment ORDER BY x), '{1, 1, 2, 2, NULL}', 'a row with no feature gets NULL') FROM few;
SELECT format('CREATE TABLE wide AS SELECT %s FROM original', string_agg(format('visits AS x%s', i), ', ')) FROM generate_series(1, 120) i \gexec
SELECT is(array_agg(size), '{100, 100, 100}', 'more columns than a function takes arguments') FROM segment_table('wide', 3);
CREATE TABLE next_year AS TABLE original;
SELECT is(array_agg(size), '{100, 100, 100}', 'a model as the start')
FROM segment_table('next_year', 3, options => jsonb_build_object('start', kmeans_fit('original', 3, '{spend}', '{"order_by": "spend desc"}')));
SELECT is(count(*), 300::bigint, 'sets the features and the numbers') FROM next_year WHERE segment = 3 - id % 3;

SELECT * FROM finish();
ROLLBACK;
