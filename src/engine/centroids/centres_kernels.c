/* Float8 distances from a position to every centre, in k * columns steps: a centre per lane. */
#include "engine/centroids/centres_kernels.h"
#include "engine/data/sqdist.h"

#include <math.h>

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

KERNEL_INLINE double least_lane(Doubles vector)
{
    double lanes[DOUBLE_LANES];

    doubles_store(lanes, vector);
    for (int half = DOUBLE_LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++)
            lanes[lane] = lanes[lane] < lanes[lane + half] ? lanes[lane] : lanes[lane + half];
    }
    return lanes[0];
}

/* Up to two vectors of centres, with no running best to keep. */
KERNEL_INLINE int nearest_of_few(const Centres *centres, const double *position,
                                 double *squared_distance)
{
    Doubles sums[2];

    measure_tile(centres, position, 0, 2, sums);

    const double least = least_lane(doubles_min(sums[0], sums[1]));

    /* Each double's mask gives two bits. */
    uint32_t nearest = ints_bits((Ints)(sums[0] == least)) | ints_bits((Ints)(sums[1] == least))
                                                                 << FLOAT_LANES;

    *squared_distance = least;
    return nearest != 0 ? __builtin_ctz(nearest) / 2 : 0;
}

static int nearest(const Centres *centres, const double *position, double *squared_distance)
{
    if (centres->k <= 2 * DOUBLE_LANES && centres->stride >= 2 * DOUBLE_LANES)
        return nearest_of_few(centres, position, squared_distance);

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

KERNEL_INLINE void try_vectors(Centres centres, Trial trial, int vectors, double *costs,
                               double *totals)
{
    Doubles running[MAX_TRIALS / DOUBLE_LANES];
    Doubles sums[MAX_TRIALS / DOUBLE_LANES];

    for (int v = 0; v < vectors; v++)
        running[v] = doubles_load(totals + (size_t)v * DOUBLE_LANES);
    for (int i = 0; i < trial.count; i++, costs += MAX_TRIALS) {
        measure_tile(&centres, trial.positions[i], 0, vectors, sums);
        for (int v = 0; v < vectors; v++) {
            Doubles cost = doubles_min(sums[v], doubles_all(trial.ceilings[i]));

            doubles_store(costs + (size_t)v * DOUBLE_LANES, cost);
            running[v] += trial.weights[i] * cost;
        }
    }
    for (int v = 0; v < vectors; v++)
        doubles_store(totals + (size_t)v * DOUBLE_LANES, running[v]);
}

static void try_out(const Centres *centres, const Trial *trial, double *costs, double *totals)
{
    if (centres->k <= DOUBLE_LANES)
        try_vectors(*centres, *trial, 1, costs, totals);
    else
        try_vectors(*centres, *trial, MAX_TRIALS / DOUBLE_LANES, costs, totals);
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

const CentresKernels SIMD_NAME(centres_kernels) = {nearest, distances, try_out, own_distances};
