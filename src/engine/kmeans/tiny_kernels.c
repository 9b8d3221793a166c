/*
 * K-means on the table of distances between rows, with no centres.
 *
 * A cluster's SSE is the weighted sum of its pairs' squared distances over its weight.  So once the
 * table is made, in n * n * columns steps, a start by k-means++ takes n * n steps and a pass of
 * single moves (Hartigan, 1975) n * k, whatever the columns.  Random swaps (Fränti, 2018) then move
 * one cluster at a time elsewhere.
 */
#include "engine/data/sqdist.h"
#include "engine/kmeans/tiny.h"

#include <math.h>

#define MAX_PASSES 32
/* A move must save this share, so that rounding cannot send a row back and forth. */
#define LEAST_SAVING 1e-9
/* With weights so far apart, a row that leaves a cluster takes the others' digits along. */
#define LOPSIDED 1e4

/* Entries past the count are 0, up to the stride. */
typedef struct Table {
    int count;
    int stride;
    bool is_lopsided;
    double *distances; /* [row][stride] */
    double weights[TINY_ROWS];
} Table;

typedef struct Partition {
    int k;
    double sse;
    double *reaches; /* [cluster][stride]: each row's weighted distances to the members */
    double weights[TINY_CLUSTERS];
    double sses[TINY_CLUSTERS];
    int64_t labels[TINY_ROWS];
} Partition;

KERNEL_INLINE const double *distances_from(const Table *table, int row)
{
    return table->distances + (size_t)row * table->stride;
}

KERNEL_INLINE double *reaches_of(const Table *table, const Partition *partition, int64_t cluster)
{
    return partition->reaches + cluster * table->stride;
}

KERNEL_INLINE void measure_pairs(int numbers, Host *host, const PointView *view, Table *table)
{
    const Space *space = view->space;
    const size_t stride = table->stride;
    double *distances = table->distances;

    memset(table->weights, 0, stride * sizeof(double));
    for (int i = 0; i < table->count; i++) {
        const double *a = view->rows[i];

        table->weights[i] = view_weight(view, i);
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

static bool is_lopsided(const Table *table)
{
    double least = INFINITY;
    double most = 0;

    for (int i = 0; i < table->count; i++) {
        least = table->weights[i] < least ? table->weights[i] : least;
        most = table->weights[i] > most ? table->weights[i] : most;
    }
    return most > LOPSIDED * least;
}

/* A row drawn in proportion to its weighted cost, or -1 if none has any. */
static int draw_row(const Table *table, const double *costs, Random *random)
{
    double running[TINY_ROWS];
    double total = 0;
    int row = 0;

    for (int i = 0; i < table->count; i++)
        running[i] = total += table->weights[i] * costs[i];

    const double target = total * random_unit(random);

    for (int i = 0; i < table->count; i++)
        row += running[i] <= target;
    return row < table->count ? row : -1;
}

/* Add a row to a cluster, or with a negative weight take it out. */
KERNEL_INLINE void add_row(const Table *table, Partition *partition, int64_t cluster, int row,
                           double weight)
{
    const double *distances = distances_from(table, row);
    double *reaches = reaches_of(table, partition, cluster);
    const int count = table->count;

    partition->weights[cluster] += weight;
    partition->sses[cluster] +=
        (reaches[row] - partition->sses[cluster]) * (weight / partition->weights[cluster]);
    for (int i = 0; i < count; i += DOUBLE_LANES)
        doubles_store(reaches + i,
                      doubles_load(reaches + i) + weight * doubles_load(distances + i));
}

KERNEL_INLINE void empty_cluster(const Table *table, Partition *partition, int cluster)
{
    partition->weights[cluster] = partition->sses[cluster] = 0;
    memset(reaches_of(table, partition, cluster), 0, table->stride * sizeof(double));
}

static void add_all_rows(const Table *table, Partition *partition)
{
    for (int cluster = 0; cluster < partition->k; cluster++)
        empty_cluster(table, partition, cluster);
    for (int i = 0; i < table->count; i++)
        add_row(table, partition, partition->labels[i], i, table->weights[i]);
}

static void seed(const Table *table, int k, Random *random, Partition *partition)
{
    double costs[TINY_ROWS];
    int row = (int)(random_unit(random) * table->count);

    memcpy(costs, distances_from(table, row), table->stride * sizeof(double));
    memset(partition->labels, 0, table->stride * sizeof(int64_t));
    for (partition->k = 1; partition->k < k && (row = draw_row(table, costs, random)) >= 0;
         partition->k++) {
        for (int i = 0; i < table->count; i += DOUBLE_LANES) {
            const Doubles distance = doubles_load(distances_from(table, row) + i);
            const Doubles cost = doubles_load(costs + i);

            longs_store(partition->labels + i,
                        longs_select(distance < cost, longs_all(partition->k),
                                     longs_load(partition->labels + i)));
            doubles_store(costs + i, doubles_min(distance, cost));
        }
    }
    add_all_rows(table, partition);
}

KERNEL_INLINE bool is_alone(const Table *table, const Partition *partition, int row)
{
    const double weight = table->weights[row];

    return partition->weights[partition->labels[row]] - weight <= LEAST_SAVING * weight;
}

/* Returns false, and does nothing, if that would leave its cluster empty. */
KERNEL_INLINE bool move_row(const Table *table, Partition *partition, int row, int64_t to)
{
    const int64_t from = partition->labels[row];
    const double weight = table->weights[row];

    if (is_alone(table, partition, row))
        return false;
    add_row(table, partition, from, row, -weight);
    add_row(table, partition, to, row, weight);
    partition->labels[row] = to;
    return true;
}

/* For a vector of rows, per unit of weight. */
typedef struct Prices {
    Doubles leaving; /* what taking it out of its cluster saves */
    Doubles joining; /* the least that putting it in another costs */
    Longs clusters;  /* that other */
} Prices;

KERNEL_INLINE Prices price_moves(const Table *table, const Partition *partition, int first)
{
    const Longs labels = longs_load(partition->labels + first);
    const Doubles weights = doubles_load(table->weights + first);
    Prices prices = {.joining = doubles_all(INFINITY), .clusters = labels};

    for (int cluster = 0; cluster < partition->k; cluster++) {
        const Longs is_own = labels == cluster;
        const Doubles price =
            (doubles_load(reaches_of(table, partition, cluster) + first) -
             partition->sses[cluster]) /
            (partition->weights[cluster] + doubles_select(is_own, -weights, weights));
        const Longs is_cheapest = ~is_own & (price < prices.joining);

        prices.leaving = doubles_select(is_own, price, prices.leaving);
        prices.joining = doubles_select(is_cheapest, price, prices.joining);
        prices.clusters = longs_select(is_cheapest, longs_all(cluster), prices.clusters);
    }
    return prices;
}

/* Take the rows in turn, and move each that gains by it.  Returns whether any did. */
static bool pass_over_rows(const Table *table, Partition *partition)
{
    bool moved = false;

    for (int row = 0; row < table->count;) {
        const int first = row - row % DOUBLE_LANES;
        const Prices prices = price_moves(table, partition, first);

        /* Each double's mask gives two bits. */
        const uint32_t gains =
            ints_bits((Ints)(prices.joining < prices.leaving * (1 - LEAST_SAVING))) >>
            2 * (row - first);

        if (gains == 0) {
            row = first + DOUBLE_LANES;
            continue;
        }
        row += __builtin_ctz(gains) / 2;
        moved |=
            row < table->count && move_row(table, partition, row, prices.clusters[row - first]);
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
static bool settle(const Table *table, Partition *partition, double to_beat)
{
    for (int pass = 0; pass < MAX_PASSES && pass_over_rows(table, partition); pass++)
        ;

    /* It may only seem to win. */
    if (table->is_lopsided && !(total_sse(partition) >= to_beat))
        add_all_rows(table, partition);
    partition->sse = total_sse(partition);
    return partition->sse < to_beat;
}

/* Share out a random cluster's rows, and start it again around a costly row.  It may fail. */
static bool swap_cluster(const Table *table, Partition *partition, Random *random)
{
    const int cluster = (int)random_below(random, partition->k);
    int64_t others[TINY_ROWS];
    double costs[TINY_ROWS];

    for (int i = 0; i < table->count; i += DOUBLE_LANES) {
        const Prices prices = price_moves(table, partition, i);
        const Longs is_inside = longs_load(partition->labels + i) == cluster;

        longs_store(others + i, prices.clusters);
        doubles_store(costs + i,
                      doubles_select(is_inside, prices.joining,
                                     doubles_max(doubles_min(prices.leaving, prices.joining),
                                                 doubles_all(0))));
    }
    for (int i = 0; i < table->count; i++)
        costs[i] = partition->labels[i] != cluster && is_alone(table, partition, i) ? 0 : costs[i];

    const int heart = draw_row(table, costs, random);

    if (heart < 0)
        return false;
    empty_cluster(table, partition, cluster);
    for (int i = 0; i < table->count; i++) {
        const bool joins = i == heart || distances_from(table, heart)[i] < costs[i];

        if (partition->labels[i] == cluster) {
            partition->labels[i] = joins ? cluster : others[i];
            add_row(table, partition, partition->labels[i], i, table->weights[i]);
        } else if (joins)
            move_row(table, partition, i, cluster);
    }
    return partition->weights[cluster] > 0;
}

static void copy_partition(const Table *table, Partition *to, const Partition *from)
{
    to->k = from->k;
    memcpy(to->reaches, from->reaches, (size_t)from->k * table->stride * sizeof(double));
    memcpy(to->weights, from->weights, from->k * sizeof(double));
    memcpy(to->sses, from->sses, from->k * sizeof(double));
    memcpy(to->labels, from->labels, table->stride * sizeof(int64_t));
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
                   double *room, double *centres)
{
    Table table;
    Partition partitions[2];
    Partition *best = &partitions[0];
    Partition *trial = &partitions[1];

    table.count = (int)view->count;
    table.stride = tiny_stride(view->count);
    table.distances = room + (size_t)2 * k * table.stride;
    best->reaches = room;
    trial->reaches = room + (size_t)k * table.stride;
    CALL_UNROLLED(measure_pairs, view->space->numbers, host, view, &table);
    table.is_lopsided = is_lopsided(&table);
    seed(&table, k, random, best);
    settle(&table, best, INFINITY);
    for (int try = 1; try < tries.starts + tries.swaps && best->k > 1; try++) {
        host_check_at(host, try, VALUES_PER_CHECK / 16);
        if (try < tries.starts)
            seed(&table, k, random, trial);
        else {
            copy_partition(&table, trial, best);
            if (!swap_cluster(&table, trial, random))
                continue;
        }
        if (settle(&table, trial, best->sse)) {
            Partition *beaten = best;

            best = trial;
            trial = beaten;
        }
    }
    take_means(view, best->labels, best->k, centres);
    return best->k;
}

const TinyKernels SIMD_NAME(tiny_kernels) = {cluster};
