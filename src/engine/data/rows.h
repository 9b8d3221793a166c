/* Rows in the order of their arrival, in chunks that start tiny and never move. */
#ifndef ENGINE_DATA_ROWS_H
#define ENGINE_DATA_ROWS_H

#include "engine/runtime/host.h"

#define MAX_ROWS 2000000000

typedef struct RowChunk {
    double *values;
    double *weights; /* NULL while every row of the chunk weighs 1 */
    int64_t first;   /* the index of its first row among all */
    int count;
    int capacity;
} RowChunk;

/* Start one as (Rows){.width = columns}. */
typedef struct Rows {
    int width;
    int64_t count;
    bool weighted; /* some weight is not 1 */
    int chunk_count;
    int chunk_capacity;
    RowChunk *chunks;
} Rows;

/* The chunk that holds a row.  It searches: loop over the chunks to visit every row. */
const RowChunk *rows_chunk_of(const Rows *rows, int64_t index);

static inline double *chunk_row(const RowChunk *chunk, int width, int64_t index)
{
    return chunk->values + (index - chunk->first) * width;
}

static inline double chunk_weight(const RowChunk *chunk, int64_t index)
{
    return chunk->weights != NULL ? chunk->weights[index - chunk->first] : 1;
}

/* Whether the next row needs a new chunk; and the most bytes that that can take. */
static inline bool rows_are_full(const Rows *rows)
{
    return rows->chunks == NULL || rows->chunks[rows->chunk_count - 1].count ==
                                       rows->chunks[rows->chunk_count - 1].capacity;
}

double rows_next_chunk_bytes(const Rows *rows);

double *rows_append_slowly(Host *host, Rows *rows, double weight);

/* Room for one more row, for the caller to fill.  There must be fewer than MAX_ROWS. */
static inline double *rows_append(Host *host, Rows *rows, double weight)
{
    if (rows_are_full(rows) || weight != 1 || rows->weighted)
        return rows_append_slowly(host, rows, weight);

    RowChunk *chunk = &rows->chunks[rows->chunk_count - 1];

    rows->count++;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): rows with no chunk are full */
    return chunk->values + (size_t)chunk->count++ * rows->width;
}

void rows_free(Host *host, Rows *rows);

#endif
