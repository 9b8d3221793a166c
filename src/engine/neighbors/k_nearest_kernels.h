/* What k_nearest.c shares with k_nearest_kernels.c. */
#ifndef ENGINE_NEIGHBORS_K_NEAREST_KERNELS_H
#define ENGINE_NEIGHBORS_K_NEAREST_KERNELS_H

#include "engine/neighbors/k_nearest.h"
#include "engine/neighbors/packet.h"

typedef struct KNearestJob {
    Quorum quorum;
    Neighbourhoods result;
    int lanes;
    Neighbour *heaps; /* [packet][lanes][quorum.enough_points] */
} KNearestJob;

SIMD_DECLARE(PacketKernels, k_nearest_kernels);

#endif
