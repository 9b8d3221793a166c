/* A k-means model, and its stored form: the kmeans_model type. */
#ifndef KMEANS_MODEL_H
#define KMEANS_MODEL_H

#include "explain/profile.h"

/* The newest.  A model is written in the oldest format that can hold it. */
#define MODEL_FORMAT 2

/* Of k times the width of a centre, so that the text form stays under 1 GB. */
#define MAX_MODEL_CELLS (1 << 25)

/* The same for a model that is not packed, so that its JSON stays within jsonb's limit. */
#define MAX_WHOLE_CELLS 1600000

typedef struct Model {
    FeatureSpace features;
    const double *centres; /* [tally.k][centre width] */
    const double *prices; /* [tally.k], added to the squared distances under size limits; or NULL */
    Tally tally;
    int iterations;
    bool converged;
    uint64 parent; /* for one step over some rows, the fingerprint of the model before; or else 0 */
    bool stays_whole; /* it was read with all its moments, so they are not packed */
} Model;

static inline int model_format(const Model *model)
{
    return model->prices != NULL ? MODEL_FORMAT : feature_space_format(&model->features);
}

static inline Profile model_profile(const Model *model)
{
    return profile_of(&(Summary){model->features, model->tally});
}

typedef enum Packing { PACKING_NONE, PACKING_CELLS, PACKING_CELLS_AND_WEIGHTS } Packing;

/*
 * It goes on with the feature space, any prices, and the body: the centres, and the three arrays of
 * the tally.  Packed moments have their factors, ranges and any weights in that place, and their
 * cells last.
 */
typedef struct StoredModel {
    int32 varlena_header;
    int32 format;
    uint64 fingerprint; /* a hash of all that follows: a cache need read no further */
    uint64 parent;
    int32 k;
    int32 iterations;
    int32 flags;
    int32 packing;
} StoredModel;

/* A large model's moments are packed, which rounds them. */
StoredModel *model_store(const Model *model);

/* The body of a stored model: so many bytes of doubles, and then of packed cells. */
typedef struct Body {
    char *data;
    size_t doubles;
    size_t cells;
} Body;

/* Storing in steps: make room, fill the body, and add the fingerprint. */
StoredModel *model_allocate(const Model *model, Packing packing);
Body model_body(const StoredModel *stored);
void model_seal(StoredModel *stored);

/* The model points into the stored form, which must be detoasted. */
Model model_open(const StoredModel *stored);

#define PG_GETARG_MODEL(n) model_open((StoredModel *)PG_DETOAST_DATUM(PG_GETARG_DATUM(n)))

/* Give a packed model a tally of its own, which may be changed. */
void model_unpack(Model *model);

/*
 * A copy for when a date or timestamp has moved on by so many seconds in every row: its caps,
 * centres and means move with it.  Under a logarithm or cosine that cannot be done, and none moves.
 */
Model model_shift(const Model *model, int number, double seconds);

char *model_write_json(const StoredModel *stored);

/* These check everything that any function relies on. */
Model model_from_json(Json document);
StoredModel *model_parse(const char *text);

/* Refuse a tally, merged from untrusted ones, that model_from_json would not read back. */
void model_check_range(const Model *model);

/* Refuse a k that no fit can have; and a model that would be too large to store. */
void model_check_k(int k);
void model_check_size(const Space *space, int k);

#endif
