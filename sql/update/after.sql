-- The last part of the update from 0.1.0: migrates what that version stored.
--
-- It runs as a superuser, so it must not run a user's triggers, rules, defaults or index
-- expressions. It does not run when a dump of 0.1.0 is restored.

-- PostgreSQL restores the caller's path when the script ends.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Segmenting is now in C. A segmentation that cannot be migrated now is left as it is, and the first
-- call that changes it tries again.
DO $$
DECLARE
    home regnamespace;
    id text;
BEGIN
    SELECT extnamespace INTO STRICT home FROM pg_extension WHERE extname = 'cluster';
    EXECUTE (
        SELECT 'DROP FUNCTION ' || string_agg(p.oid::regprocedure::text, ', ')
        FROM pg_extension e
        JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
        JOIN pg_proc p ON p.tableoid = d.classid AND p.oid = d.objid
        WHERE e.extname = 'cluster' AND starts_with(proname, '_segment_') AND proname NOT IN (
            '_segment_guard', '_segment_may_write', '_segment_label_row', '_segment_keep_latest_run', '_segment_migrate'));
    EXECUTE format('DROP TYPE %s.segment_state_row', home);

    FOR id IN SELECT DISTINCT substring(relname FROM '^segmentation_([0-9a-f]{12})_runs$') FROM pg_class LOOP
        BEGIN
            EXECUTE format('SELECT %s._segment_migrate($1)', home) USING id;
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'segmentation % will be migrated by its next refresh', id USING DETAIL = SQLERRM;
        END;
    END LOOP;
END
$$;
