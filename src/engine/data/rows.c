/* Appending rows to chunks that grow in size, and finding the chunk that holds a row. */
#include "engine/data/rows.h"

#include <string.h>

#define FIRST_CHUNK_ROWS 16

/* Double while small; then grow by whole huge pages, and by little enough to waste little. */
static int next_capacity(const Rows *rows)
{
    int64_t row_bytes = larger(rows_stride(rows), 1) * (int64_t)sizeof(double);
    int64_t bytes = rows->count * row_bytes;
    int64_t page = HUGE_PAGE;

    if (bytes < page / 2)
        return (int)larger(rows->count, smaller(FIRST_CHUNK_ROWS, divide_up(4096, row_bytes)));
    return (int)divide_up(bytes < 32 * page ? page : 4 * page, row_bytes);
}

double rows_next_chunk_bytes(const Rows *rows)
{
    return (double)next_capacity(rows) * (rows_stride(rows) + 1) * sizeof(double) +
           (2.0 * rows->chunk_count + 4) * sizeof(RowChunk) + 256;
}

void rows_reserve(Host *host, Rows *rows, int capacity)
{
    if (rows->chunk_count == rows->chunk_capacity) {
        RowChunk *old = rows->chunks;

        rows->chunks = host_alloc(host, 2 * rows->chunk_count + 1, sizeof(RowChunk));
        rows->chunk_capacity = 2 * rows->chunk_count + 1;
        if (old != NULL)
            memcpy(rows->chunks, old, rows->chunk_count * sizeof(RowChunk));
        host_free(host, old);
    }

    double *values = host_alloc(host, capacity, rows_stride(rows) * sizeof(double));

    rows->chunks[rows->chunk_count++] =
        (RowChunk){.values = values, .first = rows->count, .capacity = capacity};
}

double *rows_append_slowly(Host *host, Rows *rows, double weight)
{
    if (rows_are_full(rows))
        rows_reserve(host, rows, next_capacity(rows));

    RowChunk *chunk = &rows->chunks[rows->chunk_count - 1];

    if (weight != 1 && chunk->weights == NULL) {
        chunk->weights = host_alloc(host, chunk->capacity, sizeof(double));
        for (int i = 0; i < chunk->count; i++)
            chunk->weights[i] = 1;
        rows->weighted = true;
    }
    if (chunk->weights != NULL)
        chunk->weights[chunk->count] = weight;
    chunk->count++;
    return chunk_row(chunk, rows_stride(rows), rows->count++);
}

double *rows_append_copies(Host *host, Rows *rows, const double *values, const double *weights,
                           int *count)
{
    double *first = rows_append(host, rows, weights != NULL ? weights[0] : 1);
    RowChunk *chunk = &rows->chunks[rows->chunk_count - 1];
    const int more = (int)smaller(*count - 1, chunk->capacity - chunk->count);

    if (weights == NULL && chunk->weights == NULL) {
        chunk->count += more;
        rows->count += more;
    } else {
        for (int i = 1; i <= more; i++)
            rows_append(host, rows, weights != NULL ? weights[i] : 1);
    }
    *count = 1 + more;
    return memcpy(first, values, (size_t)*count * rows_stride(rows) * sizeof(double));
}

void rows_clear(Rows *rows)
{
    assert(rows->chunk_count == 1);
    rows->count = rows->chunks[0].count = 0;
}

const RowChunk *rows_chunk_of(const Rows *rows, int64_t index)
{
    int low = 0;

    for (int high = rows->chunk_count - 1; low < high;) {
        int middle = (low + high + 1) / 2;

        if (rows->chunks[middle].first <= index)
            low = middle;
        else
            high = middle - 1;
    }
    return &rows->chunks[low];
}

const double *rows_read(const Rows *rows, int64_t index, double *scratch)
{
    return row_doubles(chunk_row(rows_chunk_of(rows, index), rows_stride(rows), index),
                       rows->is_float32, rows->width, scratch);
}

void rows_free(Host *host, Rows *rows)
{
    for (int i = 0; i < rows->chunk_count; i++) {
        host_free(host, rows->chunks[i].values);
        host_free(host, rows->chunks[i].weights);
    }
    host_free(host, rows->chunks);
    *rows = (Rows){.width = rows->width, .is_float32 = rows->is_float32};
}
