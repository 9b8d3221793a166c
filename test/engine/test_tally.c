/* Exact distances and tallies, against their definitions. */
#include "naive_kmeans.h"

#include "engine/centroids/labeller.h"

#include <math.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

static Points random_points(uint64_t seed, int64_t rows)
{
    Table *table = host_alloc(host, 1, sizeof(Table));

    *table = random_table(host,
                          (TableShape){rows, .numbers = (int)(seed % 19),
                                       .categories = seed % 19 == 0 ? 2 : (int)(seed % 3),
                                       .levels = 5, .blobs = 4, .grid = (double)(seed % 2),
                                       .missing = seed % 4 == 0 ? 0.2 : 0, .weighted = seed % 5 < 2,
                                       .logged = seed % 7 < 3},
                          seed);
    return points_from_rows(host, &table->rows, &table->space);
}

static int32_t *random_labels(int64_t count, int k, uint64_t seed)
{
    int32_t *labels = host_alloc(host, count, sizeof(int32_t));
    Random random = {seed};

    for (int64_t i = 0; i < count; i++)
        labels[i] = (int32_t)random_below(&random, k);
    return labels;
}

static void check_distances(const Space *space, const double *position, int k, const double *values)
{
    Centres *centres = centres_prepare(host, space, k, values);
    double narrowest[k];
    double distances[k];
    int nearest = 0;

    simd_level = SIMD_BASELINE;
    centres_distances(centres, position, narrowest);
    for (int c = 0; c < k; c++) {
        double naive =
            naive_distance(space, position, values + (size_t)c * space_centre_width(space));

        CHECK(is_close(narrowest[c], naive, 1e-12), "%.17g for %.17g", narrowest[c], naive);
        nearest = narrowest[c] < narrowest[nearest] ? c : nearest;
    }
    for (; simd_level <= widest_testable(); simd_level++) {
        double least;

        centres_distances(centres, position, distances);
        CHECK(centres_nearest(centres, position, &least) == nearest && least == narrowest[nearest],
              "level %d", simd_level);
        for (int c = 0; c < k; c++)
            CHECK(distances[c] == narrowest[c], "level %d, centre %d", simd_level, c);
    }
    simd_level = simd_widest();
}

static void distances_are_the_same_at_any_width(void)
{
    for (int k = 1; k <= 80; k++) {
        Points points = random_points(k, 30);
        const double *positions = all_positions(host, &points);

        /* Past 30 centres they repeat, and so tie. */
        double *centres = first_points_as_centres(host, &points, k);

        if (k % 3 == 0)
            naive_means(&points, positions, random_labels(points.count, k / 3, k), k, centres);
        for (int64_t i = 0; i < points.count; i++)
            check_distances(points.space, positions + i * space_columns(points.space), k, centres);
        test_host_clear(&test);
    }
}

/* The weight, mean and squares of one column of a cluster, by two passes. */
static void check_stream(const Points *points, int k, const double *centres)
{
    const size_t columns = space_columns(points->space);
    const double *positions = all_positions(host, points);
    const Centres *prepared = centres_prepare(host, points->space, k, centres);
    const size_t before = host->memory_used;
    Labeller labeller = labeller_create(host, points->space, k, centres);
    double distance;

    for (int64_t first = 0; first < points->count; first += labeller.count) {
        labeller.count = (int)smaller(labeller.capacity, points->count - first);
        for (int i = 0; i < labeller.count; i++)
            memcpy(labeller.rows + i * columns, points->rows[first + i], columns * sizeof(double));
        labeller_label(host, &labeller);
        for (int i = 0; i < labeller.count; i++)
            CHECK(labeller.labels[i] ==
                      centres_nearest(prepared, positions + (first + i) * columns, &distance),
                  "k %d, level %d, row %d", k, simd_level, (int)first + i);
    }
    labeller_free(host, &labeller);
    CHECK(host->memory_used == before, "%zu bytes are left", host->memory_used - before);
}

static void a_stream_gets_the_exact_labels(void)
{
    for (int seed = 1; seed <= 40; seed++) {
        const int k = seed % 10 == 0 ? 1500 : seed;
        Points points = random_points(seed, 300);

        for (simd_level = SIMD_BASELINE; simd_level <= widest_testable(); simd_level++)
            check_stream(&points, k, first_points_as_centres(host, &points, k));
        simd_level = simd_widest();
        test_host_clear(&test);
    }
}

static void check_column(const Points *points, const int32_t *labels, int cluster,
                         const double *const *rows, int j, const double actual[3])
{
    long double weight = 0;
    long double sum = 0;
    long double squares = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < points->count; i++) {
            if (labels[i] != cluster || isnan(rows[i][j]))
                continue;
            if (pass == 0) {
                weight += points_weight(points, i);
                sum += (long double)points_weight(points, i) * rows[i][j];
            } else
                squares += points_weight(points, i) * powl(rows[i][j] - sum / weight, 2);
        }
    }
    CHECK(actual[0] == weight && fabsl(actual[1] - (weight > 0 ? sum / weight : 0)) < 1e-12 &&
              fabsl(actual[2] - squares) <= 1e-11 * (1 + squares),
          "cluster %d, number %d: %.17g, %.17g", cluster, j, actual[1], actual[2]);
}

static void check_cluster(const Points *points, const double *const *positions,
                          const int32_t *labels, const double *centre, const Tally *tally, int c)
{
    const Space *space = points->space;
    ClusterTotals totals = {0};
    double level_weights[2 * 5] = {0};

    for (int j = 0; j < space->numbers; j++) {
        const Moments *m = &tally->moments[c * space->numbers + j];

        check_column(points, labels, c, points->rows, j,
                     (double[]){m->weight, m->mean, m->squares});
        check_column(points, labels, c, positions, j,
                     (double[]){m->weight, m->position_mean, m->position_squares});
    }
    for (int64_t i = 0; i < points->count; i++) {
        if (labels[i] != c)
            continue;

        const double weight = points_weight(points, i);
        const double distance = naive_distance(space, positions[i], centre);

        totals_merge(&totals,
                     &(ClusterTotals){1, weight, weight * distance, weight * sqrt(distance)});
        for (int j = 0; j < space->categories; j++) {
            if (!isnan(positions[i][space->numbers + j]))
                level_weights[space->level_start[j] + (int)positions[i][space->numbers + j]] +=
                    weight;
        }
    }
    CHECK(tally->totals[c].rows == totals.rows && tally->totals[c].weight == totals.weight &&
              is_close(tally->totals[c].sse, totals.sse, 1e-11) &&
              is_close(tally->totals[c].distance, totals.distance, 1e-11),
          "cluster %d", c);
    for (int level = 0; level < space_levels(space); level++)
        CHECK(tally->level_weights[c * space_levels(space) + level] == level_weights[level],
              "level %d", level);
}

static Tally tally_in_batches(const Points *points, int k, const double *centres,
                              const int32_t *labels, int64_t batch_rows)
{
    Tally tally = tally_create(host, points->space, k);

    for (int64_t first = 0; first < points->count; first += batch_rows) {
        Points batch = {points->space, smaller(batch_rows, points->count - first),
                        points->rows + first, points->weights ? points->weights + first : NULL,
                        .has_missing = points->has_missing};
        Tally part = tally_points(host, &batch, k, centres, labels + first);

        tally_merge(points->space, &tally, &part);
    }
    return tally;
}

static void tallies_match_two_passes_whole_or_merged(void)
{
    for (int seed = 1; seed <= 40; seed++) {
        const int k = seed % 8 == 0 ? 2 : seed;
        Points points = random_points(seed, seed % 8 == 0 ? 12000 : 200);
        const double *placed = all_positions(host, &points);
        const double **positions = host_alloc(host, points.count, sizeof(double *));
        const double *centres = first_points_as_centres(host, &points, k);
        const int32_t *labels = random_labels(points.count, k, seed);
        const Tally tallies[] = {tally_points(host, &points, k, centres, labels),
                                 tally_in_batches(&points, k, centres, labels, 77)};

        for (int64_t i = 0; i < points.count; i++)
            positions[i] = placed + i * space_columns(points.space);
        for (int c = 0; c < 2 * k; c++)
            check_cluster(&points, positions, labels,
                          centres + (size_t)(c / 2) * space_centre_width(points.space),
                          &tallies[c % 2], c / 2);
        test_host_clear(&test);
    }
}

static void means_are_exact_where_they_can_be(void)
{
    const int count = 10001;
    double(*values)[3] = host_alloc(host, count, sizeof(*values));
    double *weights = host_alloc(host, count, sizeof(double));
    const int32_t *labels = host_alloc_zero(host, count, sizeof(int32_t));
    Random random = {1};
    double sum = 0;

    for (int i = 0; i < count; i++) {
        values[i][0] = 0.1;
        sum += values[i][1] = 1.7e9 + (double)random_below(&random, 1000);
        values[i][2] = i == 0 ? 4 : 1e100;
        weights[i] = i == 0 ? 1 : 1e-300;
    }

    Points points = points_of(host, count, 3, values[0], NULL);
    const Moments *moments = tally_points(host, &points, 1, values[0], labels).moments;

    CHECK(moments[0].mean == 0.1 && moments[0].squares == 0 && moments[1].mean == sum / count,
          "%.17g, %.17g", moments[0].mean, moments[1].mean);
    moments = tally_in_batches(&points, 1, values[0], labels, 77).moments;
    CHECK(moments[0].mean == 0.1 && moments[0].squares == 0, "%.17g", moments[0].mean);
    points = points_of(host, count, 3, values[0], weights);
    moments = tally_points(host, &points, 1, values[0], labels).moments;
    CHECK(moments[2].mean == 4 && is_close(moments[2].squares, 1e-96, 1e-9), "%.17g, %.17g",
          moments[2].mean, moments[2].squares);
    test_host_clear(&test);
}

int main(void)
{
    test_host_init(&test, 2);
    RUN(distances_are_the_same_at_any_width);
    RUN(a_stream_gets_the_exact_labels);
    RUN(tallies_match_two_passes_whole_or_merged);
    RUN(means_are_exact_where_they_can_be);
    return 0;
}
