-- The four pictures, of a generated shop. Run it from the project's root: it writes to build/demo.
CREATE EXTENSION IF NOT EXISTS cluster;

\echo '== Pictures =='
\echo
SELECT setseed(0.25) AS seed \gset

CREATE TEMPORARY TABLE shoppers AS
SELECT to_char(id, '"C-"FM0000') AS id,
       round(('{45, 240, 950, 130}'::int[])[kind] * exp(0.9 * (random() + random() + random() - 1.5)))
           AS spend,
       (('{5, 24, 13, 3}'::int[])[kind] * (0.4 + 0.6 * (random() + random())))::int AS visits,
       round(('{30, 8, 16, 150}'::int[])[kind] * (0.3 + 0.7 * (random() + random()))) AS days_away,
       CASE WHEN random() < 0.1 THEN 'prepaid'
            ELSE ('{prepaid, monthly, business, monthly}'::text[])[kind] END AS plan,
       random() < ('{0.14, 0.04, 0.06, 0.55}'::float8[])[kind] AS cancelled
FROM (SELECT id, width_bucket(random(), '{0, 0.38, 0.66, 0.82}'::float8[]) AS kind
      FROM generate_series(1, 1200) AS id) AS drawn;
ALTER TABLE shoppers ADD PRIMARY KEY (id);
\set features '{spend, visits, days_away, plan}'

\! mkdir -p build/demo
\set ECHO queries
SELECT kmeans_elbow_plot('shoppers', 10, :'features')
\g (format=unaligned tuples_only) build/demo/elbow.svg
SELECT kmeans_plot(kmeans_fit('shoppers', 4, :'features'), 'shoppers', 'spend', 'visits')
\g (format=unaligned tuples_only) build/demo/scatter.svg
SELECT linkage_plot(linkage_fit('shoppers', 'id', :'features'), 4, max_leaves => 24)
\g (format=unaligned tuples_only) build/demo/dendrogram.svg
\set ECHO none

-- Segment the table, and let eight weeks pass. Each week more shoppers change their ways.
DO $$
BEGIN
    PERFORM segment_table('shoppers', 4, '{spend, visits, days_away, plan}',
                          names => '{Occasional, Lapsed, Regulars, Big spenders}',
                          options => '{"order_by": "spend"}');
    FOR week IN 1 .. 8 LOOP
        UPDATE shoppers SET days_away = days_away + 110, visits = visits / 4
        WHERE days_away < 60 AND random() < 0.002 * week;
        UPDATE shoppers SET days_away = 5, visits = visits + 15, spend = spend + 120
        WHERE visits < 10 AND random() < 0.003 * week;
        PERFORM segment_refresh('shoppers');
    END LOOP;
    UPDATE shoppers_segment_runs SET ran_at = ran_at - (9 - run) * interval '7 days';
END
$$;

\set ECHO queries
SELECT segment_report('shoppers', options => '{
    "title": "Who our shoppers are", "rows": "shoppers", "outcomes": ["cancelled"], "value": "spend",
    "labels": {"cancelled": "Cancelled", "spend": "Spend", "visits": "Visits", "days_away": "Days away", "plan": "Plan"}}')
\g (format=unaligned tuples_only) build/demo/report.html
\set ECHO none

\echo
\echo 'Open elbow.svg, scatter.svg, dendrogram.svg and report.html in build/demo.'
\echo
