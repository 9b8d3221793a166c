/*
 * Rows in the order of their arrival, in chunks that start tiny and never move.
 *
 * Rows of float32 lie in the same arrays, two numbers to a double, for the few algorithms that ask
 * for them.  Code that may meet such a row reads it with stored_value or row_doubles.
 */
#ifndef ENGINE_DATA_ROWS_H
#define ENGINE_DATA_ROWS_H

#include "engine/data/space_kernels.h"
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
    bool is_float32;
    int64_t count;
    bool weighted; /* some weight is not 1 */
    int chunk_count;
    int chunk_capacity;
    RowChunk *chunks;
} Rows;

/* The doubles that a stored row takes. */
static inline int row_stride(int width, bool is_float32)
{
    return is_float32 ? (width + 1) / 2 : width;
}

static inline int rows_stride(const Rows *rows)
{
    return row_stride(rows->width, rows->is_float32);
}

static inline double stored_value(const void *row, bool is_float32, int column)
{
    return is_float32 ? ((const float *)row)[column] : ((const double *)row)[column];
}

/* A stored row as doubles: itself, or a copy in the scratch.  Safe in a task. */
static inline const double *row_doubles(const void *row, bool is_float32, int width,
                                        double *scratch)
{
    if (!is_float32)
        return row;
    SIMD_PICK(space_kernels)->widen(row, width, scratch);
    return scratch;
}

static inline void row_narrow(const double *row, int width, float *floats)
{
    SIMD_PICK(space_kernels)->narrow(row, width, floats);
}

/* The chunk that holds a row.  It searches: loop over the chunks to visit every row. */
const RowChunk *rows_chunk_of(const Rows *rows, int64_t index);

static inline double *chunk_row(const RowChunk *chunk, int stride, int64_t index)
{
    return chunk->values + (index - chunk->first) * stride;
}

/* Any row as doubles, by a search.  Only a float32 row needs the scratch. */
const double *rows_read(const Rows *rows, int64_t index, double *scratch);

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
    return chunk->values + (size_t)chunk->count++ * rows_stride(rows);
}

/*
 * Append stored rows, with their weights unless those are NULL: the first, and those of the count
 * that fit in the same chunk.  It sets the count to how many that was, and returns where they lie.
 */
double *rows_append_copies(Host *host, Rows *rows, const double *values, const double *weights,
                           int *count);

/* Give full or empty rows a chunk of this capacity. */
void rows_reserve(Host *host, Rows *rows, int capacity);

/* Empty rows that have one chunk, which they keep. */
void rows_clear(Rows *rows);

void rows_free(Host *host, Rows *rows);

#endif
