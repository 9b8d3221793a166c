/*
 * Packing positions into the float32 form that the filter reads, a float per column.  They are laid
 * out either in blocks, which it scans where they lie, or row by row, from which any rows can be
 * gathered into a block.
 */
#ifndef ENGINE_CENTROIDS_PACK_H
#define ENGINE_CENTROIDS_PACK_H

#include "engine/centroids/filter.h"

typedef struct PackKernels {
    /* Put count positions in consecutive blocks from row first on, which is a multiple of 8. */
    void (*pack)(const Filter *filter, const double *const *positions, int count, float *block,
                 int first, Prefetch *prefetch);

    /* Write count positions row by row. */
    void (*convert)(const Filter *filter, const double *const *positions, int count, float *rows,
                    Prefetch *prefetch);

    /* Make a block of count rows. */
    void (*gather)(int columns, const float *const *rows, int count, float *block);
} PackKernels;

SIMD_DECLARE(PackKernels, pack_kernels);

/* Make a block of count rows that lie one after another. */
static inline void gather_consecutive(int columns, const float *first, int count, float *block)
{
    const float *rows[BLOCK_ROWS];

    for (int i = 0; i < count; i++)
        rows[i] = first + (size_t)i * columns;
    SIMD_PICK(pack_kernels)->gather(columns, rows, count, block);
}

#endif
