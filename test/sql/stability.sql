\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION verdicts(source text, k integer, max_k integer DEFAULT NULL, options jsonb DEFAULT '{}') RETURNS text[]
RETURN ARRAY(SELECT verdict FROM kmeans_stability(source, k, NULL, options, max_k) ORDER BY k, cluster);
CREATE FUNCTION gauss(i bigint, stream integer) RETURNS float8
RETURN sqrt(-2 * ln(noise(i, stream))) * cos(2 * pi() * noise(i, stream + 100));

CREATE TABLE blob AS SELECT i, gauss(i, 1) AS x, gauss(i, 2) AS y, gauss(i, 3) AS z FROM generate_series(1, 30000) i;
CREATE VIEW planted AS SELECT x + 9 * (i % 3) AS x, y + 9 * (i % 3 % 2) AS y FROM blob;

SELECT is(verdicts('SELECT * FROM planted LIMIT ' || n, 3), '{stable, stable, stable}', format('planted clusters in %s rows', n))
FROM unnest('{60, 900, 30000}'::int[]) n;
SELECT is(verdicts('SELECT x + 8 * (i % 2) AS x FROM blob WHERE i <= 2000', 2), '{stable, stable}', 'two on a line');
SELECT ok('stable' <> ALL (verdicts(format('SELECT %s FROM blob WHERE i <= %s', features, n), 2, 5, '{"resamples": 10}')),
          format('no stable cluster in %s rows of %s', n, shape))
FROM unnest('{100, 30000}'::int[]) n,
     (VALUES ('a round blob', 'x, y, z'), ('a long blob', 'x, x + 0.3 * y AS y'), ('a square', 'noise(i, 1) AS x, noise(i, 2) AS y')) v(shape, features);
SELECT ok(bool_and(jaccard > 0.9 AND noise_jaccard > 0.9 AND verdict = 'doubtful'), 'a long blob cuts firmly in two, and so does noise')
FROM kmeans_stability('SELECT x, x + 0.3 * y AS y FROM blob', 2);
SELECT ok(avg(jaccard) < 0.7 AND bool_or(verdict = 'dissolves'), 'a round blob does not, however many rows it has')
FROM kmeans_stability('blob', 3, '{x, y, z}');
SELECT is(verdicts('SELECT x + 9 * (i % 2) + 90 * (i <= 40)::int AS x, y FROM blob', 3, NULL, '{"scale": "none"}'),
          '{stable, stable, stable}', 'a small cluster of a large table');

-- A lone row is in 1 - 1/e of the resamples, and then always has a cluster to itself.
SELECT ok(size = 1 AND abs(jaccard - (1 - exp(-1))) < 0.05, 'a cluster of one row')
FROM kmeans_stability('SELECT x + 1000 * (i = 1)::int AS x FROM blob WHERE i <= 50', 2, NULL, '{"scale": "none", "resamples": 1000}')
WHERE cluster = 2;

SELECT results_eq($$SELECT k, cluster, size FROM kmeans_stability('planted', 4, NULL, '{"order_by": "y desc", "resamples": 1}', 5)$$,
                  $$SELECT k, cluster, size FROM generate_series(4, 5) k, kmeans_centroids(kmeans_fit('planted', k, NULL, '{"order_by": "y desc"}'))$$,
                  'the clusters are those of kmeans_fit');
CREATE TABLE mixed AS
SELECT nullif(round(x + 9 * (i % 2)), 0) AS x, 'plan ' || i % 2 AS plan, date '2026-01-01' + i % 7 AS day, 1 + i % 3 AS w FROM blob WHERE i <= 600;
SELECT results_eq($$SELECT * FROM kmeans_stability('mixed', 3, NULL, '{"weight": "w"}')$$,
                  $$SELECT * FROM kmeans_stability('SELECT * FROM mixed ORDER BY x DESC', 2, NULL, '{"weight": "w"}', 3) WHERE k = 3$$,
                  'neither the order of the rows nor the other k matter');
SELECT is(verdicts('SELECT round(x) AS x, round(y) AS y, count(*) AS n FROM planted GROUP BY 1, 2', 3, NULL, '{"weight": "n"}'),
          '{stable, stable, stable}', 'rows that stand for many');
SET LOCAL cluster.max_memory = '4MB';
SELECT results_eq($$SELECT size, verdict FROM kmeans_stability('SELECT x + j / 1e3 AS x, y FROM planted, generate_series(1, 8) j', 3)$$,
                  $$SELECT 80000::bigint, 'stable' FROM generate_series(1, 3)$$, 'past the memory limit');
RESET cluster.max_memory;

SELECT is(verdicts('SELECT x FROM blob WHERE false', 2), '{}', 'no rows');
SELECT is(ARRAY(SELECT k FROM kmeans_stability('SELECT i % 2 * 5.0 AS x FROM blob WHERE i <= 99', 1, max_k => 9)), '{1, 2, 2}',
          'it ends where the rows run out');
SELECT alike(error_of($$SELECT verdicts('planted', 3, 2)$$), '22023: max_k must not be below k%', 'max_k below k');
SELECT alike(error_of($$SELECT verdicts('planted', 201)$$), '54000: %at most 200%', 'too many clusters');
SELECT alike(error_of($$SELECT verdicts('planted', 2, NULL, '{"resamples": 0}')$$), '22023: %resamples%', 'no resamples');
SELECT alike(error_of($$SELECT verdicts('planted', 2, NULL, '{"start": "ward"}')$$), '22023: the option "start" cannot%', 'a start');

SELECT * FROM finish();
ROLLBACK;
