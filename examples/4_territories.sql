-- Sales territories of equal size, and of equal revenue, for generated shops.
CREATE EXTENSION IF NOT EXISTS cluster;

\echo '== Territories =='
\echo
\echo '6,000 shops lie in 40 towns, of which a few are much larger than the rest.'
\echo
SELECT setseed(0.5) AS seed \gset

CREATE TEMPORARY TABLE towns AS
SELECT town, 900 * random() AS east, 600 * random() AS north FROM generate_series(0, 39) AS town;
CREATE TEMPORARY TABLE shops AS
SELECT id, east + 60 * (random() + random() - 1) AS east, north + 60 * (random() + random() - 1) AS north,
       round(100 * exp(2 * random())) AS revenue
FROM (SELECT id, floor(40 * random() ^ 3) AS town FROM generate_series(1, 6000) AS id) AS drawn
JOIN towns USING (town);

\set ECHO queries
SELECT cluster AS territory, free.size AS shops_if_free, even.size AS shops_if_balanced
FROM kmeans_centroids(kmeans_fit('shops', 8, '{east, north}', '{"scale": "none"}')) free
JOIN kmeans_centroids(kmeans_fit('shops', 8, '{east, north}', '{"scale": "none", "balanced": true}')) even
USING (cluster) ORDER BY cluster;
\set ECHO none

\echo 'With a weight, it is the revenue that is balanced.'
\echo
\set ECHO queries
SELECT territory, count(*) AS shops, sum(revenue) AS revenue
FROM (SELECT revenue, kmeans(ARRAY[east, north], 8, '{"scale": "none", "balanced": true}', weight => revenue)
                      OVER () AS territory FROM shops) AS assigned
GROUP BY territory ORDER BY territory;
\set ECHO none

\! mkdir -p build/demo
SELECT kmeans_plot(kmeans_fit('shops', 8, '{east, north}', '{"scale": "none", "balanced": true}'),
                   'shops', 'east', 'north')
\g (format=unaligned tuples_only) build/demo/territories.svg
\echo 'The map is in build/demo/territories.svg.'
\echo
