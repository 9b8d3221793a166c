\set ECHO none
\i test/prelude.sql
SET client_min_messages = warning;
SELECT no_plan();

CREATE TABLE t AS
SELECT i AS id, 10 * (i % 3) + bell(i, 1) AS x, 5 * (i % 3) + bell(i, 2) AS y, 'plan ' || i % 2 AS plan
FROM generate_series(1, 100) i;
CREATE TABLE m AS SELECT kmeans_fit('t', 3, '{x, y, plan}') AS model;

-- Each call with %L for its options.
CREATE TABLE calls (algorithm, call) AS VALUES
    ('kmeans', $$SELECT kmeans_fit('t', 3, '{x, y, plan}', %L)$$),
    ('kmeans', $$SELECT kmeans_labels('t', 'id', 3, NULL, %L)$$),
    ('kmeans', $$SELECT kmeans_steps('t', 3, '{x, y, plan}', %L)$$),
    ('kmeans', $$SELECT kmeans(r, 3, %L) OVER () FROM (SELECT x, y, plan FROM t) r$$),
    ('kmeans', $$SELECT kmeans_agg(r, 3, %L) FROM (SELECT x, y, plan FROM t) r$$),
    ('linkage', $$SELECT linkage_fit('t', 'id', NULL, %L)$$),
    ('linkage', $$SELECT linkage(r, 3, %L) OVER () FROM (SELECT x, y, plan FROM t) r$$),
    ('linkage', $$SELECT linkage_agg(x, r, %L) FROM (SELECT x, y, plan FROM t) r$$),
    ('pairs', $$SELECT linkage_pairs_agg('a'::text, 'b'::text, 1, %L)$$),
    ('silhouette', $$SELECT silhouette(r, plan, %L) OVER () FROM (SELECT x, y, plan FROM t) r$$);

-- "start": true stands for the model.
SELECT is(array_agg(DISTINCT coalesce(substring(error from '^22023: [a-z ]*option "(\w+)"'), error)),
          ARRAY[coalesce(refused, 'no error')], format('%s %s %s', algorithm, CASE WHEN refused IS NULL THEN 'takes' ELSE 'refuses' END, options))
FROM (VALUES
    ('kmeans', '{"method": "average"}'::jsonb, 'method'),
    ('kmeans', '{"method": "ward"}', 'method'),
    ('kmeans', '{"leaves": 10}', 'leaves'),
    ('kmeans', '{"start": "ward", "method": "single"}', 'method'),
    ('kmeans', '{"start": "ward", "method": "ward", "leaves": 10}', NULL),
    ('kmeans', '{"start": "ward", "effort": "best"}', 'effort'),
    ('kmeans', '{"start": true, "effort": "best"}', 'effort'),
    ('kmeans', '{"start": true, "scale": "none"}', 'scale'),
    ('kmeans', '{"start": true, "feature_weights": {"x": 9}}', 'feature_weights'),
    ('kmeans', '{"start": true, "missing": "flag"}', 'missing'),
    ('kmeans', '{"start": true, "metric": "cosine"}', 'metric'),
    ('kmeans', '{"start": true, "metric": "euclidean", "categorical": "plan", "seed": 1, "order_by": "y"}', NULL),
    ('kmeans', '{"feature_names": ["a", "b", "c"]}', 'feature_names'),
    ('kmeans', '{"feature_names": ["x", "y", "plan"]}', NULL),
    ('kmeans', '{"scale": {"plan": "log"}}', 'scale'),
    ('linkage', '{"start": true}', 'start'),
    ('linkage', '{"start": "random"}', 'start'),
    ('linkage', '{"order_by": "x desc"}', 'order_by'),
    ('linkage', '{"leaves": 10, "effort": "best"}', 'effort'),
    ('linkage', '{"seed": 1, "effort": "fast", "tolerance": 0, "method": "single"}', NULL),
    ('pairs', '{"scale": "standard"}', 'scale'),
    ('pairs', '{"metric": "cosine"}', 'metric'),
    ('pairs', '{"leaves": 1}', 'leaves'),
    ('pairs', '{"method": "single", "seed": 1}', NULL),
    ('silhouette', '{"start": true}', 'start'),
    ('silhouette', '{"start": "ward", "method": "single", "order_by": "x", "seed": 1}', NULL)
) cases (algorithm, options, refused)
JOIN calls USING (algorithm), m,
     error_of(format(call, CASE WHEN options @> '{"start": true}' THEN options || jsonb_build_object('start', model) ELSE options END)) error
GROUP BY algorithm, options, refused ORDER BY algorithm, options::text COLLATE "C";

SELECT alike(error_of(format($$SELECT kmeans_fit('t', 3, NULL, %L)$$, jsonb_build_object('start', model, key, 'x'))),
             format('22023: the option "%s" cannot be used here%%"x"%%', key), 'a model keeps its features despite ' || key)
FROM m, unnest('{exclude, categorical}'::text[]) key;
SELECT alike(error_of($$SELECT segment_table('t', 3, '{x, y}', key => 'id', options => '{"method": "average"}')$$),
             '22023: the option "method"%', 'segment_table refuses a method');

-- Only a near name is suggested.
SELECT is(substring(error_of(format($$SELECT kmeans_fit('t', 3, '{x}', '{"%s": 1}')$$, key)) from 'Perhaps you meant "(.*)"'),
          meant, format('the guess for "%s"', key))
FROM (VALUES ('min_sise', 'min_size'), ('n_init', NULL), ('k', NULL), ('distance', NULL), ('sede', 'seed'), ('Scale', 'scale'),
             ('max_iter', 'max_iterations'), ('tol', 'tolerance'), ('weights', 'weight'), ('orderby', 'order_by')) guesses (key, meant);
SELECT is(error_of($$SELECT kmeans_fit('t', 3, '{revenue}')$$), '42703: column "revenue" does not exist', 'no guess at a far column');

-- Few rows, and one feature, follow the start and the iterations too.
CREATE FUNCTION fit_of(columns text[], options jsonb) RETURNS kmeans_model
RETURN kmeans_fit('t', 3, columns, options || '{"scale": "none"}');

SELECT ok(bool_and(ARRAY(SELECT jsonb_array_elements_text(cluster -> 'centre')::float8) IN (SELECT (ARRAY[x, y])[:cardinality(columns)] FROM t)),
          'a random start with no iteration leaves the centres on rows: ' || columns::text)
FROM (VALUES ('{x, y}'::text[]), ('{x}')) v (columns),
     jsonb_array_elements(fit_of(columns, '{"start": "random", "max_iterations": 0}')::jsonb -> 'clusters') cluster
GROUP BY columns ORDER BY columns;
SELECT is((kmeans_summary(fit_of(columns, '{"max_iterations": 0}'))).iterations, 0, 'no iteration is made: ' || columns::text)
FROM (VALUES ('{x, y}'::text[]), ('{x}')) v (columns);
SELECT ok(bool_and(near((kmeans_summary(fit_of('{x, y}', options))).sse,
                        (SELECT sum(sse) FROM kmeans_steps('t', 3, '{x, y}', options || '{"scale": "none"}') GROUP BY iteration
                         ORDER BY iteration DESC LIMIT 1))), 'a random start runs the Lloyd iterations that kmeans_steps shows')
FROM generate_series(1, 10) seed, jsonb_build_object('start', 'random', 'seed', seed, 'max_iterations', 1) options;

-- Names in another case, at the limit of features.  The second row differs from the first in the last alone.
SELECT is((kmeans_summary(kmeans_agg(array_fill(0, ARRAY[15999]) || i, 1,
              (SELECT jsonb_build_object('feature_names', jsonb_agg('Name' || j ORDER BY j), 'feature_weights', jsonb_object_agg('nAME' || j, j))
               FROM generate_series(1, 16000) j)))).sse::numeric(9, 2), 8000.00, 'each of 16,000 weights finds its feature')
FROM generate_series(0, 1) i;

SELECT * FROM finish();
ROLLBACK;
