#ifndef ENGINE_VALIDITY_SILHOUETTE_KERNELS_H
#define ENGINE_VALIDITY_SILHOUETTE_KERNELS_H

#include "engine/neighbors/blocks.h"
#include "engine/runtime/simd.h"

/* The points that share a site and every label. */
typedef struct Knot {
    int32_t site;
    int32_t first; /* of its points, in their sorted order */
    double weight;
} Knot;

typedef struct SilhouetteKernels {
    /* For each site of a block, the weighted sum of its distances to count knots. */
    void (*sum_distances)(const UniquePoints *unique, const Knot *knots, int count,
                          const double *block, double *sums);
} SilhouetteKernels;

SIMD_DECLARE(SilhouetteKernels, silhouette_kernels);

#endif
