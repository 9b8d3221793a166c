-- The tables of runs, centroids and moves.

-- Names for a user's columns in a side table: one that is taken there gets a trailing _.
CREATE FUNCTION _segment_free_names(names text[], taken text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    free text[] := names;
BEGIN
    taken := taken || '{tableoid, xmin, cmin, xmax, cmax, ctid}'::text[];
    FOR i IN 1 .. coalesce(cardinality(names), 0) LOOP
        CONTINUE WHEN names[i] <> ALL (taken);
        WHILE free[i] = ANY (taken || names) LOOP
            free[i] := free[i] || '_';
        END LOOP;
    END LOOP;
    RETURN free;
END
$$;
COMMENT ON FUNCTION _segment_free_names(text[], text[])
IS 'supports the segment functions: avoids clashing names';

CREATE FUNCTION _segment_centroid_columns(model kmeans_model)
RETURNS TABLE (place bigint, feature text, name text, type text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH features AS (
        SELECT place, value ->> 'name' AS feature, CASE
            WHEN value ? 'length' THEN 'float8[]'
            WHEN value ->> 'type' = 'number' THEN 'float8'
            WHEN value ->> 'type' = 'category' THEN 'text'
            ELSE quote_ident(value ->> 'type') END AS type
        FROM jsonb_array_elements(model::jsonb -> 'columns') WITH ORDINALITY AS list (value, place))
    SELECT place, feature, free[place], 'pg_catalog.' || type
    FROM features, @extschema@._segment_free_names(ARRAY(SELECT feature FROM features ORDER BY place),
                                                   '{segment, name, size, share, description}'::text[]) free
    ORDER BY place
$$;
COMMENT ON FUNCTION _segment_centroid_columns(kmeans_model)
IS 'supports the segment functions: the feature columns of a table of centroids';

CREATE FUNCTION _segment_move_columns(run segment_run_row) RETURNS TABLE (name text, type text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT name, @extschema@._segment_column_type(run.target, key)
    FROM unnest(run.key, @extschema@._segment_free_names(
        run.key, '{run, from_segment, to_segment, cause}'::text[])) AS list (key, name)
$$;
COMMENT ON FUNCTION _segment_move_columns(segment_run_row)
IS 'supports the segment functions: the key columns of a table of moves';

-- Default privileges would show the table to roles that cannot read the target.
CREATE FUNCTION _segment_make_private(state segment_state_row, side_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := @extschema@._segment_name(side_table);
    owner regrole := @extschema@._segment_owner(state.target);
    grantees text := (SELECT string_agg(DISTINCT ', ' || grantee::regrole::text, '')
                      FROM pg_class, aclexplode(relacl)
                      WHERE oid = side_table AND grantee NOT IN (0, relowner));
BEGIN
    PERFORM @extschema@._segment_execute(state, format(
        'REVOKE ALL ON %1$s FROM PUBLIC%2$s; ALTER TABLE %1$s OWNER TO %3$s', name, grantees, owner));
END
$$;
COMMENT ON FUNCTION _segment_make_private(segment_state_row, regclass)
IS 'supports segment_table: gives a side table to the target''s owner alone';

-- The definition is left open, for the primary key to end it.
CREATE FUNCTION _segment_create_side_table(state segment_state_row, side text, definition text, key text)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema text := (@extschema@._segment_name_parts(coalesce(state.runs, state.target)))[1];
    name text := @extschema@._segment_side_name(state, side);
    created regclass := @extschema@._segment_named(schema, name);
BEGIN
    IF created IS NOT NULL THEN
        RAISE duplicate_table USING
            MESSAGE = format('relation %s already exists, and is no part of this segmentation', created),
            DETAIL = format('It belongs to %s, and table %s to %s.', @extschema@._segment_owner(created),
                            state.target, @extschema@._segment_owner(state.target)),
            HINT = 'Rename or drop it, or choose another name with segment_column.';
    END IF;
    PERFORM @extschema@._segment_execute(state, format(
        'CREATE TABLE %I.%I %s CONSTRAINT %I PRIMARY KEY (%s))',
        schema, name, definition, @extschema@._segment_key_name((state.run).id, side), key));
    created := @extschema@._segment_named(schema, name);
    PERFORM @extschema@._segment_make_private(state, created);
    RETURN created;
END
$$;
COMMENT ON FUNCTION _segment_create_side_table(segment_state_row, text, text, text)
IS 'supports segment_table: creates a side table';

-- The latest run is the segmentation's only record of itself, so pruning passes over it.
CREATE FUNCTION _segment_keep_latest_run() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_latest boolean;
BEGIN
    EXECUTE format('SELECT max(run) = ($1).run FROM %s', TG_RELID::regclass) INTO is_latest USING OLD;
    IF is_latest THEN
        RAISE NOTICE 'the latest run in table % is kept', TG_RELID::regclass
        USING HINT = 'To remove the segmentation, call segment_drop().';
        RETURN NULL;
    END IF;
    RETURN OLD;
END
$$;
COMMENT ON FUNCTION _segment_keep_latest_run()
IS 'supports the segment functions: guards the latest run';

CREATE FUNCTION _segment_create_runs(state segment_state_row) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    runs regclass := @extschema@._segment_create_side_table(
        state, 'runs', 'OF @extschema@.segment_run_row (model NOT NULL,', 'run');
BEGIN
    PERFORM @extschema@._segment_execute(state, format(
        'CREATE TRIGGER keep_latest_run BEFORE DELETE ON %s
         FOR EACH ROW EXECUTE FUNCTION %s._segment_keep_latest_run()',
        @extschema@._segment_name(runs), '@extschema@'));
    RETURN runs;
END
$$;
COMMENT ON FUNCTION _segment_create_runs(segment_state_row)
IS 'supports segment_table: creates the table of runs';

-- A table that is there is altered, so that it keeps its grants, its views and users' own columns.
CREATE FUNCTION _segment_shape_centroids(state segment_state_row, earlier kmeans_model) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    centroids regclass := coalesce(state.centroids, @extschema@._segment_create_side_table(
        state, 'centroids',
        '(segment pg_catalog.int4, name pg_catalog.text, size pg_catalog.int8,
          share pg_catalog.float8, description pg_catalog.text,', 'segment'));
    changes text;
BEGIN
    SELECT string_agg(CASE WHEN new.name IS NULL THEN format('DROP COLUMN %I', name)
                           ELSE format('ADD COLUMN %I %s', name, type) END,
                      ', ' ORDER BY new.place NULLS FIRST) INTO changes
    FROM (SELECT name, type FROM @extschema@._segment_centroid_columns(earlier)
          WHERE name = ANY (@extschema@._segment_columns(centroids))) old
    FULL JOIN @extschema@._segment_centroid_columns((state.run).model) new USING (name, type)
    WHERE old.name IS NULL OR new.name IS NULL;
    IF changes IS NOT NULL THEN
        PERFORM @extschema@._segment_execute(
            state, format('ALTER TABLE %s %s', @extschema@._segment_name(centroids), changes));
    END IF;
    RETURN centroids;
END
$$;
COMMENT ON FUNCTION _segment_shape_centroids(segment_state_row, kmeans_model)
IS 'supports segment_table: gives the table of centroids a column per feature';

-- An empty table of moves for this key, or none. Earlier moves name segments that are gone.
CREATE FUNCTION _segment_shape_moves(state segment_state_row, earlier_key text[]) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_kept boolean := state.moves IS NOT NULL AND earlier_key IS NOT DISTINCT FROM (state.run).key;
    key record;
BEGIN
    IF state.moves IS NOT NULL THEN
        PERFORM @extschema@._segment_execute(
            state, CASE WHEN is_kept THEN 'DELETE FROM ' ELSE 'DROP TABLE ' END
                   || @extschema@._segment_name(state.moves));
    END IF;
    IF is_kept THEN
        RETURN state.moves;
    ELSIF (state.run).key IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT string_agg(format('%I %s', name, type), ', ') AS columns, string_agg(quote_ident(name), ', ') AS names
    INTO key FROM @extschema@._segment_move_columns(state.run);
    RETURN @extschema@._segment_create_side_table(state, 'moves', format(
        '(run pg_catalog.int4 REFERENCES %s ON DELETE CASCADE, %s,
          from_segment pg_catalog.int4, to_segment pg_catalog.int4, cause pg_catalog.text NOT NULL,',
        @extschema@._segment_name(state.runs), key.columns), 'run, ' || key.names);
END
$$;
COMMENT ON FUNCTION _segment_shape_moves(segment_state_row, text[])
IS 'supports segment_table: makes the table of moves';

CREATE FUNCTION _segment_check_present(state segment_state_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost text := CASE WHEN state.centroids IS NULL THEN 'centroids'
                      WHEN state.moves IS NULL AND (state.run).key IS NOT NULL THEN 'moves' END;
BEGIN
    IF lost IS NOT NULL THEN
        RAISE undefined_table USING
            MESSAGE = format('the table of %s for column "%s" of table %s is missing',
                             lost, state.segment_column, state.target),
            HINT = format('Put it back in the schema of %s, or call segment_table() again.', state.runs);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_present(segment_state_row)
IS 'supports the segment functions: refuses a lost side table';

CREATE FUNCTION _segment_check_side_column(side_table regclass, name text, type text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name <> ALL (@extschema@._segment_columns(side_table)) THEN
        RAISE undefined_column USING
            MESSAGE = format('table %s has no column "%s", which the segmentation writes', side_table, name),
            HINT = format('If it was renamed, give it its name back. Otherwise run ALTER TABLE %s ADD COLUMN %I %s.',
                          side_table, name, type::regtype);
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_side_column(regclass, text, text)
IS 'supports the segment functions: refuses a side table that has lost a column';

CREATE FUNCTION _segment_check_side_columns(state segment_state_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM @extschema@._segment_check_side_column(state.centroids, name, type)
    FROM (VALUES ('segment', 'int4'), ('name', 'text'), ('size', 'int8'), ('share', 'float8'), ('description', 'text')
          UNION ALL SELECT name, type FROM @extschema@._segment_centroid_columns((state.run).model)) c (name, type);
    PERFORM @extschema@._segment_check_side_column(state.moves, name, type)
    FROM (VALUES ('from_segment', 'int4'), ('to_segment', 'int4'), ('cause', 'text')
          UNION ALL SELECT name, type FROM @extschema@._segment_move_columns(state.run)) c (name, type)
    WHERE state.moves IS NOT NULL;
END
$$;
COMMENT ON FUNCTION _segment_check_side_columns(segment_state_row)
IS 'supports the segment functions: checks the side tables'' columns';

-- Refuses to go on without a side table, and follows a key whose type has changed, as to bigint.
CREATE FUNCTION _segment_check_side_tables(state segment_state_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changes text := (SELECT string_agg(format('ALTER %1$I TYPE %2$s USING %1$I::%2$s', name, type), ', ')
                     FROM @extschema@._segment_move_columns(state.run)
                     WHERE type <> @extschema@._segment_column_type(state.moves, name));
BEGIN
    PERFORM @extschema@._segment_check_present(state);
    PERFORM @extschema@._segment_check_side_columns(state);
    IF changes IS NOT NULL THEN
        PERFORM @extschema@._segment_execute(
            state, format('ALTER TABLE %s %s', @extschema@._segment_name(state.moves), changes));
    END IF;
END
$$;
COMMENT ON FUNCTION _segment_check_side_tables(segment_state_row)
IS 'supports segment_refresh: checks the side tables';

-- Writes the run's centroids. Names are set only if they are given; a missing one gets a default.
CREATE FUNCTION _segment_write_centroids(state segment_state_row, names text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    features record;
BEGIN
    SELECT string_agg(quote_ident(name), ', ') AS names,
           string_agg(format('%I %s', feature, type), ', ') AS definitions,
           string_agg(format('%1$I = excluded.%1$I', name), ', ') AS assignments
    INTO features FROM @extschema@._segment_centroid_columns((state.run).model);
    PERFORM @extschema@._segment_execute(state, format(
        $sql$
        INSERT INTO %s (segment, name, size, share, description, %s)
        SELECT c.cluster, coalesce((%L::pg_catalog.text[])[c.cluster],
                                   pg_catalog.textcat('segment ', c.cluster::pg_catalog.text)),
               c.size, c.share, c.description, f.*
        FROM %s.kmeans_centroids($2) c, pg_catalog.jsonb_to_record(c.features) AS f (%s)
        ON CONFLICT (segment) DO UPDATE SET %s description = excluded.description, %s
        $sql$,
        @extschema@._segment_name(state.centroids), features.names, names, '@extschema@', features.definitions,
        CASE WHEN names IS NOT NULL THEN 'name = excluded.name,' END, features.assignments));
END
$$;
COMMENT ON FUNCTION _segment_write_centroids(segment_state_row, text[])
IS 'supports the segment functions: writes the centroids';

