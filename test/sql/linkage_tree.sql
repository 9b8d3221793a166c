\set ECHO none
\i test/prelude.sql
SELECT no_plan();

-- Format 1, which every later release must read.
CREATE TABLE stored AS
SELECT '{"format":1,"method":"single","metric":"euclidean","ids":["a","b \"q\"","c"],"left":[1,4],"right":[2,3],"height":[1,4],"unplaced":["d"]}'::text AS json;

SELECT is(linkage_agg(id, x, '{"method": "single"}')::text, (SELECT json FROM stored), 'a tree is written in format 1')
FROM (VALUES ('d', NULL), ('c', 5), ('b "q"', 1), ('a', 0)) v (id, x);
SELECT results_eq('SELECT c.* FROM stored, linkage_cut(json::linkage_tree, 2) c',
                  $$VALUES ('a', 1), ('b "q"', 1), ('c', 2), ('d', NULL)$$, 'format 1 is read');
SELECT is(linkage_tree_send(json::linkage_tree), convert_to(json, 'UTF8'), 'the binary form is the JSON') FROM stored;
SELECT is(to_jsonb(json::linkage_tree), json::jsonb, 'to_jsonb gives an object') FROM stored;

SET extra_float_digits = -5;
CREATE TABLE trees AS
SELECT 'features' AS name, linkage_agg(i, ARRAY[bell(i, 1) * 1e-90, bell(i, 2) * 1e-90]) AS tree FROM generate_series(1, 3000) i
UNION ALL SELECT 'one leaf', linkage_agg('', 1)
UNION ALL SELECT 'distances', linkage_pairs_agg('a', 'b', 1e100);
SELECT ok(ROW(tree::text::linkage_tree, tree::json::linkage_tree, tree::jsonb::linkage_tree)::record *= ROW(tree, tree, tree)::record,
          name || ': the same bytes come back from text, json and jsonb')
FROM trees;

SELECT alike(error_of(format('SELECT %L::linkage_tree', json::jsonb || change::jsonb)), error, change)
FROM stored, (VALUES
    ('{"format": 3}', '22P02: invalid linkage_tree: "format" must hold%'),
    ('{"method": "best"}', '22P02:%"method" must hold "ward"%'),
    ('{"metric": 1}', '22P02:%"metric" must hold%'),
    ('{"ids": []}', '22P02:%"ids" must hold an array of length 1 to%'),
    ('{"ids": ["a", "b", 3]}', '22P02:%"ids" must hold a string'),
    ('{"ids": ["a", "b"]}', '22P02:%"left" must hold an array of length 1, not 2'),
    ('{"ids": ["a", "b", "d"]}', '23505: id "d" is repeated%'),
    ('{"left": [0, 4]}', '22P02:%"left" must hold a number from 1 to 4'),
    ('{"left": [1, 5]}', '22P02:%"left" must hold a number from 1 to 4'),
    ('{"left": [1.5, 4]}', '22P02:%"left" must hold at step 1 a node that exists%'),
    ('{"left": [4, 1]}', '22P02:%"left" must hold at step 1 a node that exists%'),
    ('{"right": [2, 2]}', '22P02:%"right" must hold at step 2 a node that exists and is not yet merged'),
    ('{"right": null}', '22P02:%"right" must hold an array'),
    ('{"height": [-1, 4]}', '22P02:%"height" must hold a number from 0%'),
    ('{"height": [1, [4]]}', '22P02:%"height" must hold a number from 0%'),
    ('{"unplaced": {}}', '22P02:%"unplaced" must hold an array')
) v (change, error);

CREATE TABLE t AS SELECT i AS id, noise(i, 1) AS x, noise(i, 2) AS y FROM generate_series(1, 20000) i;

SELECT alike(error_of(statement), error, name)
FROM (VALUES
    ('not an object', $$SELECT '[]'::linkage_tree$$, '22P02: invalid linkage_tree: expected an object'),
    ('a repeated id', 'SELECT linkage_agg(id / 2, x) FROM t', '23505: id "1" is repeated%'),
    ('a NULL id', 'SELECT linkage_agg(nullif(id, 9), x) FROM t', '22004: an id is NULL%'),
    ('no such key', $$SELECT linkage_fit('t', 'ids')$$, '42703: column "ids" does not exist%'),
    ('k of 0', 'SELECT linkage(x, 0) OVER () FROM t', '22023: k must be at least 1, not 0'),
    ('Ward under manhattan', $$SELECT linkage(x, 2, '{"metric": "manhattan"}') OVER () FROM t$$, '22023: ward linkage cannot use the manhattan metric%'),
    ('an unknown method', $$SELECT linkage_agg(id, x, '{"method": "ward.D2"}') FROM t$$, '22023:%"method" must hold "ward"%'),
    ('neither k nor height', 'SELECT linkage_cut(tree) FROM trees', '22023: linkage_cut needs either k or height%'),
    ('both k and height', 'SELECT linkage_cut(tree, 1, 1) FROM trees', '22023: linkage_cut needs either k or height%'),
    ('a cut into 0', 'SELECT linkage_cut(tree, 0) FROM trees', '22023: k must be at least 1, not 0'),
    ('a cut at NaN', $$SELECT linkage_cut(tree, height => 'NaN') FROM trees$$, '22023: height must be at least 0, not NaN'),
    ('no leaves to print', 'SELECT linkage_print(tree, 0) FROM trees', '22023: max_leaves must be at least 1, not 0'),
    ('a missing pair', 'SELECT linkage_pairs_agg(1, i, 1) FROM generate_series(2, 3) i', '22023: there is no distance between "2" and "3"%'),
    ('a pair with a NULL distance', 'SELECT linkage_pairs_agg(1, 2, NULL)', '22023: there is no distance between "1" and "2"%'),
    ('a pair with two distances', 'SELECT linkage_pairs_agg(i, 3 - i, i) FROM generate_series(1, 2) i', '22023: "2" and "1" are given two different distances | They are 1 and 2.%'),
    ('a negative distance', 'SELECT linkage_pairs_agg(1, 2, -1)', '22003: the distance between "1" and "2" is out of range%'),
    ('an infinite distance', $$SELECT linkage_pairs_agg(1, 2, 'infinity')$$, '22003: the distance between%'),
    ('a pair with no id', 'SELECT linkage_pairs_agg(1, NULL::int, 1)', '22004: an id is NULL%'),
    ('options vary among pairs', $$SELECT linkage_pairs_agg(0, id, 1, jsonb_build_object('seed', id)) FROM t$$, '22023: options must be the same%')
) v (name, statement, error);

SET cluster.max_memory = '16MB';
SELECT alike(error_of($$SELECT linkage_fit('t', 'id', options => '{"method": "average"}')$$),
             '53400:% | It needs at least 2_ MB, and the limit is 16 MB. | %"leaves"%"ward"%', 'a matrix past the limit is refused');
SELECT is(error_of(format('SELECT linkage_fit(%L, %L, options => %L)', 't', 'id', options)), 'no error', options || ' needs no large matrix')
FROM unnest(ARRAY['{"method": "ward"}', '{"method": "single"}', '{"method": "centroid"}', '{"method": "median"}',
                  '{"method": "average", "leaves": 200}']) options;
SELECT alike(error_of('SELECT linkage_pairs_agg(0, id, 1) FROM t'), '53400:%fewer ids%', 'pairs keep within the limit');
RESET cluster.max_memory;

SELECT alike(error_of($$SELECT linkage_agg(repeat('x', 1000000) || i, i) FROM generate_series(1, 270) i$$),
             '54000: a linkage_tree cannot hold 270 rows | With these ids, it is full at 268.%', 'a tree that could not be restored is refused');

SELECT * FROM finish();
ROLLBACK;
