/*
 * Unweighted draws with replacement, and jitter.  The statistics of a sweep count rows, and look
 * for valleys between clusters; these give them rows that they can count.  Both take linear time.
 */
#include "engine/sampling/draws.h"

#include "engine/data/column_stats.h"
#include "engine/runtime/sorting.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A number's step, the spacing of its values, is judged from so many rows. */
#define STEP_ROWS 512
/* Fewer values than this may be clusters and not a grid, so their step is at most 1. */
#define SCALE_VALUES 5
/* With no more values than this in any number, whole weights may be the counts of a GROUP BY. */
#define GROUPED_VALUES 16

static double total_weight(Host *host, const Points *points)
{
    double total = 0;

    for (int64_t i = 0; i < points->count; i++) {
        total += points->weights[i];
        host_check_at(host, i, 1);
    }
    return total;
}

Points draw_points(Host *host, const Points *points, int64_t size)
{
    Points draws = {.space = points->space,
                    .count = size,
                    .rows = host_alloc(host, size, sizeof(double *)),
                    .origins = host_alloc(host, size, sizeof(int32_t)),
                    .has_missing = points->has_missing};
    int64_t drawn = 0;

    if (points->weights != NULL)
        drawn = draw_systematically(host, points->weights, (Sensitivity){0}, points->count,
                                    (Strides){total_weight(host, points) / (double)size, 0.5, true},
                                    size, draws.origins);

    /* Equal weights, or those too small to divide, give equal strides through the indices. */
    for (int64_t i = 0; i < size; i++) {
        if (drawn < size)
            draws.origins[i] = (int32_t)(i * points->count / size);
        draws.rows[i] = points->rows[draws.origins[i]];
    }
    return draws;
}

static bool could_be_grouped(Host *host, const Points *points)
{
    for (int64_t i = 0; i < points->count; i++) {
        if (points->weights[i] != floor(points->weights[i]))
            return false;
        host_check_at(host, i, 1);
    }
    for (int j = 0; j < points->space->numbers; j++) {
        if (has_more_values_than(host, points, j, GROUPED_VALUES))
            return false;
    }
    return true;
}

/*
 * Weights that count repeated rows are evidence.  Others, such as revenue, only add noise, and give
 * Kish's effective sample size (Survey Sampling, 1965).
 */
double effective_rows(Host *host, const Points *points)
{
    if (points->weights == NULL)
        return (double)points->count;

    const double total = total_weight(host, points);
    double squares = 0;

    if (could_be_grouped(host, points))
        return total;
    for (int64_t i = 0; i < points->count; i++) {
        squares += (points->weights[i] / total) * (points->weights[i] / total);
        host_check_at(host, i, 1);
    }

    /* Drawing from uneven weights adds about as much again. */
    return fmax(round(1 / (2 * squares - 1 / (double)points->count)), 1);
}

/* The lower quartile of the gaps between a number's values, which a few odd values do not upset. */
static double step_of(const Points *draws, int number)
{
    const int64_t rows = smaller(draws->count, STEP_ROWS);
    double values[STEP_ROWS];
    int count = 0;
    int steps = 0;

    for (int64_t i = 0; i < rows; i++) {
        values[count] = draws->rows[i * draws->count / rows][number];
        count += !isnan(values[count]);
    }
    qsort(values, count, sizeof(double), compare_doubles);
    for (int i = 1; i < count; i++) {
        if (values[i] > values[i - 1])
            values[steps++] = values[i] - values[i - 1];
    }
    if (steps == 0)
        return 0;
    qsort(values, steps, sizeof(double), compare_doubles);
    return steps + 1 < SCALE_VALUES ? fmin(values[0], 1) : values[steps / 4];
}

double draws_memory(const Space *space, int64_t size)
{
    return points_memory(size, false) + (double)size * sizeof(double *) +
           ((double)size + 2) * space_columns(space) * sizeof(double);
}

PointView blur_draws(Host *host, const Points *draws, uint64_t seed)
{
    const Space *space = draws->space;
    const size_t columns = space_columns(space);
    PointView view = {.space = space,
                      .count = draws->count,
                      .has_missing = draws->has_missing,
                      .placed = true,
                      .memory = host_alloc(host, (draws->count + 2) * columns + draws->count, 8)};
    double *steps = view.memory + draws->count * columns;
    double *row = steps + columns;
    Random random = {seed};

    view.rows = (const double **)(row + columns);
    for (int j = 0; j < space->numbers; j++) {
        steps[j] = step_of(draws, j);
        host_check(host);
    }
    for (int64_t i = 0; i < draws->count; i++) {
        memcpy(row, draws->rows[i], columns * sizeof(double));
        for (int j = 0; j < space->numbers; j++)
            row[j] += steps[j] * (random_unit(&random) - 0.5);
        space_place(space, (const double *[]){row}, 1, view.memory + i * columns);
        view.rows[i] = view.memory + i * columns;
        host_check_at(host, i, (int64_t)columns);
    }
    return view;
}
