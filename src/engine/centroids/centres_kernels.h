#ifndef ENGINE_CENTROIDS_CENTRES_KERNELS_H
#define ENGINE_CENTROIDS_CENTRES_KERNELS_H

#include "engine/centroids/centres.h"
#include "engine/runtime/simd.h"

/* Each lane of a vector follows one centre.  Spare lanes lie infinitely far away. */
struct Centres {
    int k;
    int stride;
    int numbers;
    int categories;
    const int *level_start;
    const double *mismatch;
    double *coordinates; /* [numbers][stride] */
    double *level_costs; /* [levels][stride]: what a row at that level adds to its distance */
    double *by_centre;   /* [k][numbers]: the coordinates again */
};

typedef struct CentresKernels {
    int (*nearest)(const Centres *centres, const double *position, double *squared_distance);
    void (*distances)(const Centres *centres, const double *position, double *squared_distances);
    void (*try_out)(const Centres *centres, const Trial *trial, double *costs, double *totals);
    void (*own_distances)(const Centres *centres, const double *const *positions,
                          const int32_t *labels, int count, double *squared_distances);
} CentresKernels;

SIMD_DECLARE(CentresKernels, centres_kernels);

#endif
