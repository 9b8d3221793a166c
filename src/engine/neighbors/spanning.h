/* The minimum spanning tree of some points. */
#ifndef ENGINE_NEIGHBORS_SPANNING_H
#define ENGINE_NEIGHBORS_SPANNING_H

#include "engine/neighbors/kdtree.h"

typedef struct Edge {
    double cost;
    int32_t from;
    int32_t to;
} Edge;

/* Writes its points->count - 1 edges, in an order that depends on the points alone. */
void spanning_tree(Host *host, const UniquePoints *points, KdCost cost, Edge *edges);

#endif
