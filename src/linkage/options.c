/* Reading the options of linkage, and refusing those that it cannot honour. */
#include "linkage/options.h"

#include "engine/kmeans/fit.h"

const char *const method_names[] = {"ward",     "single",   "complete", "average",
                                    "weighted", "centroid", "median"};

static void read_method(Options *options, Json json)
{
    ((LinkageOptions *)options)->method = json_choice(json, method_names, lengthof(method_names));
}

static void read_leaves(Options *options, Json json)
{
    ((LinkageOptions *)options)->leaves = (int)json_integer(json, 1, MAX_CLUSTERS);
}

static void check_options(const Options *common)
{
    static const char *const of_search[] = {"effort", "max_iterations", "tolerance"};
    const LinkageOptions *options = linkage_options(common);

    if (common->metric == METRIC_MANHATTAN && method_uses_centres(options->method))
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s linkage cannot use the manhattan metric", method_names[options->method]),
            errhint("Set \"method\" to \"single\", \"complete\", \"average\" or \"weighted\"."));
    for (size_t i = 0; options->leaves > 0 && i < lengthof(of_search); i++) {
        if (option_is_given(common, of_search[i]))
            option_refuse(of_search[i], "Only \"seed\" changes the micro-clusters of \"leaves\".");
    }
}

/* Linkage of the rows themselves is exact, so the keys that steer a search cannot change it. */
static const OptionKey keys[] = {{"method", read_method}, {"leaves", read_leaves},
                                 {"effort", NULL},        {"max_iterations", NULL},
                                 {"tolerance", NULL},     {0}};
static const OptionKey pairs_keys[] = {{"method", read_method}, {"seed", NULL},
                                       {"effort", NULL},        {"max_iterations", NULL},
                                       {"tolerance", NULL},     {0}};

const OptionTable linkage_option_table = {.algorithm = "linkage",
                                          .keys = keys,
                                          .defaults =
                                              &(const LinkageOptions){.method = METHOD_WARD},
                                          .size = sizeof(LinkageOptions),
                                          .check = check_options};

const OptionTable pairs_option_table = {.algorithm = "linkage of given distances",
                                        .keys = pairs_keys,
                                        .defaults =
                                            &(const LinkageOptions){.method = METHOD_AVERAGE},
                                        .size = sizeof(LinkageOptions),
                                        .has_no_features = true};
