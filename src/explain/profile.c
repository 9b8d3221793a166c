/* Means, deviations, shares and importances, worked out from the moments of each cluster. */
#include "explain/profile.h"

#include "miscadmin.h"
#include "utils/datetime.h"

#include "features/place.h"

#include <math.h>

/* In scaled units: only a far group lies so far from the mean of all the rows. */
#define FAR_GROUP_DISTANCE 4

/* Capping is worth a mention once it takes a tenth off a number's variance. */
#define NOTABLY_CAPPED 1.1

/* Even places all over the Earth stay below this multiple of their scatter. */
#define DISTORTED_COORDINATE 4

static const Tally *tally_of(const Profile *profile, int cluster)
{
    return cluster == ALL_CLUSTERS ? &profile->overall : &profile->summary.tally;
}

static int index_of(int cluster)
{
    return cluster == ALL_CLUSTERS ? 0 : cluster;
}

Moments profile_cell(const Profile *profile, int cluster, int slot)
{
    return tally_cell(&profile->summary.features.space, tally_of(profile, cluster),
                      index_of(cluster), slot);
}

/* A far group is real, so it keeps its own mean even where it lies past a cap. */
static RobustMoments robust_moments(const Profile *profile, int cluster, int number)
{
    if (cluster == ALL_CLUSTERS && profile->robust_overall != NULL)
        return profile->robust_overall[number];

    const Moments *own = (const Moments[]){profile_cell(profile, cluster, number)};
    const Transform transform = feature_transform(&profile->summary.features, number);
    const double offset = own->position_mean - profile->overall.moments[number].position_mean;

    if (fabs(offset) > FAR_GROUP_DISTANCE &&
        (own->mean < transform.low || own->mean > transform.high))
        return (RobustMoments){own->mean, own->squares / own->weight};
    return capped_moments(own, transform);
}

static void pool_robust_moments(Profile *profile, int number)
{
    const Moments *plain = &profile->overall.moments[number];
    Moments pooled = {0};
    bool differs = false;

    CHECK_FOR_INTERRUPTS();
    for (int cluster = 0; cluster < profile->summary.tally.k; cluster++) {
        const Moments *own = (const Moments[]){profile_cell(profile, cluster, number)};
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

Profile profile_of(const Summary *summary)
{
    const Space *space = &summary->features.space;
    Profile profile = {
        .summary = *summary,
        .features = feature_list(&summary->features),
        .feature_count = feature_count(&summary->features),
        .overall = {1, palloc0(sizeof(ClusterTotals)), palloc0(space->numbers * sizeof(Moments)),
                    palloc0(space_levels(space) * sizeof(double)), NULL},
    };

    for (int cluster = 0; cluster < summary->tally.k; cluster++) {
        CHECK_FOR_INTERRUPTS();
        tally_merge_cluster(space, &profile.overall, 0, &summary->tally, cluster);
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
    return tally_of(profile, cluster)->totals + index_of(cluster);
}

static const double *level_weights(const Profile *profile, int cluster, const Feature *category)
{
    const size_t levels = space_levels(&profile->summary.features.space);

    return tally_of(profile, cluster)->level_weights + index_of(cluster) * levels +
           category->first_level;
}

static double category_squares(const Profile *profile, int cluster, const Feature *category)
{
    return level_squares(level_weights(profile, cluster, category), category->level_count);
}

/* A feature's sum of squares in the scaled space, its derived numbers included. */
static double scaled_squares(const Profile *profile, int cluster, const Feature *feature)
{
    const Space *space = &profile->summary.features.space;
    int slots[MOST_FEATURE_SLOTS];
    const int count = feature_slots(feature, slots);
    double sum = 0;

    for (int i = 0; i < count; i++)
        sum += slots[i] < space->numbers ? profile_cell(profile, cluster, slots[i]).position_squares
                                         : space->mismatch[slots[i] - space->numbers] *
                                               category_squares(profile, cluster, feature);
    return sum;
}

double profile_squares(const Profile *profile, int cluster)
{
    double total = 0;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < profile->feature_count; i++)
        total += scaled_squares(profile, cluster, &profile->features[i]);
    return total;
}

static double share_explained(double within, double total)
{
    /* Rounding must not show as a little explained by one cluster. */
    return within < total * (1 - 1e-12) ? 1 - within / total : 0;
}

double profile_total_squares(const Profile *profile)
{
    const Space *space = &profile->summary.features.space;
    double *centre = palloc0(space_centre_width(space) * sizeof(double));

    tally_move_centres(space, &profile->overall, centre);
    return tally_squares_about(space, &profile->overall, centre);
}

double profile_explained(const Profile *profile)
{
    return share_explained(profile->overall.totals->sse, profile_total_squares(profile));
}

static bool is_time(const Feature *feature)
{
    return feature->column->kind == KIND_TIME;
}

/* The moments of a time's cosine, and after them those of its sine, until the end of the block. */
#define clock_moments(profile, cluster, time)                                                      \
    ((const Moments[]){profile_cell(profile, cluster, (time)->column->derived_slot),               \
                       profile_cell(profile, cluster, (time)->column->derived_slot + 1)})

/* The same for the axes of a place. */
#define sphere_moments(profile, cluster, place)                                                    \
    ((const Moments[SPHERE_AXES]){profile_cell(profile, cluster, (place)->sphere),                 \
                                  profile_cell(profile, cluster, (place)->sphere + 1),             \
                                  profile_cell(profile, cluster, (place)->sphere + 2)})

MeanPlace profile_place(const Profile *profile, int cluster, const PlaceSlots *place)
{
    return mean_place(&profile->summary.features.space, sphere_moments(profile, cluster, place),
                      place);
}

/*
 * The plain variance is wrong where strays were capped, or longitudes lie on both sides of the date
 * line.  It then far exceeds what the scatter on the sphere leaves room for, and that is used.
 */
static double coordinate_variance(const Profile *profile, int cluster, const Feature *coordinate)
{
    const Moments *moments = profile_moments(profile, cluster, coordinate);
    const Moments latitudes = profile_cell(profile, cluster, coordinate->place->latitude);
    const MeanPlace mean = profile_place(profile, cluster, coordinate->place);
    const double plain = moments->squares / moments->weight;
    const double scatter = mean.scatter / DEGREE / DEGREE;
    const double shrinking = is_longitude(coordinate) ? pow(cos(mean.latitude * DEGREE), 2) : 1;
    const double northward = latitudes.squares / latitudes.weight;

    if (!(plain * shrinking > DISTORTED_COORDINATE * scatter))
        return plain;
    return (northward <= DISTORTED_COORDINATE * scatter ? fmax(scatter - northward, 0)
                                                        : scatter / 2) /
           shrinking;
}

/* A latitude and a longitude both have those of their place. */
static double place_squares(const Profile *profile, int cluster, const Feature *coordinate)
{
    const double weight = profile_moments(profile, cluster, coordinate)->weight;

    return weight > 0 ? weight * profile_place(profile, cluster, coordinate->place).scatter : 0;
}

static double unscaled_squares(const Profile *profile, int cluster, const Feature *feature)
{
    if (is_time(feature))
        return clock_moments(profile, cluster, feature)[0].squares +
               clock_moments(profile, cluster, feature)[1].squares;
    return is_category(feature) ? category_squares(profile, cluster, feature)
                                : profile_moments(profile, cluster, feature)->squares;
}

/* A feature of weight 0 has no position, but the clusters may still differ in it. */
double profile_importance(const Profile *profile, const Feature *feature)
{
    double (*const squares)(const Profile *, int, const Feature *) =
        feature->place != NULL                               ? place_squares
        : scaled_squares(profile, ALL_CLUSTERS, feature) > 0 ? scaled_squares
                                                             : unscaled_squares;
    double within = 0;

    CHECK_FOR_INTERRUPTS();
    for (int cluster = 0; cluster < profile->summary.tally.k; cluster++)
        within += squares(profile, cluster, feature);
    return share_explained(within, squares(profile, ALL_CLUSTERS, feature));
}

double profile_mean(const Profile *profile, int cluster, const Feature *number)
{
    const Moments *moments = profile_moments(profile, cluster, number);

    if (moments->weight == 0)
        return NAN;
    if (number->place != NULL) {
        const MeanPlace mean = profile_place(profile, cluster, number->place);

        return is_longitude(number) ? mean.longitude : mean.latitude;
    }
    return is_time(number) ? circular_moments(clock_moments(profile, cluster, number)).mean
                           : moments->mean;
}

double mean_difference(const Feature *feature, double mean, double other)
{
    if (is_longitude(feature))
        return remainder(mean - other, 360);
    return is_time(feature) ? remainder(mean - other, SECS_PER_DAY) : mean - other;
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
    const double variance = is_time(number) || number->place != NULL
                                ? profile_robust_variance(profile, cluster, number)
                                : moments->squares / moments->weight;

    return sample_deviation(profile, cluster, variance, moments->weight);
}

double profile_robust_mean(const Profile *profile, int cluster, const Feature *number)
{
    if (is_time(number) || number->place != NULL ||
        profile_moments(profile, cluster, number)->weight == 0)
        return profile_mean(profile, cluster, number);
    return robust_moments(profile, cluster, number->slot).mean;
}

double profile_robust_variance(const Profile *profile, int cluster, const Feature *number)
{
    if (number->place != NULL)
        return coordinate_variance(profile, cluster, number);
    return is_time(number) ? circular_moments(clock_moments(profile, cluster, number)).variance
                           : robust_moments(profile, cluster, number->slot).variance;
}

/* The distance between two means on the clock.  It has no sign, for no time is above another. */
static double clock_z_score(const Profile *profile, int cluster, int other, const Feature *time)
{
    const Moments *own = clock_moments(profile, cluster, time);
    const Moments *theirs = clock_moments(profile, other, time);
    const Moments *all = clock_moments(profile, ALL_CLUSTERS, time);
    const double squares = all[0].position_squares + all[1].position_squares;
    const double distance = hypot(own[0].position_mean - theirs[0].position_mean,
                                  own[1].position_mean - theirs[1].position_mean);

    if (own->weight == 0 || theirs->weight == 0 || squares == 0)
        return NAN;
    return distance / sqrt(squares / all->weight);
}

/* The same on the sphere.  A cluster in the middle also stands out, by being less scattered. */
static double place_z_score(const Profile *profile, int cluster, int other, const PlaceSlots *place)
{
    const Moments *own = sphere_moments(profile, cluster, place);
    const Moments *theirs = sphere_moments(profile, other, place);
    const double scale = profile->summary.features.space.scale[place->sphere];
    const double spread = sqrt(profile_place(profile, ALL_CLUSTERS, place).scatter);
    double distance = other == ALL_CLUSTERS
                          ? fmax(spread - sqrt(profile_place(profile, cluster, place).scatter), 0)
                          : 0;

    if (own->weight == 0 || theirs->weight == 0 || spread == 0 || scale == 0)
        return NAN;
    for (int j = 0; j < SPHERE_AXES; j++)
        distance = hypot(distance, (own[j].position_mean - theirs[j].position_mean) / scale);
    return distance / spread;
}

double profile_z_score(const Profile *profile, int cluster, int other, const Feature *number)
{
    const Moments *own = profile_moments(profile, cluster, number);
    const Moments *theirs = profile_moments(profile, other, number);
    const Moments *all = profile_moments(profile, ALL_CLUSTERS, number);
    const double difference = own->position_mean - theirs->position_mean;

    if (number->place != NULL)
        return place_z_score(profile, cluster, other, number->place);
    if (is_time(number))
        return clock_z_score(profile, cluster, other, number);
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

    const char *name = scaling_names[profile->summary.features.scalings[feature->slot]];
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

    return level >= 0 ? profile->summary.features.labels[feature->first_level + level] : NULL;
}
