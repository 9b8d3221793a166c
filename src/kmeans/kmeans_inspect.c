/* The functions that show what is in a model. */
#include "pg/results.h"

#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "explain/description.h"
#include "kmeans/model.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_kmeans_summary);
PG_FUNCTION_INFO_V1(cluster_kmeans_centroids);
PG_FUNCTION_INFO_V1(cluster_kmeans_profile);

Datum cluster_kmeans_summary(PG_FUNCTION_ARGS)
{
    const Model model = PG_GETARG_MODEL(0);
    const Profile profile = model_profile(&model);
    Datum values[] = {Int32GetDatum(model.tally.k),
                      Int64GetDatum((int64)fmin(profile.overall.totals->rows, 9e18)),
                      Float8GetDatum(profile.overall.totals->sse),
                      Float8GetDatum(profile_explained(&profile)),
                      Int32GetDatum(model.iterations),
                      BoolGetDatum(model.converged)};
    bool nulls[lengthof(values)] = {false};

    return single_row(fcinfo, values, nulls, lengthof(values));
}

static void write_typical(StringInfo out, const Profile *profile, int cluster,
                          const Feature *feature)
{
    const char *text = profile_typical(profile, cluster, feature);

    if (text == NULL || feature->column->kind == KIND_NUMBER)
        appendStringInfoString(out, text != NULL ? text : "null");
    else
        escape_json(out, text);
}

/* A member per column.  A vector that has a name gives an array. */
static Datum centroid_as_object(const Profile *profile, int cluster)
{
    StringInfoData out;

    initStringInfo(&out);
    appendStringInfoChar(&out, '{');
    for (int i = 0; i < profile->feature_count; i++) {
        const Feature *feature = &profile->features[i];
        const Column *column = feature->column;
        bool is_array = column->is_vector && column->name[0] != '\0';

        if (!is_array || feature->slot == column->slot) {
            json_write_key(&out, is_array ? column->name : feature->name);
            appendStringInfoString(&out, is_array ? "[" : "");
        } else
            json_write_comma(&out);
        write_typical(&out, profile, cluster, feature);
        if (is_array && feature->slot == column->slot + column->length - 1)
            appendStringInfoChar(&out, ']');
    }
    appendStringInfoChar(&out, '}');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(out.data));
}

Datum cluster_kmeans_centroids(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    const Model model = PG_GETARG_MODEL(0);
    const Profile profile = model_profile(&model);
    const Description *descriptions = describe_clusters(&profile, "cluster");
    double *centroid = palloc(model.features.space.numbers * sizeof(double));

    for (int cluster = 0; cluster < model.tally.k; cluster++) {
        const ClusterTotals *totals = profile_totals(&profile, cluster);

        for (int i = 0; i < profile.feature_count; i++) {
            const Feature *feature = &profile.features[i];

            if (feature->column->kind != KIND_CATEGORY)
                centroid[feature->slot] = profile_mean(&profile, cluster, feature);
        }
        results_begin_row(results);
        results_add(results, Int32GetDatum(cluster + 1));
        results_add(results, Int64GetDatum((int64)totals->rows));
        results_add_double(results, totals->weight / profile.overall.totals->weight);
        results_add_double(results, totals->sse);
        results_add_doubles(results, centroid,
                            profile.feature_count - model.features.space.categories);
        results_add(results, centroid_as_object(&profile, cluster));
        results_add_text(results, descriptions[cluster].text);
        results_end_row(results);
    }
    return (Datum)0;
}

typedef struct Statistic {
    double mean;
    double deviation;
} Statistic;

static void add_profile_row(Results *results, int cluster, const Feature *feature,
                            const char *level, Statistic own, Statistic all, double importance,
                            const char *scaling)
{
    results_begin_row(results);
    results_add(results, Int32GetDatum(cluster + 1));
    results_add_text(results, feature->name);
    results_add_text(results, level);
    results_add_double(results, own.mean);
    results_add_double(results, own.deviation);
    results_add_double(results, all.mean);
    results_add_double(results, mean_difference(feature, own.mean, all.mean) /
                                    (all.deviation > 0 ? all.deviation : INFINITY));
    results_add_double(results, importance);
    results_add_text(results, scaling);
    results_end_row(results);
}

static Statistic number_statistic(const Profile *profile, int cluster, const Feature *number)
{
    return (Statistic){profile_mean(profile, cluster, number),
                       profile_deviation(profile, cluster, number)};
}

static void add_level_rows(Results *results, const Profile *profile, int cluster,
                           const Feature *category, double importance)
{
    double *own = palloc(sizeof(double) * 2 * category->level_count);
    double *all = own + category->level_count;
    double own_weight = profile_shares(profile, cluster, category, own);
    double all_weight = profile_shares(profile, ALL_CLUSTERS, category, all);

    for (int i = 0; i < category->level_count; i++)
        add_profile_row(
            results, cluster, category, profile->summary.features.labels[category->first_level + i],
            (Statistic){own[i], profile_share_deviation(profile, cluster, own[i], own_weight)},
            (Statistic){all[i], profile_share_deviation(profile, ALL_CLUSTERS, all[i], all_weight)},
            importance, profile_transform_name(profile, category));
    pfree(own);
}

Datum cluster_kmeans_profile(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    const Model model = PG_GETARG_MODEL(0);
    const Profile profile = model_profile(&model);
    double *importances = palloc(profile.feature_count * sizeof(double));

    for (int i = 0; i < profile.feature_count; i++)
        importances[i] = profile_importance(&profile, &profile.features[i]);
    for (int cluster = 0; cluster < model.tally.k; cluster++) {
        for (int i = 0; i < profile.feature_count; i++) {
            const Feature *feature = &profile.features[i];

            if (feature->column->kind == KIND_CATEGORY)
                add_level_rows(results, &profile, cluster, feature, importances[i]);
            else
                add_profile_row(results, cluster, feature, NULL,
                                number_statistic(&profile, cluster, feature),
                                number_statistic(&profile, ALL_CLUSTERS, feature), importances[i],
                                profile_transform_name(&profile, feature));
        }
    }
    return (Datum)0;
}
