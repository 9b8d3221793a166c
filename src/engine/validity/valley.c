/*
 * The valley between each cluster and its nearest neighbour, in rows * k * columns steps.
 *
 * Project the pair's rows on the line from one mean, at 0, to the other, at 1.  Count those in a
 * window around each end, and in the emptiest window between.  Only the prism that stands on the
 * border between the two takes part.  It is convex, so if the rows come from one log-concave
 * density, so do their projections (Prekopa, "On Logarithmic Concave Measures and Functions",
 * 1973), and then they have no dip but by chance.
 *
 * Two things would still fake a valley.  With many features each row pulls its own mean towards
 * itself, so it is projected as if left out.  And a category has gaps of its own, so its part in
 * the projection is spread over its whole range: only features that go together leave a valley.
 */
#include "engine/validity/valley.h"

#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

#define TASK_NANOSECONDS 200e3

/* The next three were tuned on generated tables of one blob and of several, as in test_sweep.c. */
/* A row is left out unless the features that it has make up this share of the means' distance. */
#define LEAST_PRESENT 0.7
/* A valley's depth is lowered by so many standard errors. */
#define CHANCE 1.5
/*
 * A small cluster beside a large one lies on its slope, so the height of a valley's rim is a
 * geometric mean of the counts at its two ends, with this weight on the fuller.
 */
#define FULLER_WEIGHT 0.25

/* Projections are counted in bins, from half a window before one mean to as far past the other. */
#define BINS_APART 16
#define WINDOW_BINS 4
#define BINS (BINS_APART + WINDOW_BINS)

typedef struct Valleys {
    const PointView *view;
    const Tally *tally;
    int k;
    size_t width;
    double *means;
    Centres *prepared;
    double *sqdists;     /* [k][k]: between the means */
    int32_t *neighbours; /* [k] */
    double *ranges;      /* [k][categories]: the range of its part in a projection */
    double *shares;      /* [k][categories]: its part in the squared distance to the neighbour */
    int64_t task_rows;
    double *distances; /* [worker][k] */
    int32_t *counts;   /* [worker][k][BINS] */
} Valleys;

/* A row, by its squared distance to each mean. */
typedef struct MeasuredRow {
    int64_t index;
    const double *position;
    const double *distances;
    int own;
} MeasuredRow;

/* Whole cache lines, so that workers share none. */
static size_t worker_stride(int k)
{
    return divide_up(k, 16) * 16;
}

static double sqdist_between(const Valleys *valleys, int a, int b)
{
    return valleys->sqdists[(size_t)a * valleys->k + b];
}

static void find_neighbours(Host *host, Valleys *valleys)
{
    const size_t k = valleys->k;

    for (size_t a = 0; a < k; a++) {
        double *sqdists = valleys->sqdists + a * k;
        size_t nearest = a == 0;

        for (size_t b = 0; b < k; b++)
            sqdists[b] =
                b < a ? valleys->sqdists[b * k + a]
                      : centre_sqdist(valleys->view->space, valleys->means + a * valleys->width,
                                      valleys->means + b * valleys->width);
        for (size_t b = 0; b < k; b++)
            nearest = b != a && sqdists[b] < sqdists[nearest] ? b : nearest;
        valleys->neighbours[a] = (int32_t)nearest;
        host_check(host);
    }
}

static void measure_categories(Valleys *valleys, int cluster)
{
    const Space *space = valleys->view->space;
    const int neighbour = valleys->neighbours[cluster];
    const double *own = valleys->means + cluster * valleys->width + space->numbers;
    const double *other = valleys->means + neighbour * valleys->width + space->numbers;

    for (int j = 0; j < space->categories; j++) {
        const size_t at = (size_t)cluster * space->categories + j;
        double lowest = 0;
        double highest = 0;
        double squares = 0;

        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++) {
            double step = other[level] - own[level];

            lowest = fmin(lowest, step);
            highest = fmax(highest, step);
            squares += step * step;
        }
        valleys->ranges[at] = space->mismatch[j] / 2 * (highest - lowest);
        valleys->shares[at] = space->mismatch[j] / 2 * squares;
    }
}

/*
 * The part of the squared distance from a cluster to its neighbour that lies in features which a
 * row lacks.
 */
static double missing_sqdist(const Valleys *valleys, int cluster, const double *position)
{
    const Space *space = valleys->view->space;
    const double *own = valleys->means + cluster * valleys->width;
    const double *other = valleys->means + valleys->neighbours[cluster] * valleys->width;
    double sqdist = 0;

    for (int j = 0; j < space->numbers; j++)
        sqdist += isnan(position[j]) ? (own[j] - other[j]) * (own[j] - other[j]) : 0;
    for (int j = 0; j < space->categories; j++) {
        if (isnan(position[space->numbers + j]))
            sqdist += valleys->shares[(size_t)cluster * space->categories + j];
    }
    return sqdist;
}

/* Whether the row, slid along the line from its projection to the border, still belongs to both. */
static bool is_in_prism(const Valleys *valleys, const MeasuredRow *row, int other,
                        double projection)
{
    const double slide = 0.5 - projection;
    const double limit =
        row->distances[row->own] + slide * sqdist_between(valleys, row->own, other);

    for (int c = 0; c < valleys->k; c++) {
        double turn = sqdist_between(valleys, other, c) - sqdist_between(valleys, row->own, c);

        if (row->distances[c] + slide * turn < limit && c != other && c != row->own)
            return false;
    }
    return true;
}

/* The projection once the row is taken out of its own mean. */
static double leave_out(const Valleys *valleys, const MeasuredRow *row, double sqdist,
                        double projection)
{
    const double pull = 1 / fmax(valleys->tally->totals[row->own].rows - 1, 1);
    const double along = projection * sqdist;
    const double outward = pull * row->distances[row->own];

    return (1 + pull) * (along + outward) / (sqdist + pull * (2 * along + outward));
}

static double category_blur(const Valleys *valleys, int cluster, int64_t index)
{
    const int categories = valleys->view->space->categories;
    Random random = {scramble(index)};
    double blur = 0;

    for (int j = 0; j < categories; j++)
        blur += valleys->ranges[(size_t)cluster * categories + j] * (random_unit(&random) - 0.5);
    return blur;
}

/* Count a row, which lies in the cluster or in its neighbour, in the cluster's windows. */
static void count_row(const Valleys *valleys, const MeasuredRow *row, int cluster, int32_t *counts)
{
    const int other = row->own == cluster ? valleys->neighbours[cluster] : cluster;
    const double sqdist = sqdist_between(valleys, row->own, other);
    double projection = (row->distances[row->own] - row->distances[other] + sqdist) / (2 * sqdist);

    if (valleys->view->has_missing &&
        missing_sqdist(valleys, cluster, row->position) > (1 - LEAST_PRESENT) * sqdist)
        return;
    if (!is_in_prism(valleys, row, other, projection))
        return;
    projection = leave_out(valleys, row, sqdist, projection) +
                 category_blur(valleys, cluster, row->index) / sqdist;
    if (row->own != cluster)
        projection = 1 - projection;

    const double bin = projection * BINS_APART + WINDOW_BINS / 2.0;

    if (bin >= 0 && bin < BINS)
        counts[(int)bin]++;
}

static void count_rows(void *argument, int64_t task, int worker)
{
    const Valleys *valleys = argument;
    const int64_t end = smaller((task + 1) * valleys->task_rows, valleys->view->count);
    double *distances = valleys->distances + worker * worker_stride(valleys->k);
    int32_t *counts = valleys->counts + worker * worker_stride(valleys->k) * BINS;

    for (int64_t i = task * valleys->task_rows; i < end; i++) {
        MeasuredRow row = {i, valleys->view->rows[i], distances, 0};
        double least = INFINITY;

        centres_distances(valleys->prepared, row.position, distances);
        for (int c = 0; c < valleys->k; c++) {
            row.own = distances[c] < least ? c : row.own;
            least = distances[c] < least ? distances[c] : least;
        }
        for (int c = 0; c < valleys->k; c++) {
            if (c == row.own || valleys->neighbours[c] == row.own)
                count_row(valleys, &row, c, counts + (size_t)c * BINS);
        }
    }
}

static double window_count(const Valleys *valleys, int cluster, int first_bin, int threads)
{
    double count = 0;

    for (int worker = 0; worker < threads; worker++) {
        const int32_t *bins =
            valleys->counts + (worker * worker_stride(valleys->k) + cluster) * BINS;

        for (int bin = first_bin; bin < first_bin + WINDOW_BINS; bin++)
            count += bins[bin];
    }
    return count;
}

static double depth_at(const Valleys *valleys, int cluster, int threads)
{
    const double own = window_count(valleys, cluster, 0, threads);
    const double other = window_count(valleys, cluster, BINS_APART, threads);
    const double lesser = fmin(own, other);
    const double fuller = fmax(own, other);
    double middle = INFINITY;

    if (lesser == 0)
        return 0;
    for (int first = BINS_APART / 2 - 2; first <= BINS_APART / 2 + 2; first++)
        middle = fmin(middle, window_count(valleys, cluster, first, threads));

    const double rim = lesser * pow(fuller / lesser, FULLER_WEIGHT);
    const double variance = (1 - FULLER_WEIGHT) * (1 - FULLER_WEIGHT) / lesser +
                            FULLER_WEIGHT * FULLER_WEIGHT / fuller + middle / (rim * rim);

    return fmax(1 - middle / rim - CHANCE * sqrt(variance), 0);
}

double *plain_means(Host *host, const Space *space, const Tally *tally, const double *centres)
{
    const size_t bytes = space_centre_width(space) * sizeof(double);
    double *means = memcpy(host_alloc(host, tally->k, bytes), centres, tally->k * bytes);
    Space flat = *space;

    flat.metric = METRIC_EUCLIDEAN;
    tally_move_centres(&flat, tally, means);
    return means;
}

static size_t scratch_doubles(const Space *space, size_t k, int threads)
{
    return threads * worker_stride((int)k) * (1 + BINS / 2) + k * (k + 1 + 2 * space->categories);
}

double measure_valley(Host *host, const PointView *view, const Tally *tally, const double *centres)
{
    const Space *space = view->space;
    const size_t k = tally->k;
    const size_t lanes = host->threads * worker_stride(tally->k);
    const double row_nanoseconds = 30 + (double)k * (2 + 0.15 * space_columns(space));
    Valleys valleys = {view, tally, tally->k, space_centre_width(space),
                       .task_rows = larger((int64_t)(TASK_NANOSECONDS / row_nanoseconds), 1)};
    double total = 0;

    if (k < 2)
        return 0;
    valleys.means = plain_means(host, space, tally, centres);
    valleys.prepared = centres_prepare(host, space, tally->k, valleys.means);
    valleys.distances = host_alloc_zero(host, scratch_doubles(space, k, host->threads), 8);
    valleys.counts = (int32_t *)(valleys.distances + lanes);
    valleys.sqdists = valleys.distances + lanes * (1 + BINS / 2);
    valleys.ranges = valleys.sqdists + k * k;
    valleys.shares = valleys.ranges + k * space->categories;
    valleys.neighbours = (int32_t *)(valleys.shares + k * space->categories);
    find_neighbours(host, &valleys);
    for (int cluster = 0; cluster < tally->k; cluster++)
        measure_categories(&valleys, cluster);
    host_run(host, count_rows, &valleys, divide_up(view->count, valleys.task_rows),
             (double)view->count * row_nanoseconds);
    for (int cluster = 0; cluster < tally->k; cluster++)
        total += depth_at(&valleys, cluster, host->threads);
    host_free(host, valleys.distances);
    centres_free(host, valleys.prepared);
    host_free(host, valleys.means);
    return total / tally->k;
}

double valley_memory(const Host *host, const Space *space, int k)
{
    return centres_memory(space, k) + ((double)k * space_centre_width(space) +
                                       (double)scratch_doubles(space, k, host->threads)) *
                                          sizeof(double);
}
