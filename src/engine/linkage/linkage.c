/*
 * Picks the algorithm for each method.
 *
 *   single                       a minimum spanning tree (neighbors/spanning.c)
 *   ward                         nearest-neighbour chains (nn_chain.c)
 *   centroid, median             the closest pair, from a heap (generic.c)
 *   complete, average, weighted  nearest-neighbour chains: in a k-d tree while the clusters are
 *                                small, and then in a matrix of those that are left
 *
 * All but the matrix take linear memory.  The choice depends on the data's shape alone, so that
 * neither memory nor threads can change a tree.
 */
#include "engine/linkage/linkage.h"

#include "engine/runtime/union_find.h"

#include <float.h>
#include <string.h>

/* A matrix of this many clusters is quicker than a search. */
#define SMALL_MATRIX 512

/* With this many columns a k-d tree prunes too little to be quicker than a matrix. */
#define WIDE_COLUMNS 64

/* The matrix of so many clusters takes 800 MB, which the default cluster.max_memory allows. */
#define LARGE_MATRIX 14000

/* How many clusters to leave for the matrix: an eighth, and more the more columns there are. */
static int32_t clusters_for_matrix(const UniquePoints *points)
{
    const int64_t count = points->count;
    int64_t quickest =
        larger(SMALL_MATRIX, larger(count / 8, count * points->width / WIDE_COLUMNS));

    return (int32_t)smaller(count, smaller(quickest, larger(LARGE_MATRIX, count / 4)));
}

static void link_by_members(Host *host, Clusters *clusters, Edge *edges)
{
    const int32_t count = clusters->points->count;
    const int32_t remaining = clusters_for_matrix(clusters->points);

    host_require_memory(host, matrix_memory(clusters->points, remaining));

    const int32_t merged = remaining < count ? merge_in_space(host, clusters, remaining, edges) : 0;

    host->stage = "measuring the distances between clusters";

    Matrix matrix = matrix_of_clusters(host, clusters, count - merged);

    host->stage = "merging clusters";
    merge_in_matrix(host, &matrix, clusters->method, edges + merged);
    matrix_free(host, &matrix);
}

/* Writes an edge for each merge, with its height as the cost.  It renumbers points and groups. */
static void link_by_spanning_tree(Host *host, UniquePoints *points, int32_t *groups, int64_t rows,
                                  Edge *edges)
{
    NeighbourSearch search = search_create(host, points, (KdCost){0});

    kdtree_renumber(host, &search.tree, points, groups, rows);
    spanning_tree(host, &search, NULL, edges);
    search_free(host, &search);
    for (int32_t i = 0; i < points->count - 1; i++)
        edges[i].cost = unique_distance(points, edges[i].cost);
}

/* The same for the other methods, which keep the numbers. */
static void link_clusters(Host *host, const UniquePoints *points, Method method, Edge *edges)
{
    Clusters clusters = clusters_of_points(host, points, method);

    if (method_uses_centres(method))
        merge_in_space(host, &clusters, 1, edges);
    else
        link_by_members(host, &clusters, edges);
    for (int32_t i = 0; i < points->count - 1; i++)
        edges[i].cost = clusters_height(&clusters, edges[i].cost);
    clusters_free(host, &clusters);
}

/* Put each row of weight 0 in the group of its nearest point. */
static void group_zero_weight_rows(Host *host, const UniquePoints *points, int32_t *groups,
                                   int64_t rows)
{
    const int32_t total = points->count + points->zero_weight_rows;
    NeighbourSearch search = search_create(host, points, (KdCost){0});
    int32_t *queries = count_up(host, total);
    Neighbour *nearest = host_alloc(host, total, sizeof(Neighbour));

    search_nearest(host, &search, queries + points->count, points->zero_weight_rows, nearest, NULL);
    for (int64_t i = 0; i < rows; i++) {
        if (groups[i] >= points->count)
            groups[i] = nearest[groups[i]].point;
    }
    search_free(host, &search);
    host_free_all(host, queries, nearest);
}

/* Makes each of the top's leaves a group. */
static Dendrogram regroup_for_cut(Host *host, Edge *edges, const UniquePoints *points, int k,
                                  int32_t *groups, int64_t rows)
{
    int32_t *leaf_of = host_alloc(host, points->count, sizeof(int32_t));
    const Dendrogram tree = assemble_top(host, edges, points, k, leaf_of);

    for (int64_t i = 0; i < rows; i++) {
        groups[i] = groups[i] != NO_GROUP ? leaf_of[groups[i]] : NO_GROUP;
        host_check_at(host, i, 1);
    }
    host_free(host, leaf_of);
    return tree;
}

Hierarchy link_points(Host *host, const Rows *rows, const Points *points, Method method)
{
    return link_points_for_cut(host, rows, points, method, INT32_MAX);
}

Hierarchy link_points_for_cut(Host *host, const Rows *rows, const Points *points, Method method,
                              int k)
{
    const int64_t count = rows != NULL ? rows->count : points->count;
    int32_t *groups = no_points(host, count);

    host->stage = "finding equal rows";

    UniquePoints unique = unique_of_points(host, points, rows, groups);
    Edge *edges = host_alloc(host, unique.count - 1, sizeof(Edge));

    if (unique.zero_weight_rows > 0)
        group_zero_weight_rows(host, &unique, groups, count);
    host->stage = "merging nearest neighbours";
    if (unique.count > 1 && method == METHOD_SINGLE)
        link_by_spanning_tree(host, &unique, groups, count, edges);
    else if (unique.count > 1)
        link_clusters(host, &unique, method, edges);

    Dendrogram tree = method == METHOD_SINGLE && k < unique.count
                          ? regroup_for_cut(host, edges, &unique, k, groups, count)
                          : assemble_dendrogram(host, edges, unique.count, method, &unique);

    unique_free(host, &unique);
    return (Hierarchy){tree, groups};
}

void hierarchy_free(Host *host, Hierarchy *hierarchy)
{
    host_free_all(host, hierarchy->tree.merges, hierarchy->groups);
}

void hierarchy_unfold(Host *host, Dendrogram tree, const int32_t *groups, int32_t count,
                      Merge *merges)
{
    int32_t *tops = host_alloc(host, tree.leaves, sizeof(int32_t)); /* per group: its latest node */
    int32_t made = 0;

    memset(tops, -1, tree.leaves * sizeof(int32_t));
    for (int32_t row = 0; row < count; row++) {
        int32_t *top = &tops[groups[row]];

        if (*top >= 0)
            merges[made] = (Merge){*top, row, 0};
        *top = *top >= 0 ? count + made++ : row;
        host_check_at(host, row, 1);
    }

    const int32_t shift = count + made - tree.leaves;

    for (int32_t i = 0; i < tree.leaves - 1; i++) {
        Merge merge = tree.merges[i];

        merge.left = merge.left < tree.leaves ? tops[merge.left] : merge.left + shift;
        merge.right = merge.right < tree.leaves ? tops[merge.right] : merge.right + shift;
        merges[made + i] = merge;
        host_check_at(host, i, 1);
    }
    host_free(host, tops);
}

/* Square the distances, in a unit that keeps tiny ones from vanishing.  Returns that power of 2. */
static double square_distances(Host *host, Matrix *distances)
{
    double largest = DBL_MIN;

    for (int32_t i = 0; i < distances->count && largest < 1; i++) {
        const double *row = matrix_row(distances, i);

        for (int32_t j = 0; j < i; j++)
            largest = row[j] > largest ? row[j] : largest;
        host_check(host);
    }

    const double unit = ldexp(1, ilogb(fmin(largest, 1)));
    const double inverse = 1 / unit;

    for (int32_t i = 0; i < distances->count; i++) {
        double *row = matrix_row(distances, i);

        for (int32_t j = 0; j < i; j++)
            row[j] = (row[j] * inverse) * (row[j] * inverse);
        host_check(host);
    }
    return unit;
}

Dendrogram link_distances(Host *host, Matrix *distances, Method method)
{
    const bool squared = method_uses_centres(method);
    Edge *edges = host_alloc(host, distances->count - 1, sizeof(Edge));

    host->stage = "merging clusters";

    const double unit = squared ? square_distances(host, distances) : 1;

    merge_in_matrix(host, distances, method, edges);
    for (int32_t i = 0; i < distances->count - 1 && squared; i++)
        edges[i].cost = sqrt(edges[i].cost) * unit;
    return assemble_dendrogram(host, edges, distances->count, method, NULL);
}
