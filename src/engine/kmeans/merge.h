/* Merging the clusters that cost least to merge, which is how a breath ends. */
#ifndef ENGINE_KMEANS_MERGE_H
#define ENGINE_KMEANS_MERGE_H

#include "engine/kmeans/lloyd.h"

#define MERGE_BYTES_PER_CLUSTER 24

/* After a lloyd_run that is not exact, merge clusters until k are left. */
void merge_clusters(Host *host, Lloyd *lloyd, int k);

#endif
