-- The first part of the update from 0.1.0: drops what is gone, and alters the types that stay.
--
-- The extension is trusted, so an update runs as a superuser, in a schema where others may have
-- made objects. Name each function with its arguments, and never drop a user's object by CASCADE.

-- Replacing a function keeps its owner. The extension's owner may add a function of their own to
-- it, under a name that this update defines, and would then own a C function.
DO $$
DECLARE
    script_path CONSTANT text := pg_catalog.current_setting('search_path'::text);
    foreign_function text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    SELECT p.oid::regprocedure INTO foreign_function
    FROM pg_extension e
    JOIN pg_type model ON model.typnamespace = e.extnamespace AND model.typname = 'kmeans_model'
    JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
    JOIN pg_proc p ON p.tableoid = d.classid AND p.oid = d.objid
    JOIN pg_roles owner ON owner.oid = p.proowner
    WHERE e.extname = 'cluster' AND NOT owner.rolsuper AND owner.oid <> model.typowner;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('function %s is in the extension, but belongs to another role', foreign_function),
            HINT = format('If it was added by hand, run ALTER EXTENSION cluster DROP ROUTINE %s. '
                          'If not, give it back to a superuser.', foreign_function);
    END IF;
    PERFORM set_config('search_path', script_path, true);
END
$$;

