/* The positions of a view of one number, in bins of equal width. */
#ifndef ENGINE_KMEANS_KMEANS_1D_HISTOGRAM_H
#define ENGINE_KMEANS_KMEANS_1D_HISTOGRAM_H

#include "engine/kmeans/kmeans_1d.h"

typedef struct Histogram {
    SortedValues bins; /* the mean and the weight of each that is not empty */
    double range;
    double largest_area; /* of any bin: its weight times the distance between its values */

    /* Private. */
    const PointView *view;
    double *positions;
    double lowest;
    double cells_per_unit;
    int32_t cell_count;
    struct HistogramCell *cells; /* every bin, empty or not */
} Histogram;

Histogram histogram_create(Host *host, const PointView *view, int32_t bins);
void histogram_free(Host *host, Histogram *histogram);

/*
 * The values of the open bins, and the other bins whole, for the caller to free.  None, if that
 * would not halve the view's rows.
 */
SortedValues histogram_open_bins(Host *host, const Histogram *histogram, const bool *is_open);

#endif
