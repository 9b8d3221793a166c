-- What a dump of a segmentation of format 1 needs in order to be restored, and migrated.

-- Its table of runs is a table of this type. The dump has target and source as regclass values,
-- which text takes even if the relation is not there.
CREATE TYPE segment_run_row AS (
    run integer,
    ran_at timestamptz,
    kind text,
    k integer,
    n bigint,
    added bigint,
    moved bigint,
    skipped bigint,
    centroid_shift float8,
    drift float8,
    target text,
    segment_column text,
    source text,
    key text[],
    columns text[],
    options jsonb,
    model kmeans_model,
    format integer,
    id text,
    target_name text[],
    source_name text[],
    column_place bigint[]
);
COMMENT ON TYPE segment_run_row IS 'a row of the table of runs of a segmentation of format 1';

-- Until it is migrated, the latest run is its only record of itself, so pruning passes over it.
CREATE FUNCTION _segment_keep_latest_run() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_latest boolean;
BEGIN
    EXECUTE format('SELECT max(run) = ($1).run FROM %s', TG_RELID::regclass) INTO is_latest USING OLD;
    RETURN CASE WHEN is_latest THEN NULL ELSE OLD END;
END
$$;
COMMENT ON FUNCTION _segment_keep_latest_run() IS 'supports segmentations of format 1: guards the latest run';

CREATE FUNCTION _segment_migrate(id text) RETURNS void
AS 'MODULE_PATHNAME', 'cluster_segment_migrate' LANGUAGE c VOLATILE STRICT;
COMMENT ON FUNCTION _segment_migrate(text) IS 'supports the update: migrates a segmentation of format 1';

