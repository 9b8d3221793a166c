\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

CREATE TABLE original AS SELECT i AS id, i % 3 * 10 + noise(i, 1) AS x, noise(i, 2) AS y FROM generate_series(1, 120) i;
CREATE TABLE t (LIKE original, PRIMARY KEY (id));
INSERT INTO t TABLE original;
CREATE VIEW v AS TABLE original;

SELECT alike(outcome(change, 'SELECT * FROM ' || call), expected, concat_ws(': ', nullif(change, ''), call)) FROM (VALUES
    ('', $$segment_table('nowhere', 3)$$, '42P01: relation "nowhere" does not exist%'),
    ('', $$segment_table(NULL, 3)$$, '22004:%'),
    ('', $$segment_table('t', 3, segment_column => '')$$, '22004:%'),
    ('', $$segment_table('t', NULL)$$, '22023: k must be at least 1%'),
    ('', $$segment_table('v', 3)$$, '42809: public.v is not a table%source%'),
    ('', $$segment_table('original', 3)$$, '22023: column "id" looks like an id%'),
    ('', $$segment_table('t', 3, options => '[]')$$, '22023:%'),
    ('', $$segment_table('t', 3, options => '{"exclude": "y"}')$$, '(1,"segment 1",40,%'),
    ('', $$segment_table('t', 3, key => 'idd')$$, '42703:%Perhaps you meant "id".'),
    ('', $$segment_table('t', 3, key => 'id, id')$$, '42701:%'),
    ('', $$segment_table('t', 3, names => '{a, b, c}')$$, '22023: names need the option "order_by"%'),
    ('', $$segment_table('t', 3, names => '{a, NULL, c}', options => '{"order_by": "x"}')$$, '22023: there are 2 names for 3 segments%'),
    ('UPDATE t SET x = 1, y = 1', $$segment_table('t', 2, names => '{a, b}', options => '{"order_by": "x"}')$$, '22023: there are 2 names for 1 %'),
    ('', $$segment_table('t', 3, '{x, y}', options => (SELECT jsonb_build_object('start', kmeans_agg(ROW(x, y), 3)) FROM t))$$,
     '22023: the model in "start" has no names%'),
    ('DELETE FROM t', $$segment_table('t', 3)$$, 'P0002: table public.t has no rows%'),
    ('', $$segment_table('t', 3, source => 'SELECT * FROM v')$$, '42P01:%CREATE VIEW.'),
    ('', $$segment_table('original', 3, source => 'v')$$, '22023: table public.original has no key%'),
    ('INSERT INTO original VALUES (7, 0, 0)', $$segment_table('t', 3, source => 'v')$$, '21000: public.v has more%Key (id)=(7)%'),
    ('ALTER VIEW v RENAME id TO n', $$segment_table('t', 3, source => 'v')$$, '42703: public.v has no column "id"%'),
    ('', $$segment_table('t', 3, segment_column => 'x')$$, '42701: table public.t already has a column "x", of type double%'),
    ('ALTER TABLE t ADD "Segment" integer DEFAULT 1', $$segment_table('t', 3)$$, '42701: column "Segment" of table public.t holds values%'),
    ('ALTER TABLE t ADD segment integer', $$segment_table('t', 3, '{x, segment}')$$, '22023: the segment column "segment" cannot%'),
    ('ALTER TABLE t ADD segment integer GENERATED ALWAYS AS (NULL) STORED', $$segment_table('t', 3)$$,
     '428C9: column "segment" of table public.t is generated%segment_column.'),
    ('ALTER TABLE t ADD segment integer GENERATED ALWAYS AS IDENTITY', $$segment_table('t', 3)$$, '428C9: column "segment" of%'),
    ('INSERT INTO original VALUES (777, 0, 0), (777, 1, 1)', $$segment_table('t', 3, source => 'v')$$, '(1,"segment 1",40,%'),
    ('CREATE TABLE child (segment integer) INHERITS (t)', $$segment_table('t', 3)$$, '42701: table public.child, a part of%'),
    ('CREATE TABLE t_segment_centroids ()', $$segment_table('t', 3)$$, '42P07: relation public.t_segment_centroids already exists%'),
    ('CREATE VIEW t_segment_runs AS SELECT', $$segment_table('t', 3)$$, '42P07:%'),
    ('', $$segment_refresh('t')$$, '42704: table public.t has no segmentation in column "segment" | Make one%')
) cases (change, call, expected);

SELECT is(count(*), 6::bigint, 'two segmentations')
FROM (SELECT segment_table('t', 3) UNION ALL SELECT segment_table('t', 3, segment_column => 'viewed', source => 'v')) s;
SELECT alike(outcome(change, 'SELECT * FROM ' || call), expected, concat_ws(': ', nullif(change, ''), call)) FROM (VALUES
    ('', $$segment_refresh('t', 'other')$$, $$42704:%Pass segment_column => 'segment' or 'viewed'.$$),
    ('', $$segment_refresh('t', refit => NULL)$$, '22004:%'),
    ('', $$segment_model('t', run => 9)$$, '42704: there is no run 9%The latest is run 1.'),
    ('', $$segment_schedule('t', '5 4 * * *')$$, E'55000:%cron.schedule_in_database(%\n5 4 * * * %psql%'),
    ('UPDATE t_segment_definition SET format = 3', $$segment_refresh('t')$$, '0A000:%has format 3%'),
    ('ALTER TABLE t RENAME TO u', $$segment_refresh('t')$$, '42P01:%It is now called public.u.%'),
    ('ALTER TABLE t RENAME TO u', $$segment_drop('public.t')$$, '42P01:%It is now called public.u.%'),
    ('ALTER TABLE t RENAME TO u', $$segment_refresh('u')$$, '(2,120,0,0,%'),
    ('CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s', $$segment_refresh('s.t')$$, '(2,120,0,0,%'),
    ('ALTER TABLE t RENAME TO u; CREATE TABLE t AS TABLE u', $$segment_refresh('t')$$, '42704:%'),
    ('DROP TABLE t', $$segment_refresh('t')$$, $$42P01:%It was dropped.%segment_drop('t', 'segment').$$),
    ($$DROP TABLE t; SELECT segment_drop('t')$$, $$(SELECT to_regclass('t_segment_runs') IS NULL) gone$$, '(t)'),
    ('DROP TABLE t; CREATE TABLE t AS SELECT *, NULL::integer AS segment FROM v', $$segment_refresh('t')$$, '(2,120,0,0,%'),
    ('DROP TABLE t; CREATE TABLE t AS SELECT *, 9 AS segment FROM v', $$segment_refresh('t')$$, '42701:%holds values%'),
    ('ALTER TABLE t RENAME segment TO s', $$segment_refresh('t')$$, '42703:%It is now called "s".%'),
    ('ALTER TABLE t RENAME segment TO s', $$segment_refresh('t', 's')$$, '(2,120,0,0,%'),
    ('ALTER TABLE t DROP segment', $$segment_refresh('t')$$, '42703:%ALTER TABLE public.t ADD COLUMN segment integer.%'),
    ('ALTER TABLE t DROP segment, ADD segment integer', $$segment_refresh('t')$$, '(2,120,0,0,%'),
    ('ALTER TABLE t DROP segment, ADD segment integer DEFAULT 9', $$segment_refresh('t')$$, '42701:%holds values%'),
    ('ALTER TABLE t DROP segment, ADD segment integer DEFAULT 9', $$segment_table('t', 3)$$, '42701:%holds values%'),
    ($$ALTER TABLE t DROP segment, ADD segment integer DEFAULT 9; SELECT segment_drop('t', keep_column => false)$$, '(SELECT segment FROM t LIMIT 1) kept', '(9)'),
    ($$COMMENT ON COLUMN t.segment IS 'mine'$$, $$segment_refresh('t')$$, '(2,120,0,0,%'),
    ('ALTER TABLE t DROP y', $$segment_refresh('t')$$, '42703: public.t has no column "y"%segment_table()%'),
    ('ALTER TABLE t RENAME id TO n', $$segment_refresh('t')$$, '42703:%which is the segmentation''s key%'),
    ('ALTER TABLE t_segment_runs RENAME TO a; ALTER TABLE t_segment_centroids RENAME TO b', $$segment_refresh('t')$$, '(2,120,0,0,%'),
    ('DROP TABLE t_segment_centroids; CREATE TABLE t_segment_centroids ()', $$segment_refresh('t')$$, '42P01: the table of centroids%'),
    ('ALTER TABLE t_segment_centroids DROP y', $$segment_refresh('t')$$,
     '42703: table public.t_segment_centroids has no column "y"%ALTER TABLE public.t_segment_centroids ADD COLUMN y double precision.'),
    ('ALTER TABLE t_segment_centroids DROP y, ADD COLUMN y double precision', $$segment_refresh('t')$$, '(2,120,0,0,%'),
    ('ALTER TABLE t_segment_centroids DROP y', $$segment_table('t', 1)$$, '(1,"segment 1",120,%'),
    ('ALTER TABLE t_segment_centroids RENAME x TO z', $$segment_refresh('t')$$, '42703:%no column "x"%give it its name back%'),
    ('ALTER TABLE t_segment_centroids DROP share', $$segment_table('t', 3)$$, '42703:%no column "share"%ADD COLUMN share double%'),
    ('ALTER TABLE t_segment_moves RENAME id TO n', $$segment_refresh('t')$$, '42703: table public.t_segment_moves has no column "id"%'),
    ('DROP TABLE t_segment_centroids, t_segment_moves', $$segment_table('t', 1)$$, '(1,"segment 1",120,%'),
    ('DROP VIEW v', $$segment_refresh('t', 'viewed')$$, '42P01: the source public.v was dropped%'),
    ('DROP VIEW v; CREATE VIEW v AS TABLE original', $$segment_refresh('t', 'viewed')$$, '(2,120,0,0,%'),
    ('ALTER VIEW v RENAME TO w', $$segment_refresh('t', 'viewed')$$, '(2,120,0,0,%')
) cases (change, call, expected);

-- Privileges.
CREATE ROLE regress_owner;
CREATE ROLE regress_other;
GRANT CREATE ON SCHEMA public TO regress_owner, regress_other;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC, regress_other, regress_owner;
SET ROLE regress_owner;
CREATE TABLE secret AS SELECT i AS id, i % 3 * 10 + noise(i, 1) AS x FROM generate_series(1, 30) i;
ALTER TABLE secret ADD PRIMARY KEY (id);
RESET ROLE;
SELECT is(count(*), 3::bigint, 'a superuser segments another role''s table') FROM segment_table('secret', 3);
SELECT ok(relowner = 'regress_owner'::regrole AND NOT has_table_privilege('regress_other', oid, 'SELECT'),
          relname || ' is its owner''s alone, whatever the default privileges')
FROM pg_class WHERE relname LIKE 'secret\_segment%' AND relkind = 'r' ORDER BY relname;
SET ROLE regress_owner;
CREATE TABLE guarded AS TABLE secret;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY most ON guarded USING (id > 5);
CREATE VIEW through AS SELECT id, x FROM guarded;
CREATE TABLE viewed AS SELECT id FROM secret;
SELECT count(*) FROM segment_table('viewed', 3, source => 'through', key => 'id') \gset
GRANT SELECT, INSERT, UPDATE ON guarded, through, viewed, viewed_segment_runs, viewed_segment_centroids, viewed_segment_moves TO regress_other;
RESET ROLE;
SELECT alike(outcome(change || '; SET LOCAL ROLE ' || role, 'SELECT * FROM ' || call), expected, concat_ws(': ', role, nullif(change, ''), call)) FROM (VALUES
    ('regress_owner', '', $$segment_refresh('secret')$$, '(2,30,0,0,%'),
    ('regress_other', '', $$segment_model('secret')$$, '42501: permission denied for table public.secret_segment_runs%'),
    ('regress_other', '', $$segment_refresh('secret')$$, '42501:%'),
    ('regress_other', '', $$segment_table('secret', 2)$$, '42501: must be owner%'),
    ('regress_other', '', $$segment_drop('secret')$$, '42501: must be owner%'),
    ('regress_other', 'GRANT SELECT ON secret_segment_runs TO regress_other', $$segment_model('secret')$$, '("{""format"":2%'),
    ('regress_other', 'GRANT SELECT, INSERT, UPDATE ON secret, secret_segment_runs, secret_segment_centroids, secret_segment_moves TO regress_other',
     $$segment_refresh('secret')$$, '(2,30,0,0,%'),
    ('regress_owner', 'ALTER TABLE secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', $$segment_refresh('secret')$$, '42501: row security%'),
    ('regress_other', '', $$segment_refresh('viewed')$$, '(2,30,0,0,%'),
    ('regress_other', 'ALTER VIEW through SET (security_invoker)', $$segment_refresh('viewed')$$, '42501: row security%public.guarded%'),
    ('regress_owner', 'ALTER VIEW through SET (security_invoker)', $$segment_refresh('viewed')$$, '(2,30,0,0,%'),
    ('regress_owner', 'ALTER TABLE secret_segment_centroids OWNER TO regress_other', $$segment_refresh('secret')$$, '42501:%belongs to regress_other%'),
    ('regress_other', 'ALTER TABLE secret OWNER TO regress_other', $$segment_refresh('secret')$$,
     '42501:%ALTER TABLE public.secret_segment_runs OWNER TO regress_other;'),
    ('regress_owner', 'CREATE TABLE child () INHERITS (secret); INSERT INTO child VALUES (99, 0); REVOKE ALL ON child FROM regress_owner',
     $$segment_table('secret', 1)$$, '(1,"segment 1",31,%'),
    ('NONE', 'DROP VIEW v; CREATE VIEW v AS TABLE original; ALTER VIEW v OWNER TO regress_other', $$segment_refresh('t', 'viewed')$$, '42P01: the source%')
) cases (role, change, call, expected);

SELECT is_empty($$SELECT proname FROM pg_proc WHERE proname ~ '^_?segment_' AND obj_description(oid, 'pg_proc') IS NULL$$, 'every function has a comment');

SELECT * FROM finish();
ROLLBACK;
