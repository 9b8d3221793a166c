#ifndef ENGINE_NEIGHBORS_SPANNING_H
#define ENGINE_NEIGHBORS_SPANNING_H

#include "engine/linkage/forest.h"

/* Single linkage: add the edges of the sites' minimum spanning tree, in no useful order. */
void span_sites(Host *host, const Clusters *clusters, Joins *joins);

#endif
