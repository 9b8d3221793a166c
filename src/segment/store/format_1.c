/*
 * Segmentations that version 0.1.0 stored: reading them as they are, and migrating them.
 *
 * Their record is the last row of the table of runs, which a refresh role could change.  So that
 * row is believed only where it can do no harm.  The id is that of the table's primary key.  The
 * column is the one whose comment has that id; failing that, its values must prove it (run/open.c).
 * The source may have to be confirmed.
 */
#include "segment/store/side_tables.h"

#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "segment/store/give_way.h"

PG_FUNCTION_INFO_V1(cluster_segment_migrate);

/* The target and the source are regclass after an update, and text after a restore. */
typedef struct OldRun {
    Record record;
    Oid target_oid;
    Oid source_oid;
    const char *target_text;
    const char *source_text;
    List *target_name;
    List *source_name;
    ArrayType *column_place;
} OldRun;

/* clang-format off */
#define RECORD(name, type, is_name_list) {#name, type, is_name_list, offsetof(OldRun, record.name)}
/* clang-format on */

static const RecordField old_fields[] = {
    RECORD(run, INT4OID, false),
    RECORD(ran_at, TIMESTAMPTZOID, false),
    RECORD(n, INT8OID, false),
    RECORD(drift, FLOAT8OID, false),
    RECORD(segment_column, TEXTOID, false),
    RECORD(key, TEXTARRAYOID, true),
    RECORD(columns, TEXTARRAYOID, true),
    RECORD(options, JSONBOID, false),
    RECORD(model, InvalidOid, false),
    RECORD(format, INT4OID, false),
    {"target", REGCLASSOID, false, offsetof(OldRun, target_oid)},
    {"source", REGCLASSOID, false, offsetof(OldRun, source_oid)},
    {"target", TEXTOID, false, offsetof(OldRun, target_text)},
    {"source", TEXTOID, false, offsetof(OldRun, source_text)},
    {"target_name", TEXTARRAYOID, true, offsetof(OldRun, target_name)},
    {"source_name", TEXTARRAYOID, true, offsetof(OldRun, source_name)},
    {"column_place", INT8ARRAYOID, false, offsetof(OldRun, column_place)},
};

static char *comment_mark(const char *id)
{
    return psprintf("Written by segment_table(), id %s.", id);
}

static char *commented_column(Oid table, const char *id)
{
    char *name;

    for (AttrNumber number = 1; (name = get_attname(table, number, true)) != NULL; number++) {
        const char *comment = GetComment(table, RelationRelationId, number);

        if (comment != NULL && strstr(comment, comment_mark(id)) != NULL)
            return name;
    }
    return NULL;
}

/* pg_dump writes a regclass with its schema.  No privilege on that schema is needed to find it. */
static Oid old_relation(const Segmentation *segmentation, Oid oid, const char *text)
{
    List *words = NIL;

    if (text != NULL && SplitIdentifierString(pstrdup(text), '.', &words) &&
        list_length(words) == 2)
        return recorded_relation(segmentation, linitial(words), lsecond(words));
    return OidIsValid(relation_owner(oid)) ? oid : InvalidOid;
}

/* The column's name today, if it was renamed and its comment replaced, with no restore since. */
static const char *placed_column(const OldRun *run)
{
    const ArrayType *array = run->column_place;

    if (array == NULL || ARR_NDIM(array) != 1 || ARR_DIMS(array)[0] != 2 || ARR_HASNULL(array))
        return NULL;

    const int64 *place = (const int64 *)ARR_DATA_PTR(array);
    const char *name = place[0] == run->target_oid && place[1] > 0
                           ? get_attname(run->target_oid, (AttrNumber)place[1], true)
                           : NULL;

    return name != NULL && OidIsValid(column_type(run->target_oid, name)) ? name : NULL;
}

static void locate_column(Segmentation *segmentation, const OldRun *run, Oid also)
{
    const Record *record = &run->record;
    const Oid tables[] = {old_relation(segmentation, run->target_oid, run->target_text),
                          recorded_relation(segmentation, record->target_schema, record->target),
                          also};
    const char *placed = placed_column(run);

    segmentation->target = InvalidOid;
    segmentation->is_marked = false;
    segmentation->column = placed != NULL ? placed : record->segment_column;
    for (size_t i = 0; i < lengthof(tables) && !segmentation->is_marked; i++) {
        if (relation_owner(tables[i]) != segmentation->owner)
            continue;

        const char *column = commented_column(tables[i], record->id);

        segmentation->is_marked = column != NULL;
        if (column != NULL)
            segmentation->column = column;
        if (column != NULL || (!OidIsValid(segmentation->target) && i + 1 < lengthof(tables)))
            segmentation->target = tables[i];
    }
}

/*
 * A source is believed if changing the log could have gained nobody anything: it belongs to the
 * owner, and every role that can write the log can read all of it anyway.
 */
static bool is_harmless_source(const Segmentation *segmentation, Oid source)
{
    if (relation_owner(source) != segmentation->owner)
        return false;
    return sql_look_up(
               "SELECT FROM pg_roles r, pg_class s WHERE s.oid = $2"
               " AND NOT pg_has_role(r.oid, s.relowner, 'USAGE')"
               " AND (r.rolname !~ '^pg_' OR EXISTS (SELECT FROM pg_auth_members WHERE roleid = "
               "r.oid))"
               " AND has_any_column_privilege(r.oid, $1, 'INSERT, UPDATE')"
               " AND (s.relrowsecurity OR NOT has_table_privilege(r.oid, s.oid, 'SELECT'))",
               PARAMETERS(oid_parameter(segmentation->parts[PART_RUNS]), oid_parameter(source)))
               .count == 0;
}

static void name_source(Segmentation *segmentation, const OldRun *run)
{
    Record *record = &segmentation->record;

    if (list_length(run->source_name) != 2)
        return;
    record->source_schema = linitial(run->source_name);
    record->source = lsecond(run->source_name);

    Oid source = recorded_relation(segmentation, record->source_schema, record->source);
    const Oid same = old_relation(segmentation, run->source_oid, run->source_text);

    if (relation_owner(source) != segmentation->owner && OidIsValid(same)) {
        source = same;
        record->source_schema = get_namespace_name(get_rel_namespace(source));
        record->source = relation_name(source);
    }
    record->source_is_trusted = is_harmless_source(segmentation, source);
}

bool format_1_read(Segmentation *segmentation, Oid also, bool with_models)
{
    OldRun run = {.record.id = segmentation->record.id};
    Record *record = &run.record;

    if (!read_last_row(segmentation, segmentation->parts[PART_RUNS], old_fields,
                       lengthof(old_fields), with_models, &run) ||
        record->format != 1 || list_length(run.target_name) != 2 || record->segment_column == NULL)
        return false;
    record->target_schema = linitial(run.target_name);
    record->target = lsecond(run.target_name);
    record->named = record->model;
    locate_column(segmentation, &run, also);
    segmentation->record = *record;
    if (with_models)
        name_source(segmentation, &run);
    return true;
}

/* A run that only relabelled kept no sizes, but for the last, in the table of centroids. */
const char *run_sizes_sql(const Segmentation *segmentation)
{
    if (OidIsValid(segmentation->parts[PART_DEFINITION]))
        return "r.sizes";

    const char *last = OidIsValid(column_type(segmentation->parts[PART_CENTROIDS], "size"))
                           ? psprintf("ARRAY(SELECT size::bigint FROM %s ORDER BY segment)",
                                      side_name(segmentation, PART_CENTROIDS))
                           : "NULL";

    return psprintf("CASE WHEN r.run = %d THEN %s WHEN r.kind <> 'relabel' THEN ARRAY(SELECT size "
                    "FROM %s(r.model) ORDER BY cluster) END",
                    segmentation->record.run, last, our_function(segmentation, "kmeans_centroids"));
}

/* If the fit was pruned, the oldest run that is left stands in. */
static char *last_fit_query(const Segmentation *segmentation)
{
    return psprintf("SELECT run::integer, model::%s FROM %s"
                    " ORDER BY CASE WHEN kind = 'fit' THEN -run END, run LIMIT 1",
                    qualified_type(model_type(segmentation)), side_name(segmentation, PART_RUNS));
}

int32 last_fit_of_format_1(const Segmentation *segmentation)
{
    const SqlResult fit = sql_inspect(last_fit_query(segmentation), NULL, NULL);

    return fit.count > 0 ? DatumGetInt32(sql_cell(fit, 0, 0).value) : 0;
}

static void convert_runs(Segmentation *segmentation)
{
    const char *runs = side_name(segmentation, PART_RUNS);
    const Oid table = segmentation->parts[PART_RUNS];
    Record *record = &segmentation->record;
    const bool is_typed = sql_look_up("SELECT FROM pg_class WHERE oid = $1 AND reloftype <> 0",
                                      PARAMETERS(oid_parameter(segmentation->parts[PART_RUNS])))
                              .count > 0;

    if (is_typed)
        sql_run_as_owner(table, psprintf("ALTER TABLE %s NOT OF", runs), NULL);
    sql_run_as_owner(
        table,
        psprintf("ALTER TABLE %s ALTER model DROP NOT NULL, " NEWER_RUN_COLUMNS("ADD "), runs),
        NULL);
    if (OidIsValid(get_trigger_oid(segmentation->parts[PART_RUNS], "keep_latest_run", true)))
        sql_run_as_owner(table, psprintf("DROP TRIGGER keep_latest_run ON %s", runs), NULL);

    /* A regclass can fail a restore.  target_name and source_name say the same. */
    sql_run_as_owner(
        table,
        psprintf("UPDATE %s r SET target = NULL, source = NULL, format = %d, sizes = %s", runs,
                 SEGMENTATION_FORMAT, run_sizes_sql(segmentation)),
        NULL);

    const SqlResult fit = sql_run_as_owner(table, last_fit_query(segmentation), NULL);

    if (fit.count == 0)
        return;
    record->fit_run = record->moves_from = DatumGetInt32(sql_cell(fit, 0, 0).value);
    if (sql_cell(fit, 0, 1).isnull)
        return;

    const StoredModel *named = (StoredModel *)PG_DETOAST_DATUM(sql_cell(fit, 0, 1).value);

    if (same_shape(named, record->model))
        record->named = named;
}

static void remove_comment_mark(const Segmentation *segmentation)
{
    const Oid table = segmentation->target;
    const char *comment =
        GetComment(table, RelationRelationId, get_attnum(table, segmentation->column));
    const char *rest =
        sql_text(sql_look_up("SELECT trim(replace($1, $2, ''))",
                             PARAMETERS(text_parameter(comment),
                                        text_parameter(comment_mark(segmentation->record.id)))),
                 0, 0);

    sql_run_as_owner(table,
                     psprintf("COMMENT ON COLUMN %s.%s IS %s", qualified_name(table),
                              quote_identifier(segmentation->column), quote_literal_cstr(rest)),
                     NULL);
}

void migrate(Segmentation *segmentation)
{
    Record *record = &segmentation->record;

    if (record->format != 1)
        return;

    const Model model = model_open(record->model);
    const List *columns = centroid_columns(&model.features);

    convert_runs(segmentation);
    create_side_table(segmentation, PART_DEFINITION);
    create_side_table(segmentation, PART_MEMBERS);
    if (segmentation->is_marked) {
        remove_comment_mark(segmentation);
        mark_column(segmentation);
    }
    for (int i = 0; i < list_length(columns); i++) {
        const CentroidColumn *column = list_nth(columns, i);

        record->centroid_columns = lappend(record->centroid_columns, pstrdup(column->name));
    }
    record->format = SEGMENTATION_FORMAT;
    if (record->source_is_trusted)
        segmentation->source =
            recorded_relation(segmentation, record->source_schema, record->source);
    record_save(segmentation);
    warn_of_publications(segmentation, list_make3_oid(segmentation->parts[PART_DEFINITION],
                                                      segmentation->parts[PART_MEMBERS],
                                                      segmentation->parts[PART_RUNS]));
}

static void migrate_copy(void *listed)
{
    Segmentation segmentation = *(Segmentation *)listed;

    push_new_snapshot();
    if (read_models(&segmentation))
        migrate(&segmentation);
    PopActiveSnapshot();
    if (segmentation.record.source != NULL && !segmentation.record.source_is_trusted)
        ereport(WARNING,
                errmsg("the source of table %s must be confirmed before the next refresh",
                       segmentation.record.target),
                errhint("segment_status() shows how."));
}

/* For the update script: the caller's segmentation with this id.  What it makes is the user's. */
Datum cluster_segment_migrate(PG_FUNCTION_ARGS)
{
    const List *all = list_segmentations(get_func_namespace(fcinfo->flinfo->fn_oid),
                                         text_to_cstring(PG_GETARG_TEXT_PP(0)), NIL);
    const bool was_creating = creating_extension;

    creating_extension = false;
    PG_TRY();
    {
        for (int i = 0; i < list_length(all); i++) {
            Segmentation *found = list_nth(all, i);

            if (found->record.format == 1 && has_privs_of_role(GetUserId(), found->owner))
                insist(migrate_copy, found, USUAL_PATIENCE,
                       psprintf("migrate table %s", side_name(found, PART_RUNS)), "");
        }
    }
    PG_FINALLY();
    {
        creating_extension = was_creating;
    }
    PG_END_TRY();
    PG_RETURN_VOID();
}
