/* Clusters as the merging algorithms see them, whether a k-d tree or a matrix lies behind. */
#ifndef ENGINE_LINKAGE_FOREST_H
#define ENGINE_LINKAGE_FOREST_H

#include "engine/linkage/clusters.h"

#include <math.h>

typedef struct Neighbour {
    double cost;
    int32_t cluster;
} Neighbour;

#define NO_NEIGHBOUR ((Neighbour){INFINITY, NO_CLUSTER})

/*
 * Whether a candidate is nearer to the asker than its best so far.  The order of ties is the same
 * from both ends, and pairs off equally distant clusters, where the lowest number would send them
 * all to one.
 */
static inline bool is_nearer(int32_t asker, Neighbour candidate, Neighbour best)
{
    if (candidate.cost != best.cost)
        return candidate.cost < best.cost;
    return (uint32_t)(candidate.cluster ^ asker) < (uint32_t)(best.cluster ^ asker);
}

/* The merge of the clusters that hold two sites. */
typedef struct Join {
    int32_t kept;
    int32_t gone;
    double cost;
} Join;

typedef struct Joins {
    Join *list; /* with room for all */
    int32_t count;
} Joins;

typedef struct Forest Forest;

struct Forest {
    Host *host;
    int32_t count; /* of clusters at the start, numbered from 0 */
    Joins *joins;

    /* Set nearest[c] for each cluster c among the askers, whose order may change. */
    void (*find_nearest)(Forest *forest, int32_t *askers, int32_t count, Neighbour *nearest);

    /* Merge two clusters, add their Join, and return the one whose number is kept. */
    int32_t (*merge)(Forest *forest, int32_t a, int32_t b, double cost);

    /* Whether a cluster must take no further part.  May be NULL. */
    bool (*is_frozen)(const Forest *forest, int32_t cluster);

    /*
     * So many clusters, spread evenly, get a head start, to show how far the merging will get.  The
     * report has the cluster that each has ended in, or NO_CLUSTER if it may yet merge.  May be 0.
     */
    int32_t scouts;
    void (*report_scouts)(Forest *forest, const int32_t *clusters);
};

/*
 * For methods that cannot invert: merge clusters that are each other's nearest, until so many
 * remain or all the rest wait for a frozen one.  Joins come out of order.
 */
void merge_reciprocal_pairs(Forest *forest, int32_t remaining);

/* For any method: merge the closest two clusters, until one remains. */
void merge_closest_pairs(Forest *forest);

#endif
