/* The state of one thread's search, which search.c shares with search_kernels.c. */
#ifndef ENGINE_NEIGHBORS_SEARCH_KERNELS_H
#define ENGINE_NEIGHBORS_SEARCH_KERNELS_H

#include "engine/neighbors/search.h"
#include "engine/runtime/simd.h"

/* One bit of a uint64_t for each. */
#define PACKET_LANES 64

/* A node to visit, and a bit for each lane whose nearest may lie in it. */
typedef struct Visit {
    uint64_t lanes;
    int32_t node;
} Visit;

/* Queries that walk the tree together, each in its own lane. */
typedef struct Packet {
    _Alignas(
        64) double bounds[PACKET_LANES]; /* the best cost as KdCost's rule has it, rounded up */
    double inverse_weights[PACKET_LANES];
    Neighbour best[PACKET_LANES];
    int32_t queries[PACKET_LANES];
    int32_t components[PACKET_LANES];
    int32_t own_leaves[PACKET_LANES];
    _Alignas(
        64) float estimates[PACKET_LANES][LEAF_SLOTS]; /* dissimilarities, to the current leaf */
    double *coordinates;                               /* [vector of lanes][width][lane] */
    float *offsets; /* the same, from the middle of the current leaf, in float32 units */
    Visit stack[KD_MAX_DEPTH];
    int depth;
    int count;     /* of queries; 0 once they are answered */
    int started;   /* the lanes that have searched their own leaves */
    int64_t work;  /* nodes, leaves and exact costs, in this call of advance */
    double margin; /* the factor by which bounds are rounded up */

    /* As for search_nearest. */
    Neighbour *nearest;
    _Atomic double *component_costs;
} Packet;

typedef struct SearchKernels {
    void (*begin)(const KdTree *tree, Packet *packet, const int32_t *queries, int count);

    /* Search on, for no more than a few milliseconds. */
    void (*advance)(const KdTree *tree, Packet *packet);
} SearchKernels;

SIMD_DECLARE(SearchKernels, search_kernels);

#endif
