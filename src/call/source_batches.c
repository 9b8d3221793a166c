/*
 * Each worker adds its rows to a small dataset of its own, as the leader does to the real one, and
 * sends them on a batch at a time.  The leader only copies them, and changes the worker's codes of
 * levels into its own.
 *
 * A message is a BatchHeader, the rows, their weights if any, the new levels, and the ids if any.
 */
#include "call/source_batches.h"

#include "libpq/pqformat.h"

#include "features/mistakes.h"
#include "pg/backend.h"

#include <math.h>

typedef struct BatchHeader {
    int32 count;
    int32 has_weights;
} BatchHeader;

/* What a description begins with.  Then come the layout's fields, their names, and the levels. */
typedef struct DescriptionHeader {
    Layout layout;
    bool takes_float32;
    int key;
    Oid key_output;
} DescriptionHeader;

typedef struct Worker {
    Outbox *outbox;
    Options options;
    Dataset dataset;
    int key;
    FmgrInfo key_output;
    StringInfoData ids;    /* each is a byte that says whether it is there, and then a string */
    StringInfoData levels; /* scratch */
    int *levels_sent;      /* per category */
    size_t label_bytes_sent;
} Worker;

/* The leader's code for each of one worker's, in one category. */
typedef struct WorkerCodes {
    int count;
    int *codes;
} WorkerCodes;

static void write_label(StringInfo out, Label label)
{
    pq_sendint32(out, label.length);
    pq_sendbytes(out, label.bytes, label.length);
}

static Label read_label(StringInfo in)
{
    const int length = (int)pq_getmsgint(in, sizeof(int32));

    return (Label){pq_getmsgbytes(in, length), length};
}

static void write_levels(StringInfo out, const Levels *levels, int first)
{
    pq_sendint32(out, levels->count - first);
    for (int code = first; code < levels->count; code++)
        write_label(out, levels->levels[code].label);
}

/* Learn the levels that write_levels wrote, and append their codes, in the vocabulary's memory. */
static void read_levels(StringInfo in, Vocabulary *vocabulary, int category, WorkerCodes *known)
{
    const int count = (int)pq_getmsgint(in, sizeof(int32));
    const size_t bytes = (known->count + count) * sizeof(int);

    if (count > 0)
        known->codes = known->codes != NULL ? repalloc(known->codes, bytes)
                                            : MemoryContextAlloc(vocabulary->context, bytes);
    for (int i = 0; i < count; i++)
        known->codes[known->count++] = vocabulary_code(vocabulary, category, read_label(in), false);
}

void batches_describe(const SourceCall *call, StringInfo out)
{
    const RowGroup *group = call->group;
    const Layout *layout = &group->dataset.layout;
    const DescriptionHeader description = {*layout, group->options->takes_float32, call->key,
                                           call->key >= 0 ? group->ids->output.fn_oid : InvalidOid};

    pq_sendbytes(out, (const char *)&description, sizeof description);
    pq_sendbytes(out, (const char *)layout->fields, (int)(layout->field_count * sizeof(Field)));
    for (const Field *field = layout->fields; field < layout->fields + layout->field_count; field++)
        appendBinaryStringInfo(out, field->name, (int)strlen(field->name) + 1);

    /* Those of a model that the fit starts from, which decide how text is read as a boolean. */
    for (int j = 0; j < layout->categories; j++)
        write_levels(out, &group->dataset.vocabulary.categories[j], 0);
}

/* Replace the pointers of a layout that was copied from the leader. */
static void read_fields(StringInfo in, Layout *layout)
{
    layout->fields = palloc(layout->field_count * sizeof(Field));
    pq_copymsgbytes(in, (char *)layout->fields, (int)(layout->field_count * sizeof(Field)));
    for (int i = 0; i < layout->field_count; i++)
        layout->fields[i].name = pq_getmsgrawstring(in);
    layout->weight.name = NULL;
    layout_arrange(layout);
}

/* Once the rows have their width. */
static void make_room_for_batch(Dataset *dataset)
{
    const size_t row_bytes = Max(rows_stride(&dataset->rows), 1) * sizeof(double);
    MemoryContext previous = MemoryContextSwitchTo(dataset->context);

    if (dataset->layout.unsized_vectors == 0)
        rows_reserve(dataset->host, &dataset->rows, (int)Max(MESSAGE_BYTES / row_bytes, 1));
    MemoryContextSwitchTo(previous);
}

static void *start_worker(StringInfo in, Outbox *outbox)
{
    Worker *worker = palloc(sizeof(Worker));
    Dataset *dataset = &worker->dataset;
    DescriptionHeader description;

    pq_copymsgbytes(in, (char *)&description, sizeof description);
    read_fields(in, &description.layout);
    *worker = (Worker){.outbox = outbox,
                       .options = {.takes_float32 = description.takes_float32},
                       .key = description.key,
                       .levels_sent = palloc0(description.layout.categories * sizeof(int))};
    initStringInfo(&worker->ids);
    initStringInfo(&worker->levels);
    if (worker->key >= 0)
        fmgr_info(description.key_output, &worker->key_output);
    dataset_init(dataset, backend_host(""), &worker->options, &description.layout);
    dataset->is_batch = true;
    for (int j = 0; j < dataset->layout.categories; j++)
        read_levels(in, &dataset->vocabulary, j, &(WorkerCodes){0});
    make_room_for_batch(dataset);
    return worker;
}

static void send_batch(void *context)
{
    Worker *worker = context;
    Dataset *dataset = &worker->dataset;
    const RowChunk *chunk = dataset->rows.chunks;

    if (dataset->rows.count == 0)
        return;
    for (int j = 0; j < dataset->layout.categories; j++) {
        write_levels(&worker->levels, &dataset->vocabulary.categories[j], worker->levels_sent[j]);
        worker->levels_sent[j] = dataset->vocabulary.categories[j].count;
    }
    worker->label_bytes_sent = dataset->vocabulary.label_bytes;

    const BatchHeader header = {chunk->count, chunk->weights != NULL};
    const size_t column_bytes = chunk->count * sizeof(double);
    const shm_mq_iovec parts[] = {
        {(const char *)&header, sizeof header},
        {(const char *)chunk->values, column_bytes * rows_stride(&dataset->rows)},
        {(const char *)chunk->weights, header.has_weights ? column_bytes : 0},
        {worker->levels.data, worker->levels.len},
        {worker->ids.data, worker->ids.len}};

    outbox_send(worker->outbox, parts, lengthof(parts));
    rows_clear(&dataset->rows);
    resetStringInfo(&worker->levels);
    resetStringInfo(&worker->ids);

    /* The leader has these levels and more, and knows the rows by which to explain the error. */
    if (dataset->vocabulary.is_full)
        outbox_close(worker->outbox);
}

static void write_id(Worker *worker, Datum value, bool is_null)
{
    const char *text = is_null ? "" : id_to_text(&worker->key_output, value);

    appendStringInfoCharMacro(&worker->ids, !is_null);
    appendBinaryStringInfoNT(&worker->ids, text, (int)strlen(text) + 1);
}

static void receive_row(void *context, const Datum *values, const bool *nulls)
{
    Worker *worker = context;
    Dataset *dataset = &worker->dataset;

    /* The leader reads the rows that give vectors their lengths, and so refuses any other length.
     */
    if (unlikely(dataset->layout.unsized_vectors > 0)) {
        outbox_send_row(worker->outbox, values, nulls);
        dataset_size_vectors(dataset, values, nulls);
        make_room_for_batch(dataset);
        return;
    }
    if (worker->key >= 0)
        write_id(worker, values[worker->key], nulls[worker->key]);
    dataset_add(dataset, values, nulls, 1);

    /* A new level ends its batch, so the leader stops at the very row that has one too many. */
    if (rows_are_full(&dataset->rows) || worker->ids.len >= MESSAGE_BYTES ||
        dataset->vocabulary.label_bytes > worker->label_bytes_sent)
        send_batch(worker);
}

const WorkerMethods batch_worker_methods = {start_worker, receive_row, send_batch};

WorkerBatch batch_open(RowGroup *group, List **codes, int worker, StringInfo message)
{
    Dataset *dataset = &group->dataset;
    const BatchHeader *header = (const BatchHeader *)pq_getmsgbytes(message, sizeof(BatchHeader));
    const int column_bytes = header->count * (int)sizeof(double);
    WorkerBatch batch = {.count = header->count};

    while (list_length(*codes) <= worker)
        *codes = lappend(*codes, palloc0(dataset->layout.categories * sizeof(WorkerCodes)));

    WorkerCodes *known = list_nth(*codes, worker);

    batch.rows =
        (const double *)pq_getmsgbytes(message, column_bytes * rows_stride(&dataset->rows));
    if (header->has_weights)
        batch.weights = (const double *)pq_getmsgbytes(message, column_bytes);
    for (int j = 0; j < dataset->layout.categories; j++)
        read_levels(message, &dataset->vocabulary, j, &known[j]);
    batch.ids = message->data + message->cursor;
    batch.codes = known;
    return batch;
}

/* Give the leader's codes to the first rows of a batch, where they now lie. */
static void recode(const WorkerBatch *batch, Dataset *dataset, double *rows, int count)
{
    const int width = dataset->rows.width;

    for (int j = 0; j < dataset->layout.categories; j++) {
        Level *levels = dataset->vocabulary.categories[j].levels;
        const int *codes = batch->codes[j].codes;
        double *value = rows + dataset->layout.numbers + j;

        for (int i = 0; i < count; i++, value += width) {
            if (!isnan(*value)) {
                const int code = codes[(int)*value];

                levels[code].weighs |= batch->weights == NULL || batch->weights[i] > 0;
                *value = code;
            }
        }
    }
}

void batch_move_rows(WorkerBatch *batch, RowGroup *group)
{
    Dataset *dataset = &group->dataset;
    int count = group->ids != NULL ? 1 : batch->count;

    if (group->ids != NULL) {
        ids_add_text(group->ids, batch->ids[0] ? batch->ids + 1 : NULL);
        batch->ids += strlen(batch->ids + 1) + 2;
    }

    double *rows = dataset_add_stored(dataset, batch->rows, batch->weights, &count);

    recode(batch, dataset, rows, count);
    group->row_count += count;
    batch->count -= count;
    batch->rows += (size_t)count * rows_stride(&dataset->rows);
    if (batch->weights != NULL)
        batch->weights += count;
    if (batch->count == 0 && dataset->vocabulary.is_full)
        refuse_too_many_levels(dataset);
}
