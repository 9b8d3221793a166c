/* A sample of a stream of labelled rows, in constant memory, whatever their order. */
#ifndef PLOTS_PLOT_SAMPLE_H
#define PLOTS_PLOT_SAMPLE_H

#include "postgres.h"

#include "engine/sampling/reservoir.h"

/* A place in a plot's two dimensions. */
typedef struct Place {
    double at[2];
} Place;

/* One of the distinct rows that were seen. */
typedef struct PlotPoint {
    uint64 hash;
    double copies;
    Place place;
    double *numbers;
    int cluster;
    bool is_drawn;   /* in a uniform sample of all the rows */
    bool is_reserve; /* among the few that each cluster keeps, however small it is */
} PlotPoint;

typedef struct PlotSample {
    PlotPoint *points;
    int count;
    bool has_dropped;

    /* Private. */
    int k;
    int most_drawn;
    int most_reserves;
    Reservoir *reservoirs; /* one for each cluster, then one for all */
    double *record;
} PlotSample;

/* Each has width numbers.  Up to so many are drawn, and so many more kept for each cluster. */
PlotSample plot_sample_create(Host *host, int width, int k, int most_drawn, int most_reserves);

void plot_sample_add(PlotSample *sample, int cluster, Place place, const double *numbers);

/* Set the points, in the order of their hashes: the drawn points come first. */
void plot_sample_finish(PlotSample *sample);

#endif
