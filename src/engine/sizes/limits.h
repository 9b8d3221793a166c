/* k-means with limits on the sizes of the clusters: a stage that follows the free fit. */
#ifndef ENGINE_SIZES_LIMITS_H
#define ENGINE_SIZES_LIMITS_H

#include "engine/kmeans/fit.h"

/*
 * They must be possible: k times the least is at most the total, k times the most is at least the
 * total, and there are k points or more.
 *
 * A limit on rows is met exactly.  Weights then place the centres, but every row counts alike in
 * the assignment, for no price could tell a new row's cluster otherwise.  A limit on weight may be
 * missed by about the weight of a row.
 */
typedef struct SizeLimits {
    bool by_weight; /* these are then weights, and otherwise whole rows */
    double least;
    double most;
} SizeLimits;

/* The most by which a cluster is outside the limits; 0 if none is, but for rounding. */
double limits_excess(SizeLimits limits, const Tally *tally);

/*
 * Replace a free fit of the points, which needs no labels, by one with the settings' k clusters
 * within the limits.  It has prices, and its labels are the cheapest for its centres.  Equal rows
 * have their labels in rising order.  Given a start, it only iterates from the free fit.
 */
void limit_fit(Host *host, const Points *points, const KmeansSettings *settings, SizeLimits limits,
               KmeansFit *fit);

/*
 * The cheapest labels within the limits, for centres that stay.  The prices are a guess, and then
 * the answer.  A tied row keeps its incumbent label, which is -1 if it has none.
 */
int32_t *limit_labels(Host *host, const Points *points, int k, const double *centres,
                      SizeLimits limits, const int32_t *incumbents, double *prices);

/* The end of the run of points that equal the first, in weight too. */
int64_t end_of_equals(Host *host, const Points *points, int64_t first);

#endif
