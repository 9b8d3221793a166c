-- Included by every suite: plain TAP output, one transaction, and a few helpers.
\pset format unaligned
\pset tuples_only on
\set ON_ERROR_STOP on
SET cluster.progress = off;
BEGIN;

-- The error that a statement raises, as "SQLSTATE: message | detail | hint".
CREATE FUNCTION error_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RETURN 'no error';
EXCEPTION WHEN OTHERS OR query_canceled THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(' | ', SQLSTATE || ': ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END
$$;

-- The rows that a query gives after a change, or its error. All is then undone.
CREATE FUNCTION outcome(change text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE change;
    result := error_of('CREATE TEMPORARY TABLE result AS SELECT r::text FROM (' || query || ') r');
    IF result = 'no error' THEN
        result := (SELECT string_agg(r, ' ') FROM result);
    END IF;
    RAISE triggered_action_exception;
EXCEPTION WHEN triggered_action_exception THEN
    RETURN result;
END
$$;

-- Equal but for rounding.
CREATE FUNCTION near(a float8, b float8, tolerance float8 DEFAULT 1e-9) RETURNS boolean
RETURN coalesce(abs(a - b) <= tolerance * greatest(abs(a), abs(b), 1e-3), a IS NULL AND b IS NULL);

-- A number from 0 to 1 that is the same on every version and platform, unlike random().
CREATE FUNCTION noise(i bigint, stream integer) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN (('x' || left(md5(i || ':' || stream), 8))::bit(32)::bigint + 0.5::float8) / 4294967296;

-- Roughly normal, with variance 1.
CREATE FUNCTION bell(i bigint, stream integer) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN 2 * (noise(i, stream) + noise(i, stream + 100) + noise(i, stream + 200) - 1.5);

CREATE FUNCTION centroids_of(model kmeans_model) RETURNS text
RETURN (SELECT string_agg(centroid::text, ' ' ORDER BY cluster) FROM kmeans_centroids(model));
