/* Reading a source into memory, and starting again with a sample as soon as it proves too large. */
#include "kmeans/source_points.h"

#include "utils/lsyscache.h"

#include "input/shards.h"
#include "kmeans/size_limits.h"
#include "pg/backend.h"

typedef struct LimitedRead {
    SourceCall *call;
    bool is_too_large;
} LimitedRead;

static void add_row_if_it_fits(void *context, const Datum *values, const bool *nulls)
{
    LimitedRead *reading = context;
    const RowGroup *group = reading->call->group;
    const Dataset *dataset = &group->dataset;

    if (likely(!rows_are_full(&dataset->rows) && group->ids == NULL &&
               dataset->layout.unsized_vectors == 0)) {
        source_call_add_row(reading->call, values, nulls);
        return;
    }

    double growth = (rows_are_full(&dataset->rows) ? rows_next_chunk_bytes(&dataset->rows) : 0) +
                    (group->ids != NULL ? ids_growth(group->ids) : 0);

    if (dataset->layout.unsized_vectors > 0)
        growth += dataset_widening_memory(dataset, values, nulls);
    if (growth > 0)
        reading->is_too_large = !host_has_memory(
            group->host, growth + points_memory(group->row_count, dataset->rows.weighted));
    if (!reading->is_too_large)
        source_call_add_row(reading->call, values, nulls);
}

/* Returns false if the rows and their fit need more memory than there is. */
static bool read_whole_source(SourcePoints *result, FitMemory memory)
{
    RowGroup *group = result->call.group;
    LimitedRead reading = {&result->call, false};
    Selection selection = result->call.selection;

    selection.stop = &reading.is_too_large;
    source_scan(selection, add_row_if_it_fits, &reading);
    if (reading.is_too_large)
        return false;
    for (; !host_has_memory(group->host, dataset_prepare_memory(&group->dataset));
         group->host->threads--) {
        if (group->host->threads == 1)
            return false;
    }
    result->prepared = group_prepare(group);
    return result->prepared == NULL ||
           make_room_for(group->host, memory, kmeans_options(group->options),
                         &result->prepared->points, group->k);
}

SourcePoints source_points(FunctionCallInfo fcinfo, const Signature *signature, FitMemory memory)
{
    MemoryContext caller = begin_work();
    SourcePoints result = {.call = source_call_open(fcinfo, signature)};

    if (!source_is_best_left_on_shards(&result.call.source) && read_whole_source(&result, memory)) {
        MemoryContextSwitchTo(caller);
        result.is_in_memory = true;
        return result;
    }
    end_work(caller, NULL);
    result = (SourcePoints){.call = source_call_open(fcinfo, signature)};

    const SourceCall *call = &result.call;

    refuse_size_limits(kmeans_options(call->group->options),
                       "Size limits need all the rows in this server's memory, and this source "
                       "lies on shards or does not fit in cluster.max_memory.");
    result.sampled = sample_source(call->group->host, kmeans_options(call->group->options),
                                   (SampleRequest){get_func_namespace(fcinfo->flinfo->fn_oid),
                                                   &call->source, &call->layout, call->group->k,
                                                   memory, signature->sample_rows_per_cluster});
    result.prepared = result.sampled != NULL ? result.sampled->sample : NULL;
    return result;
}
