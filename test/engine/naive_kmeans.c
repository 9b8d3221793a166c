/* Slow and plain versions of k-means, which the tests compare the engine with. */
#include "naive_kmeans.h"

#include <math.h>
#include <string.h>

double *all_positions(Host *host, const Points *points)
{
    const size_t columns = space_columns(points->space);
    double *positions = host_alloc(host, points->count, columns * sizeof(double));

    for (int64_t i = 0; i < points->count; i++)
        space_place(points->space, points->rows + i, 1, positions + i * columns);
    return positions;
}

double naive_distance(const Space *space, const double *position, const double *centre)
{
    long double sum = 0;

    for (int j = 0; j < space->numbers; j++) {
        long double difference = (long double)position[j] - centre[j];

        sum += isnan(position[j]) ? 0 : difference * difference;
    }
    for (int j = 0; j < space->categories; j++) {
        const double code = position[space->numbers + j];
        const int first = space->level_start[j];

        for (int level = first; level < space->level_start[j + 1] && !isnan(code); level++) {
            long double difference =
                (long double)(level - first == code) - centre[space->numbers + level];

            sum += space->mismatch[j] / 2 * difference * difference;
        }
    }
    return (double)sum;
}

/* Entry j of a position once its categories are one-hot; NaN if missing. */
static double one_hot_entry(const Space *space, const double *position, int j)
{
    int category = 0;

    if (j < space->numbers)
        return position[j];
    while (j - space->numbers >= space->level_start[category + 1])
        category++;

    double code = position[space->numbers + category];

    return isnan(code) ? NAN : (double)(code == j - space->numbers - space->level_start[category]);
}

static void give_length_one(double *centre, int numbers)
{
    long double squares = 0;

    for (int j = 0; j < numbers; j++)
        squares += (long double)centre[j] * centre[j];
    for (int j = 0; j < numbers; j++)
        centre[j] = (double)(centre[j] / sqrtl(squares));
}

void naive_means(const Points *points, const double *positions, const int32_t *labels, int k,
                 double *centres)
{
    const Space *space = points->space;
    const size_t width = space_centre_width(space);

    for (size_t j = 0; j < width; j++) {
        long double sums[k];
        long double weights[k];

        for (int c = 0; c < k; c++)
            sums[c] = weights[c] = 0;
        for (int64_t i = 0; i < points->count; i++) {
            double x = one_hot_entry(space, positions + i * space_columns(space), (int)j);

            sums[labels[i]] += isnan(x) ? 0 : (long double)points_weight(points, i) * x;
            weights[labels[i]] += isnan(x) ? 0 : points_weight(points, i);
        }
        for (int c = 0; c < k; c++) {
            if (weights[c] > 0 || space->metric == METRIC_COSINE)
                centres[c * width + j] = weights[c] > 0 ? (double)(sums[c] / weights[c]) : 0;
        }
    }
    for (int c = 0; c < k && space->metric == METRIC_COSINE; c++)
        give_length_one(centres + c * width, space->numbers);
}

double *first_points_as_centres(Host *host, const Points *points, int k)
{
    const Space *space = points->space;
    const size_t width = space_centre_width(space);
    double *centres = host_alloc(host, k, width * sizeof(double));
    double position[space_columns(space)];

    for (int c = 0; c < k; c++) {
        space_place(space, points->rows + c % points->count, 1, position);
        for (int j = 0; j < (int)width; j++) {
            double x = one_hot_entry(space, position, j);

            centres[c * width + j] = !isnan(x)            ? x
                                     : j < space->numbers ? 0
                                                          : 1.0 / space->level_start[1];
        }
    }
    return centres;
}

KmeansSettings default_settings(int k, uint64_t seed)
{
    return (KmeansSettings){.k = k,
                            .seed = seed,
                            .max_iterations = DEFAULT_MAX_ITERATIONS,
                            .tolerance = DEFAULT_TOLERANCE};
}

double total_sse(const KmeansFit *fit)
{
    double sse = 0;

    for (int c = 0; c < fit->k; c++)
        sse += fit->tally.totals[c].sse;
    return sse;
}

static void check_labels(Host *host, const Points *points, const double *positions,
                         const KmeansFit *fit, const char *what)
{
    Centres *centres = centres_prepare(host, points->space, fit->k, fit->centres);
    ClusterTotals *totals = host_alloc_zero(host, fit->k, sizeof(ClusterTotals));

    for (int64_t i = 0; i < points->count; i++) {
        double distance;
        int label =
            centres_nearest(centres, positions + i * space_columns(points->space), &distance);

        CHECK(fit->labels[i] == label, "%s: point %d is in %d", what, (int)i, fit->labels[i]);
        totals[label].rows++;
        totals[label].sse += points_weight(points, i) * distance;
    }
    for (int c = 0; c < fit->k; c++)
        CHECK(totals[c].rows > 0 && totals[c].rows == fit->tally.totals[c].rows &&
                  is_close(fit->tally.totals[c].sse, totals[c].sse, 1e-10),
              "%s: cluster %d has %g rows", what, c, totals[c].rows);
    host_free(host, totals);
    centres_free(host, centres);
}

static void check_centres_are_means(Host *host, const Space *space, const KmeansFit *fit,
                                    const char *what)
{
    const size_t bytes = (size_t)fit->k * space_centre_width(space) * sizeof(double);
    double *means = memcpy(host_alloc(host, bytes, 1), fit->centres, bytes);

    tally_move_centres(space, &fit->tally, means);
    CHECK(memcmp(means, fit->centres, bytes) == 0, "%s: the centres are not the means", what);
    host_free(host, means);
}

static void check_order(const Space *space, const KmeansFit *fit, Numbering rule, const char *what)
{
    for (size_t c = 1; c < (size_t)fit->k && rule.first_column < space->numbers; c++) {
        const Moments *a = &fit->tally.moments[(c - 1) * space->numbers + rule.first_column];
        const Moments *b = a + space->numbers;

        CHECK(b->weight == 0 ||
                  (a->weight > 0 && (rule.descending ? a->mean >= b->mean : a->mean <= b->mean)),
              "%s: cluster %d is out of order", what, (int)c);
    }
}

void check_promises(Host *host, const Points *points, const KmeansSettings *settings,
                    const KmeansFit *fit, const char *what)
{
    double *positions = all_positions(host, points);

    CHECK(fit->k == settings->k || (fit->k < settings->k && total_sse(fit) == 0),
          "%s: %d clusters of %d, with SSE %g", what, fit->k, settings->k, total_sse(fit));
    CHECK(fit->tally.k == fit->k && fit->iterations <= settings->max_iterations, "%s", what);
    check_labels(host, points, positions, fit, what);
    if (fit->converged && points->count <= 10000)
        check_centres_are_means(host, points->space, fit, what);
    if (!settings->numbering.as_started)
        check_order(points->space, fit, settings->numbering, what);
    host_free(host, positions);
}

Points points_of(Host *host, int64_t count, int numbers, const double *values,
                 const double *weights)
{
    Table *table = host_alloc(host, 1, sizeof(Table));

    *table = random_table(host, (TableShape){.numbers = numbers}, 0);
    for (int64_t i = 0; i < count; i++)
        memcpy(rows_append(host, &table->rows, weights != NULL ? weights[i] : 1),
               values + i * numbers, numbers * sizeof(double));
    return points_from_rows(host, &table->rows, &table->space);
}
