/* The first two principal components of some positions. */
#ifndef ENGINE_DATA_COMPONENTS_H
#define ENGINE_DATA_COMPONENTS_H

#include "engine/runtime/host.h"

#define COMPONENTS 2
#define MOST_SHARES 20

typedef struct Components {
    int numbers;
    double *mean;
    double *directions; /* [COMPONENTS][numbers]: of length 1, the largest entry positive */

    /* Of the variance, largest first.  With more numbers than these, the later ones are too low. */
    double shares[MOST_SHARES];
} Components;

/* A missing number counts as the mean.  There may be no position. */
Components components_find(Host *host, const double *const *positions, const double *weights,
                           int count, int numbers);

double components_project(const Components *components, int component, const double *position);

#endif
