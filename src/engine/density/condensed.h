/*
 * The condensed tree of HDBSCAN: the clusters of at least a given weight that come and go as the
 * edges of a spanning tree are cut, from the longest down.
 */
#ifndef ENGINE_DENSITY_CONDENSED_H
#define ENGINE_DENSITY_CONDENSED_H

#include "engine/neighbors/spanning.h"

#define NO_CLUSTER (-1)

/* A level is a distance.  A cluster lasts from its top level down to its bottom. */
typedef struct CondensedCluster {
    double top;     /* where it splits from its parent; infinite for the root */
    double bottom;  /* where it splits in turn or, if it does not, its lowest exit above 0 */
    double weight;  /* at its top */
    double density; /* the sum over its rows of their weight over the level at which they leave */
    int32_t parent; /* a later one, or NO_CLUSTER */
} CondensedCluster;

typedef struct CondensedTree {
    CondensedCluster *clusters; /* the last is the root */
    int32_t count;              /* 0 if all the points together weigh too little */
    int32_t *last_clusters;     /* per point: the last that it is in */
    double *exits;              /* and the level at which it leaves that one */
} CondensedTree;

/*
 * The edges are sorted by level.  Besides those of the spanning tree, each point that is heavy
 * enough to be a cluster has one to itself, at the level at which its rows come apart.
 */
CondensedTree condense(Host *host, const UniquePoints *points, const Edge *edges,
                       int32_t edge_count, double least_weight);
void condensed_free(Host *host, CondensedTree *tree);

#endif
