-- What a user of 0.1.0 has stored and built, by that version's manual. This file runs under 0.1.0.

-- Three kinds of customer, far apart. By spend, kind 0 is segment 1, and so on.
CREATE FUNCTION typical(id integer, kind integer, OUT spend numeric, OUT visits integer, OUT last_order date, OUT plan text)
IMMUTABLE LANGUAGE sql AS $$
    SELECT 100 + kind * 400 + id % 17, 5 + kind * 20 + id % 4, date '2026-01-01' + kind * 100 + id % 5,
           ('{prepaid, monthly, business}'::text[])[kind + 1]
$$;
CREATE TABLE customers (id integer PRIMARY KEY, spend numeric, visits integer, last_order date, plan text);
INSERT INTO customers SELECT id, t.* FROM generate_series(1, 600) id, typical(id, id % 3) t;

-- Rows that no model has seen: between the kinds, beyond them, and with gaps.
CREATE TABLE probes AS
SELECT id, nullif(id * 37 % 1100, 74)::numeric AS spend, nullif(id * 7 % 60, 21) AS visits,
       date '2025-12-01' + id * 11 % 300 AS last_order, ('{prepaid, monthly, business, unheard of}'::text[])[id % 5] AS plan
FROM generate_series(1, 200) id;

CREATE TABLE models AS
SELECT name, kmeans_fit(source, k, columns::text[], options::jsonb) AS model
FROM (VALUES ('mixed', 'customers', 3, '{spend, visits, last_order, plan}', '{}'),
             ('gaps', 'probes', 7, '{spend, visits, last_order, plan}', '{}'),
             ('logged', 'SELECT 20000.0 / i AS spend, i % 50 AS visits FROM generate_series(1, 1000) i', 4, NULL, '{}'),
             ('cosine', 'customers', 3, '{spend, visits}', '{"metric": "cosine"}'),
             ('weighted', 'customers', 2, '{spend, plan}', '{"weight": "visits"}')) fits (name, source, k, columns, options);
CREATE TABLE models_as_json AS SELECT name, model::jsonb AS model FROM models;
CREATE TABLE trees AS
SELECT method, linkage_fit('probes', 'id', '{spend, visits}', jsonb_build_object('method', method)) AS tree
FROM unnest('{ward, single, average, centroid}'::text[]) method;
CREATE TABLE typed_results AS SELECT e AS elbow FROM kmeans_elbow('customers', 4, '{spend, visits}') e;

SELECT model FROM models WHERE name = 'gaps' \gset
ALTER TABLE probes ADD tier integer
GENERATED ALWAYS AS (kmeans_predict(:'model', ROW(spend, visits, last_order, plan))) STORED;
CREATE INDEX probes_by_cluster ON probes (kmeans_predict(:'model', ROW(spend, visits, last_order, plan)));
CREATE INDEX probes_by_distance ON probes (kmeans_distance(:'model', ROW(spend, visits, last_order, plan)));
CREATE VIEW probes_placed AS
SELECT id, kmeans_predict(:'model', ROW(spend, visits, last_order, plan)) AS cluster,
       kmeans_distance(:'model', ROW(spend, visits, last_order, plan)) AS distance FROM probes;

-- A segmentation with history. Run 2 moves customers 3 and 6, and run 3 adds 601.
SELECT segment_table('customers', 3, '{spend, visits, last_order, plan}',
                     names => '{bronze, silver, gold}', options => '{"order_by": "spend"}');
UPDATE customers_segment_centroids SET name = 'it''s "gold"' WHERE segment = 3;
ALTER TABLE customers_segment_centroids ADD manager text;
UPDATE customers_segment_centroids SET manager = 'desk ' || segment;
GRANT SELECT ON customers_segment_centroids, customers_segment_runs TO reader;
UPDATE customers SET (spend, visits, last_order, plan) = (SELECT * FROM typical(id, 2)) WHERE id IN (3, 6);
SELECT segment_refresh('customers');
INSERT INTO customers SELECT 601, * FROM typical(601, 1);
SELECT segment_refresh('customers', refit => false);

-- One of a partitioned table, with a key of two columns, a source, and a renamed side table.
CREATE SCHEMA "Shop";
CREATE TABLE "Shop"."Stores" (region text, id integer, PRIMARY KEY (region, id)) PARTITION BY LIST (region);
CREATE TABLE "Shop".east PARTITION OF "Shop"."Stores" FOR VALUES IN ('east');
CREATE TABLE "Shop".west PARTITION OF "Shop"."Stores" FOR VALUES IN ('west');
INSERT INTO "Shop"."Stores" SELECT region, id FROM unnest('{east, west}'::text[]) region, generate_series(1, 20) id;
CREATE TABLE "Shop".sales AS SELECT region, id, id % 2 * 1000 + id AS amount FROM "Shop"."Stores";
CREATE VIEW "Shop".takings AS SELECT region, id, sum(amount) AS amount FROM "Shop".sales GROUP BY region, id;
SELECT segment_table('"Shop"."Stores"', 2, segment_column => 'band', source => '"Shop".takings',
                     names => '{small, large}', options => '{"order_by": "amount"}');
UPDATE "Shop".sales SET amount = 1005 WHERE (region, id) = ('east', 2);
SELECT segment_refresh('"Shop"."Stores"', 'band');
ALTER TABLE "Shop"."Stores_band_centroids" RENAME TO bands;

-- One with no key, and so no moves.
CREATE TABLE readings AS SELECT i % 2 * 100 + i % 7 AS value FROM generate_series(1, 50) i;
SELECT segment_table('readings', 2, key => '{}', options => '{"order_by": "value"}');

CREATE VIEW named_customers AS SELECT id, name FROM customers JOIN customers_segment_centroids USING (segment);
CREATE VIEW run_log AS SELECT run, ran_at, kind, k, n, added, moved, skipped, centroid_shift, drift FROM customers_segment_runs;
CREATE VIEW move_log AS SELECT run, id, from_segment, to_segment, cause FROM customers_segment_moves;
CREATE MATERIALIZED VIEW model_sizes AS SELECT name, cluster, size FROM models, kmeans_centroids(model);
CREATE FUNCTION nightly() RETURNS bigint BEGIN ATOMIC SELECT moved FROM segment_refresh('customers'); END;

-- The update runs as a superuser, and must not lend that to the owner's code.
CREATE FUNCTION refuse_superuser() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE 'a trigger on % ran as a superuser', TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END
$$;
SELECT format('CREATE TRIGGER refuse_superuser BEFORE INSERT OR UPDATE OR DELETE ON %I EXECUTE FUNCTION refuse_superuser()', name)
FROM unnest('{customers, customers_segment_centroids, customers_segment_runs, customers_segment_moves}'::text[]) name \gexec

-- Each question becomes a view, and 0.1.0's answer is kept. Between them they use every public
-- function that only reads. They ask nothing that a better fit or a better wording would change.
CREATE FUNCTION digits(x float8) RETURNS text IMMUTABLE RETURN to_char(round(x::numeric, 9), '9.99999EEEE');
CREATE TABLE questions (name text, query text, answer text);
INSERT INTO questions VALUES
    ('summaries', 'SELECT name, k, n, digits(sse) AS sse, digits(explained), iterations, converged FROM models, kmeans_summary(model)'),
    ('centroids', 'SELECT name, cluster, size, digits(centroid[1]), features -> ''plan'' FROM models, kmeans_centroids(model)'),
    ('profiles', 'SELECT name, cluster, feature, level, digits(mean), scale FROM models, kmeans_profile(model)'),
    ('predictions', 'SELECT name, id, kmeans_predict(model, p), digits(kmeans_distance(model, p)) FROM models, probes p'),
    ('models_from_json', 'SELECT name, id, kmeans_predict(model::kmeans_model, p) FROM models_as_json, probes p'),
    ('memberships', 'SELECT name, id, m.cluster, digits(membership) FROM models, probes p, kmeans_memberships(model, p) m WHERE id < 9'),
    ('explanations', 'SELECT name, id, feature, digits(contribution) FROM models, probes p, kmeans_explain(model, p) WHERE id < 9'),
    ('a_step', $$SELECT (kmeans_summary(kmeans_merge_agg(step))).n
                 FROM (SELECT kmeans_step_agg(model, c) AS step FROM models, customers c WHERE name = 'mixed' GROUP BY id % 2) s$$),
    ('stored_elbow', 'SELECT (elbow).k, digits((elbow).sse), (elbow).suggested, (kmeans_summary((elbow).model)).n FROM typed_results'),
    ('cuts', 'SELECT method, id, cluster FROM trees, linkage_cut(tree, 5)'),
    ('merges', 'SELECT method, step, left_node, right_node, digits(height), size FROM trees, linkage_merges(tree)'),
    ('leaves', 'SELECT method, node, id, leaf_order FROM trees, linkage_leaves(tree)'),
    ('generated_column', 'SELECT id, tier FROM probes'),
    ('materialized_view', 'TABLE model_sizes'),
    ('window_functions', $$SELECT adjusted_rand_index(k, plan) AS k, adjusted_rand_index(l, plan) AS l, min(s) > 0.5 AS s
        FROM (SELECT plan, kmeans(ROW(spend, visits), 3) OVER () AS k, linkage(spend, 3) OVER () AS l,
                     silhouette(spend, plan) OVER () AS s FROM customers) w$$),
    ('aggregates', $$SELECT (kmeans_summary(kmeans_agg(spend, 3))).n AS a, (kmeans_summary(kmeans_agg(spend, 3, '{}'))).n AS b,
        (kmeans_summary(kmeans_agg(spend, 3, '{}', visits))).n AS c, linkage_agg(id, spend) IS NULL AS d,
        linkage_agg(id, spend, '{"method": "single"}') IS NULL AS e FROM customers$$),
    ('pairs', $$SELECT height FROM linkage_merges((SELECT linkage_pairs_agg(a, b, b * b - a * a, '{"method": "single"}')
        FROM generate_series(1, 4) a, generate_series(a + 1, 4) b))$$),
    ('fits', $$SELECT size FROM kmeans_centroids(kmeans_fit('customers', 3, '{spend, visits}'))
        UNION ALL SELECT count(*) FROM kmeans_labels('customers', 'id', 3, '{spend, visits}') GROUP BY cluster
        UNION ALL SELECT count(*) FROM linkage_cut(linkage_fit('customers', 'id', '{spend}'), 3) GROUP BY cluster
        UNION ALL SELECT sum(size) FROM kmeans_steps('customers', 3, '{spend}') WHERE iteration = 0
        UNION ALL SELECT k FROM kmeans_elbow('customers', 6, '{spend, visits}') WHERE suggested$$),
    ('pictures', $$SELECT kmeans_plot(model, 'customers') LIKE '%</svg>%' AS scatter, linkage_plot(tree) LIKE '%</svg>%' AS dendrogram,
        kmeans_elbow_plot('customers', 4, '{spend}') LIKE '%</svg>%' AS elbow, EXISTS (SELECT FROM linkage_print(tree)) AS printed
        FROM models, trees WHERE name = 'mixed' AND method = 'ward'$$),
    ('labels', $$SELECT id::text, segment FROM customers UNION ALL SELECT region || id, band FROM "Shop"."Stores"
        UNION ALL SELECT value::text, segment FROM readings$$),
    ('names', 'TABLE named_customers'),
    ('centroid_tables', $$SELECT segment, name, size, round(spend::numeric, -1) AS mean, manager FROM customers_segment_centroids
        UNION ALL SELECT segment, name, size, round(amount::numeric, -1), NULL FROM "Shop".bands$$),
    ('runs', 'SELECT run, extract(epoch FROM ran_at), kind, k, n, added, moved, skipped FROM run_log WHERE run <= 3'),
    ('moves', 'TABLE move_log'),
    ('models_of_runs', $$SELECT run, id, digits(kmeans_distance(segment_model('customers', run => run), p))
        FROM generate_series(1, 3) run, probes p WHERE id < 9$$),
    ('current_model', $$SELECT id, kmeans_predict(segment_model('customers'), c) FROM customers c$$),
    ('report', $$SELECT segment_report('customers') LIKE '%silver%</html>%' AS a, segment_report('"Shop"."Stores"', 'band') LIKE '%large%' AS b$$);
SELECT format('CREATE VIEW %I AS %s', name, query) FROM questions \gexec

CREATE FUNCTION answer_to(name text, OUT answer text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) || '' rows, '' || md5(string_agg(q::text, '''' ORDER BY q::text)) FROM %I q', name) INTO answer;
END
$$;
UPDATE questions SET answer = answer_to(name);
-- A question with no rows would prove nothing.
ALTER TABLE questions ALTER answer SET NOT NULL;
