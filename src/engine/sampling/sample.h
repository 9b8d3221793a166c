/* Small clouds that stand for a large one. */
#ifndef ENGINE_SAMPLING_SAMPLE_H
#define ENGINE_SAMPLING_SAMPLE_H

#include "engine/data/point_view.h"
#include "engine/runtime/random.h"

/* A row counts for its cost plus the floor; or, with no costs, for 1. */
typedef struct Interest {
    const double *costs;
    double floor;
} Interest;

/*
 * At most size + 1 placed rows, weighted to stand for the view; all of its rows if they are no
 * more than size.  Equal rows become one.  A row's chance is in proportion to its weight, times its
 * interest.  Release it with view_free, before the view's rows.
 */
PointView sample_view(Host *host, const PointView *view, int64_t size, Interest interest,
                      Random *random);

double sample_weight(const PointView *sample);

/* The bytes that sample_view takes. */
double sample_memory(const Space *space, int64_t size);

/*
 * A centre in the thick of the view, whatever its outliers: the medians of a few rows, and equal
 * shares.  If reach is not NULL, it gets how far those rows typically lie from there, or 0.
 */
double *view_middle(Host *host, const PointView *view, double *reach);

/* The bytes that view_middle takes. */
double middle_memory(const Space *space);

#endif
