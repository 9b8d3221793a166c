/* The models that one call in a query has seen, ready to place rows. */
#ifndef KMEANS_MODEL_CACHE_H
#define KMEANS_MODEL_CACHE_H

#include "postgres.h"

#include "fmgr.h"

#include "kmeans/predictor.h"

/* The fingerprint of a model that may be toasted, which reads no more of it than it must. */
uint64 model_fingerprint(Datum model);

/* A number that stands for a model within one query, at the least cost. */
uint64 model_key(Datum model);

/*
 * The predictor for a model, having read a row's features.  Neither argument may be NULL.  Sets
 * whether the row has a position.  It lasts until the next call.
 */
Predictor *predictor_for_call(FunctionCallInfo fcinfo, int model_argument, int features_argument,
                              bool *is_placed);

/* The same for a model that is the first argument, and a feature, perhaps NULL, in each other. */
Predictor *predictor_for_fields(FunctionCallInfo fcinfo, Unpacking unpacking, bool *is_placed);

#endif
