/* The coded route: its promises, its memory, and the same model at any width and thread count. */
#include "naive_kmeans.h"

#include "engine/kmeans/coded_search.h"

#include <string.h>

#define CLUSTERS 500

static void check_shape(TableShape shape, bool is_tight)
{
    TestHost test;
    Host *host = &test.host;
    KmeansSettings settings = default_settings(CLUSTERS, 1);
    KmeansFit first = {0};

    shape.rows = shape.weighted ? 6001 : 4001;
    shape.numbers = 251;
    settings.effort = EFFORT_FAST;
    test_host_init(&test, 1);

    Table table = random_table(host, shape, 7);

    for (int level = (int)widest_testable(); level >= SIMD_BASELINE; level--) {
        simd_level = (SimdLevel)level;
        host->threads = 1 + level;
        host->memory_limit = SIZE_MAX;

        const Rows rows = shuffled_rows(host, &table.rows, level);
        const Points points = points_from_rows(host, &rows, &table.space);

        CHECK(coded_search_applies(&table.space, points.count, CLUSTERS), "another route");
        if (is_tight)
            host->memory_limit =
                host->memory_used +
                (size_t)kmeans_fit_memory(host, &table.space, points.count, CLUSTERS);

        const KmeansFit fit = kmeans_fit_points(host, &points, &settings);

        host->memory_limit = SIZE_MAX;
        if (first.labels == NULL) {
            check_promises(host, &points, &settings, &fit, "coded");
            first = fit;
        }
        host_join_threads(host);
        CHECK(fit.k == first.k &&
                  memcmp(fit.labels, first.labels, points.count * sizeof(int32_t)) == 0 &&
                  total_sse(&fit) == total_sse(&first),
              "level %d gives another model", level);
    }
    test_host_clear(&test);
}

static void test_euclidean(void)
{
    check_shape((TableShape){.blobs = 300, .grid = 1}, false);
}

static void test_weighted_cosine(void)
{
    check_shape((TableShape){.blobs = 30, .weighted = true, .metric = METRIC_COSINE}, true);
}

static void test_categories(void)
{
    check_shape((TableShape){.blobs = 300, .categories = 3, .levels = 5, .missing = 5e-5}, true);
}

static void test_few_missing(void)
{
    check_shape((TableShape){.blobs = 30, .missing = 5e-5}, false);
}

static void test_missing_in_least_memory(void)
{
    check_shape((TableShape){.blobs = 30, .missing = 5e-4}, true);
}

/* Groups of 1 / i^2 of the rows, far apart in many numbers.  The smallest has a dozen rows. */
static void test_small_groups(void)
{
    enum { GROUPS = 40, NUMBERS = 420, LARGEST = 19200 };
    TestHost test;
    Host *host = &test.host;
    Random random = {3};

    test_host_init(&test, 2);

    Table table = random_table(host, (TableShape){.rows = 0, .numbers = NUMBERS, .blobs = 1}, 7);

    table.rows.is_float32 = true;
    for (int group = 1; group <= GROUPS; group++) {
        for (int i = 0; i < LARGEST / (group * group); i++) {
            float *row = (float *)rows_append(host, &table.rows, 1);

            for (int j = 0; j < NUMBERS; j++)
                row[j] =
                    (float)(random_unit(&random) + (double)(scramble(group * NUMBERS + j) % 3));
        }
    }

    const Points points = points_from_rows(host, &table.rows, &table.space);
    const KmeansSettings settings = default_settings(GROUPS, 1);
    const KmeansFit fit = kmeans_fit_points(host, &points, &settings);

    /* With a centre for each group, only the uniform noise is left. */
    CHECK(coded_search_applies(&table.space, points.count, GROUPS), "another route");
    CHECK(total_sse(&fit) < 1.002 * (double)points.count * NUMBERS / 12, "a group is missed");
    test_host_clear(&test);
}

int main(void)
{
    RUN(test_euclidean);
    RUN(test_small_groups);
    RUN(test_weighted_cosine);
    RUN(test_categories);
    RUN(test_few_missing);
    RUN(test_missing_in_least_memory);
    return 0;
}
