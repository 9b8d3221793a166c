/*
 * Labelling from a float32 copy of the rows, which the first pass makes: n * k * columns steps.
 *
 * The scan filters every row in every pass.  Hamerly's method ("Making k-means even faster", 2010)
 * skips most of them.  His two bounds are held as their difference, the margin: how much nearer a
 * row is to its centre than to any other.  A row is skipped until the centres have moved that far.
 */
#include "engine/centroids/assign.h"

#include <string.h>

static float *copy_at(const Assigner *assigner, int64_t row)
{
    return assigner->copy + row * space_columns(assigner->view->space);
}

/* A bit for each of the first count rows of a block. */
static uint64_t first_bits(int64_t count)
{
    return count < BLOCK_ROWS ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static int label_of_row(const Assigner *assigner, int worker, int64_t row)
{
    return exact_label(assigner, worker, view_position(assigner->view, worker, row));
}

static void scan_block(const Assigner *assigner, int worker, int64_t first)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const uint64_t in_view = first_bits(assigner->view->count - first);
    float *block = copy_at(assigner, first);
    FilterResult result;

    if (assigner->method == ASSIGN_HAMERLY) {
        block = assigner->workers[worker].block;
        gather_consecutive(space_columns(assigner->view->space), copy_at(assigner, first),
                           BLOCK_ROWS, block);
    }
    kernels->label(&assigner->filter, block, &result, (Prefetch){0});
    for (uint64_t ambiguous = result.ambiguous & in_view; ambiguous != 0;) {
        int i = pop_bit(&ambiguous);

        result.labels[i] = label_of_row(assigner, worker, first + i);
    }

    uint64_t changed = kernels->copy_labels(result.labels, assigner->labels + first) & in_view;

    if (changed != 0) {
        assigner->changed[first / BLOCK_ROWS] |= changed;
        assigner->workers[worker].moved += __builtin_popcountll(changed);
    }
    if (assigner->method == ASSIGN_HAMERLY)
        kernels->margins(&result, assigner->margins + first);
}

static void copy_batch(const Assigner *assigner, Walk *walk)
{
    const PackKernels *kernels = SIMD_PICK(pack_kernels);
    const int in_block = (int)(walk->first % BLOCK_ROWS);

    if (assigner->method == ASSIGN_HAMERLY)
        kernels->convert(&assigner->filter, walk->positions, walk->count,
                         copy_at(assigner, walk->first), &walk->prefetch);
    else
        kernels->pack(&assigner->filter, walk->positions, walk->count,
                      copy_at(assigner, walk->first - in_block), in_block, &walk->prefetch);
}

/* Copy and label the rows a block at a time, so that none is placed twice for its cost. */
static void scan_first(const Assigner *assigner, int worker, int64_t first, int64_t end)
{
    const size_t columns = space_columns(assigner->view->space);
    const bool measures = scan_measures_costs(assigner);
    const double *positions[BLOCK_ROWS];
    Walk walk;

    if (end % BLOCK_ROWS != 0)
        memset(copy_at(assigner, end - end % BLOCK_ROWS), 0, columns * BLOCK_ROWS * sizeof(float));
    walk_start(&walk, assigner->view, worker, NULL, first, end);
    for (; first < end; first += BLOCK_ROWS) {
        const int count = (int)smaller(BLOCK_ROWS, end - first);

        for (int done = 0; done < count; done += walk.count) {
            if (measures)
                walk.placing = assigner->workers[worker].positions + done * columns;
            walk_next(&walk);
            copy_batch(assigner, &walk);
            if (measures)
                memcpy(positions + done, walk.positions, walk.count * sizeof(double *));
        }
        scan_block(assigner, worker, first);
        if (measures)
            centres_own_distances(assigner->centres, positions, assigner->labels + first, count,
                                  assigner->costs + first);
    }
}

void assign_scanning(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    const int64_t end = task_end(assigner, task);

    if (assigner->is_first_pass) {
        scan_first(assigner, worker, task * assigner->task_rows, end);
        return;
    }
    for (int64_t first = task * assigner->task_rows; first < end; first += BLOCK_ROWS)
        scan_block(assigner, worker, first);
}

/* The rows whose margins are used up. */
typedef struct RowsToScan {
    int32_t rows[MAX_TASK_ROWS];
    const float *copies[MAX_TASK_ROWS];
    int count;
} RowsToScan;

/* Filter one block's worth of those rows, from first on. */
static void scan_gathered(const Assigner *assigner, int worker, const RowsToScan *to_scan,
                          int first)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const int columns = space_columns(assigner->view->space);
    const int count = (int)smaller(to_scan->count - first, BLOCK_ROWS);
    const int32_t *rows = to_scan->rows + first;
    const Prefetch prefetch = {to_scan->copies + first + count,
                               (int)smaller(to_scan->count - first - count, BLOCK_ROWS),
                               columns * (int)sizeof(float)};
    float *block = assigner->workers[worker].block;
    float margins[BLOCK_ROWS];
    int32_t old_labels[BLOCK_ROWS];
    FilterResult result;

    SIMD_PICK(pack_kernels)->gather(columns, to_scan->copies + first, count, block);
    kernels->label(&assigner->filter, block, &result,
                   assigner->view->is_cached ? (Prefetch){0} : prefetch);
    kernels->margins(&result, margins);
    for (uint64_t ambiguous = result.ambiguous & first_bits(count); ambiguous != 0;) {
        int i = pop_bit(&ambiguous);

        result.labels[i] = label_of_row(assigner, worker, rows[i]);
    }
    for (int i = 0; i < count; i++) {
        old_labels[i] = assigner->labels[rows[i]];
        assigner->margins[rows[i]] = margins[i];
    }
    memset(old_labels + count, 0, (BLOCK_ROWS - count) * sizeof(int32_t));
    for (uint64_t changed = kernels->copy_labels(result.labels, old_labels) & first_bits(count);
         changed != 0;) {
        int i = pop_bit(&changed);

        set_label(assigner, worker, rows[i], result.labels[i]);
    }
}

void assign_hamerly(void *argument, int64_t task, int worker)
{
    const FilterKernels *kernels = SIMD_PICK(filter_kernels);
    const Assigner *assigner = argument;
    const int64_t end = task_end(assigner, task);
    const size_t columns = space_columns(assigner->view->space);
    const float *copy = assigner->copy;
    RowsToScan to_scan;
    int count = 0;

    if (assigner->is_first_pass) {
        assign_scanning(argument, task, worker);
        return;
    }
    for (int64_t first = task * assigner->task_rows; first < end; first += BLOCK_ROWS) {
        uint64_t spent = kernels->shrink_margins(assigner->margins + first,
                                                 assigner->labels + first, assigner->drifts) &
                         first_bits(end - first);

        for (; spent != 0; count++) {
            const int64_t row = first + pop_bit(&spent);

            to_scan.rows[count] = (int32_t)row;
            to_scan.copies[count] = copy + row * columns;
        }
    }
    to_scan.count = count;
    for (int first = 0; first < count; first += BLOCK_ROWS)
        scan_gathered(assigner, worker, &to_scan, first);
}
