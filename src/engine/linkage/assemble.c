/*
 * From edges, in the order that an algorithm found them, to a dendrogram: a stable merge sort by
 * height, then union-find to number the nodes.  It takes O(n log n).
 */
#include "engine/linkage/agglomeration.h"

#include "engine/runtime/union_find.h"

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

static void merge_runs(const Edge *from, int64_t middle, int64_t end, Edge *to)
{
    int64_t low = 0;
    int64_t high = middle;

    while (low < middle && high < end) {
        bool takes_high = from[high].cost < from[low].cost;

        *to++ = from[takes_high ? high : low];
        high += takes_high;
        low += !takes_high;
    }
    while (low < middle)
        *to++ = from[low++];
    while (high < end)
        *to++ = from[high++];
}

/* Returns the sorted edges, and frees any other array. */
static Edge *sort_by_height(Host *host, Edge *edges, int32_t count)
{
    Edge *spare = host_alloc(host, count, sizeof(Edge));

    for (int64_t run = 1; run < count; run *= 2) {
        Edge *sorted = spare;

        for (int64_t first = 0; first < count; first += 2 * run) {
            int64_t left = count - first;

            merge_runs(edges + first, smaller(run, left), smaller(2 * run, left), sorted + first);
            host_check_at(host, first / (2 * run), 2 * run);
        }
        spare = edges;
        edges = sorted;
    }
    host_free(host, spare);
    return edges;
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
        edges = sort_by_height(host, edges, count);

    Merge *merges = host_alloc(host, count, sizeof(Merge));
    int32_t *lowest = count_up(host, leaves); /* sets, each with its lowest point as the root */
    int32_t *nodes = count_up(host, leaves);  /* per root */

    for (int32_t i = 0; i < count; i++) {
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
