/* Labelled rows, sampled for a scatter plot. */
#ifndef PLOTS_SCATTER_H
#define PLOTS_SCATTER_H

#include "input/source.h"
#include "plots/dimensions.h"
#include "plots/plot_sample.h"
#include "plots/svg.h"

#define MOST_SCATTERED_CLUSTERS 1000
#define NOISE_NAME "no label"

/* A sampled row.  Its place holds numbers in the user's units, or levels or clusters from 0. */
typedef struct Dot {
    Place place;
    int cluster; /* k for noise: a row that is in no cluster, and is drawn grey */
    int marks;   /* how many times to draw it: at least 1 */
    uint64 seed;
} Dot;

typedef struct Scatter {
    const Profile *profile;
    Dimension dimensions[2];
    double variance_shares[2]; /* of a dimension that is a component */
    Place *centroids;          /* NaN where none of a cluster's rows had the feature */
    double *sizes;             /* the rows of the source in each cluster, and then the noise */
    Badge *badges;
    const char *label_column; /* NULL for the clusters of a model, as the labels are */
    const char *const *labels;
    bool needs_names;      /* the badges do not say the labels */
    double rows;           /* all of them, those with no cluster included */
    double plottable_rows; /* that have a cluster and both dimensions */
    Dot *dots;
    int dot_count;
    int mark_count;
} Scatter;

/*
 * A scatter is made by scatter_begin, scatter_add for each row in any order, and scatter_finish.
 * It takes constant memory.  x and y may be NULL.
 */
typedef struct ScatterSampler {
    Scatter scatter;
    PlotSample sample;
    Host *host;
    bool needs_positions; /* or else scatter_add does not read them */
} ScatterSampler;

ScatterSampler scatter_begin(Host *host, const Profile *profile, const char *x, const char *y,
                             bool has_noise);
void scatter_add(ScatterSampler *sampler, const double *row, const double *position, int cluster);
Scatter scatter_finish(ScatterSampler *sampler);

/* One scan of a source, which labels each row by the centres, and by their prices unless NULL. */
Scatter scatter_of(const Profile *profile, const double *centres, const double *prices,
                   const Source *source, const char *x, const char *y);

/* By the labels in a column, where NULL is noise.  Its profile is NULL if no row has a label. */
Scatter scatter_of_labels(const Source *source, const char *label, const char *x, const char *y);

#endif
