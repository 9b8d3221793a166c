/*
 * Systematic sampling with unequal chances (Madow, 1949), in a few passes over the weights.
 *
 * The view's order looks random, so one stride through the cumulative chances is a fair draw.
 * Each row drawn has its weight divided by its chance, which keeps every weighted sum unbiased.
 */
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

#define MIDDLE_ROWS 15
#define MIDDLE_ROWS_WITH_MISSING 63
#define CAPPING_ROUNDS 8
#define COPY_VALUES 16384
/* Placed rows so long are read as quickly where they lie, and are not copied. */
#define LONG_ROW_COLUMNS 32

typedef struct Draw {
    const PointView *view;
    Interest interest;
    int32_t *indices;
    double *weights;
    double *positions;
    int64_t count;
    int64_t task_rows;
} Draw;

static double importance(const Draw *draw, int64_t i)
{
    return view_weight(draw->view, i) *
           (draw->interest.costs != NULL ? draw->interest.costs[i] + draw->interest.floor : 1);
}

/* The importance that makes a row certain.  Those above it must not use up the others' share. */
static double choose_stride(Host *host, const Draw *draw, int64_t size)
{
    double stride = INFINITY;

    for (int round = 0; round < CAPPING_ROUNDS; round++) {
        int64_t places = size;
        double total = 0;
        double largest = 0;

        for (int64_t i = 0; i < draw->view->count; i++) {
            double value = importance(draw, i);

            if (value < stride) {
                total += value;
                largest = value > largest ? value : largest;
            } else
                places--;
            host_check_at(host, i, 1);
        }
        if (places < 1 || total / (double)places == 0)
            break;

        bool is_settled = total / (double)places > 0.8 * stride || largest < total / 16;

        stride = total / (double)places;
        if (is_settled)
            break;
    }
    return stride;
}

static void draw_unevenly(Host *host, Draw *shared, int64_t size, Random *random)
{
    /* Local copies, which no store can seem to change. */
    const PointView view = *shared->view;
    Draw draw = *shared;

    draw.view = &view;

    const double stride = choose_stride(host, &draw, size);
    double prefetch = stride * random_unit(random);

    for (int64_t i = 0; i < view.count && draw.count <= size; i++) {
        double value = importance(&draw, i);

        host_check_at(host, i, 1);
        if (value < stride) {
            prefetch -= value;
            if (prefetch >= 0)
                continue;
            prefetch += stride;
        }
        draw.indices[draw.count] = (int32_t)i;
        draw.weights[draw.count++] = view_weight(&view, i) * (value < stride ? stride / value : 1);
    }
    shared->count = draw.count;
}

static void draw_evenly(Draw *draw, int64_t size, Random *random)
{
    const int64_t count = draw->view->count;
    const int64_t offset = size < count ? random_below(random, count) : 0;

    draw->count = size;
    for (int64_t i = 0; i < size; i++) {
        int64_t index = size < count ? (i * count + offset) / size : i;

        draw->indices[i] = (int32_t)index;
        draw->weights[i] = view_weight(draw->view, index) * ((double)count / (double)size);
    }
}

static void copy_positions(void *argument, int64_t task, int worker)
{
    const Draw *draw = argument;
    const size_t columns = space_columns(draw->view->space);
    Walk walk;

    walk_start(&walk, draw->view, worker, draw->indices, task * draw->task_rows,
               smaller((task + 1) * draw->task_rows, draw->count));
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++) {
            prefetch_rows(&walk.prefetch, 1);
            memcpy(draw->positions + (walk.first + i) * columns, walk.positions[i],
                   columns * sizeof(double));
        }
    }
}

static void merge_equal_rows(Host *host, const Draw *draw, PointView *sample)
{
    const size_t columns = space_columns(sample->space);

    for (int64_t i = 0; i < draw->count; i++) {
        const double *position = draw->positions != NULL ? draw->positions + i * columns
                                                         : draw->view->rows[draw->indices[i]];

        if (i > 0 &&
            memcmp(position, sample->rows[sample->count - 1], columns * sizeof(double)) == 0)
            sample->weights[sample->count - 1] += draw->weights[i];
        else {
            sample->weights[sample->count] = draw->weights[i];
            sample->rows[sample->count++] = position;
        }
        host_check_at(host, i, 1);
    }
}

static size_t row_bytes(int copied_columns)
{
    return (copied_columns + 1) * sizeof(double) + sizeof(double *) + sizeof(int32_t);
}

double sample_memory(const Space *space, int64_t size)
{
    return (double)(size + 1) * (double)row_bytes(space_columns(space));
}

PointView sample_view(Host *host, const PointView *view, int64_t size, Interest interest,
                      Random *random)
{
    const int columns = space_columns(view->space);
    const int copied = view->placed && columns >= LONG_ROW_COLUMNS ? 0 : columns;
    PointView sample = {.space = view->space,
                        .has_missing = view->has_missing,
                        .is_cached = view->is_cached || copied > 0,
                        .placed = true};
    Draw draw = {view, interest, .task_rows = larger(COPY_VALUES / columns, WALK_BATCH)};

    size = smaller(size, view->count);
    sample.room = host_alloc(host, size + 1, row_bytes(copied));
    draw.positions = copied > 0 ? sample.room : NULL;
    draw.weights = sample.weights = sample.room + (size + 1) * copied;
    sample.rows = (const double **)(draw.weights + size + 1);
    draw.indices = (int32_t *)(sample.rows + size + 1);
    if (size < view->count && (interest.costs != NULL || view->weights != NULL))
        draw_unevenly(host, &draw, size, random);

    /* Importances too small to add up leave the uneven draw empty. */
    if (draw.count == 0)
        draw_evenly(&draw, size, random);
    if (copied > 0)
        host_run(host, copy_positions, &draw, divide_up(draw.count, draw.task_rows),
                 (double)draw.count * (10 + columns));
    merge_equal_rows(host, &draw, &sample);
    return sample;
}

double sample_weight(const PointView *sample)
{
    double weight = 0;

    for (int64_t row = 0; row < sample->count; row++)
        weight += sample->weights[row];
    return weight;
}

/* The median of the values that are not NaN, which lie so far apart; or 0. */
static double median_of_few(const double *values, int count, size_t step)
{
    double sorted[MIDDLE_ROWS_WITH_MISSING];
    int present = 0;

    for (int i = 0; i < count; i++) {
        double value = values[i * step];

        if (isnan(value))
            continue;

        /* An insertion with no branch to mispredict. */
        for (int j = 0; j < present; j++) {
            double other = sorted[j];

            sorted[j] = other < value ? other : value;
            value = other > value ? other : value;
        }
        sorted[present++] = value;
    }
    return present > 0 ? sorted[present / 2] : 0;
}

static double typical_reach(const double *positions, int count, const double *middle, int numbers)
{
    double reaches[MIDDLE_ROWS_WITH_MISSING];

    for (int i = 0; i < count; i++) {
        double reach = 0;

        for (int j = 0; j < numbers; j++) {
            double difference = fabs(positions[(size_t)i * numbers + j] - middle[j]);

            reach = difference > reach ? difference : reach;
        }
        reaches[i] = reach > 0 ? reach : NAN;
    }
    return median_of_few(reaches, count, 1);
}

double middle_memory(const Space *space)
{
    return (space_centre_width(space) + (double)MIDDLE_ROWS_WITH_MISSING * space->numbers) *
           sizeof(double);
}

double *view_middle(Host *host, const PointView *view, double *reach)
{
    const Space *space = view->space;
    const size_t numbers = space->numbers;
    const int count =
        (int)smaller(view->count, view->has_missing ? MIDDLE_ROWS_WITH_MISSING : MIDDLE_ROWS);
    double *middle = host_alloc(host, space_centre_width(space), sizeof(double));
    double *positions = host_alloc(host, count * numbers, sizeof(double));

    for (int i = 0; i < count; i++)
        memcpy(positions + i * numbers, view_position(view, 0, i * view->count / count),
               numbers * sizeof(double));
    for (size_t j = 0; j < numbers; j++) {
        middle[j] = median_of_few(positions + j, count, numbers);
        host_check_at(host, j, 64);
    }
    for (int j = 0; j < space->categories; j++) {
        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++)
            middle[numbers + level] = 1.0 / (space->level_start[j + 1] - space->level_start[j]);
    }
    if (reach != NULL)
        *reach = typical_reach(positions, count, middle, space->numbers);
    host_free(host, positions);
    return middle;
}
