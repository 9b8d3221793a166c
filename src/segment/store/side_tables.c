/*
 * The definitions of the side tables, and the statements that make and drop a segmentation's parts.
 */
#include "segment/store/side_tables.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "segment/store/give_way.h"

PG_FUNCTION_INFO_V1(cluster_segment_guard);
PG_FUNCTION_INFO_V1(cluster_segment_may_write);

/* Of a row's 8,160 bytes, what is left for features after the header and the other columns. */
#define MOST_CENTROID_BYTES 7800

/* What a value of variable length takes in its row, at most, once the row is too long. */
#define TOASTED_BYTES 24

static const char *const centroid_names[] = {"segment", "name", "size", "share", "description"};
static const char *const move_names[] = {"run", "from_segment", "to_segment", "cause"};

static bool is_taken(const char *name, const char *const *taken, int count)
{
    static const char *const system_names[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};

    for (int i = 0; i < count + (int)lengthof(system_names); i++) {
        if (strcmp(name, i < count ? taken[i] : system_names[i - count]) == 0)
            return true;
    }
    return false;
}

/* Names for the user's columns in a side table: one that is taken there gets a trailing _. */
static List *free_names(const List *names, const char *const *taken, int taken_count)
{
    List *chosen = NIL;

    for (int i = 0; i < list_length(names); i++) {
        char *name = list_nth(names, i);

        if (is_taken(name, taken, taken_count)) {
            while (is_taken(name, taken, taken_count) || has_name(names, name))
                name = psprintf("%s_", name);
        }
        chosen = lappend(chosen, name);
    }
    return chosen;
}

List *move_key_names(const Record *record)
{
    return free_names(record->key, move_names, lengthof(move_names));
}

static Oid type_of_mean(const Column *column)
{
    static const Oid types[] = {[KIND_NUMBER] = FLOAT8OID,
                                [KIND_DATE] = DATEOID,
                                [KIND_TIMESTAMP] = TIMESTAMPOID,
                                [KIND_TIMESTAMPTZ] = TIMESTAMPTZOID,
                                [KIND_INTERVAL] = INTERVALOID,
                                [KIND_CATEGORY] = TEXTOID,
                                [KIND_TIME] = TIMEOID};

    return column->is_vector ? FLOAT8ARRAYOID : types[column->kind];
}

List *centroid_columns(const FeatureSpace *features)
{
    const int count = features->column_count;
    CentroidColumn *columns = palloc(count * sizeof(CentroidColumn));
    List *names = NIL;
    List *list = NIL;
    int bytes = 0;

    for (int i = 0; i < count; i++) {
        const int length = get_typlen(type_of_mean(&features->columns[i]));

        names = lappend(names, unconstify(char *, features->columns[i].name));
        bytes += length > 0 ? MAXALIGN(length) : TOASTED_BYTES;
    }
    if (bytes > MOST_CENTROID_BYTES) {
        columns[0] = (CentroidColumn){NULL, "features", JSONBOID};
        return list_make1(columns);
    }
    names = free_names(names, centroid_names, lengthof(centroid_names));
    for (int i = 0; i < count; i++) {
        columns[i] = (CentroidColumn){features->columns[i].name, list_nth(names, i),
                                      type_of_mean(&features->columns[i])};
        list = lappend(list, &columns[i]);
    }
    return list;
}

/* A refresh role that claims a rebuilt table has the owner make the marker. */
static Identity become_creator(const Segmentation *segmentation)
{
    return become(has_privs_of_role(GetUserId(), segmentation->owner) ? GetUserId()
                                                                      : segmentation->owner);
}

/* Default privileges would show a new relation to roles that cannot read the target. */
static Oid create_private(const Segmentation *segmentation, const char *sort, Oid schema,
                          const char *name, const char *definition)
{
    const char *qualified = quote_qualified_identifier(get_namespace_name(schema), name);
    const Identity earlier = become_creator(segmentation);

    sql_run(psprintf("CREATE %s %s %s", sort, qualified, definition), NULL);

    const Oid created = get_relname_relid(name, schema);
    const char *grantees = sql_text(
        sql_run("SELECT concat(string_agg(DISTINCT ', ' || grantee::regrole, '')) FROM pg_class,"
                " aclexplode(relacl) WHERE oid = $1 AND grantee NOT IN (0, relowner)",
                PARAMETERS(oid_parameter(created))),
        0, 0);

    sql_run(psprintf("REVOKE ALL ON %s %s FROM PUBLIC%s", sort, qualified, grantees), NULL);
    sql_run(psprintf("ALTER %s %s OWNER TO %s", sort, qualified,
                     quote_identifier(GetUserNameFromId(segmentation->owner, false))),
            NULL);
    revert(earlier);
    return created;
}

static char *moves_definition(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    const List *names = move_key_names(&segmentation->record);
    StringInfoData columns;

    initStringInfo(&columns);
    appendStringInfo(&columns, "run integer REFERENCES %s ON DELETE CASCADE, ",
                     side_name(segmentation, PART_RUNS));
    for (int i = 0; i < list_length(key); i++)
        appendStringInfo(&columns, "%s %s, ", quote_identifier(list_nth(names, i)),
                         qualified_type(column_base_type(segmentation->target, list_nth(key, i))));
    appendStringInfoString(&columns,
                           "from_segment integer, to_segment integer, cause text NOT NULL");
    return columns.data;
}

static char *table_definition(const Segmentation *segmentation, PartKind kind)
{
    const char *columns = NULL;
    const char *key = NULL;

    switch (kind) {
    case PART_DEFINITION:
        columns = record_columns(segmentation);
        key = "id";
        break;
    case PART_MEMBERS:
        columns = "chunk integer, keys text[], segments integer[]";
        key = "chunk";
        break;
    case PART_RUNS:
        columns = psprintf("run integer, ran_at timestamptz, kind text, k integer, n bigint, added "
                           "bigint, moved bigint, skipped bigint, centroid_shift float8, drift "
                           "float8, key text[], columns text[], options jsonb, model %s, %s",
                           qualified_type(model_type(segmentation)), NEWER_RUN_COLUMNS(""));
        key = "run";
        break;
    case PART_CENTROIDS:
        columns = "segment integer, name text, size bigint, share float8, description text";
        key = "segment";
        break;
    default:
        columns = moves_definition(segmentation);
        key = psprintf("run, %s", sql_list("%s", move_key_names(&segmentation->record)));
    }
    return psprintf("(%s, CONSTRAINT %s PRIMARY KEY (%s))", columns,
                    marker_name(segmentation->record.id, kind), key);
}

/* Users' SQL names the other side tables, so theirs are never made up. */
static char *side_table_name(const Segmentation *segmentation, PartKind kind)
{
    const char *table = OidIsValid(segmentation->target) ? relation_name(segmentation->target)
                                                         : segmentation->record.target;
    const char *stem = psprintf("%s_%s", table, segmentation->column);
    char *name = short_name(stem, psprintf("_%s", part_names[kind]));
    const Oid taken = get_relname_relid(name, segmentation->schema);

    if (OidIsValid(taken) && kind > PART_MEMBERS)
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
                errmsg("relation %s already exists, and is no part of this segmentation",
                       qualified_name(taken)),
                errdetail("It belongs to %s, and table \"%s\" to %s.",
                          GetUserNameFromId(relation_owner(taken), false), table,
                          GetUserNameFromId(segmentation->owner, false)),
                errhint("Rename or drop it, or choose another name with segment_column."));
    return OidIsValid(taken)
               ? ChooseRelationName(stem, NULL, part_names[kind], segmentation->schema, false)
               : name;
}

void create_side_table(Segmentation *segmentation, PartKind kind)
{
    if (OidIsValid(segmentation->parts[kind]))
        return;
    segmentation->parts[kind] =
        create_private(segmentation, "TABLE", segmentation->schema,
                       side_table_name(segmentation, kind), table_definition(segmentation, kind));
    if (kind > PART_MEMBERS)
        return;

    const char *table = side_name(segmentation, kind);
    const Identity earlier = become_creator(segmentation);

    sql_run(psprintf("CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s"
                     " EXECUTE FUNCTION %s()",
                     table, our_function(segmentation, "_segment_guard")),
            NULL);

    sql_run(psprintf("ALTER TABLE %s ADD CHECK (%s(tableoid))", table,
                     our_function(segmentation, "_segment_may_write")),
            NULL);

    /* Compressing them would take longer than the rest of a refresh. */
    if (kind == PART_MEMBERS)
        sql_run(psprintf("ALTER TABLE %s ALTER keys SET STORAGE EXTERNAL, ALTER segments SET "
                         "STORAGE EXTERNAL",
                         table),
                NULL);
    revert(earlier);
}

/*
 * GRANT ... ON ALL TABLES must not open the record to a refresh role.  A trigger guards against
 * DELETE and TRUNCATE.  What is written meets a constraint too, which the TRIGGER privilege cannot
 * replace.
 */
static void check_owner(Oid table)
{
    if (!has_privs_of_role(GetUserId(), relation_owner(table)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of table %s to change it", relation_name(table)),
                errdetail("It decides what a refresh reads and writes."));
}

Datum cluster_segment_may_write(PG_FUNCTION_ARGS)
{
    check_owner(PG_GETARG_OID(0));
    PG_RETURN_BOOL(true);
}

Datum cluster_segment_guard(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("this function can only be called as a trigger"));
    check_owner(RelationGetRelid(((TriggerData *)fcinfo->context)->tg_relation));
    return PointerGetDatum(NULL);
}

static void drop_marker(const Segmentation *segmentation)
{
    if (get_rel_name(segmentation->parts[PART_COLUMN]) != NULL)
        sql_run(psprintf("DROP SEQUENCE %s", side_name(segmentation, PART_COLUMN)), NULL);
}

void mark_column(Segmentation *segmentation)
{
    const char *name = marker_name(segmentation->record.id, PART_COLUMN);
    const Oid marker = segmentation->parts[PART_COLUMN];

    if (OidIsValid(marker) && strcmp(relation_name(marker), name) == 0)
        return;

    /* It is left from a segmentation whose tables were dropped by hand. */
    drop_marker(segmentation);
    segmentation->parts[PART_COLUMN] =
        create_private(segmentation, "SEQUENCE", get_rel_namespace(segmentation->target), name, "");

    const char *sequence = side_name(segmentation, PART_COLUMN);
    const Identity earlier = become_creator(segmentation);

    sql_run(psprintf("ALTER SEQUENCE %s OWNED BY %s.%s", sequence,
                     qualified_name(segmentation->target), quote_identifier(segmentation->column)),
            NULL);
    sql_run(psprintf("COMMENT ON SEQUENCE %s IS 'Marks a column that segment_table() writes.'",
                     sequence),
            NULL);
    revert(earlier);
    segmentation->is_marked = true;
}

static void copy_moves_aside(const Segmentation *segmentation)
{
    const Oid moves = segmentation->parts[PART_MOVES];
    const char *table = qualified_name(moves);

    if (sql_look_up(psprintf("SELECT FROM %s LIMIT 1", table), NULL).count == 0)
        return;

    const char *name =
        ChooseRelationName(relation_name(moves), NULL, "old", segmentation->schema, false);
    const Oid copy = create_private(segmentation, "TABLE", segmentation->schema, name,
                                    psprintf("AS TABLE %s", table));

    ereport(NOTICE, errmsg("the key has changed, so the earlier moves are now in table %s",
                           qualified_name(copy)));
}

void retire_moves(const Segmentation *segmentation)
{
    copy_moves_aside(segmentation);
    sql_run(psprintf("DROP TABLE %s", side_name(segmentation, PART_MOVES)), NULL);
}

typedef struct KeyChange {
    Segmentation *segmentation;
    const char *name;
    const char *type;
} KeyChange;

static void retype_key(const KeyChange *change, const char *values)
{
    sql_run_as_owner(change->segmentation->parts[PART_MOVES],
                     psprintf("ALTER TABLE %s ALTER %s TYPE %s USING %s::%s",
                              side_name(change->segmentation, PART_MOVES), change->name,
                              change->type, values, change->type),
                     NULL);
}

static void cast_keys(void *change)
{
    retype_key(change, ((KeyChange *)change)->name);
}

/* The table is emptied and not made anew, so that it keeps its grants. */
static void cast_keys_or_start_anew(void *argument)
{
    KeyChange *change = argument;
    Segmentation *segmentation = change->segmentation;
    const Oid moves = segmentation->parts[PART_MOVES];

    LockRelationOid(moves, AccessExclusiveLock);
    if (try_cast(cast_keys, change))
        return;
    copy_moves_aside(segmentation);
    sql_run_as_owner(moves, psprintf("DELETE FROM %s", qualified_name(moves)), NULL);
    retype_key(change, "NULL");
    segmentation->record.moves_from = segmentation->record.run;
}

void retype_moves(Segmentation *segmentation, const char *column, Oid type)
{
    insist(cast_keys_or_start_anew,
           &(KeyChange){segmentation, quote_identifier(column), qualified_type(type)},
           USUAL_PATIENCE, psprintf("alter table %s", side_name(segmentation, PART_MOVES)), "");
}

void drop_parts(const Segmentation *segmentation)
{
    StringInfoData tables;

    initStringInfo(&tables);
    for (PartKind kind = 0; kind < PART_COLUMN; kind++) {
        if (OidIsValid(segmentation->parts[kind]))
            appendStringInfo(&tables, "%s %s", tables.len > 0 ? "," : "DROP TABLE",
                             side_name(segmentation, kind));
    }
    sql_run(tables.data, NULL);
    drop_marker(segmentation);
}

void require_side_table(const Segmentation *segmentation, PartKind kind)
{
    if (!OidIsValid(segmentation->parts[kind]))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("the table of %s for column \"%s\" of table %s is missing", part_names[kind],
                       segmentation->column, qualified_name(segmentation->target)),
                errhint("Put it back, with a primary key called %s, or call segment_table() again.",
                        marker_name(segmentation->record.id, kind)));
}

void require_side_column(const Segmentation *segmentation, PartKind kind, const char *name,
                         Oid type)
{
    if (!OidIsValid(column_type(segmentation->parts[kind], name)))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("table %s has no column \"%s\", which the segmentation writes",
                   side_name(segmentation, kind), name),
            errhint("If it was renamed, give it its name back. Otherwise run ALTER TABLE %s ADD "
                    "COLUMN %s %s.",
                    side_name(segmentation, kind), quote_identifier(name), format_type_be(type)));
}

void warn_of_publications(const Segmentation *segmentation, const List *changed_tables)
{
    Datum *names = palloc(list_length(changed_tables) * sizeof(Datum));

    for (int i = 0; i < list_length(changed_tables); i++)
        names[i] = CStringGetTextDatum(qualified_name(list_nth_oid(changed_tables, i)));

    const SqlResult published = sql_look_up(
        "SELECT string_agg(DISTINCT quote_ident(pubname), ', '), string_agg(DISTINCT name, ', ')"
        " FROM pg_publication_tables, format('%I.%I', schemaname, tablename) name"
        " WHERE name = ANY ($1)",
        PARAMETERS(array_parameter(TEXTOID, names, list_length(changed_tables))));

    if (sql_text(published, 0, 0) != NULL)
        ereport(WARNING,
                errmsg("subscribers to publication %s will stop until they have the segmentation's "
                       "tables and column",
                       sql_text(published, 0, 0)),
                errdetail("Logical replication carries no change of schema. These tables are new, "
                          "or have a new column: %s.",
                          sql_text(published, 0, 1)),
                errhint("On each subscriber, create the extension and make the same changes, which "
                        "pg_dump --schema-only shows. Then run ALTER SUBSCRIPTION ... REFRESH "
                        "PUBLICATION. No change is lost meanwhile."));
}
