\set ECHO none
\i test/prelude.sql
SELECT no_plan();

CREATE TABLE base AS
SELECT i AS id, (i % 3 * 40 + floor(noise(i, 1) * 30))::int AS a, floor(noise(i, 2) * 50 - 20)::int AS b
FROM generate_series(1, 300) i;
CREATE TABLE expected AS SELECT kmeans_agg(ROW(a::float8, b::float8), 3)::text AS of_row,
                                kmeans_agg(ARRAY[a, b]::float8[], 3)::text AS of_array FROM base;
CREATE FUNCTION model_of(features text, options jsonb DEFAULT '{}') RETURNS kmeans_model LANGUAGE plpgsql AS $$
DECLARE
    model kmeans_model;
BEGIN
    EXECUTE format('SELECT kmeans_agg(%s, 3, $1) FROM base', features) INTO model USING options;
    RETURN model;
END
$$;

-- Every numeric type gives the same model.
CREATE DOMAIN amount AS numeric(12, 2);
CREATE DOMAIN nested_amount AS amount;
SELECT is(model_of(format('ROW(a::%1$s, b::%1$s)', type))::text, of_row, type) || E'\n' ||
       is(model_of(format('ARRAY[a, b]::%s[]', type))::text, of_array, type || '[]')
FROM expected, unnest('{smallint, integer, bigint, real, numeric, money, nested_amount}'::text[]) type;
SELECT is(count(*), 0::bigint, 'a numeric is read as its cast reads it')
FROM (SELECT (round((noise(i, 1) - 0.5)::numeric * 10::numeric ^ (i % 19), i % 7) || 'e' || (i % 61 - 35))::numeric AS x
      FROM generate_series(1, 3000) i) numbers
WHERE (SELECT centroid[1] FROM kmeans_centroids((SELECT kmeans_agg(v, 1) FROM (VALUES (x)) t(v)))) <> x::float8;
SELECT is(model_of($$ROW(CASE WHEN id % 9 > 0 THEN a ELSE 'NaN'::numeric END, b)$$)::text,
          model_of('ROW(CASE WHEN id % 9 > 0 THEN a END, b)')::text, 'NaN is NULL');
SELECT is(model_of($$ARRAY[CASE WHEN b = 0 THEN '-0'::float8 ELSE b END, a]$$)::text, model_of('ARRAY[b, a]')::text, '-0 is 0');

-- Scaling, against the same done in SQL.
CREATE TABLE skewed AS
SELECT CASE WHEN i % 10 > 0 THEN exp(2 * bell(i, 1)) ELSE 0 END AS spend, 40 + 9 * bell(i, 2) AS age,
       3 + 4 * (noise(i, 3) < 0.2)::int AS flag, CASE WHEN i % 50 = 0 THEN 2 ELSE i % 2 END AS claims
FROM generate_series(1, 1000) i;
CREATE VIEW logged AS
SELECT *, ln(1 + spend / (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY spend) FROM skewed WHERE spend > 0)) AS log_spend
FROM skewed;
SELECT is(array_agg(scale), '{log, standard, two values, standard}', 'auto picks a scaling per column')
FROM kmeans_profile(kmeans_fit('skewed', 1));
SELECT ok(near(kmeans_distance(kmeans_fit('skewed', 1), ROW(0, 20, 7, 2)),
               sqrt((avg(log_spend) / stddev(log_spend)) ^ 2 + ((20 - avg(age)) / stddev(age)) ^ 2
                    + ((7 - avg(flag)) / 4) ^ 2 + ((2 - avg(claims)) / stddev(claims)) ^ 2)), 'auto distances')
FROM logged;
SELECT ok(near(kmeans_distance(kmeans_fit('skewed', 1, '{spend, age, flag}',
                                          '{"scale": {"spend": "none", "FLAG": "standard"}, "feature_weights": {"age": 4}}'),
                               ROW(0, 20, 7)),
               sqrt(avg(spend) ^ 2 + 4 * ((20 - avg(age)) / stddev(age)) ^ 2 + ((7 - avg(flag)) / stddev(flag)) ^ 2)),
          'scale and feature_weights by column')
FROM skewed;
SELECT is(count(*) FILTER (WHERE in_cents = in_euros), 1000::bigint, 'the unit of a logged column does not matter')
FROM (SELECT kmeans(ROW(spend * 100, age), 4) OVER () AS in_cents, kmeans(ROW(spend, age), 4) OVER () AS in_euros FROM skewed) labels;
SELECT is(centroids_of(model_of('ARRAY[a, b]', '{"feature_weights": [1, 4]}')),
          (SELECT string_agg(ARRAY[centroid[1], centroid[2] / 2]::text, ' ') FROM kmeans_centroids(model_of('ARRAY[a, 2 * b]'))),
          'a weight of 4 doubles a feature');
SELECT ok(near((SELECT (kmeans_summary(kmeans_agg(ROW(a, b), 1, '{}', 1 + id % 3))).sse FROM base),
               (SELECT (kmeans_summary(kmeans_agg(ROW(a, b), 1))).sse FROM base, generate_series(0, id % 3))),
          'a whole weight is so many rows');

-- Cosine.
SELECT is(array_agg(label), '{1,1,2,2,NULL}', 'cosine ignores length, and a zero vector has no label')
FROM (SELECT kmeans(ARRAY[x, y], 2, '{"metric": "cosine"}') OVER () AS label
      FROM (VALUES (0, 1), (1, 90), (1, 0), (90, 1), (0, 0)) t(x, y)) labelled;
SELECT ok(near(kmeans_distance(kmeans_agg(ARRAY[3, 0], 1, '{"metric": "cosine"}'), ARRAY[3, 4]), 1 - 3 / 5.0),
          'the cosine distance');

-- Categories.
CREATE TYPE grade AS ENUM ('2', '0', '1');
SELECT is(model_of(format('ROW(b, (a / 40)::text::%s)', type))::text, model_of('ROW(b, a / 40)', '{"categorical": ["f2"]}')::text,
          'a category as ' || type)
FROM unnest('{text, varchar(9), char(4), name, "\"char\"", grade}'::text[]) type;
SELECT is(model_of('ROW(b, a > 50)')::text, model_of('ROW(b, (a > 50)::text)')::text, 'a boolean is a category');
SELECT is(model_of('ROW(b, (a / 40)::numeric(5, 2))', '{"categorical": "f2"}')::text, model_of('ROW(b, (a / 40)::text)')::text,
          'a code may be a numeric');
SELECT is(ARRAY[kmeans_distance(model, ROW('x', true)), kmeans_distance(model, ROW('y', true)) ^ 2,
                kmeans_distance(model, ROW('unseen', true)), kmeans_distance(model, ROW('unseen', NULL))],
          '{0, 0, 0, NULL}'::float8[], 'an unseen level is missing')
       || E'\n' || is(kmeans_distance(model, ROW('y', true), 1), 1::float8, 'a mismatch adds 1')
FROM (SELECT kmeans_agg(ROW(level, true), 2) AS model FROM unnest('{x, y}'::text[]) level) fitted;
SELECT is(array_agg(label), '{1,2,2,NULL}', 'a level that only a row of weight 0 has is missing')
FROM (SELECT kmeans(ROW(level), 2, '{}', w) OVER () AS label
      FROM (VALUES ('x', 1), ('y', 1), ('y', 0), ('a', NULL)) t(level, w)) labelled;
SELECT is(array_agg(level || ' ' || mean ORDER BY cluster, level), '{a 0.5, x 0.5, y 0, a 0, x 0, y 1}',
          'a fit that starts from a model learns new levels')
FROM kmeans_profile(kmeans_fit($$VALUES (0, 'x'), (0, 'a'), (9, 'y')$$, 2, options =>
                               jsonb_build_object('start', kmeans_fit($$VALUES (0, 'x'), (9, 'y')$$, 2))))
WHERE level IS NOT NULL;
SELECT is(centroids_of(kmeans_fit($$VALUES (0, 'x'), (0, 'x'), (1, 'y')$$, 2, options => '{"start": [[1, "y"], [0, "x"]]}')),
          '{1} {0}', 'a start with levels sets the order');

-- Times, under any settings.
CREATE TABLE events (day, moment, instant, wait, price) AS
VALUES (date '2024-02-28', timestamp '2024-01-01 10:00', timestamptz '2024-01-01 00:00+02', interval '1 day', 10::money),
       ('2024-03-01', '2024-01-01 11:00', '2024-01-01 01:00+02', '1 day 3 hours', 11::money);
CREATE TABLE timed AS SELECT kmeans_fit('events', 1)::text AS model;
SELECT is(features, '{"day": "2024-02-29", "moment": "2024-01-01 10:30:00", "instant": "2023-12-31 22:30:00+00",
                      "wait": "1 day 01:30:00", "price": 10.5}', 'times are shown as times')
       || E'\n' || is(centroid[1], extract(epoch FROM date '2024-02-29')::float8, 'and held as seconds')
FROM timed, kmeans_centroids(model::kmeans_model);
CREATE TABLE shown AS SELECT c::text FROM (SELECT features, description FROM kmeans_centroids(kmeans_fit('events', 2))) c;
SET LOCAL DateStyle = 'German, DMY';
SET LOCAL TimeZone = 'Asia/Kathmandu';
SET LOCAL IntervalStyle = 'sql_standard';
SET LOCAL extra_float_digits = -10;
SELECT is(kmeans_fit('events', 1)::text, model, 'settings do not change a model') FROM timed;
SELECT results_eq($$SELECT c::text FROM (SELECT features, description FROM kmeans_centroids(kmeans_fit('events', 2))) c$$,
                  'TABLE shown', 'nor its centroids');
RESET ALL;
SELECT is(kmeans_predict(kmeans_fit('events', 2, '{day, wait}'), ROW('2024-03-01', '27 hours')), 2, 'literals are read as the model''s types');

-- Arrays among columns.
CREATE TABLE embedded AS SELECT id, b, CASE WHEN id > 20 THEN ARRAY[a, a % 7] END AS point, a > 50 AS high, NULL::real[] AS nothing FROM base;
SELECT is(kmeans_fit('embedded', 3, '{b, point, nothing, high}')::text,
          kmeans_fit('SELECT * FROM embedded ORDER BY id DESC', 3, '{b, point, high}')::text, 'NULL arrays may come first');
SELECT is(array_agg(feature || ' ' || scale), '{b standard, point[1] none, point[2] none}', 'an array column is used as given')
FROM kmeans_profile(kmeans_fit('embedded', 1, '{b, point}'));
SELECT is(features, '{"v": [2, 3.5], "x": 1}', 'and shown as an array')
FROM kmeans_centroids(kmeans_fit('SELECT ARRAY[2, i] AS v, 1 AS x FROM generate_series(3, 4) i', 1));
SELECT is(array_agg(centroid::text ORDER BY n), '{"{1}", "{1,1}"}', 'each group has its own length')
FROM (SELECT n, kmeans_agg(array_fill(1, ARRAY[n]), 1) AS model FROM generate_series(1, 2) n GROUP BY n) m, kmeans_centroids(model);

-- Matching a row to a model.
CREATE TABLE fitted AS SELECT kmeans_fit('base', 3, '{a, b}') AS model;
SELECT is(count(*), 300::bigint, 'by name, by position and as an array')
FROM fitted, (SELECT b AS "B", gen_random_uuid(), a FROM base) t
WHERE kmeans_predict(model, t) = kmeans_predict(model, ROW(a, "B")) AND kmeans_predict(model, t) = kmeans_predict(model, ARRAY[a, "B"]);
SELECT is(kmeans_predict(model, '{100, 0}'), kmeans_predict(model, ROW(100, 0)), 'an array literal') FROM fitted;
SELECT is(kmeans_predict(of_array::kmeans_model, ROW(100, NULL)), 3, 'a row for a model of arrays') FROM expected;
SELECT is(kmeans_predict(model_of('ARRAY[a, b]', '{"feature_names": ["x", "y"]}'), t), 3, 'names for an array')
FROM (SELECT 0 AS y, 100 AS x) t;
CREATE TABLE numbered AS SELECT a AS f1, b AS f2, id AS f3 FROM base;
CREATE TABLE permuted AS SELECT kmeans_fit('numbered', 3, '{f2, f1}') AS model;
SELECT is(count(*), 300::bigint, 'columns called f1, f2 and so on')
FROM permuted, (SELECT f1, f2, f3 FROM numbered) t WHERE kmeans_predict(model, t) = kmeans_predict(model, ARRAY[f2, f1]);
SELECT alike(error_of('SELECT kmeans_predict(model, t) FROM permuted, (SELECT f1, f2 FROM numbered) t'),
             '42702: the row could be matched to the model by name or by position%', 'unless that could mean two things');
SELECT is(kmeans_predict(model, ROW(NULL, NULL)), NULL, 'no features, no label') FROM fitted;

SELECT is(count(*), 300::bigint, 'kmeans_labels gives the very distance that kmeans_distance does, whatever a row lacks')
FROM (VALUES ($$SELECT i AS id, nullif(i % 7, 0) * exp(bell(i, 1)) AS a, bell(i, 2) AS b, noise(i, 3) AS c, nullif(chr(97 + i % 5), 'a') AS d,
                       i % 3 AS w FROM generate_series(1, 300) i$$)) v (source),
     kmeans_fit(source, 9, '{a, b, c, d}', '{"weight": "w"}') model, kmeans_labels(source, 'id', 9, '{a, b, c, d}', '{"weight": "w"}') l,
     LATERAL (SELECT nullif(i % 7, 0) * exp(bell(i, 1)) AS a, bell(i, 2) AS b, noise(i, 3) AS c, nullif(chr(97 + i % 5), 'a') AS d
              FROM int4(l.id::numeric) i) r
WHERE l.cluster = kmeans_predict(model, r) AND l.distance = kmeans_distance(model, r);

SELECT * FROM finish();
ROLLBACK;
