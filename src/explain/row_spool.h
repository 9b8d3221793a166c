/*
 * Rows of doubles, kept for several passes after one read of a source.  They lie in memory up to a
 * quarter of its limit, and the rest in a temporary file.
 */
#ifndef EXPLAIN_ROW_SPOOL_H
#define EXPLAIN_ROW_SPOOL_H

#include "postgres.h"

#include "nodes/pg_list.h"
#include "storage/fd.h"

#include "engine/runtime/host.h"

typedef struct RowSpool {
    int width;
    int64 count;

    /* Private. */
    Host *host;
    MemoryContext context;
    int block_rows;
    size_t block_bytes;
    List *kept;     /* the first blocks */
    double *buffer; /* one of the others */
    File file;
    double *next_row;
    int room; /* rows left in the last block */
} RowSpool;

typedef struct RowBlock {
    double *rows;
    int count;
    int64 next; /* the number of the block after this one */
} RowBlock;

/* It allocates in the context that is current now. */
RowSpool row_spool_create(Host *host, int width);

void row_spool_start_block(RowSpool *spool);

/* Room for one more row, for the caller to fill. */
static inline double *row_spool_append(RowSpool *spool)
{
    if (unlikely(spool->room == 0))
        row_spool_start_block(spool);
    spool->room--;
    spool->count++;
    spool->next_row += spool->width;
    return spool->next_row - spool->width;
}

/* Call this after the last row. */
void row_spool_finish(RowSpool *spool);

/* A pass: for (RowBlock block = {0}; row_spool_next(spool, &block);).  It checks for a cancel. */
bool row_spool_next(const RowSpool *spool, RowBlock *block);

/*
 * Keep changes to the rows of the current block.  A pass may narrow them all, and then set width.
 */
void row_spool_save(const RowSpool *spool, const RowBlock *block);

void row_spool_free(RowSpool *spool);

#endif
