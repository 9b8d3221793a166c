#include "engine/linkage/clusters.h"

#include <math.h>
#include <string.h>

static void list_members(Host *host, Clusters *clusters)
{
    const UniquePoints *unique = clusters->unique;

    clusters->places = host_alloc(host, unique->count, unique->width * sizeof(double));
    clusters->members = host_alloc(host, unique->count, sizeof(Member));
    for (int32_t i = 0; i < unique->count; i++) {
        memcpy(cluster_place(clusters, i), site_place(unique, i), unique->width * sizeof(double));
        clusters->members[i] = (Member){.next = NO_CLUSTER, .size = 1, .part = 1};
        host_check_at(host, i, 64);
    }
}

static void list_mixes(Host *host, Clusters *clusters)
{
    const UniquePoints *unique = clusters->unique;
    const size_t categories = unique->space->categories;

    clusters->mixes = host_alloc(host, unique->count, sizeof(MixEntry *));
    clusters->entries = host_alloc(host, unique->count, categories * sizeof(MixEntry));
    for (int32_t i = 0; i < unique->count; i++) {
        clusters->mixes[i] = mix_of_row(&unique->categories, site_slots(unique, i),
                                        clusters->entries + i * categories);
        host_check_at(host, i, 64);
    }
}

static void list_tags(Host *host, Clusters *clusters)
{
    const UniquePoints *unique = clusters->unique;
    const Categories *categories = &unique->categories;
    const int32_t count = unique->count + unique->zero_weight_rows;

    clusters->tags = host_alloc(host, count, categories->crowded_count * sizeof(int32_t));
    for (int32_t i = 0; i < count && categories->crowded_count > 0; i++) {
        for (int j = 0; j < categories->crowded_count; j++)
            cluster_tags(clusters, i)[j] =
                categories->slots[site_slots(unique, i)[categories->crowded[j]]].tag;
        host_check_at(host, i, 64);
    }
}

/* Tiny weights would make costs vanish, and lightness overflow. */
static double weight_unit_of(const UniquePoints *unique)
{
    double largest = 0;

    for (int32_t i = 0; i < unique->count && largest < 1; i++)
        largest = fmax(largest, unique->weights[i]);
    return ldexp(1, ilogb(fmin(largest, 1)) / 2 * 2);
}

Clusters clusters_of_sites(Host *host, const UniquePoints *unique, Method method)
{
    Clusters clusters = {
        .unique = unique,
        .method = method,
        .cost_is_root = (method == METHOD_AVERAGE || method == METHOD_WEIGHTED) &&
                        unique->space->metric == METRIC_EUCLIDEAN,
        .places = unique->places,
        .weights = unique->weights,
        .weight_unit = method == METHOD_WARD ? weight_unit_of(unique) : 1,
    };

    list_tags(host, &clusters);
    if (method_uses_members(method))
        list_members(host, &clusters);
    else if (method_uses_centres(method) && unique->space->categories > 0)
        list_mixes(host, &clusters);
    return clusters;
}

void clusters_free(Host *host, Clusters *clusters)
{
    if (clusters->members != NULL)
        host_free(host, clusters->places);
    host_free(host, clusters->members);
    host_free(host, clusters->mixes);
    host_free(host, clusters->entries);
    host_free(host, clusters->tags);
}

static double cost_over_members(const Clusters *clusters, int32_t a, int32_t b, double limit)
{
    const Member *members = clusters->members;
    double cost = 0;

    for (int32_t i = a; i != NO_CLUSTER && cost <= limit; i = members[i].next) {
        for (int32_t j = b; j != NO_CLUSTER; j = members[j].next) {
            double gap = unique_dissimilarity(clusters->unique, i, j);

            if (clusters->method == METHOD_COMPLETE)
                cost = gap > cost ? gap : cost;
            else
                cost +=
                    members[i].part * members[j].part * (clusters->cost_is_root ? sqrt(gap) : gap);
        }
    }
    return cost;
}

double clusters_cost(const Clusters *clusters, int32_t a, int32_t b, double limit)
{
    const UniquePoints *unique = clusters->unique;

    if (clusters->method == METHOD_SINGLE)
        return unique_dissimilarity(unique, a, b);
    if (clusters->members != NULL)
        return cost_over_members(clusters, (int32_t)smaller(a, b), (int32_t)larger(a, b), limit);

    double gap =
        unique_number_dissimilarity(unique, cluster_place(clusters, a), cluster_place(clusters, b));

    if (clusters->mixes != NULL)
        gap += categories_mix_sqdist(&unique->categories, clusters->mixes[a], clusters->mixes[b]);
    return gap / (cluster_lightness(clusters, a) + cluster_lightness(clusters, b));
}

/* Returns the last member. */
static Member *scale_parts(Member *members, int32_t cluster, double part)
{
    Member *member = &members[cluster];

    for (member->part *= part; member->next != NO_CLUSTER; member->part *= part)
        member = &members[member->next];
    return member;
}

void clusters_merge(Clusters *clusters, int32_t kept, int32_t gone)
{
    const UniquePoints *unique = clusters->unique;
    double *weights = clusters->weights;
    double kept_part = method_part(clusters->method, weights[kept], weights[gone]);
    double gone_part = method_part(clusters->method, weights[gone], weights[kept]);
    double *place = cluster_place(clusters, kept);
    const double *other = cluster_place(clusters, gone);

    for (int j = 0; j < unique->width; j++)
        place[j] += (other[j] - place[j]) * gone_part;
    weights[kept] += weights[gone];
    weights[gone] = 0;
    for (int j = 0; j < unique->categories.crowded_count; j++) {
        if (cluster_tags(clusters, kept)[j] != cluster_tags(clusters, gone)[j])
            cluster_tags(clusters, kept)[j] = NO_TAG;
    }
    if (clusters->members != NULL) {
        scale_parts(clusters->members, gone, gone_part);
        scale_parts(clusters->members, kept, kept_part)->next = gone;
        clusters->members[kept].size += clusters->members[gone].size;
    }
    if (clusters->mixes != NULL) {
        MixEntry **mixes = clusters->mixes;

        mixes[kept] = mix_blend(mixes[kept], kept_part, mixes[gone], gone_part);
        categories_sketch(&unique->categories, mixes[kept], place + unique->space->numbers);
    }
}

double clusters_height(const Clusters *clusters, double cost)
{
    const Metric metric = clusters->unique->space->metric;
    const double unit = clusters->unique->unit;

    if (clusters->cost_is_root || metric == METRIC_MANHATTAN)
        return cost * unit;

    /* Between vectors of length 1, the gap is twice 1 - cos. */
    if (metric == METRIC_COSINE && !method_uses_centres(clusters->method))
        return cost / 2 * unit * unit;
    return sqrt(cost) * sqrt(clusters->weight_unit) * unit;
}
