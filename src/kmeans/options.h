/* The options of k-means, beyond the common ones. */
#ifndef KMEANS_OPTIONS_H
#define KMEANS_OPTIONS_H

#include "engine/kmeans/fit.h"
#include "kmeans/model.h"

typedef enum StartKind {
    START_PLUS_PLUS,
    START_RANDOM,
    START_WARD,
    START_CENTROIDS,
    START_MODEL
} StartKind;

typedef struct KmeansOptions {
    Options common;
    Effort effort;
    StartKind start;
    Json start_centroids;
    Model start_model;
    int max_iterations;
    double tolerance;
    const char *order_by;
    int leaves;      /* the micro-clusters of a Ward start, or 0 */
    double min_size; /* these two are rows, or below 1 a share; 0 if not given */
    double max_size;
    bool is_balanced;
    int min_k;
    int resamples;
} KmeansOptions;

extern const OptionTable kmeans_option_table;

/* The same, with "min_k" or with "resamples". */
extern const OptionTable elbow_option_table;
extern const OptionTable stability_option_table;

/* The size limits alone of a document that was accepted once, perhaps by an older version. */
const KmeansOptions *size_options(Jsonb *document);

/* Of options that were parsed with one of those tables. */
static inline const KmeansOptions *kmeans_options(const Options *options)
{
    return (const KmeansOptions *)options;
}

/* Whether it starts from centroids or a model, and so keeps their order. */
static inline bool has_given_start(const KmeansOptions *options)
{
    return options->start == START_CENTROIDS || options->start == START_MODEL;
}

static inline bool has_size_limits(const KmeansOptions *options)
{
    return options->min_size > 0 || options->max_size > 0 || options->is_balanced;
}

#endif
