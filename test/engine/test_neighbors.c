/* The k-d tree's searches and the spanning tree, against scans of every pair. */
#include "support.h"

#include "engine/neighbors/search.h"
#include "engine/neighbors/spanning.h"
#include "engine/runtime/union_find.h"

#include <stdatomic.h>
#include <stdlib.h>

static UniquePoints unique_of_table(Host *host, const Table *table)
{
    const Points points = points_from_rows(host, &table->rows, &table->space);

    return unique_of_points(host, &points, NULL, host_alloc(host, points.count, sizeof(int32_t)));
}

/* Odd rows lie so far from even ones, along the diagonal. */
static Table two_groups(Host *host, int rows, int numbers, double apart)
{
    Table table = random_table(host, (TableShape){.numbers = numbers}, 0);
    Random random = {1};

    for (int i = 0; i < rows; i++) {
        double *row = rows_append(host, &table.rows, 1);

        for (int j = 0; j < numbers; j++)
            row[j] = i % 2 * apart + random_normal(&random);
    }
    return table;
}

/* Every third is two far groups, whose distances differ in the last digits. */
static Table varied_table(Host *host, int seed)
{
    const TableShape shape = {.rows = 700,
                              .numbers = 1 + seed % 7,
                              .categories = seed % 4,
                              .levels = seed % 5 == 0 ? 3 : 40,
                              .blobs = 4,
                              .grid = seed % 2,
                              .missing = seed % 5 == 1 ? 0.1 : 0,
                              .metric = seed % 5 == 2 ? METRIC_MANHATTAN : METRIC_EUCLIDEAN};

    simd_level = (SimdLevel)(seed / 3 % (widest_testable() + 1));
    return seed % 3 == 0 ? two_groups(host, 700, shape.numbers, pow(10, seed / 3.0))
                         : random_table(host, shape, seed);
}

static void check_nearest(Host *host, NeighbourSearch *search, int32_t count)
{
    int32_t *queries = count_up(host, count);
    Neighbour *nearest = host_alloc(host, count, sizeof(Neighbour));

    search_nearest(host, search, queries, count, nearest, NULL);
    for (int32_t query = 0; query < count; query++) {
        Neighbour best = NO_NEIGHBOUR;

        for (int32_t other = 0; other < count; other++) {
            Neighbour found = {unique_dissimilarity(search->tree.points, query, other), other};

            best = other != query && is_nearer(query, found, best) ? found : best;
        }
        CHECK(nearest[query].point == best.point && nearest[query].cost == best.cost,
              "%d of %d has %d, not %d", query, count, nearest[query].point, best.point);
    }
}

static void finds_the_nearest_as_points_move_and_go(void)
{
    TestHost test;

    test_host_init(&test, 2);
    for (int seed = 0; seed < 36; seed++) {
        const Table table = varied_table(&test.host, seed);
        const UniquePoints points = unique_of_table(&test.host, &table);
        NeighbourSearch search = search_create(&test.host, &points, (KdCost){0});

        for (int32_t count = points.count; count > 1; count--) {
            if (count == points.count || count % 150 == 2)
                check_nearest(&test.host, &search, count);
            unique_coordinates(&points, count / 2)[0] += count % 7 - 3;
            kdtree_update(&search.tree, count / 2);
            kdtree_remove(&test.host, &search.tree, count - 1);
        }
        test_host_clear(&test);
    }
}

static atomic_long exact_costs;

static double counted_cost(const void *points, int32_t a, int32_t b, double limit)
{
    exact_costs++;
    return unique_dissimilarity(points, a, b);
}

/* Each point has a floor under all its costs. */
static double floored_cost(const void *points, int32_t a, int32_t b, double limit)
{
    return fmax(unique_dissimilarity(points, a, b), (double)larger(a % 5, b % 5) / 4);
}

static int by_cost(const void *a, const void *b)
{
    return (((const Edge *)a)->cost > ((const Edge *)b)->cost) -
           (((const Edge *)a)->cost < ((const Edge *)b)->cost);
}

/* Prim's algorithm.  With ties there are many spanning trees, but all have the same costs. */
static Edge *naive_spanning_tree(Host *host, int32_t count, KdCost cost)
{
    Edge *edges = host_alloc(host, count, sizeof(Edge));

    for (int32_t i = 0; i < count - 1; i++)
        edges[i] = (Edge){INFINITY, NO_POINT, i + 1};
    for (int32_t done = 0, added = 0; done < count - 1; added = edges[done++].to) {
        for (int32_t i = done; i < count - 1; i++) {
            Edge edge = edges[i];

            edge.cost = fmin(edge.cost, cost.between(cost.context, added, edge.to, INFINITY));
            edges[i] = edge;
            if (edge.cost < edges[done].cost) {
                edges[i] = edges[done];
                edges[done] = edge;
            }
        }
    }
    return edges;
}

static void spans_at_the_least_cost(void)
{
    TestHost test;

    test_host_init(&test, 2);
    for (int seed = 0; seed < 36; seed++) {
        const Table table = varied_table(&test.host, seed);
        const UniquePoints points = unique_of_table(&test.host, &table);
        const KdCost cost = {.between = seed % 4 == 1 ? floored_cost : counted_cost,
                             .context = &points};
        Edge *naive = naive_spanning_tree(&test.host, points.count, cost);
        Edge *edges = host_alloc(&test.host, points.count - 1, sizeof(Edge));
        int32_t *sets = count_up(&test.host, points.count);
        NeighbourSearch search = search_create(&test.host, &points, cost);

        spanning_tree(&test.host, &search, NULL, edges);
        qsort(edges, points.count - 1, sizeof(Edge), by_cost);
        qsort(naive, points.count - 1, sizeof(Edge), by_cost);
        for (int32_t i = 0; i < points.count - 1; i++) {
            const Edge edge = edges[i];

            CHECK(edge.cost == naive[i].cost &&
                      edge.cost == cost.between(&points, edge.from, edge.to, INFINITY),
                  "seed %d: edge %d costs %.17g, not %.17g", seed, i, edge.cost, naive[i].cost);
            CHECK(find_root(sets, edge.from) != find_root(sets, edge.to), "seed %d: a cycle", seed);
            sets[find_root(sets, edge.from)] = find_root(sets, edge.to);
        }
        test_host_clear(&test);
    }
}

static void far_groups_take_few_exact_costs(void)
{
    TestHost test;

    test_host_init(&test, 1);
    for (int digits = 0; digits <= 9; digits += 3) {
        const Table table = two_groups(&test.host, 20000, 2, pow(10, digits));
        const UniquePoints points = unique_of_table(&test.host, &table);
        NeighbourSearch search = search_create(
            &test.host, &points, (KdCost){.between = counted_cost, .context = &points});

        exact_costs = 0;
        spanning_tree(&test.host, &search, NULL,
                      host_alloc(&test.host, points.count, sizeof(Edge)));
        CHECK(exact_costs < 50L * points.count, "1e%d apart: %ld costs", digits, (long)exact_costs);
        test_host_clear(&test);
    }
}

int main(void)
{
    RUN(finds_the_nearest_as_points_move_and_go);
    RUN(spans_at_the_least_cost);
    RUN(far_groups_take_few_exact_costs);
}
