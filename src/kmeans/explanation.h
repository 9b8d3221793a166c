/* How firmly, and why, the row that a predictor has just placed belongs to its cluster. */
#ifndef KMEANS_EXPLANATION_H
#define KMEANS_EXPLANATION_H

#include "kmeans/predictor.h"

typedef struct Membership {
    int cluster;
    double squared_distance;
    double cost;       /* the same, plus how far any price is above the lowest */
    double membership; /* in inverse proportion to the cost, as in fuzzy c-means */
} Membership;

/* Every cluster, the row's own first. */
Membership *rank_clusters(const Predictor *predictor);

/* One of the row's values, or the whole of a place, as text; NULL if it counts as missing. */
const char *row_value(const Predictor *predictor, const Feature *feature);

typedef struct Reason {
    const Feature *feature;
    const char *value; /* NULL if it counts as missing */
    const char *centroid;
    double
        contribution; /* what it adds to the squared distance to the next cluster, less its own */
} Reason;

/* Every feature, largest contribution first.  A place is one. */
Reason *explain_row(const Predictor *predictor, int *count);

#endif
