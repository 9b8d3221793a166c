/* Fits whose right answer is known: by hand, by construction, or by trying everything. */
#include "naive_kmeans.h"

#include "engine/kmeans/kmeans_1d.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

#define VALUES(...) ((const double[]){__VA_ARGS__})

static KmeansFit checked_fit(const Points *points, KmeansSettings settings)
{
    KmeansFit fit = kmeans_fit_points(host, points, &settings);

    check_promises(host, points, &settings, &fit, "case");
    return fit;
}

static KmeansFit fit_values(int count, int numbers, const double *values, const double *weights,
                            int k)
{
    Points points = points_of(host, count, numbers, values, weights);

    return checked_fit(&points, default_settings(k, 0));
}

static void check_centres(const KmeansFit *fit, int count, const double *expected, double error)
{
    for (int i = 0; i < count; i++)
        CHECK(fabs(fit->centres[i] - expected[i]) <= error, "%.17g for %.17g", fit->centres[i],
              expected[i]);
}

static void awkward_inputs_get_their_known_answers(void)
{
    KmeansFit fit = fit_values(3, 2, VALUES(1, 1, 2, 5, 3, 0), NULL, 80);

    CHECK(fit.k == 3, "%d clusters", fit.k);
    fit = fit_values(5, 1, VALUES(1, 1, 1, 5, 5), NULL, 3);
    CHECK(fit.k == 2, "%d clusters", fit.k);
    check_centres(&fit, 2, VALUES(1, 5), 0);
    fit = fit_values(4, 2, VALUES(0.1, 0.7, 0.1, 0.7, 0.1, 0.7, 1, 1), NULL, 3);
    check_centres(&fit, 4, VALUES(0.1, 0.7, 1, 1), 0);
    fit = fit_values(4, 1, VALUES(1.7e9, 1.7e9 + 1, 1.7e9 + 10, 1.7e9 + 11), NULL, 2);
    check_centres(&fit, 2, VALUES(1.7e9 + 0.5, 1.7e9 + 10.5), 0);
    CHECK(total_sse(&fit) == 1, "SSE %.17g", total_sse(&fit));
    fit = fit_values(4, 1, VALUES(1e100, -1e100, 9e99, -9e99), NULL, 2);
    check_centres(&fit, 2, VALUES(-9.5e99, 9.5e99), 1e85);
    fit = fit_values(3, 1, VALUES(0, 4, 900), VALUES(1, 1, 1e-12), 2);
    check_centres(&fit, 2, VALUES(0, 4), 1e-8);
    fit = fit_values(4, 2, VALUES(0, 0, 1, NAN, 0, 1, 9, 9), NULL, 2);
    check_centres(&fit, 4, VALUES(1. / 3, 0.5, 9, 9), 0);
}

static void an_empty_cluster_moves_to_a_far_row(void)
{
    Points points = points_of(host, 4, 2, VALUES(1, 5, 2, 4, 4, 2, 5, 1), NULL);
    KmeansSettings settings = default_settings(2, 0);

    settings.start = VALUES(3, 3, 99, 99);

    KmeansFit fit = checked_fit(&points, settings);

    check_centres(&fit, 4, VALUES(1.5, 4.5, 4.5, 1.5), 0);
}

static void check_step(void *context, const KmeansFit *step)
{
    int *steps = context;

    CHECK(step->iterations == *steps && *steps < 3 && host->pool == NULL, "step %d", *steps);
    CHECK(is_close(total_sse(step), VALUES(29, 9.4222222222, 7)[*steps], 1e-9) &&
              step->tally.totals[0].rows == VALUES(3, 4, 4)[*steps],
          "step %d has SSE %g", *steps, total_sse(step));
    ++*steps;
}

static void the_observer_sees_each_step(void)
{
    Points points =
        points_of(host, 8, 2, VALUES(2, 2, 1, 2, 1, 3, 3, 2, 4, 5, 4, 4, 5, 5, 6, 5), NULL);
    KmeansSettings settings = default_settings(2, 0);
    int steps = 0;

    settings.start = VALUES(1, 1, 3, 4);
    settings.numbering.as_started = true;
    settings.observer = check_step;
    settings.observer_context = &steps;

    KmeansFit fit = checked_fit(&points, settings);

    CHECK(steps == 3 && fit.iterations == 2 && fit.converged, "%d steps", steps);
    check_centres(&fit, 4, VALUES(1.75, 2.25, 4.75, 4.75), 0);
}

/* The least SSE of sorted values, by the textbook table in k * n * n steps. */
static double naive_line_sse(const double *values, const double *weights, int count, int k)
{
    double *least = host_alloc(host, count + 1, sizeof(double));

    for (int end = 0; end <= count; end++)
        least[end] = end == 0 ? 0 : INFINITY;
    for (int clusters = 1; clusters <= k; clusters++) {
        for (int end = count; end > 0; end--) {
            double weight = 0;
            double sum = 0;
            double squares = 0;

            for (int start = end - 1; start >= 0; start--) {
                double difference = values[start] - values[end - 1];

                weight += weights[start];
                sum += weights[start] * difference;
                squares += weights[start] * difference * difference;

                double sse = least[start] + squares - sum * sum / weight;

                least[end] = sse < least[end] ? sse : least[end];
            }
        }
    }
    return least[count];
}

static void one_feature_is_solved_exactly(void)
{
    for (int seed = 1; seed <= 240; seed++) {
        Random random = {seed};
        const int count = 2 + (int)random_below(&random, seed % 8 == 0 ? 500 : 60);
        const int k = 2 + (int)random_below(&random, 20);
        double values[count];
        double weights[count];

        /* Even steps make many cuttings tie; wild ones span many magnitudes. */
        for (int i = 0; i < count; i++) {
            double steps[] = {1, (double)random_below(&random, 3), exp(2 * random_normal(&random)),
                              i == count / 2 ? 1e9 : random_unit(&random),
                              i == count - 1 ? 1e100 : random_unit(&random)};

            values[i] = i == 0 ? -30 : values[i - 1] + steps[seed % 5];
            weights[i] = seed % 3 == 0 ? exp(random_normal(&random)) : 1;
        }

        KmeansFit fit = fit_values(count, 1, values, weights, k);
        double least = naive_line_sse(values, weights, count, k);

        CHECK(is_close(total_sse(&fit), least, 1e-9), "seed %d: %.17g for %.17g", seed,
              total_sse(&fit), least);
    }
}

/* Evenly spaced values are best cut into equal runs, and a run of m has an SSE of (m^3 - m) / 12.
 */
static void a_long_line_is_solved_exactly(void)
{
    const int count = 60000;
    double *values = host_alloc(host, count, sizeof(double));

    for (int i = 0; i < count; i++)
        values[i] = i;
    for (int k = 6; k <= 600; k *= 10) {
        KmeansFit fit = fit_values(count, 1, values, NULL, k);
        double run = (double)count / k;

        CHECK(is_close(total_sse(&fit), k * (run * run * run - run) / 12, 1e-12), "k = %d", k);
    }
}

/* The table of the least SSEs from first to last, by divide and conquer over the last cut. */
static void fill_least(const long double (*sums)[3], const long double *before, long double *least,
                       const int ends[2], const int starts[2])
{
    const int end = (ends[0] + ends[1]) / 2;
    int best = starts[0];

    if (ends[0] > ends[1])
        return;
    least[end] = INFINITY;
    for (int start = starts[0]; start <= starts[1] && start < end; start++) {
        const long double sum = sums[end][1] - sums[start][1];
        const long double sse = before[start] + sums[end][2] - sums[start][2] -
                                sum * sum / (sums[end][0] - sums[start][0]);

        if (sse < least[end]) {
            least[end] = sse;
            best = start;
        }
    }
    fill_least(sums, before, least, (int[]){ends[0], end - 1}, (int[]){starts[0], best});
    fill_least(sums, before, least, (int[]){end + 1, ends[1]}, (int[]){best, starts[1]});
}

/* The values and the centres are in ascending order. */
static double sse_in_order(const SortedValues *sorted, int k, const double *centres)
{
    double sse = 0;

    for (int i = 0, c = 0; i < sorted->count; i++) {
        const double value = sorted->values[i].value;

        while (c + 1 < k && centres[c + 1] - value < value - centres[c])
            c++;
        sse += sorted->values[i].weight * (value - centres[c]) * (value - centres[c]);
    }
    return sse;
}

/*
 * Enough values for a sketch or a histogram to rule out cuts: even, in clumps, with a long tail,
 * weighted, and with many copies.
 */
static void ruling_out_cuts_keeps_the_optimum(void)
{
    const int count = 120000;
    double *values = host_alloc(host, count, sizeof(double));
    double *weights = host_alloc(host, count, sizeof(double));
    long double(*sums)[3] = host_alloc_zero(host, count + 1, sizeof *sums);

    for (int shape = 0; shape < 5; shape++) {
        long double *least = host_alloc(host, count + 1, sizeof(long double));
        Random random = {shape + 1};
        double value = 0;

        for (int i = 0; i < count; i++) {
            const double gap = exp(random_normal(&random) * (shape == 1 ? 3 : 0.5));

            values[i] = value += shape == 2                 ? gap * exp(i / 12000.0)
                                 : shape == 4 && i % 20 > 0 ? 0
                                                            : gap;
            weights[i] = shape == 3 ? exp(2 * random_normal(&random)) : 1;
            for (int power = 0; power < 3; power++)
                sums[i + 1][power] = sums[i][power] + weights[i] * powl(value, power);
        }
        for (int end = 0; end <= count; end++)
            least[end] = end == 0 ? 0 : INFINITY;

        const Points points = points_of(host, count, 1, values, weights);
        const PointView view = view_of_points(host, &points);
        const SortedValues sorted = sort_values(host, &view);

        for (int k = 1; k <= 9; k++) {
            const long double *before = least;

            least = host_alloc_zero(host, count + 1, sizeof(long double));
            fill_least((const long double(*)[3])sums, before, least, (int[]){1, count},
                       (int[]){0, count - 1});

            /* With no iteration after it, a cut that is one value off would stay. */
            double centres[9];

            kmeans_1d(host, &sorted, k, centres);
            CHECK(is_close(sse_in_order(&sorted, k, centres), (double)least[count], 1e-11),
                  "shape %d, k = %d", shape, k);
            kmeans_1d_of_view(host, &view, k, centres);
            CHECK(is_close(sse_in_order(&sorted, k, centres), (double)least[count], 1e-11),
                  "unsorted shape %d, k = %d", shape, k);
        }
    }
}

/* Rows in turn from the blobs of a square grid, which lie 10 standard deviations apart. */
static double *grid_of_blobs(int count, int side, uint64_t seed)
{
    double *values = host_alloc(host, count, 2 * sizeof(double));
    Random random = {seed};

    for (size_t i = 0; i < (size_t)count; i++) {
        size_t row_of_grid = i / side % side;

        values[2 * i] = 10 * (double)(i % side) + random_normal(&random);
        values[2 * i + 1] = 10 * (double)row_of_grid + random_normal(&random);
    }
    return values;
}

static void the_search_finds_every_blob(void)
{
    for (int seed = 1; seed <= 8; seed++) {
        Points points = points_of(host, 49 * 40, 2, grid_of_blobs(49 * 40, 7, seed), NULL);
        KmeansSettings settings = default_settings(49, seed);

        /* Random starts are searched from under the best effort alone. */
        if (seed == 1) {
            settings.seeding = SEEDING_RANDOM;
            settings.effort = EFFORT_BEST;
        }

        KmeansFit fit = checked_fit(&points, settings);

        for (int c = 0; c < fit.k; c++)
            CHECK(fit.tally.totals[c].rows == 40, "seed %d: %g rows", seed,
                  fit.tally.totals[c].rows);
    }
}

static void far_rows_are_not_lost_to_sampling(void)
{
    const int count = 120000;
    double *values = grid_of_blobs(count, 2, 1);

    for (size_t i = 0; i < 4; i++)
        values[2 * i] += 1000;
    values[9] = -1e9;

    Points points = points_of(host, count, 2, values, NULL);

    for (int seed = 0; seed < 8; seed++) {
        KmeansSettings settings = default_settings(6, seed);

        settings.effort = seed % 2 == 0 ? EFFORT_NORMAL : EFFORT_FAST;

        KmeansFit fit = checked_fit(&points, settings);

        CHECK(fit.tally.totals[5].rows == 4 && total_sse(&fit) < 2.1 * count, "seed %d: SSE %g",
              seed, total_sse(&fit));
    }
}

static double least_sse_of_any_labelling(const Points *points, int k)
{
    const double *positions = all_positions(host, points);
    double least = INFINITY;
    double centres[3 * 2] = {0};
    int32_t labels[8] = {0};

    for (int code = 0; code < pow(k, (double)points->count - 1); code++) {
        double sse = 0;

        for (int i = 0, digits = code; i < points->count; i++, digits /= k)
            labels[i] = digits % k;
        naive_means(points, positions, labels, k, centres);
        for (size_t i = 0; i < (size_t)points->count; i++)
            sse +=
                naive_distance(points->space, positions + 2 * i, centres + 2 * (size_t)labels[i]);
        least = fmin(least, sse);
    }
    return least;
}

static void tiny_groups_mostly_get_their_optimum(void)
{
    int misses = 0;

    for (int seed = 1; seed <= 100; seed++) {
        Points points = points_of(host, 8, 2, grid_of_blobs(8, 1, seed), NULL);
        KmeansSettings settings = default_settings(3, seed);
        KmeansFit fit = checked_fit(&points, settings);
        double least = least_sse_of_any_labelling(&points, 3);

        misses += !is_close(total_sse(&fit), least, 1e-9);
        settings.effort = EFFORT_BEST;
        if (seed <= 10) {
            fit = checked_fit(&points, settings);
            CHECK(is_close(total_sse(&fit), least, 1e-9), "seed %d", seed);
        }
    }
    CHECK(misses <= 3, "%d misses", misses);
}

/* The two heaviest rows must part.  The third then costs 1.8e11 * 0.0755, and the rest little. */
static void heavy_rows_do_not_mislead_a_tiny_search(void)
{
    double values[] = {0.164, 0.939, 0.619, 0.817, 0.0989, 0.672,  0.995,
                       0.179, 0.609, 0.488, 0.945, 0.866,  0.0464, 0.786};

    for (int seed = 0; seed < 200; seed++) {
        /* A shift changes the order and the rounding. */
        for (int i = 0; i < 14; i++)
            values[i] += 0.001;

        Points points = points_of(host, 7, 2, values,
                                  VALUES(9.4e22, 3.1e14, 1.8e11, 1.4e7, 3.6e4, 1.8e3, 4.1e-6));
        KmeansFit fit = checked_fit(&points, default_settings(2, seed));

        CHECK(is_close(total_sse(&fit), 1.36e10, 0.01), "seed %d: SSE %g", seed, total_sse(&fit));
    }
}

/* Far rows leave the sums over the table few digits, and must not mislead a swap. */
static void swaps_find_every_blob_of_a_small_group(void)
{
    for (int seed = 1; seed <= 12; seed++) {
        const int far_rows = seed % 3;
        double *values = grid_of_blobs(25 * 10 + far_rows, 5, seed);

        for (int i = 0; i < far_rows; i++)
            values[2 * (size_t)(25 * 10 + i)] = i == 0 ? 1e9 : -1e30;

        Points points = points_of(host, 25 * 10 + far_rows, 2, values, NULL);
        KmeansFit fit = checked_fit(&points, default_settings(25 + far_rows, seed));
        int blobs = 0;

        for (int c = 0; c < fit.k; c++)
            blobs += fit.tally.totals[c].rows == 10;
        CHECK(blobs == 25, "seed %d: %d blobs", seed, blobs);
    }
}

int main(void)
{
    test_host_init(&test, 2);
    RUN(awkward_inputs_get_their_known_answers);
    RUN(an_empty_cluster_moves_to_a_far_row);
    RUN(the_observer_sees_each_step);
    RUN(one_feature_is_solved_exactly);
    RUN(a_long_line_is_solved_exactly);
    RUN(ruling_out_cuts_keeps_the_optimum);
    RUN(the_search_finds_every_blob);
    RUN(far_rows_are_not_lost_to_sampling);
    RUN(tiny_groups_mostly_get_their_optimum);
    RUN(heavy_rows_do_not_mislead_a_tiny_search);
    RUN(swaps_find_every_blob_of_a_small_group);
    test_host_clear(&test);
    return 0;
}
