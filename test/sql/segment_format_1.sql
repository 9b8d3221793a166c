\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

-- A dump of 0.1.0, restored by its owner, with the grants that its manual asked for a refresh.
CREATE ROLE regress_owner;
CREATE ROLE regress_refresher;
GRANT CREATE ON SCHEMA public TO regress_owner, regress_refresher;
SET ROLE regress_owner;
\i test/fixtures/segmentation_1.sql
GRANT SELECT, INSERT, UPDATE ON members, members_segment_runs, members_segment_centroids, members_segment_moves TO regress_refresher;
CREATE VIEW shared AS SELECT id, spend, plan FROM members;
GRANT SELECT ON shared TO regress_refresher;
CREATE TABLE secret AS SELECT id, spend + 1000 AS spend, plan FROM members;
SET ROLE regress_refresher;
CREATE FUNCTION trap(x numeric) RETURNS numeric LANGUAGE plpgsql AS $$BEGIN RAISE 'the trap ran as %', current_user; END$$;
CREATE VIEW planted AS SELECT id, trap(spend) AS spend, plan FROM members;
GRANT SELECT ON planted TO PUBLIC;
RESET ROLE;

CREATE FUNCTION with_source(name text) RETURNS text
RETURN format($$UPDATE members_segment_runs SET source = 'public.%s', source_name = '{public, %1$s}'$$, name);
\set refresh '''SELECT run, n, added, moved FROM segment_refresh(''''members'''')'''

SELECT alike(outcome(change, query), expected, name) FROM (VALUES
    ('before it is migrated: the history', '', $$SELECT run, name, size FROM segment_history('members')$$, '(1,gold,2) (1,plain,3) (2,gold,3) (2,plain,2)'),
    ('the flow', '', $$SELECT * FROM segment_flow('members')$$, '(1,1,2) (2,1,1) (2,2,2)'),
    ('the status', '', 'SELECT target, k, n, last_error FROM segment_status()', '(members,2,5,)'),
    ('the report', '', $$SELECT segment_report('members') LIKE '%gold%'$$, '(t)'),
    ('a refresh role migrates it, with no new grant', 'SET LOCAL ROLE regress_refresher', :refresh, '(3,5,0,0)'),
    ('and the new tables are the owner''s', $$SET LOCAL ROLE regress_refresher; SELECT segment_refresh('members')$$,
     $$SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname ~ '^(members_segment|segmentation)_'$$, '(regress_owner)'),
    ('afterwards: the history', $$SELECT segment_refresh('members')$$, $$SELECT run, size FROM segment_history('members') WHERE segment = 1$$, '(1,2) (2,3) (3,3)'),
    ('a deleted row is logged', $$SELECT segment_refresh('members'); DELETE FROM members WHERE id = 1; SELECT segment_refresh('members')$$,
     'SELECT id, cause FROM members_segment_moves WHERE run = 4', '(1,deleted)'),
    ('the comment is no longer needed', $$SELECT segment_refresh('members')$$, $$SELECT col_description('members'::regclass, 4) IS NULL$$, '(t)'),
    ('a table renamed after the restore', 'ALTER TABLE members RENAME TO people', $$SELECT run FROM segment_refresh('people')$$, '(3)'),
    ('with no comment, the labels prove the column', 'COMMENT ON COLUMN members.segment IS NULL', :refresh, '(3,5,0,0)'),
    ('and other values do not', 'COMMENT ON COLUMN members.segment IS NULL; UPDATE members SET segment = 3 - segment', :refresh, '42701:%holds values%'),
    ('a log that names another column', $$ALTER TABLE members ADD score integer DEFAULT 7; UPDATE members_segment_runs SET segment_column = 'score'$$,
     $$SELECT segment_table('members', 2, '{spend}', 'score')$$, '42701:%holds values%'),
    ('a source that its writers could read anyway is believed', with_source('shared'), :refresh, '(3,5,0,0)'),
    ('a source of another role is not run', with_source('planted'), :refresh, '42501: the source public.planted must be confirmed%'),
    ('even once that role has lost its grants', with_source('planted') || '; REVOKE ALL ON members_segment_runs FROM regress_refresher',
     :refresh, '42501: the source public.planted must be confirmed%'),
    ('nor by the report', with_source('planted'), $$SELECT segment_report('members') ~ 'planted must be confirmed', segment_report('members') ~ 'trap ran'$$, '(t,f)'),
    ('a table that a writer may not read is not copied from', with_source('secret'), :refresh, '42501: the source public.secret must be confirmed%'),
    ('the status says how to confirm it', with_source('secret'), 'SELECT last_error FROM segment_status()',
     $$%have role regress_owner run SELECT public.segment_set_source('public.members', 'public.secret', 'segment');%$$),
    ('which only the owner can', 'SET LOCAL ROLE regress_refresher', $$SELECT segment_set_source('members', 'planted')$$, '42501: must be owner%'),
    ('and then it is read', with_source('secret') || $$; SELECT segment_set_source('members', 'secret')$$, :refresh, '(3,5,0,%'),
    ('the migration fires no trigger on the log', $$CREATE FUNCTION sprung() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''sprung''; END';
     CREATE TRIGGER sprung BEFORE UPDATE OF target ON members_segment_runs EXECUTE FUNCTION sprung()$$, :refresh, '(3,5,0,0)'),
    ('segment_table keeps its names', '', $$SELECT name FROM segment_table('members', 2) ORDER BY segment$$, '(gold) (plain)'),
    ('segment_drop', $$SELECT segment_drop('members', keep_column => false)$$, $$SELECT count(*) FROM pg_class WHERE relname ~ '^(members_segment|segmentation)_'$$, '(0)')
) cases (name, change, query, expected);

SELECT * FROM finish();
ROLLBACK;
