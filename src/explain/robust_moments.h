/*
 * A cluster's mean and variance of one number, in the user's units, as a reader would expect them.
 */
#ifndef EXPLAIN_ROBUST_MOMENTS_H
#define EXPLAIN_ROBUST_MOMENTS_H

#include "engine/centroids/tally.h"
#include "features/feature_space.h"

typedef struct RobustMoments {
    double mean;
    double variance;
} RobustMoments;

/* With values past the caps counted as the caps.  With no such value they are the plain ones. */
RobustMoments capped_moments(const Moments *moments, Transform transform);

/* Of a time of day, from the moments of its cosine and, after them, its sine. */
RobustMoments circular_moments(const Moments *clock);

typedef struct MeanPlace {
    double latitude; /* NaN if no row has the place */
    double longitude;
    double scatter; /* the mean squared distance from the mean, on the unit sphere */
} MeanPlace;

/* From the moments of a place's axes.  A stray counts as its capped position. */
MeanPlace mean_place(const Space *space, const Moments *sphere, const PlaceSlots *place);

/* For a Numbering: the mean of whichever kind suits a number, given all of a cluster's moments. */
double robust_mean(const void *feature_space, const Moments *moments, int number);

#endif
