/*
 * Linkage of micro-clusters, as in Zhang, Ramakrishnan and Livny, "BIRCH: An Efficient Data
 * Clustering Method for Very Large Databases" (1996).  Each stands for its rows as one point of
 * their total weight, so Ward's and the centroid method's heights are exactly those between the
 * sets of rows. The time is linear in the rows.
 *
 * Ward linkage, of the rows or of micro-clusters, can in turn give k-means its starting centres.
 */
#include "engine/linkage/stages.h"

#include "engine/linkage/micro.h"

/* Ward's start is exact up to this many points squared times columns: about a second's work. */
#define EXACT_WARD_WORK 1e10

/* Past that it links so many micro-clusters, or so many for each cluster if that is more. */
#define START_LEAVES 512
#define START_LEAVES_PER_CLUSTER 4

/* Multipliers for a centre's values, under which its level shares act as plain numbers. */
static double *centre_scales(Host *host, const Space *space)
{
    double *scales = host_alloc(host, space_centre_width(space), sizeof(double));

    for (int j = 0; j < space->numbers; j++)
        scales[j] = 1;
    for (int j = 0; j < space->categories; j++) {
        double scale = sqrt(space->mismatch[j] / (space->metric == METRIC_MANHATTAN ? 4 : 2));

        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++)
            scales[space->numbers + level] = scale;
    }
    return scales;
}

/* Link the micro-clusters' means.  The result has a group for each micro-cluster, not each row. */
static Hierarchy link_means(Host *host, const Space *space, const MicroClusters *micro,
                            Method method)
{
    const int width = space_centre_width(space);
    const Space flat = {.numbers = width,
                        .metric = space->metric,
                        .log_unit = host_alloc_zero(host, width, sizeof(double)),
                        .scale = centre_scales(host, space)};
    const Points points = {.space = &flat,
                           .count = micro->count,
                           .rows = host_alloc(host, micro->count, sizeof(double *)),
                           .weights = micro->weights};

    for (int i = 0; i < micro->count; i++)
        points.rows[i] = micro->means + (size_t)i * width;

    Hierarchy hierarchy = link_points(host, NULL, &points, method);

    host_free_all(host, points.rows, flat.log_unit, flat.scale);
    return hierarchy;
}

Hierarchy link_micro_clusters(Host *host, const Rows *rows, const Points *points, Method method,
                              int leaves, uint64_t seed)
{
    if (points->count <= leaves)
        return link_points(host, rows, points, method);

    const int64_t count = rows != NULL ? rows->count : points->count;
    const MicroClusters micro = micro_clusters_of(host, rows, points, leaves, seed);
    const Hierarchy means = link_means(host, points->space, &micro, method);

    for (int64_t i = 0; i < count; i++)
        micro.groups[i] = micro.groups[i] != NO_GROUP ? means.groups[micro.groups[i]] : NO_GROUP;
    host_free_all(host, means.groups, micro.means, micro.weights);
    return (Hierarchy){means.tree, micro.groups};
}

static int start_leaves(const Points *points, int k)
{
    double count = (double)points->count;

    if (count * count * space_columns(points->space) <= EXACT_WARD_WORK)
        return (int)points->count;
    return (int)larger(START_LEAVES, smaller((int64_t)k * START_LEAVES_PER_CLUSTER, MAX_CLUSTERS));
}

/* Centres that are all the mean of the points. */
static double *overall_means(Host *host, const Points *points, int k)
{
    const size_t width = space_centre_width(points->space);
    double *centres = host_alloc_zero(host, k, width * sizeof(double));
    int32_t *labels = host_alloc_zero(host, points->count, sizeof(int32_t));
    Tally tally = tally_points(host, points, 1, centres, labels);

    tally_move_centres(points->space, &tally, centres);
    for (size_t i = width; i < k * width; i++)
        centres[i] = centres[i - width];
    tally_free(host, &tally);
    host_free(host, labels);
    return centres;
}

double *ward_centres(Host *host, const Points *points, int k, int leaves, uint64_t seed)
{
    leaves = leaves > 0 ? (int)larger(leaves, k) : start_leaves(points, k);

    Hierarchy hierarchy = link_micro_clusters(host, NULL, points, METHOD_WARD, leaves, seed);
    int32_t *clusters = dendrogram_cut_into(host, hierarchy.tree, k);
    int32_t *labels = hierarchy.groups;

    for (int64_t i = 0; i < points->count; i++)
        labels[i] = clusters[labels[i]] - 1;

    /* A cluster none of whose rows has some feature keeps the overall mean there. */
    double *centres = overall_means(host, points, k);
    Tally tally = tally_points(host, points, k, centres, labels);

    tally_move_centres(points->space, &tally, centres);
    tally_free(host, &tally);
    host_free(host, clusters);
    hierarchy_free(host, &hierarchy);
    return centres;
}
