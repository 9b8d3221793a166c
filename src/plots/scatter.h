/* The rows of a source, labelled and sampled for a scatter plot. */
#ifndef PLOTS_SCATTER_H
#define PLOTS_SCATTER_H

#include "features/selection.h"
#include "plots/dimensions.h"
#include "plots/plot_sample.h"

#define MOST_SCATTERED_CLUSTERS 1000

/* A sampled row.  Its place holds numbers in the user's units, or levels or clusters from 0. */
typedef struct Dot {
    Place place;
    int cluster;
    int marks; /* how many times to draw it: at least 1 */
    uint64 seed;
} Dot;

typedef struct Scatter {
    const Profile *profile;
    Dimension dimensions[2];
    double variance_shares[2]; /* of a dimension that is a component */
    Place *centroids;          /* NaN where none of a cluster's rows had the feature */
    double *sizes;             /* the rows of the source in each cluster */
    double rows;               /* all of them, those with no cluster included */
    double plottable_rows;     /* that have a cluster and both dimensions */
    Dot *dots;
    int dot_count;
    int mark_count;
} Scatter;

/*
 * One scan, in constant memory, which labels each row by the nearest of the centres.  The order of
 * the rows has no effect.  x and y may be NULL.
 */
Scatter scatter_of(const Profile *profile, const double *centres, const Source *source,
                   const char *x, const char *y);

#endif
