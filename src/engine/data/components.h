/* The first two principal components of some positions. */
#ifndef ENGINE_DATA_COMPONENTS_H
#define ENGINE_DATA_COMPONENTS_H

#include "engine/runtime/host.h"

#define COMPONENTS 2

typedef struct Components {
    int numbers;
    double *mean;
    double *directions;        /* [COMPONENTS][numbers]: of length 1, the largest entry positive */
    double shares[COMPONENTS]; /* of the variance */
} Components;

/* There are at least two numbers.  A missing one counts as the mean.  There may be no position. */
Components components_find(Host *host, const double *const *positions, const double *weights,
                           int count, int numbers);

double components_project(const Components *components, int component, const double *position);

#endif
