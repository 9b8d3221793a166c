/*
 * A sample of the distinct rows of a stream, which does not depend on their order.
 *
 * A row's key is a uniform number made from its hash, over its importance, and the sample is the
 * rows whose key is below a threshold (Duffield, Lund and Thorup, "Priority sampling for
 * estimation of arbitrary subset sums", 2007).  The
 * threshold falls, along a fixed ladder, just as far as it must for them to fit.  So samples of
 * separate streams merge into the sample of them all.
 */
#ifndef ENGINE_SAMPLING_RESERVOIR_H
#define ENGINE_SAMPLING_RESERVOIR_H

#include "engine/runtime/host.h"

#include <float.h>

typedef struct Draw {
    uint64_t hash; /* of the row and its weight: equal hashes are copies of one row */
    double importance;
    double weight;
    double copies;
} Draw;

typedef struct Reservoir {
    int width;
    int capacity;
    int count;
    double threshold; /* infinite while it holds every row */
    Draw *draws;
    double *rows;
    int32_t *table; /* open addressing, from a hash to its index + 1 */
} Reservoir;

Reservoir reservoir_create(Host *host, int width, int capacity, double threshold);
void reservoir_free(Host *host, Reservoir *reservoir);

/* The bytes for each row of its capacity. */
static inline double reservoir_row_bytes(int width)
{
    return (double)(sizeof(Draw) + width * sizeof(double) + 2 * sizeof(int32_t));
}

/* A row is in the sample if this is below the threshold. */
static inline double reservoir_key(const Draw *draw)
{
    const double key = (double)(int64_t)((draw->hash >> 11) + 1) * 0x1p-53 / draw->importance;

    return key < DBL_MAX ? key : DBL_MAX;
}

void reservoir_offer(Reservoir *reservoir, Draw draw, const double *row);

/* Drop the rows that this threshold leaves out, if it is the lower. */
void reservoir_lower(Reservoir *reservoir, double threshold);

/* The draw with this hash, or NULL. */
Draw *reservoir_find(const Reservoir *reservoir, uint64_t hash);

/* The chance that such a row was drawn. */
double reservoir_chance(const Reservoir *reservoir, const Draw *draw);

#endif
