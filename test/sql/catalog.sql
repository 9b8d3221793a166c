\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE VIEW our_functions AS
SELECT p.* FROM pg_proc p JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cluster');

SELECT cmp_ok(count(*), '>', 40::bigint, 'the functions are there') FROM our_functions;
SELECT is_empty($$SELECT proname FROM our_functions WHERE obj_description(oid, 'pg_proc') IS NULL$$, 'each has a comment');
SELECT is_empty('SELECT proname FROM our_functions WHERE prosecdef', 'none is a security definer');
SELECT is_empty($$SELECT relname FROM pg_class c JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
                  WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cluster') AND relkind <> 'c'$$, 'the extension owns no table');

-- Without Citus, its setting is a placeholder that does nothing.
SET LOCAL citus.allow_aggregate_worker_combine_on_internal_types = on;
SELECT kmeans_agg(x, 1) AS model FROM generate_series(1, 3) x \gset
SELECT is(current_setting('citus.allow_aggregate_worker_combine_on_internal_types'), 'on', 'Citus may split other aggregates');
SELECT kmeans_step_agg(:'model', x) FROM generate_series(1, 3) x \gset
SELECT is(current_setting('citus.allow_aggregate_worker_combine_on_internal_types'), 'off', 'but not once a step has been planned');
SELECT is_empty($$SELECT p.proname FROM pg_aggregate JOIN our_functions p ON p.oid = aggtransfn
                  WHERE aggserialfn <> 0 AND prosupport <> '_kmeans_pass_support'::regproc$$, 'nor any other of ours, since they take "any"');

SELECT * FROM finish();
ROLLBACK;
