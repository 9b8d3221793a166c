/* Exact silhouettes, of one labelling or of several at once. */
#ifndef ENGINE_VALIDITY_SILHOUETTE_H
#define ENGINE_VALIDITY_SILHOUETTE_H

#include "engine/data/points.h"

typedef struct ScoredLabels {
    int32_t k;
    const int32_t *labels; /* per point, from 0 to k - 1.  Some may go unused */
    double *silhouettes;   /* per point: the result */
} ScoredLabels;

/*
 * Write each point's silhouette under each of count labellings: 0 if it is alone in its cluster,
 * and NaN if there is no other cluster.  Distances are those of linkage, and a weight above 1
 * stands for repeated rows.  With one labelling, how its clusters are numbered changes no bit.
 */
void measure_silhouettes(Host *host, const Points *points, const ScoredLabels *labellings,
                         int count);

/* No less than the bytes that it takes, for count labellings of at most k clusters each. */
double silhouette_memory(const Host *host, const Space *space, int64_t points, int count, int k);

#endif
