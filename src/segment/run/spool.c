/* Keeping rows in batches, in memory or in a temporary file. */
#include "segment/run/spool.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/backend.h"
#include "pg/temp_file.h"

/* A batch's keys must stay within one allocation. */
#define LARGEST_BATCH ((size_t)512 << 20)

/* Rows go to and from the file through a buffer that stays in the CPU's cache. */
#define BUFFER_BYTES ((size_t)64 << 10)

/*
 * Where a batch lies in the file: its states, then its keys, then each row's weight and features.
 */
typedef struct StoredBatch {
    off_t offset;
    int64 count;
    int key_bytes;
} StoredBatch;

/* It may be called in an abort.  A BufFile would write its buffer then, and could fail again. */
static void close_file(void *file)
{
    FileClose(*(File *)file);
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
    temp_file_transfer(spool->file, spool->position, memory, bytes, writes);
    spool->position += (off_t)bytes;
}

/* Between the file and the batch's rows, of which there are so many. */
static void transfer_rows(Spool *spool, int64 count, bool writes)
{
    Rows *rows = &spool->batch.rows;
    const size_t row_bytes = (rows->width + 1) * sizeof(double);
    const int64 at_once = (int64)(BUFFER_BYTES / row_bytes + 1);
    double *buffer = palloc(at_once * row_bytes);

    for (int64 first = 0; first < count; first += at_once) {
        const int64 end = Min(first + at_once, count);
        double *row = buffer;

        if (!writes)
            transfer(spool, buffer, (end - first) * row_bytes, false);
        for (int64 i = first; i < end; i++, row += rows->width + 1) {
            if (writes) {
                const RowChunk *chunk = rows_chunk_of(rows, i);

                row[0] = chunk_weight(chunk, i);
                memcpy(row + 1, chunk_row(chunk, rows->width, i), row_bytes - sizeof(double));
            } else
                memcpy(rows_append(spool->host, rows, row[0]), row + 1, row_bytes - sizeof(double));
        }
        if (writes)
            transfer(spool, buffer, (end - first) * row_bytes, true);
    }
    pfree(buffer);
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
    StoredBatch *extent = palloc(sizeof(StoredBatch));

    if (spool->file == 0) {
        MemoryContextCallback *on_reset = palloc(sizeof(MemoryContextCallback));

        spool->file = OpenTemporaryFile(true);
        *on_reset = (MemoryContextCallback){close_file, &spool->file, NULL};
        MemoryContextRegisterResetCallback(spool->context, on_reset);
    }
    *extent = (StoredBatch){spool->position, batch->rows.count, batch->keys.len};
    spool->extents = lappend(spool->extents, extent);
    transfer(spool, batch->states, extent->count * sizeof(RowState), true);
    transfer(spool, batch->keys.data, extent->key_bytes, true);
    transfer_rows(spool, extent->count, true);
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
    if (spool->file == 0)
        return;

    MemoryContext caller = MemoryContextSwitchTo(spool->context);

    spill(spool);
    spool->loaded = -1;
    MemoryContextSwitchTo(caller);
}

static const StoredBatch *seek(Spool *spool, int index)
{
    const StoredBatch *extent = list_nth(spool->extents, index);

    spool->position = extent->offset;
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

    const StoredBatch *extent = seek(spool, index);

    transfer(spool, batch->states, extent->count * sizeof(RowState), false);
    transfer(spool, batch->keys.data, extent->key_bytes, false);
    transfer_rows(spool, extent->count, false);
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
