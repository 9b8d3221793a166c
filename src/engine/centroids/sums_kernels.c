/* Moving rows from one cluster's sums to another's, in a step per value: a number per lane. */
#include "engine/centroids/sums.h"
#include "engine/data/sqdist.h"

#include <math.h>

KERNEL_INLINE void add_numbers(int numbers, double *restrict sums, const double *restrict position,
                               const double *restrict origin, double weight)
{
    int j = 0;

    for (; j + DOUBLE_LANES <= numbers; j += DOUBLE_LANES)
        doubles_store(sums + j, doubles_load(sums + j) + weight * (doubles_load(position + j) -
                                                                   doubles_load(origin + j)));
    for (; j < numbers; j++)
        sums[j] += weight * (position[j] - origin[j]);
}

KERNEL_INLINE void add_numbers_with_missing(int numbers, double *restrict sums,
                                            double *restrict lacking,
                                            const double *restrict position,
                                            const double *restrict origin, double weight)
{
    for (int j = 0; j < numbers; j++) {
        if (isnan(position[j]))
            lacking[j] += weight;
        else
            sums[j] += weight * (position[j] - origin[j]);
    }
}

/* A sign of -1 takes the row out. */
KERNEL_INLINE void add_row(int numbers, const Sums *sums, double *record, const double *position,
                           double sign, double weight, double squares)
{
    const Space *space = sums->view->space;
    double *level_weights = record + RECORD_SUMS + numbers;

    weight *= sign;
    record[RECORD_ROWS] += sign;
    record[RECORD_WEIGHT] += weight;
    record[RECORD_SQUARES] += weight * squares;
    if (sums->view->has_missing)
        add_numbers_with_missing(numbers, record + RECORD_SUMS, level_weights + space_levels(space),
                                 position, sums->origin, weight);
    else
        add_numbers(numbers, record + RECORD_SUMS, position, sums->origin, weight);
    for (int j = 0; j < space->categories; j++) {
        if (!isnan(position[numbers + j]))
            level_weights[space->level_start[j] + (int)position[numbers + j]] += weight;
    }
}

typedef struct Transfer {
    double *from; /* NULL for a row that is in no sum yet */
    double *to;
    double weight;
} Transfer;

/* In a loop of their own, the look-ups of scattered rows overlap. */
KERNEL_INLINE void plan_moves(const Sums *sums, double *records, const Walk *walk,
                              const int32_t *labels, Transfer *restrict moves)
{
    const size_t size = sums->record_size;
    const int count = walk->count;
    uint16_t *counted = sums->counted;
    uint16_t new_labels[WALK_BATCH];

    for (int i = 0; i < count; i++) {
        const int64_t row = walk_index(walk, i);

        new_labels[i] = (uint16_t)labels[row];
        moves[i] = (Transfer){counted[row] != UNCOUNTED ? records + counted[row] * size : NULL,
                              records + labels[row] * size, view_weight(sums->view, row)};
    }
    for (int i = 0; i < count; i++)
        counted[walk_index(walk, i)] = new_labels[i];
}

KERNEL_INLINE void transfer_rows(int numbers, const Sums *shared, const Transfer *moves, Walk *walk,
                                 bool is_plain)
{
    /* Local copies, which no store can seem to change, and in which the plain case is known. */
    Space space = *shared->view->space;
    PointView view = *shared->view;
    Sums sums = *shared;
    const double *const *positions = walk->positions;
    const int count = walk->count;
    Prefetch prefetch = walk->prefetch;

    space.categories = is_plain ? 0 : space.categories;
    view.has_missing = !is_plain && view.has_missing;
    view.space = &space;
    sums.view = &view;
    for (int i = 0; i < count; i++) {
        const double squares = sqdist(positions[i], sums.origin, numbers);

        prefetch_rows(&prefetch, 1);
        if (moves[i].from != NULL)
            add_row(numbers, &sums, moves[i].from, positions[i], -1, moves[i].weight, squares);
        add_row(numbers, &sums, moves[i].to, positions[i], 1, moves[i].weight, squares);
    }
    walk->prefetch = prefetch;
}

static void transfer(const Sums *sums, double *records, Walk *walk, const int32_t *labels)
{
    const PointView *view = sums->view;
    const int numbers = view->space->numbers;
    Transfer moves[WALK_BATCH];

    plan_moves(sums, records, walk, labels, moves);
    if (view->has_missing || view->space->categories > 0)
        transfer_rows(numbers, sums, moves, walk, false);
    else
        CALL_UNROLLED(transfer_rows, numbers, sums, moves, walk, true);
}

const SumsKernels SIMD_NAME(sums_kernels) = {transfer};
