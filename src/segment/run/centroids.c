/* The table of centroids: its columns, its rows, and the rows of segments that are no more. */
#include "segment/run/run.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "explain/description.h"
#include "segment/store/give_way.h"
#include "segment/store/side_tables.h"

/* For a row that somebody is renaming, in seconds. */
#define RENAME_PATIENCE 0.1

void check_centroid_columns(const Segmentation *segmentation, const Model *model)
{
    static const CentroidColumn fixed[] = {{NULL, "segment", INT4OID},
                                           {NULL, "name", TEXTOID},
                                           {NULL, "size", INT8OID},
                                           {NULL, "share", FLOAT8OID},
                                           {NULL, "description", TEXTOID}};
    const List *features = model != NULL ? centroid_columns(&model->features) : NIL;

    for (int i = 0; i < (int)lengthof(fixed) + list_length(features); i++) {
        const CentroidColumn *column =
            i < (int)lengthof(fixed) ? &fixed[i] : list_nth(features, i - (int)lengthof(fixed));

        require_side_column(segmentation, PART_CENTROIDS, column->name, column->type);
    }
}

static void run_statement(void *text)
{
    sql_run(text, NULL);
}

void add_centroid_rows(const Segmentation *segmentation, int k)
{
    const char *table = side_name(segmentation, PART_CENTROIDS);

    insist(run_statement,
           psprintf("INSERT INTO %s (segment, name) SELECT s, pg_catalog.textcat('segment ', "
                    "s::pg_catalog.text) FROM pg_catalog.generate_series(1, %d) g (s) WHERE NOT "
                    "EXISTS (SELECT FROM %s c WHERE c.segment" SQL_EQUALS "g.s)",
                    table, k, table),
           USUAL_PATIENCE, psprintf("add rows to table %s", table), "");
}

ArrayType *segment_names(const Segmentation *segmentation)
{
    const SqlResult names = sql_look_up(
        psprintf("SELECT ARRAY(SELECT coalesce((SELECT name::text FROM ONLY %s WHERE segment = g.s "
                 "LIMIT 1), 'segment ' || s) FROM generate_series(1, $1) g (s) ORDER BY s)",
                 side_name(segmentation, PART_CENTROIDS)),
        PARAMETERS(int4_parameter(segmentation->saved.named->k)));

    return DatumGetArrayTypeP(sql_cell(names, 0, 0).value);
}

/*
 * The table is altered, so that it keeps its grants, its views and the user's own columns.  Returns
 * the statement, or NULL; and sets the columns that are then ours.
 */
static char *reshaping(const Segmentation *segmentation, List **columns)
{
    const Oid table = segmentation->parts[PART_CENTROIDS];
    const Model model = model_open(segmentation->record.model);
    const List *wanted = centroid_columns(&model.features);
    const List *ours = segmentation->record.centroid_columns;
    List *kept = NIL;
    List *names = NIL;
    StringInfoData changes;

    initStringInfo(&changes);
    for (int i = 0; i < list_length(wanted); i++) {
        const CentroidColumn *column = list_nth(wanted, i);

        names = lappend(names, pstrdup(column->name));
        if (has_name(ours, column->name) && column_type(table, column->name) == column->type)
            kept = lappend(kept, llast(names));
        else
            appendStringInfo(&changes, ", ADD %s %s", quote_identifier(column->name),
                             qualified_type(column->type));
    }
    for (int i = 0; i < list_length(ours); i++) {
        if (!has_name(kept, list_nth(ours, i)) && OidIsValid(column_type(table, list_nth(ours, i))))
            appendStringInfo(&changes, ", DROP %s", quote_identifier(list_nth(ours, i)));
    }
    *columns = names;
    return changes.len > 0 ? psprintf("ALTER TABLE %s%s", qualified_name(table), changes.data + 1)
                           : NULL;
}

bool check_can_shape_centroids(const Segmentation *segmentation)
{
    List *columns;
    char *statement = reshaping(segmentation, &columns);

    if (statement != NULL)
        rehearse(run_statement, statement);
    for (int i = 0; i < list_length(columns); i++) {
        if (!OidIsValid(column_type(segmentation->parts[PART_CENTROIDS], list_nth(columns, i))))
            return true;
    }
    return false;
}

void shape_centroids(Segmentation *segmentation)
{
    const char *statement = reshaping(segmentation, &segmentation->record.centroid_columns);

    if (statement != NULL)
        insist_on_statement(statement, segmentation->parts[PART_CENTROIDS], AccessExclusiveLock,
                            USUAL_PATIENCE, "");
}

/* Those of kmeans_centroids() would call a segment a cluster. */
static Parameter descriptions_parameter(const Record *record)
{
    const Model summary = record_summary(record);
    const Profile profile = model_profile(&summary);
    const Description *descriptions = describe_clusters(&profile, "segment");
    Datum *texts = palloc(summary.tally.k * sizeof(Datum));

    for (int segment = 0; segment < summary.tally.k; segment++)
        texts[segment] = CStringGetTextDatum(descriptions[segment].text);
    return array_parameter(TEXTOID, texts, summary.tally.k);
}

typedef struct CentroidUpdate {
    const char *statement;
    const Parameter *parameters;
} CentroidUpdate;

static void run_update(void *argument)
{
    const CentroidUpdate *update = argument;

    sql_run(update->statement, update->parameters);
}

/*
 * In it, $1 is the summary, $2 the sizes, $3 the names and $4 the descriptions.  A row that is
 * right is not written.  Each column is set apart: PostgreSQL copies the list of SET (a, b) = (...)
 * once for each of them.
 */
static char *update_statement(const Run *run)
{
    const Segmentation *segmentation = run->writer.segmentation;
    const List *columns = centroid_columns(&run->summary.features);
    StringInfoData definitions;
    List *names = list_make4("name", "size", "share", "description");

    initStringInfo(&definitions);
    for (int i = 0; i < list_length(columns); i++) {
        const CentroidColumn *column = list_nth(columns, i);

        names = lappend(names, pstrdup(column->name));
        if (column->feature != NULL)
            appendStringInfo(&definitions, "%s%s %s", i > 0 ? ", " : "",
                             quote_identifier(column->feature), qualified_type(column->type));
    }

    const char *name = "coalesce(n.name, c.name::pg_catalog.text)";
    const char *values = psprintf("%s, %s", name, sql_list("n.%s", list_copy_tail(names, 1)));
    StringInfo settings = makeStringInfo();

    for (int i = 1; i < list_length(names); i++)
        appendStringInfo(settings, ", %1$s = n.%1$s", quote_identifier(list_nth(names, i)));
    return psprintf(
        "UPDATE %s c SET name = %s%s FROM (SELECT g.s, $3[g.s], $2[g.s], coalesce(m.share, 0), "
        "CASE WHEN m.cluster IS NULL THEN 'of an earlier fit' WHEN m.size" SQL_EQUALS
        "0::pg_catalog.int8 THEN 'no rows' ELSE $4[g.s] END, %s FROM "
        "pg_catalog.generate_series(1, %d) g (s) LEFT JOIN %s($1) m ON m.cluster" SQL_EQUALS
        "g.s%s) n (segment, %s) WHERE c.segment" SQL_EQUALS
        "n.segment AND ROW(%s)::pg_catalog.text OPERATOR(pg_catalog.<>) ROW(%s)::pg_catalog.text",
        side_name(segmentation, PART_CENTROIDS), name, settings->data,
        definitions.len > 0 ? "f.*" : "m.features", run->highest_label,
        our_function(segmentation, "kmeans_centroids"),
        definitions.len > 0
            ? psprintf(" LEFT JOIN pg_catalog.jsonb_to_record(m.features) f (%s) ON true",
                       definitions.data)
            : "",
        sql_list("%s", names), sql_list("c.%s", names), values);
}

/*
 * A foreign key could carry the DELETE on to the user's rows.  Returns the condition that nothing
 * refers to the row c, which is false wherever we cannot be sure; as when segment_trigger's
 * trigger may be writing a label of the earlier model.
 */
static char *unreferenced(const Segmentation *segmentation)
{
    const SqlResult keys = sql_look_up(
        "SELECT conrelid, a.attname::text, cardinality(conkey) = 1 AND ours.attname = 'segment' "
        "AND has_table_privilege(conrelid, 'SELECT') AND NOT row_security_active(conrelid) AND "
        "has_schema_privilege(connamespace, 'USAGE') FROM pg_constraint JOIN pg_attribute a ON "
        "(a.attrelid, a.attnum) = (conrelid, conkey[1]) JOIN pg_attribute ours ON (ours.attrelid, "
        "ours.attnum) = (confrelid, confkey[1]) WHERE confrelid = $1 AND contype = 'f' AND "
        "conparentid = 0",
        PARAMETERS(oid_parameter(segmentation->parts[PART_CENTROIDS])));
    StringInfoData condition;

    initStringInfo(&condition);
    appendStringInfoString(&condition, "true");
    for (int64 i = 0; i < keys.count; i++) {
        if (IsolationUsesXactSnapshot() || has_trigger(segmentation, segmentation->target) ||
            !DatumGetBool(sql_cell(keys, i, 2).value))
            return "false";
        appendStringInfo(&condition,
                         " AND NOT EXISTS (SELECT FROM %s r WHERE r.%s" SQL_EQUALS "c.segment)",
                         qualified_name(DatumGetObjectId(sql_cell(keys, i, 0).value)),
                         quote_identifier(sql_text(keys, i, 1)));
    }
    return condition.data;
}

/* The rows are locked first, so that the second statement sees every reference to them. */
static void delete_retired(void *argument)
{
    const Run *run = argument;
    const Segmentation *segmentation = run->writer.segmentation;
    const char *table = side_name(segmentation, PART_CENTROIDS);
    const SqlResult retired =
        sql_run(psprintf("SELECT segment::pg_catalog.int4 FROM %s WHERE segment "
                         "OPERATOR(pg_catalog.>) %d FOR UPDATE SKIP LOCKED",
                         table, run->model.tally.k),
                NULL);
    Datum *unused = palloc(retired.count * sizeof(Datum));
    int count = 0;

    for (int64 i = 0; i < retired.count; i++) {
        const int32 segment = DatumGetInt32(sql_cell(retired, i, 0).value);

        if (segment > run->highest_label || run->sizes[segment - 1] == 0)
            unused[count++] = Int32GetDatum(segment);
    }
    if (count > 0)
        sql_run(psprintf("DELETE FROM %s c WHERE c.segment" SQL_EQUALS "ANY ($1) AND %s", table,
                         unreferenced(segmentation)),
                PARAMETERS(array_parameter(INT4OID, unused, count)));
}

static int highest_row(const Run *run)
{
    const SqlResult highest =
        sql_look_up(psprintf("SELECT least(coalesce(max(segment), 0), %d)::integer FROM %s",
                             MAX_CLUSTERS, side_name(run->writer.segmentation, PART_CENTROIDS)),
                    NULL);

    return Max(DatumGetInt32(sql_cell(highest, 0, 0).value), run->highest_label);
}

void write_centroids(const Run *given, ArrayType *names)
{
    const Segmentation *segmentation = given->writer.segmentation;
    const char *table = side_name(segmentation, PART_CENTROIDS);
    Run run = *given;

    if (highest_row(&run) > run.model.tally.k &&
        pg_class_aclcheck(segmentation->parts[PART_CENTROIDS], GetUserId(), ACL_DELETE) ==
            ACLCHECK_OK)
        try_briefly(delete_retired, &run);
    run.highest_label = highest_row(&run);

    CentroidUpdate update = {
        update_statement(&run),
        PARAMETERS(varlena_parameter(model_type(segmentation), segmentation->record.summary != NULL
                                                                   ? segmentation->record.summary
                                                                   : segmentation->record.model),
                   sizes_parameter(run.sizes, run.highest_label),
                   varlena_parameter(TEXTARRAYOID, names),
                   descriptions_parameter(&segmentation->record))};
    const char *what = psprintf("update table %s", table);

    if (names != NULL)
        insist(run_update, &update, USUAL_PATIENCE, what, "");
    else if (!keep_trying(run_update, &update, RENAME_PATIENCE)) {
        update.statement = psprintf("%s AND c.segment" SQL_EQUALS
                                    "ANY (SELECT segment FROM %s FOR NO KEY UPDATE SKIP LOCKED)",
                                    update.statement, table);
        insist(run_update, &update, USUAL_PATIENCE, what, "");
        ereport(WARNING,
                errmsg("a row of table %s is in use, and keeps its earlier figures", table),
                errhint("The next refresh brings it up to date."));
    }
}
