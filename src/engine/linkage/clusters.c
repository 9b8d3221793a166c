#include "engine/linkage/clusters.h"

#include <math.h>
#include <string.h>

static void list_members(Host *host, Clusters *clusters)
{
    const Sites *sites = clusters->sites;

    clusters->places = host_alloc(host, sites->count, sites->width * sizeof(double));
    clusters->members = host_alloc(host, sites->count, sizeof(Member));
    for (int32_t i = 0; i < sites->count; i++) {
        memcpy(cluster_place(clusters, i), site_place(sites, i), sites->width * sizeof(double));
        clusters->members[i] = (Member){.next = NO_CLUSTER, .size = 1, .part = 1};
        if (i % 1024 == 0)
            host_check(host);
    }
}

static void list_mixes(Host *host, Clusters *clusters)
{
    const Sites *sites = clusters->sites;
    const size_t categories = sites->space->categories;

    clusters->mixes = host_alloc(host, sites->count, sizeof(MixEntry *));
    clusters->entries = host_alloc(host, sites->count, categories * sizeof(MixEntry));
    for (int32_t i = 0; i < sites->count; i++) {
        clusters->mixes[i] = mix_of_row(&sites->categories, site_slots(sites, i),
                                        clusters->entries + i * categories);
        if (i % 1024 == 0)
            host_check(host);
    }
}

static void list_tags(Host *host, Clusters *clusters)
{
    const Sites *sites = clusters->sites;
    const Categories *categories = &sites->categories;
    const int32_t count = sites->count + sites->guests;

    clusters->tags = host_alloc(host, count, categories->crowded_count * sizeof(int32_t));
    for (int32_t i = 0; i < count && categories->crowded_count > 0; i++) {
        for (int j = 0; j < categories->crowded_count; j++)
            cluster_tags(clusters, i)[j] =
                categories->slots[site_slots(sites, i)[categories->crowded[j]]].tag;
        if (i % 1024 == 0)
            host_check(host);
    }
}

/* Tiny weights would make costs vanish, and lightness overflow. */
static double weight_unit_of(const Sites *sites)
{
    double largest = 0;

    for (int32_t i = 0; i < sites->count && largest < 1; i++)
        largest = fmax(largest, sites->weights[i]);
    return ldexp(1, ilogb(fmin(largest, 1)) / 2 * 2);
}

Clusters clusters_of_sites(Host *host, const Sites *sites, Method method)
{
    Clusters clusters = {
        .sites = sites,
        .method = method,
        .cost_is_root = (method == METHOD_AVERAGE || method == METHOD_WEIGHTED) &&
                        sites->space->metric == METRIC_EUCLIDEAN,
        .places = sites->places,
        .weights = sites->weights,
        .weight_unit = method == METHOD_WARD ? weight_unit_of(sites) : 1,
    };

    list_tags(host, &clusters);
    if (method_uses_members(method))
        list_members(host, &clusters);
    else if (method_uses_centres(method) && sites->space->categories > 0)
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
            double gap = sites_gap(clusters->sites, i, j);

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
    const Sites *sites = clusters->sites;

    if (clusters->method == METHOD_SINGLE)
        return sites_gap(sites, a, b);
    if (clusters->members != NULL)
        return cost_over_members(clusters, (int32_t)smaller(a, b), (int32_t)larger(a, b), limit);

    double gap = sites_number_gap(sites, cluster_place(clusters, a), cluster_place(clusters, b));

    if (clusters->mixes != NULL)
        gap += categories_mix_gap(&sites->categories, clusters->mixes[a], clusters->mixes[b]);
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
    const Sites *sites = clusters->sites;
    double *weights = clusters->weights;
    double kept_part = method_part(clusters->method, weights[kept], weights[gone]);
    double gone_part = method_part(clusters->method, weights[gone], weights[kept]);
    double *place = cluster_place(clusters, kept);
    const double *other = cluster_place(clusters, gone);

    for (int j = 0; j < sites->width; j++)
        place[j] += (other[j] - place[j]) * gone_part;
    weights[kept] += weights[gone];
    weights[gone] = 0;
    for (int j = 0; j < sites->categories.crowded_count; j++) {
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
        categories_sketch(&sites->categories, mixes[kept], place + sites->space->numbers);
    }
}

double clusters_height(const Clusters *clusters, double cost)
{
    const Metric metric = clusters->sites->space->metric;
    const double unit = clusters->sites->unit;

    if (clusters->cost_is_root || metric == METRIC_MANHATTAN)
        return cost * unit;

    /* Between vectors of length 1, the gap is twice 1 - cos. */
    if (metric == METRIC_COSINE && !method_uses_centres(clusters->method))
        return cost / 2 * unit * unit;
    return sqrt(cost) * sqrt(clusters->weight_unit) * unit;
}
