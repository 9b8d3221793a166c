/*
 * The budget of a search is counted, not timed, so that a model is the same on any machine.
 *
 * The unit is one term of a distance: one column of one row against one centre.  The counts are
 * those of the plain algorithms, whatever the bounds and kernels then save.  A change here changes
 * models, so a quicker kernel is no reason for one.
 */
#ifndef ENGINE_KMEANS_WORK_H
#define ENGINE_KMEANS_WORK_H

#include "engine/data/point_view.h"

/* A term in float8, outside the float32 filter, counts as so many. */
#define FLOAT8_TERM 8

/* Each row meets k centres, and is read and summed.  Keeping the nearest adds three terms. */
static inline double pass_work(const PointView *view, int k)
{
    return (double)view->count * (k + 2) * (space_columns(view->space) + 3);
}

/* A pass, and some 24 operations on each entry of a centre, which matter with many levels. */
static inline double iteration_work(const PointView *view, int k)
{
    return pass_work(view, k) + FLOAT8_TERM * 24.0 * k * space_centre_width(view->space);
}

/* Each pair of centres is measured, and its cost adds 64 terms. */
static inline double merge_work(const PointView *view, int k)
{
    return FLOAT8_TERM * (double)k * k / 2 * (space_centre_width(view->space) + 64);
}

#endif
