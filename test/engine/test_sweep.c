/* The sweep's promises on random tables, and its suggestion where the answer is known. */
#include "naive_kmeans.h"

#include "engine/validity/sweep.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

static const TableShape shapes[] = {
    {.rows = 1, .numbers = 2},
    {.rows = 5, .numbers = 1},
    {.rows = 60, .numbers = 2, .grid = 6},
    {.rows = 400, .numbers = 1, .blobs = 3, .weighted = true},
    {.rows = 300, .numbers = 4, .blobs = 3, .missing = 0.3, .logged = true},
    {.rows = 300, .numbers = 6, .blobs = 3, .missing = 0.1, .metric = METRIC_COSINE},
    {.rows = 300, .numbers = 60, .blobs = 5},
    {.rows = 500, .categories = 3, .levels = 30, .blobs = 4, .missing = 0.1},
    {.rows = 6000, .numbers = 2, .categories = 1, .levels = 3, .blobs = 4, .weighted = true},
    {.rows = 30000, .numbers = 3, .blobs = 5},
};

#define SHAPES ((int)(sizeof shapes / sizeof *shapes))

static Sweep sweep_within_bound(const Points *points, const KmeansSettings *settings)
{
    const size_t before = host->memory_peak = host->memory_used;
    const double bound =
        kmeans_sweep_memory(host, points->space, points->count,
                            (int)smaller(settings->k, points->count), settings->effort);
    Sweep sweep = kmeans_sweep(host, points, settings, 1);

    CHECK((double)(host->memory_peak - before) <= bound, "%zu bytes, not %g",
          host->memory_peak - before, bound);
    return sweep;
}

static void check_fit(const Points *points, KmeansSettings settings, KmeansFit fit, int k)
{
    const double *positions = all_positions(host, points);
    const Centres *centres = centres_prepare(host, points->space, fit.k, fit.centres);
    double squared_distance;

    CHECK(fit.k == k, "%d clusters at k = %d", fit.k, k);
    fit.labels = host_alloc(host, points->count, sizeof(int32_t));
    for (int64_t i = 0; i < points->count; i++)
        fit.labels[i] = centres_nearest(centres, positions + i * space_columns(points->space),
                                        &squared_distance);
    settings.k = k;
    check_promises(host, points, &settings, &fit, "a step of the sweep");
}

static void every_step_is_a_fit_and_the_curve_never_rises(void)
{
    for (int shape = 0; shape < SHAPES; shape++) {
        KmeansSettings settings = default_settings(7, shape);

        settings.effort = shape % 2 == 0 ? EFFORT_FAST : EFFORT_NORMAL;
        test_host_init(&test, 2);

        const Table table = random_table(host, shapes[shape], shape);
        const Points points = points_from_rows(host, &table.rows, &table.space);
        const Sweep sweep = sweep_within_bound(&points, &settings);

        CHECK(sweep.count == 7 || total_sse(&sweep.fits[sweep.count - 1]) == 0, "shape %d", shape);
        CHECK(sweep.suggestion.k >= 1 && sweep.suggestion.k <= sweep.count, "shape %d", shape);
        for (int i = 0; i < sweep.count; i++) {
            check_fit(&points, settings, sweep.fits[i], i + 1);
            CHECK(i == 0 || total_sse(&sweep.fits[i]) <= total_sse(&sweep.fits[i - 1]), "shape %d",
                  shape);
        }
        test_host_clear(&test);
    }
}

static void no_bit_depends_on_order_threads_or_width(void)
{
    const TableShape shape = {.rows = 6000, .numbers = 3, .categories = 1, .levels = 3, .blobs = 4};
    const KmeansSettings settings = default_settings(4, 0);
    Sweep first = {0};

    test_host_init(&test, 1);

    const Table table = random_table(host, shape, 1);

    for (int level = 0; level <= (int)widest_testable(); level++) {
        simd_level = (SimdLevel)level;
        host->threads = 1 + level;

        const Rows rows = shuffled_rows(host, &table.rows, level);
        const Points points = points_from_rows(host, &rows, &table.space);
        const size_t before = host->memory_used;
        Sweep sweep = kmeans_sweep(host, &points, &settings, 1);

        if (level == 0) {
            first = sweep;
            continue;
        }
        for (int i = 1; i < settings.k; i++)
            CHECK(total_sse(&sweep.fits[i]) == total_sse(&first.fits[i]) &&
                      sweep.silhouettes[i] == first.silhouettes[i],
                  "width %d, k = %d", level, i + 1);
        CHECK(sweep.suggestion.k == first.suggestion.k, "width %d", level);
        sweep_free(host, &sweep);
        CHECK(host->memory_used == before, "it leaks");
    }
    test_host_clear(&test);
}

typedef double (*Noise)(Random *random);

static double log_normal(Random *random)
{
    return exp(random_normal(random));
}

/* With a mean of 1.5. */
static double poisson(Random *random)
{
    double product = random_unit(random);
    int count = 0;

    for (; product > exp(-1.5); count++)
        product *= random_unit(random);
    return count;
}

/* Blob i lies 7 from the origin, along axis i. */
static Suggestion suggest(int rows, int numbers, Noise noise, int blobs, int max_k)
{
    Random random = {scramble(rows + 31 * numbers + blobs)};
    const KmeansSettings settings = default_settings(max_k, 0);

    test_host_init(&test, 1);

    double *values = host_alloc(host, rows, numbers * sizeof(double));

    for (int i = 0; i < rows * numbers; i++)
        values[i] = noise(&random) + (i % numbers == i / numbers % blobs ? 7 : 0);

    const Points points = points_of(host, rows, numbers, values, NULL);
    const Suggestion suggestion = kmeans_sweep(host, &points, &settings, 1).suggestion;

    test_host_clear(&test);
    return suggestion;
}

static void one_blob_has_no_gaps(void)
{
    const Noise noises[] = {random_unit, random_normal, log_normal, poisson};
    const int sizes[][2] = {{800, 1}, {150, 2}, {1000, 2}, {600, 3}, {100, 40}};

    for (int noise = 0; noise < 4; noise++) {
        for (int size = 0; size < 5; size++) {
            Suggestion suggestion = suggest(sizes[size][0], sizes[size][1], noises[noise], 1, 9);

            CHECK(suggestion.clarity == CLARITY_NONE && !suggestion.stops_short,
                  "noise %d, size %d", noise, size);
        }
    }
}

static void blobs_are_counted(void)
{
    for (int blobs = 2; blobs <= 8; blobs += 2) {
        Suggestion suggestion = suggest(60 * blobs, 3 * blobs, random_normal, blobs, 8);

        CHECK(suggestion.k == blobs && suggestion.clarity == CLARITY_CLEAR &&
                  !suggestion.stops_short,
              "%d for %d blobs", suggestion.k, blobs);
    }
}

static void a_short_sweep_says_so(void)
{
    for (int max_k = 3; max_k < 10; max_k += 3) {
        Suggestion suggestion = suggest(800, 10, random_normal, 10, max_k);

        CHECK(suggestion.stops_short && suggestion.clarity == CLARITY_WEAK && suggestion.k == max_k,
              "max_k = %d", max_k);
    }
}

int main(void)
{
    RUN(every_step_is_a_fit_and_the_curve_never_rises);
    RUN(no_bit_depends_on_order_threads_or_width);
    RUN(one_blob_has_no_gaps);
    RUN(blobs_are_counted);
    RUN(a_short_sweep_says_so);
    return 0;
}
