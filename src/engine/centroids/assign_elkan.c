/*
 * Labelling with a lower bound from each row to each centre (Elkan, "Using the triangle inequality
 * to accelerate k-means", 2003): n * k steps, and one distance for each candidate.  A row's
 * candidates are the centres whose lower bound is within its upper bound.
 *
 * A row with few candidates has them measured one by one.  A row with many goes through the float32
 * filter, which renews all of its bounds.
 */
#include "engine/centroids/assign.h"

#include "engine/centroids/elkan_kernels.h"

#include <math.h>

/* Filtering a row against so many centres takes as long as measuring one pair. */
#define CENTRES_PER_PAIR 4

typedef struct RowList {
    int32_t rows[MAX_TASK_ROWS];
    int count;
} RowList;

static float *bounds_of(const Assigner *assigner, int64_t row)
{
    return assigner->lower + row * bounds_stride(assigner->capacity);
}

/* Float8 distances to the candidates alone settle all but a near tie. */
static int label_of_ambiguous(const Assigner *assigner, int worker, const ElkanRow *row)
{
    double least = INFINITY;
    double second = INFINITY;
    int label = 0;

    for (int32_t c = 0; c < assigner->k; c++) {
        double distance;

        if (row->lower[c] > row->upper)
            continue;
        centres_own_distances(assigner->centres, &row->position, &c, 1, &distance);
        second = fmin(second, fmax(least, distance));
        label = distance < least ? c : label;
        least = fmin(least, distance);
    }
    return least < second * (1 - NEAR_TIE) ? label : exact_label(assigner, worker, row->position);
}

static void measure_row(const Assigner *assigner, int worker, const Walk *walk, int i)
{
    const int64_t row = walk_index(walk, i);
    const int label = assigner->labels[row];
    const int64_t next =
        smaller(walk->first + i + (assigner->view->placed ? 1 : walk->count), walk->end - 1);
    ElkanRow state = {.position = walk->positions[i],
                      .next = assigner->view->rows[walk->indices[next]],
                      .scratch = assigner->workers[worker].block,
                      .lower = bounds_of(assigner, row),
                      .label = label >= 0 && label < assigner->k ? label : 0};

    if (!SIMD_PICK(elkan_kernels)->measure_candidates(&assigner->filter, &state))
        state.label = label_of_ambiguous(assigner, worker, &state);
    assigner->upper[row] = state.upper;
    set_label(assigner, worker, row, state.label);
}

/* The worker's scratch holds these rows.  Those that stay ambiguous join the list. */
static void renew_block(const Assigner *assigner, int worker, const int32_t *rows, int count,
                        RowList *ambiguous)
{
    const WorkerScratch *scratch = &assigner->workers[worker];
    FilterResult result;

    gather_consecutive(assigner->filter.space->numbers, scratch->rows, count, scratch->block);
    SIMD_PICK(filter_kernels)
        ->label_with_bounds(&assigner->filter, scratch->block, &result, scratch->bounds);
    for (int i = 0; i < count; i++) {
        float *lower = bounds_of(assigner, rows[i]);

        for (int c = 0; c < assigner->k; c++)
            lower[c] = scratch->bounds[(size_t)c * BLOCK_ROWS + i];
        for (int c = assigner->k; c < bounds_stride(assigner->capacity); c++)
            lower[c] = 0;
        if (result.ambiguous >> i & 1)
            ambiguous->rows[ambiguous->count++] = rows[i];
        else {
            assigner->upper[rows[i]] = sqrtf(result.upper[i]) * ROUND_UP;
            set_label(assigner, worker, rows[i], result.labels[i]);
        }
    }
}

static void renew_rows(const Assigner *assigner, int worker, const RowList *list,
                       RowList *ambiguous)
{
    Walk walk;

    walk_start(&walk, assigner->view, worker, list->rows, 0, list->count);
    while (walk_next(&walk)) {
        int within = (int)(walk.first % BLOCK_ROWS);

        SIMD_PICK(pack_kernels)
            ->convert(&assigner->filter, walk.positions, walk.count,
                      assigner->workers[worker].rows +
                          (size_t)within * assigner->filter.space->numbers,
                      &walk.prefetch);
        if (within + walk.count == BLOCK_ROWS || walk.first + walk.count == list->count)
            renew_block(assigner, worker, list->rows + walk.first - within, within + walk.count,
                        ambiguous);
    }
}

/* Update a row's bounds.  Returns how many centres besides its own it may now be nearest to. */
static int count_candidates(const Assigner *assigner, int64_t row)
{
    const int k = assigner->k;

    if (assigner->is_first_pass)
        return INT32_MAX;

    float upper = (assigner->upper[row] + assigner->drifts[assigner->labels[row]]) * ROUND_UP;
    int within =
        SIMD_PICK(elkan_kernels)
            ->update_bounds(bounds_of(assigner, row), assigner->drifts, bounds_stride(k), upper);

    /* The entries past k have drifted infinitely, so they always count. */
    assigner->upper[row] = upper;
    return within - (bounds_stride(k) - k) - (assigner->labels[row] < k);
}

void assign_elkan(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    const int64_t end = task_end(assigner, task);
    const int most_to_measure = assigner->k / CENTRES_PER_PAIR + 4;
    RowList few;
    RowList many;
    Walk walk;

    few.count = many.count = 0;
    for (int64_t row = task * assigner->task_rows; row < end; row++) {
        int candidates = count_candidates(assigner, row);

        if (candidates > most_to_measure)
            many.rows[many.count++] = (int32_t)row;
        else if (candidates > 0)
            few.rows[few.count++] = (int32_t)row;
    }
    renew_rows(assigner, worker, &many, &few);
    walk_start(&walk, assigner->view, worker, few.rows, 0, few.count);
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++)
            measure_row(assigner, worker, &walk, i);
    }
}
