/*
 * Unique points laid out in blocks, one point to each lane of a vector.  This serves loops over all
 * pairs, where a tree cannot help.  block_distances.h has the arithmetic.
 */
#ifndef ENGINE_NEIGHBORS_BLOCKS_H
#define ENGINE_NEIGHBORS_BLOCKS_H

#include "engine/neighbors/unique_points.h"

#define BLOCK_POINTS 32

/*
 * A block holds its points column by column: each number; then for each category the level, which
 * is NaN for a missing value, and that level's dissimilarity from a missing value.
 */
static inline size_t block_doubles(const Space *space)
{
    return (size_t)(space->numbers + 2 * space->categories) * BLOCK_POINTS;
}

static inline void block_put_point(double *block, int lane, const UniquePoints *unique,
                                   int32_t point)
{
    const Space *space = unique->space;
    double *value = block + lane;

    for (int j = 0; j < space->numbers; j++, value += BLOCK_POINTS)
        *value = unique_coordinates(unique, point)[j];
    for (int j = 0; j < space->categories; j++, value += (size_t)2 * BLOCK_POINTS) {
        int32_t level = unique_levels(unique, point)[j];

        value[0] = level == unique->categories.list[j].missing_level ? NAN : (double)level;
        value[BLOCK_POINTS] = unique->categories.levels[level].to_missing;
    }
}

#endif
