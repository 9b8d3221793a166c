/* Converting positions to float32, and transposing rows into blocks, in a step per value. */
#include "engine/centroids/pack.h"
#include "engine/centroids/panels.h"

#include <math.h>

KERNEL_INLINE void store_level(const Space *space, int category, double code, float *to)
{
    int32_t level = isnan(code) ? space_levels(space) : space->level_start[category] + (int)code;

    memcpy(to, &level, sizeof level);
}

KERNEL_INLINE void pack_lanes(const Filter *filter, const double *const *rows, float *to)
{
    const Space *space = filter->space;
    const int numbers = space->numbers;
    const double *origin = filter->origin;
    const double magnification = filter->magnification;

    for (int j = 0; j < numbers; j++, to += PANEL_ROWS) {
        Doubles values = {0};

        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            values[lane] = rows[lane][j];
        store_narrowed(to, (values - origin[j]) * magnification, FILTER_LIMIT);
    }
    for (int j = 0; j < space->categories; j++, to += PANEL_ROWS) {
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            store_level(space, j, rows[lane][numbers + j], to + lane);
    }
}

static void pack(const Filter *filter, const double *const *positions, int count, float *block,
                 int first, Prefetch *prefetch)
{
    for (int i = 0; i < count; i += DOUBLE_LANES) {
        const double *rows[DOUBLE_LANES];

        prefetch_rows(prefetch, DOUBLE_LANES);
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            rows[lane] = positions[smaller(i + lane, count - 1)];
        pack_lanes(filter, rows, block + row_offset(first + i, space_columns(filter->space)));
    }
}

static void convert(const Filter *shared, const double *const *positions, int count, float *rows,
                    Prefetch *prefetch)
{
    /* Local copies, which no store can seem to change. */
    const Space space = *shared->space;
    const Filter filter = *shared;

    for (int i = 0; i < count; i++, rows += space_columns(&space)) {
        prefetch_rows(prefetch, 1);
        narrow_numbers(rows, positions[i], filter.origin, filter.magnification, FILTER_LIMIT,
                       space.numbers);
        for (int j = 0; j < space.categories; j++)
            store_level(&space, j, positions[i][space.numbers + j], rows + space.numbers + j);
    }
}

KERNEL_INLINE void transpose_columns(const float *const rows[4], int first, float *to)
{
    Quad quads[4];

    for (int i = 0; i < 4; i++)
        memcpy(&quads[i], rows[i] + first, sizeof(Quad));
    store_transposed(to + first * PANEL_ROWS, quads);
}

static void gather(int columns, const float *const *rows, int count, float *block)
{
    for (int first = 0; first < count; first += 4) {
        float *to = block + row_offset(first, columns);
        const float *four[4];
        int j = 0;

        for (int i = 0; i < 4; i++)
            four[i] = rows[smaller(first + i, count - 1)];
        for (; j + 4 <= columns; j += 4)
            transpose_columns(four, j, to);
        for (; j < columns; j++) {
            for (int i = 0; i < 4; i++)
                memcpy(to + j * PANEL_ROWS + i, four[i] + j, sizeof(float));
        }
    }
}

const PackKernels SIMD_NAME(pack_kernels) = {pack, convert, gather};
