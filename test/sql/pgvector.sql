\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- pgvector is optional. Without it, expected/pgvector_1.out is the result.
SELECT count(*) = 0 AS is_absent FROM pg_available_extension_versions WHERE name = 'vector' AND string_to_array(version, '.')::int[] >= '{0,7}' \gset
CREATE TYPE pg_temp.vector AS (x int);
SELECT alike(error_of('SELECT kmeans_agg(ROW(ROW(1)::pg_temp.vector), 2)'), '42804:%', 'a type is not taken for pgvector''s by its name');
DROP TYPE pg_temp.vector;
\if :is_absent
SELECT skip('pgvector is not installed');
\else
CREATE EXTENSION vector;
CREATE TABLE documents AS
SELECT i AS id, i % 2 AS length, ARRAY(SELECT (noise(i, j) - (j % 3 = i % 3)::int) / CASE j WHEN 1 THEN 1e6 ELSE 1 END FROM generate_series(1, 700) j)::real[] AS numbers
FROM generate_series(1, 60) i;
SELECT is(kmeans_agg(numbers::vector, 3)::text, kmeans_agg(numbers, 3)::text, 'a vector is its array') FROM documents;
SELECT is(kmeans_agg(numbers::halfvec, 3)::text, kmeans_agg(numbers::halfvec::real[], 3)::text, 'and so is a halfvec') FROM documents;
CREATE TABLE stored AS SELECT id, length, numbers::vector(700) AS numbers FROM documents;
SELECT is(kmeans_fit('stored', 3, '{length, numbers}')::text, kmeans_fit('documents', 3, '{length, numbers}')::text, 'as a toasted column');
SELECT is(linkage_fit('stored', 'id')::text, linkage_fit('documents', 'id')::text, 'in linkage');
SELECT ok(bool_and(near(kmeans_distance(model, numbers), numbers <=> (SELECT numbers FROM stored WHERE id = 1), 1e-3)), 'the cosine distance is pgvector''s')
FROM stored, kmeans_fit('SELECT numbers FROM stored WHERE id = 1', 1, options => '{"metric": "cosine"}') model;
SELECT ok(bool_and(centroid::vector <-> mean < 1e-5 AND (features ->> 'numbers')::vector <-> mean < 1e-5 AND centroid::halfvec <-> mean::halfvec < 0.01),
          'a centroid casts to pgvector''s own mean')
FROM kmeans_fit('stored', 3, '{numbers}') model, kmeans_centroids(model),
     LATERAL (SELECT avg(numbers) AS mean FROM stored WHERE kmeans_predict(model, numbers) = cluster) own;
SELECT alike(error_of($$SELECT kmeans_agg(v::vector, 2) FROM (VALUES ('[1]'), ('[1,2]')) t(v)$$), '2202E:%', 'vectors of differing length');
\endif

SELECT * FROM finish();
ROLLBACK;
