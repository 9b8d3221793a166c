/*
 * From edges, in the order that an algorithm found them, to a dendrogram: a stable sort by height,
 * then union-find to number the nodes.
 */
#include "engine/linkage/agglomeration.h"

#include "engine/runtime/sorting.h"
#include "engine/runtime/union_find.h"

_Static_assert(sizeof(Edge) == SORT_ITEM_BYTES, "for sort_by_key");

/* Rounding can put a merge just below one inside it, and the sort would then swap them. */
static void level_heights(Host *host, Edge *edges, int32_t count)
{
    double *heights = host_alloc_zero(host, count + 1, sizeof(double));

    for (int32_t i = 0; i < count; i++) {
        Edge *edge = &edges[i];

        edge->cost = fmax(edge->cost, fmax(heights[edge->to], heights[edge->from]));
        heights[edge->to] = edge->cost;
        host_check_at(host, i, 1);
    }
    host_free(host, heights);
}

/* A missing value comes last. */
static bool is_lower_point(const UniquePoints *points, int32_t a, int32_t b)
{
    for (int j = 0; points != NULL && j < space_columns(points->space); j++) {
        double x = isnan(points->rows[a][j]) ? INFINITY : points->rows[a][j];
        double y = isnan(points->rows[b][j]) ? INFINITY : points->rows[b][j];

        if (x != y)
            return x < y;
    }
    return a < b;
}

Dendrogram assemble_dendrogram(Host *host, Edge *edges, int32_t leaves, Method method,
                               const UniquePoints *points)
{
    const int32_t count = leaves - 1;

    /* A spanning tree's edges are exact, and name points rather than clusters. */
    if (!method_can_invert(method) && method != METHOD_SINGLE)
        level_heights(host, edges, count);
    if (!method_can_invert(method))
        edges = sort_by_key(host, edges, count);

    Merge *merges = host_alloc(host, count, sizeof(Merge));
    int32_t *lowest = count_up(host, leaves); /* sets, each with its lowest point as the root */
    int32_t *nodes = count_up(host, leaves);  /* per root */

    for (int32_t i = 0; i < count; i++) {
        const Edge *coming = &edges[smaller((int64_t)i + PREFETCH_ROWS, count - 1)];
        const Edge *nearer = &edges[smaller((int64_t)i + PREFETCH_ROWS / 2, count - 1)];

        /* Sorted edges come from all over memory. */
        __builtin_prefetch(&lowest[coming->to]);
        __builtin_prefetch(&nodes[coming->to]);
        if (points != NULL) {
            __builtin_prefetch(&points->rows[coming->to]);
            __builtin_prefetch(points->rows[lowest[nearer->to]]);
            __builtin_prefetch(points->rows[lowest[nearer->from]]);
        }

        int32_t a = find_root(lowest, edges[i].to);
        int32_t b = find_root(lowest, edges[i].from);
        int32_t left = is_lower_point(points, a, b) ? a : b;
        int32_t right = left == a ? b : a;

        merges[i] = (Merge){nodes[left], nodes[right], edges[i].cost};
        lowest[right] = left;
        nodes[left] = leaves + i;
        host_check_at(host, i, 1);
    }
    host_free_all(host, lowest, nodes, edges);
    return (Dendrogram){leaves, merges};
}

/* A cost that at least k edges reach: the least of the highest in each of k interleaved shares. */
static double cost_of_top(Host *host, const Edge *edges, int32_t count, int k)
{
    double *highest = host_alloc_zero(host, k, sizeof(double));
    double least = INFINITY;

    for (int32_t i = 0, share = 0; i < count; i++, share = share + 1 < k ? share + 1 : 0) {
        highest[share] = edges[i].cost > highest[share] ? edges[i].cost : highest[share];
        host_check_at(host, i, 1);
    }
    for (int share = 0; share < k; share++)
        least = fmin(least, highest[share]);
    host_free(host, highest);
    return least;
}

Dendrogram assemble_top(Host *host, Edge *edges, const UniquePoints *points, int k,
                        int32_t *leaf_of)
{
    const int32_t count = points->count;
    const double least = cost_of_top(host, edges, count - 1, k);
    int32_t kept = 0;
    int32_t leaves = 0;

    for (int32_t point = 0; point < count; point++)
        leaf_of[point] = point;
    for (int32_t i = 0; i < count - 1; i++) {
        host_check_at(host, i, 1);
        if (edges[i].cost >= least) {
            edges[kept++] = edges[i];
            continue;
        }

        const int32_t a = find_root(leaf_of, edges[i].to);
        const int32_t b = find_root(leaf_of, edges[i].from);

        leaf_of[larger(a, b)] = (int32_t)smaller(a, b);
    }

    int32_t *lowest = host_alloc(host, kept + 1, sizeof(int32_t));
    UniquePoints top = {points->space, .rows = host_alloc(host, kept + 1, sizeof(double *))};

    /* A parent has a lower number, so it already holds its leaf. */
    for (int32_t point = 0; point < count; point++) {
        const bool is_root = leaf_of[point] == point;
        const int32_t leaf = is_root ? leaves++ : leaf_of[leaf_of[point]];

        __builtin_prefetch(points->rows[smaller((int64_t)point + PREFETCH_ROWS, count - 1)]);
        if (is_root || is_lower_point(points, point, lowest[leaf]))
            lowest[leaf] = point;
        leaf_of[point] = leaf;
        host_check_at(host, point, 1);
    }
    for (int32_t leaf = 0; leaf < leaves; leaf++)
        top.rows[leaf] = points->rows[lowest[leaf]];
    for (int32_t i = 0; i < kept; i++)
        edges[i] =
            (Edge){edges[i].cost, .from = leaf_of[edges[i].from], .to = leaf_of[edges[i].to]};

    const Dendrogram tree = assemble_dendrogram(host, edges, leaves, METHOD_SINGLE, &top);

    host_free_all(host, lowest, top.rows);
    return tree;
}
