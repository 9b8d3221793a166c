/* How odd the row that a predictor has just placed is, and in which feature most. */
#ifndef KMEANS_OUTLIER_H
#define KMEANS_OUTLIER_H

#include "kmeans/predictor.h"

typedef struct Oddity {
    double score; /* in standard deviations within clusters: an ordinary row has about 1 */
    const Feature *feature; /* NULL if the row has none that counts */
    const char *value;      /* of that feature, or NULL */
} Oddity;

/* Give a predictor its norms.  From its next row on, it keeps the levels that it does not know. */
void prepare_for_outliers(Predictor *predictor);

Oddity row_oddity(const Predictor *predictor);

/* Call this after each row. */
void forget_unseen_levels(Predictor *predictor);

#endif
