/* Exact nearest clusters, from a k-d tree, for many askers at a time. */
#ifndef ENGINE_NEIGHBORS_SEARCH_H
#define ENGINE_NEIGHBORS_SEARCH_H

#include "engine/neighbors/search_kernels.h"

typedef struct Search {
    KdTree tree;
    Packet *packets;   /* per thread */
    uint64_t *marks;   /* per leaf, for sorting askers: all 0 between calls */
    double asker_time; /* a running guess, in nanoseconds */
} Search;

Search search_create(Host *host, const Clusters *clusters);
void search_free(Host *host, Search *search);

/*
 * Set nearest[c], for each asker c, to its nearest cluster of another group.  The askers are either
 * all clusters or all guests, and their order may change.
 *
 * ceilings is NULL, or holds a cost per group that falls to the least found for it.  An asker may
 * then give up, with NO_CLUSTER and a cost that its nearest is known to exceed.
 */
void search_nearest(Host *host, Search *search, int32_t *askers, int32_t count, Neighbour *nearest,
                    _Atomic double *ceilings);

#endif
