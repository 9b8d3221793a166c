/* Adding rows to a cluster's sums: a number per lane, with its sums held in registers. */
#include "engine/centroids/tally_kernels.h"
#include "engine/runtime/vectors.h"

#include <math.h>

typedef double Pair __attribute__((vector_size(16)));
typedef int64_t PairMask __attribute__((vector_size(16)));

typedef struct TallyBatch {
    const double *const *rows;
    const double *const *positions;
    const double *weights;
    int count;
    bool is_plain; /* every weight is 1, and no value is missing */
} TallyBatch;

/* Add the batch to a vector of numbers from j on: either their values, or their positions. */
KERNEL_INLINE void add_vector(ShiftedSums *to, int j, const double *const *rows,
                              const TallyBatch *batch, double *present_weights)
{
    const Doubles shift = doubles_load(to->shifts + j);
    Doubles sum = doubles_load(to->sums + j);
    Doubles squares = doubles_load(to->squares + j);
    Doubles present_weight = doubles_all(batch->is_plain ? batch->count : 0);

    for (int i = 0; i < batch->count; i++) {
        Doubles difference = doubles_load(rows[i] + j) - shift;
        Doubles weighted = difference;

        if (!batch->is_plain) {
            Longs present = difference <= __builtin_inf();

            difference = (Doubles)((Longs)difference & present);
            weighted = batch->weights[i] * difference;
            present_weight += (Doubles)((Longs)doubles_all(batch->weights[i]) & present);
        }
        sum += weighted;
        squares += weighted * difference;
    }
    doubles_store(to->sums + j, sum);
    doubles_store(to->squares + j, squares);
    if (present_weights != NULL)
        doubles_store(present_weights + j, doubles_load(present_weights + j) + present_weight);
}

/* The same arithmetic for one number, with its value in one lane and its position in the other. */
KERNEL_INLINE void add_number(PartialTally *to, int j, const TallyBatch *batch)
{
    const Pair shift = {to->values.shifts[j], to->positions.shifts[j]};
    Pair sum = {to->values.sums[j], to->positions.sums[j]};
    Pair squares = {to->values.squares[j], to->positions.squares[j]};
    Pair present_weight = {batch->is_plain ? batch->count : 0};

    for (int i = 0; i < batch->count; i++) {
        Pair difference = (Pair){batch->rows[i][j], batch->positions[i][j]} - shift;
        Pair weighted = difference;

        if (!batch->is_plain) {
            PairMask present = difference <= __builtin_inf();
            Pair weight = {batch->weights[i], batch->weights[i]};

            difference = (Pair)((PairMask)difference & present);
            weighted = weight * difference;
            present_weight += (Pair)((PairMask)weight & present);
        }
        sum += weighted;
        squares += weighted * difference;
    }
    to->values.sums[j] = sum[0];
    to->positions.sums[j] = sum[1];
    to->values.squares[j] = squares[0];
    to->positions.squares[j] = squares[1];
    to->weights[j] += present_weight[0];
}

KERNEL_INLINE void add_totals(ClusterTotals *to, const TallyBatch *batch, const double *distances)
{
    ClusterTotals totals = {.rows = batch->count};
    double roots[WALK_BATCH];

    for (int i = 0; i < batch->count; i++)
        roots[i] = sqrt(distances[i]);
    for (int i = 0; i < batch->count; i++) {
        const double weight = batch->is_plain ? 1 : batch->weights[i];

        totals.weight += weight;
        totals.sse += weight * distances[i];
        totals.distance += weight * roots[i];
    }
    totals_merge(to, &totals);
}

KERNEL_INLINE void add_batch(PartialTally *partial, Walk *walk, const double *weights,
                             const double *distances, bool is_plain)
{
    const TallyBatch batch = {walk->rows, walk->positions, weights, walk->count, is_plain};
    const int numbers = walk->view->space->numbers;
    /* The rows to fetch are spread evenly over the steps below. */
    const int share = batch.count / (numbers / DOUBLE_LANES * 2 + numbers % DOUBLE_LANES + 1) + 1;
    Prefetch prefetch = walk->prefetch;
    int j = 0;

    prefetch_rows(&prefetch, share);
    add_totals(&partial->totals, &batch, distances);
    for (; j + DOUBLE_LANES <= numbers; j += DOUBLE_LANES) {
        prefetch_rows(&prefetch, share);
        add_vector(&partial->values, j, batch.rows, &batch, partial->weights);
        prefetch_rows(&prefetch, share);
        add_vector(&partial->positions, j, batch.positions, &batch, NULL);
    }
    for (; j < numbers; j++) {
        prefetch_rows(&prefetch, share);
        add_number(partial, j, &batch);
    }
    walk->prefetch = prefetch;
}

static void add(PartialTally *partial, Walk *walk, const double *weights, const double *distances)
{
    if (walk->view->weights == NULL && !walk->view->has_missing)
        add_batch(partial, walk, weights, distances, true);
    else
        add_batch(partial, walk, weights, distances, false);
}

/* An int, so that its callers can combine it with no branch. */
KERNEL_INLINE int is_whole(double value)
{
    const double size = fabs(value);

    return (size < 0x1p52) & (size == (size + 0x1p52) - 0x1p52);
}

/* Turn the sums into means, and the squares into those about the means. */
KERNEL_INLINE void unshift(const double *restrict shifts, double *restrict sums,
                           double *restrict squares, const double *restrict weights, int numbers)
{
    for (int j = 0; j < numbers; j++) {
        const double total = shifts[j] * weights[j];
        const double offset = sums[j] / weights[j];
        const double about_mean = squares[j] - sums[j] * offset;
        const double exact = (total + sums[j]) / weights[j];
        const double rounded = shifts[j] + offset;

        sums[j] = (is_whole(shifts[j]) & is_whole(weights[j]) & is_whole(total)) ? exact : rounded;
        squares[j] = about_mean > 0 ? about_mean : 0;
    }
}

static void settle(PartialTally *partial, int numbers, Moments *moments)
{
    const ShiftedSums values = partial->values;
    const ShiftedSums positions = partial->positions;
    const double *weights = partial->weights;

    unshift(values.shifts, values.sums, values.squares, weights, numbers);
    unshift(positions.shifts, positions.sums, positions.squares, weights, numbers);
    for (int j = 0; j < numbers; j++) {
        if (weights[j] > 0)
            moments_merge(&moments[j], &(Moments){weights[j], values.sums[j], values.squares[j],
                                                  positions.sums[j], positions.squares[j]});
    }
}

const TallyKernels SIMD_NAME(tally_kernels) = {add, settle};
