/*
 * The space in which distances are measured.
 *
 * A row is an array of doubles: the numbers, in the user's units, then a level code from 0 for each
 * category.  NaN is a missing value.  A row's position has the same layout, with the numbers
 * capped, logged and scaled.  A centre holds the numbers of a position, none missing, then the
 * share of each level of each category.
 *
 * The squared distance from a position to a centre is a sum over the features that the position
 * has: (x - c)^2 for a number, and mismatch / 2 * |one-hot - shares|^2 for a category.
 */
#ifndef ENGINE_DATA_SPACE_H
#define ENGINE_DATA_SPACE_H

#include "engine/runtime/prefetch.h"

#include <math.h>
#include <stdbool.h>

/* Bounds on the input, so that no sum of squares can overflow. */
#define MAX_MAGNITUDE 1e100
#define MAX_WEIGHT 1e30
#define MAX_STRETCH 1e25 /* no coordinate is beyond MAX_MAGNITUDE times this */

typedef enum Metric { METRIC_EUCLIDEAN, METRIC_COSINE, METRIC_MANHATTAN } Metric;

typedef struct Space {
    int numbers;
    int categories;
    Metric metric;          /* cosine positions have length 1, and there are no categories */
    const double *log_unit; /* per number: if above 0, x first becomes log1p(x / log_unit) */
    const double *scale;    /* per number: the multiplier; 0 for a feature with no effect */
    const double *mismatch; /* per category: what two different levels add */
    const int *level_start; /* per category and one more: where its levels begin among all */
    const double *low; /* per number: the caps, in the user's units; both NULL if none has any */
    const double *high;
} Space;

/* The logarithm of a number, in which a negative value mirrors a positive one; and its inverse. */
static inline double signed_log(double value, double unit)
{
    return unit > 0 ? copysign(log1p(fmin(fabs(value) / unit, 1e300)), value) : value;
}

static inline double signed_exp(double logged, double unit)
{
    return unit > 0 ? copysign(expm1(fabs(logged)), logged) * unit : logged;
}

/* The doubles in a row or a position. */
static inline int space_columns(const Space *space)
{
    return space->numbers + space->categories;
}

static inline int space_levels(const Space *space)
{
    return space->categories > 0 ? space->level_start[space->categories] : 0;
}

/* The doubles in a centre. */
static inline int space_centre_width(const Space *space)
{
    return space->numbers + space_levels(space);
}

#define PREFETCH_ROWS 32

/*
 * Write the positions of count rows, one after another.  Safe in a task, and quickest for some 64
 * rows at a time.
 */
void space_place(const Space *space, const double *const *rows, int count, double *positions);

/* The same, while it fetches some of the rows ahead. */
void space_place_prefetching(const Space *space, const double *const *rows, int count,
                             double *positions, Prefetch *prefetch);

/* Whether every row is its own position. */
bool space_changes_nothing(const Space *space);

/* The value of a number that lies at this coordinate.  Meaningless under cosine or a scale of 0. */
double space_unplace(const Space *space, int number, double coordinate);

/* The square of how far past their caps a row's numbers lie, were they placed without them. */
double space_squared_excess(const Space *space, const double *row);

/* Whether a row has a position: some value is present and, under cosine, is not zero. */
bool space_can_place(const Space *space, const double *row);

/* Place one row, in which a code past the last level is missing.  False if it has no position. */
bool space_place_known(const Space *space, const double *row, double *position);

#endif
