/*
 * The vector part of a pass over the rows: their cheapest clusters, and which may be worth moving.
 */
#ifndef ENGINE_SIZES_SIFT_H
#define ENGINE_SIZES_SIFT_H

#include "engine/runtime/simd.h"

#include <stdint.h>

#define SIFT_ROWS 32

/* Lists are so many lanes long, a multiple of 8.  Spare lanes have an infinite cost. */
typedef struct SiftKernels {
    /*
     * Write each row's label as cheapest_cluster gives it.  Returns a bit for each row of which a
     * move costs less than its bound, in [label][lanes].
     */
    uint32_t (*sift)(const double *costs, int rows, int lanes, const double *prices,
                     const double *bounds, int32_t *labels);
} SiftKernels;

SIMD_DECLARE(SiftKernels, sift_kernels);

#endif
