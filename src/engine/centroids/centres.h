/*
 * Exact float8 distances to a set of centres: the one routine that decides every label.
 *
 * Terms are added in the order of the columns, so the vector width cannot change a result.
 */
#ifndef ENGINE_CENTROIDS_CENTRES_H
#define ENGINE_CENTROIDS_CENTRES_H

#include "engine/data/space.h"
#include "engine/runtime/host.h"
#include "engine/runtime/simd.h"

/* Each lane of a vector follows one centre.  Spare lanes lie infinitely far away. */
typedef struct Centres {
    int k;
    int stride; /* centres_stride(k) */
    int numbers;
    int categories;
    const int *level_start;
    const double *mismatch;
    double *coordinates; /* [numbers][stride] */
    double *level_costs; /* [levels][stride]: what a row at that level adds to its distance */
    double *by_centre;   /* [k][numbers]: the coordinates again */
} Centres;

/* The lanes that k centres take. */
static inline int centres_stride(int k)
{
    return (k + 7) / 8 * 8;
}

/* Copy k centres, which lie one after another, into that layout.  It is one block of the host's. */
Centres *centres_prepare(Host *host, const Space *space, int k, const double *centres);
void centres_free(Host *host, Centres *centres);

/* The same in two steps, for centres that change: room for so many, then k of them. */
Centres *centres_create(Host *host, const Space *space, int capacity);
void centres_load(Host *host, Centres *centres, int k, const double *values);
double centres_memory(const Space *space, int capacity);

/* The rest is safe in a task. */

/* Change one of the k centres. */
void centres_replace(Centres *centres, int index, const double *centre);

#define MAX_TRIALS 8

/* Rows on which k-means++ tries out up to MAX_TRIALS centres. */
typedef struct Trials {
    const double *const *positions;
    const double *weights;
    int count;
    int chosen; /* which of a row's costs from the last trials is its cost now; or -1 */
} Trials;

typedef struct CentresKernels {
    int (*nearest)(const Centres *centres, const double *position, double *squared_distance);
    void (*distances)(const Centres *centres, const double *position, double *squared_distances);
    void (*own_distances)(const Centres *centres, const double *const *positions,
                          const int32_t *labels, int count, double *squared_distances);

    /* Update each row's cost given each centre, in [count][MAX_TRIALS], and write their totals. */
    void (*try_centres)(const Centres *centres, Trials trials, double *costs, double *totals);
} CentresKernels;

SIMD_DECLARE(CentresKernels, centres_kernels);

/* (centres, position, &squared_distance): the nearest centre, from 0, with ties to the lower. */
#define centres_nearest SIMD_PICK(centres_kernels)->nearest

/* (centres, position, squared_distances): the squared distance to each of the k centres. */
#define centres_distances SIMD_PICK(centres_kernels)->distances

/*
 * The squared distance from each of count positions to the centre that its label names.  The terms
 * are added in another fixed order, so the last bit may differ from centres_nearest's.
 */
#define centres_own_distances SIMD_PICK(centres_kernels)->own_distances

/* Adding squares in another order moves their sum by far less than this share. */
#define NEAR_TIE 1e-10

/* The squared distance between two centres. */
double centre_sqdist(const Space *space, const double *a, const double *b);

/* Under cosine, rows whose mean is shorter than this cancel out, and their centre stays put. */
#define SHORTEST_SQUARED_MEAN 1e-24

/* Under cosine, give a centre length 1. */
void centre_normalise(const Space *space, double *centre);

/* Put a centre on a position, at distance 0.  A feature that the position lacks stays put. */
void centre_move_onto(const Space *space, double *centre, const double *position);

/* Set the shares of each category from the weights of its levels, unless they total under least. */
void centre_set_shares(const Space *space, double *centre, const double *level_weights,
                       double least);

#endif
