/* Means, deviations, shares and importances, worked out from the moments that a model keeps. */
#include "explain/profile.h"

#include "miscadmin.h"

#include <math.h>

/* In scaled units: only a far group lies so far from the mean of all the rows. */
#define FAR_GROUP_DISTANCE 4

/* Capping is worth a mention once it takes a tenth off a number's variance. */
#define NOTABLY_CAPPED 1.1

static Tally one_cluster(const Profile *profile, int cluster)
{
    const Space *space = &profile->model->features.space;
    const Tally *tally = &profile->model->tally;

    if (cluster == ALL_CLUSTERS)
        return profile->overall;
    return (Tally){1, tally->totals + cluster, tally->moments + (size_t)cluster * space->numbers,
                   tally->level_weights + (size_t)cluster * space_levels(space)};
}

/*
 * The moments of the positions know nothing of values past the caps, so they give the robust ones:
 * exactly for a linear number, and as those of a lognormal distribution for a logged one.  That
 * estimate replaces the plain moments only if they have far more variance than it can explain.
 */
static RobustMoments robust_moments(const Profile *profile, int cluster, int number)
{
    const Moments *own = one_cluster(profile, cluster).moments + number;
    const RobustMoments plain = {own->mean, own->squares / own->weight};

    if (profile->robust_overall == NULL || own->weight == 0)
        return plain;
    if (cluster == ALL_CLUSTERS)
        return profile->robust_overall[number];

    const Transform transform = feature_transform(&profile->model->features, number);
    const double unit = transform.log_unit;
    const double scale = transform.scale;
    RobustMoments robust = {own->position_mean / scale,
                            own->position_squares / own->weight / scale / scale};

    if (unit > 0) {
        const double growth = exp(fabs(robust.mean) + robust.variance / 2);

        robust = (RobustMoments){copysign(unit * (growth - 1), robust.mean),
                                 unit * growth * unit * growth * expm1(robust.variance)};
    }

    const double to_cap =
        fmin(transform.high - robust.mean,
             unit > 0 && plain.mean > robust.mean ? INFINITY : robust.mean - transform.low);
    const bool is_past_caps = plain.mean < transform.low || plain.mean > transform.high;
    const bool is_distorted =
        unit > 0 ? plain.variance > 4 * robust.variance &&
                       (plain.variance - robust.variance) * own->weight > to_cap * to_cap
                 : plain.variance > 1.001 * robust.variance;
    const bool is_far_group =
        fabs(own->position_mean - profile->overall.moments[number].position_mean) >
        FAR_GROUP_DISTANCE;

    if (!isfinite(robust.mean + robust.variance) || (is_past_caps && is_far_group))
        return plain;
    return is_past_caps || is_distorted ? robust : plain;
}

static void pool_robust_moments(Profile *profile, int number)
{
    const Moments *plain = &profile->overall.moments[number];
    Moments pooled = {0};
    bool differs = false;

    CHECK_FOR_INTERRUPTS();
    for (int cluster = 0; cluster < profile->model->tally.k; cluster++) {
        const Moments *own = one_cluster(profile, cluster).moments + number;
        const RobustMoments robust = robust_moments(profile, cluster, number);

        differs |= robust.mean != own->mean || robust.variance < own->squares / own->weight;
        moments_merge(&pooled, &(Moments){.weight = own->weight,
                                          .mean = robust.mean,
                                          .squares = robust.variance * own->weight});
    }
    if (!differs)
        pooled = *plain;
    profile->robust_overall[number] = (RobustMoments){pooled.mean, pooled.squares / pooled.weight};
}

Profile profile_of(const Model *model)
{
    const Space *space = &model->features.space;
    Profile profile = {
        .model = model,
        .features = feature_list(&model->features),
        .feature_count = space_columns(space),
        .overall = {1, palloc0(sizeof(ClusterTotals)), palloc0(space->numbers * sizeof(Moments)),
                    palloc0(space_levels(space) * sizeof(double))},
    };

    for (int cluster = 0; cluster < model->tally.k; cluster++) {
        Tally own = one_cluster(&profile, cluster);

        CHECK_FOR_INTERRUPTS();
        tally_merge(space, &profile.overall, &own);
    }
    if (space->low != NULL) {
        profile.robust_overall = palloc(space->numbers * sizeof(RobustMoments));
        for (int j = 0; j < space->numbers; j++)
            pool_robust_moments(&profile, j);
    }
    return profile;
}

const ClusterTotals *profile_totals(const Profile *profile, int cluster)
{
    return one_cluster(profile, cluster).totals;
}

const Moments *profile_moments(const Profile *profile, int cluster, const Feature *number)
{
    return one_cluster(profile, cluster).moments + number->slot;
}

static const double *level_weights(const Profile *profile, int cluster, const Feature *category)
{
    return one_cluster(profile, cluster).level_weights + category->first_level;
}

/* The sum of squares of a category about its shares, where a mismatch counts 1. */
static double category_squares(const Profile *profile, int cluster, const Feature *category)
{
    const double *weights = level_weights(profile, cluster, category);
    double total = 0;
    double mismatches = 0;

    for (int i = 0; i < category->level_count; i++) {
        mismatches += weights[i] * total;
        total += weights[i];
    }
    return total > 0 ? mismatches / total : 0;
}

double profile_squares(const Profile *profile, int cluster)
{
    const Space *space = &profile->model->features.space;
    double total = 0;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < profile->feature_count; i++) {
        const Feature *feature = &profile->features[i];

        total += is_category(feature)
                     ? space->mismatch[feature->slot - space->numbers] *
                           category_squares(profile, cluster, feature)
                     : profile_moments(profile, cluster, feature)->position_squares;
    }
    return total;
}

static double share_explained(double within, double total)
{
    /* Rounding must not show as a little explained by one cluster. */
    return within < total * (1 - 1e-12) ? 1 - within / total : 0;
}

double profile_total_squares(const Profile *profile)
{
    const Space *space = &profile->model->features.space;
    double *centre = palloc0(space_centre_width(space) * sizeof(double));

    tally_move_centres(space, &profile->overall, centre);
    return tally_squares_about(space, &profile->overall, centre);
}

double profile_explained(const Profile *profile)
{
    return share_explained(profile->overall.totals->sse, profile_total_squares(profile));
}

/* A feature of weight 0 has no position, but the clusters may still differ in it. */
static double feature_squares(const Profile *profile, int cluster, const Feature *feature)
{
    if (is_category(feature))
        return category_squares(profile, cluster, feature);

    const Moments *moments = profile_moments(profile, cluster, feature);

    return profile->model->features.space.scale[feature->slot] > 0 ? moments->position_squares
                                                                   : moments->squares;
}

double profile_importance(const Profile *profile, const Feature *feature)
{
    double within = 0;

    CHECK_FOR_INTERRUPTS();
    for (int cluster = 0; cluster < profile->model->tally.k; cluster++)
        within += feature_squares(profile, cluster, feature);
    return share_explained(within, feature_squares(profile, ALL_CLUSTERS, feature));
}

double profile_mean(const Profile *profile, int cluster, const Feature *number)
{
    const Moments *moments = profile_moments(profile, cluster, number);

    return moments->weight > 0 ? moments->mean : NAN;
}

/* Weights above 1 stand for repeated rows.  Smaller ones only say how the rows compare. */
static double sample_deviation(const Profile *profile, int cluster, double variance, double weight)
{
    const ClusterTotals *totals = profile_totals(profile, cluster);
    double count = weight * fmax(totals->rows / totals->weight, 1);

    return count > 1 ? sqrt(variance * (count / (count - 1))) : NAN;
}

double profile_deviation(const Profile *profile, int cluster, const Feature *number)
{
    const Moments *moments = profile_moments(profile, cluster, number);

    return sample_deviation(profile, cluster, moments->squares / moments->weight, moments->weight);
}

double profile_robust_mean(const Profile *profile, int cluster, const Feature *number)
{
    return profile_moments(profile, cluster, number)->weight > 0
               ? robust_moments(profile, cluster, number->slot).mean
               : NAN;
}

double profile_robust_variance(const Profile *profile, int cluster, const Feature *number)
{
    return robust_moments(profile, cluster, number->slot).variance;
}

double profile_z_score(const Profile *profile, int cluster, int other, const Feature *number)
{
    const Moments *own = profile_moments(profile, cluster, number);
    const Moments *theirs = profile_moments(profile, other, number);
    const Moments *all = profile_moments(profile, ALL_CLUSTERS, number);
    const double difference = own->position_mean - theirs->position_mean;

    if (own->weight == 0 || theirs->weight == 0 || all->position_squares == 0)
        return NAN;
    if ((difference > 0) != (profile_robust_mean(profile, cluster, number) >
                             profile_robust_mean(profile, other, number)))
        return 0;
    return difference / sqrt(all->position_squares / all->weight);
}

double profile_missing_share(const Profile *profile, int cluster, const Feature *feature)
{
    double present = is_category(feature) ? 0 : profile_moments(profile, cluster, feature)->weight;

    for (int i = 0; i < feature->level_count; i++)
        present += level_weights(profile, cluster, feature)[i];

    const double share = 1 - present / profile_totals(profile, cluster)->weight;

    /* The two weights are summed in different orders. */
    return share < 1e-9 ? 0 : share;
}

const char *profile_transform_name(const Profile *profile, const Feature *feature)
{
    if (is_category(feature))
        return kind_names[KIND_CATEGORY];

    const char *name = scaling_names[profile->model->features.scalings[feature->slot]];
    const Moments *all = profile_moments(profile, ALL_CLUSTERS, feature);
    const double variance = robust_moments(profile, ALL_CLUSTERS, feature->slot).variance;

    return all->squares / all->weight > NOTABLY_CAPPED * variance ? psprintf("%s, capped", name)
                                                                  : name;
}

double profile_shares(const Profile *profile, int cluster, const Feature *category, double *shares)
{
    const double *weights = level_weights(profile, cluster, category);
    double total = 0;

    for (int i = 0; i < category->level_count; i++)
        total += weights[i];
    for (int i = 0; i < category->level_count; i++)
        shares[i] = total > 0 ? weights[i] / total : NAN;
    return total;
}

double profile_share_deviation(const Profile *profile, int cluster, double share, double weight)
{
    return sample_deviation(profile, cluster, share * (1 - share), weight);
}

int profile_commonest(const Profile *profile, int cluster, const Feature *category)
{
    const double *weights = level_weights(profile, cluster, category);
    int commonest = -1;

    for (int i = 0; i < category->level_count; i++) {
        if (weights[i] > (commonest >= 0 ? weights[commonest] : 0))
            commonest = i;
    }
    return commonest;
}

const char *profile_typical(const Profile *profile, int cluster, const Feature *feature)
{
    if (!is_category(feature)) {
        double mean = profile_mean(profile, cluster, feature);

        return isnan(mean) ? NULL : number_to_text(feature->column->kind, mean);
    }

    int level = profile_commonest(profile, cluster, feature);

    return level >= 0 ? profile->model->features.labels[feature->first_level + level] : NULL;
}
