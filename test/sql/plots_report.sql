\set ECHO none
\i test/prelude.sql
\i test/pictures.sql
SELECT no_plan();
SET client_min_messages = warning;

-- The cells of each row of a section's tables, but for badges and bars.
CREATE FUNCTION cells(page text, section text) RETURNS SETOF text[]
BEGIN ATOMIC
    SELECT texts(tr::text, '//td[not(@class="badge" or @class="bars")]')
    FROM unnest(xpath(format('//section[@class="%s"]//tr[td]', section), parsed(page))) tr;
END;
CREATE FUNCTION note(page text, section text) RETURNS text
RETURN (texts(page, format('//section[@class="%s"]/p', section)))[1];

-- Three segments of 100, 200 and 300, which spend 10, 50 and 90.
CREATE TABLE "R&D <shop>" AS
SELECT i AS id, CASE WHEN i <= 100 THEN 10 WHEN i <= 300 THEN 50 ELSE 90 END + (i % 2 * 2 - 1)::float8 AS spend,
       CASE WHEN i <= 100 THEN '<b>' ELSE 'plus' END AS plan, date '2024-01-01' + i % 2 * 2 AS joined
FROM generate_series(1, 600) i;
ALTER TABLE "R&D <shop>" ADD PRIMARY KEY (id);
SELECT count(*) AS k FROM segment_table('"R&D <shop>"', 3, names => ARRAY['<script>', 'b & "c"', '常連'],
                                        options => '{"order_by": "spend", "feature_weights": {"joined": 0.01}}') \gset
SELECT segment_report('"R&D <shop>"') AS page \gset

SELECT ok(is_sound(:'page') AND :'page' LIKE '<!DOCTYPE html>%' AND :'page' !~ 'url\(|@import', 'a self-contained page');
SELECT is(texts(:'page', '//h1'), '{Segments of R&D <shop>}', 'the title');
SELECT results_eq(format('SELECT c[1], c[2], c[3], c[4] FROM cells(%L, ''segments'') c', :'page'),
                  $$SELECT name, size::text, round(100 * share) || '%', description FROM "R&D <shop>_segment_centroids" ORDER BY segment$$,
                  'each segment''s name, size and description');
SELECT bag_eq(format('SELECT cells(%L, ''profile'')', :'page'),
              $$VALUES ('{spend, 10.0, 50.0, 90.0, 63.3}'::text[]), ('{plan = <b>, 100%, 0%, 0%, 17%}'),
                       ('{joined, 2024-01-02, 2024-01-02, 2024-01-02, 2024-01-02}')$$, 'the profile');
SELECT is(array_agg(sign(get_byte(colour, 0) - get_byte(colour, 2)) ORDER BY place), '{-1, -1, 1}', 'blue below the mean, and orange above')
FROM unnest(attributes(:'page', '//tr[td="spend"]/td/@style')) WITH ORDINALITY AS cell (style, place), decode(right(style, 6), 'hex') colour;
SELECT is(count_of(:'page', '//g[@class="rows"]//circle'), 600, 'the scatter plot');
SELECT is(texts(:'page', '//g[@class="legend"]/text[@class="name"]'), ARRAY['<script>', 'b & "c"', '常連'], 'with the names');
SELECT is(note(:'page', 'moves'), 'The segments have not been refreshed yet.', 'no moves yet');
SELECT is(count_of(:'page', '//section[@class="drift"]//svg'), 0, 'and no drift');

SELECT run AS quiet FROM segment_refresh('"R&D <shop>"') \gset
SELECT is(note(segment_report('"R&D <shop>"'), 'moves'), 'At the last refresh, no row changed segment.', 'a quiet refresh');

UPDATE "R&D <shop>" SET spend = 80 WHERE id BETWEEN 101 AND 130;
UPDATE "R&D <shop>" SET spend = NULL, plan = NULL, joined = NULL WHERE id = 600;
INSERT INTO "R&D <shop>" SELECT i, 12, '<b>', '2024-01-02' FROM generate_series(601, 604) i;
SELECT drift FROM segment_refresh('"R&D <shop>"') \gset
UPDATE "R&D <shop>_segment_runs" SET ran_at = timestamptz '2025-03-01 03:00:59+01' + run * interval '24 hours';
SELECT segment_report('"R&D <shop>"') AS page \gset
SELECT is(texts(:'page', '//p[@class="summary"]'),
          ARRAY['603 rows in 3 segments, in the column "segment". Refreshed 2025-03-04 02:00 UTC.'], 'the summary');
SELECT is(note(:'page', 'moves'), 'At the last refresh, 31 rows changed segment and 4 were new.', 'the moves');
SELECT is(ARRAY(SELECT cells(:'page', 'moves')), ARRAY[['b & "c"', '常連', '30'], ['new', '<script>', '4'], ['常連', 'no segment', '1']],
          'from where to where');
SELECT is(ARRAY(SELECT c[5] FROM cells(:'page', 'segments') c), '{+4, -30, +29}', 'and what each segment gained');
SELECT ok(array_agg(round(x) ORDER BY x) = '{2, 3}' AND abs(min(y) - 1) < 0.01 AND abs(max(y) / :drift - 1) < 0.002, 'the drift of each refresh')
FROM circles(:'page', '//g[@class="curve"]/circle', '//section[@class="drift"]');
SELECT is(c, ARRAY['3', '2025-03-04 02:00 UTC', 'refit', '603', '4', '31', round(:drift, 2)::text], 'the latest run')
FROM cells(:'page', 'drift') c LIMIT 1;

SAVEPOINT settings;
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL TimeZone = 'Pacific/Chatham';
SET LOCAL extra_float_digits = -15;
SET LOCAL search_path = pg_catalog;
SELECT public.segment_report('public."R&D <shop>"') AS elsewhere \gset
ROLLBACK TO settings;
SELECT is(:'elsewhere'::text, :'page', 'settings have no effect');

UPDATE "R&D <shop>_segment_centroids" SET name = NULL WHERE segment = 1;
DELETE FROM "R&D <shop>_segment_centroids" WHERE segment = 2;
SELECT is(ARRAY(SELECT c[1] FROM cells(segment_report('"R&D <shop>"'), 'segments') c), '{segment 1, segment 2, 常連}', 'edited centroids');
SELECT count(*) AS k FROM segment_table('"R&D <shop>"', 2, '{spend}') \gset
SELECT is(count(*), 1::bigint, 'the runs of an earlier segmentation are left out') FROM cells(segment_report('"R&D <shop>"'), 'drift');

-- It reads as the caller.
CREATE ROLE regress_reader;
GRANT SELECT ON "R&D <shop>_segment_runs", "R&D <shop>_segment_centroids", "R&D <shop>_segment_moves" TO regress_reader;
SET LOCAL ROLE regress_reader;
SELECT alike(error_of($$SELECT segment_report('"R&D <shop>"')$$), '42501: permission denied for table R&D <shop>', 'the rows need a grant');
RESET ROLE;
GRANT SELECT ON "R&D <shop>" TO regress_reader;
SET LOCAL ROLE regress_reader;
SELECT ok(is_sound(segment_report('"R&D <shop>"')), 'and SELECT is enough');
RESET ROLE;
ALTER TABLE "R&D <shop>" ENABLE ROW LEVEL SECURITY;
SET LOCAL ROLE regress_reader;
SELECT alike(error_of($$SELECT segment_report('"R&D <shop>"')$$), '42501: row security may hide rows%', 'row security is refused');
RESET ROLE;

-- Other shapes of segmentation.
CREATE TABLE keyless AS SELECT noise(i, 1) AS x, noise(i, 2) AS y FROM generate_series(1, 300) i;
SELECT count(*) AS k FROM segment_table('keyless', 23, segment_column => 'Group') \gset
UPDATE keyless SET x = 1 - x;
SELECT run FROM segment_refresh('keyless', 'Group', false) \gset
SELECT segment_report('keyless', 'group') AS page \gset
SELECT alike(note(:'page', 'moves'), '%The table has no key, so the moves are not recorded.', 'no key');
SELECT is(ARRAY[count_of(:'page', '//section[@class="profile"]//table'), count_of(:'page', '//td[@class="heat"]')], '{3, 46}',
          'many segments go on in further tables');
CREATE TABLE members AS SELECT i AS id FROM generate_series(1, 40) i;
CREATE VIEW totals AS SELECT i AS id, i % 4 + noise(i, 1) AS orders FROM generate_series(11, 90) i;
SELECT count(*) AS k FROM segment_table('members', 1, source => 'totals', key => 'id') \gset
SELECT is(count_of(segment_report('members'), '//g[@class="rows"]//circle'), 30, 'with a source: the rows that both have');
SELECT alike(error_of($$SELECT segment_report('keyless')$$), '42704: table public.keyless has no segmentation%', 'no segmentation');
DROP TABLE members_segment_centroids;
SELECT alike(error_of($$SELECT segment_report('members')$$), '42P01: the table of centroids%is missing%', 'a lost side table');

SELECT * FROM finish();
ROLLBACK;
