-- Segmenting a table in place. The functions are in src/segment/.

CREATE TYPE segment_table_row AS (
    segment integer,
    name text,
    size bigint,
    share float8,
    description text
);

CREATE FUNCTION segment_table(
    target text, k integer, columns text[] DEFAULT NULL, segment_column text DEFAULT 'segment',
    names text[] DEFAULT NULL, source text DEFAULT NULL, key text DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF segment_table_row
AS 'MODULE_PATHNAME', 'cluster_segment_table' LANGUAGE c VOLATILE ROWS 8;
COMMENT ON FUNCTION segment_table(text, integer, text[], text, text[], text, text, jsonb)
IS 'writes each row''s k-means segment into a column, and keeps a table of centroids beside it';

CREATE PROCEDURE segment_table_concurrently(
    target text, k integer, columns text[] DEFAULT NULL, segment_column text DEFAULT 'segment',
    names text[] DEFAULT NULL, source text DEFAULT NULL, key text DEFAULT NULL, options jsonb DEFAULT '{}')
AS 'MODULE_PATHNAME', 'cluster_segment_table_concurrently' LANGUAGE c;
COMMENT ON PROCEDURE segment_table_concurrently(text, integer, text[], text, text[], text, text, jsonb)
IS 'segment_table for a table in use: it commits as it goes, and goes on where it was stopped';

CREATE TYPE segment_refresh_row AS (
    run integer,
    n bigint,
    added bigint,
    moved bigint,
    skipped bigint,
    centroid_shift float8,
    drift float8
);

-- It returns a set, of one row, so that (segment_refresh(...)).* runs once and not for each column.
CREATE FUNCTION segment_refresh(
    target text, segment_column text DEFAULT 'segment', refit boolean DEFAULT true, force boolean DEFAULT false)
RETURNS SETOF segment_refresh_row
AS 'MODULE_PATHNAME', 'cluster_segment_refresh' LANGUAGE c VOLATILE ROWS 1;
COMMENT ON FUNCTION segment_refresh(text, text, boolean, boolean)
IS 'brings the segments of a table up to date, and keeps their numbers and names';

CREATE FUNCTION segment_trigger(target text, segment_column text DEFAULT 'segment', enabled boolean DEFAULT true)
RETURNS void
AS 'MODULE_PATHNAME', 'cluster_segment_trigger' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION segment_trigger(text, text, boolean)
IS 'labels each row as it is inserted, or as its features change';

CREATE FUNCTION segment_schedule(
    target text, schedule text, segment_column text DEFAULT 'segment', refit boolean DEFAULT true)
RETURNS bigint
AS 'MODULE_PATHNAME', 'cluster_segment_schedule' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION segment_schedule(text, text, text, boolean)
IS 'has pg_cron refresh the segments of a table, and returns the job''s id; a NULL schedule removes the job';

CREATE FUNCTION segment_set_source(target text, source text, segment_column text DEFAULT 'segment')
RETURNS void
AS 'MODULE_PATHNAME', 'cluster_segment_set_source' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION segment_set_source(text, text, text)
IS 'has a segmentation read the same features from another view or table';

CREATE FUNCTION segment_drop(target text, segment_column text DEFAULT 'segment', keep_column boolean DEFAULT true)
RETURNS void
AS 'MODULE_PATHNAME', 'cluster_segment_drop' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION segment_drop(text, text, boolean)
IS 'removes the side tables, the trigger and the job of a segmentation, and its column if asked';

CREATE FUNCTION segment_model(target text, segment_column text DEFAULT 'segment', run integer DEFAULT NULL)
RETURNS kmeans_model
AS 'MODULE_PATHNAME', 'cluster_segment_model_of_run' LANGUAGE c STABLE;
COMMENT ON FUNCTION segment_model(text, text, integer)
IS 'the current model of a segmented table, or that of an earlier run';

CREATE TYPE segment_status_row AS (
    target text,
    segment_column text,
    k integer,
    n bigint,
    ran_at timestamptz,
    drift float8,
    schedule text,
    last_error text
);

CREATE FUNCTION segment_status() RETURNS SETOF segment_status_row
AS 'MODULE_PATHNAME', 'cluster_segment_status' LANGUAGE c STABLE ROWS 10;
COMMENT ON FUNCTION segment_status() IS 'each segmentation that the caller may see: its last run, schedule and error';

CREATE TYPE segment_history_row AS (
    run integer,
    ran_at timestamptz,
    segment integer,
    name text,
    size bigint,
    share float8
);

CREATE FUNCTION segment_history(target text, segment_column text DEFAULT 'segment')
RETURNS SETOF segment_history_row
AS 'MODULE_PATHNAME', 'cluster_segment_history' LANGUAGE c STABLE;
COMMENT ON FUNCTION segment_history(text, text) IS 'the size of each segment after every run';

CREATE TYPE segment_flow_row AS (
    from_segment integer,
    to_segment integer,
    n bigint
);

CREATE FUNCTION segment_flow(
    target text, segment_column text DEFAULT 'segment', since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS SETOF segment_flow_row
AS 'MODULE_PATHNAME', 'cluster_segment_flow' LANGUAGE c VOLATILE ROWS 64;
COMMENT ON FUNCTION segment_flow(text, text, timestamptz, timestamptz)
IS 'how many rows went from each segment to each, between two times';

CREATE FUNCTION segment_report(target text, segment_column text DEFAULT 'segment', options jsonb DEFAULT '{}')
RETURNS text
AS 'MODULE_PATHNAME', 'cluster_segment_report_with_options' LANGUAGE c STABLE;
COMMENT ON FUNCTION segment_report(text, text, jsonb) IS 'one HTML page about the segments of a table';

CREATE FUNCTION _segment_guard() RETURNS trigger
AS 'MODULE_PATHNAME', 'cluster_segment_guard' LANGUAGE c;
COMMENT ON FUNCTION _segment_guard() IS 'supports the segment functions: lets only its owner change a table';

CREATE FUNCTION _segment_may_write(side_table oid) RETURNS boolean
AS 'MODULE_PATHNAME', 'cluster_segment_may_write' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION _segment_may_write(oid) IS 'supports the segment functions: lets only its owner write a row';

CREATE FUNCTION _segment_label_row() RETURNS trigger
AS 'MODULE_PATHNAME', 'cluster_segment_label_row' LANGUAGE c;
COMMENT ON FUNCTION _segment_label_row() IS 'supports segment_trigger';

