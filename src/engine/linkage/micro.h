/* Gathering rows into many small k-means clusters, quickly and roughly. */
#ifndef ENGINE_LINKAGE_MICRO_H
#define ENGINE_LINKAGE_MICRO_H

#include "engine/linkage/linkage.h"

typedef struct MicroClusters {
    int count;       /* none is empty */
    double *means;   /* [count][centre width] */
    double *weights; /* of each one's rows */
    int32_t *groups; /* per row, as in a Hierarchy */
} MicroClusters;

/* At most so many.  The rows and the points are as for link_points. */
MicroClusters micro_clusters_of(Host *host, const Rows *rows, const Points *points, int most,
                                uint64_t seed);

#endif
