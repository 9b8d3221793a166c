/* Scaling the numbers of a place, or of a flat point, all alike. */
#ifndef FEATURES_PLACE_SCALING_H
#define FEATURES_PLACE_SCALING_H

#include "features/feature_space.h"

typedef struct JointScaling {
    double deviation;    /* along one of two axes, in the numbers' own units; strays left out */
    int64 strays;        /* the points that lie past the caps */
    const double *stray; /* the row of the furthest, or NULL */
} JointScaling;

/* Consecutive numbers that are one position. */
typedef struct Axes {
    int first;
    int count;                  /* 2 or 3 */
    double origin[SPHERE_AXES]; /* the position of (0, 0), which often stands for "unknown" */
} Axes;

/* If it is robust, it sets the caps in the transforms of the axes, which it is given. */
JointScaling scale_jointly(Host *host, const Points *points, Axes axes, bool is_robust,
                           Transform *transforms);

#endif
