/*
 * The SQL that reads a segmented table, in which t is the target and s the source; and running it.
 */
#include "segment/run/reading.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "input/citus.h"
#include "input/ids.h"
#include "pg/backend.h"
#include "segment/run/members.h"

#include <math.h>

List *primary_key(Oid table)
{
    const SqlResult key = sql_look_up(
        "SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (number, place),"
        " pg_attribute WHERE conrelid = $1 AND contype = 'p' AND (attrelid, attnum) = ($1, number)"
        " ORDER BY place",
        PARAMETERS(oid_parameter(table)));
    List *names = NIL;

    for (int64 i = 0; i < key.count; i++)
        names = lappend(names, sql_text(key, i, 0));
    return names;
}

static Oid input_relation(const Segmentation *segmentation)
{
    return OidIsValid(segmentation->source) ? segmentation->source : segmentation->target;
}

/* A column of the source, or else of the target, as SQL. */
static char *input_column(const Segmentation *segmentation, const char *name, Oid *type)
{
    const Oid relation = input_relation(segmentation);
    const char *column = find_column(relation, name);

    if (column == NULL)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("%s has no column \"%s\", which the segmentation needs",
                       qualified_name(relation), name),
                errhint("Give it a column of that name, or call segment_table() with other columns "
                        "or another key."));
    *type = column_type(relation, column);
    return psprintf("%s.%s", OidIsValid(segmentation->source) ? "s" : "t",
                    quote_identifier(column));
}

static Oid key_collation(const Segmentation *segmentation, const char *name)
{
    Oid type;
    int32 modifier;
    Oid collation;

    get_atttypetypmodcoll(segmentation->target, get_attnum(segmentation->target, name), &type,
                          &modifier, &collation);
    return collation != DEFAULT_COLLATION_OID ? collation : InvalidOid;
}

/* The target's type and collation decide. */
char *key_equality(const Segmentation *segmentation, const char *name, const char *theirs)
{
    const Oid base = column_base_type(segmentation->target, name);
    const char *equals = equality_operator(base);
    const Oid collation = key_collation(segmentation, name);
    const char *own = psprintf("t.%s", quote_identifier(name));

    if (OidIsValid(collation))
        own = psprintf("(%s COLLATE %s)", own,
                       quote_qualified_identifier(get_namespace_name(GetSysCacheOid1(
                                                      COLLOID, Anum_pg_collation_collnamespace,
                                                      ObjectIdGetDatum(collation))),
                                                  get_collation_name(collation)));
    if (strcmp(equals, SQL_EQUALS) == 0)
        return psprintf("%s::%s%s%s", own, qualified_type(base), equals, theirs);
    return psprintf("%s::%s%s%s::%s", own, qualified_type(base), equals, theirs,
                    qualified_type(base));
}

static char *from_clause(const Segmentation *segmentation, const char *join)
{
    const List *key = segmentation->record.key;
    StringInfoData from;

    initStringInfo(&from);
    appendStringInfo(&from, "%s t", qualified_name(segmentation->target));
    if (!OidIsValid(segmentation->source))
        return from.data;
    appendStringInfo(&from, " %s JOIN %s s", join, qualified_name(segmentation->source));
    for (int i = 0; i < list_length(key); i++) {
        const char *name = list_nth(key, i);
        Oid type;

        appendStringInfo(&from, " %s %s", i == 0 ? "ON" : "AND",
                         key_equality(segmentation, name, input_column(segmentation, name, &type)));
    }
    return from.data;
}

/* Rows of the source that the target lacks do not count. */
char *select_from_rows(const Segmentation *segmentation, const char *list)
{
    return psprintf("SELECT %s FROM %s", list, from_clause(segmentation, "INNER"));
}

char *rows_to_fit(const Segmentation *segmentation)
{
    return OidIsValid(segmentation->source) ? select_from_rows(segmentation, "s.*")
                                            : qualified_name(segmentation->target);
}

/* A primary key does not reach into the children of plain inheritance. */
static bool is_keyed(Oid relation, const List *key)
{
    const List *primary = primary_key(relation);
    bool is_covered = primary != NIL && (get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE ||
                                         !has_subclass(relation));

    for (int i = 0; is_covered && i < list_length(primary); i++)
        is_covered = has_name(key, list_nth(primary, i));
    return is_covered;
}

static void refuse_repeats(const Segmentation *segmentation, Oid relation, const char *rows)
{
    const char *key = sql_list("t.%s", segmentation->record.key);
    const char *repeated = sql_text(
        sql_run(psprintf("SELECT ROW(%s)::pg_catalog.text FROM %s WHERE ROW(%s) IS NOT NULL"
                         " GROUP BY %s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>)"
                         " 1::pg_catalog.int8 LIMIT 1",
                         key, rows, key, key),
                NULL),
        0, 0);

    if (repeated != NULL)
        ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                errmsg("%s has more than one row for a key", qualified_name(relation)),
                errdetail("Key (%s)=%s is repeated.", sql_list("%s", segmentation->record.key),
                          repeated),
                errhint("Give it one row for each key, or call segment_table() with another key."));
}

void check_keys(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    const char *target = qualified_name(segmentation->target);
    bool is_loose = false;

    if (key != NIL && !is_keyed(segmentation->target, key))
        refuse_repeats(segmentation, segmentation->target, psprintf("%s t", target));
    if (!OidIsValid(segmentation->source))
        return;

    const char *joined = from_clause(segmentation, "LEFT");

    /* Under a nondeterministic collation, keys that differ in the source may yet be equal. */
    for (int i = 0; i < list_length(key); i++) {
        const Oid collation = key_collation(segmentation, list_nth(key, i));

        is_loose |= OidIsValid(collation) && !get_collation_isdeterministic(collation);
    }
    if (is_loose)
        refuse_repeats(segmentation, segmentation->source, from_clause(segmentation, "INNER"));

    /*
     * The planner leaves out an outer join that cannot add rows, such as a view grouped by the key.
     */
    else if (!is_keyed(segmentation->source, key) &&
             sql_run(
                 psprintf("SELECT WHERE (SELECT pg_catalog.count(*) FROM %s) OPERATOR(pg_catalog.>)"
                          " (SELECT pg_catalog.count(*) FROM %s)",
                          joined, target),
                 NULL)
                     .count > 0)
        refuse_repeats(segmentation, segmentation->source, joined);
}

/* What the query gives after the features and the weight.  The key's columns come last. */
enum { STORED_LABEL, HAS_FEATURES, PARTITION, XMIN, ADDRESS, FIRST_KEY };

typedef struct Reader {
    Reading *reading;
    Layout layout;
    int first_extra;
    ValueType label_type;
    int key_count;
    ValueType *key_types;
    FmgrInfo *key_outputs;
    Oid last_partition;
} Reader;

static void note_partition(Reader *reader, Oid table)
{
    Reading *reading = reader->reading;

    reader->last_partition = table;
    for (int i = list_length(reading->partitions) - 1; i >= 0; i--) {
        if (((ReadPartition *)list_nth(reading->partitions, i))->table == table)
            return;
    }

    MemoryContext caller = MemoryContextSwitchTo(reading->context);
    ReadPartition *partition = palloc(sizeof(ReadPartition));

    *partition = (ReadPartition){table, relation_file(table)};
    reading->partitions = lappend(reading->partitions, partition);
    MemoryContextSwitchTo(caller);
}

static int64 integer_value(ValueType type, Datum value)
{
    return type.encoding == ENCODING_INT8   ? DatumGetInt64(value)
           : type.encoding == ENCODING_INT4 ? DatumGetInt32(value)
                                            : DatumGetInt16(value);
}

int32 stored_label(ValueType type, Datum value, bool is_null)
{
    if (is_null)
        return NO_SEGMENT;

    const int64 label = integer_value(type, value);

    return label >= 1 && label <= MAX_CLUSTERS ? (int32)label : NOT_A_SEGMENT;
}

/* Returns its hash, or 0 if a column of it is NULL. */
static uint64 read_key(const Reader *reader, const Datum *values, const bool *nulls,
                       StringInfo keys)
{
    uint64 hash = 0;

    for (int i = 0; i < reader->key_count; i++) {
        char digits[MAXINT8LEN + 1];
        const char *text = digits;
        int length;

        if (nulls[i])
            return 0;
        if (value_type_is_integer(reader->key_types[i]))
            length = pg_lltoa(integer_value(reader->key_types[i], values[i]), digits);
        else {
            text = id_to_text(&reader->key_outputs[i], values[i]);
            length = (int)strlen(text);
        }
        appendBinaryStringInfoNT(keys, text, length + 1);
        hash = extend_key_hash(hash, text, length);
    }
    return hash;
}

/* A category that has become an id must not fill the memory.  Its further levels are missing. */
static void bound_vocabulary(Vocabulary *vocabulary, int categories)
{
    for (int j = 0; j < categories; j++) {
        if (vocabulary->categories[j].count > 4 * MAX_LEVELS ||
            vocabulary->label_bytes > 4 * (size_t)MAX_LABEL_BYTES)
            vocabulary->context = NULL;
    }
}

static void read_row(void *context, const Datum *values, const bool *nulls)
{
    Reader *reader = context;
    Reading *reading = reader->reading;
    const Datum *extra = values + reader->first_extra;
    const bool *is_null = nulls + reader->first_extra;
    RowState *state;
    double *features;
    const double weight = layout_read_weight(&reader->layout, values, nulls, 1);
    Batch *batch = spool_add(reading->rows, weight, &state, &features);

    *state = (RowState){.key_offset = batch->keys.len,
                        .partition = DatumGetObjectId(extra[PARTITION]),
                        .xmin = DatumGetTransactionId(extra[XMIN]),
                        .address = *(ItemPointer)DatumGetPointer(extra[ADDRESS]),
                        .has_features = DatumGetBool(extra[HAS_FEATURES])};
    state->labels[LABEL_STORED] =
        stored_label(reader->label_type, extra[STORED_LABEL], is_null[STORED_LABEL]);
    reading->labelled += !is_null[STORED_LABEL];
    state->labels[LABEL_RECORDED] = Max(state->labels[LABEL_STORED], NO_SEGMENT);
    state->key_hash = read_key(reader, extra + FIRST_KEY, is_null + FIRST_KEY, &batch->keys);
    reading->digest += member_digest(state);
    layout_read(&reader->layout, values, nulls, &reading->vocabulary, weight > 0, features);
    if (unlikely(reading->vocabulary.is_full))
        bound_vocabulary(&reading->vocabulary, reader->layout.categories);
    if (unlikely(state->partition != reader->last_partition))
        note_partition(reader, state->partition);
}

/* Sets the layout, and returns the start of a select list. */
static char *select_features(Reader *reader, const Segmentation *segmentation, const Model *model)
{
    const List *columns = segmentation->record.columns;
    const Json weight_option = json_member(
        json_root(segmentation->record.options, "options", ERRCODE_INVALID_PARAMETER_VALUE),
        "weight");
    const bool has_weight = !json_is_null(weight_option);
    const int count = list_length(columns);
    Input input = {INPUT_NAMED, count, palloc((count + 1) * sizeof(char *)),
                   .types = palloc((count + 1) * sizeof(Oid))};
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < count + has_weight; i++) {
        const char *name = i < count ? list_nth(columns, i) : json_string(weight_option);

        input.names[i] = i < count ? model->features.columns[i].name : name;
        appendStringInfo(&list, "%s, ", input_column(segmentation, name, &input.types[i]));
    }
    reader->layout = layout_match(&input, &model->features);
    layout_forgive_infinities(&reader->layout);
    if (has_weight)
        reader->layout.weight = layout_weight_field(&input, input.names, count);
    reader->first_extra = count + has_weight;
    return list.data;
}

void check_features(const Segmentation *segmentation, const Model *model)
{
    select_features(&(Reader){0}, segmentation, model);
}

static char *select_rest(Reader *reader, const Segmentation *segmentation, bool with_source)
{
    const List *key = segmentation->record.key;
    const Oid label_type = column_type(segmentation->target, segmentation->column);
    Oid type;

    reader->label_type = value_type_of(OidIsValid(label_type) ? label_type : INT4OID);
    reader->key_count = list_length(key);
    reader->key_types = palloc(reader->key_count * sizeof(ValueType));
    reader->key_outputs = palloc(reader->key_count * sizeof(FmgrInfo));
    for (int i = 0; i < reader->key_count; i++) {
        Oid output;
        bool is_varlena;

        type = column_type(segmentation->target, list_nth(key, i));
        reader->key_types[i] = value_type_of(type);
        getTypeOutputInfo(type, &output, &is_varlena);
        fmgr_info(output, &reader->key_outputs[i]);
    }
    return psprintf(
        "%s, %s, %s%s%s FROM %s",
        OidIsValid(label_type) ? psprintf("t.%s", quote_identifier(segmentation->column)) : "NULL",
        with_source ? psprintf("%s IS NOT NULL", input_column(segmentation, linitial(key), &type))
                    : "true",
        reader->reading->is_on_citus
            ? psprintf("'%u'::pg_catalog.oid, '0'::pg_catalog.xid, '(0,1)'::pg_catalog.tid",
                       segmentation->target)
            : "t.tableoid, t.xmin, t.ctid",
        key != NIL ? ", " : "", sql_list("t.%s", key),
        with_source ? from_clause(segmentation, "LEFT")
                    : psprintf("%s t", qualified_name(segmentation->target)));
}

/* The model's levels come first, so that they keep their place however many others there are. */
static void start_vocabulary(Reading *reading, const FeatureSpace *features)
{
    reading->vocabulary = vocabulary_create(features->space.categories, features, true);
    for (int j = 0; j < features->space.categories; j++) {
        for (int code = 0; code < reading->vocabulary.categories[j].count; code++)
            reading->vocabulary.categories[j].levels[code].weighs = false;
    }
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Levels that no row has any more are forgotten.  If there are too many, the model's stand. */
static void choose_levels(Reading *reading, const Model *model)
{
    const Space *space = &model->features.space;
    int *starts = palloc0((space->categories + 1) * sizeof(int));
    size_t bytes = 0;
    bool fits = true;
    int total = 0;

    for (int j = 0; j < space->categories; j++)
        total += reading->vocabulary.categories[j].count;

    const char **labels = palloc(total * sizeof(char *));

    for (int j = 0; j < space->categories; j++) {
        const Levels *levels = &reading->vocabulary.categories[j];

        starts[j + 1] = starts[j];
        for (const Level *level = levels->levels; level < levels->levels + levels->count; level++) {
            if (level->weighs) {
                labels[starts[j + 1]++] = level->label.bytes;
                bytes += level->label.length + 1;
            }
        }
        qsort(labels + starts[j], starts[j + 1] - starts[j], sizeof(char *), compare_labels);
        fits &= starts[j + 1] - starts[j] <= MAX_LEVELS;
    }
    fits &= bytes <= MAX_LABEL_BYTES &&
            (int64)model->tally.k * (space->numbers + starts[space->categories]) <= MAX_MODEL_CELLS;
    reading->labels = fits ? labels : model->features.labels;
    reading->level_start = fits ? starts : space->level_start;
}

/*
 * A run holds two tallies, a labeller, and copies of the centres and of the stored models.  The
 * figure is the peak of a refit of 1,000 segments of 1,536 numbers.
 */
#define RUN_BYTES_PER_CELL 256

void require_run_memory(const Space *space, int k)
{
    host_require_memory(backend_host("Or use a smaller k, or fewer features."),
                        (double)RUN_BYTES_PER_CELL * k * space_centre_width(space));
}

Reading *read_table(const Segmentation *segmentation, const Model *model)
{
    if (model != NULL)
        require_run_memory(&model->features.space, model->tally.k);

    MemoryContext caller = begin_work();
    Reading *reading = palloc0(sizeof(Reading));

    reading->is_on_citus =
        is_citus_table(segmentation->target) || reads_citus_table(segmentation->source);

    Reader reader = {reading, .layout = {.weight = {.attribute = -1}}};
    const char *features = model != NULL ? select_features(&reader, segmentation, model) : "";
    const char *rest =
        select_rest(&reader, segmentation, model != NULL && OidIsValid(segmentation->source));
    const int settings_level = NewGUCNestLevel();

    reading->segmentation = segmentation;
    reading->context = CurrentMemoryContext;
    reading->rows = spool_create(model != NULL ? space_columns(&model->features.space) : 1);
    set_for_now("jit", "off");
    if (model != NULL) {
        start_vocabulary(reading, &model->features);
        push_new_snapshot();
    }
    source_scan((Selection){.query = psprintf("SELECT %s%s", features, rest),
                            .count = reader.first_extra + FIRST_KEY + reader.key_count,
                            .snapshot = model != NULL ? palloc0(sizeof(SourceSnapshot)) : NULL},
                read_row, &reader);
    spool_finish(reading->rows);
    recall_members(reading);
    if (model != NULL) {
        PopActiveSnapshot();
        choose_levels(reading, model);
    }
    AtEOXact_GUC(true, settings_level);
    MemoryContextSwitchTo(caller);
    return reading;
}

void reading_free(Reading *reading)
{
    MemoryContextDelete(reading->context);
}
