/* Choosing a feature's measures, and writing their values.  Means have their outliers capped. */
#include "report/measures.h"

#include "miscadmin.h"

#include "explain/description.h"
#include "plots/dimensions.h"
#include "plots/figures.h"
#include "plots/svg.h"

#include <math.h>

#define MOST_DECIMALS 8

/*
 * Gaps get a measure once their share in some cluster differs by this much from that of all rows.
 */
#define TELLING_GAPS 0.1

/* A level is a slip if it has fewer rows than this, and under this share of each cluster. */
#define FEWEST_LEVEL_ROWS 5
#define LEAST_LEVEL_SHARE 0.01

/* The level of a flag that says yes, or else the rarer. */
static int level_of_flag(const Profile *profile, const Feature *flag)
{
    static const char *const yes[] = {"true", "t", "yes", "y", "1"};

    for (int level = 0; level < 2; level++) {
        for (size_t i = 0; i < lengthof(yes); i++) {
            if (pg_strcasecmp(profile->summary.features.labels[flag->first_level + level],
                              yes[i]) == 0)
                return level;
        }
    }
    return rank_levels(profile, flag)[1];
}

/* The levels, by how much their shares differ between the clusters. */
static int *rank_telling_levels(const Profile *profile, const Feature *category)
{
    const int count = category->level_count;
    double *overall = palloc(count * sizeof(double));
    double *shares = palloc(count * sizeof(double));
    double *largest = palloc0(count * sizeof(double));

    profile_shares(profile, ALL_CLUSTERS, category, overall);
    for (int cluster = 0; cluster < profile->summary.tally.k; cluster++) {
        CHECK_FOR_INTERRUPTS();
        profile_shares(profile, cluster, category, shares);
        for (int level = 0; level < count; level++)
            largest[level] =
                fmax(largest[level], fabs(share_z_score(shares[level], overall[level])));
    }

    /* Where none tells, the commonest are shown. */
    for (int level = 0; level < count; level++)
        largest[level] = largest[level] >= NOTABLE ? 1 + largest[level] : overall[level];
    return rank_largest_first(largest, count);
}

static bool is_slip(const Profile *profile, const Feature *category, int level)
{
    bool is_rare = level_share(profile, ALL_CLUSTERS, category, level) *
                       profile_totals(profile, ALL_CLUSTERS)->rows <
                   FEWEST_LEVEL_ROWS - 0.5;

    for (int cluster = 0; is_rare && cluster < profile->summary.tally.k; cluster++) {
        CHECK_FOR_INTERRUPTS();
        is_rare = !(level_share(profile, cluster, category, level) >= LEAST_LEVEL_SHARE);
    }
    return is_rare;
}

static int level_measures(const Profile *profile, const Feature *category, Measure *measures)
{
    const int *telling = rank_telling_levels(profile, category);
    const int *commonest = rank_levels(profile, category);
    int count = 0;

    for (int i = 0; i < category->level_count; i++) {
        for (int j = 0; j < Min(category->level_count, MOST_MEASURED_LEVELS); j++) {
            if (telling[j] == commonest[i] &&
                (count == 0 || !is_slip(profile, category, commonest[i])))
                measures[count++] = (Measure){profile, category, commonest[i]};
        }
    }
    return count;
}

static bool has_telling_gaps(const Profile *profile, const Feature *feature)
{
    const double overall = profile_missing_share(profile, ALL_CLUSTERS, feature);

    for (int cluster = 0; cluster < profile->summary.tally.k; cluster++) {
        if (fabs(profile_missing_share(profile, cluster, feature) - overall) >= TELLING_GAPS)
            return true;
    }
    return false;
}

int feature_measures(const Profile *profile, const Feature *feature,
                     Measure measures[MOST_FEATURE_MEASURES])
{
    int count = 1;

    if (!is_category(feature))
        measures[0] = (Measure){profile, feature, 0};
    else if (feature->level_count == 2)
        measures[0] = (Measure){profile, feature, level_of_flag(profile, feature)};
    else
        count = level_measures(profile, feature, measures);
    if (count == 0 || has_telling_gaps(profile, feature))
        measures[count++] = (Measure){profile, feature, MISSING_LEVEL};
    return count;
}

int unmeasured_levels(const Profile *profile, const Feature *feature)
{
    Measure measures[MOST_FEATURE_MEASURES];

    return feature->level_count > 2
               ? feature->level_count - level_measures(profile, feature, measures)
               : 0;
}

bool measure_is_share(Measure measure)
{
    return measure.level == MISSING_LEVEL || is_category(measure.feature) ||
           is_flag(measure.profile, measure.feature);
}

const char *measure_name(Measure measure)
{
    const Feature *feature = measure.feature;

    if (measure.level == MISSING_LEVEL)
        return psprintf("%s is missing", feature->name);
    if (!is_category(feature))
        return feature->name;

    const char *level =
        measure.profile->summary.features.labels[feature->first_level + measure.level];

    if (feature->level_count == 2 &&
        (strcmp(level, "true") == 0 || pg_strcasecmp(level, "yes") == 0))
        return feature->name;
    return psprintf("%s = %s", feature->name, describe_level(level_label(level)));
}

double measure_value(Measure measure, int cluster)
{
    if (measure.level == MISSING_LEVEL)
        return profile_missing_share(measure.profile, cluster, measure.feature);
    if (is_category(measure.feature))
        return level_share(measure.profile, cluster, measure.feature, measure.level);
    return is_flag(measure.profile, measure.feature)
               ? flag_share(measure.profile, cluster, measure.feature)
               : profile_robust_mean(measure.profile, cluster, measure.feature);
}

static double overall_deviation(Measure measure)
{
    const double overall = measure_value(measure, ALL_CLUSTERS);

    return sqrt(measure_is_share(measure)
                    ? overall * (1 - overall)
                    : profile_robust_variance(measure.profile, ALL_CLUSTERS, measure.feature));
}

/* All the means of a number have the same decimals: enough to show 1/40 of a standard deviation. */
const char *measure_text(Measure measure, int cluster)
{
    const double value = measure_value(measure, cluster);
    const double decimals = fmax(ceil(-log10(overall_deviation(measure) / 40)), 0);

    if (isnan(value))
        return "";
    if (measure_is_share(measure))
        return describe_share(value);
    if (measure.feature->column->kind != KIND_NUMBER || decimals > MOST_DECIMALS ||
        fabs(value) >= 1e15)
        return describe_mean(measure.profile, cluster, measure.feature);
    return figure_grouped(value, (int)decimals);
}

double measure_z_score(Measure measure, int cluster)
{
    const double value = measure_value(measure, cluster);
    const double overall = measure_value(measure, ALL_CLUSTERS);
    const double difference = measure_is_share(measure)
                                  ? value - overall
                                  : mean_difference(measure.feature, value, overall);
    const double deviation = overall_deviation(measure);

    return deviation > 0 && !isnan(difference) ? difference / deviation : 0;
}
