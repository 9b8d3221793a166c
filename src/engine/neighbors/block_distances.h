/* Exact float8 sums from one point to many points of a block.  For kernels only. */
#ifndef ENGINE_NEIGHBORS_BLOCK_DISTANCES_H
#define ENGINE_NEIGHBORS_BLOCK_DISTANCES_H

#include "engine/neighbors/blocks.h"
#include "engine/runtime/vectors.h"

#define BLOCK_VECTORS (BLOCK_POINTS / DOUBLE_LANES)

/* The vectors of a block that are taken at a time: as many sums as stay in registers. */
#define STRIDE (BLOCK_VECTORS < 8 ? BLOCK_VECTORS : 8)

KERNEL_INLINE Doubles root(Doubles squares)
{
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        squares[lane] = sqrt(squares[lane]);
    return squares;
}

/* Adds to STRIDE vectors of sums.  block points at the first of their lanes. */
KERNEL_INLINE void add_dissimilarities(const UniquePoints *unique, int32_t point,
                                       const double *block, bool manhattan, Doubles *sums)
{
    const double *coordinates = unique_coordinates(unique, point);

    for (int j = 0; j < unique->space->numbers; j++, block += BLOCK_POINTS) {
        for (size_t v = 0; v < STRIDE; v++) {
            Doubles step = coordinates[j] - doubles_load(block + v * DOUBLE_LANES);

            sums[v] += manhattan ? (Doubles)((Longs)step & INT64_MAX) : step * step;
        }
    }
    for (int j = 0; j < unique->space->categories; j++, block += (size_t)2 * BLOCK_POINTS) {
        const Category *category = &unique->categories.list[j];
        int32_t level = unique_levels(unique, point)[j];
        Doubles own = doubles_all(level);
        Doubles mismatch = doubles_all(category->mismatch);
        Doubles to_missing = doubles_all(unique->categories.levels[level].to_missing);

        for (size_t v = 0; v < STRIDE; v++) {
            Doubles other = doubles_load(block + v * DOUBLE_LANES);

            if (level == category->missing_level)
                sums[v] += doubles_load(block + BLOCK_POINTS + v * DOUBLE_LANES);
            else
                sums[v] += doubles_select(other >= 0, (Doubles)((other != own) & (Longs)mismatch),
                                          to_missing);
        }
    }
}

#endif
