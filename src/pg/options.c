#include "pg/options.h"

#include "pg/names.h"

#include <limits.h>

#define MAX_FEATURE_WEIGHT 1e12

const char *const metric_names[] = {"euclidean", "cosine", "manhattan"};
const char *const method_names[] = {"ward",     "single",   "complete", "average",
                                    "weighted", "centroid", "median"};

static const char *const effort_names[] = {"normal", "fast", "best"};
static const char *const start_names[] = {"kmeans++", "random", "ward"};
static const char *const rule_names[] = {"auto", "standard", "log", "none"};

static void read_seed(Options *options, Json json)
{
    options->seed = (uint64)json_integer(json, PG_INT64_MIN, PG_INT64_MAX);
}

static void read_effort(Options *options, Json json)
{
    options->effort = json_choice(json, effort_names, lengthof(effort_names));
}

static void read_start(Options *options, Json json)
{
    options->start_value = json;
    if (json_is_array(json))
        options->start = START_CENTROIDS;
    else if (json_is_object(json))
        options->start = START_MODEL;
    else
        options->start = json_choice(json, start_names, lengthof(start_names));
}

static void read_max_iterations(Options *options, Json json)
{
    options->max_iterations = (int)json_integer(json, 0, INT_MAX);
}

static void read_tolerance(Options *options, Json json)
{
    options->tolerance = json_number(json, 0, MAX_MAGNITUDE);
}

/* The values of an object, or else of an array, and a setting for each that has its name. */
static Json *list_settings(Json json, FeatureSettings *list)
{
    bool by_name = json_is_object(json);
    Json *values;

    if (by_name)
        values = json_members(json, &list->count);
    else {
        list->count = json_length(json, 0, MAX_FEATURES);
        values = palloc(list->count * sizeof(Json));
    }
    if (list->count > MAX_FEATURES)
        json_refuse(json, "at most %d entries", MAX_FEATURES);
    list->settings = palloc0(list->count * sizeof(FeatureSetting));
    for (int i = 0; i < list->count; i++) {
        if (by_name)
            list->settings[i].name = values[i].key;
        else
            values[i] = json_element(json, i);
        values[i].key = json.key;
    }
    return values;
}

static void read_scale(Options *options, Json json)
{
    if (!json_is_object(json) && !json_is_array(json)) {
        options->has_scale = true;
        options->scale = json_choice(json, rule_names, lengthof(rule_names));
        return;
    }

    Json *values = list_settings(json, &options->scales);

    for (int i = 0; i < options->scales.count; i++)
        options->scales.settings[i].rule = json_choice(values[i], rule_names, lengthof(rule_names));
}

static void read_feature_weights(Options *options, Json json)
{
    if (!json_is_object(json) && !json_is_array(json))
        json_refuse(json, "an object by column, or an array");

    Json *values = list_settings(json, &options->feature_weights);

    for (int i = 0; i < options->feature_weights.count; i++)
        options->feature_weights.settings[i].weight = json_number(values[i], 0, MAX_FEATURE_WEIGHT);
}

static NameList read_names(Json json)
{
    bool is_one = json_is_string(json);
    NameList list = {.count = is_one ? 1 : json_length(json, 0, MAX_FEATURES)};

    list.names = palloc(list.count * sizeof(char *));
    for (int i = 0; i < list.count; i++)
        list.names[i] = json_string(is_one ? json : json_element(json, i));
    return list;
}

static void read_feature_names(Options *options, Json json)
{
    options->feature_names = read_names(json);
    for (int i = 0; i < options->feature_names.count; i++) {
        size_t length = strlen(options->feature_names.names[i]);

        if (length == 0 || length > MAX_NAME_BYTES)
            json_refuse(json, "names of 1 to %d bytes", MAX_NAME_BYTES);
    }
}

static void read_categorical(Options *options, Json json)
{
    options->categorical = read_names(json);
}

static void read_exclude(Options *options, Json json)
{
    options->exclude = read_names(json);
}

static void read_weight(Options *options, Json json)
{
    options->weight = json_string(json);
}

static void read_metric(Options *options, Json json)
{
    options->metric = json_choice(json, metric_names, lengthof(metric_names));
}

static void read_order_by(Options *options, Json json)
{
    options->order_by = json_string(json);
}

static void read_method(Options *options, Json json)
{
    options->method = json_choice(json, method_names, lengthof(method_names));
}

static void read_leaves(Options *options, Json json)
{
    options->leaves = (int)json_integer(json, 1, MAX_CLUSTERS);
}

static const struct {
    const char *key;
    void (*read)(Options *options, Json json);
} readers[] = {
    {"seed", read_seed},
    {"effort", read_effort},
    {"start", read_start},
    {"max_iterations", read_max_iterations},
    {"tolerance", read_tolerance},
    {"scale", read_scale},
    {"feature_weights", read_feature_weights},
    {"feature_names", read_feature_names},
    {"categorical", read_categorical},
    {"exclude", read_exclude},
    {"weight", read_weight},
    {"metric", read_metric},
    {"order_by", read_order_by},
    {"method", read_method},
    {"leaves", read_leaves},
};

static void read_option(Options *options, Json json)
{
    const char *keys[lengthof(readers)];

    for (size_t i = 0; i < lengthof(readers); i++) {
        keys[i] = readers[i].key;
        if (strcmp(json.key, keys[i]) != 0)
            continue;
        if (!json_is_null(json))
            readers[i].read(options, json);
        return;
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown option \"%s\"", json.key),
            errhint_nearest(json.key, keys, lengthof(keys)));
}

Options *options_parse(Jsonb *document)
{
    Options *options = palloc(sizeof(Options));
    int count = 0;

    *options = (Options){.document = document,
                         .max_iterations = DEFAULT_MAX_ITERATIONS,
                         .tolerance = DEFAULT_TOLERANCE,
                         .method = -1};
    if (document == NULL)
        return options;

    Json *members =
        json_members(json_root(document, "options", ERRCODE_INVALID_PARAMETER_VALUE), &count);

    for (int i = 0; i < count; i++)
        read_option(options, members[i]);
    return options;
}
