\set ECHO none
\i test/prelude.sql
SET client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION sizes_of(model kmeans_model) RETURNS bigint[]
RETURN ARRAY(SELECT size FROM kmeans_centroids(model) ORDER BY cluster);
CREATE FUNCTION descriptions_of(model kmeans_model) RETURNS text
RETURN (SELECT string_agg(description, ' | ' ORDER BY cluster) FROM kmeans_centroids(model));
CREATE FUNCTION transforms_of(model kmeans_model) RETURNS text[]
RETURN ARRAY(SELECT scale FROM kmeans_profile(model) WHERE cluster = 1);

-- A refund does not switch the logarithm off.
SELECT is(sizes_of(kmeans_fit('SELECT 20000.0 / i FROM generate_series(1, 1000) i', 4)), '{655, 235, 87, 23}', 'a skewed column');
SELECT ok(count(*) FILTER (WHERE kmeans_predict(clean, 20000.0 / i) <> kmeans_predict(dirty, 20000.0 / i)) <= 1, 'a refund moves a row at most')
FROM kmeans_fit('SELECT 20000.0 / i FROM generate_series(1, 1000) i', 4) clean,
     kmeans_fit('SELECT 20000.0 / i FROM generate_series(1, 1000) i UNION ALL SELECT -0.01', 4) dirty, generate_series(1, 1000) i;
SELECT is(sizes_of(kmeans_fit('SELECT -20000.0 / i FROM generate_series(1, 1000) i', 4)), '{23, 87, 235, 655}', 'debits mirror it');

-- Three groups that each column helps to tell apart. Some rows of one column then get bad values.
CREATE TABLE people AS
SELECT i AS id, i % 3 AS truth, exp(0.3 * bell(i, 1) + 2 * (i % 3)) * 40 AS spend, 30 + 15 * (i % 3) + 2 * bell(i, 2) AS age,
       date '2026-12-31' - i % 3 * 200 - i % 31 AS seen, (i % 3 = 1)::int AS flag,
       CASE WHEN i % 23 = 0 THEN 1 + i % 4 ELSE 0 END AS claims
FROM generate_series(1, 30000) i;
CREATE FUNCTION spoilt(rows integer, spoil integer, name text, value text) RETURNS text
RETURN format('SELECT id, truth, %s FROM people WHERE id <= %s',
              (SELECT string_agg(CASE WHEN c = name THEN format('CASE WHEN id <= %s THEN %s ELSE %s END AS %3$s', spoil, value, c) ELSE c END, ', ')
               FROM unnest('{spend, age, seen, flag, claims}'::text[]) c), rows);
-- Whether the other rows are in their true groups, which leaves no cluster for the spoilt ones.
CREATE FUNCTION is_unharmed(source text, spoil integer, labelling text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    result boolean;
BEGIN
    EXECUTE format('SELECT adjusted_rand_index(truth, label) = 1 FROM (SELECT *, %s AS label FROM (%s) s) l WHERE id > %s',
                   labelling, source, spoil) INTO result;
    RETURN result;
END
$$;
CREATE TABLE bad_values (name, value) AS
VALUES ('spend', '-0.01'), ('spend', '-99999'), ('spend', 'spend * 1e5'), ('spend', '1e90'),
       ('age', '-999'), ('age', 'age * 10'), ('age', '(-1) ^ id * 10 ^ (id % 9 + 3)'),
       ('seen', $$date '9999-12-31'$$), ('seen', $$(ARRAY[date '0001-01-01', '1900-01-01', '2926-03-04'])[1 + id % 3]$$),
       ('seen', $$date 'infinity'$$), ('flag', '-0.01'), ('flag', '1000'), ('claims', '-999'), ('claims', '50000');
SELECT is(array_agg(rows) FILTER (WHERE NOT is_unharmed(spoilt(rows, spoil, name, value), spoil, 'kmeans(ROW(spend, age, seen, flag, claims), 3) OVER ()')),
          NULL, format('%s = %s', name, value))
FROM bad_values, (VALUES (50, 1), (100, 3), (200, 4), (1000, 5), (20000, 40)) v(rows, spoil) GROUP BY name, value ORDER BY name, value;
SELECT ok(bool_and(is_unharmed(spoilt(600, 2, name, value), 2, 'linkage(ROW(spend, age, seen, flag), 3) OVER ()')), 'linkage') FROM bad_values;
SELECT ok(is_unharmed(spoilt(1000, 200, name, value), 200, 'kmeans(ROW(spend, age, seen, flag, claims), 3) OVER ()'),
          format('a fifth of the rows have %s = %s', name, value))
FROM bad_values WHERE value IN ('-999', $$date '9999-12-31'$$) AND name <> 'age';
SELECT is(sizes_of(kmeans_fit(format($$SELECT date '2026-12-31' - i %% 2 * 400 - i %% 9, i %% 7 AS n FROM generate_series(1, 1000) i
                                       UNION ALL SELECT %L, 3$$, day), 2)), sizes::bigint[], 'recent and lapsed, with ' || day)
FROM (VALUES ('9999-12-31', '{500, 501}'), ('1900-01-01', '{501, 500}')) v(day, sizes);
SELECT ok(bool_and(size > 1), 'a stray is never a cluster, however large k is')
FROM generate_series(2, 12) k, kmeans_centroids(kmeans_fit('SELECT i % 50 FROM generate_series(1, 200) i UNION ALL SELECT 400', k));

-- Strays have no say in the scale, in memory or in passes.
CREATE TABLE dirty AS SELECT id, CASE WHEN id <= 30 THEN 9999 ELSE age END AS age, spend FROM people;
CREATE TABLE fits AS SELECT 'in memory' AS how, kmeans_fit('dirty', 3, '{age, spend}') AS model;
SET LOCAL cluster.max_memory = '1MB';
INSERT INTO fits SELECT 'in passes', kmeans_fit('dirty', 3, '{age, spend}');
RESET cluster.max_memory;
SELECT ok(near((model::jsonb #>> '{scale,0}')::float8, 1 / stddev(age)) AND near((model::jsonb #>> '{high,0}')::float8, max(age)),
          'the scale and the cap are those of the other rows, ' || how)
FROM fits, (SELECT age FROM dirty WHERE id > 30) others GROUP BY how, model::jsonb ORDER BY how;
CREATE VIEW fit AS SELECT model FROM fits WHERE how = 'in memory';
SELECT ok(bool_and(near(centroid[1], (SELECT avg(age) FROM dirty d WHERE kmeans_predict(model, d) = cluster))), 'a centroid is the plain mean')
FROM fit, kmeans_centroids(model);
SELECT is(transforms_of(model), '{"standard, capped", standard}', 'the profile names the cap') FROM fit;
SELECT ok((SELECT bool_and(id <= 30) FROM (SELECT id FROM dirty d ORDER BY kmeans_distance(model, d) DESC LIMIT 30) far)
          AND (SELECT bool_and(id::int <= 30) FROM (SELECT id FROM kmeans_labels('dirty', 'id', 3) ORDER BY distance DESC LIMIT 30) far),
          'strays are still the furthest rows') FROM fit;
SELECT is(kmeans_predict(kmeans_fit(spoilt(999, 1, 'age', '1e9'), 3, '{age, seen, flag}'), ROW(45, date '2026-06-01', 1)), 2,
          'a stray does not renumber its cluster');
SELECT is(model::text::kmeans_model::text, model::text, 'caps survive the text form') FROM fit;
SELECT alike(error_of(format('SELECT %L::kmeans_model', jsonb_set(model::jsonb, '{low,0}', '1000'))), '22P02%"high"%', 'caps that cross are refused') FROM fit;
SELECT is(kmeans_agg(ROW(age), 2, '{"scale": "standard"}')::jsonb -> 'format', '1', 'a model with no caps has format 1') FROM dirty;
SELECT is(sizes_of(kmeans_agg(ROW(age), 2, '{"scale": "standard"}')), '{29970, 30}', '"standard" caps nothing') FROM dirty;
SELECT is(descriptions_of(kmeans_fit(spoilt(1000, 1, name, value), 3, ARRAY[name])), descriptions_of(kmeans_fit(spoilt(1000, 1, name, edge), 3, ARRAY[name])),
          format('descriptions count %s = %s as %s', name, value, edge))
FROM (VALUES ('seen', $$date '9999-12-31'$$, $$date '2026-12-31'$$), ('flag', '1000', '1')) v(name, value, edge);
SELECT ok(abs(substring(description FROM '\((\d+) vs')::float8 / (SELECT avg(spend) FROM people WHERE truth = 2) - 1) < 0.03,
          'and a logged mean is close to that of the other rows')
FROM kmeans_centroids(kmeans_fit($$SELECT CASE WHEN id = 1 THEN 1e9 ELSE spend END AS spend FROM people
                                   WHERE id <= 9000 AND (truth < 2 OR id % 5 = 0)$$, 2)) WHERE cluster = 2;

-- A later night: twenty absurd values move a centre no further than twenty at the cap would.
CREATE TABLE first AS SELECT kmeans_fit('SELECT seen FROM people WHERE id <= 900', 3) AS model;
CREATE VIEW later AS SELECT CASE WHEN id <= 20 THEN '0001-01-01' ELSE seen END AS seen FROM people WHERE id <= 900;
SELECT is(sizes_of(kmeans_fit('later', 3, options => jsonb_build_object('start', model))), '{313, 293, 294}', 'a fit from a model keeps its caps') FROM first;
SELECT ok(abs((step::jsonb #>> '{clusters,0,centre,0}')::float8 - (model::jsonb #>> '{clusters,0,centre,0}')::float8) < 0.1, 'and so does a step')
FROM first, LATERAL (SELECT kmeans_step_agg(model, later) AS step FROM (SELECT model, later FROM first, later) rows) s;

-- A true small group is found, however far out, and the other groups with it.
SELECT is(array_agg(shift) FILTER (WHERE NOT is_unharmed(format(
              'SELECT id, CASE WHEN id %% 100 = 0 THEN 3 ELSE truth END AS truth, age + (id %% 100 = 0)::int * %s AS age, flag FROM people WHERE id <= %s',
              shift, rows), 0, 'kmeans(ROW(age), 4) OVER ()')), NULL, format('a far group of 1%% of %s rows', rows))
FROM unnest('{200, -200, 5000, 1e9}'::float8[]) shift, unnest('{1000, 30000}'::int[]) rows GROUP BY rows ORDER BY rows;
SELECT is(sizes_of(kmeans_fit('SELECT bell(i, 1) + (i <= 3)::int * 40 AS x, bell(i, 2) AS y FROM generate_series(1, 300) i', 2)), '{297, 3}', 'and of 300');
SELECT alike(descriptions_of(kmeans_fit('SELECT bell(i, 1) + (i <= 20)::int * 5000 AS x FROM generate_series(1, 1000) i', 2)),
             '%very high x (5000 vs 100 overall)', 'its description has its true mean');

-- Rare values do not outweigh structure.
SELECT ok(is_unharmed(format('SELECT id, truth, age, %s AS rare FROM people WHERE id <= 3000', rare), 0, 'kmeans(ROW(age, rare), 3) OVER ()'), rare)
FROM unnest(ARRAY['(id % 100 = 0)::int * (1 + id / 100 % 5)', '(id % 50 = 0)::int * noise(id, 3)', '(id % 100 = 0)::int * exp(2 * bell(id, 3))']) rare;
SELECT is(transforms_of(kmeans_fit('people', 3, '{age, flag, claims}')), '{standard, two values, sparse}', 'the profile names each transform');

-- An infinite date is missing. An infinite number is an error that names the feature.
SELECT is(kmeans_predict(model, ROW(day::date, 60)), kmeans_predict(model, ROW(NULL::date, 60)), day || ' is missing')
FROM kmeans_fit('people', 3, '{seen, age}') model, unnest('{infinity, -infinity}'::text[]) day;
SELECT alike(error_of($$SELECT kmeans_predict(kmeans_fit('people', 3, '{age, spend}'), ROW(1, 'infinity'::float8))$$),
             '22003: feature "spend" has an infinite value%', 'an infinite number');

-- Times of day lie on a circle: 23:50 to 00:10, 07:50 to 08:10 and 15:50 to 16:10.
CREATE TABLE visits AS
SELECT i AS id, time '00:00' + i % 3 * interval '8 hours' + (i / 3 % 21 - 10) * interval '1 minute' AS at, noise(i, 1) AS x, 'p' || i % 3 AS plan
FROM generate_series(0, 629) i;
CREATE TABLE clock AS SELECT kmeans_fit('visits', 3, '{at, x, plan}') AS model;
SELECT set_eq($$SELECT features ->> 'at', centroid[1], cardinality(centroid), size FROM clock, kmeans_centroids(model)$$,
              $$VALUES ('00:00:00', 0::float8, 2, 210::bigint), ('08:00:00', 28800, 2, 210), ('16:00:00', 57600, 2, 210)$$, 'circular means');
SELECT is(ARRAY(SELECT features ->> 'at' FROM kmeans_centroids(model) ORDER BY cluster), '{00:00:00, 08:00:00, 16:00:00}', 'they number the clusters') FROM clock;
SELECT alike(descriptions_of(model), '%at around 00:00 (+/- 0.1 hours)%', 'a description of a time') FROM clock;
SELECT ok(near(stddev, (SELECT stddev(m * 60) FROM generate_series(-10, 10) m, generate_series(1, 10)), 1e-3) AND importance > 0.99 AND scale = 'circular',
          'its profile') FROM clock, kmeans_profile(model) WHERE feature = 'at' AND cluster = 1;
SELECT ok(near(kmeans_distance(model, ROW(value)), distance, 1e-6), format('the distance from 23:50 to %s', value))
FROM kmeans_fit($$SELECT time '23:50'$$, 1) model,
     (VALUES (timetz '00:10+00', 2 * sqrt(2) * sind(2.5)), ('13:50+02', 2 * sqrt(2)), ('18:50-05', 0)) v(value, distance);
SELECT ok(near(kmeans_distance(kmeans_agg(time '23:59:30', 1), time '00:00:30'), 60, 1e-5), 'unscaled, it is in seconds');
SELECT is((SELECT array_agg(concat(feature, '=', value) ORDER BY feature) FROM kmeans_explain(model::text::kmeans_model, ROW('23:55', 0.5, 'p0'))),
          '{at=23:55:00, plan=p0, x=0.5}', 'explained, after the text form') FROM clock;
SELECT is(ARRAY(SELECT DISTINCT ON (cluster) centroid FROM kmeans_steps('visits', 3, '{at}', '{"start": ["23:00", "09:00", "15:00"]}') ORDER BY cluster, iteration DESC)::text,
          '{{0},{28800},{57600}}', 'times as the start');
SELECT alike(error_of($$SELECT kmeans_fit('visits', 3, '{at}', '{"scale": {"at": "log"}}')$$), '22023%no logarithm%', 'a time has no logarithm');
SELECT alike(kmeans_plot(model, 'visits', 'at', 'x'), '%>12:00<%', 'an axis of times') FROM clock;

-- A third of the customers never bought. The others are alike but for their age.
CREATE TABLE buyers AS
SELECT i AS id, CASE WHEN i % 3 > 0 THEN 300 + 20 * bell(i, 1) END AS recency, CASE WHEN i % 3 > 0 THEN 'shop' END AS channel,
       CASE WHEN i % 2 = 0 THEN 25 ELSE 60 END + bell(i, 2) AS age, ARRAY[bell(i, 3), bell(i, 4)] AS taste
FROM generate_series(1, 30000) i;
SELECT alike(descriptions_of(kmeans_fit('SELECT CASE WHEN id % 4 > 0 THEN age * 5 END AS recency, age FROM buyers WHERE id <= 1000', 2)),
             'low recency (125 vs 242 overall; 50% missing)%|%high recency (300 vs 242)', 'a mean says how many rows lack it');
SELECT alike(descriptions_of(kmeans_fit('SELECT CASE WHEN id % 3 > 0 THEN age * 5 END AS recency, age FROM buyers WHERE id <= 1200', 2)),
             '%high recency (30_ vs 213 overall; 33% missing)%', 'even if that is usual');
CREATE TABLE flagged AS
SELECT options, kmeans_fit('buyers', 2, '{recency, channel}', options::jsonb) AS model
FROM unnest(ARRAY['{"missing": "flag"}', '{"missing": {"recency": "flag"}}', '{"missing": "flag", "scale": "none"}']) options;
SET LOCAL cluster.max_memory = '1MB';
INSERT INTO flagged SELECT 'in passes', kmeans_fit('buyers', 2, '{recency, channel}', '{"missing": "flag"}');
RESET cluster.max_memory;
SELECT ok(sizes_of(model) = '{20000, 10000}' AND kmeans_predict(model::text::kmeans_model, ROW(NULL::int, NULL::text)) = 2
          AND descriptions_of(model) LIKE '%| mostly missing recency (100%)%', 'flagged: ' || options) FROM flagged;
SELECT ok(near(kmeans_distance(model, ROW(NULL::int, NULL::text), 1), sqrt(3 ^ 2 + 1))
          AND (SELECT count(*) = 4 AND min(importance) > 0.4 FROM kmeans_profile(model)), 'a missing number lies 3 away, and a missing category 1')
FROM flagged WHERE options = 'in passes';
SELECT is((SELECT cardinality(centroid) FROM kmeans_centroids(kmeans_fit('SELECT * FROM buyers ORDER BY id LIMIT 99', 1, '{recency, taste, channel}', '{"missing": "flag"}'))),
          3, 'a flag is not part of a centroid');
SELECT alike(error_of(format($$SELECT kmeans_fit('buyers', 2, %L, %L)$$, columns, options)), error, options)
FROM (VALUES ('{taste}', '{"missing": "flag"}', '22023%array%'), ('{taste, age}', '{"missing": {"taste": "flag"}}', '22023%array%'),
             ('{age}', '{"missing": {"recency": "flag"}}', '42703%'), ('{age, recency}', '{"missing": "flag", "metric": "cosine"}', '22023%cosine%')) v(columns, options, error);

CREATE TABLE members AS SELECT id, at, CASE WHEN plan <> 'p1' THEN x END AS x FROM visits;
ALTER TABLE members ADD PRIMARY KEY (id);
SELECT is(array_agg(size), '{210, 210, 210}', 'segmenting by a time and a flag') FROM segment_table('members', 3, '{at, x}', options => '{"missing": "flag"}');
UPDATE members SET at = '08:01', x = NULL WHERE id = 0;
SELECT is(moved, 1::bigint, 'a refresh moves the row that changed') FROM segment_refresh('members');
SELECT is(ARRAY(SELECT concat(to_char(at, 'HH24:MI'), ' ', size, ' ', x IS NULL) FROM members_segment_centroids ORDER BY segment),
          '{00:00 209 f, 08:00 211 t, 16:00 210 f}', 'the centroids hold times');
SELECT alike(segment_report('members'), '%>16:00<%', 'and so does the report');

SELECT unalike(descriptions_of(kmeans_fit($$SELECT age, CASE WHEN id = 1 THEN 'Malta' ELSE 'Italy' END AS country FROM people WHERE id <= 1000$$, 3)),
               '%country%', 'one row makes no trait');
SELECT ok(svg LIKE '%>2026-%' AND svg LIKE '%drawn at the edge%', 'a placeholder does not stretch an axis')
FROM spoilt(1000, 2, 'seen', $$date '9999-12-31'$$) source, kmeans_plot(kmeans_fit(source, 3, '{seen, age}'), source) svg;
SELECT * FROM finish();

-- Each notice comes once a call, however many groups there are; and not for clean rows.
RESET client_min_messages;
SELECT count(model) FROM (SELECT kmeans_agg(ROW(age, seen), 2, '{"feature_names": ["age", "seen"]}') AS model
                          FROM (SELECT id, CASE WHEN id <= 3 THEN -999 WHEN id <= 6 THEN 4000 ELSE age END AS age,
                                       CASE WHEN id <= 3 THEN '9999-12-31' ELSE seen END AS seen FROM people WHERE id <= 900) p GROUP BY id % 3) m;
SELECT sizes_of(kmeans_fit('people', 3, '{spend, age, seen, flag, claims}'));
SELECT sizes_of(kmeans_fit($$SELECT age, spend, 'c' || id % 5 AS colour, id % 2 = 0 AS is_even FROM people WHERE id <= 900$$, 3, options => options))
FROM (VALUES ('{}'::jsonb), ('{"feature_weights": {"age": 2}}')) v(options);
ROLLBACK;
