\set ECHO none
\i test/prelude.sql
SET client_min_messages = warning;
\i test/pictures.sql
SELECT no_plan();

CREATE TABLE shoppers AS
SELECT i AS id, noise(i, 1) AS nothing, i % 3 * 400 + 90 * bell(i, 2) AS spend, (i % 3 = 1)::int * 6 + bell(i, 3) AS visits
FROM generate_series(1, 300) i;
SELECT kmeans_fit('shoppers', 3, '{nothing, spend, visits}', '{"feature_weights": {"nothing": 0.1}}') AS model \gset
SELECT kmeans_plot(:'model', 'shoppers') AS plot \gset

SELECT ok(is_sound(:'plot'), 'a self-contained file');
SELECT is((xpath('namespace-uri(/*)', :'plot'::xml))::text, '{http://www.w3.org/2000/svg}', 'that is SVG');
SELECT is(axis_titles(:'plot'), '{spend, visits}', 'the two most important features');
SELECT is(ticks(:'plot', 'x'), '{-200, 0, 200, 400, 600, 800, 1000}', 'round ticks');
CREATE TABLE dots AS SELECT * FROM circles(:'plot', '//g[@class="rows"]//circle');
SELECT is(count(*), 300::bigint, 'a dot for each row') FROM dots;
SELECT is(count(*), 300::bigint, 'where the axes say, in the colour of its cluster')
FROM shoppers s
WHERE EXISTS (SELECT FROM dots WHERE abs(x - spend) < 0.3 AND abs(y - visits) < 0.004 AND cluster = kmeans_predict(:'model', s));
SELECT is(count(*), 3::bigint, 'the centroids are marked')
FROM kmeans_centroids(:'model') JOIN circles(:'plot', '//g[@class="centroid"]/g[1]/circle') USING (cluster)
WHERE abs(x - centroid[2]) < 0.3 AND abs(y - centroid[3]) < 0.004;
SELECT is(regexp_replace(array_to_string(texts(:'plot', '//text[@class="trait"]'), ', '), ' vs [^)]*', '', 'g'),
          regexp_replace(string_agg(description, ', ' ORDER BY cluster), ' vs [^)]*', '', 'g'),
          'the legend describes the clusters')
FROM kmeans_centroids(:'model');
SELECT is(texts(kmeans_plot(:'model', 'SELECT * FROM shoppers WHERE id <= 4'), '//text[@class="size"]'),
          array_agg(n || CASE n WHEN 1 THEN ' row' ELSE ' rows' END ORDER BY cluster), 'and counts the rows of the source')
FROM (SELECT kmeans_predict(:'model', s) AS cluster, count(*) AS n FROM shoppers s WHERE id <= 4 GROUP BY 1) counts;

-- Choosing the axes.
SELECT is(axis_titles(kmeans_plot(:'model', 'shoppers', x, y)), titles::text[], format('x => %L, y => %L', x, y))
FROM (VALUES ('VISITS', 'nothing', '{visits, nothing}'), ('visits', NULL, '{visits, spend}'), (NULL, 'spend', '{visits, spend}'),
             ('spend', 'spend', '{spend, spend}')) cases(x, y, titles);
CREATE VIEW billed AS SELECT spend, round(spend::numeric * 0.17, 2) AS charge, visits + 2 * bell(id, 4) AS visits FROM shoppers;
SELECT alike(axis_titles(kmeans_plot(kmeans_fit('billed', 3), 'billed'))::text, '%visits%', 'not a feature against its own copy');
SELECT is(axis_titles(kmeans_plot(kmeans_fit(source, 1), source)), '{spend, visits}', 'k = 1: the first two that vary')
FROM format('SELECT 7 AS constant, spend, visits FROM shoppers') source;
SELECT is(axis_titles(plot) || ticks(plot, 'y'), '{spend, cluster, 1, 2, 3}', 'one feature: a strip for each cluster')
FROM kmeans_plot(kmeans_fit('shoppers', 3, '{spend}'), 'shoppers') plot;
SELECT is(axis_titles(kmeans_plot(kmeans_agg(ARRAY[spend, visits], 2), 'SELECT spend, visits FROM shoppers')), '{f1, f2}',
          'a model without names takes the columns in order')
FROM shoppers;

-- Logarithms: the model's own, log1p(x / median).
CREATE TABLE skewed AS SELECT 100 * exp(2 * bell(i, 1)) AS amount, noise(i, 2) AS other FROM generate_series(1, 401) i;
SELECT kmeans_plot(kmeans_fit('skewed', 2), 'skewed') AS plot \gset
SELECT is((axis_titles(:'plot'))[1], 'amount (log scale)', 'a logged feature says so');
SELECT ok(ticks(:'plot', 'x') @> '{0, 100, "1,000", "10,000"}', 'has ticks at powers of ten');
SELECT ok(corr(cx, ln(1 + amount / median)) > 0.999999, 'and is even in its logarithm')
FROM (SELECT cx, row_number() OVER (ORDER BY cx)
      FROM xmltable('//g[@class="rows"]//circle' PASSING (parsed(:'plot')) COLUMNS cx float8 PATH '@cx')) drawn
JOIN (SELECT amount, row_number() OVER (ORDER BY amount) FROM skewed) given USING (row_number),
     (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM skewed) m;

-- Categories and missing values.
CREATE TABLE plans AS
SELECT (ARRAY['10', '2', 'basic', ''])[1 + i % 4] AS plan, 'town ' || CASE WHEN i % 2 = 0 THEN 0 ELSE i % 79 END AS town,
       nullif(i % 7, 0) + noise(i, 1) AS calls
FROM generate_series(1, 700) i;
SELECT kmeans_fit('plans', 4) AS model \gset
SELECT kmeans_plot(:'model', 'plans', 'calls', 'plan') AS plot \gset
SELECT is(ticks(:'plot', 'y'), '{(blank), 2, 10, basic}', 'a band for each level');
SELECT is(array_agg(n ORDER BY y), '{150, 150, 150, 150}', 'with its rows in it')
FROM (SELECT y, count(*) AS n
      FROM xmltable('//g[@class="y-axis"]/text[@class="tick"]' PASSING (parsed(:'plot')) COLUMNS y float8 PATH '@y')
      JOIN xmltable('//g[@class="rows"]//circle' PASSING (parsed(:'plot')) COLUMNS cy float8 PATH '@cy') dots ON abs(cy - y) < 50
      GROUP BY y) bands;
SELECT alike(array_to_string(texts(:'plot', '//text[@class="caption"]'), ' '), '%Not drawn: 100 rows with a missing value.',
             'rows that lack a coordinate are reported');
SELECT is(texts(:'plot', '//text[@class="size"]'), array_agg(n || ' rows' ORDER BY cluster), 'and still counted')
FROM (SELECT kmeans_predict(:'model', p) AS cluster, count(*) AS n FROM plans p GROUP BY 1) counts;
SELECT is((ticks(kmeans_plot(:'model', 'plans', 'town'), 'x'))[8], '(72 others)', 'rare levels share a band');

-- Embeddings: a plane in 64 dimensions, with a little noise. The scores have variances 9 and 1.
CREATE TABLE documents AS
SELECT a, b, ARRAY(SELECT (a + b * (1 - j % 2 * 2)) / 8 + 5 + 0.001 * bell(i, j) FROM generate_series(1, 64) j) AS embedding
FROM (SELECT i, 3 * sqrt(2) * cos(i * pi() / 100) AS a, sqrt(2) * sin(i * pi() / 50) AS b FROM generate_series(1, 200) i) scores;
SELECT kmeans_fit('documents', 4, '{embedding}') AS model \gset
SELECT kmeans_plot(:'model', 'documents') AS plot \gset
SELECT is(axis_titles(:'plot'), '{principal component 1 (90% of the variance), principal component 2 (10% of the variance)}',
          'embeddings get their principal components');
CREATE TABLE projected AS SELECT * FROM circles(:'plot', '//g[@class="rows"]//circle');
SELECT is(count(*), 200::bigint, 'and each row its scores') FROM documents d
WHERE EXISTS (SELECT FROM projected WHERE abs(x - a) < 0.01 AND abs(abs(y) - abs(b)) < 0.01 AND cluster = kmeans_predict(:'model', d));
SELECT is(count(*), 4::bigint, 'as do the centroids')
FROM circles(:'plot', '//g[@class="centroid"]/g[1]/circle') c
JOIN (SELECT cluster, avg(x) AS x, avg(y) AS y FROM projected GROUP BY 1) m USING (cluster) WHERE abs(c.x - m.x) + abs(c.y - m.y) < 0.01;
SELECT is(axis_titles(kmeans_plot(:'model', 'documents', 'embedding[3]', 'PC2')),
          '{embedding[3], principal component 2 (10% of the variance)}', 'an element, and a component by name');
SELECT is(kmeans_plot(:'model', 'SELECT * FROM documents ORDER BY b'), :'plot', 'the order of the vectors has no effect');
CREATE TABLE long_vectors AS
SELECT ARRAY(SELECT CASE WHEN i % 100 > 0 OR j > 9 THEN sin(i * j) END FROM generate_series(1, 900) j) AS v FROM generate_series(1, 1100) i;
SET LOCAL cluster.threads = 2;
SELECT is(texts(kmeans_plot(model, 'long_vectors'), '//text[@class="size"]'),
          ARRAY(SELECT count(*) || CASE count(*) WHEN 1 THEN ' row' ELSE ' rows' END FROM long_vectors l
                GROUP BY kmeans_predict(model, l) ORDER BY kmeans_predict(model, l)), 'a large model labels rows in threads')
FROM kmeans_fit('SELECT * FROM long_vectors LIMIT 200', 20) model;
SELECT ok(is_sound(kmeans_plot(:'model', 'SELECT * FROM documents LIMIT ' || n)), 'components of ' || n || ' rows')
FROM generate_series(0, 2) n;

-- Many rows: a large cluster, one of a quarter its size, and five rows far away.
CREATE TABLE many AS
SELECT i, CASE WHEN i <= 5 THEN 90 WHEN i % 5 = 0 THEN 30 ELSE 0 END + sin(i) AS x, 20 * cos(i * 0.37::float8) AS y
FROM generate_series(1, 200000) i;
SELECT kmeans_fit('many', 3, '{x, y}', '{"scale": "none", "start": [[0, 0], [30, 0], [90, 0]]}') AS model \gset
SELECT kmeans_plot(:'model', 'many') AS plot \gset
SELECT is(texts(:'plot', '//text[@class="size"]'), '{"159,996 rows", "39,999 rows", 5 rows}', 'the sizes are exact');
SELECT ok(n[1] + n[2] BETWEEN 5900 AND 6200 AND n[1] / n[2]::float8 BETWEEN 3.6 AND 4.4 AND n[3] = 5,
          'the sample is in proportion, and keeps the small cluster')
FROM (SELECT array_agg(n ORDER BY cluster) AS n
      FROM (SELECT cluster, count(*) AS n FROM circles(:'plot', '//g[@class="rows"]//circle') GROUP BY 1) c) counts;
SELECT is(kmeans_plot(:'model', 'SELECT * FROM many ORDER BY y'), :'plot', 'the order of the rows has no effect');
SELECT is(kmeans_plot(:'model', source || ' ORDER BY i'), kmeans_plot(:'model', source || ' ORDER BY i DESC'), 'nor of repeated ones')
FROM format('SELECT round(x * 50) / 50 AS x, round(y * 5) / 5 AS y FROM many') source;
SELECT cmp_ok(count_of(kmeans_plot(:'model', 'SELECT x * (i % 2) AS x, y * (i % 2) AS y FROM many'), '//g[@class="rows"]//circle[@cx > 100]'),
              '>', 1000, 'a heap of equal rows does not crowd out the rest');
SELECT ok(octet_length(plot) < 500000 AND is_sound(plot), 'under 500 kB with k = ' || k)
FROM unnest('{20, 60, 1000}'::int[]) k,
     kmeans_plot(kmeans_fit('SELECT x, y FROM many WHERE i <= 12000', k, options => '{"effort": "fast"}'), 'many') plot;

-- Twenty clusters whose centroids all but coincide in the two dimensions shown.
CREATE TABLE stacked AS SELECT noise(i, 1) AS x, noise(i, 2) AS y, i % 20 * 100 AS z FROM generate_series(1, 2000) i;
SELECT kmeans_plot(kmeans_fit('stacked', 20, options => '{"scale": "none"}'), 'stacked', 'x', 'y') AS plot \gset
CREATE TABLE badges AS
SELECT * FROM xmltable('//g[@class="centroid"]' PASSING (parsed(:'plot'))
                       COLUMNS fill text PATH '@fill', x float8 PATH 'text/@x', y float8 PATH 'text/@y');
SELECT is(count(DISTINCT fill), 20::bigint, 'each has its own colour') FROM badges;
SELECT cmp_ok(min(point(a.x, a.y) <-> point(b.x, b.y)), '>', 23.8::float8, 'their numbers do not overlap')
FROM badges a JOIN badges b ON a.fill < b.fill;
SELECT cmp_ok(count_of(:'plot', '//line[@class="leader"]'), '>', 10, 'and lines lead to the centroids');

SELECT kmeans_plot(kmeans_fit('stacked', 30, '{x, y}'), 'stacked') AS plot \gset
SELECT is(ARRAY[count_of(:'plot', '//g[@class="key"]'), count_of(:'plot', '//*[@class="centroid"]')], '{20, 30}',
          'of 30 clusters, 20 are in the legend and all are marked');

-- Odd arguments.
SELECT is(kmeans_plot(NULL, 'many'), NULL, 'no model, no picture');
SELECT is(texts(kmeans_plot(:'model', 'SELECT * FROM many WHERE false'), '//text[@class="title"]'), '{0 rows in 3 clusters}', 'no rows');
SELECT alike(error_of(format('SELECT kmeans_plot(%s)', arguments)), error, 'refused: ' || error)
FROM (VALUES ($$kmeans_fit('billed', 2), NULL$$, '22004: source must not be NULL'),
             ($$kmeans_fit('billed', 2), 'billed', 'vists'$$, '42703: there is no feature named "vists"%visits%'),
             ($$kmeans_fit('billed', 2), 'many'$$, '42703: column "spend", which the model needs, does not exist%'),
             ($$kmeans_fit('billed', 2), 'DELETE FROM many RETURNING *'$$, '22023: the source must be%'),
             ($$kmeans_fit('plans', 2), 'plans', 'pc1'$$, '22023: principal components need%'),
             ($$kmeans_fit('documents', 2), 'documents', 'embedding'$$, '22023: "embedding" holds 64 features%embedding[1]%'),
             ($$kmeans_fit('stacked', 1001, options => '{"effort": "fast"}'), 'stacked'$$, '54000: a plot can show at most 1000 clusters%'),
             ($$kmeans_fit('SELECT z * 1e-80 AS z FROM stacked', 2, options => '{"scale": "standard"}'), 'SELECT 1e99 AS z'$$, '22003: a row is too far%')) cases(arguments, error);

CREATE TABLE commas AS SELECT v.* FROM (VALUES (1, 'a (b), c'), (9, 'd')) v ("x (y), z", plan), generate_series(1, 5);
SELECT is(texts(kmeans_plot(kmeans_fit('commas', 2), 'commas'), '//text[@class="trait"]'),
          ARRAY['low x (y), z (1 vs 5)', 'mostly plan = a (b), c (100% vs 50%)', 'high x (y), z (9 vs 5)', 'mostly plan = d (100% vs 50%)'],
          'the legend has a line for each trait, whatever its name holds');

SELECT * FROM finish();
ROLLBACK;
