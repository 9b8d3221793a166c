/* Choosing the two features or components that show a model best, and ranking them. */
#include "plots/dimensions.h"

#include "miscadmin.h"

#include "engine/data/components.h"
#include "pg/names.h"

#include <math.h>

/* A longer vector is shown by its principal components, as no two elements say much about it. */
#define LONGEST_PLAIN_VECTOR 10

#define REDUNDANT_CORRELATION 0.98

/* A number shows more on an axis than a category does, if it has this share of its importance. */
#define NUMBER_OVER_CATEGORY 0.75

#define MOST_CANDIDATES 16
#define MOST_COMPARED_CLUSTERS 50
#define CLEARLY_LESS_OVERLAP 0.95

static bool varies(const Profile *profile, const Feature *feature)
{
    return is_category(feature) ? feature->level_count > 1
                                : profile_moments(profile, ALL_CLUSTERS, feature)->squares > 0;
}

static int compare_values(const void *first, const void *second, void *context)
{
    const double *values = context;
    int a = *(const int *)first;
    int b = *(const int *)second;

    return values[a] > values[b] ? -1 : values[a] < values[b] ? 1 : a - b;
}

int *rank_largest_first(const double *values, int count)
{
    int *order = palloc(count * sizeof(int));

    for (int i = 0; i < count; i++)
        order[i] = i;
    qsort_arg(order, count, sizeof(int), compare_values, unconstify(double *, values));
    return order;
}

/* Ranking by slot gives ties to the numbers, and then to the user's order. */
const Feature **rank_features(const Profile *profile)
{
    const int count = profile->feature_count;
    const int numbers = count - profile->summary.features.space.categories;
    const int derived = profile->summary.features.space.numbers - numbers;
    const Feature **by_slot = palloc(count * sizeof(void *));
    const Feature **ranked = palloc(count * sizeof(void *));
    double *importances = palloc(count * sizeof(double));

    for (const Feature *feature = profile->features; feature < profile->features + count;
         feature++) {
        const int place = feature->slot - (is_category(feature) ? derived : 0);

        by_slot[place] = feature;
        importances[place] = varies(profile, feature) ? profile_importance(profile, feature) : -1;
    }

    const int *order = rank_largest_first(importances, count);

    for (int i = 0; i < count; i++)
        ranked[i] = by_slot[order[i]];
    return ranked;
}

int *rank_levels(const Profile *profile, const Feature *category)
{
    double *shares = palloc(category->level_count * sizeof(double));

    profile_shares(profile, ALL_CLUSTERS, category, shares);
    return rank_largest_first(shares, category->level_count);
}

/* A number's mean and variance in a cluster: as it is, or as it is scaled. */
static RobustMoments moments_in(const Profile *profile, int cluster, const Feature *number,
                                bool is_scaled)
{
    const Moments *own = profile_moments(profile, cluster, number);

    return is_scaled ? (RobustMoments){own->position_mean, own->position_squares / own->weight}
                     : (RobustMoments){profile_robust_mean(profile, cluster, number),
                                       profile_robust_variance(profile, cluster, number)};
}

/* The strongest correlation that two numbers can have, given their moments in each cluster. */
static double correlation_bound(const Profile *profile, const Feature *a, const Feature *b,
                                bool is_scaled)
{
    const RobustMoments all_a = moments_in(profile, ALL_CLUSTERS, a, is_scaled);
    const RobustMoments all_b = moments_in(profile, ALL_CLUSTERS, b, is_scaled);
    double between = 0;
    double within = 0;
    double weight = 0;

    for (int cluster = 0; cluster < profile->summary.tally.k; cluster++) {
        const RobustMoments own_a = moments_in(profile, cluster, a, is_scaled);
        const RobustMoments own_b = moments_in(profile, cluster, b, is_scaled);
        const double both = fmin(profile_moments(profile, cluster, a)->weight,
                                 profile_moments(profile, cluster, b)->weight);

        if (both > 0) {
            between += both * (own_a.mean - all_a.mean) * (own_b.mean - all_b.mean);
            within += both * sqrt(own_a.variance) * sqrt(own_b.variance);
            weight += both;
        }
    }
    return (fabs(between) + within) / weight / sqrt(all_a.variance) / sqrt(all_b.variance);
}

/*
 * Whether one number may be little more than another in other units, as a charge is of its minutes.
 * The two would plot as a line.  A model keeps no covariances, so this also holds of two that
 * merely set the clusters apart in the same way, and there too a third feature shows more.
 */
static bool are_redundant(const Profile *profile, const Feature *a, const Feature *b)
{
    return profile->summary.tally.k > 1 && !is_category(a) && !is_category(b) &&
           (correlation_bound(profile, a, b, true) > REDUNDANT_CORRELATION ||
            correlation_bound(profile, a, b, false) > REDUNDANT_CORRELATION);
}

static Dimension of_feature(const Feature *feature)
{
    return (Dimension){ROLE_FEATURE, feature, 0};
}

bool is_embedding(const Feature *feature)
{
    return feature->column->length > LONGEST_PLAIN_VECTOR;
}

/* The squared distance between two clusters in a number, in deviations within them. */
static double squared_separation(const Profile *profile, int a, int b, const Feature *number)
{
    const Moments *first = profile_moments(profile, a, number);
    const Moments *second = profile_moments(profile, b, number);
    const double difference = first->position_mean - second->position_mean;
    const double variance =
        (first->position_squares + second->position_squares) / (first->weight + second->weight);

    return difference != 0 && first->weight > 0 && second->weight > 0
               ? difference * difference / variance
               : 0;
}

/*
 * How much the clusters would overlap in a plot of two numbers: Bhattacharyya's coefficient.  The
 * two may be correlated, so each pair of clusters counts as no further apart than in the better.
 */
static double overlap(const Profile *profile, const Feature *x, const Feature *y)
{
    double sum = 0;

    for (int a = 0; a < profile->summary.tally.k; a++) {
        for (int b = 0; b < a; b++)
            sum += sqrt(profile_totals(profile, a)->weight) *
                   sqrt(profile_totals(profile, b)->weight) *
                   exp(-fmax(squared_separation(profile, a, b, x),
                             squared_separation(profile, a, b, y)) /
                       8);
    }
    return sum;
}

/* Whether a number shows what the other axis does not, clearly better than a more important one. */
static bool shows_more(const Profile *profile, const Feature *other, const Feature *number,
                       const Feature *best)
{
    return !is_category(other) && profile->summary.tally.k <= MOST_COMPARED_CLUSTERS &&
           overlap(profile, other, number) < CLEARLY_LESS_OVERLAP * overlap(profile, other, best);
}

/* The best dimension for one axis, given that of the other, which may be ROLE_NONE. */
static Dimension partner_of(const Profile *profile, const Feature **ranked, Dimension other)
{
    const Feature *number = NULL;
    const Feature *category = NULL;
    const Feature *redundant = NULL;
    double importance = -1; /* of the first number that will do */

    if (other.role == ROLE_COMPONENT)
        return (Dimension){ROLE_COMPONENT, NULL, 1 - other.component};
    if (other.role == ROLE_NONE)
        return is_embedding(ranked[0]) ? (Dimension){ROLE_COMPONENT, NULL, 0}
                                       : of_feature(ranked[0]);
    for (int i = 0; i < Min(profile->feature_count, MOST_CANDIDATES); i++) {
        const Feature *feature = ranked[i];

        CHECK_FOR_INTERRUPTS();
        if (feature == other.feature || !varies(profile, feature))
            continue;
        if (is_category(feature))
            category = category != NULL ? category : feature;
        else if (are_redundant(profile, other.feature, feature))
            redundant = redundant != NULL ? redundant : feature;
        else if (number == NULL || shows_more(profile, other.feature, feature, number)) {
            number = feature;
            importance = fmax(importance, profile_importance(profile, feature));
        }
    }
    if (category != NULL &&
        importance < NUMBER_OVER_CATEGORY * profile_importance(profile, category))
        return of_feature(category);
    number = number != NULL ? number : redundant;
    if (number == NULL)
        return (Dimension){.role = ROLE_CLUSTER};
    return is_embedding(number) && !is_embedding(other.feature)
               ? (Dimension){ROLE_COMPONENT, NULL, 0}
               : of_feature(number);
}

static Dimension dimension_named(const Profile *profile, const char *name)
{
    static const char *const component_names[COMPONENTS] = {"pc1", "pc2"};
    const FeatureSpace *features = &profile->summary.features;
    const int component = name_index(name, component_names, COMPONENTS);
    int count;
    int slot = find_feature(features, name, component >= 0, &count);

    if (count > 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"%s\" holds %d features, and an axis can show only one", name, count),
                errhint("Name one, as in \"%s[1]\", or a principal component: \"pc1\" or \"pc2\".",
                        name));
    for (int i = 0; count == 1 && i < profile->feature_count; i++) {
        if (profile->features[i].slot == slot)
            return of_feature(&profile->features[i]);
    }
    if (features->space.numbers < COMPONENTS)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("principal components need a model with at least two numeric features"),
                errhint("Name a feature instead, or leave the axis out."));
    return (Dimension){ROLE_COMPONENT, NULL, component};
}

/* Whether a rather than b goes on the y axis, which has more room for the names of levels. */
static bool belongs_on_y(const Feature *a, const Feature *b)
{
    if (is_category(a) && is_category(b))
        return a->level_count > b->level_count;
    return is_category(a) || is_category(b) ? is_category(a) : a > b;
}

void choose_dimensions(const Profile *profile, const char *x, const char *y, Dimension chosen[2])
{
    const Feature **ranked = rank_features(profile);

    chosen[1] = y != NULL ? dimension_named(profile, y) : (Dimension){.role = ROLE_NONE};
    chosen[0] = x != NULL ? dimension_named(profile, x) : partner_of(profile, ranked, chosen[1]);
    if (y != NULL)
        return;
    chosen[1] = partner_of(profile, ranked, chosen[0]);
    if (x == NULL && chosen[0].role == ROLE_FEATURE &&
        (chosen[1].role == ROLE_FEATURE ? belongs_on_y(chosen[0].feature, chosen[1].feature)
                                        : is_category(chosen[0].feature))) {
        Dimension first = chosen[0];

        chosen[0] = chosen[1];
        chosen[1] = first;
    }
}
