/* A sample of a stream of labelled rows, in constant memory, whatever their order. */
#ifndef PLOTS_PLOT_SAMPLE_H
#define PLOTS_PLOT_SAMPLE_H

#include "postgres.h"

#include "engine/runtime/host.h"

/* A place in a plot's two dimensions. */
typedef struct Place {
    double at[2];
} Place;

/* One of the different things that were seen. */
typedef struct PlotPoint {
    uint64 hash;
    int64 copies;
    Place place;
    double *numbers;
    int cluster;
    bool is_drawn;   /* by a lot in which all clusters are alike */
    bool is_reserve; /* among the few that each cluster keeps, however small it is */
} PlotPoint;

typedef struct PlotSample {
    PlotPoint *points;
    int count;
    bool has_dropped;

    /* Private. */
    int width;
    int k;
    int most_drawn;
    int most_reserves;
    int capacity;
    int32 *table; /* by hash: the index of a point, plus 1 */
    uint64_t *salts;
    uint64 *limits; /* per cluster: no higher hash can be in the sample */
    int *reserves;
} PlotSample;

/* Each has width numbers.  Up to so many are drawn, and so many more kept for each cluster. */
PlotSample plot_sample_create(Host *host, int width, int k, int most_drawn, int most_reserves);

void plot_sample_add(PlotSample *sample, int cluster, Place place, const double *numbers);

/* Leave just the sample, in the order of its hashes: the drawn points come first. */
void plot_sample_finish(PlotSample *sample);

#endif
