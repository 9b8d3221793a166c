/* Searching past local optima, on a view small enough to go over hundreds of times. */
#ifndef ENGINE_KMEANS_BREATHING_H
#define ENGINE_KMEANS_BREATHING_H

#include "engine/kmeans/lloyd.h"
#include "engine/kmeans/work.h"
#include "engine/runtime/random.h"

typedef struct Solution {
    int k;
    double sse;
    double *centres;
    int32_t *labels;
    double *costs; /* each row's squared distance to its centre */
} Solution;

typedef struct Breathing {
    Solution best; /* since the last start */
    double work;   /* done so far, as work.h counts it */

    /* The rest is for breathing.c. */
    Lloyd lloyd;
    Random random;
    double *trial_costs;
    struct PlannedSplit *splits;
} Breathing;

/* For up to max_k clusters of a placed view, which must outlive it. */
Breathing breathing_create(Host *host, const PointView *view, int max_k, uint64_t seed);
void breathing_free(Host *host, Breathing *search);
double breathing_memory(const Host *host, const Space *space, int64_t count, int max_k);

/*
 * Iterate from count centres, adding more up to k, and take the result as the best.  Here and below
 * the best has fewer than k centres only if its SSE is 0.
 */
void breathing_start(Host *host, Breathing *search, int count, const double *centres, int k);

/* The same from a fresh seeding. */
void breathing_restart(Host *host, Breathing *search, Seeding seeding, int k);

/* Give the best one more cluster.  Its SSE does not rise. */
void breathing_grow(Host *host, Breathing *search);

/* Breathe until so many breaths in a row have failed, or so much more work is done. */
void breathing_improve(Host *host, Breathing *search, int failures, double budget);

#endif
