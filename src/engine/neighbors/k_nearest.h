/* The nearest points to each query, as many as make a quorum together with it. */
#ifndef ENGINE_NEIGHBORS_K_NEAREST_H
#define ENGINE_NEIGHBORS_K_NEAREST_H

#include "engine/neighbors/quorum.h"
#include "engine/neighbors/search.h"

typedef struct Neighbourhoods {
    /*
     * Per query: the least dissimilarity within which it has the quorum.  Zeros follow, up to a
     * whole number of leaves.
     */
    double *radii;
    int32_t *members; /* [query][listed]: a few of its nearest, in any order, then NO_POINT */
    int listed;
} Neighbourhoods;

/*
 * The tree must be in order, with the zeroed KdCost, and the quorum reachable.  The queries are
 * points of the tree, or NULL for all from 0 on.  Memory is linear for any quorum.
 */
Neighbourhoods k_nearest(Host *host, NeighbourSearch *search, const Quorum *quorum,
                         const int32_t *queries, int32_t count, int most_listed);
void neighbourhoods_free(Host *host, Neighbourhoods *neighbourhoods);

#endif
