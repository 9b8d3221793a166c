/* The moments of a tile, in two sweeps: a number per lane.  Lanes past the last are not used. */
#include "engine/data/column_stats_kernels.h"
#include "engine/runtime/vectors.h"

#include <math.h>

#define FETCH_EVERY 16
#define WIDEST_LANES 8

typedef struct Lanes {
    Longs rows;
    Longs between;
    Doubles weight;
    Doubles mean;
    Doubles squares;
    Doubles lowest;
    Doubles highest;
} Lanes;

KERNEL_INLINE Doubles where(Longs mask, Doubles values)
{
    return (Doubles)((Longs)values & mask);
}

KERNEL_INLINE Lanes measure_lanes(Tile tile, const double *first, const double *weights,
                                  Prefetch *prefetch, int share)
{
    Lanes lanes = {.lowest = doubles_all(INFINITY), .highest = doubles_all(-INFINITY)};
    Doubles sum = {0};

    for (int i = 0; i < tile.count; i++) {
        Doubles x = doubles_load(first + (size_t)i * tile.columns);
        Doubles weight = doubles_all(weights != NULL ? weights[i] : 1);
        Longs present = x <= __builtin_inf();

        if (i % FETCH_EVERY == 0)
            prefetch_rows(prefetch, share);
        lanes.rows -= present;
        lanes.weight += where(present, weight);
        sum += where(present, weight * x);
        lanes.lowest = doubles_min(x, lanes.lowest);
        lanes.highest = doubles_max(x, lanes.highest);
    }
    lanes.mean = doubles_select(lanes.lowest == lanes.highest, lanes.lowest, sum / lanes.weight);
    for (int i = 0; i < tile.count; i++) {
        Doubles x = doubles_load(first + (size_t)i * tile.columns);
        Doubles difference = where(x <= __builtin_inf(), x - lanes.mean);
        Doubles square =
            weights != NULL ? difference * difference * weights[i] : difference * difference;

        if (i % FETCH_EVERY == 0)
            prefetch_rows(prefetch, share);
        lanes.squares += square;
        lanes.between |= (x > lanes.lowest) & (x < lanes.highest);
    }
    return lanes;
}

static void add_tile(ColumnStats *column_stats, int numbers, Tile tile, Prefetch prefetch)
{
    const int share =
        (int)divide_up(FETCH_EVERY + 4, 2 * divide_up(larger(numbers, 1), DOUBLE_LANES));

    for (int first = 0; first < numbers; first += DOUBLE_LANES) {
        Lanes lanes = tile.weights != NULL
                          ? measure_lanes(tile, tile.values + first, tile.weights, &prefetch, share)
                          : measure_lanes(tile, tile.values + first, NULL, &prefetch, share);

        for (int i = 0; i < DOUBLE_LANES && first + i < numbers; i++)
            column_stats_merge(&column_stats[first + i],
                               &(ColumnStats){(double)lanes.rows[i], lanes.weight[i], lanes.mean[i],
                                              lanes.squares[i], lanes.lowest[i], lanes.highest[i],
                                              lanes.between[i] != 0});
    }
}

KERNEL_INLINE void drop_in_lanes(const Space *space, int j, const double *const *rows, int count,
                                 double *position, double *extremes)
{
    const int columns = space_columns(space);
    const Doubles low = doubles_load(space->low + j);
    const Doubles high = doubles_load(space->high + j);
    Doubles lowest = doubles_load(extremes + j);
    Doubles highest = doubles_load(extremes + space->numbers + j);

    for (int i = 0; i < count; i++, position += columns) {
        const Doubles values = doubles_load(rows[i] + j);
        const Longs is_capped = (values < low) | (values > high);

        if (ints_bits((Ints)is_capped) != 0)
            doubles_store(position + j,
                          doubles_select(is_capped, doubles_all(NAN), doubles_load(position + j)));
        lowest = doubles_min(values, lowest);
        highest = doubles_max(values, highest);
    }
    doubles_store(extremes + j, lowest);
    doubles_store(extremes + space->numbers + j, highest);
}

KERNEL_INLINE void drop_in_short_rows(int numbers, const Space *space, const double *const *rows,
                                      int count, double *position, double *extremes)
{
    const int columns = space_columns(space);
    double lowest[WIDEST_LANES];
    double highest[WIDEST_LANES];

    for (int j = 0; j < numbers; j++) {
        lowest[j] = INFINITY;
        highest[j] = -INFINITY;
    }
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < numbers; j++) {
            lowest[j] = rows[i][j] < lowest[j] ? rows[i][j] : lowest[j];
            highest[j] = rows[i][j] > highest[j] ? rows[i][j] : highest[j];
        }
    }
    for (int j = 0; j < numbers; j++) {
        const double low = space->low[j];
        const double high = space->high[j];

        for (int i = 0; i < count && (lowest[j] < low || highest[j] > high); i++) {
            if (rows[i][j] < low || rows[i][j] > high)
                position[i * columns + j] = NAN;
        }
        extremes[j] = fmin(extremes[j], lowest[j]);
        extremes[numbers + j] = fmax(extremes[numbers + j], highest[j]);
    }
}

static void drop_capped(const Space *space, const double *const *rows, int count, double *positions,
                        double *extremes)
{
    const int numbers = space->numbers;

    if (numbers < DOUBLE_LANES) {
        CALL_UNROLLED(drop_in_short_rows, numbers, space, rows, count, positions, extremes);
        return;
    }

    /* The last vector overlaps the one before. */
    for (int j = 0; j < numbers; j += DOUBLE_LANES)
        drop_in_lanes(space, (int)smaller(j, numbers - DOUBLE_LANES), rows, count, positions,
                      extremes);
}

const ColumnStatsKernels SIMD_NAME(column_stats_kernels) = {add_tile, drop_capped};
