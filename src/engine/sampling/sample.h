/* Small weighted samples that stand for many points. */
#ifndef ENGINE_SAMPLING_SAMPLE_H
#define ENGINE_SAMPLING_SAMPLE_H

#include "engine/data/point_view.h"
#include "engine/runtime/random.h"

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
 * For one draw: the index at which the running total of weights[i] * values[i * step] passes the
 * target, which is left holding what lies within that item.  The weights may be NULL.  Rounding
 * never makes it pick an item of 0, unless all are.
 */
static inline int64_t find_in_running_total(const double *weights, const double *values,
                                            size_t step, int64_t count, double *target)
{
    double left = *target;
    double within = left;
    int64_t found = 0;

    for (int64_t i = 0; i < count && left >= 0; i++) {
        const double item = (weights != NULL ? weights[i] : 1) * values[i * step];

        if (item > 0) {
            found = i;
            within = left;
        }
        left -= item;
    }
    *target = within;
    return found;
}

#endif
