-- The first part of the update from 0.1.0: drops what is gone, and alters the types that stay.
--
-- The extension is trusted, so an update runs as a superuser, in a schema where others may have
-- made objects. Name each function with its arguments, and never drop a user's object by CASCADE.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Replacing a function keeps its owner. The extension's owner may add a function of their own to
-- it, under a name that this update defines, and would then own a C function.
DO $$
DECLARE
    foreign_function text;
BEGIN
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
END
$$;

-- Changing a type's attributes would rewrite the tables of that type as a superuser, and fail under a
-- user's view. So those tables become plain ones, which touches no row.
--
-- segment_refresh and segment_report each gain an argument with a default. Dropping a function would
-- take users' grants with it, and fail under their views and routines, whose calls get the default
-- when they are planned.
DO $$
DECLARE
    home regnamespace;
    runs regclass;
BEGIN
    SELECT extnamespace INTO STRICT home FROM pg_extension WHERE extname = 'cluster';
    FOR runs IN SELECT oid FROM pg_class WHERE reloftype = (home || '.segment_run_row')::regtype LOOP
        EXECUTE format('ALTER TABLE %s NOT OF', runs);
    END LOOP;
    UPDATE pg_proc
    SET pronargs = pronargs + 1, proargnames = proargnames || added.name, pronargdefaults = 0, proargdefaults = NULL,
        proargtypes = (proargtypes::text || ' ' || added.type::regtype::oid)::oidvector
    FROM (VALUES ('segment_refresh(text, text, boolean)', 'force', 'boolean'),
                 ('segment_report(text, text)', 'options', 'jsonb')) added (signature, name, type)
    WHERE oid = (home || '.' || added.signature)::regprocedure;
END
$$;

-- Back to the path that PostgreSQL gives the script, for the statements that name no schema.
SELECT set_config('search_path', extnamespace::regnamespace || ', pg_temp', true) FROM pg_extension WHERE extname = 'cluster';

ALTER TYPE segment_run_row ALTER ATTRIBUTE target TYPE text, ALTER ATTRIBUTE source TYPE text;

