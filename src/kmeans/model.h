/* A k-means model, and its stored form: the kmeans_model type. */
#ifndef KMEANS_MODEL_H
#define KMEANS_MODEL_H

#include "explain/profile.h"

/* The newest.  A model is written in the oldest format that can hold it. */
#define MODEL_FORMAT 2

/* Of k times the width of a centre, so that the JSON form stays within jsonb's limit. */
#define MAX_MODEL_CELLS 1600000

typedef struct Model {
    FeatureSpace features;
    const double *centres; /* [tally.k][centre width] */
    const double *prices; /* [tally.k], added to the squared distances under size limits; or NULL */
    Tally tally;
    int iterations;
    bool converged;
    uint64 parent; /* for one step over some rows, the fingerprint of the model before; or else 0 */
} Model;

static inline int model_format(const Model *model)
{
    return model->prices != NULL ? MODEL_FORMAT : feature_space_format(&model->features);
}

static inline Profile model_profile(const Model *model)
{
    return profile_of(&(Summary){model->features, model->tally});
}

/* It goes on with the feature space, any prices, the centres, and the three arrays of the tally. */
typedef struct StoredModel {
    int32 varlena_header;
    int32 format;
    uint64 fingerprint; /* a hash of all that follows: a cache need read no further */
    uint64 parent;
    int32 k;
    int32 iterations;
    int32 flags;
    int32 unused;
} StoredModel;

StoredModel *model_store(const Model *model);

/* The model points into the stored form, which must be detoasted. */
Model model_open(const StoredModel *stored);

#define PG_GETARG_MODEL(n) model_open((StoredModel *)PG_DETOAST_DATUM(PG_GETARG_DATUM(n)))

/*
 * A copy for when a date or timestamp has moved on by so many seconds in every row: its caps,
 * centres and means move with it.  Under a logarithm or cosine that cannot be done, and none moves.
 */
Model model_shift(const Model *model, int number, double seconds);

void model_write_json(const Model *model, StringInfo out);

/* Checks everything that any function relies on. */
Model model_from_json(Json document);

/* Refuse a tally, merged from untrusted ones, that model_from_json would not read back. */
void model_check_range(const Model *model);

/* Refuse a model that would be too large to store. */
void model_check_size(const Space *space, int k);

#endif
