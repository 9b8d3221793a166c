/*
 * The float32 copy of positions that the filter reads: a float per column, laid out either in
 * blocks, which it scans where they lie, or row by row, from which any rows can make up a block.
 */
#ifndef ENGINE_CENTROIDS_COPY_H
#define ENGINE_CENTROIDS_COPY_H

#include "engine/centroids/filter.h"

typedef struct CopyKernels {
    /* Put count positions in a block from row first on, which is a multiple of 8. */
    void (*pack)(const Filter *filter, const double *const *positions, int count, float *block,
                 int first, Prefetch *prefetch);

    /* Write count positions row by row. */
    void (*narrow)(const Filter *filter, const double *const *positions, int count, float *rows,
                   Prefetch *prefetch);

    /* Make a block of count rows. */
    void (*gather)(int columns, const float *const *rows, int count, float *block);
} CopyKernels;

SIMD_DECLARE(CopyKernels, copy_kernels);

/* Make a block of count rows that lie one after another. */
static inline void gather_run(int columns, const float *first, int count, float *block)
{
    const float *rows[BLOCK_ROWS];

    for (int i = 0; i < count; i++)
        rows[i] = first + (size_t)i * columns;
    SIMD_PICK(copy_kernels)->gather(columns, rows, count, block);
}

#endif
