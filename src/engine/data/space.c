/* From rows to positions, and back. */
#include "engine/data/space.h"

#include "engine/data/space_kernels.h"

#include <math.h>
#include <stddef.h>

/* Rows so long are placed a few at a time, with fetches between: a vector's worth, for the logs. */
#define LONG_ROW_COLUMNS 16
#define LONG_ROWS_AT_ONCE 8

void space_place(const Space *space, const double *const *rows, int count, double *positions)
{
    SIMD_PICK(space_kernels)->place(space, rows, count, positions);
}

void space_place_prefetching(const Space *space, const double *const *rows, int count,
                             double *positions, Prefetch *prefetch)
{
    const size_t columns = space_columns(space);
    const int step = columns < LONG_ROW_COLUMNS ? PREFETCH_ROWS : LONG_ROWS_AT_ONCE;

    for (int first = 0; first < count; first += step) {
        prefetch_rows(prefetch, columns < LONG_ROW_COLUMNS ? step / 4 : step / 2);
        space_place(space, rows + first, count - first < step ? count - first : step,
                    positions + first * columns);
    }
}

bool space_changes_nothing(const Space *space)
{
    for (int j = 0; j < space->numbers; j++) {
        if (space->log_unit[j] > 0 || space->scale[j] != 1)
            return false;
    }
    return space->metric != METRIC_COSINE && space->low == NULL;
}

double space_unplace(const Space *space, int number, double coordinate)
{
    return signed_exp(coordinate / space->scale[number], space->log_unit[number]);
}

double space_squared_excess(const Space *space, const double *row)
{
    double sum = 0;

    for (int j = 0; j < space->numbers && space->low != NULL; j++) {
        if (row[j] < space->low[j] || row[j] > space->high[j]) {
            const double cap = row[j] < space->low[j] ? space->low[j] : space->high[j];
            const double unit = space->log_unit[j];
            const double excess =
                (signed_log(row[j], unit) - signed_log(cap, unit)) * space->scale[j];

            sum += excess * excess;
        }
    }
    return sum;
}

bool space_can_place(const Space *space, const double *row)
{
    for (int j = 0; j < space_columns(space); j++) {
        if (isnan(row[j]))
            continue;
        if (space->metric != METRIC_COSINE)
            return true;
        if ((space->log_unit[j] > 0 ? row[j] / space->log_unit[j] : row[j]) * space->scale[j] != 0)
            return true;
    }
    return false;
}

bool space_place_known(const Space *space, const double *row, double *position)
{
    if (!space_can_place(space, row))
        return false;
    space_place(space, &row, 1, position);
    for (int j = 0; j < space->categories; j++) {
        if (position[space->numbers + j] >= space->level_start[j + 1] - space->level_start[j])
            position[space->numbers + j] = NAN;
    }
    return space->categories == 0 || space_can_place(space, position);
}
