/* The steps of ASSIGN_ELKAN that work on one row.  Distances are in the filter's unit. */
#ifndef ENGINE_CENTROIDS_ELKAN_KERNELS_H
#define ENGINE_CENTROIDS_ELKAN_KERNELS_H

#include "engine/centroids/filter.h"

typedef struct ElkanRow {
    const double *position;
    const double *next; /* a position to fetch meanwhile */
    float *scratch;     /* for padded_numbers floats */
    float *lower;       /* its bound for each centre */
    float upper;        /* coming out, of the distance to the nearest */
    int label;          /* going in, any centre */
} ElkanRow;

typedef struct ElkanKernels {
    /* Take the drifts from count bounds, a multiple of 16.  Returns how many end within upper. */
    int (*update_bounds)(float *lower, const float *drifts, int count, float upper);

    /* Measure each candidate.  Returns false if the label is ambiguous. */
    bool (*measure_candidates)(const Filter *filter, ElkanRow *row);
} ElkanKernels;

SIMD_DECLARE(ElkanKernels, elkan_kernels);

#endif
