/* Groups whose rows come from a source. */
#include "functions/group.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/backend.h"
#include "common/names.h"
#include "features/shards.h"

char *required_text(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not be NULL", name));
    return text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

static SourceCall source_call_open(FunctionCallInfo fcinfo, const Signature *signature)
{
    RowGroup *group = palloc0(sizeof(RowGroup));
    SourceCall call = {.group = group, .key = -1};
    const Input *input = &call.source.input;
    const NameList *columns = NULL;

    if (signature->k != NO_ARGUMENT)
        group->k = k_from_argument(PG_GETARG_DATUM(signature->k), PG_ARGISNULL(signature->k));
    if (!PG_ARGISNULL(signature->columns))
        columns = source_column_names(PG_GETARG_ARRAYTYPE_P(signature->columns));
    group->host = backend_host(signature->way_out);
    group->recipe = recipe_create(
        PG_ARGISNULL(signature->options) ? NULL : PG_GETARG_JSONB_P(signature->options));
    call.source = source_open(required_text(fcinfo, signature->features, "source"));
    if (signature->id != NO_ARGUMENT) {
        call.key =
            column_index(required_text(fcinfo, signature->id, "key"), input->names, input->count);
        group->ids = palloc(sizeof(Ids));
        ids_init(group->ids, group->host, input->types[call.key]);
    }
    call.key_attribute = call.key;
    call.layout = recipe_layout(&group->recipe, input, columns, call.key);

    Layout selected = call.layout;
    size_t field_bytes = selected.field_count * sizeof(Field);

    selected.fields = memcpy(palloc(field_bytes), selected.fields, field_bytes);
    call.selection = source_select(&call.source, &selected, &call.key);
    recipe_init_dataset(&group->recipe, &selected, group->host, &group->dataset);
    group->has_dataset = true;
    return call;
}

static void add_row(void *context, const Datum *values, const bool *nulls)
{
    const SourceCall *call = context;
    RowGroup *group = call->group;

    if (call->key >= 0)
        ids_add(group->ids, values[call->key], nulls[call->key]);
    dataset_add(&group->dataset, values, nulls, 1);
    group->row_count++;
}

RowGroup *group_from_source(FunctionCallInfo fcinfo, const Signature *signature)
{
    SourceCall call = source_call_open(fcinfo, signature);

    source_scan(call.selection, add_row, &call);
    return call.group;
}

typedef struct Attempt {
    SourceCall *call;
    bool is_too_large;
} Attempt;

static void add_row_if_it_fits(void *context, const Datum *values, const bool *nulls)
{
    Attempt *attempt = context;
    const RowGroup *group = attempt->call->group;
    const Dataset *dataset = &group->dataset;

    if (likely(!rows_are_full(&dataset->rows) && group->ids == NULL &&
               dataset->layout.unsized_vectors == 0)) {
        add_row(attempt->call, values, nulls);
        return;
    }

    double growth = (rows_are_full(&dataset->rows) ? rows_next_chunk_bytes(&dataset->rows) : 0) +
                    (group->ids != NULL ? ids_growth(group->ids) : 0);

    if (dataset->layout.unsized_vectors > 0)
        growth += dataset_widening_memory(dataset, values, nulls);
    if (growth > 0)
        attempt->is_too_large = !host_has_memory(
            group->host, growth + points_memory(group->row_count, dataset->rows.weighted));
    if (!attempt->is_too_large)
        add_row(attempt->call, values, nulls);
}

/* Returns false if the rows and their fit need more memory than there is. */
static bool read_whole_source(SourcePoints *result, FitMemory memory)
{
    RowGroup *group = result->call.group;
    Attempt attempt = {&result->call, false};
    Selection selection = result->call.selection;

    selection.stop = &attempt.is_too_large;
    source_scan(selection, add_row_if_it_fits, &attempt);
    if (attempt.is_too_large)
        return false;
    for (; !host_has_memory(group->host, dataset_prepare_memory(&group->dataset));
         group->host->threads--) {
        if (group->host->threads == 1)
            return false;
    }
    result->prepared = group_prepare(group);
    return result->prepared == NULL || make_room_for(group->host, memory, group->recipe.options,
                                                     &result->prepared->points, group->k);
}

SourcePoints source_points(FunctionCallInfo fcinfo, const Signature *signature, FitMemory memory)
{
    MemoryContext caller = begin_work();
    SourcePoints result = {.call = source_call_open(fcinfo, signature)};

    if (source_shards(&result.call.source) == NIL && read_whole_source(&result, memory)) {
        MemoryContextSwitchTo(caller);
        result.is_in_memory = true;
        return result;
    }
    end_work(caller, NULL);
    result = (SourcePoints){.call = source_call_open(fcinfo, signature)};

    const SourceCall *call = &result.call;

    result.sampled = sample_source(call->group->host, &call->group->recipe,
                                   (SampleOrder){get_func_namespace(fcinfo->flinfo->fn_oid),
                                                 &call->source, &call->layout, call->group->k,
                                                 memory, signature->sample_rows_per_cluster});
    result.prepared = result.sampled != NULL ? result.sampled->sample : NULL;
    return result;
}
