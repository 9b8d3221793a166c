-- Prints what the extension records of itself, and then takes every object out of it.
SELECT extversion, extrelocatable, extconfig::regclass[], extcondition FROM pg_extension WHERE extname = 'cluster';

DO $$
DECLARE
    member record;
BEGIN
    -- One at a time and arrays last, because from PostgreSQL 17 a type takes its array with it.
    LOOP
        SELECT o.* INTO member
        FROM pg_extension e
        JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e',
        pg_identify_object(d.classid, d.objid, 0) o
        WHERE e.extname = 'cluster'
        ORDER BY o.type = 'type', o.identity LIKE '%[]' LIMIT 1;
        EXIT WHEN NOT FOUND;
        EXECUTE format('ALTER EXTENSION cluster DROP %s %s', member.type, member.identity);
    END LOOP;
END
$$;
