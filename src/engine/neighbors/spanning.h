/* The minimum spanning tree of some points. */
#ifndef ENGINE_NEIGHBORS_SPANNING_H
#define ENGINE_NEIGHBORS_SPANNING_H

#include "engine/neighbors/k_nearest.h"

typedef struct Edge {
    double cost;
    int32_t from;
    int32_t to;
} Edge;

/*
 * Writes an edge for each point of the search but one, in an order that depends on the points
 * alone.  It is quickest if the tree is in order.
 *
 * Given the neighbourhoods of all points, no edge costs less than the radius at either end.  That
 * is the mutual reachability distance of HDBSCAN.
 */
void spanning_tree(Host *host, NeighbourSearch *search, const Neighbourhoods *neighbourhoods,
                   Edge *edges);

#endif
