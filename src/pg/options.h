/*
 * The options argument.  The keys that say how to read and scale features are common to all
 * algorithms.  Each algorithm adds its own in an OptionTable, and any other key is an error.
 */
#ifndef PG_OPTIONS_H
#define PG_OPTIONS_H

#include "pg/json.h"

#include "engine/data/scaling.h"

#define MAX_FEATURES 16000
#define MAX_NAME_BYTES 255
#define MAX_PLACES 100

/* It follows the engine's metrics in metric_names.  To the engine, a place is Euclidean. */
#define HAVERSINE (METRIC_MANHATTAN + 1)

typedef struct NameList {
    int count;
    const char **names;
} NameList;

/* The values of the option "missing". */
typedef enum MissingRule { MISSING_SKIP, MISSING_FLAG } MissingRule;

/* One entry of an option that is given by column or by position.  It sets one of the values. */
typedef struct FeatureSetting {
    const char *name; /* NULL where they are given by position */
    ScaleRule rule;
    MissingRule missing;
    double weight;
} FeatureSetting;

typedef struct FeatureSettings {
    int count;
    FeatureSetting *settings;
} FeatureSettings;

/* The common options.  An algorithm's own are a struct that begins with this one. */
typedef struct Options {
    Jsonb *document; /* or NULL */
    uint64 seed;
    bool has_scale; /* one rule for every feature */
    ScaleRule scale;
    FeatureSettings scales;
    bool keeps_outliers; /* auto scaling caps no value, for a method whose job is to find them */
    MissingRule missing; /* for the features that missing_rules does not name */
    FeatureSettings missing_rules;
    FeatureSettings feature_weights;
    NameList feature_names;
    NameList categorical;
    NameList exclude;
    const char *weight;
    Metric metric;
    bool is_haversine;
    bool ignores_place_names;
    int place_count;
    NameList *places;   /* each is a latitude and a longitude, or one column that holds both */
    bool takes_float32; /* the algorithm reads such rows: see engine/data/rows.h */
    const struct FeatureSpace *inherited; /* a model's features, if the fit must keep them */
} Options;

typedef struct OptionKey {
    const char *name;
    /* NULL for another algorithm's key that is accepted because it could not change the answer. */
    void (*read)(Options *options, Json value);
} OptionKey;

typedef struct OptionTable {
    const char *algorithm;      /* its name in messages */
    const OptionKey *keys;      /* up to one with no name */
    const OptionKey *more_keys; /* those of one function alone, or NULL */
    const void *defaults;       /* the algorithm's struct of options, or NULL for all zeros */
    size_t size;                /* of that struct */
    bool has_no_features;       /* then it takes none of the common keys */
    void (*check)(const Options *options); /* if set, refuses keys that contradict each other */
    bool (*takes_float32)(const Options *options); /* NULL if it never does */
} OptionTable;

extern const char *const metric_names[HAVERSINE + 1];

/* Read a document, which may be NULL, into the table's struct.  The result points into it. */
Options *options_parse(Jsonb *document, const OptionTable *table);

/* A value that is one name, or an array of them. */
NameList option_names(Json json);

/* Whether the user gave the key a value. */
bool option_is_given(const Options *options, const char *key);

/* Refuse a key that the call cannot honour.  The reason is a sentence. */
_Noreturn void option_refuse(const char *key, const char *reason);

#endif
