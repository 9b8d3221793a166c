/* The options argument, which is the same for every function. */
#ifndef PG_OPTIONS_H
#define PG_OPTIONS_H

#include "pg/json.h"

#include "engine/data/scaling.h"
#include "engine/kmeans/fit.h"

#define MAX_FEATURES 16000
#define MAX_NAME_BYTES 255

typedef enum StartKind {
    START_PLUS_PLUS,
    START_RANDOM,
    START_WARD,
    START_CENTROIDS,
    START_MODEL
} StartKind;

typedef struct NameList {
    int count;
    const char **names;
} NameList;

/* What one feature, or each feature of one column, is given. */
typedef struct FeatureSetting {
    const char *name; /* NULL where they are given by position */
    ScaleRule rule;
    double weight;
} FeatureSetting;

typedef struct FeatureSettings {
    int count;
    FeatureSetting *settings;
} FeatureSettings;

typedef struct Options {
    Jsonb *document; /* or NULL */
    uint64 seed;
    Effort effort;
    StartKind start;
    Json start_value; /* the centroids or the model */
    int max_iterations;
    double tolerance;
    bool has_scale; /* one rule for every feature */
    ScaleRule scale;
    FeatureSettings scales;
    FeatureSettings feature_weights;
    NameList feature_names;
    NameList categorical;
    NameList exclude;
    const char *weight;
    Metric metric;
    const char *order_by;
    int method; /* an index into method_names, or -1 */
    int leaves; /* or 0 */
} Options;

extern const char *const metric_names[METRIC_MANHATTAN + 1];
extern const char *const method_names[7];

/* Check the options, which may be NULL.  The result points into them. */
Options *options_parse(Jsonb *document);

#endif
