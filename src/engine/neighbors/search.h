/* Exact nearest neighbours from a k-d tree, for many queries at a time. */
#ifndef ENGINE_NEIGHBORS_SEARCH_H
#define ENGINE_NEIGHBORS_SEARCH_H

#include "engine/neighbors/kdtree.h"

typedef struct Neighbour {
    double cost;
    int32_t point;
} Neighbour;

#define NO_NEIGHBOUR ((Neighbour){INFINITY, NO_POINT})

/*
 * Whether a candidate is nearer to the query than its best so far.  A tie goes to the lower XOR of
 * the two numbers.  That is the same from both ends, and splits many equally distant points into
 * mutual pairs, where "the lowest number wins" would point them all at one.
 */
static inline bool is_nearer(int32_t query, Neighbour candidate, Neighbour best)
{
    if (candidate.cost != best.cost)
        return candidate.cost < best.cost;
    return (uint32_t)(candidate.point ^ query) < (uint32_t)(best.point ^ query);
}

typedef struct NeighbourSearch {
    KdTree tree;              /* which the caller may change between searches */
    struct Packet *packets;   /* per thread */
    uint64_t *marks;          /* per leaf, for sorting queries: all 0 between calls */
    double query_nanoseconds; /* in the last call; it only decides whether threads start */
} NeighbourSearch;

NeighbourSearch search_create(Host *host, const UniquePoints *points, KdCost cost);
void search_free(Host *host, NeighbourSearch *search);

/*
 * Set nearest[q], for each query q, to the nearest other point.  The queries are
 * either all in the tree or all rows of weight 0, and their order may change.
 *
 * component_costs is NULL, or serves a caller that has set components and wants only the nearest
 * point outside each: it holds the least cost known for each, and the search lowers it.  A query
 * that cannot match that cost may give up, with NO_POINT and a cost that its nearest is known to
 * exceed.
 */
void search_nearest(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                    Neighbour *nearest, _Atomic double *component_costs);

/* The same, but a query with no point at the limit's cost or less gets NO_POINT. */
void search_nearest_within(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                           double limit, Neighbour *nearest);

#endif
