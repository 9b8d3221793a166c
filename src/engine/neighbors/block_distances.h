/* Exact float8 gaps from one site to STRIDE vectors of a block's sites.  For kernels only. */
#ifndef ENGINE_NEIGHBORS_BLOCK_DISTANCES_H
#define ENGINE_NEIGHBORS_BLOCK_DISTANCES_H

#include "engine/neighbors/blocks.h"
#include "engine/runtime/vectors.h"

#define BLOCK_VECTORS (BLOCK_SITES / DOUBLE_LANES)
#define STRIDE (BLOCK_VECTORS < 8 ? BLOCK_VECTORS : 8)

KERNEL_INLINE Doubles root(Doubles squares)
{
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        squares[lane] = sqrt(squares[lane]);
    return squares;
}

KERNEL_INLINE void add_number_dissimilarities(const double *place, int numbers, const double *block,
                                              bool manhattan, Doubles *dissimilarities)
{
    for (int j = 0; j < numbers; j++, block += BLOCK_SITES) {
        for (size_t v = 0; v < STRIDE; v++) {
            Doubles step = place[j] - doubles_load(block + v * DOUBLE_LANES);

            dissimilarities[v] += manhattan ? (Doubles)((Longs)step & INT64_MAX) : step * step;
        }
    }
}

KERNEL_INLINE void add_category_dissimilarities(const UniquePoints *unique, int32_t site,
                                                const double *block, Doubles *dissimilarities)
{
    for (int j = 0; j < unique->space->categories; j++, block += (size_t)2 * BLOCK_SITES) {
        const Category *category = &unique->categories.list[j];
        int32_t slot = site_slots(unique, site)[j];
        Doubles own = doubles_all(slot);
        Doubles mismatch = doubles_all(category->mismatch);
        Doubles to_missing = doubles_all(unique->categories.slots[slot].to_missing);

        for (size_t v = 0; v < STRIDE; v++) {
            Doubles other = doubles_load(block + v * DOUBLE_LANES);

            if (slot == category->missing_slot)
                dissimilarities[v] += doubles_load(block + BLOCK_SITES + v * DOUBLE_LANES);
            else
                dissimilarities[v] += doubles_select(
                    other >= 0, (Doubles)((other != own) & (Longs)mismatch), to_missing);
        }
    }
}

#endif
