/*
 * One pass of the float32 filter, k * columns steps a row, and float8 for the ambiguous rows.  An
 * Assigner keeps the rows while the centres change; this keeps the centres while the rows change.
 */
#include "engine/centroids/labeller.h"

#include "engine/centroids/pack.h"

#include <math.h>

/* A small model labels a block while that is still in cache.  A large one repays threads. */
#define CELLS_WORTH_THREADS 16384
#define BLOCKS_PER_THREAD 4
#define MOST_BATCH_VALUES (1 << 21)

static int batch_rows(const Host *host, const Space *space, int k)
{
    const int64_t columns = space_columns(space);
    int64_t blocks =
        smaller(BLOCKS_PER_THREAD * host->threads, MOST_BATCH_VALUES / BLOCK_ROWS / columns);

    return BLOCK_ROWS * (int)(host->threads > 1 && k * columns >= CELLS_WORTH_THREADS ? blocks : 1);
}

Labeller labeller_create(Host *host, const Space *space, int k, const double *values)
{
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

    /* No row has come yet, so the centres must say where the rows will lie. */
    const PointView stand_in = {space, k, host_alloc(host, k, sizeof(double *)),
                                .has_missing = true, .placed = true};

    for (int i = 0; i < k; i++)
        stand_in.rows[i] = values + (size_t)i * space_centre_width(space);
    labeller.filter = filter_create(host, &stand_in, k);
    filter_load(host, &labeller.filter, values, labeller.centres);
    host_free(host, stand_in.rows);
    return labeller;
}

void labeller_free(Host *host, Labeller *labeller)
{
    filter_free(host, &labeller->filter);
    host_free_all(host, labeller->positions != labeller->rows ? labeller->positions : NULL,
                  labeller->rows, labeller->labels, labeller->centres, labeller->blocks);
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

static void label_block(void *job, int64_t task, int worker)
{
    const Labeller *labeller = job;
    const size_t columns = space_columns(labeller->filter.space);
    const size_t first = task * BLOCK_ROWS;
    const int count = (int)smaller(labeller->count - task * BLOCK_ROWS, BLOCK_ROWS);
    double *positions = labeller->positions + first * columns;
    float *block = labeller->blocks + worker * columns * BLOCK_ROWS;
    const double *rows[BLOCK_ROWS] = {0};
    FilterResult result;

    for (int i = 0; i < count; i++)
        rows[i] = labeller->rows + (first + i) * columns;
    if (labeller->positions != labeller->rows)
        space_place(labeller->filter.space, rows, count, positions);
    for (int i = 0; i < count; i++)
        rows[i] = positions + i * columns;

    /* The filter is twice as quick on rows with no missing value. */
    Filter filter = labeller->filter;

    filter.has_missing = any_missing(positions, count * columns);
    SIMD_PICK(pack_kernels)->pack(&filter, rows, count, block, 0, &(Prefetch){0});
    SIMD_PICK(filter_kernels)->label(&filter, block, &result, (Prefetch){0});
    for (int i = 0; i < count; i++) {
        double squared = 0;
        int label = result.ambiguous >> i & 1
                        ? centres_nearest(labeller->centres, rows[i], &squared)
                        : result.labels[i];

        labeller->labels[first + i] = isfinite(squared) ? label : OUT_OF_REACH;
    }
}

void labeller_label(Host *host, Labeller *labeller)
{
    host_run(host, label_block, labeller, divide_up(labeller->count, BLOCK_ROWS),
             labeller->count * filter_nanoseconds(labeller->filter.space, labeller->filter.k));
    host_join_threads(host);
}
