/*
 * Clusters of sites, and the exact cost of joining two.  A cluster has the number of one of its
 * sites.
 *
 * A cost rises with the height that the merge would have:
 *
 *   single, complete    the least or greatest gap between members
 *   average, weighted   the mean gap, or under euclidean the mean of its root
 *   centroid, median    the gap between the centres
 *   ward                that gap over the sum of the two clusters' lightness
 *
 * Each cluster has a place, and the gap between two places puts a floor under the cost.  For the
 * methods that use members the place is their mean, and the floor is Jensen's inequality.
 */
#ifndef ENGINE_LINKAGE_CLUSTERS_H
#define ENGINE_LINKAGE_CLUSTERS_H

#include "engine/data/unique_points.h"
#include "engine/linkage/method.h"

#define NO_CLUSTER (-1)

typedef struct Member {
    int32_t next; /* in its cluster, or NO_CLUSTER */
    int32_t size; /* of the cluster that it heads */
    double part;  /* in its cluster's mean */
} Member;

typedef struct Clusters {
    const UniquePoints *unique;
    Method method;
    bool cost_is_root;  /* of a gap */
    double *places;     /* the sites' own, which merges overwrite, unless the method uses members */
    double *weights;    /* the sites' own; 0 once merged away */
    double weight_unit; /* what Ward counts as 1: a power of 4, below 1 only if all weights are */
    Member *members;    /* for the methods that use members */
    MixEntry **mixes;   /* for the methods that use centres, if there are categories */
    MixEntry *entries;
    int32_t *tags; /* [cluster or guest][crowded category]: NO_TAG unless its rows all have one */
} Clusters;

/* A cluster per site.  Merging them uses the sites up. */
Clusters clusters_of_sites(Host *host, const UniquePoints *unique, Method method);
void clusters_free(Host *host, Clusters *clusters);

/* Safe in a task.  It may stop early, with a lower cost, once that is above the limit. */
double clusters_cost(const Clusters *clusters, int32_t a, int32_t b, double limit);

void clusters_merge(Clusters *clusters, int32_t kept, int32_t gone);

/* The height of a merge of this cost. */
double clusters_height(const Clusters *clusters, double cost);

static inline double *cluster_place(const Clusters *clusters, int32_t cluster)
{
    return clusters->places + (size_t)cluster * clusters->unique->width;
}

static inline int32_t *cluster_tags(const Clusters *clusters, int32_t cluster)
{
    return clusters->tags + (size_t)cluster * clusters->unique->categories.crowded_count;
}

/* Two places' gap is at most their cost (or its square) times the sum of their lightness. */
static inline double cluster_lightness(const Clusters *clusters, int32_t cluster)
{
    return clusters->method == METHOD_WARD ? clusters->weight_unit / clusters->weights[cluster] / 2
                                           : 0.5;
}

#endif
