\set ECHO none
\i test/prelude.sql
SET client_min_messages = warning;
SELECT no_plan();

CREATE TABLE t AS
SELECT i AS id, 'C' || i AS code, noise(i, 1) AS spend, i % 7 AS visits, 'plan ' || i % 3 AS plan,
       CASE WHEN i % 50 = 0 THEN ' ' ELSE (i % 90 * 1.5)::text END AS "Total Charges",
       CASE WHEN i % 50 = 0 THEN 'n/a' ELSE (i % 30)::text END AS age, gen_random_uuid() AS token, 1 AS "ab", 2 AS "aB"
FROM generate_series(1, 200) i;
CREATE TABLE m AS SELECT kmeans_fit('t', 2, '{spend, plan}') AS model;

SELECT alike(error_of(statement), error, name)
FROM (VALUES
    ('k of 0', 'SELECT kmeans(spend, 0) OVER () FROM t', '22023: k must be at least 1, not 0'),
    ('k of NULL', 'SELECT kmeans_agg(spend, NULL) FROM t', '22023: k must be at least 1, not NULL'),
    ('k of NULL for a source', $$SELECT kmeans_fit('t', NULL)$$, '22023: k must be%'),
    ('a NULL source', 'SELECT kmeans_fit(NULL, 2)', '22004: source must not be NULL'),
    ('k varies in a group', 'SELECT kmeans_agg(spend, id) FROM t', '22023: k must be the same%'),
    ('k varies in a window', 'SELECT kmeans(spend, id) OVER () FROM t', '22023: k must be the same%'),
    ('options vary in a group', $$SELECT kmeans_agg(spend, 2, jsonb_build_object('seed', id)) FROM t$$, '22023: options must be the same%'),
    ('options vary in a window', $$SELECT kmeans(spend, 2, jsonb_build_object('seed', id)) OVER () FROM t$$, '22023: options must be the same%'),
    ('infinity', $$SELECT kmeans_agg(ARRAY[1, 'infinity'::numeric], 2)$$, '22003: feature "f1" has an infinite value%'),
    ('an infinite numeric', $$SELECT kmeans_fit('SELECT numeric ''-infinity'' AS debt', 2)$$, '22003: feature "debt" has an infinite value%'),
    ('differing lengths', 'SELECT kmeans_agg(array_fill(1, ARRAY[id]), 2) FROM t', '2202E: arrays differ in length: expected 1 features, not 2%'),
    ('an empty array', $$SELECT kmeans_agg('{}'::int[], 2)$$, '2202E: an array of features is empty%'),
    ('two dimensions', 'SELECT kmeans_agg(ARRAY[[1], [2]], 2)', '2202E: an array of features must have one dimension%'),
    ('a negative weight', 'SELECT kmeans(spend, 2, weight => -1) OVER () FROM t', '22023: a row has the negative weight -1%'),
    ('an infinite weight', $$SELECT kmeans_agg(spend, 2, '{}', 'infinity') FROM t$$, '22003: a row has the weight%'),
    ('a weight of text', $$SELECT kmeans_fit('t', 2, '{spend}', '{"weight": "plan"}')$$, '42804: weight column "plan" has type text%'),
    ('an unsupported type', $$SELECT kmeans_fit('t', 2, '{token}')$$, '42804: column "token" has type uuid%"exclude"%'),
    ('an array of text', 'SELECT kmeans_agg(ARRAY[plan], 2) FROM t', '42804: column "f1" has type text[]%'),
    ('a nested row', 'SELECT kmeans_agg(ROW(ROW(1)), 2)', '42804: column "f1" has type record%'),
    ('rows of two types', $$SELECT kmeans_agg(CASE WHEN id > 1 THEN ROW(1, 2) ELSE ROW(plan) END, 2) FROM t$$, '42804: the features have different types%'),
    ('a misspelt column', $$SELECT kmeans_fit('t', 2, '{spned}')$$, '42703: column "spned" does not exist | Perhaps you meant "spend".'),
    ('an ambiguous column', $$SELECT kmeans_fit('t', 2, '{AB}')$$, '42702: column name "AB" is ambiguous%'),
    ('two columns of one name', $$SELECT kmeans_fit('SELECT 1 AS x, 2 AS x', 2)$$, '42702:%'),
    ('a column twice', $$SELECT kmeans_fit('t', 2, '{spend, SPEND}')$$, '42701: column "spend" is listed more than once%'),
    ('a NULL column', $$SELECT kmeans_fit('t', 2, '{NULL}')$$, '22004:%'),
    ('no column', $$SELECT kmeans_fit('t', 2, '{}')$$, '22023: there are no features%'),
    ('a name for an unnamed row', $$SELECT kmeans_agg(ROW(spend), 2, '{"order_by": "spend"}') FROM t$$, '42703:%"feature_names"%'),
    ('an absent column', 'SELECT kmeans_predict(model, r) FROM m, (SELECT 1 AS spend) r', '42703: column "plan", which the model needs%'),
    ('too few features', 'SELECT kmeans_predict(model, 1) FROM m', '22023: the model has 2 features, but was given 1%'),
    ('swapped features', 'SELECT kmeans_predict(model, ROW(plan, spend)) FROM m, t', '42804: column "f1" has type text, but the model''s feature "spend"%'),
    ('no such cluster', $$SELECT kmeans_distance(model, ROW(1, 'x'), 3) FROM m$$, '22023: the model has no cluster 3%'),
    ('a distance that overflows', $$SELECT kmeans_predict(kmeans_agg(ROW(spend * 1e-200), 2, '{"scale": "standard"}'), 1e90) FROM t$$, '22003: a row is too far%'),
    ('too many features', 'SELECT kmeans_agg(array_fill(1, ARRAY[16001]), 2)', '54000: there are more than 16000 features%'),
    ('too many clusters', 'SELECT kmeans_agg(i, 65536) FROM generate_series(1, 70000) i', '54000: k can be at most 65535'),
    ('too large a model', 'SELECT kmeans_agg(array_fill(i, ARRAY[16000]), 2098) FROM generate_series(1, 2098) i', '54000: a model of 2098 clusters%'),
    ('a name for two elements', $$SELECT kmeans_agg(ARRAY[1, 2], 2, '{"feature_names": ["a", "a"]}')$$, '42702: column name "a" is ambiguous%'),
    ('too many levels', $$SELECT kmeans_agg(ROW(i), 2, '{"categorical": "f1"}') FROM generate_series(1, 10001) i$$, '54000: category "f1" has more than 10000 levels%'),
    ('free text', $$SELECT kmeans_agg(repeat(id::text, 1000000), 2) FROM t$$, '54000: the levels of the categories are longer%')
) cases(name, statement, error);

SELECT alike(error_of(format($$SELECT kmeans_fit('t', 2, '{spend, plan}', %L)$$, options)), error, 'options ' || options)
FROM (VALUES
    ('[]', '22023: invalid options: expected an object'),
    ('{"sede": 1}', '22023: unknown option "sede" | Perhaps you meant "seed".'),
    ('{"seed": 1.5}', '22023: invalid options: "seed" must hold an integer%'),
    ('{"effort": "max"}', '22023: invalid options: "effort" must hold "normal", "fast" or "best"'),
    ('{"max_iterations": -1}', '22023:%"max_iterations"%'),
    ('{"tolerance": "0"}', '22023:%"tolerance" must hold a number%'),
    ('{"scale": {"spnd": "log"}}', '42703: there is no feature named "spnd" | Perhaps you meant "spend".'),
    ('{"feature_weights": [1]}', '22023: "feature_weights" has 1 entries for 2 features'),
    ('{"feature_weights": {"spend": -1}}', '22023:%"feature_weights" must hold a number from 0%'),
    ('{"exclude": ["pln"]}', '42703:%Perhaps you meant "plan".'),
    ('{"order_by": "spent desc"}', '42703:%Perhaps you meant "spend".'),
    ('{"metric": "manhattan"}', '22023: k-means cannot use the manhattan metric%'),
    ('{"metric": "cosine"}', '22023: column "plan" is a category%'),
    ('{"start": [[1]]}', '22023: "start" has 1 centroids, but k is 2%'),
    ('{"start": [[1, 2, 3], [1]]}', '22023:%"start" must hold centroids of 2 features, not 3'),
    ('{"start": {"format": 1}}', '22023: invalid model in "start":%'),
    ('{"seed": null, "method": null}', 'no error')
) cases(options, error);

-- Mistakes, and that their hints work when pasted.
CREATE FUNCTION fit_error(columns text, options text DEFAULT '{}') RETURNS text
RETURN error_of(format('SELECT kmeans_fit(%L, 2, NULL, %L)', 'SELECT ' || columns || ' FROM t', options));

SELECT alike(fit_error('id, spend'), '22023: column "id" looks like an id%', 'an integer id');
SELECT alike(error_of('SELECT kmeans(r, 2) OVER () FROM (SELECT id, spend FROM t) r'), '22023: column "id" looks like an id%', 'through an alias');
SELECT is(error_of($$SELECT kmeans_fit('t', 2, '{id}'), kmeans_agg(ROW(id), 2) FROM t$$), 'no error', 'but not when it is named');
SELECT is(error_of($$SELECT kmeans_fit('SELECT id, code FROM t LIMIT 99', 2)$$), 'no error', 'nor below 100 rows');
SELECT alike(fit_error('code, spend'), '22023: column "code" looks like an id | It has 200 different values in 200 rows.%', 'a text id');
SELECT alike(error_of($$SELECT kmeans_agg('C' || i, 2) FROM generate_series(1, 20000) i$$), '22023: column "f1" looks like an id%', 'in a large table');
SELECT is(substring(error from 'options ''(.*)'''), '{"seed": 3, "exclude": ["token", "id", "code"]}', 'the hint has all that is needed')
       || E'\n' || is(fit_error('id, code, token, spend', substring(error from 'options ''(.*)''')), 'no error', 'and it works')
FROM fit_error('id, code, token, spend', '{"seed": 3, "exclude": ["token"]}') error;
SELECT alike(error, '42804: column "%" holds numbers stored as text | As a category it would have % levels.%', name || ' holds numbers')
       || E'\n' || is(fit_error(substring(error from 'Use (.*) instead')), 'no error', 'its hint works')
       || E'\n' || is(fit_error(quote_ident(name), jsonb_build_object('categorical', name)::text), 'no error', 'and so does listing it')
FROM unnest('{Total Charges, age}'::text[]) name, fit_error(quote_ident(name)) error;
SELECT is(error_of($$SELECT kmeans_fit('t', 2, NULL, jsonb_build_object('start', kmeans_fit('SELECT code FROM t LIMIT 50', 2)))$$),
          'no error', 'a fit from a model refuses nothing');

-- Memory and time.
SET LOCAL cluster.max_memory = '1MB';
SELECT alike(error_of(statement), '53400: clustering needs more memory than cluster.max_memory allows | It needs % _B, and the limit is 1024 kB. | Raise%', name)
FROM (VALUES ('a window past the limit', 'SELECT kmeans(ARRAY[i, i], 2) OVER () FROM generate_series(1, 100000) i'),
             ('an aggregate past the limit', 'SELECT kmeans_agg(ARRAY[i, i], 2) FROM generate_series(1, 100000) i')) cases(name, statement);
SET LOCAL enable_sort = off;
SELECT alike(error_of($$SELECT kmeans_agg(ROW(i, repeat('x', 1000) || i), 2) FROM generate_series(1, 2000) i GROUP BY i % 20$$), '53400: %',
             'the levels of all the groups count towards the limit');
RESET enable_sort;
SELECT alike(error_of($$SELECT kmeans_fit('SELECT i, sin(i) FROM generate_series(1, 100000) i', 100)$$), '53400: %',
             'a limit that holds too small a sample is refused');
SET LOCAL enable_hashagg = off;
SELECT is(count(model), 100::bigint, 'groups that come one by one do not add up')
FROM (SELECT kmeans_agg(ARRAY[i, i], 2) AS model FROM generate_series(1, 100000) i GROUP BY i % 100) groups;

-- A superuser's ceiling holds for other roles, whatever they ask for.
CREATE ROLE regress_analyst;
SET LOCAL cluster.memory_ceiling = '1MB';
SET LOCAL cluster.max_memory = '2000GB';
\set large 'SELECT kmeans_agg(ARRAY[i, i % 7], 2) FROM generate_series(1, 100000) i'
SELECT is(error_of(:'large'), 'no error', 'a superuser has no ceiling');
SET ROLE regress_analyst;
SELECT alike(error_of(:'large'), '53400:%the limit is 1024 kB. | Ask a superuser to raise cluster.memory_ceiling.%', 'another role does');
SELECT alike(error_of(format('SET cluster.%s_ceiling = 0', name)), '42501:%', 'and cannot lift it: ' || name) FROM unnest('{memory, threads}'::text[]) name;
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
