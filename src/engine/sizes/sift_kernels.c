/* Sifting a batch of rows by their costs: a cluster per lane. */
#include "engine/sizes/sift.h"

#include "engine/runtime/vectors.h"

#include <math.h>

static uint32_t sift(const double *costs, int rows, int lanes, const double *prices,
                     const double *bounds, int32_t *labels)
{
    static const double lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint32_t listed = 0;

    for (int row = 0; row < rows; row++) {
        Doubles numbers = doubles_load(lane_numbers);
        Doubles best = doubles_all(INFINITY);
        Doubles best_numbers = numbers;

        /* NOLINTNEXTLINE(bugprone-integer-division): the lanes are a whole number */
        for (int first = 0; first < lanes; first += DOUBLE_LANES, numbers += DOUBLE_LANES) {
            const Doubles priced =
                doubles_load(costs + (size_t)row * lanes + first) + doubles_load(prices + first);

            best_numbers = doubles_select(priced < best, numbers, best_numbers);
            best = doubles_min(priced, best);
        }
        labels[row] =
            (int32_t)least_lane(doubles_select(best == least_lane(best), best_numbers, numbers));
    }
    for (int row = 0; row < rows; row++, costs += lanes) {
        const double *limits = bounds + (size_t)labels[row] * lanes;
        Longs below = {0};

        for (int first = 0; first < lanes; first += DOUBLE_LANES)
            below |=
                doubles_load(costs + first) - costs[labels[row]] < doubles_load(limits + first);
        listed |= (uint32_t)(ints_bits((Ints)below) != 0) << row;
    }
    return listed;
}

const SiftKernels SIMD_NAME(sift_kernels) = {sift};
