/* Reading a source into memory, and starting again with a sample as soon as it proves too large. */
#include "kmeans/source_points.h"

#include "utils/lsyscache.h"

#include "input/shards.h"
#include "kmeans/size_limits.h"
#include "pg/backend.h"

/* Returns false if the rows and their fit need more memory than there is. */
static bool read_whole_source(SourcePoints *result, FitMemory memory)
{
    RowGroup *group = result->call.group;

    if (!source_call_read(&result->call, true) || !dataset_make_room(&group->dataset))
        return false;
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
                       source_is_best_left_on_shards(&call->source)
                           ? "Size limits need all the rows on this server. Copy them from the "
                             "shards, or fit a sample."
                           : "Size limits need all the rows in memory. Raise cluster.max_memory, "
                             "or fit a sample.");
    result.sampled = sample_source(call->group->host, kmeans_options(call->group->options),
                                   (SampleRequest){get_func_namespace(fcinfo->flinfo->fn_oid),
                                                   &call->source, &call->layout, call->group->k,
                                                   memory, signature->sample_rows_per_cluster});
    result.prepared = result.sampled != NULL ? result.sampled->sample : NULL;
    return result;
}
