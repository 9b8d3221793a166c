/*
 * How a block is laid out, for the kernels.  As in a BLAS matrix product, it is cut into panels of
 * two vectors of rows, and a panel is stored column by column.  A category's float holds the bits
 * of an integer: the level's row in the filter's table of level costs.
 */
#ifndef ENGINE_CENTROIDS_PANELS_H
#define ENGINE_CENTROIDS_PANELS_H

#include "engine/runtime/vectors.h"

#define PANEL_VECTORS 2
#define PANEL_ROWS ((size_t)PANEL_VECTORS * FLOAT_LANES)

typedef float Quad __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t QuadOrder __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (QuadOrder){__VA_ARGS__})
#endif

/* Where a row's first column lies among consecutive blocks. */
KERNEL_INLINE size_t row_offset(size_t row, size_t columns)
{
    return row / PANEL_ROWS * PANEL_ROWS * columns + row % PANEL_ROWS;
}

/* Store four floats of each of four rows as part of four columns of a panel. */
KERNEL_INLINE void store_transposed(float *to, const Quad rows[4])
{
    Quad low01 = SHUFFLE(rows[0], rows[1], 0, 4, 1, 5);
    Quad low23 = SHUFFLE(rows[2], rows[3], 0, 4, 1, 5);
    Quad high01 = SHUFFLE(rows[0], rows[1], 2, 6, 3, 7);
    Quad high23 = SHUFFLE(rows[2], rows[3], 2, 6, 3, 7);
    Quad transposed[4] = {SHUFFLE(low01, low23, 0, 1, 4, 5), SHUFFLE(low01, low23, 2, 3, 6, 7),
                          SHUFFLE(high01, high23, 0, 1, 4, 5), SHUFFLE(high01, high23, 2, 3, 6, 7)};

    for (int j = 0; j < 4; j++)
        memcpy(to + j * PANEL_ROWS, &transposed[j], sizeof(Quad));
}

#endif
