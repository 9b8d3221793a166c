/* The inner loop of fill.c, at each vector width. */
#ifndef ENGINE_LINKAGE_FILL_KERNELS_H
#define ENGINE_LINKAGE_FILL_KERNELS_H

#include "engine/linkage/clusters.h"
#include "engine/neighbors/blocks.h"
#include "engine/runtime/simd.h"

typedef struct FillKernels {
    /* The cost from a cluster to each point of a block, as if that were a cluster of its own. */
    void (*costs_to_block)(const Clusters *clusters, int32_t cluster, const double *block,
                           double *costs);
} FillKernels;

SIMD_DECLARE(FillKernels, fill_kernels);

#endif
