/*
 * Clusters of any shape, as regions where rows lie densely, with the rest as noise.
 *
 * Both methods are exact, take linear memory, and give the same answer in any row order.  A row
 * counts as its weight.  One of weight 0 takes no part, and is labelled afterwards.  Distances are
 * those of unique_distance.
 */
#ifndef ENGINE_DENSITY_DENSITY_H
#define ENGINE_DENSITY_DENSITY_H

#include "engine/neighbors/search.h"

/* Clusters are numbered from 1, the heaviest first. */
#define NOISE 0

/* Rows as points in a k-d tree. */
typedef struct DensityIndex {
    UniquePoints points;
    NeighbourSearch search;
    int32_t *point_of_row; /* NO_POINT for a row with no position */
} DensityIndex;

/* There must be a point.  An index serves one clustering. */
DensityIndex *density_index(Host *host, const Rows *rows, const Points *points);
void density_index_free(Host *host, DensityIndex *index);

/* The arrays are per point, rows of weight 0 included.  Those of the other method are NULL. */
typedef struct DensityLabels {
    int32_t *clusters;
    bool *is_core;
    double *strengths;
    double *outlier_scores;
    int32_t cluster_count;
    double total_weight;
    double noise_weight;
} DensityLabels;

DensityLabels dbscan(Host *host, DensityIndex *index, double radius, int32_t min_rows);
DensityLabels hdbscan(Host *host, DensityIndex *index, int32_t min_size, int32_t min_rows);
void density_labels_free(Host *host, DensityLabels *labels);

/*
 * A radius for dbscan, before or after a call of it.  NaN if the rows weigh less than
 * min_rows, or all lie in one place.
 */
double density_radius(Host *host, DensityIndex *index, int32_t min_rows);

/* For the two methods: turn groups, which are below a bound or NO_POINT, into clusters. */
void number_by_weight(Host *host, const UniquePoints *points, int32_t bound, DensityLabels *labels);

#endif
