/* Small weighted samples that stand for many points. */
#ifndef ENGINE_SAMPLING_SAMPLE_H
#define ENGINE_SAMPLING_SAMPLE_H

#include "engine/data/point_view.h"
#include "engine/runtime/random.h"

#include <float.h>
#include <math.h>

/* A row's importance is its weight times (its cost + floor); or with costs NULL, its weight. */
typedef struct Sensitivity {
    const double *costs;
    double floor;
} Sensitivity;

/*
 * At most size + 1 placed rows, drawn in proportion to their importance and weighted to stand for
 * the view; or all of its rows, if they are no more than size.  Equal rows become one.  Release it
 * with view_free, before the view's rows.
 */
PointView sample_view(Host *host, const PointView *view, int64_t size, Sensitivity sensitivity,
                      Random *random);
double sample_memory(const Space *space, int64_t size);

double sample_weight(const PointView *sample);

typedef struct Strides {
    double length;   /* in importance */
    double first;    /* as a share of that */
    bool may_repeat; /* or else a row that is longer than a stride is drawn just once */
} Strides;

/* Write the indices of the rows that the strides land on, up to most.  Returns how many. */
int64_t draw_systematically(Host *host, const double *weights, Sensitivity sensitivity,
                            int64_t count, Strides strides, int64_t most, int32_t *indices);

/*
 * The search's draws are races: each row runs for an exponential time over its importance, and the
 * first to finish is drawn (Efraimidis and Spirakis, "Weighted random sampling with a reservoir",
 * 2006). A row's time depends on its key and not on its place.  So a table in which a few rows have
 * changed gets nearly the same draws, and among tied optima the search then finds the same one.
 */
static inline double row_random(const PointView *view, int64_t row, uint64_t salt)
{
    const uint64_t key = view->keys != NULL ? view->keys[row] : scramble((uint64_t)row + 1);

    return ((double)(int64_t)((key * (salt | 1)) >> 11) + 0.5) * 0x1p-53;
}

/* A row's time, or else some value that is no less than to_beat. */
static inline double race_time(double uniform, double importance, double to_beat)
{
    /* The exponential time is above the uniform number, which mostly spares the logarithm. */
    return importance > 0 && uniform < to_beat * importance
               ? fmin(-log1p(-uniform) / importance, DBL_MAX)
               : INFINITY;
}

#endif
