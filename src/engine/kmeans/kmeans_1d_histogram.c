/* Binning positions without sorting them, in three passes.  Only the first reads the rows. */
#include "engine/kmeans/kmeans_1d_histogram.h"

#include "engine/runtime/counting_sort.h"

#include <math.h>

#define TASK_ROWS 16384

typedef struct HistogramCell {
    double weight;
    double sum; /* of the distances from the first value, so that an offset costs no precision */
    double first;
    double least;
    double greatest;
    int64_t rows;
} HistogramCell;

typedef struct PlaceJob {
    const PointView *view;
    double *positions;
    double lowest[HOST_MAX_THREADS];
    double highest[HOST_MAX_THREADS];
} PlaceJob;

static void place_rows(void *argument, int64_t task, int worker)
{
    PlaceJob *job = argument;
    double lowest = job->lowest[worker];
    double highest = job->highest[worker];
    Walk walk;

    walk_start(&walk, job->view, worker, NULL, task * TASK_ROWS,
               smaller((task + 1) * TASK_ROWS, job->view->count));
    while (walk_next(&walk)) {
        double *positions = job->positions + walk.first;

        for (int i = 0; i < walk.count; i++) {
            const double value = positions[i] = walk.positions[i][0];

            prefetch_rows(&walk.prefetch, 1);
            lowest = value < lowest ? value : lowest;
            highest = value > highest ? value : highest;
        }
    }
    job->lowest[worker] = lowest;
    job->highest[worker] = highest;
}

static void place_all(Host *host, Histogram *histogram)
{
    const PointView *view = histogram->view;
    PlaceJob job = {.view = view, .positions = histogram->positions};
    double highest = -INFINITY;

    for (int worker = 0; worker < host->threads; worker++) {
        job.lowest[worker] = INFINITY;
        job.highest[worker] = -INFINITY;
    }
    host_run(host, place_rows, &job, divide_up(view->count, TASK_ROWS), 4.0 * (double)view->count);
    histogram->lowest = INFINITY;
    for (int worker = 0; worker < host->threads; worker++) {
        histogram->lowest = fmin(histogram->lowest, job.lowest[worker]);
        highest = fmax(highest, job.highest[worker]);
    }
    histogram->range = highest - histogram->lowest;
    histogram->cells_per_unit = fmin((histogram->cell_count - 0.5) / histogram->range, 1e300);
}

/* Rounding never gives a greater value an earlier cell. */
static inline int32_t cell_of(const Histogram *histogram, double value)
{
    return (int32_t)((value - histogram->lowest) * histogram->cells_per_unit);
}

static inline void add_value(HistogramCell *cell, double value, double weight)
{
    if (cell->rows++ == 0)
        cell->first = cell->least = cell->greatest = value;
    cell->weight += weight;
    cell->sum += weight * (value - cell->first);
    cell->least = value < cell->least ? value : cell->least;
    cell->greatest = value > cell->greatest ? value : cell->greatest;
}

/* It finds a batch's cells before it writes to any: see counting_sort.h. */
static void fill_cells(Host *host, const Histogram histogram)
{
    const PointView view = *histogram.view;

    for (int64_t first = 0; first < view.count; first += DEALT_AT_ONCE) {
        const int count = (int)smaller(DEALT_AT_ONCE, view.count - first);
        const double *values = histogram.positions + first;
        HistogramCell *cells[DEALT_AT_ONCE];

        for (int i = 0; i < count; i++) {
            cells[i] = &histogram.cells[cell_of(&histogram, values[i])];
            __builtin_prefetch(cells[i], 1);
        }
        for (int i = 0; i < count; i++)
            add_value(cells[i], values[i], view_weight(&view, first + i));
        host_check_at(host, first / DEALT_AT_ONCE, DEALT_AT_ONCE);
    }
}

Histogram histogram_create(Host *host, const PointView *view, int32_t bins)
{
    Histogram histogram = {.bins.values = host_alloc(host, bins, sizeof(WeightedValue)),
                           .view = view,
                           .positions = host_alloc(host, view->count, sizeof(double)),
                           .cell_count = bins,
                           .cells = host_alloc_zero(host, bins, sizeof(HistogramCell))};

    place_all(host, &histogram);
    fill_cells(host, histogram);
    for (const HistogramCell *cell = histogram.cells; cell < histogram.cells + bins; cell++) {
        if (cell->rows == 0)
            continue;

        const double mean = cell->first + cell->sum / cell->weight;

        histogram.bins.values[histogram.bins.count++] =
            (WeightedValue){fmin(fmax(mean, cell->least), cell->greatest), cell->weight};
        histogram.largest_area =
            fmax(histogram.largest_area, cell->weight * (cell->greatest - cell->least));
    }
    return histogram;
}

void histogram_free(Host *host, Histogram *histogram)
{
    host_free_all(host, histogram->bins.values, histogram->positions, histogram->cells);
}

/* Writes the bins that stay whole, and marks the other cells.  Returns the count with their rows.
 */
static int64_t split_cells(const Histogram *histogram, const bool *is_open, bool *is_split,
                           SortedValues *whole)
{
    int64_t rows = 0;

    for (int32_t i = 0, bin = 0; i < histogram->cell_count; i++) {
        const HistogramCell *cell = &histogram->cells[i];

        is_split[i] = cell->least < cell->greatest && is_open[bin];
        if (is_split[i])
            rows += cell->rows;
        else if (cell->rows > 0)
            whole->values[whole->count++] = histogram->bins.values[bin];
        bin += cell->rows > 0;
    }
    return rows + whole->count;
}

SortedValues histogram_open_bins(Host *host, const Histogram *shared, const bool *is_open)
{
    const Histogram histogram = *shared;
    const int64_t rows = histogram.view->count;
    bool *is_split = host_alloc(host, histogram.cell_count, sizeof(bool));
    SortedValues kept = {
        .values = host_alloc(host, larger(rows / 2, histogram.bins.count), sizeof(WeightedValue))};

    if (split_cells(&histogram, is_open, is_split, &kept) > rows / 2) {
        host_free_all(host, is_split, kept.values);
        return (SortedValues){0};
    }
    for (int64_t i = 0; i < rows; i++) {
        const double value = histogram.positions[i];

        if (is_split[cell_of(&histogram, value)])
            kept.values[kept.count++] = (WeightedValue){value, view_weight(histogram.view, i)};
        host_check_at(host, i, 1);
    }
    host_free(host, is_split);
    return sort_and_merge(host, kept.values, kept.count);
}
