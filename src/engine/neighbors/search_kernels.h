/* What search.c shares with search_kernels.c. */
#ifndef ENGINE_NEIGHBORS_SEARCH_KERNELS_H
#define ENGINE_NEIGHBORS_SEARCH_KERNELS_H

#include "engine/neighbors/packet.h"

/* As for search_nearest and search_nearest_within. */
typedef struct NearestJob {
    Neighbour *nearest;
    _Atomic double *component_costs;
    double limit;
} NearestJob;

SIMD_DECLARE(PacketKernels, search_kernels);

#endif
