/* Starting centres that the user gives. */
#ifndef KMEANS_START_H
#define KMEANS_START_H

#include "kmeans/model.h"

/* From an array of k centroids in the user's units: each has the numbers, or all the features. */
double *start_from_centroids(Json centroids, const FeatureSpace *features, int k);

/* From a model with k clusters and these features.  NULL if they lack one of its levels. */
double *start_from_model(const Model *model, const FeatureSpace *features, int k);

#endif
