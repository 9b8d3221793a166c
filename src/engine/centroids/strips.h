/*
 * How a block is laid out, for the kernels: it is cut into strips of two vectors of rows, and a
 * strip is stored column by column.  A category's float holds the bits of its row in the table of
 * level costs.
 */
#ifndef ENGINE_CENTROIDS_STRIPS_H
#define ENGINE_CENTROIDS_STRIPS_H

#include "engine/runtime/vectors.h"

#define STRIP_VECTORS 2
#define STRIP_ROWS ((size_t)STRIP_VECTORS * FLOAT_LANES)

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
    return row / STRIP_ROWS * STRIP_ROWS * columns + row % STRIP_ROWS;
}

/* Store four columns of four rows, a strip's column apart. */
KERNEL_INLINE void store_turned(float *to, const Quad rows[4])
{
    Quad low01 = SHUFFLE(rows[0], rows[1], 0, 4, 1, 5);
    Quad low23 = SHUFFLE(rows[2], rows[3], 0, 4, 1, 5);
    Quad high01 = SHUFFLE(rows[0], rows[1], 2, 6, 3, 7);
    Quad high23 = SHUFFLE(rows[2], rows[3], 2, 6, 3, 7);
    Quad turned[4] = {SHUFFLE(low01, low23, 0, 1, 4, 5), SHUFFLE(low01, low23, 2, 3, 6, 7),
                      SHUFFLE(high01, high23, 0, 1, 4, 5), SHUFFLE(high01, high23, 2, 3, 6, 7)};

    for (int j = 0; j < 4; j++)
        memcpy(to + j * STRIP_ROWS, &turned[j], sizeof(Quad));
}

#endif
