/*
 * The rows of one read of a table, kept for as many passes as a run needs.
 *
 * They lie in batches, each of which takes up to a quarter of cluster.max_memory.  If there are
 * several, one is in memory at a time and the others are in a temporary file.
 */
#ifndef SEGMENT_RUN_SPOOL_H
#define SEGMENT_RUN_SPOOL_H

#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "storage/fd.h"
#include "storage/itemptr.h"

#include "engine/data/rows.h"

/* Segments count from 1. */
#define NO_SEGMENT 0

/* In the column: a value that is no segment's number, such as a default of 0. */
#define NOT_A_SEGMENT (-1)

/* The labels that a run keeps for each row. */
typedef enum LabelSet {
    LABEL_STORED,   /* in the column */
    LABEL_RECORDED, /* as the last run left it */
    LABEL_EARLIER,  /* under the last run's centroids */
    LABEL_WANTED,   /* under this run's */
    LABEL_TRIAL,
    LABEL_SETS
} LabelSet;

typedef struct RowState {
    uint64 key_hash; /* 0 if it has no key */

    int32 labels[LABEL_SETS];
    uint32 key_offset; /* in the batch's keys: a terminated text for each column */

    /* The version of the row that was read. */
    Oid partition;
    TransactionId xmin;
    ItemPointerData address;

    bool has_features; /* false if the source has no row for it */
    bool is_outlier;
} RowState;

typedef struct Batch {
    Rows rows; /* the features and weights */
    RowState *states;
    StringInfoData keys;
} Batch;

typedef struct Spool {
    int64 count;
    int batch_count;

    /* Private. */
    Host *host;
    MemoryContext context;
    Batch batch;
    int loaded;
    int64 capacity;
    File file; /* 0 until there is one */
    off_t position;
    List *extents;
} Spool;

/* It outlives a COMMIT, and ends with the current memory context. */
Spool *spool_create(int width);

/* Room for one more row.  Its key is then appended to the batch's keys. */
Batch *spool_add(Spool *spool, double weight, RowState **state, double **features);

/* Call it after the last row. */
void spool_finish(Spool *spool);

/* It lasts until another is asked for.  Changes to its states are kept. */
Batch *spool_batch(Spool *spool, int index);

/* A pass over the rows, which checks for a cancel. */
typedef struct RowCursor {
    Spool *spool;
    Batch *batch;
    int next_batch;
    int chunk;
    int64 index; /* in the batch */
    int64 end;   /* of the chunk */
    RowState *state;
    double *features;
} RowCursor;

bool cursor_next_chunk(RowCursor *cursor);

static inline bool cursor_next(RowCursor *cursor)
{
    if (unlikely(++cursor->index >= cursor->end))
        return cursor_next_chunk(cursor);
    cursor->state++;
    cursor->features += cursor->batch->rows.width;
    return true;
}

#define for_each_row(cursor, rows)                                                                 \
    for (RowCursor cursor = {.spool = (rows)}; cursor_next(&(cursor));)

static inline const char *cursor_key(const RowCursor *cursor)
{
    return cursor->batch->keys.data + cursor->state->key_offset;
}

#endif
