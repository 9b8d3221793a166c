/* Choosing the two features or components that show a model best, and ranking them. */
#include "plots/dimensions.h"

#include "miscadmin.h"

#include "engine/data/components.h"
#include "pg/names.h"

#include <math.h>

/* A longer vector is shown by its principal components, as no two elements say much about it. */
#define LONGEST_PLAIN_VECTOR 10

#define REDUNDANT_CORRELATION 0.98
#define MOST_CANDIDATES 16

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

/* The best dimension for one axis, given that of the other, which may be ROLE_NONE. */
static Dimension partner_of(const Profile *profile, const Feature **ranked, Dimension other)
{
    const Feature *redundant = NULL;

    if (other.role == ROLE_COMPONENT)
        return (Dimension){ROLE_COMPONENT, NULL, 1 - other.component};
    for (int i = 0; i < Min(profile->feature_count, MOST_CANDIDATES); i++) {
        const Feature *feature = ranked[i];

        CHECK_FOR_INTERRUPTS();
        if (other.role == ROLE_NONE)
            return is_embedding(feature) ? (Dimension){ROLE_COMPONENT, NULL, 0}
                                         : of_feature(feature);
        if (feature == other.feature || !varies(profile, feature))
            continue;
        if (is_embedding(feature) && !is_embedding(other.feature))
            return (Dimension){ROLE_COMPONENT, NULL, 0};
        if (!are_redundant(profile, other.feature, feature))
            return of_feature(feature);
        redundant = redundant != NULL ? redundant : feature;
    }
    return redundant != NULL ? of_feature(redundant) : (Dimension){.role = ROLE_CLUSTER};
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
