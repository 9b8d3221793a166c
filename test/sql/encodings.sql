\set ECHO none
\set home :DBNAME
SET client_min_messages = warning;
DROP DATABASE IF EXISTS regress_cluster_win1252;
DROP DATABASE IF EXISTS regress_cluster_sql_ascii;
CREATE DATABASE regress_cluster_win1252 TEMPLATE template0 ENCODING 'WIN1252' LOCALE_PROVIDER libc LOCALE 'C';
CREATE DATABASE regress_cluster_sql_ascii TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE_PROVIDER libc LOCALE 'C';

-- By their bytes, € comes before é here, and after it in UTF-8.
\c regress_cluster_win1252
SET client_encoding = 'UTF8';
CREATE EXTENSION cluster;
SELECT kmeans_agg(level, 2) AS model FROM unnest('{€, €, é}'::text[]) level \gset

\c regress_cluster_sql_ascii
CREATE EXTENSION cluster;
CREATE TABLE t AS
SELECT sin(i) AS x, convert_from(CASE WHEN i % 4 = 0 THEN '\xe9' ELSE '\xff' END::bytea, 'SQL_ASCII') AS level
FROM generate_series(1, 20000) i;
SET cluster.max_memory = '512kB';
SELECT array_agg(size) AS sizes FROM kmeans_centroids(kmeans_fit('t', 2, NULL, '{"feature_weights": {"x": 0}}')) \gset

\c :home
SET client_encoding = 'UTF8';
DROP DATABASE regress_cluster_win1252;
DROP DATABASE regress_cluster_sql_ascii;

\i test/prelude.sql
SELECT no_plan();

SELECT is(ARRAY[kmeans_predict(:'model', '€'), kmeans_predict(:'model', 'é')], '{1, 2}', 'a model from another encoding');
SELECT results_eq(format($$SELECT features ->> 'f1', size FROM kmeans_centroids(
                               (SELECT kmeans_agg(level, 2, jsonb_build_object('start', %L::jsonb, 'max_iterations', 0))
                                FROM unnest('{é, é, é, €}'::text[]) level))$$, :'model'),
                  $$VALUES ('€', 1::bigint), ('é', 3)$$, 'keeps its numbers as a start');
SELECT bag_eq(format('SELECT unnest(%L::int[])', :'sizes'), 'VALUES (5000), (15000)', 'passes over levels that are not UTF-8');

SELECT * FROM finish();
ROLLBACK;
