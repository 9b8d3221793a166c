/* Reading the common options, and finding each key in its table. */
#include "pg/options.h"

#include "pg/names.h"

#define MAX_FEATURE_WEIGHT 1e12
/* Of one algorithm, in the message that lists them. */
#define MOST_KEYS 32

const char *const metric_names[] = {"euclidean", "cosine", "manhattan", "haversine"};

static const char *const rule_names[] = {"auto", "standard", "log", "none"};
static const char *const missing_names[] = {"skip", "flag"};

static void read_seed(Options *options, Json json)
{
    options->seed = (uint64)json_integer(json, PG_INT64_MIN, PG_INT64_MAX);
}

/* Make a setting for each member of an object, or element of an array.  Returns their values. */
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

static void read_missing(Options *options, Json json)
{
    if (!json_is_object(json)) {
        options->missing = json_choice(json, missing_names, lengthof(missing_names));
        return;
    }

    Json *values = list_settings(json, &options->missing_rules);

    for (int i = 0; i < options->missing_rules.count; i++)
        options->missing_rules.settings[i].missing =
            json_choice(values[i], missing_names, lengthof(missing_names));
}

static void read_feature_weights(Options *options, Json json)
{
    if (!json_is_object(json) && !json_is_array(json))
        json_refuse(json, "an object by column, or an array");

    Json *values = list_settings(json, &options->feature_weights);

    for (int i = 0; i < options->feature_weights.count; i++)
        options->feature_weights.settings[i].weight = json_number(values[i], 0, MAX_FEATURE_WEIGHT);
}

NameList option_names(Json json)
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
    options->feature_names = option_names(json);
    for (int i = 0; i < options->feature_names.count; i++) {
        size_t length = strlen(options->feature_names.names[i]);

        if (length == 0 || length > MAX_NAME_BYTES)
            json_refuse(json, "names of 1 to %d bytes", MAX_NAME_BYTES);
    }
}

static void read_categorical(Options *options, Json json)
{
    options->categorical = option_names(json);
}

static void read_exclude(Options *options, Json json)
{
    options->exclude = option_names(json);
}

static void read_weight(Options *options, Json json)
{
    options->weight = json_string(json);
}

static void read_metric(Options *options, Json json)
{
    const int choice = json_choice(json, metric_names, lengthof(metric_names));

    options->is_haversine = choice == HAVERSINE;
    options->metric = options->is_haversine ? METRIC_EUCLIDEAN : choice;
}

static void read_place(Options *options, Json json)
{
    if (!json_is_array(json) && !json_is_string(json)) {
        if (!json_is_boolean(json))
            json_refuse(json, "the names of a latitude and a longitude, or false");
        options->ignores_place_names = !json_boolean(json);
        return;
    }

    const int length = json_is_array(json) ? json_length(json, 1, MAX_PLACES) : 0;
    const bool is_list = length > 0 && json_is_array(json_element(json, 0));

    options->place_count = is_list ? length : 1;
    options->places = palloc(options->place_count * sizeof(NameList));
    for (int i = 0; i < options->place_count; i++) {
        options->places[i] = option_names(is_list ? json_element(json, i) : json);
        if (options->places[i].count < 1 || options->places[i].count > 2)
            json_refuse(json, "the names of a latitude and a longitude, or a list of such pairs");
    }
}

static const OptionKey common_keys[] = {
    {"seed", read_seed},
    {"scale", read_scale},
    {"missing", read_missing},
    {"feature_weights", read_feature_weights},
    {"feature_names", read_feature_names},
    {"categorical", read_categorical},
    {"exclude", read_exclude},
    {"weight", read_weight},
    {"metric", read_metric},
    {"place", read_place},
    {0},
};

static const OptionKey *find_key(const OptionKey *key, const char *name)
{
    while (key->name != NULL && strcmp(key->name, name) != 0)
        key++;
    return key->name != NULL ? key : NULL;
}

static _Noreturn void refuse_unknown(const char *name, const OptionTable *table)
{
    const OptionKey *lists[] = {table->keys, table->more_keys, common_keys};
    const char *names[MOST_KEYS];
    int count = 0;
    StringInfoData known;

    initStringInfo(&known);
    for (int i = 0; i < (table->has_no_features ? 2 : 3); i++) {
        for (const OptionKey *key = lists[i]; key != NULL && key->name != NULL && count < MOST_KEYS;
             key++) {
            if (key->read != NULL) {
                appendStringInfo(&known, "%s\"%s\"", count > 0 ? ", " : "", key->name);
                names[count++] = key->name;
            }
        }
    }
    if (nearest_name(name, names, count) != NULL)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unknown option \"%s\"", name), errhint_nearest(name, names, count));
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown option \"%s\" for %s", name, table->algorithm),
            errhint("Leave it out. The options are %s.", known.data));
}

static Json options_root(Jsonb *document)
{
    return json_root(document, "options", ERRCODE_INVALID_PARAMETER_VALUE);
}

Options *options_parse(Jsonb *document, const OptionTable *table)
{
    Options *options = palloc0(table->size);
    int count = 0;
    const Json *members = document != NULL ? json_members(options_root(document), &count) : NULL;

    if (table->defaults != NULL)
        memcpy(options, table->defaults, table->size);
    options->document = document;
    for (int i = 0; i < count; i++) {
        const OptionKey *key = find_key(table->keys, members[i].key);

        if (json_is_null(members[i]))
            continue;
        if (key == NULL && table->more_keys != NULL)
            key = find_key(table->more_keys, members[i].key);
        if (key == NULL && !table->has_no_features)
            key = find_key(common_keys, members[i].key);
        if (key == NULL)
            refuse_unknown(members[i].key, table);
        if (key->read != NULL)
            key->read(options, members[i]);
    }
    if (table->check != NULL)
        table->check(options);
    options->takes_float32 = table->takes_float32 != NULL && table->takes_float32(options);
    return options;
}

bool option_is_given(const Options *options, const char *key)
{
    return options->document != NULL &&
           !json_is_null(json_member(options_root(options->document), key));
}

void option_refuse(const char *key, const char *reason)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the option \"%s\" cannot be used here", key), errdetail("%s", reason),
            errhint("Leave out the option \"%s\".", key));
}
