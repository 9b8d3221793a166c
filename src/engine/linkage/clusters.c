/*
 * The cost between two clusters takes O(features) from their centres, and that times both their
 * sizes from their members.  Categories add time for each level that occurs in either centre.
 */
#include "engine/linkage/clusters.h"

#include <string.h>

/* A shorter list of levels is about as quick to walk as to look up. */
#define FEWEST_LEVELS_FOR_DENSE 32

/* Centres are means of means, whose rounding can be large beside the distance between two. */
#define CENTRE_MARGIN 0x1p-10

static void list_members(Host *host, Clusters *clusters)
{
    const UniquePoints *points = clusters->points;
    const size_t bytes = points->width * sizeof(double);

    clusters->centres.coordinates = host_alloc(host, points->count, bytes);
    clusters->members = host_alloc(host, points->count, sizeof(ClusterMember));
    for (int32_t i = 0; i < points->count; i++) {
        memcpy(unique_coordinates(&clusters->centres, i), unique_coordinates(points, i), bytes);
        clusters->members[i] = (ClusterMember){.next = NO_POINT, .size = 1, .part = 1};
        host_check_at(host, i, points->width);
    }
}

static void list_shares(Host *host, Clusters *clusters)
{
    const UniquePoints *points = clusters->points;
    const int categories = points->space->categories;
    const int levels = space_levels(points->space) + categories;

    clusters->shares = host_alloc(host, points->count, sizeof(LevelShare *));
    clusters->share_items = host_alloc(host, points->count, categories * sizeof(LevelShare));
    clusters->longest.products = host_alloc(host, levels, sizeof(double));
    clusters->longest.norms = host_alloc(host, levels, sizeof(double));
    for (int32_t i = 0; i < points->count; i++) {
        clusters->shares[i] = shares_of_row(&points->categories, unique_levels(points, i),
                                            clusters->share_items + (size_t)i * categories);
        host_check_at(host, i, categories);
    }
}

/*
 * If all weights are tiny, costs would underflow and inverse weights overflow: so change the unit.
 */
static void invert_weights(Host *host, Clusters *clusters)
{
    const UniquePoints *points = clusters->points;
    double largest = 0;

    for (int32_t i = 0; i < points->count && largest < 1; i++)
        largest = fmax(largest, points->weights[i]);
    clusters->weight_unit = ldexp(1, ilogb(fmin(largest, 1)) / 2 * 2);
    clusters->inverse_weights = host_alloc(host, points->count, sizeof(double));
    for (int32_t i = 0; i < points->count; i++) {
        clusters->inverse_weights[i] = clusters->weight_unit / points->weights[i] / 2;
        host_check_at(host, i, 1);
    }
}

Clusters clusters_of_points(Host *host, const UniquePoints *points, Method method)
{
    Clusters clusters = {
        .method = method,
        .cost_is_root = (method == METHOD_AVERAGE || method == METHOD_WEIGHTED) &&
                        points->space->metric == METRIC_EUCLIDEAN,
        .points = points,
        .centres = *points,
        .weight_unit = 1,
        .longest = {.cluster = NO_POINT, .length = FEWEST_LEVELS_FOR_DENSE},
    };

    assert(method != METHOD_SINGLE);
    if (method == METHOD_WARD)
        invert_weights(host, &clusters);
    if (method_uses_members(method))
        list_members(host, &clusters);
    else if (points->space->categories > 0)
        list_shares(host, &clusters);
    return clusters;
}

void clusters_free(Host *host, Clusters *clusters)
{
    if (clusters->members != NULL)
        host_free(host, clusters->centres.coordinates);
    host_free_all(host, clusters->members, clusters->inverse_weights, clusters->shares,
                  clusters->share_items, clusters->longest.products, clusters->longest.norms);
}

static double cost_over_members(const void *context, int32_t a, int32_t b, double limit)
{
    const Clusters *clusters = context;
    const ClusterMember *members = clusters->members;
    double cost = 0;

    /* The lower number leads, so that the sum rounds alike from both sides. */
    for (int32_t i = (int32_t)smaller(a, b); i != NO_POINT && cost <= limit; i = members[i].next) {
        for (int32_t j = (int32_t)larger(a, b); j != NO_POINT; j = members[j].next) {
            double pair = unique_dissimilarity(clusters->points, i, j);

            if (clusters->method == METHOD_COMPLETE)
                cost = pair > cost ? pair : cost;
            else
                cost += members[i].part * members[j].part *
                        (clusters->cost_is_root ? sqrt(pair) : pair);
        }
    }
    return cost;
}

/*
 * On categories of many levels, centroid linkage grows one cluster that holds them all, and that is
 * compared with every other after each merge.  So the centre with the longest list is also kept in
 * an array.  Then |x - y|^2 = |x|^2 + |y|^2 - 2 x.y takes time only for the other centre's levels.
 */
static void remember_if_longest(Clusters *clusters, int32_t cluster)
{
    const Categories *categories = &clusters->points->categories;
    DenseCentre *dense = &clusters->longest;
    const LevelShare *item = clusters->shares[cluster];
    int32_t length = 0;

    for (const LevelShare *counted = item; counted != NULL; counted = counted->next)
        length++;
    if (length < dense->length)
        return;
    *dense = (DenseCentre){cluster, length, 0, dense->products, dense->norms};
    for (int j = 0, level = 0; j < categories->space->categories; j++, level++) {
        const Category *category = &categories->list[j];
        const double half = category->mismatch / 2;
        const LevelShare *last = item;

        while (last != NULL && last->level < category->missing_level)
            last = last->next;

        const double missing = shares_take(&last, category->missing_level);

        dense->products[category->missing_level] = 0;
        dense->norms[category->missing_level] = half * category->norm;
        for (; level < category->missing_level; level++) {
            const double overall = categories->levels[level].share;
            const double share = shares_take(&item, level) + missing * overall;

            dense->products[level] = half * share;
            dense->products[category->missing_level] += half * share * overall;
            dense->norms[level] = half;
            dense->norm += half * share * share;
        }
        item = last;
    }
}

/* No more than the categories' part of a centre's squared distance from the dense one. */
static double dense_lower_bound(const DenseCentre *dense, const LevelShare *item)
{
    double norms = dense->norm;
    double product = 0;

    for (; item != NULL; item = item->next) {
        norms += item->share * item->share * dense->norms[item->level];
        product += item->share * dense->products[item->level];
    }

    /* The subtraction cancels digits, so leave room for the rounding of millions of terms. */
    return norms * (1 - 0x1p-28) - 2 * product;
}

static double cost_between_centres(const void *context, int32_t a, int32_t b, double limit)
{
    const Clusters *clusters = context;
    const double *inverse = clusters->inverse_weights;
    const double divisor = inverse != NULL ? inverse[a] + inverse[b] : 1;
    const double numbers = unique_number_dissimilarity(&clusters->centres, a, b);
    const DenseCentre *dense = &clusters->longest;
    LevelShare *const *shares = clusters->shares;

    if (shares == NULL)
        return numbers / divisor;
    if ((a == dense->cluster || b == dense->cluster) &&
        (numbers + dense_lower_bound(dense, shares[a == dense->cluster ? b : a])) / divisor > limit)
        return INFINITY;
    return (numbers +
            categories_centre_sqdist(&clusters->points->categories, shares[a], shares[b])) /
           divisor;
}

KdCost clusters_cost(const Clusters *clusters)
{
    return (KdCost){.between = clusters->members != NULL ? cost_over_members : cost_between_centres,
                    .context = clusters,
                    .inverse_weights = clusters->inverse_weights,
                    .is_root = clusters->cost_is_root,
                    .margin = CENTRE_MARGIN};
}

/* Multiply the part of each member of a cluster.  Returns the last member. */
static ClusterMember *scale_parts(ClusterMember *members, int32_t cluster, double part)
{
    ClusterMember *member = &members[cluster];

    for (member->part *= part; member->next != NO_POINT; member->part *= part)
        member = &members[member->next];
    return member;
}

void clusters_merge(Clusters *clusters, int32_t kept, int32_t gone)
{
    const UniquePoints *centres = &clusters->centres;
    double *weights = centres->weights;
    double kept_part = method_part(clusters->method, weights[kept], weights[gone]);
    double gone_part = method_part(clusters->method, weights[gone], weights[kept]);
    double *centre = unique_coordinates(centres, kept);
    const double *other = unique_coordinates(centres, gone);

    assert(kept != gone && weights[kept] > 0 && weights[gone] > 0);
    for (int j = 0; j < centres->width; j++)
        centre[j] += (other[j] - centre[j]) * gone_part;
    weights[kept] += weights[gone];
    weights[gone] = 0;
    if (clusters->inverse_weights != NULL)
        clusters->inverse_weights[kept] = clusters->weight_unit / weights[kept] / 2;

    /* A tag stands for a level that all the cluster's rows have. */
    for (int j = 0; j < centres->categories.folded_count; j++) {
        if (unique_tags(centres, kept)[j] != unique_tags(centres, gone)[j])
            unique_tags(centres, kept)[j] = NO_TAG;
    }
    if (clusters->members != NULL) {
        scale_parts(clusters->members, gone, gone_part);
        scale_parts(clusters->members, kept, kept_part)->next = gone;
        clusters->members[kept].size += clusters->members[gone].size;
    }
    if (clusters->shares != NULL) {
        LevelShare **shares = clusters->shares;

        shares[kept] = shares_blend(shares[kept], kept_part, shares[gone], gone_part);
        categories_sketch(&centres->categories, shares[kept], centre + centres->space->numbers);
        remember_if_longest(clusters, kept);
    }
}

double clusters_height(const Clusters *clusters, double cost)
{
    if (method_uses_centres(clusters->method))
        return sqrt(cost) * sqrt(clusters->weight_unit) * clusters->points->unit;
    return clusters->cost_is_root ? cost * clusters->points->unit
                                  : unique_distance(clusters->points, cost);
}
