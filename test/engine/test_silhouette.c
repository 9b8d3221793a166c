/*
 * Silhouettes of random tables: against their definition, and against themselves run another way.
 */
#include "naive_kmeans.h"

#include "engine/neighbors/unique_points.h"
#include "engine/validity/silhouette.h"

#include <math.h>
#include <string.h>

#define MOST_LABELLINGS 4

static TestHost test;
static Host *const host = &test.host;

static const TableShape shapes[] = {
    {.rows = 1, .numbers = 2},
    {.rows = 2, .numbers = 1},
    {.rows = 33, .numbers = 3, .blobs = 3},
    {.rows = 300, .numbers = 2, .blobs = 4, .grid = 2},
    {.rows = 200, .numbers = 5, .blobs = 3, .missing = 0.2, .logged = true},
    {.rows = 200, .numbers = 4, .blobs = 3, .weighted = true, .grid = 3},
    {.rows = 150, .numbers = 9, .blobs = 3, .metric = METRIC_COSINE},
    {.rows = 150, .numbers = 3, .categories = 2, .levels = 4, .metric = METRIC_MANHATTAN},
    {.rows = 250, .categories = 3, .levels = 20, .blobs = 5, .missing = 0.1},
    {.rows = 140, .numbers = 2500, .blobs = 2}, /* several stretches */
};

#define SHAPES ((int)(sizeof shapes / sizeof *shapes))

static ScoredLabels random_labelling(const Points *points, int k, uint64_t seed)
{
    Random random = {seed};
    int32_t *labels = host_alloc(host, points->count, sizeof(int32_t));

    for (int64_t i = 0; i < points->count; i++)
        labels[i] = (int32_t)random_below(&random, k);
    return (ScoredLabels){k, labels, host_alloc(host, points->count, sizeof(double))};
}

static double *all_distances(const Points *points)
{
    const int64_t count = points->count;
    int32_t *unique_of = host_alloc(host, count, sizeof(int32_t));
    double *distances = host_alloc(host, count * count, sizeof(double));
    const UniquePoints unique = unique_of_points(host, points, NULL, unique_of);
    const Metric metric = points->space->metric;

    for (int64_t i = 0; i < count * count; i++) {
        double dissimilarity =
            unique_dissimilarity(&unique, unique_of[i / count], unique_of[i % count]);

        distances[i] = metric == METRIC_EUCLIDEAN ? sqrt(dissimilarity)
                       : metric == METRIC_COSINE  ? dissimilarity / 2
                                                  : dissimilarity;
    }
    return distances;
}

static double naive_silhouette(const Points *points, const double *distances,
                               const ScoredLabels *labelling, int64_t point)
{
    double own = NAN;
    double nearest = INFINITY;

    for (int cluster = 0; cluster < labelling->k; cluster++) {
        double sum = 0;
        double weight = 0;

        for (int64_t i = 0; i < points->count; i++) {
            double share =
                i == point ? fmax(points_weight(points, i) - 1, 0) : points_weight(points, i);

            sum += labelling->labels[i] == cluster ? share * distances[i] : 0;
            weight += labelling->labels[i] == cluster ? share : 0;
        }
        if (weight > 0 && cluster == labelling->labels[point])
            own = sum / weight;
        else if (weight > 0)
            nearest = fmin(nearest, sum / weight);
    }
    if (isinf(nearest))
        return NAN;
    return isnan(own) || own == nearest ? 0 : (nearest - own) / fmax(own, nearest);
}

static void check_shape(int shape, int count)
{
    static const int ks[MOST_LABELLINGS] = {3, 1, 70, 2};
    ScoredLabels labellings[MOST_LABELLINGS];

    test_host_init(&test, 2);

    const Table table = random_table(host, shapes[shape], shape);
    const Points points = points_from_rows(host, &table.rows, &table.space);
    const double *distances = all_distances(&points);

    for (int l = 0; l < count; l++)
        labellings[l] = random_labelling(&points, ks[(l + shape) % MOST_LABELLINGS], l);

    const size_t before = host->memory_peak = host->memory_used;

    measure_silhouettes(host, &points, labellings, count);
    CHECK(host->memory_used == before, "shape %d leaks", shape);
    CHECK((double)(host->memory_peak - before) <=
              silhouette_memory(host, &table.space, points.count, count, 70),
          "shape %d takes %zu bytes", shape, host->memory_peak - before);
    for (int l = 0; l < count; l++) {
        for (int64_t i = 0; i < points.count; i++) {
            double expected =
                naive_silhouette(&points, distances + i * points.count, &labellings[l], i);
            double actual = labellings[l].silhouettes[i];

            CHECK(isnan(expected) ? isnan(actual) : fabs(actual - expected) < 1e-12,
                  "shape %d, labelling %d: %g, not %g", shape, l, actual, expected);
        }
    }
    test_host_clear(&test);
}

static void agrees_with_the_definition(void)
{
    for (int shape = 0; shape < SHAPES; shape++) {
        check_shape(shape, 1);
        check_shape(shape, MOST_LABELLINGS);
    }
}

static void no_bit_depends_on_threads_width_or_numbering(void)
{
    const TableShape shape = {
        .rows = 1500, .numbers = 90, .categories = 1, .levels = 3, .blobs = 3};

    test_host_init(&test, 1);

    const Table table = random_table(host, shape, 1);
    const Points points = points_from_rows(host, &table.rows, &table.space);
    const ScoredLabels first = random_labelling(&points, 3, 1);
    int32_t *labels = host_alloc(host, points.count, sizeof(int32_t));
    const ScoredLabels again = {3, labels, host_alloc(host, points.count, sizeof(double))};

    measure_silhouettes(host, &points, &first, 1);
    for (int level = 0; level <= (int)widest_testable(); level++) {
        for (int64_t i = 0; i < points.count; i++)
            labels[i] = (first.labels[i] + level) % 3;
        simd_level = (SimdLevel)level;
        host->threads = 2 + level;
        measure_silhouettes(host, &points, &again, 1);
        for (int64_t i = 0; i < points.count; i++)
            CHECK(first.silhouettes[i] == again.silhouettes[i], "width %d", level);
    }
    test_host_clear(&test);
}

/* The linear steps make some 630 checks, so this cancel comes in the quadratic one. */
static void can_be_cancelled_midway(void)
{
    test_host_init(&test, 1);

    const Table table = random_table(host, (TableShape){.rows = 20000, .numbers = 1}, 1);
    const Points points = points_from_rows(host, &table.rows, &table.space);
    const ScoredLabels labelling = random_labelling(&points, 2, 1);

    test.checks_until_cancel = 900;
    test.expects_failure = true;
    if (setjmp(test.on_failure) == 0) {
        measure_silhouettes(host, &points, &labelling, 1);
        CHECK(false, "it ran to the end");
    }
    test_host_clear(&test);
}

int main(void)
{
    RUN(agrees_with_the_definition);
    RUN(no_bit_depends_on_threads_width_or_numbering);
    RUN(can_be_cancelled_midway);
    return 0;
}
