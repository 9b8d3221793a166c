/*
 * The squared distance between two arrays, for kernels.  The terms go into eight running sums, the
 * chains, which are then added in a fixed order.  So no vector width changes the result.
 */
#ifndef ENGINE_DATA_SQDIST_H
#define ENGINE_DATA_SQDIST_H

#include "engine/runtime/vectors.h"

#define SQDIST_CHAINS 8

/* A NaN, which is a missing value, adds nothing. */
KERNEL_INLINE double present_square(double difference)
{
    return __builtin_expect(__builtin_isnan(difference), 0) ? 0 : difference * difference;
}

/* Entry j goes to chain j % SQDIST_CHAINS, while whole rounds last. */
KERNEL_INLINE double sqdist(const double *a, const double *b, int count)
{
    double sum = 0;
    int j = 0;

    if (count >= SQDIST_CHAINS) {
        Doubles chains[SQDIST_CHAINS / DOUBLE_LANES] = {0};
        double lanes[SQDIST_CHAINS];

        for (; j + SQDIST_CHAINS <= count; j += SQDIST_CHAINS) {
            for (int v = 0; v < SQDIST_CHAINS / DOUBLE_LANES; v++) {
                int at = j + v * DOUBLE_LANES;
                Doubles difference = doubles_load(a + at) - doubles_load(b + at);
                Doubles square = difference * difference;

                chains[v] += doubles_max(square, doubles_all(0));
            }
        }
        memcpy(lanes, chains, sizeof lanes);
        sum = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
              ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    }
    for (int left = count % SQDIST_CHAINS; left > 0; left--, j++)
        sum += present_square(a[j] - b[j]);
    return sum;
}

#endif
