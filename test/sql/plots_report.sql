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
SELECT results_eq(format('SELECT c[1], c[2], c[3] FROM cells(%L, ''segments'') c', :'page'),
                  $$SELECT name, size::text, round(100 * share) || '%' FROM "R&D <shop>_segment_centroids" ORDER BY segment$$,
                  'each segment''s name and size');
SELECT is((attributes(:'page', '//section[@class="segments"]//li'))[:2],
          ARRAY[E'plan: mostly <b> (100% vs 17% overall)\n', E'spend: very low (10.0 vs 63.3)\n'], 'and its traits');
SELECT bag_eq(format('SELECT cells(%L, ''profile'')', :'page'),
              $$VALUES ('{spend, 10.0, 50.0, 90.0, 63.3}'::text[]), ('{plan = <b>, 100%, 0%, 0%, 17%}'),
                       ('{joined, 2024-01-02, 2024-01-02, 2024-01-02, 2024-01-02}')$$, 'the profile');
SELECT is(array_agg(sign(get_byte(colour, 0) - get_byte(colour, 2)) ORDER BY place), '{-1, -1, 1}', 'blue below the mean, and orange above')
FROM unnest(attributes(:'page', '//tr[td="spend"]/td/@style')) WITH ORDINALITY AS cell (style, place), decode(right(style, 6), 'hex') colour;
SELECT is(count_of(:'page', '//g[@class="rows"]//circle'), 600, 'the scatter plot');
SELECT is(texts(:'page', '//ul[@class="legend"]//span'), ARRAY['<script>', 'b & "c"', '常連'], 'with the names');
SELECT is(attributes(:'page', '//section/@class'), '{segments, profile, scatter, rules, stability}', 'no outcomes, and no history yet');
SELECT is(ARRAY(SELECT c[3] || ' ' || c[4] FROM cells(:'page', 'rules') c), array_fill('100% 100%'::text, '{3}'), 'a rule finds each segment');
SELECT is_empty(format('SELECT id FROM "R&D <shop>" WHERE segment IS DISTINCT FROM %s', (texts(:'page', '//pre'))[1]), 'and their SQL runs');
SELECT is(ARRAY(SELECT c[2] || ' ' || split_part(c[3], ':', 1) FROM cells(:'page', 'stability') c), array_fill('100% stable'::text, '{3}'),
          'they are stable');

SELECT run AS quiet FROM segment_refresh('"R&D <shop>"') \gset
SELECT alike(note(segment_report('"R&D <shop>"'), 'moves'), '100\% of rows are in % At the last refresh, none changed segment.', 'a quiet refresh');

UPDATE "R&D <shop>" SET spend = 80 WHERE id BETWEEN 101 AND 130;
UPDATE "R&D <shop>" SET spend = NULL, plan = NULL, joined = NULL WHERE id = 600;
INSERT INTO "R&D <shop>" SELECT i, 12, '<b>', '2024-01-02' FROM generate_series(601, 604) i;
SELECT drift FROM segment_refresh('"R&D <shop>"') \gset
UPDATE "R&D <shop>_segment_runs" SET ran_at = timestamptz '2025-03-01 03:00:59+01' + run * interval '24 hours';
SELECT segment_report('"R&D <shop>"') AS page \gset
SELECT is(texts(:'page', '//p[@class="summary"]'),
          ARRAY['603 rows in 3 segments. Refreshed 2025-03-04 02:00 UTC.'], 'the summary');
SELECT is(note(:'page', 'moves'), 
          '95% of rows are in the segment that they were in on 2025-03-02. At the last refresh, 31 rows changed segment and 4 were new.', 'the moves');
SELECT is(ARRAY(SELECT cells(:'page', 'moves')), ARRAY[['b & "c"', '常連', '30', '15%'], ['new', '<script>', '4', ''], ['常連', 'no segment', '1', '0.3%']],
          'from where to where');
SELECT is(ARRAY(SELECT c[2:] FROM cells(:'page', 'sizes') c), '{{100, 104, +4}, {200, 170, -30}, {300, 329, +29}}', 'and what each segment gained');
SELECT is(c, ARRAY['3', '2025-03-04 02:00 UTC', '4', '31', round(:drift, 2)::text], 'the latest run')
FROM cells(:'page', 'drift') c LIMIT 1;
SAVEPOINT one_day;
UPDATE "R&D <shop>_segment_runs" SET ran_at = timestamptz '2025-03-01 00:00+00' + run * interval '1 hour';
SELECT segment_report('"R&D <shop>"') AS hourly \gset
ROLLBACK TO one_day;
SELECT ok(array_agg(round(x) ORDER BY x) = '{2, 3}' AND abs(min(y) - 1) < 0.01 AND abs(max(y) / :drift - 1) < 0.002, 'the drift of each refresh')
FROM circles(:'hourly', '//g[@class="curve"]/circle', '//section[@class="drift"]');
SELECT is(array_agg(round(y) ORDER BY round(x), y), '{100, 200, 300, 100, 200, 300, 104, 170, 329}', 'the sizes at each run')
FROM circles(:'hourly', '//g[@class="curve"]/circle', '//section[@class="sizes"]');

-- Ten of the thirty go back. Over the whole period they have stayed.
SAVEPOINT return;
UPDATE "R&D <shop>" SET spend = 50 WHERE id BETWEEN 101 AND 110;
SELECT run FROM segment_refresh('"R&D <shop>"') \gset
SELECT segment_report('"R&D <shop>"') AS whole, segment_report('"R&D <shop>"', options => '{"since": "2025-03-05"}') AS recent,
       segment_report('"R&D <shop>"', options => '{"since": "infinity"}') AS future \gset
DELETE FROM "R&D <shop>_segment_runs" WHERE run = 2;
SELECT segment_report('"R&D <shop>"') AS pruned \gset
DELETE FROM "R&D <shop>_segment_runs";
SELECT segment_report('"R&D <shop>"') AS emptied \gset
ROLLBACK TO return;
SELECT is((SELECT c[:3] FROM cells(:'whole', 'moves') c LIMIT 1), ARRAY['b & "c"', '常連', '20'], 'moves are net');
SELECT is(ARRAY(SELECT c[:3] FROM cells(:'recent', 'moves') c), ARRAY[['常連', 'b & "c"', '10']], 'since a time');
SELECT is(ARRAY(SELECT c[4] FROM cells(:'recent', 'sizes') c), '{0, +10, -10}', 'as are the sizes');
SELECT is(ARRAY(SELECT cells(:'pruned', 'moves')), ARRAY(SELECT cells(:'recent', 'moves')), 'or since the last deleted run');
SELECT ok(is_sound(page) AND NOT EXISTS (SELECT cells(page, 'moves')), name) FROM (VALUES (:'future', 'a period with no run'), (:'emptied', 'no runs')) v(page, name);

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
SELECT is(count_of(segment_report('"R&D <shop>"'), '//section[@class="sizes" or @class="moves" or @class="drift"]'), 0,
          'the runs of an earlier segmentation are left out');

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

-- Options. Of 100 small and 300 large accounts, 40 and 30 have left. They pay 10 and 50.
CREATE TABLE accounts AS
SELECT i AS id, CASE WHEN i <= 100 THEN 10 ELSE 50 END::numeric AS "Fee", i % 2 AS trial, (i <= 100 AND i % 4 > 0)::int AS junior,
       CASE WHEN i <= 100 AND i % 5 = 0 THEN 'telling' ELSE 'common ' || i % 7 END AS channel,
       CASE WHEN i <= 40 OR i > 370 THEN 'Yes' ELSE 'No' END AS churn, i <= 40 OR i > 370 AS has_left, (i <= 40 OR i > 370)::int AS gone,
       CASE WHEN i > 50 THEN 3 END AS rating, 'name ' || i AS holder, CASE WHEN i <= 100 THEN -29 ELSE 10 END AS margin
FROM generate_series(1, 400) i;
ALTER TABLE accounts ADD PRIMARY KEY (id);
SELECT count(*) AS k FROM segment_table('accounts', 2, '{Fee, junior, channel}', names => '{small, large}',
                                        options => '{"order_by": "Fee", "feature_weights": {"Fee": 9}}') \gset
SELECT segment_report('accounts', options => '{"title": "<i>Q1</i>", "rows": "<accounts>", "outcomes": ["CHURN", "trial", "has_left", "gone", "rating"],
    "value": "fee", "labels": {"fee": "<u>fee</u> %s", "churn": "Left & gone"}, "x": "junior", "y": "fee"}') AS page \gset
SELECT ok(is_sound(:'page') AND count_of(:'page', '//i | //u | //accounts') = 0, 'titles and labels stay text');
SELECT is(texts(:'page', '//h1 | //h3'), ARRAY['<i>Q1</i>', 'Left & gone', 'trial', 'has_left', 'gone', 'rating', 'rating is missing', '<u>fee</u> %s'],
          'a panel for each outcome, and for the value');
SELECT is(ARRAY(SELECT array_to_string(c[2:], ' ') FROM cells(:'page', 'outcomes') c),
          '{40%, 10%, 18%, 50%, 50%, 50%, 40%, 10%, 18%, 40%, 10%, 18%, 3, 3, 3, 50%, 0%, 12%,
            "6% 1,000 10.0", "94% 15,000 50.0", "100% 16,000 40.0"}', 'flags of each type are percentages');
SELECT is((attributes(:'page', '//ul[@class="findings"]/li'))[:4],
          ARRAY['Left & gone: from 40% in small to 10% in large, against 18% overall.', 'trial: no clear difference between the segments.',
                'has_left: from 40% in small to 10% in large, against 18% overall.',
                'large has the largest share of <u>fee</u> %s: 94%, from 75% of <accounts>.'], 'the findings');
SELECT is(axis_titles(:'page'), ARRAY['junior', '<u>fee</u> %s'], 'the axes, with their labels');
SELECT alike((texts(:'page', '//span[@class="condition"]'))[1], '<u>fee</u> \%s: under %', 'rules have them too');
SELECT bag_has(format('SELECT cells(%L, ''profile'')', :'page'), $$VALUES ('{junior, 75%, 0%, 19%}'::text[]), ('{channel = telling, 20%, 0%, 5%}')$$,
               'the heat map has a flag as a percentage, and the rarest level if it tells');
SELECT is(texts(:'page', '//section[@class="profile"]/p[@class="footnote"]'), '{"Not shown: 2 less telling values of channel."}', 'and says what it leaves out');
ALTER TABLE accounts ADD town text;
UPDATE accounts SET town = CASE WHEN id = 400 THEN '33333' WHEN id <= 2 THEN 'Hamlet' WHEN id % 2 = 0 THEN 'Leeds' ELSE 'York' END;
SELECT is(texts(segment_report('accounts', options => '{"outcomes": "town"}'), '//section[@class="outcomes"]//*[self::h3 or @class="footnote"]'),
          '{town = York, town = Leeds, town = Hamlet, Not shown: 1 less telling value of town.}',
          'a level of one row gets no panel, unless it is a part of its segment');
SELECT alike(error_of(format('SELECT segment_report(''accounts'', options => %L)', options)), error, options) FROM (VALUES
    ('{"outcome": "churn"}', '22023: unknown option "outcome"%outcomes%'), ('{"outcomes": ["chrun"]}', '42703: %chrun%churn%'),
    ('{"labels": {"fees": "x"}}', '42703: %fees%Fee%'), ('{"labels": {"fee": 1}}', '22023: %string%'), ('{"value": "churn"}', '42804: %cannot be totalled%'),
    ('{"since": "soon"}', '22007: %soon%'), ('{"x": "churn"}', '%churn%'), ('{"seed": 1}', '22023: unknown option%'),
    ('{"outcomes": "holder"}', '%looks like an id%Leave it out of the option "outcomes"%')) v(options, error);
SELECT is(ARRAY(SELECT c[2:3] FROM cells(segment_report('accounts', options => '{"value": "margin"}'), 'outcomes') c),
          '{{"", "-2,900"}, {"", "3,000"}, {"", 100}}', 'a value that nearly cancels out has no shares');
UPDATE accounts SET segment = CASE WHEN id % 2 = 0 THEN 7 END WHERE segment = 1;
SELECT is(ARRAY(SELECT c[2] FROM cells(segment_report('accounts', options => '{"outcomes": "churn"}'), 'outcomes') c), '{"", 10%, 10%}',
          'rows with no segment do not count');
ALTER TABLE accounts DROP COLUMN segment;
SELECT is(attributes(segment_report('accounts'), '//section/@class'), '{segments, profile, scatter}', 'a dropped column');

CREATE TABLE skewed AS SELECT i AS id, noise(i, 1) AS x, round(400 ^ (noise(i, 2) ^ 4)) AS y FROM generate_series(1, 3000) i;
SELECT count(*) AS k FROM segment_table('skewed', 2, key => 'id', options => '{"scale": {"y": "log"}}') \gset
SELECT cmp_ok(cardinality(ticks(segment_report('skewed', options => '{"y": "y"}'), 'y')), '>=', 3, 'a short logarithmic axis keeps its ticks');

-- Other shapes of segmentation.
CREATE TABLE keyless AS SELECT noise(i, 1) AS x, noise(i, 2) AS y FROM generate_series(1, 300) i;
SELECT count(*) AS k FROM segment_table('keyless', 23, segment_column => 'Group') \gset
UPDATE keyless SET x = 1 - x;
SELECT run FROM segment_refresh('keyless', 'Group', false) \gset
SELECT segment_report('keyless', 'group') AS page \gset
SELECT alike(note(:'page', 'moves'), 'The table has no key, so the moves are not recorded.%', 'no key');
SELECT is(ARRAY[count_of(:'page', '//section[@class="profile"]//table'), count_of(:'page', '//td[@class="heat"]')], '{3, 46}',
          'many segments go on in further tables');
CREATE TABLE members AS SELECT i AS id FROM generate_series(1, 40) i;
CREATE VIEW totals AS SELECT i AS id, i % 4 + noise(i, 1) AS orders FROM generate_series(11, 90) i;
SELECT count(*) AS k FROM segment_table('members', 1, source => 'totals', key => 'id') \gset
SELECT is(count_of(segment_report('members'), '//g[@class="rows"]//circle'), 30, 'with a source: the rows that both have');
ALTER TABLE members ADD paid numeric DEFAULT 2;
SELECT is((SELECT c[3] FROM cells(segment_report('members', options => '{"value": "paid"}'), 'outcomes') c LIMIT 1), '60', 'and a value of the target');
SAVEPOINT source;
DROP VIEW totals CASCADE;
SELECT segment_report('members') AS page \gset
ROLLBACK TO source;
SELECT alike(array_to_string(texts(:'page', '//p[@class="notice"]'), '|'), 'Refreshes cannot run%totals%|Some sections are left out%', 'a lost source is a notice');
SELECT alike(error_of($$SELECT segment_report('keyless')$$), '42704: table public.keyless has no segmentation%', 'no segmentation');
DROP TABLE members_segment_centroids;
SELECT alike(error_of($$SELECT segment_report('members')$$), '42P01: the table of centroids%is missing%', 'a lost side table');

SELECT * FROM finish();
ROLLBACK;
