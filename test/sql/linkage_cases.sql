\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- Ids count from 0.
CREATE FUNCTION tree_of(xs float8[], options jsonb DEFAULT '{}') RETURNS linkage_tree
RETURN (SELECT linkage_agg(i - 1, x, options) FROM unnest(xs) WITH ORDINALITY t (x, i));

CREATE FUNCTION heights_of(tree linkage_tree) RETURNS text
RETURN (SELECT string_agg(trim_scale(round(height::numeric, 6))::text, ' ' ORDER BY step) FROM linkage_merges(tree));

CREATE FUNCTION cut_of(tree linkage_tree, k int DEFAULT NULL, height float8 DEFAULT NULL) RETURNS text
RETURN (SELECT string_agg(coalesce(cluster::text, '-'), '' ORDER BY id) FROM linkage_cut(tree, k, height));

CREATE TABLE six AS SELECT tree_of('{0, 1, 3, 4.5, 9, 20}', '{"method": "single"}') AS tree;

SELECT results_eq(
    'SELECT m.* FROM six, linkage_merges(tree) m',
    $$VALUES (1, 7, 1, 2, '0', '1', 1::float8, 2::bigint), (2, 8, 3, 4, '2', '3', 1.5, 2), (3, 9, 7, 8, NULL, NULL, 2, 4),
             (4, 10, 9, 5, NULL, '4', 4.5, 5), (5, 11, 10, 6, NULL, '5', 11, 6)$$,
    'the six nodes');
SELECT is(cut_of(tree, k), expected, 'the six nodes cut into ' || k)
FROM six, (VALUES (1, '111111'), (3, '111123'), (4, '112234'), (6, '123456'), (2147483647, '123456')) v (k, expected);
SELECT is(cut_of(tree, height => h), expected, 'the six nodes cut at ' || h)
FROM six, (VALUES (0::float8, '123456'), (1.5, '112234'), (4.49, '111123'), ('infinity', '111111')) v (h, expected);
SELECT results_eq(
    'SELECT linkage_print(tree) FROM six',
    ARRAY['0 -----+----+---------+---------------------------+  height',
          '1 -----+    |         |                           |  1',
          '2 -------+--+         |                           |  2',
          '3 -------+            |                           |  1.5',
          '4 --------------------+                           |  4.5',
          '5 ------------------------------------------------+  11'],
    'the six nodes, printed');
SELECT results_eq(
    'SELECT linkage_print(tree, 3) FROM six',
    ARRAY['0 and 3 more --------------------+---------------------------+  height',
          '4            --------------------+                           |  4.5',
          '5            ------------------------------------------------+  11'],
    'a tree is folded to its top');
SELECT results_eq(
    $$SELECT * FROM linkage_leaves((SELECT linkage_agg(id, x) FROM (VALUES (10, 0), (9, 7), (-1, 1)) v (id, x)))$$,
    $$VALUES (1, '-1', 2), (2, '9', 3), (3, '10', 1)$$,
    'leaves are numbered by id, and the lower side is drawn first');

-- By hand, from the gaps 2, 8 and 20 between 0, 2, 10 and 30.
SELECT is(heights_of(tree_of('{0, 2, 10, 30}', jsonb_build_object('method', method))), expected, method)
FROM (VALUES ('single', '2 8 20'), ('complete', '2 10 30'), ('average', '2 9 26'), ('weighted', '2 9 24.5'),
             ('centroid', '2 9 26'), ('median', '2 9 24.5'), ('ward', '2 10.392305 31.843367')) v (method, expected);
SELECT is(heights_of(tree_of('{0, 2, 10}')), '2 10.392305', 'Ward is the default');
SELECT is(heights_of(tree_of('{1700000000000, 1700000000001, 1700000000003, 1700000000013}', '{"method": "centroid"}')),
          '1 2.5 11.666667', 'a large offset costs no digits');
SELECT is(cut_of(tree_of('{1e-200, 2e-200, 9e-200, 1e-199}'), height => 2e-200), '1122', 'tiny numbers keep their distances');
SELECT is(cut_of(tree_of('{0, 1, 5}', '{"method": "single"}'), height => 1), '112', 'a cut keeps a merge at its own height');
SELECT is(cut_of(tree_of('{1, 1, 1, 5, 5}'), 3), '11122', 'a cut never parts equal rows');

CREATE TABLE inverted AS
SELECT linkage_agg(id, ARRAY[x, y], '{"method": "centroid"}') AS tree
FROM (VALUES (1, 0, 0), (2, 2, 0), (3, 1, 1.8), (4, 50, 0)) v (id, x, y);
SELECT alike(heights_of(tree), '2 1.8 %', 'centroid linkage can invert') FROM inverted;
SELECT is(cut_of(tree, k), expected, 'an inverted tree cut into ' || k)
FROM inverted, unnest('{1111, 1112, 1123, 1234}'::text[]) WITH ORDINALITY v (expected, n), CAST(n AS int) k;
SELECT is(cut_of(tree, height => 1.9), '1234', 'a low merge over a high one is cut too') FROM inverted;

SELECT is(heights_of(linkage_agg(id, x, '{"metric": "cosine", "method": "single"}')), '0 0.42265', 'cosine: 1 - cos, and never below 0')
FROM (VALUES (1, ARRAY[1, 1, 1]), (2, ARRAY[2, 2, 2]), (3, ARRAY[1, 0, 0])) v (id, x);
SELECT is(heights_of(linkage_agg(id, x, '{"metric": "manhattan", "method": "complete"}')), '3 12', 'manhattan')
FROM (VALUES (1, ARRAY[0, 0]), (2, ARRAY[1, 2]), (3, ARRAY[5, 7])) v (id, x);
SELECT is(heights_of(linkage_agg(id, ROW(x, c), '{"scale": "none", "method": "single"}')), '1 3', 'a mismatch adds 1')
FROM (VALUES (1, 0, 'a'), (2, 0, 'b'), (3, 3, 'b')) v (id, x, c);
SELECT is(heights_of(linkage_agg(id, ROW(x), '{"method": "single"}')), '1 1', 'a row is scaled by its standard deviation')
FROM (VALUES (1, 100), (2, 200), (3, 300)) v (id, x);

SELECT unnest(ARRAY[is(heights_of(tree), '1 2.236068', 'a missing value is the mean'),
                    is(cut_of(tree, 2), '112-', 'a row with no feature has no cluster')])
FROM (SELECT linkage_agg(id, ARRAY[x, y], '{"method": "single"}')
      FROM (VALUES (1, 0, 0), (2, 0, NULL), (3, 2, 2), (4, NULL, NULL)) v (id, x, y)) s (tree);

CREATE TABLE weighted (id, x, w) AS VALUES (1, 0, 3), (2, 4, 1), (3, 20, 1), (4, 1000, 0);
SELECT unnest(ARRAY[is(heights_of(tree), '0 4 19', 'a row counts as its weight; one of weight 0 moves nothing'),
                    is(cut_of(tree, 4), '1233', 'a row of weight 0 stays with its nearest')])
FROM linkage_fit('weighted', 'id', options => '{"weight": "w", "scale": "none", "method": "average"}') tree;
SELECT is(linkage_fit('SELECT id, x, 0 AS w FROM weighted', 'id', options => '{"weight": "w"}')::text, NULL, 'no weight at all');

SELECT is((SELECT count(*) FROM linkage_merges(tree)) || ' ' || cut_of(tree, 5) || ' ' || linkage_print(tree), '0 1 0', 'one row')
FROM tree_of('{7}') tree;
SELECT is(tree_of('{}')::text, NULL, 'no rows');
SELECT is_empty('SELECT * FROM linkage_cut(NULL, 2)', 'no tree has no rows');

SELECT is((SELECT count(DISTINCT cluster) FROM linkage_cut(tree, 5)) || ' ' || (SELECT max(leaf_order) FROM linkage_leaves(tree))
          || ' ' || linkage_print(tree), '1 20000 1 and 19999 more', '20,000 identical rows')
FROM (SELECT linkage_agg(i, ARRAY[1, 2]) FROM generate_series(1, 20000) i) s (tree);
SELECT is((SELECT sum(cluster) FROM linkage_cut(tree, 3)) || ' ' || (SELECT count(*) FROM linkage_leaves(tree) WHERE node = leaf_order)
          || ' ' || (SELECT count(*) FROM linkage_print(tree, 5000)), '5003 5000 5000', 'a tree 5,000 deep')
FROM (SELECT linkage_agg(i, i * i, '{"method": "single"}') FROM generate_series(1, 5000) i) s (tree);

-- On a line, the average distance between two runs of rows is that between their means.
SELECT ok(near((SELECT max(height) FROM linkage_merges(tree)), (SELECT max(mean) - min(mean) FROM (
              SELECT avg(id::float8 ^ 1.5) AS mean FROM linkage_cut(tree, 2) GROUP BY cluster) s)), 'average linkage of 65,537 rows')
FROM (SELECT linkage_agg(i, i::float8 ^ 1.5, '{"method": "average"}') FROM generate_series(1, 65537) i) s (tree);

SELECT is(heights_of(linkage_pairs_agg(a, b, d)), '1 5', 'given distances are averaged; a repeat, a NULL and an id with itself are harmless')
FROM (VALUES ('a', 'b', 1), ('b', 'a', 1), ('c', 'a', 4), ('b', 'c', 6), ('c', 'b', NULL), ('c', 'c', 0)) v (a, b, d);
SELECT ok(near(h[1] * 1e200, 1) AND near(h[2] * 1e200, sqrt(25 / 3.0)), 'Ward keeps tiny given distances')
FROM (SELECT linkage_pairs_agg(a, b, d * 1e-200::float8, '{"method": "ward"}') FROM (VALUES (1, 2, 1), (1, 3, 3), (2, 3, 2)) v (a, b, d)) s (tree),
     LATERAL (SELECT array_agg(height ORDER BY step) FROM linkage_merges(tree)) m (h);
SELECT ok(near(h[1] * 2 ^ 530, 1) AND near(h[2] * 2 ^ 530, sqrt(25 / 3.0)), 'Ward''s heights go with the root of tiny weights')
FROM linkage_fit('SELECT x AS id, x, 2::float8 ^ -1060 AS w FROM unnest(ARRAY[0, 1, 3]) x', 'id', NULL, '{"weight": "w", "scale": "none"}') tree,
     LATERAL (SELECT array_agg(height ORDER BY step) FROM linkage_merges(tree)) m (h);
SELECT is(linkage_agg(id, 0)::jsonb -> 'ids', '["-1", "2", "10", "", " 5", "a"]', 'integer ids come first, and a blank is none')
FROM unnest(ARRAY['a', '10', '', ' 5', '2', '-1']) id;
SELECT is(cut_of(linkage_pairs_agg(1, 1, 0), 2), '1', 'one id');
SELECT is(linkage_pairs_agg(i, i, 3)::text, NULL, 'no pairs') FROM generate_series(1, 0) i;

SELECT results_eq(
    $$SELECT left(linkage_print(linkage_agg(id, x)), 37) FROM (VALUES (E'two\nlines', 1), ('日本', 2), (repeat('x', 99), 2)) v (id, x)$$,
    ARRAY[rpad('two lines', 36) || '-', repeat('x', 32) || '... -', rpad('日本', 34) || '-+ '],
    'printed ids are one line, short and aligned');

SELECT * FROM finish();
ROLLBACK;
