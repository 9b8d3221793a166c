/*
 * Clusters of unique points, and the exact cost of merging two, worked out with no matrix.  A
 * cluster has the number of one of its points.  A cost rises with the height of the merge:
 *
 *   complete            the greatest dissimilarity between members
 *   average, weighted   the mean dissimilarity, or under euclidean the mean of its root
 *   centroid, median    the squared distance between the centres
 *   ward                that over the sum of the two clusters' inverse weights, 1 / 2w each
 *
 * A k-d tree can search clusters by their centres, because the distance between two centres is a
 * lower bound on the cost.  For the first three methods, that is Jensen's inequality.
 */
#ifndef ENGINE_LINKAGE_CLUSTERS_H
#define ENGINE_LINKAGE_CLUSTERS_H

#include "engine/linkage/agglomeration.h"

/* A point as a member of a cluster.  The list starts at the point whose number the cluster has. */
typedef struct ClusterMember {
    int32_t next; /* or NO_POINT */
    int32_t size; /* of the cluster, at the start of its list */
    double part;  /* in its cluster's mean */
} ClusterMember;

/* One centre's level shares, laid out for a quick product with any other: see clusters.c. */
typedef struct DenseCentre {
    int32_t cluster;  /* or NO_POINT */
    int32_t length;   /* of its list */
    double norm;      /* its product with itself */
    double *products; /* per level: the centre's product with a row of that level */
    double *norms;    /* per level: such a row's product with itself */
} DenseCentre;

typedef struct Clusters {
    Method method;
    bool cost_is_root;          /* of a dissimilarity */
    const UniquePoints *points; /* only a method that uses members leaves their coordinates alone */
    UniquePoints
        centres; /* per cluster: coordinates, tags, and a weight that is 0 once it is gone */
    ClusterMember *members; /* for the methods that use members */

    double *inverse_weights; /* for Ward */
    double weight_unit; /* what Ward counts as 1: a power of 4, below 1 only if all weights are */

    /* For the methods that use centres, if there are categories. */
    LevelShare **shares; /* per cluster */
    LevelShare *share_items;
    DenseCentre longest;
} Clusters;

/* A cluster per point.  Merging overwrites the points' arrays.  Not for single linkage. */
Clusters clusters_of_points(Host *host, const UniquePoints *points, Method method);
void clusters_free(Host *host, Clusters *clusters);

/* The cost of a merge, as a k-d tree of the centres needs it. */
KdCost clusters_cost(const Clusters *clusters);

void clusters_merge(Clusters *clusters, int32_t kept, int32_t gone);

/* The height of a merge of this cost. */
double clusters_height(const Clusters *clusters, double cost);

/*
 * Merge until so many clusters remain, by searching a k-d tree (spatial.c).  A method that uses
 * members may stop short of that.  Returns how many edges it wrote.
 */
int32_t merge_in_space(Host *host, Clusters *clusters, int32_t remaining, Edge *edges);

#endif
