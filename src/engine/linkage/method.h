/* The linkage methods, and what sets them apart. */
#ifndef ENGINE_LINKAGE_METHOD_H
#define ENGINE_LINKAGE_METHOD_H

#include <stdbool.h>

/* Stored trees hold these numbers. */
typedef enum Method {
    METHOD_WARD,
    METHOD_SINGLE,
    METHOD_COMPLETE,
    METHOD_AVERAGE,
    METHOD_WEIGHTED,
    METHOD_CENTROID,
    METHOD_MEDIAN
} Method;

/* Whether it measures between the clusters' centres, and so works on squared distances. */
static inline bool method_uses_centres(Method method)
{
    return method == METHOD_WARD || method == METHOD_CENTROID || method == METHOD_MEDIAN;
}

/* Whether it measures over every pair of the clusters' members. */
static inline bool method_uses_members(Method method)
{
    return !method_uses_centres(method) && method != METHOD_SINGLE;
}

/* Whether a merge can have a lower height than one inside it, which is called an inversion. */
static inline bool method_can_invert(Method method)
{
    return method == METHOD_CENTROID || method == METHOD_MEDIAN;
}

/* The coefficient of one of two clusters, in the merged cluster's centre or mean distance. */
static inline double method_part(Method method, double weight, double other_weight)
{
    if (method == METHOD_WEIGHTED || method == METHOD_MEDIAN)
        return 0.5;
    return weight / (weight + other_weight);
}

#endif
