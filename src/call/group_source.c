/* Groups whose rows come from a source. */
#include "call/group.h"

#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "call/source_batches.h"
#include "pg/backend.h"
#include "pg/names.h"

/* The queues of a parallel read may take one part in so many of the memory limit. */
#define QUEUE_MEMORY_SHARE 32

typedef struct SourceRead {
    SourceCall *call;
    bool may_give_up;
    bool has_given_up;
    List *level_codes; /* see batch_open */
} SourceRead;

SourceCall source_call_open(FunctionCallInfo fcinfo, const Signature *signature)
{
    RowGroup *group = palloc0(sizeof(RowGroup));
    SourceCall call = {.group = group, .key = -1};
    const Input *input = &call.source.input;
    const NameList *columns = NULL;

    if (signature->k != NO_ARGUMENT)
        group->k = k_from_argument(PG_GETARG_DATUM(signature->k), PG_ARGISNULL(signature->k));
    if (!PG_ARGISNULL(signature->columns))
        columns = source_column_names(PG_GETARG_ARRAYTYPE_P(signature->columns));
    group->host = backend_host(signature->memory_hint);
    group->options = options_parse(
        PG_ARGISNULL(signature->options) ? NULL : PG_GETARG_JSONB_P(signature->options),
        signature->option_table);
    call.source = source_open(required_text(fcinfo, signature->features, "source"));
    if (signature->id != NO_ARGUMENT) {
        call.key =
            column_index(required_text(fcinfo, signature->id, "key"), input->names, input->count);
        group->ids = palloc(sizeof(Ids));
        ids_init(group->ids, group->host, input->types[call.key]);
    }
    call.key_attribute = call.key;
    call.layout = layout_choose(input, group->options, columns, call.key);

    Layout selected = call.layout;
    size_t field_bytes = selected.field_count * sizeof(Field);

    selected.fields = memcpy(palloc(field_bytes), selected.fields, field_bytes);
    call.selection = source_select(&call.source, &selected, &call.key);
    dataset_init(&group->dataset, group->host, group->options, &selected);
    group->has_dataset = true;
    return call;
}

/* Whether to give up, rather than add a row for which the rows so far need so many more bytes. */
static bool gives_up(SourceRead *reading, double widening)
{
    const RowGroup *group = reading->call->group;
    const Rows *rows = &group->dataset.rows;

    if (!reading->may_give_up)
        return false;

    const double growth = widening + (rows_are_full(rows) ? rows_next_chunk_bytes(rows) : 0) +
                          (group->ids != NULL ? ids_growth(group->ids) : 0);

    if (growth > 0)
        reading->has_given_up =
            !host_has_memory(group->host, growth + points_memory(group->row_count, rows->weighted));
    return reading->has_given_up;
}

static void add_row(void *context, const Datum *values, const bool *nulls)
{
    SourceRead *reading = context;
    const SourceCall *call = reading->call;
    RowGroup *group = call->group;
    Dataset *dataset = &group->dataset;
    const bool is_unsized = dataset->layout.unsized_vectors > 0;

    if (unlikely(rows_are_full(&dataset->rows) || call->key >= 0 || is_unsized) &&
        gives_up(reading, is_unsized ? dataset_widening_memory(dataset, values, nulls) : 0))
        return;
    if (call->key >= 0)
        ids_add(group->ids, values[call->key], nulls[call->key]);
    dataset_add(dataset, values, nulls, 1);
    group->row_count++;
}

static void describe(void *context, StringInfo description)
{
    batches_describe(((SourceRead *)context)->call, description);
}

static void add_batch(void *context, int worker, StringInfo message)
{
    SourceRead *reading = context;
    RowGroup *group = reading->call->group;
    WorkerBatch batch = batch_open(group, &reading->level_codes, worker, message);

    while (batch.count > 0 && !gives_up(reading, 0))
        batch_move_rows(&batch, group);
}

static RowWork row_work(const SourceCall *call, size_t queue_memory)
{
    const Layout *layout = &call->layout;

    /* Workers write the ids, by a function that the planner does not see. */
    RowWork work = {
        .texts = layout->categories + (call->key >= 0),
        .allows_workers =
            queue_memory >= LEAST_QUEUE_MEMORY &&
            (call->key < 0 || func_parallel(call->group->ids->output.fn_oid) == PROPARALLEL_SAFE)};

    for (int i = 0; i < layout->field_count; i++) {
        const ValueType type = layout->fields[i].type;

        work.decimals += type.encoding == ENCODING_NUMERIC;
        work.has_arrays |=
            type.container == CONTAINER_ARRAY || type.container == CONTAINER_PGVECTOR;
    }
    return work;
}

bool source_call_read(SourceCall *call, bool may_give_up)
{
    const size_t queue_memory = call->group->host->memory_limit / QUEUE_MEMORY_SHARE;
    const Sharing sharing = {row_work(call, queue_memory), queue_memory, describe, add_batch};
    SourceRead reading = {.call = call, .may_give_up = may_give_up};
    Selection selection = call->selection;

    selection.stop = &reading.has_given_up;
    selection.sharing = &sharing;
    source_scan(selection, add_row, &reading);
    return !reading.has_given_up;
}

RowGroup *group_from_source(FunctionCallInfo fcinfo, const Signature *signature)
{
    SourceCall call = source_call_open(fcinfo, signature);

    source_call_read(&call, false);
    return call.group;
}
