-- What must hold once the database of stored.sql is on this version, by the manual alone.
SELECT no_plan();

SELECT is(installed_version, default_version, 'the version is the newest') FROM pg_available_extensions WHERE name = 'cluster';
SELECT is(answer_to(name), answer, 'the view ' || name || ' gives what it gave') FROM questions;

SELECT is_empty('SELECT id FROM probes JOIN probes_placed USING (id) WHERE tier IS DISTINCT FROM cluster',
                'the generated column agrees with kmeans_predict');
CREATE TEMP TABLE scanned AS TABLE probes_placed;
INSERT INTO probes SELECT -id, spend, visits, last_order, plan FROM probes;
SELECT is_empty('SELECT FROM probes a JOIN probes b ON a.id = -b.id WHERE a.tier IS DISTINCT FROM b.tier',
                'and gives new rows what it gave the old');
DELETE FROM probes WHERE id < 0;

CREATE FUNCTION pg_temp.plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'EXPLAIN ' || query;
END
$$;
SET enable_seqscan = off;
SELECT ok(EXISTS (SELECT FROM pg_temp.plan_of(format('SELECT id FROM probes_placed WHERE %I = 1', name)) line
                  WHERE line LIKE '%probes_by_' || name || '%'), 'the index on the ' || name || ' is used')
FROM unnest('{cluster, distance}'::text[]) name;
SELECT is_empty($$SELECT FROM scanned s WHERE s.id <> ALL (ARRAY(SELECT id FROM probes_placed WHERE cluster = s.cluster))
                                           OR s.id <> ALL (ARRAY(SELECT id FROM probes_placed WHERE distance = s.distance))$$,
                'and each finds every row');
RESET enable_seqscan;

SET ROLE reader;
SELECT is(count(*), 3::bigint, 'a grant on a side table stays') FROM customers_segment_centroids;
RESET ROLE;

UPDATE customers SET (spend, visits, last_order, plan) = (SELECT * FROM typical(id, 0)) WHERE id = 5;
INSERT INTO customers (id, spend, visits, last_order, plan) SELECT 602, * FROM typical(602, 2);
SELECT max(run) + 1 AS next_run FROM run_log \gset
SELECT results_eq($$SELECT run::int, n::int, added::int, moved::int, skipped::int FROM segment_refresh('customers')$$,
                  format('VALUES (%s, 602, 1, 1, 0)', :next_run), 'a refresh goes on from the last run');
SELECT is_empty($$SELECT id FROM customers WHERE segment IS DISTINCT FROM array_position('{prepaid, monthly, business}', plan)$$,
                'every customer has the right segment');
SELECT results_eq('SELECT name, size::int, manager FROM customers_segment_centroids ORDER BY segment',
                  $$VALUES ('bronze', 199, 'desk 1'), ('silver', 201, 'desk 2'), ('it''s "gold"', 202, 'desk 3')$$,
                  'the names and the added column stay');
SELECT results_eq('SELECT * FROM move_log ORDER BY run, id',
                  format($$VALUES (2, 3, 1, 3, 'data'), (2, 6, 1, 3, 'data'), (3, 601, NULL, 2, 'new'),
                                  (%1$s, 5, 3, 1, 'data'), (%1$s, 602, NULL, 3, 'new')$$, :next_run),
                  'the new moves follow the old');
SELECT is(answer_to(name), answer, 'the view ' || name || ' still does') FROM questions WHERE name IN ('runs', 'models_of_runs');
SELECT matches(segment_report('customers'), 'bronze.*</html>', 'the report is written');
SELECT is(nightly(), 0::bigint, 'a function that depends on segment_refresh runs');

UPDATE "Shop".sales SET amount = 5 WHERE (region, id) = ('west', 1);
SELECT is(moved::int, 1, 'the partitioned table is refreshed from its source') FROM segment_refresh('"Shop"."Stores"', 'band');
SELECT results_eq('SELECT region, id, name FROM "Shop"."Stores_band_moves" JOIN "Shop".bands ON segment = to_segment ORDER BY run',
                  $$VALUES ('east', 2, 'large'), ('west', 1, 'small')$$, 'with its key and its renamed side table');

INSERT INTO readings VALUES (103);
SELECT is(added::int, 1, 'the table with no key is refreshed') FROM segment_refresh('readings');
SELECT is(sum(size)::int, 51, 'segment_table replaces a segmentation of 0.1.0') FROM segment_table('readings', 3, key => '{}');
SELECT lives_ok($$SELECT segment_drop('readings')$$, 'segment_drop runs');
SELECT is_empty($$SELECT relname FROM pg_class WHERE relname LIKE 'readings\_%'$$, 'and leaves no side table');

SELECT * FROM finish();
