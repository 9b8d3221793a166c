/*
 * Labelling from a float32 copy of the rows, which the first pass makes: n * k * columns steps.
 *
 * With leads, each row remembers how much nearer it was to its centre than to any other, and is
 * skipped until the centres have moved that far (Hamerly, 2010, with the two bounds held as one).
 */
#include "engine/centroids/assign.h"

#include <string.h>

static float *copy_at(const Assigner *assigner, int64_t row)
{
    return assigner->copy + row * space_columns(assigner->view->space);
}

static uint64_t first_bits(int64_t count)
{
    return count < BLOCK_ROWS ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static void make_copy(const Assigner *assigner, int worker, int64_t first, int64_t end)
{
    const CopyKernels *kernels = SIMD_PICK(copy_kernels);
    Walk walk;

    if (end % BLOCK_ROWS != 0)
        memset(copy_at(assigner, end - end % BLOCK_ROWS), 0,
               (size_t)space_columns(assigner->view->space) * BLOCK_ROWS * sizeof(float));
    walk_start(&walk, assigner->view, worker, NULL, first, end);
    while (walk_next(&walk)) {
        int within = (int)(walk.first % BLOCK_ROWS);

        if (assigner->method == ASSIGN_HAMERLY)
            kernels->narrow(&assigner->filter, walk.positions, walk.count,
                            copy_at(assigner, walk.first), &walk.prefetch);
        else
            kernels->pack(&assigner->filter, walk.positions, walk.count,
                          copy_at(assigner, walk.first - within), within, &walk.prefetch);
    }
}

const float *block_at(const Assigner *assigner, int worker, int64_t first)
{
    float *block = assigner->benches[worker].block;

    if (assigner->method == ASSIGN_SCAN)
        return copy_at(assigner, first);
    gather_run(space_columns(assigner->view->space), copy_at(assigner, first), BLOCK_ROWS, block);
    return block;
}

static int label_of_row(const Assigner *assigner, int worker, int64_t row)
{
    return exact_label(assigner, worker, view_position(assigner->view, worker, row));
}

static void scan_block(const Assigner *assigner, int worker, int64_t first)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const uint64_t in_view = first_bits(assigner->view->count - first);
    Verdict verdict;

    kernels->judge(&assigner->filter, block_at(assigner, worker, first), &verdict, (Prefetch){0});
    for (uint64_t doubts = verdict.doubts & in_view; doubts != 0;) {
        int i = pop_bit(&doubts);

        verdict.labels[i] = label_of_row(assigner, worker, first + i);
    }

    uint64_t changed = kernels->copy_labels(verdict.labels, assigner->labels + first) & in_view;

    if (changed != 0) {
        assigner->changed[first / BLOCK_ROWS] |= changed;
        assigner->benches[worker].moved += __builtin_popcountll(changed);
    }
    if (assigner->method == ASSIGN_HAMERLY)
        kernels->leads(&verdict, assigner->leads + first);
}

void assign_scanning(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    const int64_t end = task_end(assigner, task);

    if (assigner->is_first_pass)
        make_copy(assigner, worker, task * assigner->task_rows, end);
    for (int64_t first = task * assigner->task_rows; first < end; first += BLOCK_ROWS)
        scan_block(assigner, worker, first);
}

/* The rows whose leads are gone. */
typedef struct Waiting {
    int32_t rows[MAX_TASK_ROWS];
    const float *copies[MAX_TASK_ROWS];
    int count;
} Waiting;

static void scan_gathered(const Assigner *assigner, int worker, const Waiting *waiting, int first)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const int columns = space_columns(assigner->view->space);
    const int count = (int)smaller(waiting->count - first, BLOCK_ROWS);
    const int32_t *rows = waiting->rows + first;
    const Prefetch prefetch = {waiting->copies + first + count,
                               (int)smaller(waiting->count - first - count, BLOCK_ROWS),
                               columns * (int)sizeof(float)};
    float *block = assigner->benches[worker].block;
    float leads[BLOCK_ROWS];
    int32_t old_labels[BLOCK_ROWS];
    Verdict verdict;

    SIMD_PICK(copy_kernels)->gather(columns, waiting->copies + first, count, block);
    kernels->judge(&assigner->filter, block, &verdict,
                   assigner->view->is_cached ? (Prefetch){0} : prefetch);
    kernels->leads(&verdict, leads);
    for (uint64_t doubts = verdict.doubts & first_bits(count); doubts != 0;) {
        int i = pop_bit(&doubts);

        verdict.labels[i] = label_of_row(assigner, worker, rows[i]);
    }
    for (int i = 0; i < count; i++) {
        old_labels[i] = assigner->labels[rows[i]];
        assigner->leads[rows[i]] = leads[i];
    }
    memset(old_labels + count, 0, (BLOCK_ROWS - count) * sizeof(int32_t));
    for (uint64_t changed = kernels->copy_labels(verdict.labels, old_labels) & first_bits(count);
         changed != 0;) {
        int i = pop_bit(&changed);

        set_label(assigner, worker, rows[i], verdict.labels[i]);
    }
}

void assign_hamerly(void *argument, int64_t task, int worker)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const Assigner *assigner = argument;
    const int64_t end = task_end(assigner, task);
    const size_t columns = space_columns(assigner->view->space);
    const float *copy = assigner->copy;
    Waiting waiting;
    int count = 0;

    if (assigner->is_first_pass) {
        assign_scanning(argument, task, worker);
        return;
    }
    for (int64_t first = task * assigner->task_rows; first < end; first += BLOCK_ROWS) {
        uint64_t gone = kernels->shorten_leads(assigner->leads + first, assigner->labels + first,
                                               assigner->drifts) &
                        first_bits(end - first);

        for (; gone != 0; count++) {
            const int64_t row = first + pop_bit(&gone);

            waiting.rows[count] = (int32_t)row;
            waiting.copies[count] = copy + row * columns;
        }
    }
    waiting.count = count;
    for (int first = 0; first < count; first += BLOCK_ROWS)
        scan_gathered(assigner, worker, &waiting, first);
}
