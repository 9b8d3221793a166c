/*
 * The steps of agglomerative clustering, and what passes between them.
 *
 * An algorithm decides which clusters merge next: nn_chain.c or generic.c.  It sees the clusters
 * only through an Agglomeration, behind which lies a k-d tree (spatial.c) or a matrix (matrix.c).
 * Each merge is recorded as an Edge, from a point of the cluster that goes to a point of the one
 * that is kept.  assemble.c turns those edges into a dendrogram.
 */
#ifndef ENGINE_LINKAGE_AGGLOMERATION_H
#define ENGINE_LINKAGE_AGGLOMERATION_H

#include "engine/linkage/dendrogram.h"
#include "engine/linkage/method.h"
#include "engine/neighbors/search.h"
#include "engine/neighbors/spanning.h"

typedef struct Agglomeration Agglomeration;

struct Agglomeration {
    Host *host;
    int32_t count;   /* of clusters at the start, numbered from 0 */
    Edge *next_edge; /* where merge records the next one */

    /* Set nearest[c] for each cluster c among the queries, whose order may change. */
    void (*find_nearest)(Agglomeration *self, int32_t *queries, int32_t count, Neighbour *nearest);

    /* Merge two clusters, and return the one whose number is kept. */
    int32_t (*merge)(Agglomeration *self, int32_t a, int32_t b, double cost);

    /* Whether a cluster is too large to merge any further here.  May be NULL. */
    bool (*is_frozen)(const Agglomeration *self, int32_t cluster);
};

/*
 * For methods that cannot invert: merge clusters that are each other's nearest, until so many
 * remain or every chain ends at a frozen cluster.  The edges are not in order of cost.
 */
void merge_by_nn_chains(Agglomeration *clusters, int32_t remaining);

/* For any method: merge the closest two clusters, until one remains. */
void merge_closest_pairs(Agglomeration *clusters);

/*
 * The dendrogram of so many leaves, from edges whose costs are heights.  It frees the edges.  At
 * each merge, the side with the lowest point is drawn first: by the points' rows, column by column,
 * or by their numbers if points is NULL.
 */
Dendrogram assemble_dendrogram(Host *host, Edge *edges, int32_t leaves, Method method,
                               const UniquePoints *points);

/*
 * The same for a spanning tree, but only as much of its top as a cut into k clusters needs.  Writes
 * the leaf that each point lies in.
 */
Dendrogram assemble_top(Host *host, Edge *edges, const UniquePoints *points, int k,
                        int32_t *leaf_of);

#endif
