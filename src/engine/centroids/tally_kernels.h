/* The inner loop of tally_points.c. */
#ifndef ENGINE_CENTROIDS_TALLY_KERNELS_H
#define ENGINE_CENTROIDS_TALLY_KERNELS_H

#include "engine/centroids/tally.h"
#include "engine/runtime/simd.h"

/* Per number: the weighted sums of x - shift and of its square. */
typedef struct ShiftedSums {
    double *shifts;
    double *sums;
    double *squares;
} ShiftedSums;

/* The running statistics of some rows of one cluster. */
typedef struct PartialTally {
    ClusterTotals totals;
    double *weights; /* per number, of the rows that have it */
    ShiftedSums values;
    ShiftedSums positions;
    double *level_weights;
} PartialTally;

typedef struct TallyKernels {
    /* Add a batch's numbers and squared distances, leaving the shifts as they are. */
    void (*add)(PartialTally *partial, Walk *walk, const double *weights, const double *distances);

    /* Add the partial's numbers to a cluster's moments.  It uses up the partial's sums. */
    void (*settle)(PartialTally *partial, int numbers, Moments *moments);
} TallyKernels;

SIMD_DECLARE(TallyKernels, tally_kernels);

#endif
