-- The library of one version under the SQL of the other, at the :moment that the caller names. A call
-- gives its old answer or an ordinary error: never another answer, nor an internal error.
CREATE FUNCTION pg_temp.outcome(query text, expected text, keep boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text;
    outcome text;
BEGIN
    EXECUTE query INTO answer;
    outcome := CASE answer WHEN expected THEN 'works' ELSE 'gives ' || coalesce(answer, 'NULL') END;
    IF NOT keep THEN
        RAISE SQLSTATE 'UNDO1';
    END IF;
    RETURN outcome;
EXCEPTION
    WHEN SQLSTATE 'UNDO1' THEN
        RETURN outcome;
    WHEN internal_error THEN
        RETURN 'breaks: ' || SQLERRM;
    WHEN OTHERS THEN
        RETURN 'is refused: ' || SQLERRM;
END
$$;

-- With :must_work, the application's own reads and writes must go on. A nightly refresh may fall in this time.
SELECT CASE WHEN outcome = 'works' OR outcome LIKE 'is refused%' AND NOT (needed AND :must_work) THEN 'ok' ELSE 'not ok' END
       || ' - ' || :'moment' || ', ' || name || ' ' || outcome
FROM (SELECT name, format('SELECT answer_to(%L)', name), answer, false,
             name IN ('predictions', 'models_from_json', 'cuts', 'labels', 'names')
      FROM questions
      UNION ALL VALUES
      ('an insert', 'INSERT INTO probes VALUES (0, 1, 1) RETURNING tier > 0', 'true', false, true),
      ('a fit past memory', $$SELECT n FROM set_config('cluster.max_memory', '2MB', true) m,
          kmeans_summary(kmeans_fit('SELECT i % 9 AS a, i % 7 AS b, i % 5 AS c FROM generate_series(1, 90000) i -- ' || m, 3))$$, '90000', false, false),
      ('segment_table', $$SELECT sum(size) FROM segment_table('customers', 2, '{spend}', 'other')$$, '601', false, false),
      ('segment_schedule', $$SELECT segment_schedule('customers', NULL) IS NULL$$, 'true', false, false),
      ('segment_drop', $$SELECT count(*) FROM segment_drop('readings')$$, '1', false, false),
      ('segment_refresh', 'SELECT nightly()', '0', true, false)) calls (name, query, expected, keep, needed),
     pg_temp.outcome(query, expected, keep) outcome;
