/*
 * Running float8 sums, at a cost in proportion to the rows that change cluster.
 *
 * Each row belongs to a slice, by its index alone.  A slice has its own sums, changed in row order
 * by one task at a time, and the slices are totalled in order.  So the thread count cannot change a
 * result.  Taking a huge row out of a sum leaves mostly rounding error; then all is summed afresh.
 */
#include "engine/centroids/sums.h"

#include <math.h>
#include <string.h>

/* More slices let more threads work, but each costs a pass over the records to total. */
#define MAX_SLICES 32
#define SLICE_ROWS 2048
/* The slices may always take so many bytes, and otherwise so many for each row. */
#define SLICE_BYTES 2500000
#define SLICE_BYTES_PER_ROW 3

#define TASK_VALUES 1000000
#define LIST_ROWS 2048

/* The sums are suspect once a cluster holds less than this share of what it once did. */
#define LEAST_WEIGHT_LEFT 1e-4
#define LEAST_SQUARES_LEFT 1e-8
/* A feature is absent from a cluster if less than this share of its weight has it. */
#define LEAST_PRESENT 1e-9

static size_t record_size(const Space *space, bool has_missing)
{
    return RECORD_SUMS + space_centre_width(space) + (has_missing ? space->numbers : 0);
}

/* Whole cache lines, so that threads share none. */
static size_t slice_size(const Space *space, bool has_missing, int capacity)
{
    return (capacity * record_size(space, has_missing) + 7) / 8 * 8;
}

static int count_slices(const Space *space, int64_t count, int capacity)
{
    int64_t bytes = larger(SLICE_BYTES, SLICE_BYTES_PER_ROW * count);
    int64_t affordable = bytes / (int64_t)(slice_size(space, false, capacity) * sizeof(double));
    int64_t slices = smaller(smaller(count / SLICE_ROWS, larger(affordable, 2)), MAX_SLICES);

    return slices < 2 ? 1 : (int)(slices - slices % 2);
}

double sums_memory(const Space *space, int64_t count, int capacity)
{
    double slices = count_slices(space, count, capacity) + 1;

    return (slices * (double)slice_size(space, true, capacity) + 2.0 * capacity) * sizeof(double) +
           (double)count * sizeof(uint16_t) + middle_memory(space);
}

Sums sums_create(Host *host, const PointView *view, int capacity)
{
    const Space *space = view->space;
    Sums sums = {.view = view,
                 .capacity = capacity,
                 .record_size = record_size(space, view->has_missing),
                 .origin = view_middle(host, view, NULL),
                 .counted = host_alloc(host, view->count, sizeof(uint16_t)),
                 .slices = count_slices(space, view->count, capacity),
                 .slice_size = slice_size(space, view->has_missing, capacity)};

    sums.records = host_alloc(host, (sums.slices + 1) * sums.slice_size + 2 * (size_t)capacity,
                              sizeof(double));
    sums.slice_records = sums.records + sums.slice_size;
    sums.peaks = sums.slice_records + sums.slices * sums.slice_size;
    return sums;
}

void sums_free(Host *host, Sums *sums)
{
    host_free_all(host, sums->origin, sums->counted, sums->records);
}

typedef struct UpdateJob {
    const Sums *sums;
    Assigner *assigner;
    bool afresh;
    int64_t task_blocks;
    int64_t round;
} UpdateJob;

static void transfer(const UpdateJob *job, int64_t slice, int worker, const int32_t *rows,
                     int64_t first, int64_t end)
{
    const Sums *sums = job->sums;
    Walk walk;

    walk_start(&walk, sums->view, worker, rows, first, end);
    while (walk_next(&walk))
        SIMD_PICK(sums_kernels)
            ->transfer(sums, sums->slice_records + slice * sums->slice_size, &walk,
                       job->assigner->labels);
}

static void transfer_changed(const UpdateJob *job, int64_t slice, int worker, int64_t first_block,
                             int64_t end_block)
{
    uint64_t *changed = job->assigner->changed;
    int32_t rows[LIST_ROWS + BLOCK_ROWS];
    int count = 0;

    for (int64_t block = first_block; block < end_block; block++) {
        while (changed[block] != 0)
            rows[count++] = (int32_t)(block * BLOCK_ROWS + pop_bit(&changed[block]));
        if (count >= LIST_ROWS || (count > 0 && block == end_block - 1)) {
            transfer(job, slice, worker, rows, 0, count);
            count = 0;
        }
    }
}

static void update_slice(void *argument, int64_t slice, int worker)
{
    const UpdateJob *job = argument;
    const Sums *sums = job->sums;
    const int64_t first_block = (job->round * sums->slices + slice) * job->task_blocks;
    const int64_t first = first_block * BLOCK_ROWS;
    const int64_t end = smaller(first + job->task_blocks * BLOCK_ROWS, sums->view->count);
    const int64_t end_block = divide_up(end, BLOCK_ROWS);

    if (job->afresh && job->round == 0)
        memset(sums->slice_records + slice * sums->slice_size, 0,
               sums->slice_size * sizeof(double));
    if (first >= end)
        return;
    if (job->afresh) {
        memset(job->assigner->changed + first_block, 0,
               (end_block - first_block) * sizeof(uint64_t));
        memset(sums->counted + first, 0xff, (end - first) * sizeof(uint16_t));
        transfer(job, slice, worker, NULL, first, end);
    } else
        transfer_changed(job, slice, worker, first_block, end_block);
}

static void total_slices(Host *host, Sums *sums)
{
    const size_t size = sums->k * sums->record_size;
    double *restrict records = sums->records;

    memcpy(records, sums->slice_records, size * sizeof(double));
    for (int slice = 1; slice < sums->slices; slice++) {
        const double *restrict more = sums->slice_records + slice * sums->slice_size;

        for (size_t i = 0; i < size; i++)
            records[i] += more[i];
        host_check(host);
    }
}

/* In rounds, each of which gives every slice one task that is short enough for a cancel. */
static void run_update(Host *host, Sums *sums, Assigner *assigner, int64_t moved, bool afresh)
{
    const int columns = space_columns(sums->view->space);
    const int64_t slice_blocks = divide_up(sums->view->count, (int64_t)BLOCK_ROWS * sums->slices);
    const int64_t most_blocks = larger(TASK_VALUES / (columns + 8) / BLOCK_ROWS, 1);
    const int64_t rounds = divide_up(slice_blocks, most_blocks);
    UpdateJob job = {sums, assigner, afresh, divide_up(slice_blocks, rounds), 0};
    double nanoseconds = (double)moved * (8 + 0.6 * columns) + (double)sums->view->count / 64;

    if (afresh)
        memset(sums->peaks, 0, 2 * (size_t)sums->capacity * sizeof(double));
    for (; job.round < rounds; job.round++)
        host_run(host, update_slice, &job, sums->slices, nanoseconds / (double)rounds);
    sums->k = assigner->k;
    total_slices(host, sums);
}

/* Whether a cluster has shrunk so far from its peak that rounding matters.  Updates the peaks. */
static bool has_lost_precision(Sums *sums)
{
    bool has_lost = false;

    for (int cluster = 0; cluster < sums->k; cluster++) {
        const double *record = sums_record(sums, cluster);
        double *peaks = sums->peaks + 2 * (size_t)cluster;

        peaks[0] = peaks[0] > record[RECORD_WEIGHT] ? peaks[0] : record[RECORD_WEIGHT];
        peaks[1] = peaks[1] > record[RECORD_SQUARES] ? peaks[1] : record[RECORD_SQUARES];
        has_lost |=
            record[RECORD_ROWS] > 0 && (record[RECORD_WEIGHT] < LEAST_WEIGHT_LEFT * peaks[0] ||
                                        record[RECORD_SQUARES] < LEAST_SQUARES_LEFT * peaks[1]);
    }
    return has_lost;
}

void sums_update(Host *host, Sums *sums, Assigner *assigner)
{
    const int64_t count = sums->view->count;
    const int64_t moved = assigner->changes;

    assigner->changes = 0;

    /* A move takes a row out and puts it in, so most of the rows are quicker summed afresh. */
    if (sums->k > 0 && moved <= count / 2) {
        run_update(host, sums, assigner, moved, false);
        if (!has_lost_precision(sums))
            return;
    }
    run_update(host, sums, assigner, count, true);
    has_lost_precision(sums);
}

/* Returns whether any row has the number. */
static bool mean_of(const Sums *sums, const double *record, int number, double *mean)
{
    const double *lacking = record + RECORD_SUMS + space_centre_width(sums->view->space);
    double weight = record[RECORD_WEIGHT] - (sums->view->has_missing ? lacking[number] : 0);

    if (weight <= LEAST_PRESENT * record[RECORD_WEIGHT])
        return false;
    *mean = sums->origin[number] + record[RECORD_SUMS + number] / weight;
    return true;
}

static bool has_direction(const Sums *sums, const double *record)
{
    double squares = 0;
    double mean;

    for (int j = 0; j < sums->view->space->numbers && squares <= SHORTEST_SQUARED_MEAN; j++)
        squares += mean_of(sums, record, j, &mean) ? mean * mean : 0;
    return squares > SHORTEST_SQUARED_MEAN;
}

void sums_move_centre(const Sums *sums, int cluster, double *centre)
{
    const Space *space = sums->view->space;
    const double *record = sums_record(sums, cluster);
    const bool cosine = space->metric == METRIC_COSINE;

    if (record[RECORD_ROWS] == 0 || (cosine && !has_direction(sums, record)))
        return;
    for (int j = 0; j < space->numbers; j++) {
        if (!mean_of(sums, record, j, &centre[j]) && cosine)
            centre[j] = 0;
    }
    centre_normalise(space, centre);
    centre_set_shares(space, centre, record + RECORD_SUMS + space->numbers,
                      LEAST_PRESENT * record[RECORD_WEIGHT]);
}

/* One entry of the records, over all clusters. */
static double grand_total(const Sums *sums, size_t entry)
{
    double total = 0;

    for (int cluster = 0; cluster < sums->k; cluster++)
        total += sums_record(sums, cluster)[entry];
    return total;
}

/* What a category adds to the rows' squared distances from their mean. */
static double category_squares(const Sums *sums, int category)
{
    const Space *space = sums->view->space;
    double weight = 0;
    double squares = 0;

    for (int level = space->level_start[category]; level < space->level_start[category + 1];
         level++) {
        double level_weight = grand_total(sums, RECORD_SUMS + space->numbers + level);

        weight += level_weight;
        squares += level_weight * level_weight;
    }
    return weight > 0 ? space->mismatch[category] / 2 * (weight - squares / weight) : 0;
}

double sums_variance(const Sums *sums)
{
    const Space *space = sums->view->space;
    const size_t lacking = RECORD_SUMS + space_centre_width(space);
    const double weight = grand_total(sums, RECORD_WEIGHT);
    double squares = grand_total(sums, RECORD_SQUARES);

    for (int j = 0; j < space->numbers; j++) {
        double sum = grand_total(sums, RECORD_SUMS + j);
        double present = weight - (sums->view->has_missing ? grand_total(sums, lacking + j) : 0);

        squares -= present > LEAST_PRESENT * weight ? sum / present * sum : 0;
    }
    for (int j = 0; j < space->categories; j++)
        squares += category_squares(sums, j);
    return fmax(squares, 0) / weight;
}
