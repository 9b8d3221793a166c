/* Fitting k-means for every k up to a limit, and suggesting one. */
#ifndef ENGINE_VALIDITY_SWEEP_H
#define ENGINE_VALIDITY_SWEEP_H

#include "engine/kmeans/fit.h"
#include "engine/validity/suggestion.h"

/* The time and the models' size grow with its square. */
#define MAX_SWEEP_K 200

/* Up to so many points, the sweep's silhouettes are exact. */
#define EXACT_SILHOUETTE_ROWS 5000

typedef struct Sweep {
    int count;           /* below the k asked for only if the last SSE is 0 */
    KmeansFit *fits;     /* for k = 1 to count, without labels.  The SSE never rises */
    double *silhouettes; /* the mean for each; NaN for k = 1 */
    Suggestion suggestion;
} Sweep;

/*
 * Sweep up to the settings' k, which is at most MAX_SWEEP_K.  They have no start and no observer.
 * There must be a point.  It suggests no fewer than min_k.  The result depends on nothing but the
 * arguments.
 */
Sweep kmeans_sweep(Host *host, const Points *points, const KmeansSettings *settings, int min_k);

void sweep_free(Host *host, Sweep *sweep);

/* No less than the bytes that kmeans_sweep must have, beyond the points themselves. */
double kmeans_sweep_memory(const Host *host, const Space *space, int64_t count, int max_k,
                           Effort effort);

#endif
