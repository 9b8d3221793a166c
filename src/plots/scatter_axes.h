/* The axes of a scatter plot, and where a place lies on them. */
#ifndef PLOTS_SCATTER_AXES_H
#define PLOTS_SCATTER_AXES_H

#include "plots/axis.h"
#include "plots/scatter.h"

typedef struct ScatterAxis {
    Axis axis;
    double jitter;   /* how far either way to spread marks that would otherwise pile up */
    double offset;   /* to add to a value */
    int *bands;      /* per level of a category: the one that it is drawn in */
    bool has_strays; /* some rows lie past its ends */
} ScatterAxis;

/* The axis for dimension 0 or 1, not yet placed. */
ScatterAxis scatter_axis(const Scatter *scatter, int dimension);

/* Whether so many rows lie on top of each other that the picture would mislead. */
bool scatter_is_piled(const Scatter *scatter);

/* nudge, from -1 to 1, is the share of the axis's jitter to add. */
double scatter_axis_pixel(const ScatterAxis *axis, double value, double nudge);

#endif
