/* Linkage with no matrix: neighbours come from a k-d tree. */
#ifndef ENGINE_LINKAGE_SPATIAL_H
#define ENGINE_LINKAGE_SPATIAL_H

#include "engine/linkage/forest.h"

/*
 * Merge until so many clusters remain.  A method that uses members may stop short, since it leaves
 * large clusters alone: their costs are dear without a matrix.  It fails early if it foresees that
 * no matrix of the clusters left will fit in memory.
 */
void merge_in_space(Host *host, Clusters *clusters, int32_t remaining, Joins *joins);

/* The nearest site to each guest, in an array that has an entry per site and guest. */
Neighbour *find_guests_sites(Host *host, const UniquePoints *unique);

#endif
