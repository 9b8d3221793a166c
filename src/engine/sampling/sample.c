/*
 * Systematic sampling with unequal chances (Madow, "On the theory of systematic sampling, II",
 * 1949), in a few passes over the weights.
 *
 * The points' order looks random, so equal strides through the running total of their importances
 * make a fair draw.  Each row drawn has its weight divided by its chance, which keeps every
 * weighted sum unbiased.  This is the one sampler of rows in memory; reservoir.c samples streams.
 */
#include "engine/sampling/sample.h"

#include "engine/data/hash.h"

#include <math.h>
#include <string.h>

/* Each round of choosing the stride is a pass.  One is enough unless some rows dominate. */
#define STRIDE_ROUNDS 8
#define TASK_VALUES 16384
/* Placed rows so long are read as quickly where they lie, and are not copied. */
#define LONG_ROW_COLUMNS 32

static double importance(const double *weights, Sensitivity sensitivity, int64_t row)
{
    return (weights != NULL ? weights[row] : 1) *
           (sensitivity.costs != NULL ? sensitivity.costs[row] + sensitivity.floor : 1);
}

int64_t draw_systematically(Host *host, const double *weights, Sensitivity sensitivity,
                            int64_t count, Strides strides, int64_t most, int32_t *indices)
{
    double left = strides.first * strides.length;
    int64_t drawn = 0;

    for (int64_t row = 0; row < count && drawn < most; row++) {
        const double value = importance(weights, sensitivity, row);

        host_check_at(host, row, 1);
        if (value >= strides.length && !strides.may_repeat) {
            indices[drawn++] = (int32_t)row;
            continue;
        }
        for (left -= value; left < 0 && drawn < most; left += strides.length)
            indices[drawn++] = (int32_t)row;
    }
    return drawn;
}

/*
 * The stride that draws about size rows.  A row more important than the stride is drawn just once,
 * so each round leaves those out and shares the remaining draws among the rest.
 */
static double choose_stride(Host *host, const PointView *view, Sensitivity sensitivity,
                            int64_t size)
{
    const double *weights = view->weights;
    double stride = INFINITY;

    for (int round = 0; round < STRIDE_ROUNDS; round++) {
        int64_t draws = size;
        double total = 0;
        double largest = 0;

        for (int64_t row = 0, count = view->count; row < count; row++) {
            const double value = importance(weights, sensitivity, row);

            if (value < stride) {
                total += value;
                largest = value > largest ? value : largest;
            } else
                draws--;
            host_check_at(host, row, 1);
        }
        if (draws < 1 || total / (double)draws == 0)
            break;

        const bool is_close = total / (double)draws > 0.8 * stride || largest < total / 16;

        stride = total / (double)draws;
        if (is_close)
            break;
    }
    return stride;
}

/* Write the indices and the weights of up to size + 1 rows, and return how many. */
static int64_t draw_rows(Host *host, const PointView *view, int64_t size, Sensitivity sensitivity,
                         Random *random, int32_t *indices, double *weights)
{
    const int64_t count = view->count;

    if (size < count && view->keys != NULL && sensitivity.costs == NULL) {
        const double stride =
            choose_stride(host, view, sensitivity, size) * (1 + 3 / sqrt((double)size));
        const uint64_t salt = random_bits(random);
        int64_t drawn = 0;

        for (int64_t row = 0; row < count && drawn <= size; row++) {
            indices[drawn] = (int32_t)row;
            weights[drawn] = fmax(view->weights[row], stride);
            drawn += row_random(view, row, salt) * stride < view->weights[row];
        }
        if (drawn > 0)
            return drawn;
    }
    if (size < count && (sensitivity.costs != NULL || view->weights != NULL)) {
        const Strides strides = {choose_stride(host, view, sensitivity, size), random_unit(random),
                                 false};
        const int64_t drawn = draw_systematically(host, view->weights, sensitivity, count, strides,
                                                  size + 1, indices);

        for (int64_t i = 0; i < drawn; i++)
            weights[i] =
                view_weight(view, indices[i]) *
                fmax(strides.length / importance(view->weights, sensitivity, indices[i]), 1);

        /* Importances too small to add up leave the draw empty. */
        if (drawn > 0)
            return drawn;
    }

    /* With equal chances, the strides need no pass over the rows. */
    const int64_t offset = size < count ? random_below(random, count) : 0;

    for (int64_t i = 0; i < size; i++) {
        indices[i] = (int32_t)(size < count ? (i * count + offset) / size : i);
        weights[i] = view_weight(view, indices[i]) * ((double)count / (double)size);
    }
    return size;
}

typedef struct CopyJob {
    const PointView *view;
    const int32_t *indices;
    int64_t count;
    int64_t task_rows;
    double *positions;
    uint64_t *keys;
} CopyJob;

/* The row is the one at that index, as doubles. */
static uint64_t key_of(const PointView *view, int64_t index, const double *row)
{
    bool has_missing;

    return view->keys != NULL
               ? view->keys[index]
               : scramble(hash_values(row, space_columns(view->space), &has_missing));
}

static void copy_positions(void *argument, int64_t task, int worker)
{
    const CopyJob *job = argument;
    const size_t columns = space_columns(job->view->space);
    Walk walk;

    walk_start(&walk, job->view, worker, job->indices, task * job->task_rows,
               smaller((task + 1) * job->task_rows, job->count));
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++) {
            prefetch_rows(&walk.prefetch, 1);
            memcpy(job->positions + (walk.first + i) * columns, walk.positions[i],
                   columns * sizeof(double));
            job->keys[walk.first + i] = key_of(job->view, walk_index(&walk, i), walk.rows[i]);
        }
    }
}

/* For a position, its weight, its address and its index. */
static size_t row_bytes(size_t copied_columns)
{
    return (copied_columns + 2) * sizeof(double) + sizeof(double *) + sizeof(int32_t);
}

double sample_memory(const Space *space, int64_t size)
{
    return (double)(size + 1) * (double)row_bytes(space_columns(space));
}

PointView sample_view(Host *host, const PointView *view, int64_t size, Sensitivity sensitivity,
                      Random *random)
{
    const size_t columns = space_columns(view->space);
    const size_t copied = view->placed && columns >= LONG_ROW_COLUMNS ? 0 : columns;
    const int64_t capacity = smaller(size, view->count) + 1;
    PointView sample = {.space = view->space,
                        .has_missing = view->has_missing,
                        .is_cached = view->is_cached || copied > 0,
                        .placed = true,
                        .memory = host_alloc(host, capacity, row_bytes(copied))};

    sample.weights = sample.memory + capacity * copied;
    sample.keys = (uint64_t *)(sample.weights + capacity);
    sample.rows = (const double **)(sample.keys + capacity);

    int32_t *indices = (int32_t *)(sample.rows + capacity);
    CopyJob job = {
        view,
        indices,
        draw_rows(host, view, capacity - 1, sensitivity, random, indices, sample.weights),
        larger(TASK_VALUES / (int64_t)columns, WALK_BATCH),
        sample.memory,
        sample.keys};

    if (copied > 0)
        host_run(host, copy_positions, &job, divide_up(job.count, job.task_rows),
                 (double)job.count * (double)(10 + columns));

    /* Equal rows are neighbours, and become one. */
    for (int64_t i = 0; i < job.count; i++) {
        const double *position = copied > 0 ? sample.memory + i * columns : view->rows[indices[i]];

        if (i > 0 && memcmp(position, sample.rows[sample.count - 1], columns * sizeof(double)) == 0)
            sample.weights[sample.count - 1] += sample.weights[i];
        else {
            sample.keys[sample.count] =
                copied > 0 ? sample.keys[i] : key_of(view, indices[i], position);
            sample.weights[sample.count] = sample.weights[i];
            sample.rows[sample.count++] = position;
        }
        host_check_at(host, i, 1);
    }
    return sample;
}

double sample_weight(const PointView *sample)
{
    double weight = 0;

    for (int64_t row = 0; row < sample->count; row++)
        weight += sample->weights[row];
    return weight;
}
