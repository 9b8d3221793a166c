/* kmeans_fit, for a caller that has limits of its own on the model. */
#ifndef KMEANS_KMEANS_FIT_H
#define KMEANS_KMEANS_FIT_H

#include "kmeans/model.h"

/* Raises an error if a model of so many clusters will not do. */
typedef void (*ModelCheck)(const Space *space, int k);

/* The check runs once the features are known, so a refusal does not wait for the fit. */
Datum kmeans_fit_checked(FunctionCallInfo fcinfo, ModelCheck check);

#endif
