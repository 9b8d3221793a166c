\set ECHO none
\i test/prelude.sql
\i test/pictures.sql
SELECT no_plan();

CREATE TABLE t AS
SELECT i AS id, md5(i::text)::uuid AS token, 'c' || i AS name, i % 3 + 1 AS segment, ('{bronze, gold, "<b>&silver"}'::text[])[i % 3 + 1] AS tier,
       noise(i, 3) AS idle, i % 3 * 10 + bell(i, 1) AS a, i % 3 % 2 * 10 + bell(i, 2) AS b
FROM generate_series(1, 300) i;
CREATE VIEW untiered AS SELECT id, token, name, segment, idle, a, b FROM t;

SELECT segment_plot('untiered') AS plain, segment_plot('t', 'tier', 'a', 'b') AS named,
       segment_plot('SELECT a, b, nullif(segment, 2) AS segment FROM t') AS noisy \gset

SELECT ok(is_sound(:'plain') AND is_sound(:'named') AND is_sound(:'noisy'), 'the pictures are sound');
SELECT is(axis_titles(:'plain'), '{a, b}', 'the columns that tell the labels apart are chosen, and ids are passed over');
SELECT is(count(*), 300::bigint, 'every row is drawn where it lies, in the colour of its label') FROM t
WHERE EXISTS (SELECT FROM circles(:'plain', '//g[@class="rows"]//circle') c WHERE cluster = segment AND abs(x - a) < 0.05 AND abs(y - b) < 0.05);
SELECT is(count(DISTINCT cluster), 3::bigint, 'badges lie at the means')
FROM circles(:'plain', '//g[@class="centroid"]//circle') JOIN (SELECT segment, avg(a) AS a, avg(b) AS b FROM t GROUP BY 1) m
     ON cluster = segment AND abs(x - a) < 0.05 AND abs(y - b) < 0.05;
SELECT is(segment_plot('SELECT * FROM untiered ORDER BY idle'), :'plain', 'the order of the rows does not matter');

SELECT is(texts(:'named', '//g[@class="legend"]/text[@class="name"]'), '{<b>&silver, bronze, gold}', 'long labels are named in the legend, as text');
SELECT is(texts(segment_plot('SELECT a, b, segment * 50 - 50 AS segment FROM t'), '//g[@class="key"]/text'), '{0, 50, 100}', 'short ones are their own badges');
SELECT is(attributes(:'noisy', '//g[@class="key"]/@fill'), attributes(:'plain', '//g[@class="key"][position() != 2]/@fill'),
          'a segment keeps its colour when another is absent');
SELECT is(count(*), 100::bigint, 'rows with no label are grey') FROM circles(:'noisy', '//g[@class="rows"]/g[@class="noise"]/circle') WHERE abs(x - 10) < 4;
SELECT is(texts(:'noisy', '//g[@class="legend"]/text[@class="share"]'), '{33%, 33%, 33%}', 'and have their share in the legend');
SELECT is(ticks(segment_plot('SELECT a, nullif(tier, ''gold'') AS tier FROM t', 'tier'), 'y'), '{<b>&silver, bronze, no label}', 'one column gives a strip for each label');

SELECT is((axis_titles(segment_plot('untiered', x => 'id')))[1], 'id', 'an id can be asked for');
SELECT alike((axis_titles(segment_plot('untiered', x => 'pc1')))[2], 'principal component 2%', 'as can principal components');
SELECT ok(is_sound(segment_plot('SELECT NULL::float8 AS a, 1 AS segment')), 'a column with no value');
SELECT is(segment_plot('SELECT a, NULL::int AS segment FROM t'), NULL, 'no label, no picture');
SELECT alike(error_of($$SELECT segment_plot('untiered', x => 'idel')$$), '42703: there is no feature named "idel"%idle%', 'an unknown axis');
SELECT alike(error_of($$SELECT segment_plot('SELECT i AS segment, 1 AS a FROM generate_series(1, 1001) i')$$), '54000: %more than 1000%', 'too many labels');

SELECT * FROM finish();
ROLLBACK;
