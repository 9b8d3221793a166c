/* Float8 distances from a position to every centre, in k * columns steps: a centre per lane. */
#include "engine/centroids/centres.h"
#include "engine/data/sqdist.h"

#include <math.h>

/* A tile is up to so many vectors of centres, whose sums stay in registers. */
#define MAX_TILE 4

/* The distances to so many vectors of centres, from the centre first on. */
KERNEL_INLINE void measure_tile(const Centres *centres, const double *position, int first,
                                int vectors, Doubles *sums)
{
    const size_t stride = centres->stride;
    const double *coordinates = centres->coordinates + first;

    for (int v = 0; v < vectors; v++)
        sums[v] = doubles_all(0);
    for (int j = 0; j < centres->numbers; j++, coordinates += stride) {
        if (__builtin_expect(isnan(position[j]), 0))
            continue;
        for (int v = 0; v < vectors; v++) {
            Doubles difference = position[j] - doubles_load(coordinates + (size_t)v * DOUBLE_LANES);

            sums[v] += difference * difference;
        }
    }
    for (int j = 0; j < centres->categories; j++) {
        double code = position[centres->numbers + j];

        if (isnan(code))
            continue;

        const double *costs = centres->level_costs + (centres->level_start[j] + (int)code) * stride;

        for (int v = 0; v < vectors; v++)
            sums[v] += doubles_load(costs + first + (size_t)v * DOUBLE_LANES);
    }
}

/* Take the widest tile that the centres from first on fill.  Returns its vectors. */
KERNEL_INLINE int measure_next(const Centres *centres, const double *position, int first,
                               Doubles *sums)
{
    int left = centres->k - first;

    if (left > (MAX_TILE - 1) * DOUBLE_LANES) {
        measure_tile(centres, position, first, MAX_TILE, sums);
        return MAX_TILE;
    }
    if (left > DOUBLE_LANES) {
        measure_tile(centres, position, first, 2, sums);
        return 2;
    }
    measure_tile(centres, position, first, 1, sums);
    return 1;
}

static int nearest(const Centres *centres, const double *position, double *squared_distance)
{
    static const double lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    Doubles numbers = doubles_load(lane_numbers);
    Doubles best = doubles_all(INFINITY);
    Doubles best_numbers = numbers;

    for (int first = 0; first < centres->k;) {
        Doubles sums[MAX_TILE];
        int vectors = measure_next(centres, position, first, sums);

        /* NOLINTNEXTLINE(bugprone-integer-division): the lanes are a whole number */
        for (int v = 0; v < vectors; v++, numbers += DOUBLE_LANES, first += DOUBLE_LANES) {
            best_numbers = doubles_select(sums[v] < best, numbers, best_numbers);
            best = doubles_min(sums[v], best);
        }
    }
    *squared_distance = least_lane(best);
    return (int)least_lane(doubles_select(best == *squared_distance, best_numbers, numbers));
}

static void distances(const Centres *centres, const double *position, double *to)
{
    for (int first = 0; first < centres->k;) {
        Doubles sums[MAX_TILE];
        int vectors = measure_next(centres, position, first, sums);

        for (int v = 0; v < vectors; v++, first += DOUBLE_LANES) {
            if (first + DOUBLE_LANES <= centres->k)
                doubles_store(to + first, sums[v]);
            else {
                for (int lane = 0; lane < DOUBLE_LANES - 1; lane++) {
                    if (first + lane < centres->k)
                        to[first + lane] = sums[v][lane];
                }
            }
        }
    }
}

KERNEL_INLINE void measure_own(int numbers, const Centres *centres, const double *const *positions,
                               const int32_t *labels, int count, double *restrict to)
{
    for (int i = 0; i < count; i++)
        to[i] = sqdist(positions[i], centres->by_centre + (size_t)labels[i] * numbers, numbers);
}

static void own_distances(const Centres *centres, const double *const *positions,
                          const int32_t *labels, int count, double *squared_distances)
{
    CALL_UNROLLED(measure_own, centres->numbers, centres, positions, labels, count,
                  squared_distances);
    for (int j = 0; j < centres->categories; j++) {
        const double *costs =
            centres->level_costs + (size_t)centres->level_start[j] * centres->stride;

        for (int i = 0; i < count; i++) {
            double code = positions[i][centres->numbers + j];

            if (!isnan(code))
                squared_distances[i] += costs[(int64_t)code * centres->stride + labels[i]];
        }
    }
}

KERNEL_INLINE void try_vectors(Centres centres, Trials trials, int vectors, double *costs,
                               double *totals)
{
    Doubles running[MAX_TRIALS / DOUBLE_LANES] = {0};
    Doubles sums[MAX_TRIALS / DOUBLE_LANES];

    for (int i = 0; i < trials.count; i++, costs += MAX_TRIALS) {
        const Doubles before = doubles_all(trials.chosen >= 0 ? costs[trials.chosen] : INFINITY);

        measure_tile(&centres, trials.positions[i], 0, vectors, sums);
        for (int v = 0; v < vectors; v++) {
            doubles_store(costs + (size_t)v * DOUBLE_LANES, doubles_min(sums[v], before));
            running[v] += trials.weights[i] * doubles_min(sums[v], before);
        }
    }
    memcpy(totals, running, sizeof running);
}

static void try_centres(const Centres *centres, Trials trials, double *costs, double *totals)
{
    if (centres->k <= DOUBLE_LANES)
        try_vectors(*centres, trials, 1, costs, totals);
    else
        try_vectors(*centres, trials, MAX_TRIALS / DOUBLE_LANES, costs, totals);
}

const CentresKernels SIMD_NAME(centres_kernels) = {nearest, distances, own_distances, try_centres};
