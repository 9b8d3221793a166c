/*
 * The right algorithm for each method.
 *
 *   single                       a minimum spanning tree
 *   ward                         reciprocal neighbours
 *   centroid, median             the closest pair, from a heap
 *   complete, average, weighted  reciprocal neighbours while clusters are small, then in a matrix
 *
 * All but the matrix search a k-d tree, in linear memory.  The choice depends on the data's shape
 * alone, so that neither memory nor threads can change a tree.
 */
#include "engine/linkage/linkage.h"

#include "engine/linkage/assemble.h"
#include "engine/linkage/spatial.h"
#include "engine/neighbors/spanning.h"

#include <float.h>
#include <string.h>

/* A matrix of this many clusters is quicker than a search. */
#define SMALL_MATRIX 512

/* With this many columns the search prunes little, and only serves to keep the matrix in 800 MB. */
#define WIDE_COLUMNS 64
#define LARGE_MATRIX 14000

/* How many clusters to leave for the matrix. */
static int32_t matrix_clusters(const UniquePoints *unique)
{
    const int64_t count = unique->count;
    int64_t quickest =
        larger(SMALL_MATRIX, larger(count / 8, count * unique->width / WIDE_COLUMNS));

    return (int32_t)smaller(count, smaller(quickest, larger(LARGE_MATRIX, count / 4)));
}

static void link_members(Host *host, Clusters *clusters, Joins *joins)
{
    const int32_t count = clusters->unique->count;
    const int32_t remaining = matrix_clusters(clusters->unique);

    host_require_memory(host, matrix_memory(clusters->unique, remaining));
    if (remaining < count)
        merge_in_space(host, clusters, remaining, joins);
    host->stage = "measuring the distances between clusters";

    Matrix matrix = matrix_of_clusters(host, clusters, count - joins->count);

    host->stage = "merging clusters";
    merge_in_matrix(host, &matrix, clusters->method, joins);
    matrix_free(host, &matrix);
}

static Joins join_sites(Host *host, const UniquePoints *unique, Method method)
{
    Joins joins = {.list = host_alloc(host, unique->count - 1, sizeof(Join))};

    if (unique->count == 1)
        return joins;

    Clusters clusters = clusters_of_sites(host, unique, method);

    host->stage = "merging nearest neighbours";
    if (method == METHOD_SINGLE)
        span_sites(host, &clusters, &joins);
    else if (method_uses_centres(method))
        merge_in_space(host, &clusters, 1, &joins);
    else
        link_members(host, &clusters, &joins);
    for (int32_t i = 0; i < joins.count; i++)
        joins.list[i].cost = clusters_height(&clusters, joins.list[i].cost);
    clusters_free(host, &clusters);
    return joins;
}

static void seat_guests(Host *host, const UniquePoints *unique, int32_t *groups, int64_t rows)
{
    Neighbour *nearest = find_guests_sites(host, unique);

    for (int64_t i = 0; i < rows; i++) {
        if (groups[i] >= unique->count)
            groups[i] = nearest[groups[i]].cluster;
    }
    host_free(host, nearest);
}

int32_t *no_groups(Host *host, int64_t count)
{
    int32_t *groups = host_alloc(host, count, sizeof(int32_t));

    for (int64_t i = 0; i < count; i++) {
        groups[i] = NO_GROUP;
        host_check_at(host, i, 1);
    }
    return groups;
}

Hierarchy link_points(Host *host, const Rows *rows, const Points *points, Method method)
{
    const int64_t count = rows != NULL ? rows->count : points->count;
    int32_t *groups = no_groups(host, count);

    host->stage = "finding equal rows";

    UniquePoints unique = unique_of_points(host, points, rows, groups);

    if (unique.zero_weight_rows > 0)
        seat_guests(host, &unique, groups, count);

    Joins joins = join_sites(host, &unique, method);
    Dendrogram tree =
        assemble_dendrogram(host, &joins, method, unique.rows, space_columns(unique.space));

    host_free(host, joins.list);
    unique_free(host, &unique);
    return (Hierarchy){tree, groups};
}

void hierarchy_free(Host *host, Hierarchy *hierarchy)
{
    host_free(host, hierarchy->tree.merges);
    host_free(host, hierarchy->groups);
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
    Joins joins = {.list = host_alloc(host, distances->count - 1, sizeof(Join))};

    host->stage = "merging clusters";

    const double unit = squared ? square_distances(host, distances) : 1;

    merge_in_matrix(host, distances, method, &joins);
    for (int32_t i = 0; i < joins.count && squared; i++)
        joins.list[i].cost = sqrt(joins.list[i].cost) * unit;

    Dendrogram tree = assemble_dendrogram(host, &joins, method, NULL, 0);

    host_free(host, joins.list);
    return tree;
}
