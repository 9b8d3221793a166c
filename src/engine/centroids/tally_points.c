/*
 * Tallying labelled points, in one pass of n * columns steps.
 *
 * The points are sorted by label, and each cluster's are cut into pieces.  A round sums some pieces
 * on the threads, and then joins them in order.
 *
 * The sums are of x - shift, where the shift is the value of one of the cluster's heavier rows
 * (Chan, Golub and LeVeque, "Algorithms for computing the sample variance", 1983).  So equal values
 * have exactly that mean, whole numbers stay whole until the one division, and a large offset costs
 * no precision.
 */
#include "engine/centroids/tally_kernels.h"
#include "engine/runtime/counting_sort.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* A piece is one task, so it must be short enough for a cancel. */
#define PIECE_ROWS 4096
#define PIECE_VALUES 500000
#define PIECES_PER_THREAD 8
#define SORT_SLICE_ROWS 65536

/* The rows of one cluster that lie together in the order. */
typedef struct Piece {
    int cluster;
    int32_t first;
    int32_t end;
    bool is_whole; /* it has all of the cluster's rows, so its task can add it to the tally */
    PartialTally partial;
} Piece;

typedef struct TallyJob {
    const PointView *view;
    const Centres *centres;
    const int32_t *labels;
    int k;
    int64_t slices;
    int32_t *order;   /* the points, by label */
    int32_t *cursors; /* [slices][k]: where each slice's next row of each cluster goes */
    Piece *pieces;
    Tally *tally;
} TallyJob;

/* Slices are long when k is large, so that their cursors stay small beside the order. */
static int64_t slice_rows(int k)
{
    return larger(SORT_SLICE_ROWS, 32 * (int64_t)k);
}

/* Whole cache lines, so that threads share none. */
static int64_t cursor_stride(int k)
{
    return divide_up(k, 16) * 16;
}

static void count_slice(void *argument, int64_t slice, int worker)
{
    const TallyJob *job = argument;
    const int64_t end = smaller((slice + 1) * slice_rows(job->k), job->view->count);
    int32_t *counts = job->cursors + slice * cursor_stride(job->k);

    memset(counts, 0, job->k * sizeof(int32_t));
    for (int64_t i = slice * slice_rows(job->k); i < end; i++)
        counts[job->labels[i]]++;
}

static void scatter_slice(void *argument, int64_t slice, int worker)
{
    const TallyJob *job = argument;
    const int64_t end = smaller((slice + 1) * slice_rows(job->k), job->view->count);
    int32_t *cursors = job->cursors + slice * cursor_stride(job->k);
    const int32_t *labels = job->labels;
    int32_t *order = job->order;

    for (int64_t first = slice * slice_rows(job->k); first < end; first += DEALT_AT_ONCE) {
        const int count = (int)smaller(DEALT_AT_ONCE, end - first);
        int32_t taken[DEALT_AT_ONCE];

        for (int i = 0; i < count; i++)
            taken[i] = cursors[labels[first + i]]++;
        for (int i = 0; i < count; i++)
            order[taken[i]] = (int32_t)(first + i);
    }
}

/* A counting sort, with a task for each slice of rows.  Returns where each cluster ends. */
static const int32_t *sort_by_label(Host *host, TallyJob *job)
{
    const int64_t stride = cursor_stride(job->k);
    int32_t next = 0;

    host_run(host, count_slice, job, job->slices, (double)job->view->count);
    for (int cluster = 0; cluster < job->k; cluster++) {
        for (int64_t slice = 0; slice < job->slices; slice++) {
            int32_t count = job->cursors[slice * stride + cluster];

            job->cursors[slice * stride + cluster] = next;
            next += count;
        }
    }
    host_run(host, scatter_slice, job, job->slices, (double)job->view->count);
    return job->cursors + (job->slices - 1) * stride;
}

static int64_t partial_doubles(const Space *space)
{
    return divide_up(7 * (int64_t)space->numbers + space_levels(space), 8) * 8;
}

static PartialTally partial_in(double *scratch, size_t numbers)
{
    return (PartialTally){
        .weights = scratch,
        .values = {scratch + numbers, scratch + 2 * numbers, scratch + 3 * numbers},
        .positions = {scratch + 4 * numbers, scratch + 5 * numbers, scratch + 6 * numbers},
        .level_weights = scratch + 7 * numbers};
}

/* Change a number's shift, and its sums to match. */
static void move_shift(ShiftedSums *shifted, int j, double weight, double shift)
{
    double step = shifted->shifts[j] - shift;

    shifted->squares[j] += step * (2 * shifted->sums[j] + weight * step);
    shifted->sums[j] += weight * step;
    shifted->shifts[j] = shift;
}

static void move_shifts(PartialTally *partial, int j, double value, double position)
{
    move_shift(&partial->values, j, partial->weights[j], value);
    move_shift(&partial->positions, j, partial->weights[j], position);
}

/* Shift a number to the batch's heaviest row that has it, if that outweighs all before. */
static void choose_shift(PartialTally *partial, int j, const Walk *walk, const double *weights)
{
    double to_beat = partial->weights[j];
    int chosen = -1;

    for (int i = 0; i < walk->count; i++) {
        if (weights[i] > to_beat && !isnan(walk->rows[i][j])) {
            to_beat = weights[i];
            chosen = i;
        }
    }
    if (chosen >= 0)
        move_shifts(partial, j, walk->rows[chosen][j], walk->positions[chosen][j]);
}

/* A number's first value becomes its shift, until a row outweighs all before it. */
static void choose_shifts(PartialTally *partial, int numbers, const Walk *walk,
                          const double *weights, int heaviest)
{
    for (int j = 0; j < numbers; j++) {
        if (partial->weights[j] == 0 && !isnan(walk->rows[heaviest][j])) {
            partial->values.shifts[j] = walk->rows[heaviest][j];
            partial->positions.shifts[j] = walk->positions[heaviest][j];
        } else if (partial->weights[j] < weights[heaviest])
            choose_shift(partial, j, walk, weights);
    }
}

static void add_levels(double *level_weights, const Space *space, const Walk *walk,
                       const double *weights)
{
    for (int i = 0; i < walk->count && space->categories > 0; i++) {
        const double *codes = walk->rows[i] + space->numbers;

        for (int j = 0; j < space->categories; j++) {
            if (!isnan(codes[j]))
                level_weights[space->level_start[j] + (int)codes[j]] += weights[i];
        }
    }
}

static void add_batch(const TallyJob *job, int cluster, Walk *walk, PartialTally *partial)
{
    const PointView *view = job->view;
    int32_t labels[WALK_BATCH];
    double weights[WALK_BATCH];
    double distances[WALK_BATCH];
    int heaviest = 0;

    for (int i = 0; i < WALK_BATCH; i++) {
        labels[i] = cluster;
        weights[i] = 1;
    }
    for (int i = 0; i < walk->count && view->weights != NULL; i++) {
        weights[i] = view->weights[walk_index(walk, i)];
        heaviest = weights[i] > weights[heaviest] ? i : heaviest;
    }
    prefetch_rows(&walk->prefetch, walk->count / 8);
    centres_own_distances(job->centres, walk->positions, labels, walk->count, distances);
    choose_shifts(partial, view->space->numbers, walk, weights, heaviest);
    SIMD_PICK(tally_kernels)->add(partial, walk, weights, distances);
    add_levels(partial->level_weights, view->space, walk, weights);
}

/* Add other to the partial.  The lighter of the two takes the other's shift. */
static void join_partials(const Space *space, PartialTally *partial, PartialTally *other)
{
    totals_merge(&partial->totals, &other->totals);
    for (int j = 0; j < space->numbers; j++) {
        const PartialTally *heavier = partial->weights[j] >= other->weights[j] ? partial : other;

        move_shifts(heavier == partial ? other : partial, j, heavier->values.shifts[j],
                    heavier->positions.shifts[j]);
        partial->weights[j] += other->weights[j];
        partial->values.sums[j] += other->values.sums[j];
        partial->values.squares[j] += other->values.squares[j];
        partial->positions.sums[j] += other->positions.sums[j];
        partial->positions.squares[j] += other->positions.squares[j];
    }
    for (int level = 0; level < space_levels(space); level++)
        partial->level_weights[level] += other->level_weights[level];
}

static void add_cluster(const Space *space, PartialTally *partial, Tally *tally, int cluster)
{
    const size_t levels = space_levels(space);

    totals_merge(&tally->totals[cluster], &partial->totals);
    SIMD_PICK(tally_kernels)
        ->settle(partial, space->numbers, tally->moments + (size_t)cluster * space->numbers);
    for (size_t level = 0; level < levels; level++)
        tally->level_weights[cluster * levels + level] += partial->level_weights[level];
}

static void sum_piece(void *argument, int64_t task, int worker)
{
    const TallyJob *job = argument;
    Piece *piece = &job->pieces[task];
    PartialTally partial = piece->partial;
    Walk walk;

    partial.totals = (ClusterTotals){0};
    memset(partial.weights, 0, partial_doubles(job->view->space) * sizeof(double));
    walk_start(&walk, job->view, worker, job->order, piece->first, piece->end);
    while (walk_next(&walk))
        add_batch(job, piece->cluster, &walk, &partial);
    piece->partial.totals = partial.totals;
    if (piece->is_whole)
        add_cluster(job->view->space, &partial, job->tally, piece->cluster);
}

static int32_t piece_rows(const Space *space)
{
    return (int32_t)larger(WALK_BATCH,
                           smaller(PIECE_ROWS, PIECE_VALUES / larger(space_columns(space), 1)));
}

/* The pieces summed at once.  One more holds the cluster that they are being joined into. */
static int64_t round_pieces(const Host *host, const Space *space, int64_t count, int k)
{
    return smaller(k + count / piece_rows(space), (int64_t)PIECES_PER_THREAD * host->threads);
}

/* Join the round's pieces in order, and add each cluster that ends among them to the tally. */
static void join_round(const TallyJob *job, int64_t count, Piece *current, const int32_t *ends)
{
    for (Piece *piece = job->pieces; piece < job->pieces + count; piece++) {
        if (piece->is_whole)
            continue;
        if (piece->cluster == current->cluster) {
            join_partials(job->view->space, &current->partial, &piece->partial);
            current->end = piece->end;
        } else {
            Piece spare = *current;

            *current = *piece;
            *piece = spare;
        }
        if (current->end == ends[current->cluster])
            add_cluster(job->view->space, &current->partial, job->tally, current->cluster);
    }
}

static void sum_clusters(Host *host, TallyJob *job, int64_t per_round)
{
    const Space *space = job->view->space;
    const int32_t *ends = sort_by_label(host, job);
    const int32_t most_rows = piece_rows(space);
    int cluster = 0;

    for (int32_t next = 0; next < job->view->count;) {
        int32_t first = next;
        int64_t count = 0;

        for (; count < per_round && next < job->view->count; count++) {
            Piece *piece = &job->pieces[count];

            while (ends[cluster] == next)
                cluster++;
            piece->cluster = cluster;
            piece->first = next;
            piece->end = next += (int32_t)smaller(most_rows, ends[cluster] - next);
            piece->is_whole =
                piece->first == (cluster > 0 ? ends[cluster - 1] : 0) && next == ends[cluster];
        }
        host_run(host, sum_piece, job, count,
                 (next - first + 4.0 * (double)count) * (6.0 + space_columns(space)));
        join_round(job, count, &job->pieces[per_round], ends);
    }
}

/* One allocation holds the sums, then the cursors, the pieces and the order. */
static size_t scratch_bytes(const Space *space, int64_t count, int k, int64_t per_round)
{
    int64_t slices = divide_up(count, slice_rows(k));

    return (per_round + 1) * (partial_doubles(space) * sizeof(double) + sizeof(Piece)) +
           (slices * cursor_stride(k) + count) * sizeof(int32_t);
}

void tally_add(Host *host, Tally *tally, const PointView *view, const Centres *centres,
               const int32_t *labels)
{
    const Space *space = view->space;
    const int k = tally->k;

    assert(centres->k == k);
    if (view->count == 0)
        return;

    const int64_t per_round = round_pieces(host, space, view->count, k);
    double *scratch = host_alloc(host, scratch_bytes(space, view->count, k, per_round), 1);
    TallyJob job = {
        view, centres, labels, k, .slices = divide_up(view->count, slice_rows(k)), .tally = tally};

    job.cursors = (int32_t *)(scratch + (per_round + 1) * partial_doubles(space));
    job.pieces = (Piece *)(job.cursors + job.slices * cursor_stride(k));
    job.order = (int32_t *)(job.pieces + per_round + 1);
    for (int64_t i = 0; i <= per_round; i++)
        job.pieces[i] = (Piece){
            -1, .partial = partial_in(scratch + i * partial_doubles(space), space->numbers)};
    sum_clusters(host, &job, per_round);
    host_free(host, scratch);
}

Tally tally_points(Host *host, const Points *points, int k, const double *centres,
                   const int32_t *labels)
{
    PointView view = view_of_points(host, points);
    Centres *prepared = centres_prepare(host, points->space, k, centres);
    Tally tally = tally_create(host, points->space, k);

    tally_add(host, &tally, &view, prepared, labels);
    centres_free(host, prepared);
    view_free(host, &view);
    return tally;
}

double tally_memory(const Host *host, const Space *space, int64_t count, int k)
{
    return (double)tally_bytes(space, k) +
           (double)scratch_bytes(space, count, k, round_pieces(host, space, count, k));
}
