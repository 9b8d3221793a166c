/*
 * K-means of a few rows on their distance matrix, with no centres.  It is 2.6 to 5 times as quick
 * as the general search on groups of 250 down to 10 rows, and finds a slightly lower SSE.
 *
 * A cluster's SSE is the weighted sum of its pairs' squared distances, over its weight.  So once
 * the matrix is made, in n * n * columns steps, nothing depends on the columns:
 *
 * - a start by k-means++ takes n * n steps;
 * - a pass of Hartigan's method (Clustering Algorithms, 1975), which moves one row at a time
 * wherever that lowers the SSE, takes n * k;
 * - random swaps (Fränti, "Efficiency of random swap clustering", 2018) then move one cluster at a
 *   time elsewhere, and are kept if they lower the SSE.
 */
#include "engine/data/sqdist.h"
#include "engine/kmeans/tiny.h"

#include <assert.h>
#include <math.h>

/* Hartigan's method ends in a few passes.  This only bounds the worst case. */
#define MAX_PASSES 32
/* A move must save this share, so that rounding cannot send a row back and forth. */
#define LEAST_SAVING 1e-9
/* With weights so far apart, taking a heavy row out of a sum leaves mostly rounding error. */
#define UNEVEN_WEIGHTS 1e4

/* Entries past the count are 0, up to the stride. */
typedef struct DistanceMatrix {
    int count;
    int stride;
    bool has_uneven_weights;
    double *distances; /* [row][stride] */
    double weights[TINY_ROWS];
} DistanceMatrix;

typedef struct Partition {
    int k;
    double sse;
    double *distance_sums; /* [cluster][stride]: each row's weighted distances to the members */
    double weights[TINY_CLUSTERS];
    double sses[TINY_CLUSTERS];
    int64_t labels[TINY_ROWS];
} Partition;

KERNEL_INLINE const double *distances_from(const DistanceMatrix *matrix, int row)
{
    return matrix->distances + (size_t)row * matrix->stride;
}

KERNEL_INLINE double *distance_sums_of(const DistanceMatrix *matrix, const Partition *partition,
                                       int64_t cluster)
{
    return partition->distance_sums + cluster * matrix->stride;
}

KERNEL_INLINE void measure_pairs(int numbers, Host *host, const PointView *view,
                                 DistanceMatrix *matrix)
{
    const Space *space = view->space;
    const size_t stride = matrix->stride;
    double *distances = matrix->distances;

    memset(matrix->weights, 0, stride * sizeof(double));
    for (int i = 0; i < matrix->count; i++) {
        const double *a = view->rows[i];

        matrix->weights[i] = view_weight(view, i);
        memset(distances + (i + 1) * stride - 8, 0, 8 * sizeof(double));
        distances[i * stride + i] = 0;
        for (int other = 0; other < i; other++) {
            const double *b = view->rows[other];
            double distance = sqdist(a, b, numbers);

            for (int j = 0; j < space->categories; j++)
                distance += a[numbers + j] != b[numbers + j] ? space->mismatch[j] : 0;
            distances[i * stride + other] = distances[other * stride + i] = distance;
        }
        host_check_at(host, i, view->count * space_columns(space));
    }
}

static bool has_uneven_weights(const DistanceMatrix *matrix)
{
    double least = INFINITY;
    double most = 0;

    for (int i = 0; i < matrix->count; i++) {
        least = matrix->weights[i] < least ? matrix->weights[i] : least;
        most = matrix->weights[i] > most ? matrix->weights[i] : most;
    }
    return most > UNEVEN_WEIGHTS * least;
}

/* A row drawn in proportion to its weighted cost, or -1 if none has any.  It has no branch. */
static int draw_row(const DistanceMatrix *matrix, const double *costs, Random *random)
{
    double running[TINY_ROWS];
    double total = 0;
    int row = 0;

    for (int i = 0; i < matrix->count; i++)
        running[i] = total += matrix->weights[i] * costs[i];
    total *= random_unit(random);
    for (int i = 0; i < matrix->count; i++)
        row += running[i] <= total;
    return row < matrix->count ? row : -1;
}

/* Add a row to a cluster, or with a negative weight take it out. */
KERNEL_INLINE void add_row(const DistanceMatrix *matrix, Partition *partition, int64_t cluster,
                           int row, double weight)
{
    const double *distances = distances_from(matrix, row);
    double *distance_sums = distance_sums_of(matrix, partition, cluster);
    const int count = matrix->count;

    partition->weights[cluster] += weight;
    partition->sses[cluster] +=
        (distance_sums[row] - partition->sses[cluster]) * (weight / partition->weights[cluster]);
    for (int i = 0; i < count; i += DOUBLE_LANES)
        doubles_store(distance_sums + i,
                      doubles_load(distance_sums + i) + weight * doubles_load(distances + i));
}

KERNEL_INLINE void empty_cluster(const DistanceMatrix *matrix, Partition *partition, int cluster)
{
    partition->weights[cluster] = partition->sses[cluster] = 0;
    memset(distance_sums_of(matrix, partition, cluster), 0, matrix->stride * sizeof(double));
}

static void add_all_rows(const DistanceMatrix *matrix, Partition *partition)
{
    for (int cluster = 0; cluster < partition->k; cluster++)
        empty_cluster(matrix, partition, cluster);
    for (int i = 0; i < matrix->count; i++)
        add_row(matrix, partition, partition->labels[i], i, matrix->weights[i]);
}

/* k-means++, with each row given to its nearest seed. */
static void seed(const DistanceMatrix *matrix, int k, Random *random, Partition *partition)
{
    double costs[TINY_ROWS];
    int row = (int)(random_unit(random) * matrix->count);

    memcpy(costs, distances_from(matrix, row), matrix->stride * sizeof(double));
    memset(partition->labels, 0, matrix->stride * sizeof(int64_t));
    for (partition->k = 1; partition->k < k && (row = draw_row(matrix, costs, random)) >= 0;
         partition->k++) {
        for (int i = 0; i < matrix->count; i += DOUBLE_LANES) {
            const Doubles distance = doubles_load(distances_from(matrix, row) + i);
            const Doubles cost = doubles_load(costs + i);

            longs_store(partition->labels + i,
                        longs_select(distance < cost, longs_all(partition->k),
                                     longs_load(partition->labels + i)));
            doubles_store(costs + i, doubles_min(distance, cost));
        }
    }
    add_all_rows(matrix, partition);
}

KERNEL_INLINE bool is_alone(const DistanceMatrix *matrix, const Partition *partition, int row)
{
    const double weight = matrix->weights[row];

    return partition->weights[partition->labels[row]] - weight <= LEAST_SAVING * weight;
}

/* Returns false, and does nothing, if that would leave its cluster empty. */
KERNEL_INLINE bool move_row(const DistanceMatrix *matrix, Partition *partition, int row, int64_t to)
{
    const int64_t from = partition->labels[row];
    const double weight = matrix->weights[row];

    if (is_alone(matrix, partition, row))
        return false;
    add_row(matrix, partition, from, row, -weight);
    add_row(matrix, partition, to, row, weight);
    partition->labels[row] = to;
    return true;
}

/* What moving each of a vector of rows would do to the SSE, per unit of its weight. */
typedef struct MoveCosts {
    Doubles leaving; /* what taking it out of its cluster saves */
    Doubles joining; /* the least that putting it in another costs */
    Longs clusters;  /* that other */
} MoveCosts;

KERNEL_INLINE MoveCosts cost_moves(const DistanceMatrix *matrix, const Partition *partition,
                                   int first)
{
    const Longs labels = longs_load(partition->labels + first);
    const Doubles weights = doubles_load(matrix->weights + first);
    MoveCosts moves = {.joining = doubles_all(INFINITY), .clusters = labels};

    for (int cluster = 0; cluster < partition->k; cluster++) {
        const Longs is_own = labels == cluster;
        const Doubles cost =
            (doubles_load(distance_sums_of(matrix, partition, cluster) + first) -
             partition->sses[cluster]) /
            (partition->weights[cluster] + doubles_select(is_own, -weights, weights));
        const Longs is_cheapest = ~is_own & (cost < moves.joining);

        moves.leaving = doubles_select(is_own, cost, moves.leaving);
        moves.joining = doubles_select(is_cheapest, cost, moves.joining);
        moves.clusters = longs_select(is_cheapest, longs_all(cluster), moves.clusters);
    }
    return moves;
}

/* Take the rows in turn, and move each that gains by it.  Returns whether any did. */
static bool pass_over_rows(const DistanceMatrix *matrix, Partition *partition)
{
    bool moved = false;

    for (int row = 0; row < matrix->count;) {
        const int first = row - row % DOUBLE_LANES;
        const MoveCosts moves = cost_moves(matrix, partition, first);

        /* Each double's mask gives two bits. */
        const uint32_t gains =
            ints_bits((Ints)(moves.joining < moves.leaving * (1 - LEAST_SAVING))) >>
            2 * (row - first);

        if (gains == 0) {
            row = first + DOUBLE_LANES;
            continue;
        }
        row += __builtin_ctz(gains) / 2;
        moved |=
            row < matrix->count && move_row(matrix, partition, row, moves.clusters[row - first]);
        row++;
    }
    return moved;
}

static double total_sse(const Partition *partition)
{
    double sse = 0;

    for (int cluster = 0; cluster < partition->k; cluster++)
        sse += partition->sses[cluster];
    return sse;
}

/* Returns whether the SSE ends below the one to beat. */
static bool run_hartigan(const DistanceMatrix *matrix, Partition *partition, double to_beat)
{
    for (int pass = 0; pass < MAX_PASSES && pass_over_rows(matrix, partition); pass++)
        ;

    /* The SSE may be low through rounding alone, so add it up afresh before believing it. */
    if (matrix->has_uneven_weights && !(total_sse(partition) >= to_beat))
        add_all_rows(matrix, partition);
    partition->sse = total_sse(partition);
    return partition->sse < to_beat;
}

/* Dissolve a random cluster, and start it again around a costly row.  False if that fails. */
static bool swap_cluster(const DistanceMatrix *matrix, Partition *partition, Random *random)
{
    const int cluster = (int)random_below(random, partition->k);
    int64_t others[TINY_ROWS];
    double costs[TINY_ROWS];

    for (int i = 0; i < matrix->count; i += DOUBLE_LANES) {
        const MoveCosts moves = cost_moves(matrix, partition, i);
        const Longs is_inside = longs_load(partition->labels + i) == cluster;

        longs_store(others + i, moves.clusters);
        doubles_store(
            costs + i,
            doubles_select(is_inside, moves.joining,
                           doubles_max(doubles_min(moves.leaving, moves.joining), doubles_all(0))));
    }
    for (int i = 0; i < matrix->count; i++)
        costs[i] = partition->labels[i] != cluster && is_alone(matrix, partition, i) ? 0 : costs[i];

    const int new_centre = draw_row(matrix, costs, random);

    if (new_centre < 0)
        return false;
    empty_cluster(matrix, partition, cluster);
    for (int i = 0; i < matrix->count; i++) {
        const bool joins = i == new_centre || distances_from(matrix, new_centre)[i] < costs[i];

        if (partition->labels[i] == cluster) {
            partition->labels[i] = joins ? cluster : others[i];
            add_row(matrix, partition, partition->labels[i], i, matrix->weights[i]);
        } else if (joins)
            move_row(matrix, partition, i, cluster);
    }
    return partition->weights[cluster] > 0;
}

static void copy_partition(const DistanceMatrix *matrix, Partition *to, const Partition *from)
{
    to->k = from->k;
    memcpy(to->distance_sums, from->distance_sums,
           (size_t)from->k * matrix->stride * sizeof(double));
    memcpy(to->weights, from->weights, from->k * sizeof(double));
    memcpy(to->sses, from->sses, from->k * sizeof(double));
    memcpy(to->labels, from->labels, matrix->stride * sizeof(int64_t));
}

static void take_means(const PointView *view, const int64_t *labels, int k, double *centres)
{
    const Space *space = view->space;
    const size_t width = space_centre_width(space);
    double weights[TINY_CLUSTERS];

    memset(centres, 0, k * width * sizeof(double));
    for (int cluster = 0; cluster < k; cluster++)
        weights[cluster] = 0;
    for (int i = 0; i < view->count; i++)
        weights[labels[i]] += view_weight(view, i);
    for (int i = 0; i < view->count; i++) {
        const double share = view_weight(view, i) / weights[labels[i]];
        const double *restrict position = view->rows[i];
        double *restrict centre = centres + labels[i] * width;

        for (int j = 0; j < space->numbers; j++)
            centre[j] += share * position[j];
        for (int j = 0; j < space->categories; j++)
            centre[space->numbers + space->level_start[j] + (int)position[space->numbers + j]] +=
                share;
    }
}

static int cluster(Host *host, const PointView *view, int k, Tries tries, Random *random,
                   double *scratch, double *centres)
{
    DistanceMatrix matrix;
    Partition partitions[2];
    Partition *best = &partitions[0];
    Partition *trial = &partitions[1];

    assert(view->placed && !view->has_missing && view->count <= TINY_ROWS && k <= TINY_CLUSTERS);
    matrix.count = (int)view->count;
    matrix.stride = tiny_stride(view->count);
    matrix.distances = scratch + (size_t)2 * k * matrix.stride;
    best->distance_sums = scratch;
    trial->distance_sums = scratch + (size_t)k * matrix.stride;
    CALL_UNROLLED(measure_pairs, view->space->numbers, host, view, &matrix);
    matrix.has_uneven_weights = has_uneven_weights(&matrix);
    seed(&matrix, k, random, best);
    run_hartigan(&matrix, best, INFINITY);
    for (int try = 1; try < tries.starts + tries.swaps && best->k > 1; try++) {
        host_check_at(host, try, VALUES_PER_CHECK / 16);
        if (try < tries.starts)
            seed(&matrix, k, random, trial);
        else {
            copy_partition(&matrix, trial, best);
            if (!swap_cluster(&matrix, trial, random))
                continue;
        }
        if (run_hartigan(&matrix, trial, best->sse)) {
            Partition *beaten = best;

            best = trial;
            trial = beaten;
        }
    }
    take_means(view, best->labels, best->k, centres);
    return best->k;
}

const TinyKernels SIMD_NAME(tiny_kernels) = {cluster};
