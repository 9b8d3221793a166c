/*
 * A cluster's traits are the features in which it lies furthest from all the rows, in standard
 * deviations.  A trait that only repeats an earlier one, as a charge repeats its minutes, is
 * skipped.  If those would suit a neighbour too, the weakest gives way to what tells the two apart.
 */
#include "explain/traits.h"

#include "miscadmin.h"

#include <math.h>

#define FEWEST_TRAITS 2

/* In standard deviations. */
#define SAME_TRAIT 0.02

#define MOST_CANDIDATES 32
#define CLUSTERS_COMPARED 16

/* A rare level's tiny variance would make any change in its share look large. */
#define LEAST_SHARE_VARIANCE 0.1

/* Past this share, the mean of the rest is not worth naming. */
#define MOSTLY_MISSING 0.75

/* A trait tells two clusters apart if it has this share of the strength of the best. */
#define TELLING_SHARE 0.7

/* Two means look alike within this share of their size, and of a standard deviation. */
#define ALIKE_MEANS 0.12

/* Finding neighbours takes the square of k, and nobody compares more descriptions than these. */
#define MOST_RIVALLED_CLUSTERS 100

double share_z_score(double share, double other_share)
{
    return (share - other_share) /
           sqrt(fmax(other_share * (1 - other_share), LEAST_SHARE_VARIANCE));
}

double level_share(const Profile *profile, int cluster, const Feature *category, int level)
{
    double *shares = palloc(category->level_count * sizeof(double));

    profile_shares(profile, cluster, category, shares);

    const double share = shares[level];

    pfree(shares);
    return share;
}

/* What a cluster has says more than what it lacks. */
static Trait category_trait(const Profile *profile, int cluster, int other, const Feature *category)
{
    const Space *space = &profile->summary.features.space;
    Trait trait = {category, .strength = -1};

    if (category->level_count < 2 || space->mismatch[category->slot - space->numbers] == 0)
        return trait;

    double *shares = palloc(category->level_count * sizeof(double) * 2);
    double *other_shares = shares + category->level_count;

    profile_shares(profile, cluster, category, shares);
    profile_shares(profile, other, category, other_shares);
    for (int level = 0; level < category->level_count; level++) {
        double z_score = share_z_score(shares[level], other_shares[level]);
        double strength = z_score >= 0 ? z_score : shares[level] < 0.1 ? -0.6 * z_score : 0;

        if (strength > trait.strength && !isnan(z_score))
            trait = (Trait){category, level, .strength = strength};
    }
    pfree(shares);
    return trait;
}

/* Only values of 0 and 1, but for a few, give a mean between them such a variance. */
bool is_flag(const Profile *profile, const Feature *number)
{
    const double mean = profile_robust_mean(profile, ALL_CLUSTERS, number);
    const double variance = profile_robust_variance(profile, ALL_CLUSTERS, number);
    const bool has_caps = profile->summary.features.space.low != NULL;

    return number->column->kind == KIND_NUMBER &&
           profile->summary.features.scalings[number->slot] == SCALING_TWO_VALUES &&
           fabs(variance - mean * (1 - mean)) < (has_caps ? 0.02 : 1e-9) * variance;
}

/* A capped value, or rounding, can put the mean just outside 0 to 1. */
double flag_share(const Profile *profile, int cluster, const Feature *flag)
{
    const double mean = profile_robust_mean(profile, cluster, flag);

    return isnan(mean) ? NAN : fmin(fmax(mean, 0), 1);
}

double visible_z_score(const Profile *profile, int cluster, int other, const Feature *number)
{
    const double z_score = profile_z_score(profile, cluster, other, number);

    if (profile->summary.features.space.log_unit[number->slot] == 0 || isnan(z_score))
        return z_score;

    const double theirs = profile_robust_mean(profile, other, number);
    const double difference = fabs(profile_robust_mean(profile, cluster, number) - theirs);
    const double deviation = sqrt(profile_robust_variance(profile, ALL_CLUSTERS, number));

    return difference < ALIKE_MEANS * fmin(fabs(theirs), deviation)
               ? copysign(difference / deviation, z_score)
               : z_score;
}

static double missing_z_score(const Profile *profile, int cluster, int other,
                              const Feature *feature)
{
    return share_z_score(profile_missing_share(profile, cluster, feature),
                         profile_missing_share(profile, other, feature));
}

/*
 * How a cluster differs from another in one feature.  The strength is negative if it cannot.  An
 * ordinary mean may fill a description out, but an ordinary share would only be noise.
 */
static Trait trait_of(const Profile *profile, int cluster, int other, const Feature *feature)
{
    const double missing = missing_z_score(profile, cluster, other, feature);
    Trait trait = {feature, .strength = -1};

    if (is_longitude(feature))
        return trait;
    if (is_category(feature))
        trait = category_trait(profile, cluster, other, feature);
    else
        trait.strength = fmax(fabs(visible_z_score(profile, cluster, other, feature)), -1);
    if (missing >= NOTABLE && (missing > trait.strength ||
                               profile_missing_share(profile, cluster, feature) > MOSTLY_MISSING))
        return (Trait){feature, MISSING_LEVEL, .strength = missing};
    if (other == ALL_CLUSTERS && trait.strength < NOTABLE &&
        (is_category(feature) || is_flag(profile, feature)))
        trait.strength = -1;
    return trait;
}

static double trait_z_score_against(const Profile *profile, int cluster, int other, Trait trait)
{
    if (trait.level == MISSING_LEVEL)
        return missing_z_score(profile, cluster, other, trait.feature);
    if (!is_category(trait.feature))
        return visible_z_score(profile, cluster, other, trait.feature);
    return share_z_score(level_share(profile, cluster, trait.feature, trait.level),
                         level_share(profile, other, trait.feature, trait.level));
}

double trait_z_score(const Profile *profile, int cluster, Trait trait)
{
    return trait_z_score_against(profile, cluster, ALL_CLUSTERS, trait);
}

/* With two clusters, any features that split them cleanly look alike, so there is no telling. */
static bool repeats(const Profile *profile, Trait a, Trait b)
{
    int k = profile->summary.tally.k;
    bool same = k > 2 && a.strength >= NOTABLE && a.feature->place == b.feature->place &&
                is_category(a.feature) == is_category(b.feature);

    for (int cluster = 0; same && cluster < Min(k, CLUSTERS_COMPARED); cluster++)
        same = fabs(fabs(trait_z_score(profile, cluster, a)) -
                    fabs(trait_z_score(profile, cluster, b))) < SAME_TRAIT;
    return same;
}

/* The strongest traits against another cluster, strongest first.  Returns their count. */
static int rank_traits(const Profile *profile, int cluster, int other, Trait *ranked)
{
    int count = 0;

    for (int i = 0; i < profile->feature_count; i++) {
        Trait trait = trait_of(profile, cluster, other, &profile->features[i]);
        int place = count;

        CHECK_FOR_INTERRUPTS();
        if (!(trait.strength >= 0))
            continue;
        for (; place > 0 && trait.strength > ranked[place - 1].strength + 1e-9; place--)
            ranked[place] = ranked[place - 1];
        trait.other = other;
        ranked[place] = trait;
        count = Min(count + 1, MOST_CANDIDATES);
    }
    return count;
}

static int choose_against_all(const Profile *profile, int cluster, Trait *chosen)
{
    Trait ranked[MOST_CANDIDATES + 1];
    int candidates = rank_traits(profile, cluster, ALL_CLUSTERS, ranked);
    int count = 0;

    for (int i = 0; i < candidates && count < MOST_TRAITS; i++) {
        bool is_wanted = ranked[i].strength >= NOTABLE || count < FEWEST_TRAITS;

        for (int j = 0; j < count && is_wanted; j++)
            is_wanted = !repeats(profile, chosen[j], ranked[i]);
        if (is_wanted)
            chosen[count++] = ranked[i];
    }
    if (count < FEWEST_TRAITS && candidates >= FEWEST_TRAITS)
        chosen[count++] = ranked[1];
    return count;
}

/* Which of the traits tells a cluster from a rival about as well as the best could; or -1. */
static int telling_trait(const Profile *profile, int cluster, const Trait *traits, int count,
                         Trait best)
{
    for (int i = 0; i < count; i++) {
        if (fabs(trait_z_score_against(profile, cluster, best.other, traits[i])) >=
            TELLING_SHARE * best.strength)
            return i;
    }
    return -1;
}

/* A trait that only fills a description out gives way first, and then the weakest. */
static int place_to_give(const Trait *traits, int count, const bool *is_needed)
{
    for (int i = count - 1; i >= 0; i--) {
        if (!is_needed[i] && (traits[i].strength < NOTABLE || count == MOST_TRAITS))
            return i;
    }
    return count;
}

/* It is told against all the rows if that says the same. */
static Trait plainest_form(const Profile *profile, int cluster, Trait trait)
{
    const double z_score = trait_z_score(profile, cluster, trait);

    if (fabs(z_score) >= NOTABLE &&
        z_score * trait_z_score_against(profile, cluster, trait.other, trait) > 0)
        trait.other = ALL_CLUSTERS;
    return trait;
}

int choose_traits(const Profile *profile, int cluster, Rivals rivals, Trait chosen[MOST_TRAITS])
{
    bool is_needed[MOST_TRAITS] = {false};
    int count = choose_against_all(profile, cluster, chosen);

    for (int i = 0; i < rivals.count; i++) {
        Trait ranked[MOST_CANDIDATES + 1];

        if (rank_traits(profile, cluster, rivals.clusters[i], ranked) == 0 ||
            ranked[0].strength <= rivals.least_strength)
            continue;

        int place = telling_trait(profile, cluster, chosen, count, ranked[0]);

        if (place < 0) {
            place = place_to_give(chosen, count, is_needed);
            chosen[place] = plainest_form(profile, cluster, ranked[0]);
            count = Max(count, place + 1);
        } else if (chosen[place].strength < NOTABLE)
            chosen[place].other = rivals.clusters[i];
        is_needed[place] = true;
    }
    for (int i = 0; i < count; i++) {
        const double z_score = trait_z_score(profile, cluster, chosen[i]);

        chosen[i].direction = (z_score >= NOTABLE) - (z_score <= -NOTABLE);
    }
    return count;
}

/* The squared distances between the clusters' means; infinite to itself, and to an empty one. */
static double *sqdists_between(const Summary *summary)
{
    const Space *space = &summary->features.space;
    const size_t width = space_centre_width(space);
    const size_t k = summary->tally.k;
    double *means = palloc0(k * width * sizeof(double));
    double *sqdists = palloc(k * k * sizeof(double));

    tally_move_centres(space, &summary->tally, means);
    for (size_t a = 0; a < k; a++) {
        CHECK_FOR_INTERRUPTS();
        for (size_t b = 0; b <= a; b++)
            sqdists[a * k + b] = sqdists[b * k + a] =
                a != b && summary->tally.totals[a].weight > 0 && summary->tally.totals[b].weight > 0
                    ? centre_sqdist(space, means + a * width, means + b * width)
                    : INFINITY;
    }
    pfree(means);
    return sqdists;
}

/* Fill a cluster's next place for a rival with this one, if it is the nearest so far. */
static void offer_rival(Rivals *rivals, int place, const double *sqdists, int other)
{
    if (sqdists[other] < (rivals->count > place ? sqdists[rivals->clusters[place]] : INFINITY)) {
        rivals->clusters[place] = other;
        rivals->count = place + 1;
    }
}

Rivals *find_rivals(const Profile *profile)
{
    const int k = profile->summary.tally.k;
    Rivals *rivals = palloc0(k * sizeof(Rivals));

    if (k > MOST_RIVALLED_CLUSTERS)
        return rivals;

    const double *sqdists = sqdists_between(&profile->summary);

    for (int cluster = 0; cluster < k; cluster++) {
        rivals[cluster].least_strength = NOTABLE;
        for (int other = 0; other < k; other++)
            offer_rival(&rivals[cluster], 0, sqdists + (size_t)cluster * k, other);
    }
    for (int cluster = 0; cluster < k; cluster++) {
        const int nearest = rivals[cluster].clusters[0];

        if (rivals[cluster].count > 0 && rivals[nearest].clusters[0] != cluster)
            offer_rival(&rivals[nearest], 1, sqdists + (size_t)nearest * k, cluster);
    }
    return rivals;
}
