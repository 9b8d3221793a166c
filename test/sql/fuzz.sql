\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- Mutates all that the extension parses, and uses whatever is accepted in every function.
-- For a long run: FUZZ_SEED=7 FUZZ_ROUNDS=20000 make test
\set seed 1
\set rounds 300
\getenv seed FUZZ_SEED
\getenv rounds FUZZ_ROUNDS
SELECT setseed(1.0 / :seed) AS seeded \gset
SET LOCAL client_min_messages = error;

CREATE TABLE outcomes (subject text, is_accepted boolean);
CREATE TABLE faults (subject text, input text, problem text);

CREATE FUNCTION pick(VARIADIC choices anycompatiblearray) RETURNS anycompatible LANGUAGE sql
AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';

-- Runs a statement on $1. An error that explains itself is fine. An internal one is a fault, as is any result but true.
CREATE FUNCTION attempt(subject text, statement text, input text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holds boolean;
BEGIN
    EXECUTE statement INTO holds USING input;
    IF holds IS NOT TRUE THEN
        INSERT INTO faults VALUES (subject, input, 'not true: ' || statement);
    END IF;
    RETURN true;
EXCEPTION WHEN OTHERS THEN
    IF SQLSTATE LIKE 'XX%' OR SQLSTATE = 'P0001' OR SQLSTATE = '42883' AND subject <> 'source' THEN
        INSERT INTO faults VALUES (subject, input, SQLERRM || ': ' || statement);
    END IF;
    RETURN false;
END
$$;

-- If the first statement accepts the input, the others get it too.
CREATE FUNCTION exercise(subject text, input text, VARIADIC statements text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_accepted boolean := attempt(subject, statements[1], input);
BEGIN
    INSERT INTO outcomes VALUES (subject, is_accepted);
    PERFORM attempt(subject, statement, input) FROM unnest(statements[2:]) statement WHERE is_accepted;
END
$$;

CREATE FUNCTION odd_value() RETURNS jsonb
RETURN pick('0', '1', '-1', '2', '3', '0.5', '7', '1e-320', '1e-200', '1e-30', '1e12', '1e30', '1e99', '-1e100', '1e125', '1e300', '1e999',
            '2147483647', '65535', 'null', 'true', 'false', '[]', '{}', '[0]', '[[1, 2]]', '""', '"x"', '"<&\u0001\""', '"spend"', '"plan"', '"day"',
            '"cosine"', '"manhattan"', '"category"', '"interval"', '"timestamptz"', '"log"', '"ward"', '"median"', '"best"',
            '"haversine"', '"flag"', '"sparse"', '"circular"', '"time"', '"place"', '"random"')::jsonb;

CREATE FUNCTION mutated(document jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    path text[];
    node jsonb;
BEGIN
    LOOP
        path := '{}';
        node := document;
        WHILE jsonb_typeof(node) IN ('object', 'array') AND node NOT IN ('[]', '{}') AND (path = '{}' OR random() < 0.93) LOOP
            path := path || CASE jsonb_typeof(node)
                WHEN 'array' THEN floor(random() * jsonb_array_length(node))::text
                ELSE (SELECT key FROM jsonb_object_keys(node) key ORDER BY random() ^ (1 + 4 * (key = 'clusters')::int) LIMIT 1) END;
            node := document #> path;
        END LOOP;
        document := CASE pick(1, 1, 1, 1, 1, 1, 2, 3)
            WHEN 1 THEN jsonb_set(document, path, odd_value())
            WHEN 2 THEN document #- path
            ELSE CASE WHEN path[cardinality(path)] ~ '^\d+$' THEN jsonb_insert(document, path, node) ELSE document END END;
        EXIT WHEN random() < 0.6;
    END LOOP;
    RETURN document;
END
$$;

CREATE FUNCTION garbled(original text) RETURNS text
RETURN overlay(original PLACING pick('', ';', '"', '''', '(', ')', '--', '/*', '*', '.', ' ', '$1', ',', '\', E'\n', ' INTO x ', ' FOR UPDATE', 'é')
               FROM 1 + floor(random() * (length(original) + 1))::int FOR pick(0, 0, 1, 5));

CREATE TABLE t AS
SELECT i AS id, CASE WHEN i % 7 > 0 THEN exp(2 * bell(i, 1)) END AS spend, date '2024-01-01' + i % 5 AS day,
       'p' || i % 3 AS plan, ARRAY[i % 2, noise(i, 2)] AS point, i % 3 AS w,
       time '22:00' + i * interval '7 minutes' AS hour, CASE WHEN i = 9 THEN -999 ELSE noise(i, 3) END AS typo,
       CASE WHEN i % 13 = 0 THEN i ELSE 0 END AS returns, point(i % 4, noise(i, 4)) AS spot
FROM generate_series(1, 40) i;

CREATE TABLE models AS
SELECT kmeans_fit('t', 3, columns::text[], options::jsonb)::jsonb AS model
FROM (VALUES ('{spend, day, plan, point}', '{}'), ('{spend, point}', '{"metric": "cosine"}'), ('{plan}', '{}'), ('{spend}', '{}'),
             ('{w, point, plan, spend}', '{"place": [["w", "spend"], ["point"]], "missing": "flag"}'),
             ('{hour, typo, returns, spot}', '{}'), ('{point}', '{"metric": "haversine"}'), ('{typo, plan, day}', '{"balanced": true}')) v(columns, options);

-- A row's memberships sum to 1 and start at its cluster. Its contributions are finite. With no cluster it has neither.
CREATE FUNCTION is_explained(model kmeans_model, features t) RETURNS boolean
RETURN (SELECT (array_agg(cluster))[1] IS NOT DISTINCT FROM kmeans_predict(model, features) AND near(coalesce(sum(membership), 1), 1)
        FROM kmeans_memberships(model, features))
   AND (SELECT coalesce(bool_and(abs(contribution) < 'infinity'), false) = (kmeans_predict(model, features) IS NOT NULL)
        FROM kmeans_explain(model, features));

CREATE TABLE model_uses AS SELECT ARRAY[
    'SELECT error_of(format(''SELECT %L::kmeans_model'', $1::kmeans_model)) = ''no error''',
    'SELECT $1::kmeans_model::text = $1::kmeans_model::jsonb::kmeans_model::text',
    'SELECT (count(*), sum(size)) = (min(s.k), min(s.n)) AND min(s.explained) BETWEEN 0 AND 1
     FROM kmeans_centroids($1::kmeans_model), kmeans_summary($1::kmeans_model) s',
    'SELECT count(DISTINCT cluster) = min(s.k) AND bool_and(importance BETWEEN 0 AND 1)
     FROM kmeans_profile($1::kmeans_model), kmeans_summary($1::kmeans_model) s',
    'SELECT count(*) = 0 FROM t, LATERAL (SELECT $1::kmeans_model) v (model), kmeans_predict(model, t) label
     WHERE kmeans_distance(model, t, label) IS DISTINCT FROM kmeans_distance(model, t)
        OR NOT (kmeans_distance(model, t) <= kmeans_distance(model, t, 1) OR $1 ~ ''"(prices|place)"'') OR kmeans_distance(model, t, 1) >= ''infinity''',
    'SELECT bool_and(coalesce((kmeans_outlier($1::kmeans_model, t)).score BETWEEN 0 AND 1e300, true)) FROM t WHERE id < 9',
    'SELECT bool_and(is_explained($1::kmeans_model, t)) FROM t WHERE id < 4',
    'SELECT error_of(format(''SELECT %L::kmeans_model'', kmeans_merge_agg(step))) = ''no error''
     FROM (SELECT kmeans_step_agg($1::kmeans_model, t, w) AS step FROM t GROUP BY plan) steps',
    'SELECT error_of(format(''SELECT %L::kmeans_model'', kmeans_fit(''t'', (kmeans_summary($1::kmeans_model)).k, NULL,
                                                                    jsonb_build_object(''start'', $1::jsonb)))) = ''no error''',
    'SELECT kmeans_plot($1::kmeans_model, ''t'') LIKE ''%</svg>%'''] AS statements;

SELECT count(exercise('model', mutated((SELECT model FROM models WHERE round > 0 ORDER BY random() LIMIT 1))::text, VARIADIC
    'SELECT jsonb_array_length($1::kmeans_model::jsonb -> ''clusters'') = jsonb_array_length($1::jsonb -> ''clusters'')'::text || statements)) AS ran
FROM model_uses, generate_series(1, 2 * :rounds) round \gset

-- A fit packs only large models, but input may be packed at any size. This lays out the doubles of a body, to be mutated as JSON.
CREATE FUNCTION unpacked_body(model jsonb, packing integer) RETURNS jsonb
RETURN (SELECT model - 'clusters' || jsonb_build_object('format', 2, 'k', k, 'packing', packing, 'cells', k * numbers, 'clusters',
            jsonb_path_query_array(model, '$.clusters[*].centre[*]')
            || (SELECT jsonb_agg(c -> key ORDER BY i, j) FROM jsonb_array_elements(model -> 'clusters') WITH ORDINALITY c (c, i),
                                                              unnest('{size, weight, sse, distance}'::text[]) WITH ORDINALITY keys (key, j))
            || to_jsonb(array_fill(1, ARRAY[3 * (k + numbers)]))
            || CASE packing WHEN 2 THEN jsonb_path_query_array(model, '$.clusters[*].present[*]') ELSE '[]' END
            || jsonb_path_query_array(model, '$.clusters[*].level_weights[*]'))
        FROM jsonb_array_length(model -> 'clusters') k, jsonb_array_length(model #> '{clusters, 0, mean}') numbers);
CREATE FUNCTION as_bytes(number jsonb) RETURNS bytea
RETURN float8send(CASE WHEN jsonb_typeof(number) <> 'number' THEN 'NaN' WHEN abs(number::numeric) > 1e308 THEN 'Infinity' ELSE number::float8 END);
CREATE FUNCTION packed(unpacked jsonb) RETURNS text
RETURN pick('{"body":"', '{"body": "') || translate(encode(
           coalesce((SELECT string_agg(as_bytes(number), '') FROM jsonb_path_query(unpacked, '$.clusters[*]') number), '')
           || substring(decode(repeat(md5(random()::text), 30), 'hex') FOR 3 * coalesce(substring(unpacked ->> 'cells' FROM '^\d\d?$')::int, 0)),
       'base64'), E'\n', '') || '",' || substr((unpacked - 'clusters' - 'cells')::text, 2);

SELECT count(exercise('packed model',
    packed(mutated((SELECT unpacked_body(model, 1 + round % 2) FROM models ORDER BY random() LIMIT 1))), VARIADIC
    'SELECT $1::kmeans_model::jsonb ? ''body'''::text || statements)) AS ran
FROM model_uses, generate_series(1, :rounds) round \gset

-- What a coordinator asks of a shard: format, kind, has a weight, seed, capacity, threshold, typical cost, buckets, leaders.
SELECT count(exercise('pass request', (
        SELECT string_agg(CASE WHEN random() < 0.9 THEN word ELSE pick(as_bytes(odd_value()), int8send(pick(-1, 0, 1, 2, 70000)), '') END, '')
        FROM unnest(ARRAY[int8send(2), int8send(pick(0, 1, 2)), int8send(0), int8send(round), int8send(pick(0, 1, 9)), float8send('Infinity'),
                          float8send(pick(0, 1)), int8send(pick(0, 1, 8)), pick(int8send(round), ''), int8send(0)]) word)::text,
    'SELECT length(kmeans_pass_agg(model, $1::bytea, spend, plan)) > 0 FROM t, kmeans_fit(''t'', 3, ''{spend, plan}'') model')) AS ran
FROM generate_series(1, :rounds / 3) round \gset

SELECT count(exercise('tree', mutated(tree)::text,
    'SELECT $1::linkage_tree::jsonb -> ''left'' = $1::jsonb -> ''left''',
    'SELECT $1::linkage_tree::text = $1::linkage_tree::jsonb::linkage_tree::text',
    'SELECT count(*) + 1 = max(size) AND max(size) = (SELECT count(DISTINCT leaf_order) FROM linkage_leaves($1::linkage_tree))
     FROM linkage_merges($1::linkage_tree)',
    'SELECT count(cluster) = jsonb_array_length($1::jsonb -> ''ids'') AND count(DISTINCT cluster) = max(cluster) AND max(cluster) <= 3
     FROM linkage_cut($1::linkage_tree, 3)',
    'SELECT max(cluster) > (SELECT count(*) FROM linkage_merges($1::linkage_tree) WHERE height > 1)
     FROM linkage_cut($1::linkage_tree, height => 1)',
    'SELECT count(*) <= 5 AND count(*) + coalesce(sum(substring(line FROM '' and (\d+) more'')::int), 0) = jsonb_array_length($1::jsonb -> ''ids'')
     FROM linkage_print($1::linkage_tree, 5) line',
    'SELECT linkage_plot($1::linkage_tree, 2, 5) LIKE ''%</svg>%''')) AS ran
FROM (SELECT unnest(ARRAY[linkage_agg(id, ROW(spend)), linkage_agg(id, point, '{"metric": "haversine", "method": "median"}')])::jsonb AS tree
      FROM t WHERE id < 10) built, generate_series(1, :rounds / 2) \gset

CREATE TABLE reported AS SELECT id, spend, day, plan, point, w FROM t;
SELECT count(*) AS k FROM segment_table('reported', 3, '{spend, day, plan, point}', key => 'id') \gset
SELECT run FROM segment_refresh('reported') \gset
SELECT count(exercise('report options', mutated(
        '{"title": "a", "rows": "b", "labels": {"spend": "c", "point": "d"}, "outcomes": ["day", "plan", "point", "w"], "value": "spend",
          "x": "point[1]", "y": "plan", "since": "2024-01-01"}')::text,
    'SELECT segment_report(''reported'', options => $1::jsonb) LIKE ''%</html>''')) AS ran
FROM generate_series(1, :rounds / 4) \gset

SELECT count(exercise('options', (mutated(pick(
        '{"min_size": 2, "max_size": 0.9}', '{"balanced": true, "min_size": 0.01, "weight": "w"}',
        '{"seed": 1, "effort": "fast", "max_iterations": 9, "tolerance": 0.1, "order_by": "spend desc", "weight": "w"}',
        '{"scale": {"spend": "log", "point": "auto"}, "feature_weights": {"plan": 2, "point[1]": 0, "day": 3}, "categorical": ["day"]}',
        '{"start": [[1, "2024-01-01", 0, 0], [2, 1e9, 1, 1], [3, 0, 0, 0]], "exclude": ["plan"], "scale": "none", "metric": "cosine"}',
        '{"place": [["point"]], "scale": {"point.lon": "auto"}, "feature_weights": {"point": 2}, "missing": "flag"}',
        '{"place": "point", "metric": "haversine", "exclude": ["spend", "day", "plan"], "start": [[0, 0], [1, 1], [-90, 360]]}',
        '{"start": "ward", "leaves": 9, "method": "average", "metric": "euclidean", "feature_weights": [1, 2, 3, 4, 5]}')::jsonb))::text,
    'SELECT error_of(format(''SELECT %L::kmeans_model'', kmeans_fit(''t'', 3, ''{spend, day, plan, point}'', $1::jsonb))) = ''no error''',
    'SELECT count(DISTINCT n) = 1 AND max(n) <= 40
     FROM (SELECT sum(size) AS n FROM kmeans_steps(''t'', 3, ''{spend, day, plan, point}'', $1::jsonb) GROUP BY iteration) steps',
    'SELECT bool_and(jaccard BETWEEN 0 AND 1 AND noise_jaccard BETWEEN 0 AND 1)
     FROM kmeans_stability(''t'', 2, ''{spend, day, plan, point}'', ''{"resamples": 2}'' || $1::jsonb)',
    'SELECT kmeans_elbow_plot(''t'', 4, ''{spend, day, plan, point}'', $1::jsonb) LIKE ''%</svg>%''',
    'SELECT count(*) = 40 FROM dbscan_labels(''t'', ''id'', 2, 3, ''{spend, day, plan, point}'', $1::jsonb)',
    'SELECT count(*) = 40 FROM hdbscan_labels(''t'', ''id'', 3, ''{spend, day, plan, point}'', $1::jsonb)',
    'SELECT count(*) = 40 FROM linkage_cut(linkage_fit(''t'', ''id'', ''{spend, day, plan, point}'', $1::jsonb), 3)',
    'SELECT count(*) = 40 AND count(*) FILTER (WHERE NOT abs(s) <= 1) = 0
     FROM (SELECT silhouette(r, w, $1::jsonb) OVER () AS s FROM (SELECT spend, day, plan, point, w FROM t) r) scored')) AS ran
FROM generate_series(1, :rounds) \gset

-- The options that only some calls take, which kmeans_fit would refuse.
SELECT count(exercise(subject, mutated(options::jsonb)::text, statement)) AS ran
FROM (VALUES
    ('elbow options', '{"min_k": 2, "min_size": 3, "max_size": 0.6, "start": "random", "missing": {"spend": "flag"}}',
     'SELECT count(*) FILTER (WHERE suggested) = 1 FROM kmeans_elbow(''t'', 4, ''{spend, hour, typo}'', $1::jsonb)'),
    ('stability options', '{"resamples": 3, "seed": 1, "order_by": "hour", "weight": "w", "missing": {"spend": "flag"}}',
     'SELECT bool_and(jaccard BETWEEN 0 AND 1) FROM kmeans_stability(''t'', 2, ''{spend, hour, spot}'', $1::jsonb)'),
    ('hdbscan options', '{"min_rows": 2, "metric": "manhattan", "weight": "w", "scale": {"typo": "auto"}, "feature_weights": {"plan": 2}}',
     'SELECT count(*) = 40 AND bool_and(outlier_score BETWEEN 0 AND 1) IS NOT FALSE FROM hdbscan_labels(''t'', ''id'', 3, ''{typo, hour, plan}'', $1::jsonb)'),
    ('linkage options', '{"method": "average", "leaves": 9, "metric": "manhattan", "weight": "w", "missing": "flag"}',
     'SELECT count(*) = 40 FROM linkage_cut(linkage_fit(''t'', ''id'', ''{spend, hour, plan}'', $1::jsonb), 3)'),
    ('window options', '{"feature_names": ["lat", "lon", "at"], "scale": {"at": "auto"}, "missing": {"lon": "flag"}, "seed": 1}',
     'SELECT count(*) = 40 FROM (SELECT dbscan(ROW(typo, spend, hour), 1, 2, $1::jsonb, w) OVER p, hdbscan(ROW(typo, spend, hour), 2, $1::jsonb, w) OVER p,
                                        kmeans(ROW(typo, spend, hour), 2, $1::jsonb || ''{"balanced": true}'', w) OVER p
                                 FROM t WINDOW p AS (PARTITION BY id % 2)) l WHERE (dbscan, hdbscan, kmeans)::text <> ''''')
) calls (subject, options, statement), generate_series(1, :rounds / 4) \gset

SELECT count(exercise('density arguments', mutated('[1, 3, 1]')::text,
    'SELECT count(*) = 40 FROM dbscan_labels(''t'', ''id'', ($1::jsonb ->> 0)::float8, ($1::jsonb ->> 1)::int, pick(''{point}'', ''{spend, plan}'')::text[])',
    'SELECT count(*) = 40 FROM dbscan_labels(''t'', ''id'', ($1::jsonb ->> 0)::float8, 3, ''{point}'', jsonb_build_object(''metric'', pick(''haversine'', ''cosine'')))',
    'SELECT coalesce(dbscan_radius(''t'', ($1::jsonb ->> 1)::int, ''{spend, plan}'') > 0, true)',
    'SELECT min(l) >= 0 IS NOT FALSE FROM (SELECT hdbscan(point, ($1::jsonb ->> 1)::int, weight => ($1::jsonb ->> 2)::float8) OVER () AS l FROM t) s')) AS ran
FROM generate_series(1, :rounds / 4) \gset

-- The rows of a source that have some value, as PostgreSQL itself reads them. It must accept any source that a fit did.
CREATE FUNCTION rows_in(source text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    total bigint := 0;
    found_row record;
BEGIN
    FOR found_row IN EXECUTE CASE WHEN source ~ 'SELECT|WITH|VALUES' THEN source ELSE 'TABLE ' || source END LOOP
        total := total + (NOT found_row IS NULL)::int;
    END LOOP;
    RETURN total;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END
$$;
SELECT count(exercise('source', garbled(pick('t', 'public."t"', 'SELECT spend, plan FROM t WHERE id > 3;', 'WITH a AS (TABLE t) TABLE a -- all',
                                             '(VALUES (1, ''a''), (2, ''b''))')),
    'SELECT coalesce((kmeans_summary(kmeans_fit($1, 2))).n, 0) = rows_in($1)',
    'SELECT count(*) FILTER (WHERE suggested) = least(rows_in($1), 1) FROM kmeans_elbow($1, 2)',
    'SELECT coalesce(kmeans_plot(kmeans_fit($1, 2), $1) LIKE ''%</svg>%'', rows_in($1) = 0)')) AS ran
FROM generate_series(1, :rounds) \gset

-- Tables of awkward values, on which the promises must still hold.
CREATE FUNCTION awkward_table() RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT id, x::float8, y::float8, c::text, w::float8, %L::jsonb AS options, %s AS k FROM (VALUES %s) v(id, x, y, c, w)',
                  pick('{}', '{"scale": "none"}', '{"scale": "log"}', '{"metric": "cosine", "exclude": "c"}', '{"exclude": ["y", "c"], "scale": "none"}',
                       '{"exclude": "c", "scale": "none"}', '{"start": "ward"}', '{"exclude": ["x", "y"]}', '{"place": ["x", "y"]}', '{"place": ["x", "y"], "exclude": "c"}',
                       '{"missing": "flag"}', '{"start": "random"}'),
                  pick(1, 2, 3, 5, 30),
                  string_agg(format('(%s, %L, %L, %L, %L)', id, pick(VARIADIC pool), pick(VARIADIC pool), pick('a', 'b', 'c', NULL), pick(VARIADIC weights)), ', '))
    FROM (SELECT ARRAY(SELECT pick('0', '1', '2', '-1', '0.1', '0.30000000000000004', '0.3', '1e-320', '1e-200', '1e-40', '1e9', '1000000001', '1e38',
                                   '1e100', '-1e100', NULL, random()::text) FROM generate_series(1, pick(2, 4, 30))) AS pool,
                 pick('{1}', '{1}', '{0,1,2}', '{1,1e-12,0.3}', '{1e-320,1,1e30}')::text[] AS weights OFFSET 0) pools,
         generate_series(1, pick(1, 3, 8, 25, 90)) id
$$;
CREATE FUNCTION keeps_promises(source text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    broken text;
BEGIN
    EXECUTE format($query$
        WITH rows AS (SELECT *, kmeans(ROW(x, y, c), k, options || '{"feature_names": ["x", "y", "c"]}', w) OVER () AS label FROM (%s) s),
        fits AS (SELECT kmeans_agg(ROW(x, y, c), k, options || '{"feature_names": ["x", "y", "c"]}', w) AS model,
                        kmeans_agg(ROW(x, y, c), k, options || '{"feature_names": ["x", "y", "c"]}', w ORDER BY id DESC) AS again FROM rows)
        SELECT CASE
            WHEN model::text <> again::text THEN 'the order matters'
            WHEN error_of(format('SELECT %%L::kmeans_model', model)) <> 'no error' THEN error_of(format('SELECT %%L::kmeans_model', model))
            WHEN EXISTS (SELECT FROM rows WHERE label IS DISTINCT FROM kmeans_predict(model, rows)) THEN 'labels disagree'
            WHEN EXISTS (SELECT FROM kmeans_centroids(model) WHERE size = 0 OR size <> (SELECT count(*) FROM rows WHERE label = cluster AND w > 0))
                THEN 'a wrong size'
            WHEN (SELECT s.k < least(s.n, (SELECT max(k) FROM rows)) AND s.sse > 0 FROM kmeans_summary(model) s) THEN 'too few clusters' END
        FROM fits WHERE model IS NOT NULL$query$, source) INTO broken;
    IF broken IS NOT NULL THEN
        RAISE '%', broken;
    END IF;
    RETURN true;
END
$$;
SELECT count(exercise('rows', awkward_table(),
    'SELECT keeps_promises($1)',
    'SELECT count(*) FILTER (WHERE is_core AND cluster = 0) = 0 AND count(DISTINCT nullif(cluster, 0)) = coalesce(max(cluster), 0)
     FROM dbscan_labels($1, ''id'', coalesce(dbscan_radius($1, 2, ''{x, y, c}'', ''{"weight": "w"}''), 1e-320), 2, ''{x, y, c}'', ''{"weight": "w"}'')',
    'SELECT count(*) FILTER (WHERE cluster IS NOT NULL AND (strength BETWEEN 0 AND 1 AND outlier_score BETWEEN 0 AND 1) IS NOT TRUE) = 0
            AND count(DISTINCT nullif(cluster, 0)) = coalesce(max(cluster), 0)
     FROM hdbscan_labels($1, ''id'', pick(2, 3, 5), ''{x, y, c}'', jsonb_build_object(''weight'', ''w'', ''scale'', pick(''auto'', ''none'')))',
    'SELECT count(*) FILTER (WHERE NOT (jaccard BETWEEN 0 AND 1 AND noise_jaccard BETWEEN 0 AND 1)) = 0
     FROM kmeans_stability($1, 1, ''{x, y, c}'', ''{"weight": "w", "resamples": 2}'', 3)',
    'SELECT count(*) FILTER (WHERE NOT (sse >= 0 AND sse < ''infinity'')) = 0 FROM kmeans_elbow($1, 5, ''{x, y, c}'', ''{"weight": "w"}'')',
    'SELECT count(*) FILTER (WHERE sse > before + 1e-12 * total) = 0
     FROM (SELECT sse, lag(sse) OVER (ORDER BY k) AS before, max(sse) OVER () AS total FROM kmeans_elbow($1, 5, ''{x, y, c}'')) sweep',
    'SELECT model IS NULL OR kmeans_plot(model, $1) !~* ''nan|infinity'' FROM kmeans_fit($1, 3, ''{x, y, c}'') model',
    'SELECT error_of(format(''SELECT %L::linkage_tree'', linkage_fit($1, ''id'', ''{x, y, c}'', jsonb_build_object(''weight'', ''w'', ''scale'', pick(''auto'', ''none''),
            ''method'', pick(''ward'', ''single'', ''complete'', ''average'', ''weighted'', ''centroid'', ''median''))))) = ''no error''')) AS ran
FROM generate_series(1, :rounds) \gset

-- Each row of a source matches one rule, and the rules count the labelled ones.
CREATE FUNCTION rules_hold(source text, label text, columns text[], options jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    matches text;
    counted bigint;
    holds boolean;
BEGIN
    SELECT string_agg(format('((%s) IS TRUE)::int', rule), ' + '), sum(n) INTO matches, counted FROM segment_rules(source, label, columns, options);
    EXECUTE format('SELECT bool_and(%s = 1) AND count(%I) >= %s FROM (%s) s', coalesce(matches, '1'), label, coalesce(counted, 0), source) INTO holds;
    RETURN holds;
END
$$;
SELECT count(exercise('labelled rows', awkward_table(),
    'SELECT rules_hold($1, pick(''c'', ''x''), ''{x, y, c}'', pick(''{}'', ''{"weight": "w"}'', ''{"categorical": "y"}'')::jsonb)',
    'SELECT count(*) FILTER (WHERE NOT (importance BETWEEN 0 AND 1 AND missing BETWEEN 0 AND 1)
                                OR (mean IS NULL) <> (median IS NULL) AND level IS NULL OR NOT stddev < ''infinity'') = 0
     FROM segment_profile($1, pick(''c'', ''x''), ''{x, y, c}'', pick(''{}'', ''{"weight": "w"}'')::jsonb)',
    'SELECT coalesce(segment_plot($1, ''c'', pick(NULL, ''x'', ''pc1''), pick(NULL, ''y'')) !~* ''nan|infinity'', true)')) AS ran
FROM generate_series(1, :rounds / 3) \gset

SELECT count(exercise('explaining options', mutated('{"max_rules": 4, "seed": 1, "weight": "w", "categorical": ["w"], "exclude": ["id", "spend"]}')::text,
    'SELECT rules_hold(''TABLE t'', ''plan'', NULL, $1::jsonb)',
    'SELECT count(DISTINCT label) BETWEEN 2 AND 3 FROM segment_profile(''t'', ''plan'', NULL, $1::jsonb - ''max_rules'')')) AS ran
FROM generate_series(1, :rounds / 3) \gset

-- Limits on rows are met exactly, and those on weights leave no cluster empty.
SELECT count(exercise('limited rows', awkward_table(),
    'SELECT coalesce(max(size) - min(size) <= 1, true) FROM kmeans_centroids(kmeans_fit($1, pick(2, 3), ''{x, y, c}'', ''{"balanced": true}''))',
    'SELECT coalesce(min(size) >= 2, true) FROM kmeans_centroids(kmeans_fit($1, 3, ''{x, y, c}'', ''{"min_size": 2, "weight": "w", "scale": "none"}''))',
    'SELECT coalesce(min(size) > 0, true)
     FROM kmeans_centroids(kmeans_fit($1, 3, ''{x, y, c}'', pick(''{"balanced": true}'', ''{"min_size": 0.2}'', ''{"max_size": 0.4}'')::jsonb || ''{"weight": "w"}'')::text::kmeans_model)'))
    AS ran
FROM generate_series(1, :rounds / 3) \gset

-- Runs the statements, of which the last gives the result, and takes back all that they did.
CREATE FUNCTION undone(VARIADIC statements text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holds boolean;
BEGIN
    FOR i IN 1..cardinality(statements) - 1 LOOP
        EXECUTE statements[i];
    END LOOP;
    EXECUTE statements[cardinality(statements)] INTO holds;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN holds;
END
$$;

-- A table of awkward values is segmented, and then gets others. Its side tables must describe its column.
SELECT count(exercise('segmented rows', awkward_table(), format('SELECT undone(VARIADIC format(%L, $1)::text || %L::text[])',
    'CREATE TABLE drawn AS %s', ARRAY[
    'CREATE TABLE s AS SELECT id, x, y, c, w FROM drawn',
    format('SELECT segment_table(''s'', least(k, 5), ''{x, y, c}'', key => ''id'', options => options || %L) FROM (TABLE drawn LIMIT 1) first',
           pick('{}', '{"weight": "w"}', '{"balanced": true}', '{"min_size": 0.1, "weight": "w"}')),
    format('SELECT segment_trigger(''s'', enabled => %L)', pick(true, false)),
    format('MERGE INTO s USING (%s) n ON s.id = n.id WHEN MATCHED AND n.id %% 5 = 0 THEN DELETE WHEN MATCHED AND n.id %% 2 = 0
            THEN UPDATE SET x = n.x, c = n.c WHEN NOT MATCHED THEN INSERT VALUES (n.id, n.x, n.y, n.c, n.w)', awkward_table()),
    format('SELECT segment_refresh(''s'', refit => %L, force => true)', pick(true, false)),
    'SELECT NOT EXISTS (SELECT FROM segment_history(''s'') h WHERE run = 2 AND size <> (SELECT count(*) FROM s WHERE s.segment = h.segment))
            AND (SELECT coalesce(sum(n), 0) FROM segment_flow(''s'') WHERE to_segment IS NOT NULL) = (SELECT count(segment) FROM s)
            AND segment_report(''s'', options => ''{"outcomes": ["c", "x"], "value": "y"}'') !~ ''\m(NaN|nan|Infinity|inf)\M''']))) AS ran
FROM generate_series(1, :rounds / 5) \gset

-- The owner of a segmentation can edit its side tables, or restore a part of them.
CREATE VIEW reported_source AS SELECT id, spend, day, plan, point FROM t;
CREATE FUNCTION odd_edit() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    side text := 'reported_segment_' || pick('definition', 'definition', 'definition', 'members', 'runs', 'centroids', 'moves');
    field text := (SELECT attname FROM pg_attribute WHERE attrelid = side::regclass AND attnum > 0 ORDER BY random() LIMIT 1);
    was jsonb;
BEGIN
    EXECUTE format('SELECT to_jsonb(%I) FROM %I LIMIT 1', field, side) INTO was;
    RETURN format('UPDATE %1$I SET %2$I = (jsonb_populate_record(NULL::%1$I, %3$L)).%2$I WHERE ctid = (SELECT %4$s(ctid) FROM %1$I)', side, field,
                  jsonb_build_object(field, CASE WHEN was ? 'clusters' AND random() < 0.5 THEN (SELECT model FROM models ORDER BY random() LIMIT 1)
                                                 WHEN jsonb_typeof(was) IN ('array', 'object') AND random() < 0.8 THEN mutated(was)
                                                 ELSE pick('null', odd_value()) END), pick('min', 'max'));
END
$$;
UPDATE reported SET spend = 9 * spend, plan = 'p0' WHERE id % 4 = 0;
SELECT run FROM segment_refresh('reported') \gset
UPDATE reported SET spend = 9 * spend, day = day + 3 WHERE id % 4 = 1;
SELECT count(exercise('side tables', odd_edit(), VARIADIC 'SELECT undone($1, ''SELECT true'')'::text || ARRAY(
    SELECT format('SELECT undone($1, %L)', format('SELECT count(c) >= 0 FROM %s c', call)) FROM unnest(ARRAY[
        'segment_refresh(''reported'')', 'segment_status()', 'segment_history(''reported'')', 'segment_flow(''reported'')',
        'segment_flow(''reported'', since => ''-infinity'', until => ''infinity'')', 'segment_model(''reported'', run => 2)',
        'segment_report(''reported'')', 'segment_set_source(''reported'', ''reported_source'')', 'segment_trigger(''reported'')',
        'segment_table(''reported'', 3, ''{spend, day, plan, point}'', key => ''id'')', 'segment_drop(''reported'')']) call))) AS ran
FROM generate_series(1, :rounds / 6) \gset

SELECT ok(avg(is_accepted::int) > 0.05, subject || ': enough is accepted to be put to use') FROM outcomes GROUP BY subject ORDER BY subject;
SELECT is_empty('SELECT DISTINCT ON (problem) problem, input FROM faults ORDER BY problem, length(input)', 'no fault');

SELECT * FROM finish();
ROLLBACK;
