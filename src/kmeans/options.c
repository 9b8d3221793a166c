/* Reading the options of k-means, and refusing those that its start would make it drop. */
#include "kmeans/options.h"

#include "engine/validity/stability.h"
#include "features/place.h"
#include "kmeans/size_limits.h"

#include <float.h>

#define MAX_RESAMPLES 10000

static const char *const effort_names[] = {"normal", "fast", "best"};
static const char *const start_names[] = {"kmeans++", "random", "ward"};

static KmeansOptions *own(Options *options)
{
    return (KmeansOptions *)options;
}

static void read_effort(Options *options, Json json)
{
    own(options)->effort = json_choice(json, effort_names, lengthof(effort_names));
}

static void read_start(Options *options, Json json)
{
    if (json_is_array(json)) {
        own(options)->start = START_CENTROIDS;
        own(options)->start_centroids = json;
    } else if (json_is_object(json)) {
        json.subject = "model in \"start\"";
        own(options)->start = START_MODEL;
        own(options)->start_model = model_from_json(json);
        options->inherited = &own(options)->start_model.features;
    } else
        own(options)->start = json_choice(json, start_names, lengthof(start_names));
}

static void read_max_iterations(Options *options, Json json)
{
    own(options)->max_iterations = (int)json_integer(json, 0, PG_INT32_MAX);
}

static void read_tolerance(Options *options, Json json)
{
    own(options)->tolerance = json_number(json, 0, MAX_MAGNITUDE);
}

static void read_order_by(Options *options, Json json)
{
    own(options)->order_by = json_string(json);
}

static void read_leaves(Options *options, Json json)
{
    own(options)->leaves = (int)json_integer(json, 1, MAX_CLUSTERS);
}

static double read_size(Json json, bool may_be_zero)
{
    const double size = json_number(json, -DBL_MAX, DBL_MAX);

    if (size < 0 || (size == 0 && !may_be_zero) || (size > 1 && size != floor(size)) ||
        size > PG_INT32_MAX)
        json_refuse(json, "a whole number of rows, or a share between 0 and 1");
    return size;
}

static void read_min_size(Options *options, Json json)
{
    own(options)->min_size = read_size(json, true);
}

static void read_max_size(Options *options, Json json)
{
    own(options)->max_size = read_size(json, false);
}

static void read_balanced(Options *options, Json json)
{
    own(options)->is_balanced = json_boolean(json);
}

static void read_min_k(Options *options, Json json)
{
    own(options)->min_k = (int)json_integer(json, 1, MAX_CLUSTERS);
}

static void read_resamples(Options *options, Json json)
{
    own(options)->resamples = (int)json_integer(json, 1, MAX_RESAMPLES);
}

static void read_method(Options *options, Json json)
{
    if (pg_strcasecmp(json_string(json), "ward") != 0)
        option_refuse("method", "It is an option of linkage, and this call uses k-means.");
}

static void check_options(const Options *common)
{
    static const char *const kept_by_model[] = {"scale", "feature_weights", "missing", "place"};
    static const char *const of_linkage[] = {"method", "leaves"};
    const KmeansOptions *options = kmeans_options(common);
    const FeatureSpace *inherited = common->inherited;

    if (common->metric == METRIC_MANHATTAN)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("k-means cannot use the manhattan metric"),
                errhint("Use \"euclidean\" or \"cosine\"."));
    for (size_t i = 0; options->start != START_WARD && i < lengthof(of_linkage); i++) {
        if (option_is_given(common, of_linkage[i]))
            option_refuse(of_linkage[i], "It is an option of linkage, which k-means uses only "
                                         "under \"start\": \"ward\".");
    }
    if (options->effort == EFFORT_BEST &&
        (options->start == START_WARD || has_given_start(options)))
        option_refuse("effort", "A fit from this \"start\" runs plain Lloyd iterations, and makes "
                                "no search.");
    for (size_t i = 0; inherited != NULL && i < lengthof(kept_by_model); i++) {
        if (option_is_given(common, kept_by_model[i]))
            option_refuse(kept_by_model[i], "The model in \"start\" keeps its own scaling.");
    }
    if (inherited != NULL &&
        (common->metric != inherited->space.metric ||
         (common->is_haversine && !is_lone_place(inherited))) &&
        option_is_given(common, "metric"))
        option_refuse("metric", "The model in \"start\" keeps its own metric.");
}

/* Linkage and the transportation problem read rows as doubles. */
static bool takes_float32(const Options *common)
{
    return kmeans_options(common)->start != START_WARD && !has_size_limits(kmeans_options(common));
}

static const OptionKey keys[] = {
    {"effort", read_effort},
    {"start", read_start},
    {"max_iterations", read_max_iterations},
    {"tolerance", read_tolerance},
    {"order_by", read_order_by},
    {"min_size", read_min_size},
    {"max_size", read_max_size},
    {"balanced", read_balanced},
    {"leaves", read_leaves},
    {"method", read_method},
    {0},
};

static const KmeansOptions defaults = {.max_iterations = DEFAULT_MAX_ITERATIONS,
                                       .tolerance = DEFAULT_TOLERANCE,
                                       .resamples = DEFAULT_RESAMPLES};

const OptionTable kmeans_option_table = {.algorithm = "k-means",
                                         .keys = keys,
                                         .defaults = &defaults,
                                         .size = sizeof defaults,
                                         .check = check_options,
                                         .takes_float32 = takes_float32};

const OptionTable elbow_option_table = {.algorithm = "k-means",
                                        .keys = keys,
                                        .more_keys =
                                            (const OptionKey[]){{"min_k", read_min_k}, {0}},
                                        .defaults = &defaults,
                                        .size = sizeof defaults,
                                        .check = check_options};

const KmeansOptions *size_options(Jsonb *document)
{
    const Json root = json_root(document, "options", ERRCODE_INVALID_PARAMETER_VALUE);
    Options *options = palloc0(sizeof(KmeansOptions));

    for (const OptionKey *key = keys; key->name != NULL; key++) {
        if ((key->read == read_min_size || key->read == read_max_size ||
             key->read == read_balanced) &&
            !json_is_null(json_member(root, key->name)))
            key->read(options, json_member(root, key->name));
    }
    return kmeans_options(options);
}

static void check_stability_options(const Options *common)
{
    check_options(common);
    refuse_size_limits(kmeans_options(common),
                       "Stability is that of clusters with no size limits.");
    if (kmeans_options(common)->start != START_PLUS_PLUS)
        option_refuse("start", "Stability is that of a search, which chooses its own starts.");
}

const OptionTable stability_option_table = {
    .algorithm = "k-means",
    .keys = keys,
    .more_keys = (const OptionKey[]){{"resamples", read_resamples}, {0}},
    .defaults = &defaults,
    .size = sizeof defaults,
    .check = check_stability_options};
