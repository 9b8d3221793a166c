\set ECHO none
\i test/prelude.sql
SELECT no_plan();
SET LOCAL client_min_messages = warning;

-- Ties, duplicates, a category, missing values and weights.
CREATE TABLE t AS
SELECT i AS id, i % 3 AS region, round(bell(i, 1) + 5 * (i % 4)) AS x, nullif(round(2 * bell(i, 2)), 3) AS y,
       nullif('plan ' || floor(20 * noise(i, 3) ^ 2), 'plan 5') AS plan, floor(4 * noise(i, 4)) AS w
FROM generate_series(1, 3000) i;
INSERT INTO t (id, region, w) VALUES (0, 0, 1);
INSERT INTO t VALUES (-1, 0, 2, 1, 'only at weight 0', 0);
CREATE TYPE mixed AS (x float8, y float8, plan text, w float8);
CREATE VIEW features AS SELECT id, ROW(x, y, plan, w)::mixed AS r FROM t;
CREATE TABLE methods AS
SELECT method, jsonb_build_object('method', method, 'weight', 'w') AS options
FROM unnest('{ward, single, complete, average, weighted, centroid, median}'::text[]) method;
INSERT INTO methods VALUES ('micro-clusters', '{"leaves": 50, "weight": "w"}'),
                           ('manhattan micro-clusters', '{"leaves": 50, "weight": "w", "method": "average", "metric": "manhattan"}'),
                           ('micro-clusters in cells', '{"leaves": 1030, "weight": "w"}');

SET cluster.threads = 1;
CREATE TABLE trees AS SELECT *, linkage_fit('t', 'id', '{x, y, plan}', options) AS tree FROM methods;
SET cluster.threads = 3;

SELECT is((SELECT linkage_agg(id, r, options ORDER BY noise(id, 9)) FROM features)::text, tree::text,
          method || ': the same tree from the aggregate, in another order and on more threads')
FROM trees;
SELECT is_empty(format($$SELECT id::text, linkage(r, 6, %L) OVER (ORDER BY noise(id, 8)) FROM features
                         EXCEPT SELECT * FROM linkage_cut(%L, 6)$$, options, tree),
                method || ': the window function gives the cut')
FROM trees;
SELECT is((SELECT array_agg(id) FILTER (WHERE cluster IS NULL) || count(*)::text FROM linkage_cut(tree, 6)), '{0, 3002}',
          method || ': every row with a feature has a cluster')
FROM trees;
SELECT is((SELECT array_agg(DISTINCT step) FROM (
              SELECT cluster - lag(cluster, 1, 0) OVER (ORDER BY leaf_order) AS step
              FROM linkage_cut(tree, 6) JOIN linkage_leaves(tree) USING (id)) s), '{0, 1}',
          method || ': clusters are numbered as drawn')
FROM trees;

SELECT is_empty($$SELECT region, id::text, linkage(ROW(x, y), 3) OVER (PARTITION BY region) FROM t
                  EXCEPT SELECT region, c.*
                  FROM (SELECT region, linkage_agg(id, ROW(x, y)) AS tree FROM t GROUP BY region) s, linkage_cut(tree, 3) c$$,
                'a tree per group');

CREATE TABLE cloud AS SELECT i AS id, bell(i, 1) + 9 * (i % 3) AS x, bell(i, 2) AS y FROM generate_series(1, 2000) i;
CREATE VIEW distances AS
SELECT a.id AS a, b.id AS b, sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2) AS d FROM cloud a, cloud b WHERE a.id < b.id AND b.id <= 100;

SELECT is((SELECT count(*) FROM linkage_merges(given) g JOIN linkage_merges(measured) m USING (step, size)
           WHERE near(g.height, m.height) AND least(g.left_node, g.right_node) = least(m.left_node, m.right_node)),
          99::bigint, method || ': the same merges from distances as from features')
FROM methods,
     LATERAL (SELECT linkage_pairs_agg(a, b, d, options - 'weight') FROM distances) p (given),
     LATERAL (SELECT linkage_agg(id, ARRAY[x, y], options - 'weight') FROM cloud WHERE id <= 100) f (measured)
WHERE NOT options ? 'leaves';
SELECT is(linkage_pairs_agg(a, b, round(d))::text, linkage_pairs_agg(b, a, round(d) ORDER BY noise(a * 100 + b, 1))::text,
          'tied distances give one tree in any order')
FROM distances;
SELECT is((SELECT array_agg((SELECT count(*) FROM linkage_leaves(tree))) FROM (
              SELECT linkage_pairs_agg(a, b, d) OVER (ORDER BY b) FROM distances WHERE b <= 4) s (tree)),
          '{2, 3, 3, 4, 4, 4}', 'pairs can be added after a tree is made');

-- Ward's squared heights add up to twice the sum of squares between the leaves.
SELECT unnest(ARRAY[
       is((SELECT count(*) FROM linkage_merges(tree) WHERE height > 0), 39::bigint, '40 leaves make 39 real merges'),
       ok(near((SELECT sum(height ^ 2) / 2 FROM linkage_merges(tree)),
               (SELECT 2000 * (var_pop(x) + var_pop(y)) FROM cloud) - (SELECT sum(sse) FROM (
                    SELECT count(*) * (var_pop(x) + var_pop(y)) AS sse
                    FROM linkage_cut(tree, 40) c JOIN cloud ON cloud.id::text = c.id GROUP BY cluster) s)),
          'Ward''s heights between micro-clusters are those between their rows'),
       is((SELECT count(*) FROM linkage_cut(tree, 3) WHERE cluster = id::int % 3 + 1), 2000::bigint, 'micro-clusters find the three blobs')])
FROM linkage_fit('cloud', 'id', options => '{"leaves": 40, "scale": "none"}') tree;

-- Over 1,024 leaves are made in cells.  The last rows weigh nothing, and repeat the first.
CREATE TABLE twins AS SELECT *, 1 AS w FROM cloud UNION ALL SELECT -id, x, y, 0 FROM cloud;
CREATE TABLE in_cells AS SELECT linkage_fit('twins', 'id', options => '{"leaves": 1100, "scale": "none", "weight": "w"}') AS tree;
CREATE TABLE gathered AS SELECT twins.*, cluster FROM in_cells, linkage_cut(tree, 4000) c JOIN twins ON twins.id::text = c.id;
SELECT is(count(DISTINCT cluster), 1100::bigint, 'cells share out all the leaves') FROM gathered;
SELECT is(count(DISTINCT (abs(id), cluster)), 2000::bigint, 'a row of weight 0 joins its equal, whatever the cell') FROM gathered;
SELECT ok(near((SELECT sum(height ^ 2) / 2 FROM in_cells, linkage_merges(tree)),
               (SELECT 2000 * var_pop(x) + 2000 * var_pop(y) FROM cloud) - sum(sse)),
          'Ward''s heights between the micro-clusters of cells are those between their rows')
FROM (SELECT count(*) * (var_pop(x) + var_pop(y)) AS sse FROM gathered WHERE w = 1 GROUP BY cluster) s;
SELECT is((SELECT max(cluster) FROM linkage_cut(tree, 2000)), 1090, 'no cell gets more leaves than it has positions')
FROM (SELECT linkage_agg(i, (i % 1090) ^ 3, '{"leaves": 1100}') FROM generate_series(1, 3000) i) s (tree);

SELECT results_eq(
    $$SELECT id FROM linkage_cut(linkage_fit('SELECT * FROM cloud UNION ALL VALUES (0, 9, 90)', 'id',
                                             options => '{"leaves": 20, "method": "single", "scale": "none"}'), 2) WHERE cluster = 2$$,
    ARRAY['0'], 'one far row gets a micro-cluster of its own');
SELECT is((SELECT max(cluster) FROM linkage_cut(tree, 9)), 3, 'fewer positions than leaves')
FROM (SELECT linkage_agg(i, i % 3, '{"leaves": 8}') FROM generate_series(1, 100) i) s (tree);
SELECT is(linkage_fit('cloud', 'id', options => '{"leaves": 2000}')::text, linkage_fit('cloud', 'id')::text,
          'with a leaf for every row, linkage is exact');
SELECT is((SELECT max(cluster) FROM linkage_cut(tree, 2)), 1, 'one leaf, whose vectors cancel')
FROM (SELECT linkage_agg(i, ARRAY[(-1) ^ i, 0], '{"leaves": 1, "metric": "cosine"}') FROM generate_series(1, 4) i) s (tree);

SELECT is(count(*), 7::bigint, 'the Ward start is the means of Ward''s clusters')
FROM kmeans_steps('cloud', 7, '{x, y}', '{"start": "ward", "scale": "none"}') s
JOIN (SELECT avg(x) AS x, avg(y) AS y FROM (SELECT x, y, linkage(ARRAY[x, y], 7) OVER () AS c FROM cloud) l GROUP BY c) w
ON iteration = 0 AND near(centroid[1], x) AND near(centroid[2], y);
SELECT is(centroids_of(kmeans_agg(x, 3, '{"start": "ward"}')), '{1} {5}', 'the Ward start with fewer positions than k')
FROM unnest('{1, 1, 1, 5, 5}'::int[]) x;
SELECT is(centroids_of(kmeans_fit('cloud', 3, '{x, y}', '{"start": "ward", "leaves": 30, "scale": "none"}')),
          centroids_of(kmeans_fit('cloud', 3, '{x, y}', '{"scale": "none"}')), 'the Ward start from micro-clusters');
SELECT is((kmeans_summary(kmeans_fit('t', 5, '{x, y, plan}', '{"start": "ward", "weight": "w"}'))).k, 5,
          'the Ward start with categories, weights and missing values');

-- The window function builds only the top of a spanning tree. On a grid, the cut falls among equal heights.
CREATE TABLE grid AS SELECT i AS id, floor(40 * noise(i, 1) ^ 2) AS x, floor(40 * noise(i, 2)) AS y, least(i % 9, 1) AS w FROM generate_series(1, 600) i;
SELECT is_empty(format($$SELECT id::text, linkage(r, %1$s, %2$L) OVER () FROM grid, LATERAL (SELECT x, y, w) r
                         EXCEPT SELECT * FROM linkage_cut(linkage_fit('grid', 'id', '{x, y}', %2$L), %1$s)$$,
                       k, '{"method": "single", "scale": "none", "weight": "w"}'), 'single linkage among ties gives the cut into ' || k)
FROM unnest('{1, 2, 7, 60, 300}'::int[]) k;

SELECT * FROM finish();
ROLLBACK;
