#!/usr/bin/env bash
# Thirty nights of new, changed and deleted customers, each refreshed in a session of its own.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=test/server/segment_support.sh
source test/server/segment_support.sh

stage_installation
start_server main
use_server main

# Four kinds that overlap. The hidden kind is the judge of what a segment means. Over the month,
# the spend of the dormant passes that of the regulars, and is no longer low.
sql >/dev/null <<'SQL'
CREATE EXTENSION cluster;
CREATE TABLE kinds (kind integer, name text, spend float8, growth float8, visits integer, days_away integer);
INSERT INTO kinds VALUES (0, 'casual', 40, 0, 4, 25), (1, 'dormant', 150, 7, 2, 160),
                         (2, 'regular', 280, -1, 24, 5), (3, 'premium', 900, 5, 12, 12);
CREATE FUNCTION around(x float8) RETURNS float8 RETURN x * (0.5 + (random() + random()) / 2);
CREATE FUNCTION draw(of_kind integer, night integer, OUT kind integer, OUT spend float8, OUT visits integer, OUT days_away integer)
BEGIN ATOMIC
    SELECT kind, around(spend + growth * night), around(visits)::integer, around(days_away)::integer FROM kinds WHERE kind = of_kind;
END;
CREATE TABLE customers (id serial PRIMARY KEY, kind integer, spend float8, visits integer, days_away integer);
SELECT setseed(0);
INSERT INTO customers (kind, spend, visits, days_away) SELECT d.* FROM generate_series(1, 4000) i, draw(i % 4, 0) d;
SELECT segment_table('customers', 4, '{spend, visits, days_away}', names => '{casual, dormant, regular, premium}',
                     options => '{"order_by": "spend"}');
SQL

for night in $(seq 30); do
    result=$(sql -v night="$night" <<'SQL'
SET client_min_messages = error;
SELECT setseed(:night / 100.0) \gset
CREATE TEMPORARY TABLE gone AS SELECT id, segment FROM customers WHERE random() < 0.02;
DELETE FROM customers WHERE id IN (SELECT id FROM gone);
UPDATE customers c SET (kind, spend, visits, days_away) =
    (SELECT * FROM draw(CASE WHEN (id + :night) % 10 = 0 THEN (c.kind + 1) % 4 ELSE c.kind END, :night))
WHERE random() < 0.2;
INSERT INTO customers (kind, spend, visits, days_away) SELECT d.* FROM generate_series(1, 100) i, draw(i % 4, :night) d;
CREATE TEMPORARY TABLE before AS SELECT id, segment, ctid AS address FROM customers;
SELECT * FROM segment_refresh('customers') \gset

SELECT
    (SELECT warning IS NOT NULL FROM customers_segment_runs WHERE run = :run)
    OR (SELECT description LIKE '%low spend%' FROM customers_segment_centroids WHERE name = 'dormant')
    OR (SELECT avg(ln(spend)) FILTER (WHERE segment = 2) < avg(ln(spend)) - 0.2 * stddev(ln(spend)) FROM customers),
    (SELECT count(*) = 4 AND min(purity) > 0.9
     FROM (SELECT avg((k.name = s.name)::integer) FROM customers JOIN kinds k USING (kind)
           JOIN customers_segment_centroids s USING (segment) GROUP BY segment) AS p (purity)),
    (SELECT bool_and(s.size = c.size AND abs(s.spend - c.spend) < 1e-6)
     FROM (SELECT segment, count(*) AS size, avg(spend) AS spend FROM customers GROUP BY segment) c
     JOIN customers_segment_centroids s USING (segment)),
    (SELECT array_agg((id, b.segment, c.segment) ORDER BY id) FROM customers c JOIN before b USING (id) WHERE c.ctid <> address)
    = (SELECT array_agg((id, from_segment, to_segment) ORDER BY id) FROM customers_segment_moves WHERE run = :run AND cause <> 'deleted'),
    (SELECT array_agg((id, segment) ORDER BY id) FROM gone)
    = (SELECT array_agg((id, from_segment) ORDER BY id) FROM customers_segment_moves WHERE run = :run AND cause = 'deleted'),
    :added;
SQL
    )
    tap "night $night: names keep their meaning, centroids are means, and the rows written are the moves" \
        "$result" 't|t|t|t|t|100'
done
tap 'though the order by spend has changed' \
    "$(sql -c 'SELECT name FROM customers_segment_centroids ORDER BY spend' | xargs)" 'casual regular dormant premium'
tap 'the centroids followed the data at first' \
    "$(sql -c 'SELECT sum(centroid_shift) > 0 AND count(warning) = 0 FROM customers_segment_runs WHERE run <= 12')" t
tap 'and in the end a warning names the segment and the feature' \
    "$(sql -c 'SELECT warning FROM customers_segment_runs WHERE run = 31' | grep -c '^Segment 2 ("dormant") had low spend')" 1
