/* Whether clusters come back when k-means is fitted to other draws of the rows. */
#ifndef ENGINE_VALIDITY_STABILITY_H
#define ENGINE_VALIDITY_STABILITY_H

#include "engine/kmeans/fit.h"

/* Matching two clusterings takes the square of this in memory. */
#define MAX_STABILITY_K 200

#define DEFAULT_RESAMPLES 20

/* Hennig's thresholds for the mean Jaccard similarity. */
#define LEAST_TRUSTED 0.6
#define LEAST_STABLE 0.85

typedef enum Firmness { FIRMNESS_DISSOLVES, FIRMNESS_DOUBTFUL, FIRMNESS_STABLE } Firmness;

extern const char *const firmness_names[FIRMNESS_STABLE + 1];

/* A clustering to be judged. */
typedef struct Clustering {
    const Points *points;
    double rows; /* how many independent rows the points are worth */
    int k;
    const int32_t *labels; /* per point, from 0 */
} Clustering;

typedef struct Stability {
    double *jaccards; /* per cluster; NaN for one with no point */
    Firmness *verdicts;
    double noise_jaccard; /* of a typical cluster of rows that have none */
} Stability;

/* The result depends on nothing but the arguments.  It ends its threads. */
Stability measure_stability(Host *host, const Clustering *clustering, int resamples, uint64_t seed);

/* No less than the bytes that measure_stability takes, for so many rows. */
double stability_memory(const Host *host, const Space *space, double rows, int k);

#endif
