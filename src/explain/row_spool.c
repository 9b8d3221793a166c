/* Blocks of rows, in memory and in a temporary file. */
#include "explain/row_spool.h"

#include "commands/tablespace.h"

#include "pg/temp_file.h"

/* The parts of the memory limit that the blocks in memory may take, together and each. */
#define KEPT_PART 4
#define BLOCK_PART 16

RowSpool row_spool_create(Host *host, int width)
{
    const size_t row_bytes = width * sizeof(double);
    const size_t bytes = Max(Min(HUGE_PAGE, host->memory_limit / BLOCK_PART), row_bytes);

    return (RowSpool){.width = width,
                      .host = host,
                      .context = CurrentMemoryContext,
                      .block_rows = (int)(bytes / row_bytes),
                      .block_bytes = bytes};
}

static void transfer(const RowSpool *spool, int64 number, bool writes)
{
    const off_t offset = (off_t)((number - list_length(spool->kept)) * spool->block_bytes);

    temp_file_transfer(spool->file, offset, spool->buffer,
                       spool->block_rows * sizeof(double) * spool->width, writes);
}

void row_spool_finish(RowSpool *spool)
{
    if (spool->buffer != NULL)
        transfer(spool, (spool->count - 1) / spool->block_rows, true);
}

void row_spool_start_block(RowSpool *spool)
{
    MemoryContext previous = MemoryContextSwitchTo(spool->context);

    row_spool_finish(spool);
    if ((list_length(spool->kept) + 1) * spool->block_bytes <=
        spool->host->memory_limit / KEPT_PART) {
        spool->kept = lappend(spool->kept, host_alloc(spool->host, spool->block_bytes, 1));
    } else if (spool->buffer == NULL) {
        spool->buffer = host_alloc_zero(spool->host, spool->block_bytes, 1);
        PrepareTempTablespaces();
        spool->file = OpenTemporaryFile(false);
    }
    spool->next_row = spool->buffer != NULL ? spool->buffer : llast(spool->kept);
    spool->room = spool->block_rows;
    MemoryContextSwitchTo(previous);
}

bool row_spool_next(const RowSpool *spool, RowBlock *block)
{
    const int64 number = block->next++;
    const int64 left = spool->count - number * spool->block_rows;

    host_check(spool->host);
    if (left <= 0)
        return false;
    block->count = (int)Min(left, spool->block_rows);
    block->rows =
        number < list_length(spool->kept) ? list_nth(spool->kept, (int)number) : spool->buffer;
    if (block->rows == spool->buffer)
        transfer(spool, number, false);
    return true;
}

void row_spool_save(const RowSpool *spool, const RowBlock *block)
{
    if (block->rows == spool->buffer)
        transfer(spool, block->next - 1, true);
}

void row_spool_free(RowSpool *spool)
{
    const ListCell *cell;

    foreach (cell, spool->kept)
        host_free(spool->host, lfirst(cell));
    if (spool->buffer != NULL)
        FileClose(spool->file);
    host_free(spool->host, spool->buffer);
    *spool = (RowSpool){0};
}
