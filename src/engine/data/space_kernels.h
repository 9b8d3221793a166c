/* The inner loops of placing rows and measuring between them, at each vector width. */
#ifndef ENGINE_DATA_SPACE_KERNELS_H
#define ENGINE_DATA_SPACE_KERNELS_H

#include "engine/data/space.h"
#include "engine/runtime/simd.h"

typedef struct SpaceKernels {
    void (*place)(const Space *space, const double *const *rows, int count, double *positions);

    /* sqdist.h, for files that are not kernels. */
    double (*sqdist)(const double *a, const double *b, int count);

    /*
     * Add a row's numbers, times its weight, to the first half of the sums, and their sizes to the
     * second.  Returns whether any is missing.
     */
    bool (*add_to_sums)(const double *row, double weight, int numbers, double *sums);

    /* For float32 rows, which hold no -0 and no infinity. */
    void (*widen)(const float *floats, int count, double *doubles);
    void (*narrow)(const double *doubles, int count, float *floats);
    bool (*copy_finite)(const float *from, int count, float *to); /* false if any is not */
} SpaceKernels;

SIMD_DECLARE(SpaceKernels, space_kernels);

#endif
