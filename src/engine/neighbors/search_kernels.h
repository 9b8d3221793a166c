#ifndef ENGINE_NEIGHBORS_SEARCH_KERNELS_H
#define ENGINE_NEIGHBORS_SEARCH_KERNELS_H

#include "engine/linkage/forest.h"
#include "engine/neighbors/kdtree.h"
#include "engine/runtime/simd.h"

#define PACKET_LANES 64

/* A node to visit, and a bit for each lane whose nearest may lie in it. */
typedef struct Visit {
    uint64_t lanes;
    int32_t node;
} Visit;

/* Askers that walk the tree together, each in its own lane. */
typedef struct Packet {
    _Alignas(64) double reach[PACKET_LANES]; /* the best cost so far as a gap, with some margin */
    double lightness[PACKET_LANES];
    Neighbour best[PACKET_LANES];
    int32_t askers[PACKET_LANES];
    int32_t groups[PACKET_LANES];
    int32_t homes[PACKET_LANES];
    _Alignas(64) float gaps[PACKET_LANES][LEAF_SEATS]; /* to the leaf in hand */
    double *places;                                    /* [vector of lanes][width][lane] */
    float *offsets; /* the same, from the middle of the leaf in hand, in float32 units */
    Visit stack[KD_MAX_DEPTH];
    int depth;
    int count;  /* of askers; 0 once they are answered */
    int seeded; /* the lanes that have searched their home leaves */
    int64_t work;
    int64_t fruitless; /* the small nodes since a box last ruled many lanes out */

    /* As for search_nearest. */
    Neighbour *nearest;
    _Atomic double *ceilings;
} Packet;

typedef struct SearchKernels {
    void (*begin)(const KdTree *tree, Packet *packet, const int32_t *askers, int count);

    /* Search on, for no more than a few milliseconds. */
    void (*advance)(const KdTree *tree, Packet *packet);
} SearchKernels;

SIMD_DECLARE(SearchKernels, search_kernels);

#endif
