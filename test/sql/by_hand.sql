-- Plain queries on a few rows. The comments work out each value by hand.
SET client_min_messages = warning;
BEGIN;

-- The corners of a 6 by 8 rectangle about (3, 4), and a pair about (30, 4).
CREATE TABLE dots (id text PRIMARY KEY, x float8, y float8);
INSERT INTO dots VALUES ('a', 0, 0), ('b', 6, 0), ('c', 0, 8), ('d', 6, 8), ('e', 30, 1), ('f', 30, 7);
SELECT id, kmeans(ARRAY[x, y], 2) OVER () FROM dots ORDER BY id;

-- Each corner is 5 from its centroid, and each of the pair 3.
SELECT id, cluster, distance FROM kmeans_labels('dots', 'id', 2, '{x, y}', '{"scale": "none"}') ORDER BY id;

-- So the sums of squares are 4 * 25 and 2 * 9.
CREATE TABLE fitted AS SELECT kmeans_fit('dots', 2, '{x, y}', '{"scale": "none"}') AS model;
SELECT cluster, size, share::numeric(9, 4), sse, centroid FROM fitted, kmeans_centroids(model);

-- About the overall mean (12, 4), the squares add up to 1008 in x and 82 in y. 1 - 118 / 1090 = 0.8917.
SELECT k, n, sse, explained::numeric(9, 4) FROM fitted, kmeans_summary(model);

-- In x: z = -9 / sqrt(1008 / 5) and 18 / sqrt(1008 / 5), and importance = 1 - 36 / 1008.
-- The standard deviations are the roots of 36 / 3, 64 / 3, 0 and 18.
SELECT cluster, feature, mean, stddev::numeric(9, 4), z::numeric(9, 4), importance::numeric(9, 4)
FROM fitted, kmeans_profile(model) ORDER BY cluster, feature;

-- The border lies at x = 16.5, where a tie goes to the lower number.
SELECT x, kmeans_predict(model, ROW(x, 4)), kmeans_distance(model, ROW(x, 4))
FROM fitted, unnest('{12, 16.5, 17}'::float8[]) x;

-- (12, 4) is 9 and 18 from the centroids: 1 / 81 to 1 / 324 is 4 to 1, and 324 - 81 = 243.
SELECT cluster, distance, membership::numeric(9, 4) FROM fitted, kmeans_memberships(model, ROW(12, 4));
SELECT feature, contribution FROM fitted, kmeans_explain(model, ROW(12, 4));

-- Lloyd from a and b: first {a, c} and the rest, whose mean is (18, 4). Then b and d change sides.
SELECT iteration, cluster, centroid, size, moved
FROM kmeans_steps('dots', 2, '{x, y}', '{"scale": "none", "start": [[0, 0], [6, 0]]}') WHERE iteration <= 1;

-- A third cluster cuts the rectangle across its long sides, which saves 4 * 16.
-- Calinski-Harabasz is 972 / (118 / 4), then (1036 / 2) / (54 / 3).
-- Davies-Bouldin is (5 + 3) / 27, then (6 / 8 + 6 / 8 + 6 / sqrt(27^2 + 4^2)) / 3.
SELECT k, sse::numeric(9, 4), calinski_harabasz::numeric(9, 4), davies_bouldin::numeric(9, 4)
FROM kmeans_elbow('dots', 3, '{x, y}', '{"scale": "none"}');

-- A standardised column has a sum of squares of n - 1.
SELECT sse::numeric(9, 4) FROM kmeans_summary(kmeans_fit('dots', 1, '{x, y}', '{"scale": "standard"}'));

-- Weights: (3 * 0 + 4) / 4 = 1 and 3 * 1 + 9 = 12. The row of weight 0 moves nothing.
SELECT cluster, size, sse, centroid
FROM kmeans_centroids((SELECT kmeans_agg(ARRAY[x], 2, '{}', w)
                       FROM (VALUES (0, 3), (4, 1), (50, 1), (70, 0)) v (x, w)));

-- Linkage on a line, where each row in turn joins all those before it.
CREATE TABLE stops (id text, km float8);
INSERT INTO stops VALUES ('a', 0), ('b', 1), ('c', 3), ('d', 7), ('e', 15);

-- average: 5 / 2, 17 / 3 and 49 / 4. weighted: 3 - 0.5, 7 - 1.75 and 15 - 4.375.
-- ward: the average's heights times the roots of 4 / 3, 6 / 4 and 8 / 5.
SELECT method, array_agg(height::numeric(9, 4) ORDER BY step) AS heights
FROM unnest('{single, complete, average, weighted, ward}'::text[]) method,
     linkage_merges(linkage_fit('stops', 'id', '{km}', jsonb_build_object('method', method, 'scale', 'none')))
GROUP BY method ORDER BY method;
CREATE TABLE linked AS SELECT linkage_agg(id, ARRAY[km], '{"method": "single"}') AS tree FROM stops;
SELECT step, node, left_node, right_node, right_id, height, size FROM linked, linkage_merges(tree);

-- The gaps are 1, 2, 4 and 8. Two clusters part at the widest, and a height of 3 at the two above it.
SELECT id, by_k.cluster AS by_k, by_height.cluster AS by_height
FROM linked, LATERAL linkage_cut(tree, 2) by_k JOIN LATERAL linkage_cut(tree, height => 3) by_height USING (id)
ORDER BY id;

-- A triangle of base 10, height 12 and sides 13. Ward's last height is 12 * sqrt(4 / 3).
SELECT method, array_agg(height::numeric(9, 4) ORDER BY step) AS heights
FROM unnest('{average, centroid, median, ward}'::text[]) method,
     linkage_merges((SELECT linkage_pairs_agg(a, b, d, jsonb_build_object('method', method))
                     FROM (VALUES (1, 2, 10), (1, 3, 13), (2, 3, 13)) sides (a, b, d)))
GROUP BY method ORDER BY method;

-- Silhouettes: (12 - 2) / 12, (10 - 2) / 10, (9 - 4) / 9 and (13 - 4) / 13.
SELECT x, (silhouette(ARRAY[x], x > 5) OVER ())::numeric(9, 4) FROM unnest('{0, 2, 10, 14}'::int[]) x ORDER BY x;

-- Of 15 pairs, 6 are together in a, 3 in b and 2 in both; chance gives 1.2. (2 - 1.2) / (4.5 - 1.2).
SELECT adjusted_rand_index(a, b)::numeric(9, 4)
FROM unnest('{1, 1, 1, 2, 2, 2}'::int[], '{1, 1, 2, 2, 3, 3}'::int[]) v (a, b);

-- Segments in place. Once d has moved, the means are (2, 8 / 3) and (30, 16 / 3).
SELECT segment, size FROM segment_table('dots', 2, '{x, y}', options => '{"scale": "none"}');
UPDATE dots SET x = 30 WHERE id = 'd';
SELECT n, added, moved FROM segment_refresh('dots');
SELECT segment, size, x::numeric(9, 4), y::numeric(9, 4) FROM dots_segment_centroids ORDER BY segment;
SELECT id, from_segment, to_segment, cause FROM dots_segment_moves;
ROLLBACK;
