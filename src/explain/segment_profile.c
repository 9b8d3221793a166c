/* segment_profile: each column within each label, beside all the labelled rows. */
#include "explain/labelling_summary.h"
#include "pg/backend.h"
#include "pg/results.h"

#define MOST_PROFILED_LABELS 10000

PG_FUNCTION_INFO_V1(cluster_segment_profile);

static const OptionTable option_table = {.algorithm = "segment_profile",
                                         .keys = (const OptionKey[]){{0}},
                                         .size = sizeof(Options),
                                         .check = refuse_distance_options};

/* A number, or the flag of one level, within one label or among all the rows. */
typedef struct Statistics {
    double weight; /* of the rows that have a value */
    double mean;
    double deviation;
} Statistics;

typedef struct Profiling {
    Results *results;
    const Labelling *labelling;
    Profile profile;
    const double *medians;
    double *importances;
} Profiling;

static double ratio(double part, double whole)
{
    return whole != 0 ? part / whole + 0.0 : NAN;
}

static void add_row(const Profiling *profiling, int label, const Feature *feature,
                    const char *level, double missing, double median, Statistics own,
                    Statistics all)
{
    const Kind kind = feature->column->kind;

    /*
     * Dates, times and places have no true zero, so neither their ratios nor their totals mean
     * anything.
     */
    const double overall =
        kind_is_moment(kind) || kind == KIND_TIME || feature->place != NULL ? 0 : all.mean;
    const double difference = mean_difference(feature, own.mean, all.mean);
    const double part = own.weight > 0 ? own.mean * (own.weight / all.weight) : 0;
    Results *results = profiling->results;

    results_begin_row(results);
    results_add_text(results, profiling->labelling->labels[label]);
    results_add_text(results, feature->name);
    results_add_text(results, level);
    results_add(results, Int64GetDatum(profiling->labelling->sizes[label]));
    results_add_double(results, missing);
    results_add_double(results, own.mean);
    results_add_double(results, median);
    results_add_double(results, own.deviation);
    results_add_double(results, all.mean);
    results_add_double(results, ratio(difference, all.deviation > 0 ? all.deviation : INFINITY));
    results_add_double(results, ratio(own.mean, overall));
    results_add_double(results, ratio(part, overall));
    results_add_double(results, profiling->importances[feature - profiling->profile.features]);
    results_end_row(results);
}

static Statistics number_statistics(const Profile *profile, int label, const Feature *number)
{
    return (Statistics){profile_moments(profile, label, number)->weight,
                        profile_mean(profile, label, number),
                        profile_deviation(profile, label, number)};
}

static Statistics level_statistics(const Profile *profile, int label, double share, double weight)
{
    return (Statistics){weight, share, profile_share_deviation(profile, label, share, weight)};
}

static void add_feature(const Profiling *profiling, int label, const Feature *feature)
{
    const Profile *profile = &profiling->profile;
    const FeatureSpace *features = &profile->summary.features;
    const double missing = profile_missing_share(profile, label, feature);

    if (!is_category(feature)) {
        add_row(profiling, label, feature, NULL, missing,
                profiling->medians[(size_t)label * features->space.numbers + feature->slot],
                number_statistics(profile, label, feature),
                number_statistics(profile, ALL_CLUSTERS, feature));
        return;
    }

    double *own = palloc(sizeof(double) * 2 * feature->level_count);
    double *all = own + feature->level_count;
    const double own_weight = profile_shares(profile, label, feature, own);
    const double all_weight = profile_shares(profile, ALL_CLUSTERS, feature, all);
    const Statistics none = {0, NAN, NAN};

    if (feature->level_count == 0)
        add_row(profiling, label, feature, NULL, missing, NAN, none, none);
    for (int i = 0; i < feature->level_count; i++)
        add_row(profiling, label, feature, features->labels[feature->first_level + i], missing, NAN,
                level_statistics(profile, label, own[i], own_weight),
                level_statistics(profile, ALL_CLUSTERS, all[i], all_weight));
    pfree(own);
}

static void add_rows(const Labelling *labelling, Results *results)
{
    Extent *extents;
    const Summary summary = labelling_summary(labelling, &labelling->features, &extents);
    Profiling profiling = {results, labelling, .profile = profile_of(&summary)};
    const Profile *profile = &profiling.profile;

    profiling.medians = labelling_medians(labelling, profile, extents);
    profiling.importances = palloc(profile->feature_count * sizeof(double));
    for (int i = 0; i < profile->feature_count; i++)
        profiling.importances[i] = profile_importance(profile, &profile->features[i]);
    for (int label = 0; label < labelling->k; label++) {
        for (int i = 0; i < profile->feature_count; i++)
            add_feature(&profiling, label, &profile->features[i]);
    }
}

Datum cluster_segment_profile(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    Labelling *labelling =
        labelling_read(backend_host("Or profile fewer columns."),
                       labelling_request(fcinfo, &option_table), layout_read, MOST_PROFILED_LABELS);

    if (labelling->k > 0)
        add_rows(labelling, results);
    row_spool_free(&labelling->spool);
    return end_work(caller, NULL);
}
