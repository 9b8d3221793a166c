\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- The planner passes the parts of ROW(...) and ARRAY[...] as arguments. Nothing else may change.
CREATE TABLE t AS
SELECT i AS id, CASE WHEN i % 7 > 0 THEN bell(i, 1) END AS a, CASE WHEN i % 5 > 0 THEN 9 * bell(i, 2) END AS b
FROM generate_series(1, 400) i;
CREATE TABLE models AS SELECT kmeans_fit('t', 4, '{a, b}', '{"scale": "none"}') AS m;
ANALYZE t, models;

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT json) ' || query INTO plan;
    RETURN substring(plan FROM '\w*kmeans_predict\w*');
END
$$;

-- The nearest of the model's centroids, by plain SQL.
CREATE TABLE naive AS
SELECT t.*, (SELECT cluster FROM kmeans_centroids(m) WHERE coalesce(a, b) IS NOT NULL
             ORDER BY coalesce((a - centroid[1]) ^ 2, 0) + coalesce((b - centroid[2]) ^ 2, 0) LIMIT 1) AS nearest
FROM t, models;
SELECT is(count(*) FILTER (WHERE nearest IS NULL), 11::bigint, 'every 35th row has no feature') FROM naive;

CREATE TABLE calls (features text, planned text);
INSERT INTO calls VALUES
    ('ROW(a, b)', '_kmeans_predict_row'),
    ('ROW(a::numeric, b::real)', '_kmeans_predict_row'),
    ('ARRAY[a, b]', '_kmeans_predict_array'),
    ('ARRAY[a::numeric, b::numeric]', 'kmeans_predict'),
    ('s', 'kmeans_predict');
CREATE VIEW queries AS
SELECT *, format('SELECT count(*) FROM (SELECT b, nearest, a FROM naive) s, models
                  WHERE kmeans_predict(m, %s) IS DISTINCT FROM nearest', features) AS query FROM calls;
SELECT is(plan_of(query), planned, features || ' is planned as ' || planned) FROM queries;
SELECT results_eq(query, ARRAY[0::bigint], features || ' gives the nearest centroid') FROM queries;

-- The total's row has NULL for what is grouped, although its parts still hold some row's values.
SELECT m AS literal FROM models \gset
CREATE FUNCTION pair(a float8, b float8) RETURNS float8[] IMMUTABLE RETURN ARRAY[a, b];
SELECT results_eq(
    format('SELECT kmeans_predict(%L, %s) FROM naive WHERE id = 1 GROUP BY ROLLUP (%2$s) ORDER BY 1', :'literal', features),
    'SELECT nearest FROM naive WHERE id = 1 UNION ALL SELECT NULL', 'the total over ' || features || ' has no label')
FROM unnest(ARRAY['ARRAY[a, b]', 'ROW(a, b)', 'pair(a, b)']) features;
SELECT is(plan_of('SELECT kmeans_predict(m, ARRAY[a, b]) FROM t, models GROUP BY 1'), '_kmeans_predict_array',
          'grouping by the label still passes arguments');

SELECT is(count(kmeans_predict(nullif(m::text, m::text)::kmeans_model, ARRAY[a, b])), 0::bigint, 'no model gives no label') FROM t, models;
SELECT alike(error_of('SELECT kmeans_predict(m, ARRAY[a, b, a]) FROM t, models'), '2202E: arrays differ in length: expected 2 features, not 3%', 'a long array is refused');
SELECT alike(error_of('SELECT kmeans_predict(m, ARRAY[a, 1e200 * b]) FROM t, models'), '22003: %out of range%', 'and a huge value');
SELECT alike(error_of($$SELECT _kmeans_predict_array(m, a, 'x'::text) FROM t, models$$), '42804: each feature must be%', 'the helper checks its types');

CREATE INDEX by_label ON t (kmeans_predict(:'literal', ARRAY[a, b]));
SET enable_seqscan = off;
SELECT is(count(*), (SELECT count(*) FROM naive WHERE nearest = 2), 'an index on the call holds the labels')
FROM t WHERE kmeans_predict(:'literal', ARRAY[a, b]) = 2;
SELECT is(pg_stat_get_xact_numscans('by_label'::regclass), 1::bigint, 'and is used');
RESET enable_seqscan;

-- Labelling a long vector costs more than passing its label from a parallel worker.
CREATE TABLE vectors (short real[], long real[], toasted real[]) WITH (parallel_workers = 1);
ALTER TABLE vectors ALTER toasted SET STORAGE EXTERNAL;
INSERT INTO vectors SELECT array_fill(i, '{3}'), array_fill(i, '{300}'), array_fill(i, '{600}') FROM generate_series(1, 500) i;
ANALYZE vectors;
CREATE FUNCTION is_parallel(call text) RETURNS boolean LANGUAGE plpgsql SET parallel_setup_cost = 0 AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT json) SELECT %s FROM vectors', call) INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Node Type' = 'Gather';
END
$$;
SELECT is(is_parallel(format('%s((TABLE models), %s)', function, features)), features <> 'short',
          format('%s is parallel for long vectors alone: %s', function, features))
FROM unnest('{kmeans_predict, kmeans_distance}'::text[]) function, unnest('{short, long, toasted}'::text[]) features;
SELECT is(is_parallel(format('kmeans_predict(%L, toasted)', kmeans_agg(toasted, k))), k = 2, 'but a large model is not copied into the plan of a worker: k = ' || k)
FROM vectors, unnest('{2, 60}'::int[]) k GROUP BY k ORDER BY k;

CREATE ROLE regress_cluster_reader;
GRANT SELECT ON t, models TO regress_cluster_reader;
REVOKE EXECUTE ON FUNCTION _kmeans_predict_array FROM PUBLIC;
SET ROLE regress_cluster_reader;
SELECT is(error_of('SELECT kmeans_predict(m, ARRAY[a, b]) FROM t, models'), 'no error', 'the right to call kmeans_predict is enough');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION kmeans_predict FROM PUBLIC;
SET ROLE regress_cluster_reader;
SELECT alike(error_of('SELECT kmeans_predict(m, ROW(a, b)) FROM t, models'), '42501: %', 'and is needed');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
