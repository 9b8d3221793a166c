/* One pass of the float32 filter, k * columns steps a row, with float8 for the rows in doubt. */
#include "engine/centroids/labeller.h"

#include "engine/centroids/copy.h"

#include <math.h>

#define NANOSECONDS_PER_CELL 0.05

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

static Filter filter_around(Host *host, const PointView *middle, const double *values,
                            const Centres *centres)
{
    Filter filter = filter_create(host, middle, (int)middle->count);

    filter_load(host, &filter, (int)middle->count, values, centres);
    return filter;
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
    PointView middle = {space, k, host_alloc(host, k, sizeof(double *)), .placed = true};

    for (int i = 0; i < k; i++)
        middle.rows[i] = values + (size_t)i * space_centre_width(space);
    labeller.whole = filter_around(host, &middle, values, labeller.centres);
    middle.has_missing = true;
    labeller.with_missing = filter_around(host, &middle, values, labeller.centres);
    host_free(host, middle.rows);
    return labeller;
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
    const size_t columns = space_columns(labeller->whole.space);
    const size_t first = task * BLOCK_ROWS;
    const int count = (int)smaller(labeller->count - task * BLOCK_ROWS, BLOCK_ROWS);
    double *positions = labeller->positions + first * columns;
    float *block = labeller->blocks + worker * columns * BLOCK_ROWS;
    const double *rows[BLOCK_ROWS] = {0};
    Verdict verdict;

    for (int i = 0; i < count; i++)
        rows[i] = labeller->rows + (first + i) * columns;
    if (labeller->positions != labeller->rows)
        space_place(labeller->whole.space, rows, count, positions);
    for (int i = 0; i < count; i++)
        rows[i] = positions + i * columns;

    const Filter *filter =
        any_missing(positions, count * columns) ? &labeller->with_missing : &labeller->whole;

    SIMD_PICK(copy_kernels)->pack(filter, rows, count, block, 0, &(Prefetch){0});
    SIMD_PICK(filter_kernels)->judge(filter, block, &verdict, (Prefetch){0});
    for (int i = 0; i < count; i++) {
        double squared = 0;
        int label = verdict.doubts >> i & 1 ? centres_nearest(labeller->centres, rows[i], &squared)
                                            : verdict.labels[i];

        labeller->labels[first + i] = isfinite(squared) ? label : OUT_OF_REACH;
    }
}

void labeller_label(Host *host, Labeller *labeller)
{
    const double cells = (double)labeller->whole.k * space_columns(labeller->whole.space);

    host_run(host, label_block, labeller, divide_up(labeller->count, BLOCK_ROWS),
             labeller->count * cells * NANOSECONDS_PER_CELL);
    host_join_threads(host);
}
