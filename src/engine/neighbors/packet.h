/* The state of one thread's search, which search.c shares with the kernels of each kind. */
#ifndef ENGINE_NEIGHBORS_PACKET_H
#define ENGINE_NEIGHBORS_PACKET_H

#include "engine/neighbors/search.h"
#include "engine/runtime/simd.h"

/* One bit of a uint64_t for each. */
#define PACKET_LANES 64

/* A node to visit, and a bit for each lane that may want something of it. */
typedef struct Visit {
    uint64_t lanes;
    int32_t node;
} Visit;

/* Queries that walk the tree together, each in its own lane. */
typedef struct Packet {
    /* The highest cost of interest, as KdCost's rule has it, rounded up. */
    _Alignas(64) double bounds[PACKET_LANES];
    double inverse_weights[PACKET_LANES];
    int32_t queries[PACKET_LANES];
    int32_t own_leaves[PACKET_LANES];

    /* Each kind of search uses some of these. */
    Neighbour best[PACKET_LANES];
    int32_t components[PACKET_LANES];
    int32_t found[PACKET_LANES];     /* points */
    int64_t shortfall[PACKET_LANES]; /* of their weight from a Quorum */

    float estimates[PACKET_LANES][LEAF_SLOTS]; /* dissimilarities, to the current leaf */
    double *coordinates;                       /* [vector of lanes][width][lane] */
    float *offsets; /* the same, from the middle of the current leaf, in float32 units */
    Visit stack[KD_MAX_DEPTH];
    int depth;
    int index;          /* among the search's packets */
    int32_t first;      /* the place of its first query among the run's */
    int count;          /* of queries; 0 once they are answered */
    uint64_t unstarted; /* the lanes that have yet to visit their own leaves */
    uint64_t active;    /* and those that still look for something */
    int64_t work;       /* nodes, leaves and exact costs, in this call of advance */
    double margin;      /* the factor by which bounds are rounded up */
    void *job;
} Packet;

_Static_assert(offsetof(Packet, estimates) % 64 == 0, "they are read as vectors");

/* One kind of search. */
typedef struct PacketKernels {
    /* The packet has its queries. */
    void (*begin)(const KdTree *tree, Packet *packet);

    /* Search on, for no more than a few milliseconds.  Returns whether the answers are written. */
    bool (*advance)(const KdTree *tree, Packet *packet);
} PacketKernels;

typedef struct PacketRun {
    const PacketKernels *kernels;
    void *job;
    const int32_t *queries; /* NULL for the points from 0 on */
    int32_t count;
    int lanes; /* per packet */
} PacketRun;

void search_run(Host *host, NeighbourSearch *search, PacketRun run);

#endif
