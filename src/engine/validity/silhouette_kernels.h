/* The inner loop of silhouette.c, at each vector width. */
#ifndef ENGINE_VALIDITY_SILHOUETTE_KERNELS_H
#define ENGINE_VALIDITY_SILHOUETTE_KERNELS_H

#include "engine/neighbors/blocks.h"
#include "engine/runtime/simd.h"

/* The points that share a position and every label. */
typedef struct PointGroup {
    int32_t unique; /* their number among the unique points */
    int32_t first;  /* of its points, in their sorted order */
    double weight;
} PointGroup;

typedef struct SilhouetteKernels {
    /* For each point of a block, the weighted sum of its distances to count others. */
    void (*sum_distances)(const UniquePoints *unique, const PointGroup *groups, int count,
                          const double *block, double *sums);
} SilhouetteKernels;

SIMD_DECLARE(SilhouetteKernels, silhouette_kernels);

#endif
