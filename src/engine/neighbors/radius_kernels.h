/* What radius.c shares with radius_kernels.c.  In each of these searches, a packet is a leaf. */
#ifndef ENGINE_NEIGHBORS_RADIUS_KERNELS_H
#define ENGINE_NEIGHBORS_RADIUS_KERNELS_H

#include "engine/neighbors/packet.h"
#include "engine/neighbors/quorum.h"

_Static_assert(PACKET_LANES == LEAF_SLOTS, "a packet is a leaf");

typedef struct RadiusJob {
    double radius;

    /* For counting. */
    Quorum quorum;
    uint64_t *reached;           /* per leaf */
    const int64_t *node_weights; /* none above the quorum; NULL unless nodes are counted whole */

    /* For joining. */
    _Atomic int32_t *parents;   /* a union-find that all threads share */
    _Atomic int32_t *node_sets; /* per node: a point in the set of all its points, or NO_POINT */
} RadiusJob;

typedef struct RadiusKernels {
    PacketKernels count;
    PacketKernels join_within_leaves; /* sets the leaves' components, and parents to match */
    PacketKernels join_across_leaves;
} RadiusKernels;

SIMD_DECLARE(RadiusKernels, radius_kernels);

#endif
