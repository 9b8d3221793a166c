/*
 * One pass of the float32 filter or of the screen, k * columns steps a row, and float8 for the
 * ambiguous rows.  An Assigner keeps the rows while the centres change; this keeps the centres
 * while the rows change.
 */
#include "engine/centroids/labeller.h"

#include "engine/centroids/pack.h"

#include <math.h>

/* A small model labels a block while that is still in cache.  A large one repays threads. */
#define CELLS_WORTH_THREADS 16384
#define BLOCKS_PER_THREAD 4
#define MOST_BATCH_VALUES (1 << 21)
/* The threads' scratch takes at most this share of the memory that is free. */
#define SCRATCH_SHARE 0.25

/* The screen repays from so many centres and numbers, unless it must check over this share. */
#define LEAST_SCREENED_CENTRES 128
#define LEAST_SCREENED_NUMBERS 64
#define MOST_CHECKED_SHARE 0.04

typedef struct BlockOutcome {
    int64_t checks; /* the distances that the screen took in float8 */
    bool has_undecided;
} BlockOutcome;

static int batch_rows(const Host *host, const Space *space, int k)
{
    const int64_t columns = space_columns(space);
    int64_t blocks =
        smaller(BLOCKS_PER_THREAD * host->threads, MOST_BATCH_VALUES / BLOCK_ROWS / columns);

    return BLOCK_ROWS * (int)(host->threads > 1 && k * columns >= CELLS_WORTH_THREADS ? blocks : 1);
}

static bool suits_screen(const Space *space, int k)
{
    return codes_apply(space) && k >= LEAST_SCREENED_CENTRES &&
           space->numbers >= LEAST_SCREENED_NUMBERS;
}

/* The bytes that grow with the threads. */
static double scratch_memory(const Host *host, const Space *space, int k)
{
    const int rows = batch_rows(host, space, k);
    const double batch = (space_changes_nothing(space) ? 1.0 : 2.0) * rows * sizeof(double);
    const double blocks = (rows > BLOCK_ROWS ? host->threads : 1.0) * BLOCK_ROWS * sizeof(float);
    const double screen = suits_screen(space, k)
                              ? screen_memory(space, k, host->threads) - screen_memory(space, k, 0)
                              : 0;

    return (batch + blocks) * space_columns(space) + screen;
}

/* Many threads must not fail a call that one could finish. */
static void limit_threads(Host *host, const Space *space, int k)
{
    host_join_threads(host);
    while (host->threads > 1 &&
           !host_has_memory(host, scratch_memory(host, space, k) / SCRATCH_SHARE))
        host->threads--;
}

Labeller labeller_create(Host *host, const Space *space, int k, const double *values)
{
    limit_threads(host, space, k);

    const size_t columns = space_columns(space);
    const int capacity = batch_rows(host, space, k);
    Labeller labeller = {.capacity = capacity,
                         .rows = host_alloc(host, capacity * columns, sizeof(double)),
                         .labels = host_alloc(host, capacity, sizeof(int32_t)),
                         .centres = centres_prepare(host, space, k, values),
                         .blocks = host_alloc_zero(host,
                                                   (capacity > BLOCK_ROWS ? host->threads : 1) *
                                                       columns * BLOCK_ROWS,
                                                   sizeof(float))};

    labeller.positions = space_changes_nothing(space)
                             ? labeller.rows
                             : host_alloc(host, capacity * columns, sizeof(double));

    const PointView stand_in = view_of_centres(host, space, k, values);

    labeller.filter = filter_create(host, &stand_in, k);
    filter_load(host, &labeller.filter, values, labeller.centres);
    host_free(host, stand_in.rows);
    if (suits_screen(space, k))
        labeller.screen = screen_of_centres(host, space, labeller.centres, host->threads);
    labeller.outcomes = host_alloc(host, capacity / BLOCK_ROWS, sizeof(BlockOutcome));
    return labeller;
}

void labeller_free(Host *host, Labeller *labeller)
{
    filter_free(host, &labeller->filter);
    screen_free(host, &labeller->screen);
    host_free_all(host, labeller->positions != labeller->rows ? labeller->positions : NULL,
                  labeller->rows, labeller->labels, labeller->centres, labeller->blocks,
                  labeller->outcomes);
    *labeller = (Labeller){0};
}

static bool any_missing(const double *values, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;

    for (; i + 4 <= count; i += 4) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += values[i + lane];
    }
    for (; i < count; i++)
        sums[0] += values[i];
    return isnan(sums[0] + sums[1] + sums[2] + sums[3]);
}

static void filter_block(const Labeller *labeller, int worker, const double *const *positions,
                         int count, bool has_missing, int32_t *labels)
{
    float *block =
        labeller->blocks + (size_t)worker * space_columns(labeller->filter.space) * BLOCK_ROWS;
    Filter filter = labeller->filter;
    FilterResult result;

    /* The filter is twice as quick on rows with no missing value. */
    filter.has_missing = has_missing;
    SIMD_PICK(pack_kernels)->pack(&filter, positions, count, block, 0, &(Prefetch){0});
    SIMD_PICK(filter_kernels)->label(&filter, block, &result, (Prefetch){0});
    for (int i = 0; i < count; i++)
        labels[i] = result.ambiguous >> i & 1 ? UNDECIDED : result.labels[i];
}

static void label_block(void *job, int64_t task, int worker)
{
    const Labeller *labeller = job;
    const size_t columns = space_columns(labeller->filter.space);
    const size_t first = task * BLOCK_ROWS;
    const int count = (int)smaller(labeller->count - task * BLOCK_ROWS, BLOCK_ROWS);
    double *positions = labeller->positions + first * columns;
    int32_t *labels = labeller->labels + first;
    const double *rows[BLOCK_ROWS] = {0};

    for (int i = 0; i < count; i++)
        rows[i] = labeller->rows + (first + i) * columns;
    if (labeller->positions != labeller->rows)
        space_place(labeller->filter.space, rows, count, positions);
    for (int i = 0; i < count; i++)
        rows[i] = positions + i * columns;

    const bool has_missing = any_missing(positions, count * columns);
    BlockOutcome outcome = {0};

    if (labeller->screen.exact != NULL && !has_missing)
        outcome.checks = screen_label(&labeller->screen, worker, rows, count, labels);
    else
        filter_block(labeller, worker, rows, count, has_missing, labels);
    for (int i = 0; i < count; i++) {
        double squared;

        if (labels[i] == UNDECIDED) {
            const int label = centres_nearest(labeller->centres, rows[i], &squared);

            labels[i] = isfinite(squared) ? label : OUT_OF_REACH;
            outcome.has_undecided = true;
        }
    }
    labeller->outcomes[task] = outcome;
}

void labeller_label(Host *host, Labeller *labeller)
{
    const int64_t blocks = divide_up(labeller->count, BLOCK_ROWS);

    double checks = 0;

    host_run(host, label_block, labeller, blocks,
             labeller->count * filter_nanoseconds(labeller->filter.space, labeller->filter.k));
    host_join_threads(host);

    labeller->may_tie = false;
    for (int64_t block = 0; block < blocks; block++) {
        checks += (double)labeller->outcomes[block].checks;
        labeller->may_tie |= labeller->outcomes[block].has_undecided;
    }

    /* Codes are too coarse for some centres.  The labels are the same either way. */
    if (checks > (MOST_CHECKED_SHARE * labeller->filter.k + 2) * labeller->capacity)
        labeller->screen.exact = NULL;
}
