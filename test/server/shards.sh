#!/usr/bin/env bash
# kmeans_fit on a coordinator with two real shard servers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/tasks.sh
source scripts/tasks.sh
need_packages iproute2
# shellcheck source=scripts/server.sh
source scripts/server.sh
# shellcheck source=scripts/shards.sh
source scripts/shards.sh

stage_installation
start_server coordinator
use_server coordinator
start_shard east
start_shard west

psql -Xq -v ON_ERROR_STOP=1 <<'SQL'
CREATE EXTENSION pgtap;
SELECT setseed(0.5) \gset
CREATE TABLE single AS
SELECT i AS id, i % 3 * 2.5 + random() + random() + random() AS spend, (i % 2 * 3 + random() * 2.5)::numeric(9, 6) AS visits,
       date '2024-01-01' + (random() * 100)::int + i % 3 * 60 AS day,
       CASE WHEN i = 999999 THEN 'only in the west' WHEN random() < 0.3 THEN 'basic' ELSE 'pro' END AS plan, 1 + i % 2 AS weight
FROM generate_series(1, 1000000) i;
CREATE TABLE sharded (LIKE single) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE in_east PARTITION OF sharded FOR VALUES FROM (1) TO (400001) SERVER east OPTIONS (table_name 'rows');
CREATE FOREIGN TABLE in_west (plan text, weight int, day date, visits numeric(9, 6), spend float8, id int)
SERVER west OPTIONS (table_name 'rows');
ALTER TABLE sharded ATTACH PARTITION in_west FOR VALUES FROM (400001) TO (1000001);
SQL
for part in 'east id <= 400000' 'west id > 400000'; do
    psql -Xqc "COPY (SELECT * FROM single WHERE ${part#* }) TO STDOUT" | on_shard "${part%% *}" \
        -c "CREATE TYPE plan AS ENUM ('pro', 'basic', 'only in the west'); CREATE DOMAIN visits AS numeric(9, 6)" \
        -c 'CREATE TABLE rows (id int, spend float8, visits visits, day date, plan plan, weight int)' \
        -c 'COPY rows FROM STDIN'
done

TRAFFIC=$(traffic_command) psql -XqAt -v ON_ERROR_STOP=1 <<'SQL'
SET cluster.progress = off;
SELECT no_plan();
CREATE FUNCTION fit(source text) RETURNS kmeans_model
RETURN kmeans_fit(source, 6, '{spend, visits, day, plan}', '{"weight": "weight"}');
CREATE FUNCTION sizes(model kmeans_model) RETURNS bigint[] RETURN (SELECT array_agg(size) FROM kmeans_centroids(model));
CREATE TABLE expected AS SELECT fit('single') AS model;

CREATE TABLE pushed AS SELECT fit('sharded') AS model;
\set pushed_bytes `sh -c "$TRAFFIC"`
SELECT ok(p.n = 1000000 AND abs(p.sse / e.sse - 1) < 0.001, 'the SSE is within 0.1% of a single server''s')
FROM pushed, kmeans_summary(pushed.model) p, expected, kmeans_summary(expected.model) e;
SELECT is(sizes(model), (SELECT array_agg(n ORDER BY c) FROM (SELECT kmeans_predict(model, s) AS c, count(*) AS n FROM single s GROUP BY 1) g),
          'the sizes are those of all the rows') FROM pushed;
SELECT is(model::jsonb #> '{columns,3,levels}', '["basic", "only in the west", "pro"]', 'and so are the levels') FROM pushed;
SET cluster.max_memory = '32MB';
SELECT is(sizes(fit('single')), sizes(model), 'a single server past its memory gives the same clusters') FROM pushed;
RESET cluster.max_memory;

CREATE FUNCTION fit_places(source text) RETURNS kmeans_model
RETURN kmeans_fit(source, 3, '{visits, weight}', '{"place": ["weight", "visits"]}');
SELECT is(sizes(model), (SELECT array_agg(n ORDER BY c) FROM (SELECT kmeans_predict(model, s) AS c, count(*) AS n FROM single s GROUP BY 1) g WHERE c IS NOT NULL),
          'shards read places as we do') FROM fit_places('sharded') model;

-- postgres_fdw leaves out implicit casts, and visits has another type on the shards.
SELECT kmeans_agg(ARRAY[spend, visits, weight], 3) AS numbers FROM single WHERE id <= 1000 \gset
SELECT results_eq(format(query, :'numbers', 'in_east'), format(query, :'numbers', 'single'), 'a shard ' || what)
FROM (VALUES ('SELECT sum(id) FROM %2$s WHERE id <= 1000 AND kmeans_predict(%1$L, ARRAY[spend, visits, weight]) = 2',
              'labels an array of mixed types'),
             ('SELECT sum(id) FROM %2$s WHERE id <= 1000 AND kmeans_predict(%1$L, ROW(spend, NULL, ''2'')) = 2',
              'labels a row with literals'),
             ('SELECT kmeans_predict(%1$L, ARRAY[floor(spend), weight, 1]), count(*) FROM %2$s WHERE id <= 1000
               GROUP BY ARRAY[floor(spend), weight, 1] ORDER BY 1, 2', 'labels an array that it groups by')) q (query, what);

ALTER SERVER east OPTIONS (DROP extensions);
ALTER SERVER west OPTIONS (DROP extensions);
SELECT is(fit('sharded')::text, model::text, 'without the extension there, the rows are read') FROM expected;
\set pulled_bytes `sh -c "$TRAFFIC"`
\echo # :pushed_bytes bytes crossed the network with passes on the shards, and :pulled_bytes without
SELECT cmp_ok(:pushed_bytes::float8 / :pulled_bytes, '<', 0.08::float8, 'which takes many times the traffic');
ALTER SERVER east OPTIONS (ADD extensions 'cluster');
ALTER SERVER west OPTIONS (ADD extensions 'cluster');

CREATE ROLE analyst;
GRANT SELECT ON sharded, in_east, in_west TO analyst;
ALTER TABLE sharded ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_rows ON sharded USING (id <= 1000);
SET ROLE analyst;
SELECT is((kmeans_summary(fit('sharded'))).n, 1000::bigint, 'row security on the table holds');
RESET ROLE;
SELECT * FROM finish();
SQL

fit="SELECT (kmeans_summary(fit('sharded'))).n"

on_shard east -c "CREATE DOMAIN code AS char(4); CREATE DOMAIN flag AS boolean;
    CREATE TABLE coded AS SELECT ('c' || i % 2)::code, (i % 2 = 0)::flag FROM generate_series(1, 400) i"
psql -Xq -c "CREATE TABLE all_coded (code text, flag text) PARTITION BY LIST (flag); CREATE SCHEMA hidden;
    CREATE FOREIGN TABLE hidden.coded PARTITION OF all_coded DEFAULT SERVER east OPTIONS (schema_name 'public');
    GRANT SELECT ON all_coded, hidden.coded TO analyst"
labels="SELECT count(DISTINCT (kmeans_predict(model, t), flag)), count(kmeans_predict(model, t)) FROM kmeans_fit('all_coded', 2) model, all_coded t"
tap "a shard's domains, declared as text here, give the levels that are read here" "$(psql -XqAt -c "$labels")" '2|400'
tap 'a partition in a schema that may not be used is read through its parent' "$(psql -XqAt -c 'SET ROLE analyst' -c "$labels")" '2|400'


plans=$(psql -XqAt -c "LOAD 'auto_explain'" -c 'SET auto_explain.log_min_duration = 0; SET auto_explain.log_level = notice;
    SET auto_explain.log_nested_statements = on; SET auto_explain.log_analyze = on' -c "$fit" 2>&1)
scans=$(grep -c 'Foreign Scan' <<<"$plans")
tap 'every scan of a shard runs beside the other, and returns one row' \
    "$(grep -c 'Async Foreign Scan.*actual.* rows=1[ .]' <<<"$plans") $((scans >= 6))" "$scans 1"

# The fit waits on the lock, in the middle of a pass, while its shard goes down.
on_shard west -c 'BEGIN; LOCK TABLE rows; SELECT pg_sleep(60)' >/dev/null 2>&1 &
until [ "$(on_shard west -c "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")" = 1 ]; do sleep 0.05; done
psql -XqAt -v VERBOSITY=sqlstate -c "$fit" >"$scratch/outcome" 2>&1 &
fitting=$!
while [ "$(on_shard west -c 'SELECT count(*) FROM pg_locks WHERE NOT granted')" = 0 ] && kill -0 $fitting; do sleep 0.05; done
as_server_user "$server_bin/pg_ctl" stop -s -m immediate -D "$scratch/west/data"
wait
tap 'a shard that goes down gives an error and no model' \
    "$(grep -v '^WARNING' "$scratch/outcome" | cut -c -10)" 'ERROR:  08'
