/* Size limits, against an exhaustive search and against the conditions for an optimum. */
#include "support.h"

#include "engine/sizes/limits.h"
#include "engine/sizes/prices.h"

#include <math.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

/* Half of the tables are full of ties and duplicates. */
static Points random_points(uint64_t seed, int64_t rows, bool weighted)
{
    Table *table = host_alloc(host, 1, sizeof(Table));

    *table = random_table(host,
                          (TableShape){rows, .numbers = (int)(seed % 3),
                                       .categories = seed % 3 == 0 || seed % 5 == 0, .levels = 3,
                                       .blobs = 3, .grid = 3.0 * (double)(seed % 2),
                                       .missing = seed % 7 == 0 ? 0.1 : 0, .weighted = weighted},
                          seed);
    return points_from_rows(host, &table->rows, &table->space);
}

static KmeansSettings settings_for(int k, uint64_t seed)
{
    return (KmeansSettings){k, seed, EFFORT_FAST, .max_iterations = 20,
                            .tolerance = DEFAULT_TOLERANCE};
}

static KmeansFit fit_within(const Points *points, int k, SizeLimits limits, uint64_t seed)
{
    const KmeansSettings settings = settings_for(k, seed);
    KmeansFit fit = kmeans_fit_points(host, points, &settings);

    limit_fit(host, points, &settings, limits, &fit);
    CHECK(fit.k == k, "seed %d", (int)seed);
    return fit;
}

/* Balanced, a floor, a ceiling or both. */
static SizeLimits random_limits(int64_t count, int k, uint64_t seed)
{
    Random random = {seed};
    const int64_t kind = random_below(&random, 4);
    const int64_t least = count / k - (kind > 0) * random_below(&random, count / k / 2 + 1);
    const int64_t most =
        divide_up(count, k) + (kind > 0) * random_below(&random, count / k / 2 + 1);

    return (SizeLimits){false, kind == 1 ? 0 : (double)least, kind == 2 ? INFINITY : (double)most};
}

/* [point][k] */
static double *cost_matrix(const Points *points, const KmeansFit *fit)
{
    const Centres *centres = centres_prepare(host, points->space, fit->k, fit->centres);
    double *costs = host_alloc(host, points->count * fit->k, sizeof(double));
    double position[8];

    for (int64_t i = 0; i < points->count; i++) {
        space_place(points->space, &points->rows[i], 1, position);
        centres_distances(centres, position, costs + i * fit->k);
    }
    return costs;
}

/* Dynamic programming over every list of sizes, which are the digits of a state. */
static double least_cost(const double *costs, int count, int k, SizeLimits limits)
{
    const int states = (int)pow(count + 1, k);
    double *best = host_alloc(host, states, sizeof(double));
    double answer = INFINITY;

    for (int state = 0; state < states; state++) {
        int rows = 0;
        bool is_allowed = true;

        for (int j = 0, digits = state; j < k; j++, digits /= count + 1) {
            const int size = digits % (count + 1);

            rows += size;
            is_allowed &= size >= fmax(limits.least, 1) && size <= limits.most;
        }
        best[state] = state == 0 ? 0 : INFINITY;
        for (int j = 0, unit = 1; j < k && rows <= count; j++, unit *= count + 1) {
            if (state / unit % (count + 1) > 0)
                best[state] = fmin(best[state], best[state - unit] + costs[(rows - 1) * k + j]);
        }
        if (rows == count && is_allowed)
            answer = fmin(answer, best[state]);
    }
    return answer;
}

static void test_labels_are_the_cheapest(void)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        const int k = 2 + (int)(seed / 6 % 3);
        const Points points =
            random_points(seed, k + 3 + (int64_t)(seed % (k == 4 ? 8 : 23)), false);

        if (points.count < k)
            continue;

        const SizeLimits limits = random_limits(points.count, k, seed);
        const KmeansFit fit = fit_within(&points, k, limits, seed);
        const double *costs = cost_matrix(&points, &fit);
        const double optimum = least_cost(costs, (int)points.count, k, limits);

        CHECK(limits_excess(limits, &fit.tally) == 0, "seed %d", (int)seed);
        CHECK(fabs(tally_totals(&fit.tally).sse - optimum) <= 1e-9 * (1 + optimum),
              "seed %d: %g, not %g", (int)seed, tally_totals(&fit.tally).sse, optimum);

        /* Any guess at the prices leads to the same cost. */
        double prices[4] = {5, -3, 0, 100};
        const int32_t *labels = limit_labels(host, &points, k, fit.centres, limits, NULL, prices);
        double cost = 0;

        for (int64_t i = 0; i < points.count; i++)
            cost += costs[i * k + labels[i]];
        CHECK(fabs(cost - optimum) <= 1e-9 * (1 + optimum), "seed %d", (int)seed);
        test_host_clear(&test);
    }
}

/* Returns the rows that the prices alone would label otherwise. */
static int64_t check_prices(const Points *points, const KmeansFit *fit, uint64_t seed)
{
    const double *costs = cost_matrix(points, fit);
    int64_t tied = 0;

    for (int64_t i = 0; i < points->count; i++, costs += fit->k) {
        const int own = fit->labels[i];
        const int cheapest = cheapest_cluster(costs, fit->prices, fit->k);

        CHECK(costs[own] + fit->prices[own] <= costs[cheapest] + fit->prices[cheapest] + 1e-9,
              "seed %d, row %d", (int)seed, (int)i);
        tied += own != cheapest;
    }
    return tied;
}

/* By duality, labels are optimal if prices give them, and no dear cluster could give to a cheap. */
static void test_prices_prove_larger_fits(void)
{
    for (uint64_t seed = 0; seed < 24; seed++) {
        const int k = 3 + (int)seed;
        const Points points = random_points(seed, 500 + 250 * (int64_t)seed, false);
        const SizeLimits limits = random_limits(points.count, k, seed);
        const KmeansFit fit = fit_within(&points, k, limits, seed);
        const ClusterTotals *totals = fit.tally.totals;
        const double slack = 1e-4 * tally_totals(&fit.tally).sse / (double)points.count + 1e-9;
        const int64_t tied = check_prices(&points, &fit, seed);

        CHECK(limits_excess(limits, &fit.tally) == 0, "seed %d", (int)seed);
        CHECK(tied == 0 || seed % 2 == 1 || seed % 3 == 0 || seed % 7 == 0, "seed %d", (int)seed);
        for (int a = 0; a < k; a++) {
            for (int b = 0; b < k; b++)
                CHECK(totals[a].rows >= limits.most || totals[b].rows <= fmax(limits.least, 1) ||
                          fit.prices[a] <= fit.prices[b] + slack,
                      "seed %d: %d and %d", (int)seed, a, b);
        }

        /* With the same rows, none moves. */
        const int32_t *again =
            limit_labels(host, &points, k, fit.centres, limits, fit.labels, fit.prices);

        CHECK(memcmp(again, fit.labels, points.count * sizeof(int32_t)) == 0, "seed %d", (int)seed);
        test_host_clear(&test);
    }
}

static void test_weights_miss_by_under_a_row(void)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        const int k = 2 + (int)(seed % 11);
        const Points points = random_points(seed, 2 * k + 4 + (int64_t)(seed * seed % 400), true);
        const bool is_skewed = seed % 4 == 3;
        const double room = (double)(seed % 5) / 10;
        Random random = {seed};
        double total = 0;
        double heaviest = 0;

        if (points.count < k)
            continue;
        for (int64_t i = 0; i < points.count; i++) {
            if (is_skewed)
                points.weights[i] = exp(8 * random_normal(&random));
            total += points.weights[i];
            heaviest = fmax(heaviest, points.weights[i]);
        }

        const SizeLimits limits = {true, seed % 13 == 0 ? 0 : (1 - room) * total / k,
                                   seed % 13 == 1 ? INFINITY : (1 + room) * total / k};
        const KmeansFit fit = fit_within(&points, k, limits, seed);
        const double excess = limits_excess(limits, &fit.tally);

        CHECK(excess <= heaviest, "seed %d: %g against %g", (int)seed, excess, heaviest);
        CHECK(excess == 0 || 4 * heaviest > room * total / k, "seed %d: %g", (int)seed, excess);
        for (int cluster = 0; cluster < k; cluster++)
            CHECK(fit.tally.totals[cluster].rows > 0, "seed %d", (int)seed);
        if (4 * heaviest < total / k)
            check_prices(&points, &fit, seed);
        test_host_clear(&test);
    }
}

static void test_width_and_threads_change_nothing(void)
{
    const Points points = random_points(5, 9000, false);
    const SizeLimits limits = {false, 1000, 1000};
    const SimdLevel usual = simd_level;
    const KmeansFit first = fit_within(&points, 9, limits, 1);

    for (SimdLevel level = 0; level <= widest_testable(); level++) {
        simd_level = level;
        host->threads = 1 + (int)level;

        const KmeansFit fit = fit_within(&points, 9, limits, 1);

        CHECK(memcmp(fit.labels, first.labels, points.count * sizeof(int32_t)) == 0, "level %d",
              level);
        for (int cluster = 0; cluster < 9; cluster++)
            CHECK(fit.prices[cluster] == first.prices[cluster], "level %d", level);
    }
    simd_level = usual;
    test_host_clear(&test);
}

int main(void)
{
    test_host_init(&test, 1);
    RUN(test_labels_are_the_cheapest);
    RUN(test_prices_prove_larger_fits);
    RUN(test_weights_miss_by_under_a_row);
    RUN(test_width_and_threads_change_nothing);
    return 0;
}
