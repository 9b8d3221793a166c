/* Between the distances that a user gives and gets, and those of the engine. */
#ifndef DENSITY_UNITS_H
#define DENSITY_UNITS_H

#include "features/feature_space.h"

static inline double distance_for_engine(const FeatureSpace *features, double distance)
{
    return distance;
}

static inline double distance_for_user(const FeatureSpace *features, double distance)
{
    return distance;
}

#endif
