\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

-- Whatever keys, triggers, rules and partitions a table has, nothing is lost and the counts are its own.
CREATE PROCEDURE make(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (id integer PRIMARY KEY, a float8, b float8)', name);
    EXECUTE format('INSERT INTO %I SELECT i, i %% 3 * 10 + sin(i), i %% 3 * 5 + cos(i) FROM generate_series(1, 1000) i', name);
END
$$;
CREATE FUNCTION counts_are_true(name text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    is_true boolean;
BEGIN
    EXECUTE format($sql$
        SELECT (SELECT n FROM %1$s_segment_runs ORDER BY run DESC LIMIT 1) = (SELECT count(segment) FROM %1$s)
           AND NOT EXISTS (SELECT FROM %1$s_segment_centroids c FULL JOIN (SELECT segment, count(*), avg(a) FROM %1$s WHERE segment > 0 GROUP BY 1) t USING (segment)
                           WHERE c.size IS DISTINCT FROM coalesce(t.count, 0) OR NOT near(c.a, t.avg) AND c.description <> 'of an earlier fit')
        $sql$, name) INTO is_true;
    RETURN is_true;
END
$$;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

-- Foreign keys to the centroids.
CALL make('f');
SELECT is(count(*), 5::bigint, 'five segments') FROM segment_table('f', 5);
ALTER TABLE f ADD FOREIGN KEY (segment) REFERENCES f_segment_centroids ON DELETE CASCADE;
CREATE TABLE campaigns (segment integer REFERENCES f_segment_centroids ON DELETE CASCADE);
INSERT INTO campaigns VALUES (4);
CREATE TRIGGER refuse BEFORE UPDATE ON f FOR EACH ROW WHEN (OLD.segment = 5 AND OLD.id % 2 = 0) EXECUTE FUNCTION refuse();
SELECT is(count(*), 3::bigint, 'then three, while a trigger refuses some rows') FROM segment_table('f', 3);
SELECT is(ARRAY[(SELECT count(*) FROM f), (SELECT count(*) FROM campaigns)], '{1000, 1}', 'no row is deleted');
SELECT ok(counts_are_true('f'), 'the counts are true');
DROP TRIGGER refuse ON f;
SELECT is(skipped, 0::bigint, 'a refresh gets the rest') FROM segment_refresh('f');
SELECT is(array_agg(segment ORDER BY segment), '{1, 2, 3, 4}', 'and removes the centroid that nothing refers to') FROM f_segment_centroids;
SELECT is(count(*), 6::bigint, 'more segments are there before their labels') FROM segment_table('f', 6);

-- Rules.
CALL make('r');
CREATE RULE first_half AS ON UPDATE TO r WHERE old.id <= 500 DO INSTEAD NOTHING;
SELECT is(sum(size), 500::numeric, 'a rule refuses half the rows') FROM segment_table('r', 3);
SELECT results_eq($$SELECT n, added, skipped FROM r_segment_runs UNION ALL SELECT n, added, skipped FROM segment_refresh('r')$$,
                  'VALUES (500::bigint, 500::bigint, 500::bigint), (500, 0, 500)', 'which count as skipped');
SELECT ok(counts_are_true('r'), 'the counts are true');
DROP RULE first_half ON r;
CREATE TABLE audit (id integer, segment integer);
CREATE RULE audit AS ON UPDATE TO r DO ALSO INSERT INTO audit VALUES (new.id, new.segment);
SELECT is(added, 500::bigint, 'with DO ALSO') FROM segment_refresh('r');
SELECT set_eq('TABLE audit', 'SELECT id, to_segment FROM r_segment_moves', 'the rule sees each move once');

-- Triggers that change the label, before and after.
CALL make('g');
ALTER TABLE g ADD segment integer;
CREATE FUNCTION cap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.segment := 1; RETURN NEW; END';
CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE g SET segment = NULL WHERE id = NEW.id; RETURN NULL; END';
CREATE TRIGGER cap BEFORE UPDATE ON g FOR EACH ROW WHEN (NEW.id <= 30) EXECUTE FUNCTION cap();
CREATE CONSTRAINT TRIGGER undo AFTER UPDATE ON g INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id > 990 AND NEW.segment IS NOT NULL) EXECUTE FUNCTION undo();
SELECT is(sum(size), 990::numeric, 'triggers that change labels, one of them deferred') FROM segment_table('g', 3);
SELECT ok(counts_are_true('g'), 'the counts are true');

-- A trigger that stamps each row.
CALL make('s');
ALTER TABLE s ADD updated_at timestamptz, ADD band text;
UPDATE s SET updated_at = timestamptz '2020-01-01' + id * interval '1 hour', band = 'none';
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW IS DISTINCT FROM OLD THEN NEW.updated_at := now(); END IF; RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON s FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER refuse BEFORE UPDATE ON s FOR EACH ROW WHEN (OLD.id = 1) EXECUTE FUNCTION refuse();
SELECT is(sum(size), 999::numeric, 'a stamp, beside a trigger that refuses a row') FROM segment_table('s', 3, options => '{"exclude": "band"}');
SELECT is(columns, '{a, b}', 'the stamp is no feature') FROM s_segment_definition;
CREATE FUNCTION band() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.band := NEW.segment; RETURN NEW; END';
CREATE TRIGGER band BEFORE UPDATE OF segment ON s FOR EACH ROW EXECUTE FUNCTION band();
SELECT is(count(*), 2::bigint, 'a second fit') FROM segment_table('s', 2, '{a, b}');
SELECT is(count(*), 1000::bigint, 'every row keeps its stamp') FROM s WHERE updated_at = timestamptz '2020-01-01' + id * interval '1 hour';
SELECT set_eq($$SELECT id FROM s WHERE band = segment::text$$, 'SELECT id FROM s_segment_moves', 'a trigger for the segment column fires');
UPDATE s SET a = 1 WHERE id = 3;
SELECT is(updated_at, now(), 'and the stamp works as before') FROM s WHERE id = 3;

-- A statement trigger fires once for a night's moves.
CALL make('once');
SELECT is(count(*), 3::bigint, 'segmented') FROM segment_table('once', 3);
UPDATE once SET a = 20 - a, b = 10 - b WHERE id <= 90;
CREATE FUNCTION count_rows() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit SELECT -1, count(*) FROM changed; RETURN NULL; END';
CREATE TRIGGER count_rows AFTER UPDATE ON once REFERENCING NEW TABLE AS changed EXECUTE FUNCTION count_rows();
SELECT is(moved, 60::bigint, 'refreshed') FROM segment_refresh('once');
SELECT is(array_agg(segment), '{60}', 'a statement trigger fires once') FROM audit WHERE id = -1;

-- A parent and its partition.
CREATE TABLE p (id integer PRIMARY KEY, a float8, b float8) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (1) TO (501);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (501) TO (1001);
INSERT INTO p SELECT id, a, b FROM f;
ALTER TABLE p ADD segment integer, ADD own integer;
SELECT is(count(*), 6::bigint, 'a parent, and a partition in another column')
FROM (SELECT segment_table('p', 3, '{a, b}') UNION ALL SELECT segment_table('p1', 3, NULL, 'own')) s;
SELECT is(columns, '{a, b}', 'the parent''s labels are no feature') FROM p1_own_definition;
SELECT alike(error_of($$SELECT segment_table('p1', 2)$$), '42701: table public.p1 shares rows with table public.p,%', 'the partition cannot use the parent''s column');
SELECT alike(error_of($$SELECT segment_table('p', 2, '{a}', 'own')$$), '42701: table public.p shares rows with table public.p1,%', 'nor the other way round');
ALTER TABLE p DETACH PARTITION p2;
UPDATE p2 SET segment = NULL;
SELECT is(count(*), 2::bigint, 'a table of its own') FROM segment_table('p2', 2, '{a}');
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (501) TO (1001);
SELECT alike(error_of(format('SELECT segment_refresh(%L)', t)), '42701:%shares rows%segment_drop().', 'once attached, neither overwrites the other: ' || t)
FROM unnest('{p, p2}'::text[]) t;

CREATE TABLE by_label (id integer, a float8, b float8, segment integer) PARTITION BY LIST (segment);
CREATE TABLE by_label_1 PARTITION OF by_label FOR VALUES IN (1);
CREATE TABLE by_label_rest PARTITION OF by_label DEFAULT;
INSERT INTO by_label SELECT id, a, b FROM f;
SELECT is(sum(size), 1000::numeric, 'a table partitioned by its segment') FROM segment_table('by_label', 3, '{a, b}', key => 'id');
SELECT ok(counts_are_true('by_label') AND count(*) > 300, 'moves its rows') FROM by_label_1;
SELECT alike(error_of($$SELECT segment_trigger('by_label')$$), '0A000:% is partitioned by its segment%', 'and can have no trigger');

-- A key that is a domain over a domain over citext.
CREATE EXTENSION citext;
CREATE DOMAIN address AS citext;
CREATE DOMAIN email AS address;
CREATE TABLE members (email email PRIMARY KEY);
INSERT INTO members SELECT CASE WHEN id % 2 = 0 THEN 'M' ELSE 'm' END || id FROM f;
CREATE VIEW habits AS SELECT 'm' || id AS email, a FROM f;
SELECT is(sum(size), 1000::numeric, 'a key in any letter case') FROM segment_table('members', 3, source => 'habits');
UPDATE members SET email = upper(email);
SELECT is(n, 1000::bigint, 'whose case then changes') FROM segment_refresh('members');
SELECT is_empty('TABLE members_segment_moves', 'moves nobody');

-- A source that is renamed, or replaced.
ALTER VIEW habits RENAME TO old_habits;
CREATE VIEW other_habits AS SELECT 'm' || id AS email, 20 - a AS a FROM f;
SELECT alike(error_of($$SELECT segment_set_source('members', 'campaigns')$$), '42703: public.campaigns has no column "a"%', 'a source must have the features');
SELECT segment_set_source('members', 'other_habits');
SELECT is(moved, 666::bigint, 'segment_set_source') FROM segment_refresh('members', refit => false);

-- Comments mean nothing.
CALL make('c');
SELECT is(count(*), 3::bigint, 'one segmentation') FROM segment_table('c', 3);
COMMENT ON COLUMN c.segment IS 'mine';
SELECT is(count(*), 2::bigint, 'and after a comment, another') FROM segment_table('c', 2, segment_column => 'second');
SELECT is(columns, '{a, b}', 'does not take its labels for a feature') FROM c_second_definition;
CREATE TABLE c_copy (LIKE c INCLUDING ALL);
INSERT INTO c_copy TABLE c;
SELECT alike(error_of($$SELECT segment_table('c_copy', 3)$$), '42701:%holds values%', 'a copy of the table is not ours');

-- Too many features for a column each.
SELECT format('CREATE TABLE wide AS SELECT id, %s FROM f WHERE id <= 60', string_agg(format('(a + %s)::real AS x%1$s', i), ', ')) FROM generate_series(1, 1020) i \gexec
SELECT is(array_agg(size), '{20, 20, 20}', '1,020 features') FROM segment_table('wide', 3, key => 'id');
SELECT is(n, 60::bigint, 'refreshed') FROM segment_refresh('wide');
SELECT ok(bool_and(near((features -> 'x1020')::float8, (SELECT avg(x1020::float8) FROM wide w WHERE w.segment = c.segment))), 'are one column of jsonb')
FROM wide_segment_centroids c;

-- Settings that change how SQL is written or read.
CREATE TABLE "quoted\'" AS SELECT 'it''s \' || id % 2 AS status, id, a FROM f;
SET LOCAL quote_all_identifiers = on;
SET LOCAL standard_conforming_strings = off;
SELECT is(count(*), 3::bigint, 'quote_all_identifiers, and no standard strings')
FROM segment_table($$"quoted\'"$$, 3, key => 'status, id', names => ARRAY[$$a\$$, $$b'$$, 'c'], options => '{"order_by": "a"}');
UPDATE "quoted\'" SET a = 20 WHERE id = 3;
SELECT is(moved, 1::bigint, 'segment_refresh') FROM segment_refresh($$"quoted\'"$$);
SELECT is(min(name), $$a\$$, 'segment_history') FROM segment_history($$"quoted\'"$$);
SELECT is(sum(n), 1000::numeric, 'segment_flow') FROM segment_flow($$"quoted\'"$$);
SELECT lives_ok($q$SELECT segment_report($$"quoted\'"$$), segment_trigger($$"quoted\'"$$), segment_drop($$"quoted\'"$$)$q$, 'and the rest');
RESET quote_all_identifiers;
RESET standard_conforming_strings;

-- Nothing that a refresh role can write decides what is read or run.
CREATE ROLE regress_refresher;
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON ALL TABLES IN SCHEMA public TO regress_refresher;
SET ROLE regress_refresher;
SELECT alike(error_of(format(statement, side)), '42501: must be owner of table%', format(statement, side))
FROM unnest(ARRAY['DELETE FROM %s', 'TRUNCATE %s', 'INSERT INTO %s DEFAULT VALUES']) statement, unnest('{c_segment_definition, c_segment_members}'::text[]) side;
SELECT alike(error_of($$UPDATE c_segment_definition SET source = 'f'$$), '42501: must be owner%', 'a grant does not open the record');
UPDATE c_segment_runs SET columns = '{id}', key = '{a}', options = '{"weight": "id"}', model = segment_model('once');
UPDATE c SET a = 20, b = 10 WHERE id = 3;
SELECT is(ARRAY[n, moved], '{1000, 1}', 'and the log decides nothing') FROM segment_refresh('c');
RESET ROLE;

-- A user's mistake gives one error.
CREATE FUNCTION context_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    EXECUTE statement;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN context;
END
$$;
SELECT alike(context_of(call), format(E'SQL statement "%s"\nPL/pgSQL function context_of%%', call), 'no context: ' || call)
FROM unnest(ARRAY[$$SELECT segment_table('c', 3, '{aa}')$$, $$SELECT segment_table('c', 0)$$, $$SELECT segment_refresh('audit')$$,
                  $$SELECT segment_table('c', 3, options => '{"method": "average"}')$$]) call;
SELECT cmp_ok(count(*), '<=', 30::bigint, 'there are few private functions') FROM pg_proc WHERE proname LIKE '\_segment%';
SELECT alike(error_of($$CALL segment_table_concurrently('c', 3)$$), '25001:%cannot run inside a transaction block%', 'the concurrent form needs its own transactions');

-- Another role's segmentation, whatever it holds, is not in the way.
GRANT CREATE ON SCHEMA public TO regress_refresher;
SELECT segment_trigger('c');
SELECT id AS copied_id FROM c_segment_definition \gset
CREATE SCHEMA theirs AUTHORIZATION regress_refresher;
SET ROLE regress_refresher;
CALL make('mine');
SELECT is(count(*), 3::bigint, 'the refresh role has a segmentation of its own') FROM segment_table('mine', 3);
CREATE FUNCTION note_role() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'fired as %', current_setting('session_replication_role'); END$$;
CREATE TRIGGER note_role AFTER UPDATE ON mine_segment_definition EXECUTE FUNCTION note_role();
ALTER TABLE mine_segment_definition ENABLE ALWAYS TRIGGER note_role;
SELECT is(run, 2, 'no trigger fires for the record') FROM segment_refresh('mine');
DROP TRIGGER note_role ON mine_segment_definition;
UPDATE mine_segment_definition SET columns = '{NULL}';
SELECT format('CREATE TABLE theirs.forged (run, columns) AS VALUES (1, ''{NULL}''::text[]);
               ALTER TABLE theirs.forged ADD CONSTRAINT segmentation_%s_definition PRIMARY KEY (run)', :'copied_id') \gexec
RESET ROLE;
INSERT INTO c VALUES (2000, 20, 10);
SELECT is(segment, 3, 'a forged record does not stop the trigger') FROM c WHERE id = 2000;
SELECT is(count(*), 2::bigint, 'nor the status') FROM segment_status() WHERE target = 'c';
GRANT TRIGGER ON c_segment_definition TO regress_refresher;
SET ROLE regress_refresher;
CREATE OR REPLACE TRIGGER owner_only BEFORE TRUNCATE ON c_segment_definition EXECUTE FUNCTION refuse();
SELECT alike(error_of($$UPDATE c_segment_definition SET source = 'mine'$$), '42501: must be owner%', 'replacing the guard does not open the record');
INSERT INTO c_segment_runs (run) SELECT max(run) + 1 FROM c_segment_runs;
RESET ROLE;
SELECT is(run, 4, 'a row planted in the log is passed over') FROM segment_refresh('c');

-- Side tables that a user has changed under a run.
CREATE TABLE more_centroids () INHERITS (once_segment_centroids);
INSERT INTO more_centroids SELECT c.* FROM once_segment_centroids c, generate_series(1, 300);
SELECT lives_ok($$SELECT segment_table('once', 3)$$, 'a child of the table of centroids');
CREATE FUNCTION run_statement() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END';
UPDATE once SET a = 20 - a, b = 10 - b WHERE id = 3;
CREATE TRIGGER meddle AFTER UPDATE ON once EXECUTE FUNCTION run_statement('DROP TABLE once_segment_moves');
SELECT alike(error_of($$SELECT segment_refresh('once')$$), '42P01: a table was dropped%', 'a trigger that drops a side table');
CREATE OR REPLACE TRIGGER meddle AFTER UPDATE ON once EXECUTE FUNCTION run_statement('SELECT segment_refresh(''once'')');
SELECT alike(error_of($$SELECT segment_refresh('once')$$), '55006: a trigger refreshed%', 'or that refreshes');

-- Features called as our statements call things, and given in another order.
CREATE TABLE clash AS SELECT id, a AS s, b AS run, a AS ran_at, b AS is_current, a AS cluster, b AS g FROM f;
SELECT is(count(*), 3::bigint, 'features called s and run') FROM segment_table('clash', 3, key => 'id', names => '{x, y, z}', options => '{"order_by": "s"}');
SELECT is(array_agg(name), '{x, y, z}', 'in another order, the names are kept') FROM segment_table('clash', 3, '{g, cluster, is_current, ran_at, run, s}', key => 'id');
SELECT is(count(*), 6::bigint, 'and they have a history') FROM segment_history('clash');

-- A key whose texts change.
CREATE TYPE side AS ENUM ('n', 's');
CREATE TABLE sided AS SELECT (enum_range(NULL::side))[id % 2 + 1] AS side, id, a FROM f;
SELECT is(count(*), 3::bigint, 'an enum in the key') FROM segment_table('sided', 3, key => 'side, id');
ALTER TYPE side RENAME VALUE 'n' TO 'north';
UPDATE sided SET a = 20 WHERE id = 6;
SELECT is(ARRAY[added, moved], '{0, 1}', 'is renamed, and nobody is new') FROM segment_refresh('sided');

-- Keys that are gone, and that the key's new type cannot hold.
CREATE DOMAIN positive AS bigint;
CREATE FUNCTION after_retyping(type text, change text, refreshes_first boolean) RETURNS text
RETURN outcome(format($$CREATE TABLE retyped AS SELECT id::%1$s, a FROM f UNION ALL SELECT 1000000000000::%1$s, 0;
                        SELECT segment_table('retyped', 3, key => 'id');
                        DELETE FROM retyped WHERE id::bigint > 1e9;
                        SELECT segment_refresh('retyped') WHERE %3$L;
                        UPDATE retyped SET a = 20 WHERE id::bigint = 6; %2$s$$, type, change, refreshes_first),
               $$SELECT added, moved FROM segment_refresh('retyped')$$);
SELECT is(after_retyping(type, change, refreshes_first), '(0,1)', change || CASE WHEN refreshes_first THEN ', with the key in the moves' ELSE '' END)
FROM (VALUES ('bigint', 'ALTER TABLE retyped ALTER id TYPE integer'),
             ('text', 'ALTER TABLE retyped ALTER id TYPE integer USING id::integer'),
             ('bigint', 'ALTER TABLE retyped ALTER id TYPE uuid USING md5(id::text)::uuid'),
             ('numeric', 'ALTER TABLE retyped ALTER id TYPE numeric(8, 2)'),
             ('positive', 'ALTER DOMAIN positive ADD CHECK (VALUE < 1e9)')) cases (type, change),
     unnest('{f, t}'::boolean[]) refreshes_first;
CREATE TABLE narrowed AS SELECT id::bigint, a FROM f UNION ALL SELECT 1e12::bigint, 0;
SELECT count(*) FROM segment_table('narrowed', 3, key => 'id') \gset
DELETE FROM narrowed WHERE id > 1e9;
SELECT run FROM segment_refresh('narrowed') \gset
ALTER TABLE narrowed ALTER id TYPE integer;
SELECT run FROM segment_refresh('narrowed') \gset
SELECT results_eq('SELECT run, id, cause FROM narrowed_segment_moves_old', $$VALUES (2, 1e12::bigint, 'deleted')$$, 'moves that do not fit are kept aside');

ALTER TABLE narrowed ALTER segment SET NOT NULL;
UPDATE narrowed SET a = CASE id WHEN 6 THEN 20 END WHERE id IN (3, 6);
SELECT is(ARRAY[moved, skipped], '{1, 1}', 'where the column is NOT NULL, a row with no features keeps its label') FROM segment_refresh('narrowed');

-- A new level, where being missing is a trait.
CREATE TABLE flagged AS SELECT id, sin(id) AS a, (ARRAY[NULL, 'x', 'y'])[id % 3 + 1] AS c FROM f;
SELECT is(count(*), 3::bigint, 'missing is flagged') FROM segment_table('flagged', 3, '{a, c}', options => '{"missing": "flag"}');
INSERT INTO flagged SELECT -i, sin(i), 'new' FROM generate_series(1, 5) i;
SELECT is(added, 5::bigint, 'a new level') FROM segment_refresh('flagged', refit => false);
SELECT is(count(*), 1005::bigint, 'is placed as kmeans_predict places it') FROM flagged f WHERE segment = kmeans_predict(segment_model('flagged'), f);

-- A stamp on some rows only.
CALL make('some_stamps');
ALTER TABLE some_stamps ADD updated_at timestamptz;
CREATE TRIGGER stamp BEFORE UPDATE ON some_stamps FOR EACH ROW WHEN (OLD.id > 20) EXECUTE FUNCTION stamp();
SELECT is(count(*), 3::bigint, 'a stamp that spares the first rows') FROM segment_table('some_stamps', 3, '{a, b}');
SELECT is(count(updated_at), 0::bigint, 'is found too') FROM some_stamps;

SELECT * FROM finish();
ROLLBACK;
