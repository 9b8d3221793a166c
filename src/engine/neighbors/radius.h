/*
 * Searches within a fixed radius, which is a dissimilarity and is inclusive.  No list of neighbours
 * is kept, so the memory is the same at any radius.  The tree must be in order, with the zeroed
 * KdCost.
 */
#ifndef ENGINE_NEIGHBORS_RADIUS_H
#define ENGINE_NEIGHBORS_RADIUS_H

#include "engine/neighbors/quorum.h"
#include "engine/neighbors/search.h"

/* The points that have a quorum within the radius, themselves included: a word per leaf. */
uint64_t *radius_reach_quorum(Host *host, NeighbourSearch *search, double radius,
                              const Quorum *quorum);

/*
 * Join every two points of the tree that lie within the radius of each other.  For each point, it
 * writes the lowest point of its component, or NO_POINT if the tree does not keep it.
 */
void radius_components(Host *host, NeighbourSearch *search, double radius, int32_t *components);

#endif
