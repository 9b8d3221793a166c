/*
 * DBSCAN and HDBSCAN against their definitions, applied to a matrix of the distances between rows.
 * Many of the tables lie on a grid, so they are full of ties and equal rows.
 */
#include "linkage_support.h"

#include "engine/density/density.h"
#include "engine/neighbors/radius.h"
#include "engine/neighbors/spanning.h"
#include "engine/runtime/union_find.h"

#include <stdlib.h>
#include <string.h>

#define SEEDS 90

/* The rows that weigh and have a position, each by itself. */
typedef struct Naive {
    Host *host;
    DensityIndex *index;
    int count;
    int32_t *points;
    double *weights;
    double *distances;
} Naive;

static DensityIndex *index_rows(Host *host, const Rows *rows, const Space *space)
{
    const Points points = points_from_rows(host, rows, space);

    return density_index(host, rows, &points);
}

static Table varied_table(Host *host, int seed, int rows)
{
    const Metric metric = seed % 7 == 2   ? METRIC_MANHATTAN
                          : seed % 7 == 3 ? METRIC_COSINE
                                          : METRIC_EUCLIDEAN;
    const TableShape shape = {.rows = rows,
                              .numbers =
                                  seed % 11 == 10 ? 50 : 1 + seed % 4 + (metric == METRIC_COSINE),
                              .categories = metric != METRIC_COSINE && seed % 5 == 4 ? 2 : 0,
                              .levels = seed % 2 == 0 ? 3 : 30,
                              .blobs = 5,
                              .grid = seed % 3 * 0.25,
                              .missing = seed % 13 == 1 ? 0.1 : 0,
                              .weighted = seed / 4 % 3 == 1,
                              .metric = metric};

    simd_level = (SimdLevel)(seed / 3 % (widest_testable() + 1));
    return random_table(host, shape, seed);
}

static double distance_between(const DensityIndex *index, int32_t a, int32_t b)
{
    return unique_distance(&index->points, unique_dissimilarity(&index->points, a, b));
}

static Naive naive_of(Host *host, const Table *table)
{
    const int64_t rows = table->rows.count;
    Naive naive = {host, index_rows(host, &table->rows, &table->space),
                   .points = host_alloc(host, rows, sizeof(int32_t)),
                   .weights = host_alloc(host, rows, sizeof(double)),
                   .distances = host_alloc(host, rows * rows, sizeof(double))};

    for (int64_t i = 0; i < rows; i++) {
        naive.points[naive.count] = naive.index->point_of_row[i];
        naive.weights[naive.count] = weight_at(&table->rows, i);
        naive.count += naive.points[naive.count] != NO_POINT && naive.weights[naive.count] > 0;
    }
    for (int i = 0; i < naive.count; i++) {
        for (int j = 0; j < naive.count; j++)
            naive.distances[i * naive.count + j] =
                distance_between(naive.index, naive.points[i], naive.points[j]);
    }
    return naive;
}

static int by_cost(const void *a, const void *b)
{
    return (((const Edge *)a)->cost > ((const Edge *)b)->cost) -
           (((const Edge *)a)->cost < ((const Edge *)b)->cost);
}

static double *core_distances(const Naive *naive, int min_rows)
{
    double *cores = host_alloc(naive->host, naive->count, sizeof(double));
    Edge *sorted = host_alloc(naive->host, naive->count, sizeof(Edge));

    for (int i = 0; i < naive->count; i++) {
        double weight = 0;

        for (int j = 0; j < naive->count; j++)
            sorted[j] = (Edge){naive->distances[i * naive->count + j], i, j};
        qsort(sorted, naive->count, sizeof(Edge), by_cost);
        for (int j = 0; weight < min_rows; j++) {
            weight += naive->weights[sorted[j].to];
            cores[i] = sorted[j].cost;
        }
    }
    return cores;
}

/* The nearest core row within the radius, or one that is as near, has this point's cluster. */
static void check_border(const Naive *naive, const DensityLabels *labels, int32_t point,
                         double radius, int seed)
{
    double least = INFINITY;
    bool matches = false;

    for (int j = 0; j < naive->count; j++) {
        const double distance = distance_between(naive->index, point, naive->points[j]);

        if (!labels->is_core[naive->points[j]] || distance > radius || distance > least)
            continue;
        matches = (matches && distance == least) ||
                  labels->clusters[point] == labels->clusters[naive->points[j]];
        least = distance;
    }
    CHECK(isinf(least) ? labels->clusters[point] == NOISE : matches, "seed %d: point %d", seed,
          point);
}

static void check_numbering(const Naive *naive, const DensityLabels *labels, int seed)
{
    double *weights = host_alloc_zero(naive->host, labels->cluster_count + 1, sizeof(double));

    for (int i = 0; i < naive->count; i++)
        weights[labels->clusters[naive->points[i]]] += naive->weights[i];
    CHECK(weights[NOISE] == labels->noise_weight, "seed %d", seed);
    for (int i = 1; i <= labels->cluster_count; i++)
        CHECK(weights[i] > 0 && (i == 1 || weights[i] <= weights[i - 1]), "seed %d", seed);
}

static void dbscan_follows_its_definition(void)
{
    TestHost test;
    int with_clusters = 0;

    test_host_init(&test, 2);
    for (int seed = 0; seed < SEEDS; seed++) {
        const Table table = varied_table(&test.host, seed, 500);
        const Naive naive = naive_of(&test.host, &table);
        const int min_rows = seed % 10 == 9 ? 80 : 1 + seed % 9;
        const double *cores = core_distances(&naive, min_rows);

        /* A distance that occurs, so that some pairs lie exactly on the radius. */
        const double radius = fmax(core_distances(&naive, min_rows + 1)[0], 1e-9);
        const DensityLabels labels = dbscan(&test.host, naive.index, radius, min_rows);
        int32_t *sets = count_up(&test.host, naive.count);

        for (int i = 0; i < naive.count; i++) {
            CHECK(labels.is_core[naive.points[i]] == (cores[i] <= radius), "seed %d: row %d", seed,
                  i);
            for (int j = 0; j < i; j++) {
                if (fmax(fmax(cores[i], cores[j]), naive.distances[i * naive.count + j]) <= radius)
                    sets[find_root(sets, i)] = find_root(sets, j);
            }
        }
        for (int i = 0; i < naive.count; i++) {
            for (int j = 0; j < i && cores[i] <= radius; j++)
                CHECK(cores[j] > radius ||
                          (labels.clusters[naive.points[i]] == labels.clusters[naive.points[j]]) ==
                              (find_root(sets, i) == find_root(sets, j)),
                      "seed %d: rows %d and %d", seed, i, j);
        }
        for (int32_t point = 0;
             point < naive.index->points.count + naive.index->points.zero_weight_rows; point++)
            check_border(&naive, &labels, point, radius, seed);
        check_numbering(&naive, &labels, seed);
        with_clusters += labels.cluster_count > 1 && labels.noise_weight > 0;
        test_host_clear(&test);
    }
    CHECK(with_clusters > SEEDS / 3, "only %d tables had clusters and noise", with_clusters);
}

/* Prim's algorithm on the mutual reachability distances, then an edge from each row to itself. */
static Edge *reachability_edges(const Naive *naive, const double *cores)
{
    const int count = naive->count;
    Edge *edges = host_alloc(naive->host, 2 * count - 1, sizeof(Edge));

    for (int i = 0; i < count - 1; i++)
        edges[i] = (Edge){INFINITY, 0, i + 1};
    for (int done = 0, added = 0; done < count - 1; added = edges[done++].to) {
        for (int i = done; i < count - 1; i++) {
            Edge edge = edges[i];
            const double cost =
                fmax(naive->distances[added * count + edge.to], fmax(cores[added], cores[edge.to]));

            edges[i] = edge = cost < edge.cost ? (Edge){cost, added, edge.to} : edge;
            if (edge.cost < edges[done].cost) {
                edges[i] = edges[done];
                edges[done] = edge;
            }
        }
    }
    for (int i = 0; i < count; i++)
        edges[count - 1 + i] = (Edge){cores[i], i, i};
    return edges;
}

static void spans_the_mutual_reachability(void)
{
    TestHost test;

    test_host_init(&test, 2);
    for (int seed = 0; seed < SEEDS; seed++) {
        const Table table = varied_table(&test.host, seed, 500);
        const Naive naive = naive_of(&test.host, &table);
        const UniquePoints *points = &naive.index->points;
        const int min_rows = seed % 4 == 3 ? 40 + 3 * seed : 1 + seed % 23;
        const double *cores = core_distances(&naive, min_rows);
        const Quorum quorum = quorum_create(&test.host, points, min_rows);
        const Neighbourhoods near =
            k_nearest(&test.host, &naive.index->search, &quorum, NULL, points->count, seed % 17);
        Edge *expected = reachability_edges(&naive, cores);
        Edge *edges = host_alloc(&test.host, naive.count, sizeof(Edge));
        bool *is_seen = host_alloc_zero(&test.host, points->count, sizeof(bool));
        int count = points->count - 1;

        spanning_tree(&test.host, &naive.index->search, &near, edges);
        for (int i = 0; i < count; i++)
            edges[i].cost = unique_distance(points, edges[i].cost);
        for (int i = 0; i < naive.count; i++) {
            CHECK(unique_distance(points, near.radii[naive.points[i]]) == cores[i], "seed %d",
                  seed);

            /* Equal rows join at their core distance. */
            if (is_seen[naive.points[i]])
                edges[count++].cost = cores[i];
            is_seen[naive.points[i]] = true;
        }
        qsort(edges, count, sizeof(Edge), by_cost);
        qsort(expected, count, sizeof(Edge), by_cost);
        for (int i = 0; i < count; i++)
            CHECK(edges[i].cost == expected[i].cost, "seed %d: edge %d", seed, i);
        test_host_clear(&test);
    }
}

/* HDBSCAN from the top down, as in its paper.  A cluster is the rows whose owner is its number. */
typedef struct Descent {
    const Naive *naive;
    const double *cores;
    const Edge *edges;
    int min_size;
    int cluster_count;
    int *owners;
    int *labels;
    double *exits;
    bool is_close_call; /* two stabilities were equal but for rounding */
} Descent;

/* By more than rounding. */
static bool is_below(double length, double level)
{
    return length < level * (1 - 1e-10);
}

static double longest_edge(const Descent *descent, int cluster, double below)
{
    double longest = 0;

    for (const Edge *edge = descent->edges; edge < descent->edges + 2 * descent->naive->count - 1;
         edge++) {
        if (descent->owners[edge->from] == cluster && descent->owners[edge->to] == cluster &&
            is_below(edge->cost, below))
            longest = fmax(longest, edge->cost);
    }
    return longest;
}

/* Cut a cluster's edges of this level and above.  Returns the weight of each set, by its root. */
static double *cut_at(const Descent *descent, int cluster, double level, int32_t *sets)
{
    const Naive *naive = descent->naive;
    double *weights = host_alloc_zero(naive->host, naive->count, sizeof(double));

    for (const Edge *edge = descent->edges; edge < descent->edges + naive->count - 1; edge++) {
        if (is_below(edge->cost, level))
            sets[find_root(sets, edge->from)] = find_root(sets, edge->to);
    }
    for (int i = 0; i < naive->count; i++) {
        if (descent->owners[i] == cluster && is_below(descent->cores[i], level))
            weights[find_root(sets, i)] += naive->weights[i];
    }
    return weights;
}

/* Returns the greatest total stability of clusters within this one, and labels their rows. */
static double descend(Descent *descent, int cluster, double top)
{
    const Naive *naive = descent->naive;
    int *owners = descent->owners;
    bool *is_member = host_alloc(naive->host, naive->count, sizeof(bool));
    double stability = 0;
    double below = 0;
    double level = top;

    for (int i = 0; i < naive->count; i++)
        is_member[i] = owners[i] == cluster;
    for (int large = 1; large == 1;) {
        int32_t *sets = count_up(naive->host, naive->count);

        level = longest_edge(descent, cluster, level);

        const double *weights = cut_at(descent, cluster, level, sets);

        large = 0;
        for (int i = 0; i < naive->count; i++)
            large += weights[i] >= descent->min_size;
        for (int i = 0; i < naive->count; i++) {
            if (owners[i] == cluster &&
                (large != 1 || weights[find_root(sets, i)] < descent->min_size)) {
                stability += naive->weights[i] * (1 / level - 1 / top);
                descent->exits[i] = level;
                owners[i] = -1;
            }
        }
        for (int root = 0; root < naive->count && large > 1; root++) {
            if (weights[root] < descent->min_size)
                continue;
            descent->cluster_count++;
            for (int i = 0; i < naive->count; i++)
                owners[i] = find_root(sets, i) == root ? descent->cluster_count : owners[i];
            below += descend(descent, descent->cluster_count, level);
        }
        host_free_all(naive->host, sets, weights);
    }
    descent->is_close_call |= cluster > 0 && isfinite(below) && is_close(stability, below, 1e-9);
    for (int i = 0; i < naive->count && stability >= below && cluster > 0; i++)
        descent->labels[i] = is_member[i] ? cluster : descent->labels[i];
    return fmax(stability, below);
}

static void hdbscan_follows_its_definition(void)
{
    TestHost test;
    int compared = 0;

    test_host_init(&test, 2);
    for (int seed = 0; seed < SEEDS; seed++) {
        const Table table = varied_table(&test.host, seed, 300);
        const Naive naive = naive_of(&test.host, &table);
        const int min_size = 2 + seed % 14;
        const int min_rows = seed % 2 == 0 ? min_size : 1 + seed % 19;
        const double *cores = core_distances(&naive, min_rows);
        const DensityLabels labels = hdbscan(&test.host, naive.index, min_size, min_rows);
        Descent descent = {&naive,
                           cores,
                           reachability_edges(&naive, cores),
                           min_size,
                           .owners = host_alloc_zero(&test.host, naive.count, sizeof(int)),
                           .labels = host_alloc_zero(&test.host, naive.count, sizeof(int)),
                           .exits = host_alloc(&test.host, naive.count, sizeof(double))};

        descend(&descent, 0, INFINITY);
        for (int i = 0; i < naive.count && !descent.is_close_call; i++) {
            const int32_t own = naive.points[i];

            CHECK((labels.clusters[own] == NOISE) == (descent.labels[i] == 0) &&
                      (labels.clusters[own] == NOISE) == (labels.strengths[own] == 0) &&
                      labels.strengths[own] <= 1 && labels.outlier_scores[own] >= 0 &&
                      labels.outlier_scores[own] <= 1,
                  "seed %d: row %d", seed, i);
            for (int j = 0; j < i; j++) {
                const int32_t other = naive.points[j];
                const bool is_same = descent.labels[i] == descent.labels[j];

                CHECK((labels.clusters[own] == labels.clusters[other]) == is_same,
                      "seed %d: rows %d and %d", seed, i, j);
                CHECK(!is_same || labels.strengths[own] == 1 || labels.strengths[other] == 1 ||
                          is_close(labels.strengths[own] * descent.exits[i],
                                   labels.strengths[other] * descent.exits[j], 1e-9),
                      "seed %d: strengths of rows %d and %d", seed, i, j);
            }
        }
        check_numbering(&naive, &labels, seed);
        compared += !descent.is_close_call && labels.cluster_count > 1;
        test_host_clear(&test);
    }
    CHECK(compared > SEEDS * 2 / 3, "only %d tables had clusters", compared);
}

/* A hash of each row's values with all its results, summed so that the order does not matter. */
static uint64_t digest(Host *host, const Rows *rows, const Space *space)
{
    uint64_t sum = 0;

    for (int method = 0; method < 2; method++) {
        DensityIndex *index = index_rows(host, rows, space);
        const double radius = density_radius(host, index, 6);
        DensityLabels labels = method == 0 ? dbscan(host, index, radius / 2, 6)
                                           : hdbscan(host, index, 20, rows->width == 2 ? 60 : 20);

        CHECK(method == 1 || density_radius(host, index, 6) == radius, "dbscan changed the index");
        for (int64_t i = 0; i < rows->count; i++) {
            const int32_t point = index->point_of_row[i];
            uint64_t hash = 0;

            for (int j = 0; j < rows->width + 2 && point != NO_POINT; j++) {
                const double value = j < rows->width ? row_at(rows, i)[j]
                                     : method == 0   ? labels.is_core[point] + radius
                                     : j % 2 == 0    ? labels.strengths[point]
                                                     : labels.outlier_scores[point];
                uint64_t bits;

                memcpy(&bits, &value, sizeof bits);
                hash = scramble(hash ^ bits) + labels.clusters[point];
            }
            sum += hash;
        }
        density_labels_free(host, &labels);
        density_index_free(host, index);
    }
    return sum;
}

static void is_the_same_for_any_order_width_and_threads(void)
{
    TestHost test;

    for (int seed = 0; seed < 10; seed++) {
        test_host_init(&test, 1);

        const Table table = varied_table(&test.host, seed, seed % 5 == 4 ? 4000 : 12000);
        const uint64_t expected = digest(&test.host, &table.rows, &table.space);
        const Rows shuffled = shuffled_rows(&test.host, &table.rows, seed);

        test.host.threads = 3;
        simd_level = (SimdLevel)((simd_level + 1) % (widest_testable() + 1));
        CHECK(digest(&test.host, &shuffled, &table.space) == expected, "seed %d", seed);
        test_host_clear(&test);
    }
}

/* These take other paths: whole nodes are counted, and core distances are bracketed. */
static void large_quorums_agree_with_a_scan(void)
{
    TestHost test;

    test_host_init(&test, 2);
    for (int seed = 0; seed < 24; seed++) {
        Table table = varied_table(&test.host, seed, 5000);
        double *stray = rows_append(&test.host, &table.rows, 1);

        /* A far row blurs the float32 estimates in its leaf. */
        for (int j = 0; j < table.rows.width; j++)
            stray[j] = j == 0 ? pow(10, seed / 2.0) : 1;

        DensityIndex *index = index_rows(&test.host, &table.rows, &table.space);
        const UniquePoints *points = &index->points;
        const int min_rows = seed % 2 == 0 ? 1500 : 100;
        const Quorum quorum = quorum_create(&test.host, points, min_rows);
        const double *radii =
            k_nearest(&test.host, &index->search, &quorum, NULL, points->count, 0).radii;
        const uint64_t *reached =
            radius_reach_quorum(&test.host, &index->search, radii[0], &quorum);

        for (int32_t point = 0; point < points->count; point++) {
            double nearer = 0;
            double within = 0;

            CHECK((reached[point / 64] >> point % 64 & 1) == (radii[point] <= radii[0]), "seed %d",
                  seed);
            if (point % 16 != 0 && radii[point] < 100)
                continue;
            for (int32_t other = 0; other < points->count; other++) {
                const double dissimilarity = unique_dissimilarity(points, point, other);

                nearer += dissimilarity < radii[point] ? points->weights[other] : 0;
                within += dissimilarity <= radii[point] ? points->weights[other] : 0;
            }
            CHECK(nearer < min_rows && within >= min_rows, "seed %d: point %d", seed, point);
        }
        test_host_clear(&test);
    }
}

static void memory_does_not_grow_with_the_radius(void)
{
    const int rows = 40000;
    TestHost test;

    test_host_init(&test, 2);
    for (int digits = -3; digits <= 300; digits += digits < 3 ? 2 : 297) {
        const Table table =
            random_table(&test.host, (TableShape){.rows = rows, .numbers = 2, .blobs = 3}, 1);
        DensityIndex *index = index_rows(&test.host, &table.rows, &table.space);
        const DensityLabels labels = dbscan(&test.host, index, pow(10, digits), 5);

        CHECK(test.host.memory_peak < (size_t)200 * rows, "%zu bytes", test.host.memory_peak);
        CHECK(digits < 1 || (labels.cluster_count == 1 && labels.noise_weight == 0), "1e%d",
              digits);
        test_host_clear(&test);
    }
}

static void rows_of_no_weight_change_nothing(void)
{
    TestHost test;

    test_host_init(&test, 1);

    Table table = random_table(&test.host, (TableShape){.rows = 800, .numbers = 2, .blobs = 4}, 3);
    DensityIndex *before = index_rows(&test.host, &table.rows, &table.space);
    const DensityLabels expected = hdbscan(&test.host, before, 15, 15);

    /* A copy of each row, then each row moved far away. */
    for (int i = 0; i < 1600; i++) {
        double *row = rows_append(&test.host, &table.rows, 0);

        row[0] = row_at(&table.rows, i % 800)[0] + (i < 800 ? 0 : 1000);
        row[1] = row_at(&table.rows, i % 800)[1];
    }

    DensityIndex *after = index_rows(&test.host, &table.rows, &table.space);
    const DensityLabels labels = hdbscan(&test.host, after, 15, 15);

    CHECK(expected.cluster_count > 1, "no clusters");
    for (int i = 0; i < 2400; i++) {
        const int32_t own = after->point_of_row[i];
        const int32_t copied = before->point_of_row[i % 800];

        if (i < 1600)
            CHECK(labels.clusters[own] == expected.clusters[copied] &&
                      labels.outlier_scores[own] == expected.outlier_scores[copied],
                  "row %d", i);
        else
            CHECK(labels.clusters[own] == NOISE && labels.outlier_scores[own] > 0.99, "row %d", i);
    }
    test_host_clear(&test);
}

int main(void)
{
    RUN(dbscan_follows_its_definition);
    RUN(spans_the_mutual_reachability);
    RUN(hdbscan_follows_its_definition);
    RUN(is_the_same_for_any_order_width_and_threads);
    RUN(large_quorums_agree_with_a_scan);
    RUN(memory_does_not_grow_with_the_radius);
    RUN(rows_of_no_weight_change_nothing);
}
