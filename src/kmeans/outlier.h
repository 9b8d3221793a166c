/* How odd the row that a predictor has just placed is, and in which feature most. */
#ifndef KMEANS_OUTLIER_H
#define KMEANS_OUTLIER_H

#include "kmeans/predictor.h"

typedef struct Oddity {
    double score; /* in standard deviations within clusters: an ordinary row has about 1 */
    const Feature *feature; /* NULL if the row has none that counts */
} Oddity;

/* The first call leaves what the others need in the predictor. */
Oddity row_oddity(Predictor *predictor);

#endif
