/* Sites laid out so that each lane of a vector follows one. */
#ifndef ENGINE_NEIGHBORS_BLOCKS_H
#define ENGINE_NEIGHBORS_BLOCKS_H

#include "engine/data/unique_points.h"

#include <math.h>

#define BLOCK_SITES 32

/*
 * A block holds BLOCK_SITES sites, column by column: each number; then for each category its slot,
 * which is NaN for a missing value, and that slot's gap to a missing value.
 */
static inline size_t block_doubles(const Space *space)
{
    return (size_t)(space->numbers + 2 * space->categories) * BLOCK_SITES;
}

static inline void block_put_site(double *block, int lane, const UniquePoints *unique, int32_t site)
{
    const Space *space = unique->space;
    double *value = block + lane;

    for (int j = 0; j < space->numbers; j++, value += BLOCK_SITES)
        *value = site_place(unique, site)[j];
    for (int j = 0; j < space->categories; j++, value += (size_t)2 * BLOCK_SITES) {
        int32_t slot = site_slots(unique, site)[j];

        value[0] = slot == unique->categories.list[j].missing_slot ? NAN : (double)slot;
        value[BLOCK_SITES] = unique->categories.slots[slot].to_missing;
    }
}

#endif
