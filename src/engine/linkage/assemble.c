/* A stable merge sort by height, then disjoint sets to number the nodes: O(n log n). */
#include "engine/linkage/assemble.h"

#include "engine/runtime/union_find.h"

/* Rounding can put a merge a hair below one inside it, which would sort them the wrong way round.
 */
static void level_heights(Host *host, Joins *joins)
{
    double *heights = host_alloc_zero(host, joins->count + 1, sizeof(double));

    for (int32_t i = 0; i < joins->count; i++) {
        Join *join = &joins->list[i];

        join->cost = fmax(join->cost, fmax(heights[join->kept], heights[join->gone]));
        heights[join->kept] = join->cost;
        host_check_at(host, i, 1);
    }
    host_free(host, heights);
}

static void merge_runs(const Join *from, int64_t middle, int64_t end, Join *to)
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

static void sort_by_height(Host *host, Joins *joins)
{
    Join *spare = host_alloc(host, joins->count, sizeof(Join));

    for (int64_t run = 1; run < joins->count; run *= 2) {
        Join *sorted = spare;

        for (int64_t first = 0; first < joins->count; first += 2 * run) {
            int64_t left = joins->count - first;

            merge_runs(joins->list + first, smaller(run, left), smaller(2 * run, left),
                       sorted + first);
            host_check_at(host, first / (2 * run), 2 * run);
        }
        spare = joins->list;
        joins->list = sorted;
    }
    host_free(host, spare);
}

/* A missing value comes last. */
static bool is_lower_site(const double *const *rows, int columns, int32_t a, int32_t b)
{
    for (int j = 0; rows != NULL && j < columns; j++) {
        double x = isnan(rows[a][j]) ? INFINITY : rows[a][j];
        double y = isnan(rows[b][j]) ? INFINITY : rows[b][j];

        if (x != y)
            return x < y;
    }
    return a < b;
}

Dendrogram assemble_dendrogram(Host *host, Joins *joins, Method method, const double *const *rows,
                               int columns)
{
    const int32_t leaves = joins->count + 1;

    /* A spanning tree's edges are exact, and name sites rather than clusters. */
    if (!method_can_invert(method) && method != METHOD_SINGLE)
        level_heights(host, joins);
    if (!method_can_invert(method))
        sort_by_height(host, joins);

    Merge *merges = host_alloc(host, joins->count, sizeof(Merge));
    int32_t *lowest = count_up(host, leaves); /* sets, each with its lowest site as the root */
    int32_t *nodes = count_up(host, leaves);  /* per root */

    for (int32_t i = 0; i < joins->count; i++) {
        int32_t a = find_root(lowest, joins->list[i].kept);
        int32_t b = find_root(lowest, joins->list[i].gone);
        int32_t left = is_lower_site(rows, columns, a, b) ? a : b;
        int32_t right = left == a ? b : a;

        merges[i] = (Merge){nodes[left], nodes[right], joins->list[i].cost};
        lowest[right] = left;
        nodes[left] = leaves + i;
        host_check_at(host, i, 1);
    }
    host_free(host, lowest);
    host_free(host, nodes);
    return (Dendrogram){leaves, merges};
}
