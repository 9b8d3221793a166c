/* The steps of ASSIGN_ELKAN that work on one row.  Distances are in the filter's unit. */
#ifndef ENGINE_CENTROIDS_ELKAN_KERNELS_H
#define ENGINE_CENTROIDS_ELKAN_KERNELS_H

#include "engine/centroids/filter.h"

typedef struct OpenRow {
    const double *position;
    const double *next; /* a position to fetch meanwhile */
    float *room;        /* for padded_numbers floats */
    float *lower;       /* its bound for each centre */
    float upper;        /* coming out, of the distance to the nearest */
    int label;          /* going in, any centre */
} OpenRow;

typedef struct ElkanKernels {
    /* Take the drifts from count bounds, a multiple of 16.  Returns how many end within upper. */
    int (*loosen)(float *lower, const float *drifts, int count, float upper);

    /* Measure each centre that the bounds leave open.  Returns whether the label is beyond doubt.
     */
    bool (*measure_open)(const Filter *filter, OpenRow *row);
} ElkanKernels;

SIMD_DECLARE(ElkanKernels, elkan_kernels);

#endif
