/* What k_nearest.c shares with k_nearest_kernels.c. */
#ifndef ENGINE_NEIGHBORS_K_NEAREST_KERNELS_H
#define ENGINE_NEIGHBORS_K_NEAREST_KERNELS_H

#include "engine/neighbors/k_nearest.h"
#include "engine/neighbors/packet.h"

/* A dissimilarity, and the weight of the points whose estimates are surely within it. */
typedef struct Ball {
    double radius;
    int64_t weight;
} Ball;

/* For each lane of a packet, a ball that falls short of the quorum and one that reaches it. */
typedef struct Brackets {
    Ball inner[PACKET_LANES];
    Ball outer[PACKET_LANES];
    Ball trials[PACKET_LANES][2]; /* being weighed in this walk */
    uint64_t lanes;               /* of this walk */
    int rounds_left;              /* 0 once the heaps are being filled */
    double last_radius;           /* of the packet before */
} Brackets;

typedef struct KNearestJob {
    Quorum quorum;
    Neighbourhoods result;
    int lanes;
    Neighbour *heaps;   /* [packet][lanes][quorum.enough_points] */
    Brackets *brackets; /* per packet, for the bracketed search */
} KNearestJob;

typedef struct KNearestKernels {
    PacketKernels plain;
    PacketKernels bracketed; /* it lists no members */
} KNearestKernels;

SIMD_DECLARE(KNearestKernels, k_nearest_kernels);

#endif
