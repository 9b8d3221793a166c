/*
 * Exact float8 distances to a set of centres: the one routine that decides every label.
 *
 * Terms are added in the order of the columns, so the vector width cannot change a result.
 */
#ifndef ENGINE_CENTROIDS_CENTRES_H
#define ENGINE_CENTROIDS_CENTRES_H

#include "engine/data/space.h"
#include "engine/runtime/host.h"

typedef struct Centres Centres;

/* Copy k centres, which lie one after another, into a layout that suits the kernels. */
Centres *centres_prepare(Host *host, const Space *space, int k, const double *centres);
void centres_free(Host *host, Centres *centres);

/* The same in two steps, for centres that change: room for so many, then k of them. */
Centres *centres_create(Host *host, const Space *space, int capacity);
void centres_load(Host *host, Centres *centres, int k, const double *values);

/* The bytes that room for so many centres takes. */
double centres_memory(const Space *space, int capacity);

/* The rest is safe in a task. */

/* Change one of the k centres. */
void centres_replace(Centres *centres, int index, const double *centre);

/* The nearest centre, from 0, with ties to the lower; and the squared distance to it. */
int centres_nearest(const Centres *centres, const double *position, double *squared_distance);

/* The squared distance to each of the k centres. */
void centres_distances(const Centres *centres, const double *position, double *squared_distances);

/* The lanes that k centres take. */
static inline int centres_stride(int k)
{
    return (k + 7) / 8 * 8;
}

/* What each level adds to the squared distance to each centre, in [levels][centres_stride(k)]. */
const double *centres_level_costs(const Centres *centres);

#define MAX_TRIALS 8

/* Rows on which to try out centres. */
typedef struct Trial {
    const double *const *positions;
    int count;
    const double *ceilings; /* the squared distance that each has without them */
    const double *weights;
} Trial;

/*
 * With at most MAX_TRIALS centres: write what each row's squared distance would be, given each
 * centre, in [count][MAX_TRIALS], and add it to that centre's weighted total.
 */
void centres_try(const Centres *centres, const Trial *trial, double *costs, double *totals);

/*
 * The squared distance from each of count positions to the centre that its label names.  The terms
 * are added in another fixed order, so the last bit may differ from centres_nearest's.
 */
void centres_own_distances(const Centres *centres, const double *const *positions,
                           const int32_t *labels, int count, double *squared_distances);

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
