/* Whole fits of random tables: against a naive Lloyd, and against themselves run another way. */
#include "naive_kmeans.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

static int pick(Random *random, int count, const int *choices)
{
    return choices[random_below(random, count)];
}

#define PICK(random, ...)                                                                          \
    pick(random, sizeof((int[]){__VA_ARGS__}) / sizeof(int), (int[]){__VA_ARGS__})

static TableShape random_shape(Random *random, int rows)
{
    TableShape shape = {.rows = rows / 2 + 1 + random_below(random, rows / 2 + 1),
                        .numbers = PICK(random, 1, 2, 2, 3, 5, 8, 11, 30, 67, 193),
                        .blobs = PICK(random, 1, 3, 10),
                        .missing = PICK(random, 0, 0, 0, 2, 30) / 100.0,
                        .weighted = PICK(random, 0, 0, 1),
                        .logged = PICK(random, 0, 0, 1)};

    if (random_below(random, 4) == 0) {
        shape.categories = PICK(random, 1, 3);
        shape.levels = PICK(random, 2, 7, 40);
        shape.numbers = PICK(random, 0, 1, 6);
    } else if (random_below(random, 5) == 0)
        shape.metric = METRIC_COSINE;
    return shape;
}

/* Rows far beyond float32's digits or its range, or a second world far from the first. */
static void add_outliers(Table *table, Random *random)
{
    const double sizes[] = {1e4, 1e9, -1e9, 1e20, 1e100};
    const double size = sizes[random_below(random, 5)];
    const int64_t step = PICK(random, 3, 50, 1000);

    for (int64_t i = 0; i < table->rows.count && table->space.numbers > 0; i += step) {
        double *row = chunk_row(rows_chunk_of(&table->rows, i), table->rows.width, i);

        row[0] = isnan(row[0]) ? NAN : row[0] + size;
    }
}

/* Returns the iterations, or -1 if a cluster became empty. */
static int naive_lloyd(const Points *points, int k, int limit, double *centres, int32_t *labels)
{
    const Space *space = points->space;
    const double *positions = all_positions(host, points);

    for (int iteration = 0;; iteration++) {
        int64_t moved = 0;
        int sizes[k];

        memset(sizes, 0, sizeof sizes);
        for (int64_t i = 0; i < points->count; i++) {
            double least = INFINITY;
            int before = labels[i];

            for (int c = 0; c < k; c++) {
                double distance = naive_distance(space, positions + i * space_columns(space),
                                                 centres + (size_t)c * space_centre_width(space));

                labels[i] = distance < least ? c : labels[i];
                least = fmin(distance, least);
            }
            moved += iteration == 0 || labels[i] != before;
            sizes[labels[i]]++;
        }
        for (int c = 0; c < k; c++) {
            if (sizes[c] == 0)
                return -1;
        }
        if (moved == 0 || iteration == limit)
            return iteration;
        naive_means(points, positions, labels, k, centres);
    }
}

/* Returns whether the naive run gave something to compare with. */
static bool compare_with_naive(uint64_t seed)
{
    Random random = {seed};
    TableShape shape = random_shape(&random, PICK(&random, 20, 200, 1200));

    /* Rounding breaks ties otherwise in long double, so there must be none. */
    shape.numbers = (int)larger(shape.numbers, shape.missing > 0.1 ? 11 : 3);

    Table table = random_table(host, shape, seed);

    if (seed % 4 == 0 && shape.metric != METRIC_COSINE)
        chunk_row(table.rows.chunks, table.rows.width, 0)[0] = 1e7;

    Points points = points_from_rows(host, &table.rows, &table.space);
    KmeansSettings settings = default_settings(PICK(&random, 2, 3, 5, 9, 22, 40), 0);
    double *centres = first_points_as_centres(host, &points, settings.k);
    int32_t *labels = host_alloc_zero(host, points.count, sizeof(int32_t));

    settings.start = first_points_as_centres(host, &points, settings.k);
    settings.numbering.as_started = true;
    settings.max_iterations = PICK(&random, 1, 4, 15);

    const int iterations =
        naive_lloyd(&points, settings.k, settings.max_iterations, centres, labels);

    for (SimdLevel level = SIMD_BASELINE; level <= widest_testable() && iterations >= 0; level++) {
        simd_level = level;

        KmeansFit fit = kmeans_fit_points(host, &points, &settings);

        CHECK(fit.k == settings.k && fit.iterations == iterations &&
                  memcmp(fit.labels, labels, points.count * sizeof(int32_t)) == 0,
              "seed %d, level %d", (int)seed, level);
        for (int j = 0; j < fit.k * space_centre_width(&table.space); j++)
            CHECK(fabs(fit.centres[j] - centres[j]) <= 1e-9 * (1 + fabs(centres[j])),
                  "seed %d: %.17g for %.17g", (int)seed, fit.centres[j], centres[j]);
    }
    return iterations >= 0;
}

static void given_starts_follow_naive_lloyd(void)
{
    int compared = 0;

    for (uint64_t seed = 1; seed <= 100; seed++) {
        test_host_init(&test, 1 + (int)seed % 3);
        compared += compare_with_naive(seed);
        test_host_clear(&test);
    }
    CHECK(compared > 60, "only %d compared", compared);
}

static void check_same_fit(const Space *space, int64_t count, const KmeansFit *a,
                           const KmeansFit *b, const char *what)
{
    const size_t k = a->k;

    CHECK(a->k == b->k && a->iterations == b->iterations && a->converged == b->converged &&
              memcmp(a->centres, b->centres, k * space_centre_width(space) * sizeof(double)) == 0 &&
              memcmp(a->labels, b->labels, count * sizeof(int32_t)) == 0 &&
              memcmp(a->tally.totals, b->tally.totals, k * sizeof(ClusterTotals)) == 0 &&
              memcmp(a->tally.moments, b->tally.moments, k * space->numbers * sizeof(Moments)) == 0,
          "%s: level %d on %d threads differs", what, simd_level, host->threads);
}

static KmeansFit fit_within_memory(const Points *points, const KmeansSettings *settings,
                                   const char *what)
{
    const size_t before = host->memory_peak = host->memory_used;
    const double bound = kmeans_fit_memory(host, points->space, points->count, settings->k);
    KmeansFit fit = kmeans_fit_points(host, points, settings);

    CHECK((double)(host->memory_peak - before) <= bound, "%s: took %zu bytes of %.0f", what,
          host->memory_peak - before, bound);
    return fit;
}

static KmeansSettings random_settings(Random *random, const Points *points, int most)
{
    KmeansSettings settings = default_settings(1 + (int)random_below(random, most), random->state);

    settings.effort = points->count < 30 ? PICK(random, EFFORT_NORMAL, EFFORT_NORMAL, EFFORT_BEST)
                                         : PICK(random, EFFORT_NORMAL, EFFORT_FAST);
    settings.seeding = PICK(random, SEEDING_PLUS_PLUS, SEEDING_PLUS_PLUS, SEEDING_RANDOM);
    settings.max_iterations = PICK(random, 2, 300, 300);
    if (random_below(random, 3) == 0)
        settings.numbering =
            (Numbering){.first_column = (int)random_below(random, space_columns(points->space)),
                        .descending = PICK(random, 0, 1)};
    if (random_below(random, 5) == 0)
        settings.start = first_points_as_centres(host, points, settings.k);
    return settings;
}

static void check_random_fit(uint64_t seed, TableShape shape, int most_clusters)
{
    Random random = {~seed};
    char what[40];

    snprintf(what, sizeof what, "seed %d", (int)seed);
    test_host_init(&test, 1);
    simd_level = SIMD_BASELINE;
    shape.grid = PICK(&random, 0, 0, 1, 4);

    Table table = random_table(host, shape, seed);

    if (random_below(&random, 4) == 0)
        add_outliers(&table, &random);

    Points points = points_from_rows(host, &table.rows, &table.space);

    if (points.count > 0) {
        const KmeansSettings settings = random_settings(&random, &points, most_clusters);
        const KmeansFit fit = fit_within_memory(&points, &settings, what);

        check_promises(host, &points, &settings, &fit, what);
        for (SimdLevel level = widest_testable(); level > SIMD_BASELINE; level--) {
            Rows rows = shuffled_rows(host, &table.rows, seed + level);
            Points again = points_from_rows(host, &rows, &table.space);

            simd_level = level;
            host_join_threads(host);
            host->threads = 1 + (int)level;

            KmeansFit other = fit_within_memory(&again, &settings, what);

            check_same_fit(&table.space, points.count, &fit, &other, what);
        }
    }
    test_host_clear(&test);
}

static void small_fits_keep_the_promises_at_any_width(void)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        Random random = {seed};

        check_random_fit(seed, random_shape(&random, PICK(&random, 2, 8, 20, 60, 200, 400)),
                         PICK(&random, 4, 12, 40));
    }
}

static void sampled_fits_keep_the_promises_at_any_width(void)
{
    const TableShape shapes[] = {
        {30000, .numbers = 2, .blobs = 6},
        {21000, .numbers = 3, .blobs = 6, .missing = 0.1, .logged = true},
        {26000, .numbers = 2, .categories = 2, .levels = 9, .blobs = 4, .weighted = true},
        {21000, .categories = 3, .levels = 3, .blobs = 4},
        {21000, .numbers = 4, .blobs = 5, .metric = METRIC_COSINE},
        {17000, .numbers = 48, .blobs = 5},
        {17000, .numbers = 192, .blobs = 5},
    };

    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++)
        check_random_fit(1000 + i, shapes[i], 8);
}

static void the_memory_bound_is_tight_and_all_is_freed(void)
{
    test_host_init(&test, 2);

    Table table = random_table(host, (TableShape){300000, .numbers = 8, .blobs = 8}, 1);
    Points points = points_from_rows(host, &table.rows, &table.space);
    const KmeansSettings settings = default_settings(8, 0);
    const size_t before = host->memory_used;
    KmeansFit fit = fit_within_memory(&points, &settings, "large");

    CHECK(kmeans_fit_memory(host, &table.space, points.count, 8) <
              1.5 * (double)(host->memory_peak - before),
          "took %zu bytes", host->memory_peak - before);
    kmeans_fit_free(host, &fit);
    CHECK(host->memory_used == before, "%zu bytes are left", host->memory_used - before);
    test_host_clear(&test);
}

/* The host checks that no thread is alive when it jumps out. */
static bool is_cancelled(const Points *points, Effort effort, int64_t checks)
{
    KmeansSettings settings = default_settings(7, 0);

    settings.effort = effort;
    test.checks_until_cancel = checks;
    test.expects_failure = true;
    if (setjmp(test.on_failure) != 0)
        return true;
    kmeans_fit_points(host, points, &settings);
    return false;
}

static void a_fit_can_be_cancelled_at_any_check(void)
{
    for (int numbers = 1; numbers <= 3; numbers += 2) {
        bool cancelled = true;
        int64_t checks = 1;

        for (; cancelled; checks += 1 + checks / 2) {
            test_host_init(&test, 3);

            Table table = random_table(host, (TableShape){21000, numbers, .blobs = 5}, checks);
            Points points = points_from_rows(host, &table.rows, &table.space);

            cancelled = is_cancelled(&points, EFFORT_NORMAL, checks);
            test_host_clear(&test);
        }
        CHECK(checks > 10, "only %d checks", (int)checks);
    }
}

/* It makes hundreds of tries.  All the rest of the fit has only a few checks. */
static void a_long_search_of_few_rows_can_be_cancelled(void)
{
    test_host_init(&test, 1);

    Table table = random_table(host, (TableShape){200, 8, .blobs = 5}, 1);
    Points points = points_from_rows(host, &table.rows, &table.space);

    CHECK(is_cancelled(&points, EFFORT_BEST, 50), "it ran to its end");
    test_host_clear(&test);
}

int main(void)
{
    RUN(given_starts_follow_naive_lloyd);
    RUN(small_fits_keep_the_promises_at_any_width);
    RUN(sampled_fits_keep_the_promises_at_any_width);
    RUN(the_memory_bound_is_tight_and_all_is_freed);
    RUN(a_fit_can_be_cancelled_at_any_check);
    RUN(a_long_search_of_few_rows_can_be_cancelled);
    return 0;
}
