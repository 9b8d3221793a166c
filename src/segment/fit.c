/* segment_table: the first fit, or a new one in place of the last. */
#include "segment/fit.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "kmeans/kmeans_fit.h"
#include "kmeans/size_limits.h"
#include "pg/backend.h"
#include "pg/results.h"
#include "segment/renumber.h"
#include "segment/run/clock.h"
#include "segment/run/stamps.h"
#include "segment/store/give_way.h"
#include "segment/store/side_tables.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_segment_table);

/* Past this many pages, writing every row takes long enough for an application to notice. */
#define LARGE_TABLE_PAGES 1000

FitRequest fit_request(FunctionCallInfo fcinfo)
{
    FitRequest request = {address_of_call(fcinfo, 3),
                          fcinfo->flinfo->fn_oid,
                          fcinfo->args[1],
                          PG_ARGISNULL(2) ? NULL : PG_GETARG_ARRAYTYPE_P_COPY(2),
                          PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P_COPY(4),
                          PG_ARGISNULL(6) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(6)),
                          PG_ARGISNULL(7)
                              ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")))
                              : PG_GETARG_JSONB_P_COPY(7)};

    request.address.source = PG_ARGISNULL(5) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(5));
    return request;
}

/* Returns the names in one dimension, from 1. */
static ArrayType *check_names(ArrayType *given, int k, const KmeansOptions *options)
{
    Datum *names;
    bool *nulls;
    int count;
    int present = 0;

    deconstruct_array(given, TEXTOID, -1, false, TYPALIGN_INT, &names, &nulls, &count);
    for (int i = 0; i < count; i++)
        present += !nulls[i];
    if (count != k || present != k)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("there are %d names for %d segments", present, k),
                errhint("Give one name for each segment, and no NULL."));
    if (options->order_by == NULL)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("names need the option \"order_by\""),
            errdetail("Without it, a name could land on the wrong segment."),
            errhint("Say which feature the names follow, as in options => '{\"order_by\": "
                    "\"spend\"}'. Or name the segments afterwards, in the table of centroids."));
    return DatumGetArrayTypeP(array_parameter(TEXTOID, names, count).value);
}

/* One column, or a list as 'a, b' or '{a, b}'. */
static List *key_columns(Oid target, const char *key)
{
    if (key == NULL)
        return primary_key(target);
    if (find_column(target, key) != NULL)
        return list_make1(find_column(target, key));

    const SqlResult words =
        sql_look_up("SELECT coalesce(word, '') FROM unnest(CASE WHEN $1 LIKE '{%}' THEN $1::text[]"
                    " ELSE string_to_array($1, ',') END) word",
                    PARAMETERS(text_parameter(key)));
    List *names = NIL;

    for (int64 i = 0; i < words.count; i++) {
        const Datum word = sql_cell(words, i, 0).value;
        char *name = require_column(
            target, TextDatumGetCString(key[0] == '{' ? word : DirectFunctionCall1(btrim1, word)));

        if (has_name(names, name))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("column \"%s\" is in the key twice", name));
        names = lappend(names, name);
    }
    return names;
}

Oid source_of_name(const Segmentation *segmentation, const char *name)
{
    const Oid source = source_relation(name, NoLock);

    if (!OidIsValid(source))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation \"%s\" does not exist", name),
            errhint("The source must be a view or a table, so that a refresh can read it again. "
                    "Save a query with CREATE VIEW."));
    return source != segmentation->target ? source : InvalidOid;
}

/* With no list of columns: the key, any segmentation's labels and any stamp are no features. */
static Jsonb *options_with_exclusions(const Segmentation *segmentation, Jsonb *options)
{
    const Oid input =
        OidIsValid(segmentation->source) ? segmentation->source : segmentation->target;
    const List *tables = list_concat(table_lineage(segmentation->target), table_lineage(input));
    const List *all = list_segmentations(segmentation->extension_schema, NULL, tables);
    List *names =
        lappend(list_concat_copy(segmentation->record.key, find_stamps(segmentation).columns),
                pstrdup(segmentation->column));
    List *excluded = NIL;

    for (int i = 0; i < list_length(all); i++) {
        const Segmentation *other = list_nth(all, i);

        if (list_member_oid(tables, other->target))
            names = lappend(names, pstrdup(other->column));
    }
    for (int i = 0; i < list_length(names); i++) {
        char *column = find_column(input, list_nth(names, i));

        if (column != NULL && !has_name(excluded, column))
            excluded = lappend(excluded, column);
    }

    const SqlResult joined = sql_look_up(
        "SELECT $1 || jsonb_build_object('exclude', coalesce(nullif($1 -> 'exclude', 'null'), '[]')"
        " || coalesce(to_jsonb($2), '[]'))",
        PARAMETERS(varlena_parameter(JSONBOID, options), names_parameter(excluded)));

    return DatumGetJsonbP(sql_cell(joined, 0, 0).value);
}

static Model fit_model(const Segmentation *segmentation, const FitRequest *request)
{
    LOCAL_FCINFO(call, 4);
    FmgrInfo function = {
        .fn_oid = request->function, .fn_nargs = 4, .fn_mcxt = CurrentMemoryContext};

    push_new_snapshot();
    InitFunctionCallInfoData(*call, &function, 4, InvalidOid, NULL, NULL);
    call->args[0] = (NullableDatum){CStringGetTextDatum(rows_to_fit(segmentation)), false};
    call->args[1] = request->k;
    call->args[2] = (NullableDatum){PointerGetDatum(request->columns), request->columns == NULL};
    call->args[3] = (NullableDatum){
        JsonbPGetDatum(request->columns != NULL
                           ? request->options
                           : options_with_exclusions(segmentation, request->options)),
        false};

    const Datum stored = kmeans_fit_checked(call, require_run_memory);

    PopActiveSnapshot();
    if (call->isnull)
        ereport(
            ERROR, errcode(ERRCODE_NO_DATA_FOUND),
            errmsg("table %s has no rows to segment", qualified_name(segmentation->target)),
            errhint("It needs a row that has a feature and, if there is a source, a match in it."));

    const Model model = model_open((StoredModel *)DatumGetPointer(stored));

    if (!model.features.named)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the model in \"start\" has no names for its features"),
                errhint("Fit it with kmeans_fit(), or with the option \"feature_names\"."));
    return model;
}

static List *feature_columns(const Segmentation *segmentation, const Model *model,
                             const char *weight)
{
    List *names = NIL;

    for (int i = 0; i < model->features.column_count; i++)
        names = lappend(names, pstrdup(model->features.columns[i].name));
    if (has_name(names, segmentation->column) ||
        has_name(segmentation->record.key, segmentation->column) ||
        (weight != NULL && pg_strcasecmp(weight, segmentation->column) == 0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the segment column \"%s\" cannot also be a feature, a weight or a key",
                       segmentation->column),
                errhint("Leave it out, or choose another name with segment_column."));
    return names;
}

/* A column with no marker must be empty, or hold what this segmentation wrote. */
static void check_column_is_free(const Segmentation *segmentation)
{
    if (segmentation->is_marked ||
        sql_run(psprintf("SELECT FROM %s t WHERE t.%s IS NOT NULL LIMIT 1",
                         qualified_name(segmentation->target),
                         quote_identifier(segmentation->column)),
                NULL)
                .count == 0)
        return;
    if (segmentation->record.id == NULL)
        refuse_foreign_values(segmentation);

    Segmentation before = *segmentation;
    const Model model = model_open(before.record.model);

    locate_source(&before);
    check_rows(&before);

    Reading *reading = read_table(&before, &model);

    check_values_are_ours(reading);
    reading_free(reading);
}

static bool has_same_key(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    const List *names = move_key_names(&segmentation->record);
    bool same = list_length(key) == list_length(segmentation->saved.key);

    for (int i = 0; same && i < list_length(key); i++)
        same = strcmp(list_nth(key, i), list_nth(segmentation->saved.key, i)) == 0 &&
               (!OidIsValid(segmentation->parts[PART_MOVES]) ||
                column_base_type(segmentation->parts[PART_MOVES], list_nth(names, i)) ==
                    column_base_type(segmentation->target, list_nth(key, i)));
    return same;
}

static void retire_moves_step(void *segmentation)
{
    retire_moves(segmentation);
}

/* Returns the tables that are new. */
static List *prepare_side_tables(Segmentation *segmentation)
{
    Record *record = &segmentation->record;
    const bool keeps_members =
        has_same_key(segmentation) && OidIsValid(segmentation->parts[PART_RUNS]);
    List *created = NIL;

    if (record->id == NULL)
        record->id = sql_text(sql_look_up("SELECT right(gen_random_uuid()::text, $1)",
                                          PARAMETERS(int4_parameter(ID_LENGTH))),
                              0, 0);
    if (!keeps_members && OidIsValid(segmentation->parts[PART_MOVES])) {
        insist(retire_moves_step, segmentation, USUAL_PATIENCE,
               psprintf("drop table %s", side_name(segmentation, PART_MOVES)), "");
        segmentation->parts[PART_MOVES] = InvalidOid;
    }
    if (!keeps_members && OidIsValid(segmentation->parts[PART_MEMBERS]))
        sql_run_as_owner(segmentation->parts[PART_MEMBERS],
                         psprintf("DELETE FROM %s", side_name(segmentation, PART_MEMBERS)), NULL);
    if (!OidIsValid(segmentation->parts[PART_RUNS]))
        record->run = 0;
    if (!OidIsValid(segmentation->parts[PART_MOVES]))
        record->moves_from = record->run;
    if (!OidIsValid(segmentation->parts[PART_CENTROIDS]))
        record->centroid_columns = NIL;
    for (PartKind kind = 0; kind < PART_COLUMN; kind++) {
        if (OidIsValid(segmentation->parts[kind]) || (kind == PART_MOVES && record->key == NIL))
            continue;
        create_side_table(segmentation, kind);
        created = lappend_oid(created, segmentation->parts[kind]);
    }
    check_centroid_columns(segmentation, NULL);
    return created;
}

/* With the same k too, but in any order. */
static bool has_same_features(const StoredModel *stored, const Model *model)
{
    const FeatureSpace old = model_open(stored).features;
    int matches = 0;

    for (const Column *a = old.columns; a < old.columns + old.column_count; a++) {
        for (const Column *b = model->features.columns;
             b < model->features.columns + model->features.column_count; b++)
            matches += strcmp(a->name, b->name) == 0 && a->kind == b->kind &&
                       a->length == b->length && a->is_vector == b->is_vector;
    }
    return stored->k == model->tally.k && matches == old.column_count &&
           matches == model->features.column_count;
}

/* Keep what the history needs of the last fit, and carry over what can be of its segments. */
static void succeed_last_fit(Segmentation *segmentation, Model *model, const KmeansOptions *options)
{
    Record *record = &segmentation->record;
    ArrayType *old_names = segment_names(segmentation);
    Reading *reading = read_table(segmentation, model);

    seed_members(reading, record);
    if (segmentation->saved.unfinished == NULL)
        keep_outgoing_model(segmentation);
    sql_run(psprintf("UPDATE %s SET names = $1 WHERE run" SQL_EQUALS "$2",
                     side_name(segmentation, PART_RUNS)),
            PARAMETERS(varlena_parameter(TEXTARRAYOID, old_names), int4_parameter(record->run)));
    if (record->names == NULL && has_same_features(record->named, model))
        record->names =
            carry_over(reading, model, options->order_by != NULL || has_given_start(options));
    else if (record->names == NULL)
        ereport(NOTICE,
                errmsg("the segments of table %s are new, and start with no name",
                       qualified_name(segmentation->target)),
                errdetail("Numbers and names are kept only with the same k and features. The "
                          "history is kept."));
    reading_free(reading);
}

void set_source(Segmentation *segmentation, const char *name)
{
    Record *record = &segmentation->record;

    record->source = record->source_schema = record->source_at = record->source_owner = NULL;
    record->source_is_trusted = true;
    segmentation->source = name != NULL ? source_of_name(segmentation, name) : InvalidOid;
    if (OidIsValid(segmentation->source) && has_trigger(segmentation, segmentation->target))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a segmentation with a trigger cannot have a source"),
                errhint("First call segment_trigger() with enabled => false."));
}

static void take_settings(Segmentation *segmentation, const FitRequest *request)
{
    Record *record = &segmentation->record;

    record->format = SEGMENTATION_FORMAT;
    record->key = key_columns(segmentation->target, request->key);
    record->options = request->options;
    set_source(segmentation, request->address.source);
}

bool fit_and_prepare(Segmentation *segmentation, const FitRequest *request, double patience)
{
    Record *record = &segmentation->record;
    const KmeansOptions *options =
        kmeans_options(options_parse(request->options, &kmeans_option_table));
    const bool has_column = check_column(segmentation);

    if (request->names != NULL && !request->k.isnull)
        check_names(request->names, DatumGetInt32(request->k.value), options);
    if (has_column)
        check_column_is_free(segmentation);
    take_settings(segmentation, request);

    check_rows(segmentation);
    check_keys(segmentation);

    Model model = fit_model(segmentation, request);

    /* Few distinct rows give fewer than k segments. */
    record->names =
        request->names != NULL ? check_names(request->names, model.tally.k, options) : NULL;
    record->columns = feature_columns(segmentation, &model, options->common.weight);

    List *changed = prepare_side_tables(segmentation);

    if (record->run > 0)
        succeed_last_fit(segmentation, &model, options);
    record->model = model_store(&model);
    record->summary = NULL;
    record->named = record->run > 0 ? record->named : record->model;
    record->names = record->names != NULL ? record->names : default_names(model.tally.k);
    if (check_can_shape_centroids(segmentation))
        changed = list_append_unique_oid(changed, segmentation->parts[PART_CENTROIDS]);
    add_centroid_rows(segmentation, model.tally.k);
    warn_of_publications(segmentation,
                         has_column ? changed : lappend_oid(changed, segmentation->target));

    /* This blocks readers until the transaction ends, so it comes last. */
    if (!has_column) {
        const char *addition =
            psprintf("ALTER TABLE %s ADD COLUMN %s integer", qualified_name(segmentation->target),
                     quote_identifier(segmentation->column));

        insist_on_statement(addition, segmentation->target, AccessExclusiveLock, patience,
                            psprintf("Or first run %s at a quiet moment: filling an empty column "
                                     "blocks no reader.",
                                     addition));
    }
    mark_column(segmentation);
    return !has_column;
}

static List *idle_triggers(const Segmentation *segmentation)
{
    const Stamps stamps = find_stamps(segmentation);

    if (stamps.triggers != NIL)
        ereport(NOTICE,
                errmsg("trigger %s does not fire for the labels of this fit, so that every row "
                       "keeps its %s",
                       sql_list("%s", stamps.trigger_names), sql_list("%s", stamps.columns)),
                errdetail("It will fire for the rows that a refresh moves."),
                errhint("A trigger that is declared BEFORE UPDATE OF %s always fires.",
                        quote_identifier(segmentation->column)));
    return stamps.triggers;
}

void label_and_record(Writer writer)
{
    Segmentation *segmentation = writer.segmentation;
    Record *record = &segmentation->record;
    Run run = {writer,       .kind = "fit", .model = model_open(record->model),
               .shift = NAN, .drift = NAN,  .has_new_centroids = true};

    run.writer.idle_triggers = idle_triggers(segmentation);
    run.reading = read_table(segmentation, &run.model);
    label_rows_by(run.reading, &run.model, LABEL_WANTED);

    /* Prices alone leave tied rows on one side.  The model stays as it was fitted. */
    Model repriced = run.model;
    const bool is_reassigned = restore_limits(run.reading, &repriced, LABEL_WANTED);

    settle_labels(&run);
    if (is_reassigned)
        report_excess(run.reading->limits, &run.summary.tally);

    ArrayType *names = record->names;

    shape_centroids(segmentation);
    record->named = record->model;
    record->clocks = start_clocks(run.reading, &run.model);

    record->unfinished = NULL;
    record->names = NULL;
    record_run(&run, names != NULL ? names : default_names(run.model.tally.k));
    if (run.skipped > 0)
        ereport(WARNING,
                errmsg(INT64_FORMAT " rows of table %s did not get their segment", run.skipped,
                       qualified_name(segmentation->target)),
                errdetail("They were in use by another transaction or had just changed, or a "
                          "trigger or a rule refused the update."),
                errhint("Call segment_refresh() to label them."));
}

static void point_to_concurrent_form(Oid target)
{
    const List *family = find_all_inheritors(target, NoLock, NULL);
    int64 pages = 0;

    for (int i = 0; i < list_length(family); i++) {
        Relation table = table_open(list_nth_oid(family, i), NoLock);

        if (table->rd_rel->relkind == RELKIND_RELATION && !RelationUsesLocalBuffers(table))
            pages += RelationGetNumberOfBlocks(table);
        table_close(table, NoLock);
    }
    if (pages > LARGE_TABLE_PAGES)
        ereport(NOTICE,
                errmsg("others may have to wait for table %s until all its rows are labelled",
                       qualified_name(target)),
                errhint("For a table in use, CALL segment_table_concurrently() with the same "
                        "arguments."));
}

Datum cluster_segment_table(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const FitRequest request = fit_request(fcinfo);
    Segmentation *segmentation = open_segmentation(request.address, TO_FIT);

    point_to_concurrent_form(segmentation->target);

    const bool is_alone = fit_and_prepare(segmentation, &request, USUAL_PATIENCE);

    label_and_record((Writer){segmentation, .is_alone = is_alone});
    return_rows(results, sql_look_up(psprintf("SELECT segment::integer, name::text, size::bigint,"
                                              " share::float8, description::text FROM %s"
                                              " WHERE segment BETWEEN 1 AND %d ORDER BY segment",
                                              side_name(segmentation, PART_CENTROIDS),
                                              segmentation->record.model->k),
                                     NULL));
    return end_work(caller, NULL);
}
