\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION changed(a regclass, b regclass, condition text DEFAULT 'true') RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %s a JOIN %s b USING (id) WHERE a.segment IS DISTINCT FROM b.segment AND %s',
                   a, b, condition) INTO n;
    RETURN n;
END
$$;

-- No clear clusters, so that Lloyd's iterations would never come to rest.
CREATE TABLE even AS SELECT i AS id, noise(i, 1) AS x, noise(i, 2) AS y, noise(i, 3) AS z FROM generate_series(1, 40000) i;
ALTER TABLE even ADD PRIMARY KEY (id);
SELECT is(count(*), 6::bigint, 'rows with no clusters') FROM segment_table('even', 6);
CREATE VIEW versions AS
SELECT (SELECT md5(string_agg(ctid::text, '' ORDER BY id)) FROM even), (SELECT array_agg(ctid ORDER BY segment) FROM even_segment_centroids),
       (SELECT count(*) FROM even_segment_members), segment_model('even')::text;
CREATE TABLE first_versions AS TABLE versions;
SELECT is(ARRAY[added, moved, centroid_shift, drift]::float8[], '{0, 0, 0, 1}', 'unchanged data moves nobody')
FROM generate_series(1, 3) night, segment_refresh('even', refit => night > 0);
SELECT results_eq('TABLE versions', 'TABLE first_versions', 'and writes no row');
SELECT is(count(model), 1::bigint, 'nor a model') FROM even_segment_runs;

CREATE FUNCTION change_some(night integer) RETURNS integer LANGUAGE sql AS $$
    UPDATE even SET x = 0.8 + noise(id, 10 + night) / 5, y = noise(id, 30 + night) WHERE id % 100 = night;
    SELECT run FROM segment_refresh('even')
$$;
SELECT is(count(change_some(night)), 15::bigint, 'fifteen nights on which 1% of the rows move one way') FROM generate_series(1, 15) night;
SELECT is_empty($$SELECT run FROM even_segment_moves GROUP BY run
                  HAVING 10 * count(*) FILTER (WHERE id % 100 <> run - 4) > count(*) FILTER (WHERE id % 100 = run - 4)$$,
                'on each, the model moves at most a tenth as many as the data');
SELECT cmp_ok(sum(centroid_shift), '>', 0::float8, 'and yet the centroids follow') FROM even_segment_runs;

-- Three kinds of customer that overlap.
CREATE TABLE original AS
SELECT i AS id, exp(3 + i % 3 + bell(i, 1) / 3) AS spend,
       date '2026-12-31' - abs((ARRAY[150, 60, 10])[i % 3 + 1] + 25 * bell(i, 2))::integer AS last_order,
       date '1980-01-01' + (i % 3 * 3000 + 2000 * bell(i, 3))::integer AS born
FROM generate_series(1, 3000) i;
CREATE TABLE c AS TABLE original;
ALTER TABLE c ADD PRIMARY KEY (id);
SELECT is(count(*), 3::bigint, 'customers') FROM segment_table('c', 3, names => '{at risk, steady, best}', options => '{"order_by": "spend"}');
CREATE TABLE labels AS SELECT id, segment FROM c;

UPDATE c SET last_order = last_order + 730;
SELECT ok(moved = 0 AND near(drift, 1, 1e-6), 'two years pass, but not for birth dates') FROM segment_refresh('c');
CREATE FUNCTION pass(days integer) RETURNS bigint LANGUAGE sql AS $$
    UPDATE c SET last_order = last_order + days;
    SELECT moved FROM segment_refresh('c', refit => days % 2 = 0)
$$;
SELECT is(array_agg(pass(days)), '{0, 0, 0, 0, 0, 0}', 'nor do days, months, or going back') FROM unnest('{1, 1, 120, 121, 3, -976}'::integer[]) days;
SELECT is(count(*), 3000::bigint, 'the model gives the labels') FROM c WHERE segment = kmeans_predict(segment_model('c'), c);

INSERT INTO c SELECT id + 3000, spend, last_order, born + 4000 FROM original WHERE id % 3 = 2 AND id < 1500;
SELECT is(ARRAY[added, moved], '{500, 0}', 'younger customers are not time passing') FROM segment_refresh('c', refit => false);
DELETE FROM c WHERE id > 3000;

-- All but a few go on ordering for half a year.
UPDATE c SET last_order = last_order + 180 WHERE id % 100 <> 1;
SELECT is(count(*), 1::bigint, 'half a year passes') FROM segment_refresh('c', refit => false);
SELECT cmp_ok(changed('c', 'labels', 'id % 100 <> 1'), '<', 15::bigint, 'those who went on ordering stay, but for a day''s rounding');
SELECT cmp_ok(count(*), '>', 5::bigint, 'and some who stopped are now at risk')
FROM c JOIN labels l USING (id) WHERE id % 100 = 1 AND c.segment = 1 AND l.segment > 1;
UPDATE c SET last_order = o.last_order FROM original o WHERE o.id = c.id;
SELECT is(count(*), 1::bigint, 'back to the start') FROM segment_refresh('c');
SELECT is(changed('c', 'labels'), 0::bigint, 'with the first labels');

UPDATE c SET last_order = last_order + 365 WHERE id % 16 = 0;
SELECT is(count(*), 1::bigint, 'one row in sixteen gets next year''s date') FROM segment_refresh('c', refit => false);
SELECT is(changed('c', 'labels', 'id % 16 <> 0'), 0::bigint, 'which is not time passing');
UPDATE c SET last_order = last_order + 365 WHERE id % 16 BETWEEN 1 AND 5;
SELECT cmp_ok(moved, '>', 500::bigint, 'so many that it is') FROM segment_refresh('c', refit => false);
UPDATE c SET last_order = o.last_order FROM original o WHERE o.id = c.id;
SELECT is(count(*), 1::bigint, 'corrected') FROM segment_refresh('c', refit => false);
SELECT is(changed('c', 'labels'), 0::bigint, 'and every row is back');

INSERT INTO c SELECT id + 3000, spend, last_order, NULL FROM original WHERE id <= 400;
SELECT is(added, 400::bigint, 'young customers join with no birth date') FROM segment_refresh('c', refit => false);
UPDATE c SET born = date '2008-01-01' + id % 300 WHERE id > 3000;
SELECT is(count(*), 1::bigint, 'which is then filled in') FROM segment_refresh('c', refit => false);
SELECT is(changed('c', 'labels'), 0::bigint, 'and nobody else moves');
DELETE FROM c WHERE id > 3000;

-- A bad night, under the default scaling and under one with no caps.
CREATE FUNCTION spoil(damage text) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    others bigint;
BEGIN
    EXECUTE format('UPDATE c SET %s', damage);
    PERFORM segment_refresh('c'), segment_refresh('c');
    others := changed('c', 'labels', 'id > 20');
    UPDATE c SET (spend, last_order, born) = (o.spend, o.last_order, o.born) FROM original o WHERE o.id = c.id AND c.id <= 20;
    PERFORM segment_refresh('c');
    RETURN ARRAY[others, changed('c', 'labels')];
END
$$;
CREATE TABLE damages (damage) AS VALUES
    ($$last_order = '0001-01-01' WHERE id = 1$$), ($$last_order = '1970-01-01' WHERE id <= 20$$),
    ($$last_order = '9999-12-31' WHERE id <= 20$$), ($$last_order = 'infinity' WHERE id <= 3$$),
    ($$born = '2030-01-01' WHERE id <= 20$$), ($$spend = 'Infinity' WHERE id <= 2$$), ('spend = -99999 WHERE id <= 20'), ('spend = spend * 1e6 WHERE id <= 5');
SELECT is(spoil(damage), '{0, 0}', 'moves only its own rows, and heals: ' || damage) FROM damages;
SELECT is(count(*), 3::bigint, 'with no caps') FROM segment_table('c', 3, options => '{"scale": "standard"}');
TRUNCATE labels;
INSERT INTO labels SELECT id, segment FROM c;
SELECT is(spoil(damage), '{0, 0}', 'the same: ' || damage) FROM damages;

-- A failed load.
DELETE FROM c WHERE id > 1000;
SELECT alike(error_of($$SELECT segment_refresh('c')$$), 'P0002: most of the data in public.c is gone%3000 rows%1000.%force => true);',
             'most rows gone is an error');
SELECT is(n, 1000::bigint, 'unless the caller insists') FROM segment_refresh('c', force => true);
UPDATE c SET spend = NULL;
SELECT alike(error_of($$SELECT segment_refresh('c')$$), 'P0002:%100\% of the rows had a value of "spend", and now 0\% do%',
             'so is a feature that is all NULL');

-- A name stays true, or a warning says that it has not.
CREATE TABLE aging AS SELECT i AS id, i % 2 * 10 + noise(i, 1) AS visits, 100 + i % 2 * 100 + 20 * bell(i, 2) AS spend FROM generate_series(1, 1000) i;
ALTER TABLE aging ADD PRIMARY KEY (id);
SELECT is(count(*), 2::bigint, 'named for spend') FROM segment_table('aging', 2, names => '{small, large}',
    options => '{"order_by": "spend", "feature_weights": {"visits": 25}}');
CREATE TABLE named AS SELECT segment_model('aging') AS model;
CREATE FUNCTION grow(night integer) RETURNS boolean LANGUAGE sql AS $$
    UPDATE aging SET spend = spend + 10 WHERE id % 2 = 0;
    SELECT segment_refresh('aging');
    SELECT avg(spend) FILTER (WHERE segment = 1) < avg(spend) - 0.25 * stddev_pop(spend) FROM aging
$$;
CREATE TABLE truth AS SELECT night + 1 AS run, grow(night) AS is_low FROM generate_series(1, 14) night;
SELECT results_eq('SELECT run, warning IS NULL FROM aging_segment_runs WHERE run > 1 ORDER BY 1', 'TABLE truth ORDER BY 1',
                  'a warning comes on just the nights when the spend of the small is not low');
SELECT is(array_agg(DISTINCT centroid_shift > 0), '{t}', 'until then the centroids follow') FROM aging_segment_runs JOIN truth USING (run) WHERE is_low;
SELECT is(array_agg(DISTINCT centroid_shift), '{0}', 'and then they stay') FROM aging_segment_runs JOIN truth USING (run) WHERE NOT is_low;
SELECT alike(warning, 'Segment 1 ("small") had low spend (%), and now has high spend (%) against % for all rows.%', 'it names the segment and the feature')
FROM aging_segment_runs WHERE run = 15;
SELECT ok(near(drift, (SELECT avg(kmeans_distance(model, a) ^ 2) / ((kmeans_summary(model)).sse / 1000) FROM aging a, named GROUP BY model::text, (kmeans_summary(model)).sse), 0.02),
          'drift is against the named fit') FROM aging_segment_runs WHERE run = 15;
SELECT is(array_agg(name), '{segment 1, segment 2}', 'a new fit keeps no name that has become false') FROM segment_table('aging', 2,
    options => '{"feature_weights": {"visits": 25}}');

CREATE TABLE dated AS SELECT i AS id, i % 2 * 10 + noise(i, 1) AS visits, date '2020-03-01' + i % 2 * 100 + i % 20 AS seen FROM generate_series(1, 1000) i;
SELECT substring(description FROM 'early seen \((2020-03-\d\d)') AS day
FROM segment_table('dated', 2, key => 'id', options => '{"feature_weights": {"visits": 25}}') WHERE segment = 1 \gset
UPDATE dated SET seen = seen + 1000;
SELECT is(moved, 0::bigint, 'years pass') FROM segment_refresh('dated');
UPDATE dated SET seen = seen + 100 WHERE id % 2 = 0;
SELECT is(moved, 0::bigint, 'and the early ones catch up') FROM segment_refresh('dated');
SELECT alike(warning, '%had early seen (' || :'day' || '%), and now has%2023-03-%', 'the warning quotes the date that the fit had')
FROM dated_segment_runs WHERE run = 3;

-- Values that grow past the fit's caps are described as they are.
UPDATE aging SET visits = visits + 12;
SELECT is(count(*), 1::bigint, 'every row grows') FROM segment_refresh('aging', refit => false);
SELECT results_eq('SELECT size, round(visits::numeric, 9) FROM aging_segment_centroids WHERE size > 0 ORDER BY segment',
                  'SELECT count(*), round(avg(visits)::numeric, 9) FROM aging GROUP BY segment ORDER BY segment', 'the centroids are the rows'' means');

-- Levels that are renamed each night are forgotten.
CREATE TABLE offers AS SELECT i AS id, i % 2 * 10 + noise(i, 1) AS x, 'offer ' || i % 1500 / 2 AS offer FROM generate_series(1, 3000) i;
SELECT is(count(*), 2::bigint, 'a category of 750 levels') FROM segment_table('offers', 2, '{x, offer}');
CREATE FUNCTION rename_levels(night integer) RETURNS bigint LANGUAGE sql AS $$
    UPDATE offers SET offer = night || ':' || id % 1500 / 2, x = x + 0.3;
    SELECT moved FROM segment_refresh('offers')
$$;
SELECT is(sum(rename_levels(night)), 0::numeric, 'renamed on fifteen nights') FROM generate_series(1, 15) night;
SELECT is(count(DISTINCT level), 750::bigint, 'leaves the model with 750') FROM kmeans_profile(segment_model('offers'));

-- Neither the order of the rows nor the memory changes a refresh.
CREATE TABLE a AS SELECT *, 'plan ' || id % 4 AS plan, 1 + id % 3 AS w FROM original, generate_series(1, 4) copy;
UPDATE a SET id = id + 3000 * copy, spend = spend + copy;
CREATE TABLE b AS TABLE a ORDER BY noise(id, 7);
CREATE TABLE tight AS TABLE a;
SELECT is(count(*), 9::bigint, 'the same rows, three times')
FROM unnest('{a, b, tight}'::text[]) t, segment_table(t, 3, '{spend, last_order, plan}', key => 'id', options => '{"weight": "w"}');
SELECT format($$UPDATE %1$I SET spend = spend * 1.4, plan = replace(plan, '3', 'three'), last_order = last_order + id %% 40; DELETE FROM %1$I WHERE id %% 50 = 0$$, t)
FROM unnest('{a, b, tight}'::text[]) t \gexec
SELECT ok(min(centroid_shift) > 0, 'refitted') FROM unnest('{a, b}'::text[]) t, segment_refresh(t);
SELECT is(segment_model('a')::text, segment_model('b')::text, 'in any order, the model is the same');
SET LOCAL cluster.max_memory = '1MB';
SELECT is(n, 11760::bigint, 'past the memory limit') FROM segment_refresh('tight');
RESET cluster.max_memory;
SELECT results_eq('TABLE tight_segment_moves ORDER BY id', 'TABLE a_segment_moves ORDER BY id', 'so are the moves');

SELECT * FROM finish();
ROLLBACK;
