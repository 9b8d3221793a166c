/* Keeping rows in batches, in memory or in a temporary file. */
#include "segment/run/spool.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/backend.h"

/* A batch's keys must stay within one allocation. */
#define LARGEST_BATCH ((size_t)512 << 20)
#define TRANSFER_BYTES ((size_t)1 << 20)

/* Where a batch lies in the file: its states, then its keys, then each row's weight and features.
 */
typedef struct Extent {
    int file_number;
    off_t offset;
    int64 count;
    int key_bytes;
} Extent;

static void close_file(void *file)
{
    BufFileClose(file);
}

Spool *spool_create(int width)
{
    Spool *spool = palloc(sizeof(Spool));

    *spool = (Spool){.host = backend_host("Or use fewer features."),
                     .context = CurrentMemoryContext,
                     .batch = {.rows = {.width = width}, .states = palloc(0)},
                     .batch_count = 1};
    initStringInfo(&spool->batch.keys);
    return spool;
}

static void transfer(Spool *spool, void *memory, size_t bytes, bool writes)
{
    for (size_t done = 0; done < bytes; done += TRANSFER_BYTES) {
        const size_t piece = Min(TRANSFER_BYTES, bytes - done);

        CHECK_FOR_INTERRUPTS();
        if (writes)
            BufFileWrite(spool->file, (char *)memory + done, piece);
        else if (BufFileRead(spool->file, (char *)memory + done, piece) != piece)
            ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file"));
    }
}

static void empty_batch(Spool *spool)
{
    Batch *batch = &spool->batch;
    const int width = batch->rows.width;

    rows_free(spool->host, &batch->rows);
    batch->rows = (Rows){.width = width};
    resetStringInfo(&batch->keys);
}

static void spill(Spool *spool)
{
    Batch *batch = &spool->batch;
    Extent *extent = palloc(sizeof(Extent));

    if (spool->file == NULL) {
        MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));

        spool->file = BufFileCreateTemp(true);
        *on_reset = (MemoryContextCallback){close_file, spool->file, NULL};
        MemoryContextRegisterResetCallback(spool->context, on_reset);
    }
    *extent = (Extent){.count = batch->rows.count, .key_bytes = batch->keys.len};
    BufFileTell(spool->file, &extent->file_number, &extent->offset);
    spool->extents = lappend(spool->extents, extent);
    transfer(spool, batch->states, extent->count * sizeof(RowState), true);
    transfer(spool, batch->keys.data, extent->key_bytes, true);
    for (const RowChunk *chunk = batch->rows.chunks;
         chunk < batch->rows.chunks + batch->rows.chunk_count; chunk++)
        for (int64 i = chunk->first; i < chunk->first + chunk->count; i++) {
            double weight = chunk_weight(chunk, i);

            transfer(spool, &weight, sizeof weight, true);
            transfer(spool, chunk_row(chunk, batch->rows.width, i),
                     sizeof(double) * batch->rows.width, true);
        }
    empty_batch(spool);
}

static bool is_full(const Spool *spool)
{
    const Batch *batch = &spool->batch;

    return batch->rows.count * (sizeof(RowState) + batch->rows.width * sizeof(double)) +
               batch->keys.len >=
           Min(spool->host->memory_limit / 4, LARGEST_BATCH);
}

Batch *spool_add(Spool *spool, double weight, RowState **state, double **features)
{
    Batch *batch = &spool->batch;
    MemoryContext caller = MemoryContextSwitchTo(spool->context);

    if (unlikely(is_full(spool))) {
        spill(spool);
        spool->batch_count++;
    }
    if (unlikely(batch->rows.count == spool->capacity)) {
        spool->capacity = spool->capacity / 2 * 3 + 64;
        batch->states = repalloc_huge(batch->states, spool->capacity * sizeof(RowState));
    }
    *state = &batch->states[batch->rows.count];
    *features = rows_append(spool->host, &batch->rows, weight);
    spool->count++;
    MemoryContextSwitchTo(caller);
    return batch;
}

void spool_finish(Spool *spool)
{
    if (spool->file == NULL)
        return;

    MemoryContext caller = MemoryContextSwitchTo(spool->context);

    spill(spool);
    spool->loaded = -1;
    MemoryContextSwitchTo(caller);
}

static const Extent *seek(Spool *spool, int index)
{
    const Extent *extent = list_nth(spool->extents, index);

    if (BufFileSeek(spool->file, extent->file_number, extent->offset, SEEK_SET) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in a temporary file"));
    return extent;
}

Batch *spool_batch(Spool *spool, int index)
{
    Batch *batch = &spool->batch;

    if (index == spool->loaded)
        return batch;

    MemoryContext caller = MemoryContextSwitchTo(spool->context);

    if (spool->loaded >= 0)
        transfer(spool, batch->states, seek(spool, spool->loaded)->count * sizeof(RowState), true);
    empty_batch(spool);

    const Extent *extent = seek(spool, index);

    transfer(spool, batch->states, extent->count * sizeof(RowState), false);
    transfer(spool, batch->keys.data, extent->key_bytes, false);
    for (int64 i = 0; i < extent->count; i++) {
        double weight;

        transfer(spool, &weight, sizeof weight, false);
        transfer(spool, rows_append(spool->host, &batch->rows, weight),
                 batch->rows.width * sizeof(double), false);
    }
    spool->loaded = index;
    MemoryContextSwitchTo(caller);
    return batch;
}

bool cursor_next_chunk(RowCursor *cursor)
{
    CHECK_FOR_INTERRUPTS();
    while (cursor->batch == NULL || cursor->chunk == cursor->batch->rows.chunk_count) {
        if (cursor->next_batch == cursor->spool->batch_count)
            return false;
        cursor->batch = spool_batch(cursor->spool, cursor->next_batch++);
        cursor->chunk = 0;
    }

    const RowChunk *chunk = &cursor->batch->rows.chunks[cursor->chunk++];

    cursor->index = chunk->first;
    cursor->end = chunk->first + chunk->count;
    cursor->state = &cursor->batch->states[chunk->first];
    cursor->features = chunk->values;
    return true;
}
