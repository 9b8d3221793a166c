/* Reading and writing the record of a segmentation, and finding its source again. */
#include "segment/store/segmentation.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include <math.h>

/* clang-format off */
#define FIELD(name, type) {#name, type, false, offsetof(Record, name)}
#define NAMES_FIELD(name) {#name, TEXTARRAYOID, true, offsetof(Record, name)}
/* clang-format on */
#define MODEL_FIELD(name) FIELD(name, InvalidOid)

/* This is a stored format.  Columns are found by name, so a later one may add to them. */
static const RecordField record_fields[] = {
    FIELD(id, TEXTOID),
    FIELD(format, INT4OID),
    FIELD(target_schema, TEXTOID),
    FIELD(target, TEXTOID),
    FIELD(segment_column, TEXTOID),
    FIELD(source_schema, TEXTOID),
    FIELD(source, TEXTOID),
    FIELD(source_at, TEXTOID),
    FIELD(source_owner, TEXTOID),
    FIELD(source_is_trusted, BOOLOID),
    NAMES_FIELD(key),
    FIELD(key_forms, TEXTARRAYOID),
    NAMES_FIELD(columns),
    FIELD(options, JSONBOID),
    NAMES_FIELD(centroid_columns),
    FIELD(run, INT4OID),
    FIELD(fit_run, INT4OID),
    FIELD(moves_from, INT4OID),
    FIELD(ran_at, TIMESTAMPTZOID),
    FIELD(n, INT8OID),
    FIELD(drift, FLOAT8OID),
    FIELD(digest, INT8OID),
    FIELD(unfinished, TEXTOID),
    FIELD(names, TEXTARRAYOID),
    FIELD(clocks, FLOAT8ARRAYOID),
    MODEL_FIELD(named),
    MODEL_FIELD(model),
    MODEL_FIELD(summary),
};

Oid model_type(const Segmentation *segmentation)
{
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("kmeans_model"),
                           ObjectIdGetDatum(segmentation->extension_schema));
}

char *our_function(const Segmentation *segmentation, const char *name)
{
    return quote_qualified_identifier(get_namespace_name(segmentation->extension_schema), name);
}

static Oid field_type(const Segmentation *segmentation, const RecordField *field)
{
    return OidIsValid(field->type) ? field->type : model_type(segmentation);
}

char *record_columns(const Segmentation *segmentation)
{
    StringInfoData columns;

    initStringInfo(&columns);
    for (size_t i = 0; i < lengthof(record_fields); i++)
        appendStringInfo(&columns, "%s%s %s", i > 0 ? ", " : "", record_fields[i].name,
                         qualified_type(field_type(segmentation, &record_fields[i])));
    return columns.data;
}

static void set_field(const RecordField *field, Datum value, bool is_null, void *row)
{
    void *place = (char *)row + field->offset;

    if (field->type == FLOAT8OID)
        *(double *)place = is_null ? NAN : DatumGetFloat8(value);
    else if (field->type == BOOLOID)
        *(bool *)place = !is_null && DatumGetBool(value);
    else if (field->type == INT4OID || field->type == REGCLASSOID)
        *(int32 *)place = is_null ? 0 : DatumGetInt32(value);
    else if (field->type == INT8OID || field->type == TIMESTAMPTZOID)
        *(int64 *)place = is_null ? 0 : DatumGetInt64(value);
    else if (field->is_name_list)
        *(List **)place = is_null ? NIL : names_of_array(value);
    else if (field->type == TEXTOID)
        *(char **)place = is_null ? NULL : TextDatumGetCString(value);
    else
        *(void **)place = is_null ? NULL : PG_DETOAST_DATUM_COPY(value);
}

static Parameter get_field(const Segmentation *segmentation, const RecordField *field,
                           const Record *record)
{
    const void *place = (const char *)record + field->offset;

    if (field->type == FLOAT8OID)
        return float8_parameter(*(const double *)place);
    if (field->type == BOOLOID)
        return boolean_parameter(*(const bool *)place);
    if (field->type == INT4OID)
        return int4_parameter(*(const int32 *)place);
    if (field->type == INT8OID || field->type == TIMESTAMPTZOID)
        return (Parameter){field->type, false, Int64GetDatum(*(const int64 *)place)};
    if (field->is_name_list)
        return names_parameter(*(List *const *)place);
    if (field->type == TEXTOID)
        return text_parameter(*(char *const *)place);
    return varlena_parameter(field_type(segmentation, field), *(void *const *)place);
}

/* A column that is missing, or has another type, reads as NULL. */
static Datum column_value(TupleTableSlot *row, Oid table, const char *name, Oid type, bool *is_null)
{
    *is_null = column_type(table, name) != type;
    return *is_null ? 0 : slot_getattr(row, get_attnum(table, name), is_null);
}

bool read_last_row(const Segmentation *segmentation, Oid table, const RecordField *fields,
                   int count, bool with_models, void *row)
{
    Relation relation = try_table_open(table, AccessShareLock);

    if (relation == NULL)
        return false;
    if (relation->rd_rel->relkind != RELKIND_RELATION) {
        table_close(relation, AccessShareLock);
        return false;
    }

    TupleTableSlot *slot = table_slot_create(relation, NULL);
    TupleTableSlot *last = table_slot_create(relation, NULL);
    TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, NULL);
    int32 last_run = -1;
    bool is_null;

    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        const Datum run = column_value(slot, table, "run", INT4OID, &is_null);

        if (!is_null && DatumGetInt32(run) > last_run) {
            last_run = DatumGetInt32(run);
            ExecCopySlot(last, slot);
        }
    }
    for (const RecordField *field = fields; last_run >= 0 && field < fields + count; field++) {
        const Datum value =
            column_value(last, table, field->name, field_type(segmentation, field), &is_null);

        set_field(field, value, is_null || (!with_models && !OidIsValid(field->type)), row);
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    ExecDropSingleTupleTableSlot(last);
    table_close(relation, AccessShareLock);
    return last_run >= 0;
}

bool same_shape(const StoredModel *a, const StoredModel *b)
{
    const FeatureSpace first = model_open(a).features;
    const FeatureSpace second = model_open(b).features;
    bool same = a->k == b->k && first.column_count == second.column_count &&
                first.space.numbers == second.space.numbers &&
                first.space.categories == second.space.categories;

    for (int i = 0; same && i < first.column_count; i++)
        same = strcmp(first.columns[i].name, second.columns[i].name) == 0 &&
               first.columns[i].kind == second.columns[i].kind &&
               first.columns[i].length == second.columns[i].length &&
               first.columns[i].is_vector == second.columns[i].is_vector;
    return same;
}

bool record_is_whole(const Record *record)
{
    return record->format >= 1 && record->format <= SEGMENTATION_FORMAT && record->model != NULL &&
           record->named != NULL && record->options != NULL && record->run < PG_INT32_MAX &&
           list_length(record->columns) == model_open(record->model).features.column_count &&
           (record->unfinished != NULL ||
            (same_shape(record->model, record->named) &&
             (record->summary == NULL || same_shape(record->model, record->summary))));
}

bool record_read(Segmentation *segmentation, bool with_models)
{
    Record *record = &segmentation->record;
    const char *id = record->id;

    if (!read_last_row(segmentation, segmentation->parts[PART_DEFINITION], record_fields,
                       lengthof(record_fields), with_models, record))
        return false;

    /* The markers say which segmentation this is, whatever the row does. */
    record->id = id;
    segmentation->saved = *record;
    return record->format != 1 && record->target != NULL && record->segment_column != NULL;
}

Model record_summary(const Record *record)
{
    return model_open(record->summary != NULL ? record->summary : record->model);
}

/* NULL for the segmentation's own, so that the schema can be renamed or restored elsewhere. */
static const char *schema_to_record(const Segmentation *segmentation, Oid relation)
{
    const Oid schema = get_rel_namespace(relation);

    return schema == segmentation->schema ? NULL : get_namespace_name(schema);
}

Oid recorded_relation(const Segmentation *segmentation, const char *schema, const char *name)
{
    if (strlen(name) >= NAMEDATALEN || (schema != NULL && strlen(schema) >= NAMEDATALEN))
        return InvalidOid;
    return get_relname_relid(name, schema != NULL ? get_namespace_oid(schema, true)
                                                  : segmentation->schema);
}

/* An oid means nothing after a restore, which changes at least one of these. */
static char *place_of_oids(const Segmentation *segmentation)
{
    return psprintf(UINT64_FORMAT "/%u/%u/", GetSystemIdentifier(), MyDatabaseId,
                    segmentation->parts[PART_RUNS]);
}

static void record_names(Segmentation *segmentation)
{
    Record *record = &segmentation->record;

    if (OidIsValid(segmentation->target)) {
        record->target_schema = schema_to_record(segmentation, segmentation->target);
        record->target = relation_name(segmentation->target);
        record->segment_column = segmentation->column;
    }
    if (OidIsValid(segmentation->source)) {
        record->source_schema = schema_to_record(segmentation, segmentation->source);
        record->source = relation_name(segmentation->source);
        record->source_at = psprintf("%s%u", place_of_oids(segmentation), segmentation->source);
        record->source_owner = GetUserNameFromId(relation_owner(segmentation->source), false);
    }
}

static bool parameters_equal(Parameter a, Parameter b)
{
    return a.is_null || b.is_null
               ? a.is_null == b.is_null
               : datumIsEqual(a.value, b.value, get_typbyval(a.type), get_typlen(a.type));
}

/* A model that is left out of the UPDATE keeps its TOAST rows, and costs no space. */
void record_save(Segmentation *segmentation)
{
    const char *table = side_name(segmentation, PART_DEFINITION);
    const bool is_new = segmentation->saved.id == NULL;
    Parameter parameters[lengthof(record_fields) + 1] = {0};
    List *names = NIL;
    StringInfoData values;

    record_names(segmentation);
    initStringInfo(&values);
    for (size_t i = 0; i < lengthof(record_fields); i++) {
        const RecordField *field = &record_fields[i];
        const Parameter value = get_field(segmentation, field, &segmentation->record);

        if (is_new ||
            !parameters_equal(value, get_field(segmentation, field, &segmentation->saved))) {
            parameters[list_length(names)] = value;
            names = lappend(names, unconstify(char *, field->name));
            appendStringInfo(&values, "%s$%d", values.len > 0 ? ", " : "", list_length(names));
        }
    }
    if (names != NIL)
        sql_run_as_owner(
            segmentation->parts[PART_DEFINITION],
            psprintf(is_new ? "INSERT INTO %s (%s) VALUES (%s)" : "UPDATE %s SET (%s) = ROW(%s)",
                     table, sql_list("%s", names), values.data),
            parameters);
    segmentation->saved = segmentation->record;
}

/*
 * A view is often dropped and made again, so its name comes first.  But whoever owns a view runs
 * code as its reader, so a stranger who has taken the name is not followed.
 */
Obstacle find_source(Segmentation *segmentation)
{
    const Record *record = &segmentation->record;

    if (record->source == NULL)
        return (Obstacle){0};

    const char *name = quote_qualified_identifier(record->source_schema != NULL
                                                      ? record->source_schema
                                                      : get_namespace_name(segmentation->schema),
                                                  record->source);
    const char *place = place_of_oids(segmentation);
    const Oid named = recorded_relation(segmentation, record->source_schema, record->source);
    const Oid owner = relation_owner(named);
    const bool has_oid =
        record->source_at != NULL && strncmp(record->source_at, place, strlen(place)) == 0;
    const Oid same = has_oid ? atooid(record->source_at + strlen(place)) : InvalidOid;
    const char *owner_name = quote_identifier(GetUserNameFromId(segmentation->owner, false));
    const char *setting =
        psprintf("SELECT %s(%s, %s, %s);", our_function(segmentation, "segment_set_source"),
                 quote_literal_cstr(qualified_name(segmentation->target)), quote_literal_cstr(name),
                 quote_literal_cstr(segmentation->column));

    if (!record->source_is_trusted)
        return (Obstacle){
            psprintf("the source %s must be confirmed, because version 0.1.0 kept its "
                     "name where another role could have changed it",
                     name),
            psprintf("If it is the right one, have role %s run %s", owner_name, setting)};
    if (OidIsValid(named) &&
        (owner == segmentation->owner || superuser_arg(owner) ||
         (record->source_owner != NULL && owner == get_role_oid(record->source_owner, true))))
        segmentation->source = named;
    else if (OidIsValid(relation_owner(same)))
        segmentation->source = same;
    else
        return (Obstacle){
            OidIsValid(named)
                ? psprintf("the source %s has been replaced by one of role %s", name,
                           quote_identifier(GetUserNameFromId(owner, false)))
                : psprintf("the source %s was dropped, or renamed before a dump", name),
            psprintf("Create it again as role %s, or have that role name the right source in %s",
                     owner_name, setting)};
    return (Obstacle){0};
}

void locate_source(Segmentation *segmentation)
{
    const Obstacle obstacle = find_source(segmentation);

    if (obstacle.cause != NULL)
        ereport(ERROR,
                errcode(segmentation->record.source_is_trusted ? ERRCODE_UNDEFINED_TABLE
                                                               : ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("%s", obstacle.cause), errhint("%s", obstacle.fix));
}
