/*
 * DBSCAN, from Ester, Kriegel, Sander and Xu, "A Density-Based Algorithm for Discovering Clusters
 * in Large Spatial Databases with Noise" (1996), in three searches of one k-d tree: for the core
 * points, for their components, and for the nearest core point to each of the others.  The paper
 * gives a border point to whichever cluster reaches it first, which depends on the order of rows.
 */
#include "engine/density/density.h"

#include "engine/neighbors/radius.h"

#include <float.h>
#include <string.h>

/*
 * The greatest dissimilarity whose distance is within the radius.  The radius squared would not do:
 * the square of sqrt(3) is below 3.  The bits of positive doubles sort as they do.
 */
static double dissimilarity_within(const UniquePoints *points, double radius)
{
    double within = 0;
    uint64_t bits = 0;

    for (uint64_t step = (uint64_t)1 << 62; step > 0; step >>= 1) {
        const uint64_t tried_bits = bits | step;
        double tried;

        memcpy(&tried, &tried_bits, sizeof tried);
        if (tried <= DBL_MAX / 2 && unique_distance(points, tried) <= radius) {
            bits = tried_bits;
            within = tried;
        }
    }
    return within;
}

/* The tree holds only the core points, which have their components. */
static void attach_borders(Host *host, DensityIndex *index, double limit, DensityLabels *labels)
{
    const int32_t total = index->points.count + index->points.zero_weight_rows;
    int32_t *queries = host_alloc(host, total, sizeof(int32_t));
    Neighbour *nearest = host_alloc(host, total, sizeof(Neighbour));
    int32_t count = 0;

    for (int32_t point = 0; point < total; point++) {
        labels->is_core[point] = point < index->points.count && labels->clusters[point] != NO_POINT;
        queries[count] = point;
        count += !labels->is_core[point];
        host_check_at(host, point, 1);
    }
    search_nearest_within(host, &index->search, queries, count, limit, nearest);
    for (int32_t i = 0; i < count; i++) {
        const int32_t core = nearest[queries[i]].point;

        labels->clusters[queries[i]] = core != NO_POINT ? labels->clusters[core] : NO_POINT;
        host_check_at(host, i, 1);
    }
    host_free_all(host, queries, nearest);
}

DensityLabels dbscan(Host *host, DensityIndex *index, double radius, int32_t min_rows)
{
    const UniquePoints *points = &index->points;
    const int32_t total = points->count + points->zero_weight_rows;
    const double limit = dissimilarity_within(points, radius);
    Quorum quorum = quorum_create(host, points, min_rows);
    DensityLabels labels = {.clusters = host_alloc(host, total, sizeof(int32_t)),
                            .is_core = host_alloc(host, total, sizeof(bool))};

    host->stage = "counting neighbours";

    const uint64_t *cores = radius_reach_quorum(host, &index->search, limit, &quorum);

    quorum_free(host, &quorum);
    host->stage = "joining core rows";
    kdtree_keep_only(host, &index->search.tree, cores);
    host_free(host, cores);
    radius_components(host, &index->search, limit, labels.clusters);
    host->stage = "attaching border rows";
    attach_borders(host, index, limit, &labels);
    kdtree_keep_only(host, &index->search.tree, NULL);
    number_by_weight(host, points, points->count, &labels);
    return labels;
}
