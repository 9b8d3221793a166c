/*
 * Moving a model's caps out, as the data grows past them.
 *
 * A cap is for a few strays.  But a recency or a lifetime's spend grows in every row, and under the
 * fit's caps the descriptions and the drift would stand still.  So a cap moves out, a step at a
 * time, for as long as more than a few rows lie just past it.
 */
#include "segment/run/reading.h"

#include <math.h>

/* More than a fit takes for strays: see column_shape.c. */
#define FEW_SHARE 0.01
#define FEW_ROWS 5

/* As shares of the range between the caps, after any logarithm. */
#define JUST_PAST 1.0
#define STEP 0.25

#define MOST_STEPS 40

/* The value that lies a share of the range beyond one cap, away from the other. */
static double beyond(double cap, double other, double log_unit, double share)
{
    const double from = signed_log(cap, log_unit);
    const double value = signed_exp(from + share * (from - signed_log(other, log_unit)), log_unit);

    return fmin(fmax(value, -MAX_MAGNITUDE), MAX_MAGNITUDE);
}

/* The first half of the caps are the low ones.  Returns whether any moved. */
static bool widen_once(Reading *reading, const Space *space, double *caps)
{
    const int numbers = space->numbers;
    const double few = fmax(FEW_SHARE * (double)reading->rows->count, FEW_ROWS);
    double *reach = palloc(sizeof(double) * 4 * numbers);
    double *next = reach + (size_t)2 * numbers;
    int64 *counts = palloc0(sizeof(int64) * 2 * numbers);
    bool has_moved = false;

    for (int i = 0; i < 2 * numbers; i++) {
        const double other = caps[(i + numbers) % (2 * numbers)];

        reach[i] = beyond(caps[i], other, space->log_unit[i % numbers], JUST_PAST);
        next[i] = beyond(caps[i], other, space->log_unit[i % numbers], STEP);
    }
    for_each_row (row, reading->rows) {
        for (int j = 0; j < numbers; j++) {
            const double value = row.features[j];

            if (unlikely(value < caps[j]))
                counts[j] += value >= reach[j];
            else if (unlikely(value > caps[numbers + j]))
                counts[numbers + j] += value <= reach[numbers + j];
        }
    }
    for (int i = 0; i < 2 * numbers; i++) {
        if ((double)counts[i] > few) {
            caps[i] = next[i];
            has_moved = true;
        }
    }
    pfree(reach);
    pfree(counts);
    return has_moved;
}

void widen_caps(Reading *reading, const Model *model)
{
    const Space *space = &model->features.space;
    const size_t bytes = space->numbers * sizeof(double);
    int steps = 0;

    if (space->low == NULL)
        return;

    double *caps = MemoryContextAlloc(reading->context, 2 * bytes);

    reading->low = memcpy(caps, space->low, bytes);
    reading->high = memcpy(caps + space->numbers, space->high, bytes);
    while (steps < MOST_STEPS && widen_once(reading, space, caps))
        steps++;
}
