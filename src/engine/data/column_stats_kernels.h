/* The inner loop of column_stats.c, at each vector width. */
#ifndef ENGINE_DATA_COLUMN_STATS_KERNELS_H
#define ENGINE_DATA_COLUMN_STATS_KERNELS_H

#include "engine/data/column_stats.h"
#include "engine/runtime/prefetch.h"
#include "engine/runtime/simd.h"

/* The doubles after a tile that a vector may cover. */
#define TILE_PADDING 8

/* Positions, one after another. */
typedef struct Tile {
    const double *values;
    int columns;
    int count;
    const double *weights; /* NULL when all are 1 */
} Tile;

typedef struct ColumnStatsKernels {
    void (*add_tile)(ColumnStats *column_stats, int numbers, Tile tile, Prefetch prefetch);

    /*
     * Make NaN of the positions of values past the space's caps.  The extremes are each number's
     * lowest value so far, and then each one's highest, with those values included.
     */
    void (*drop_capped)(const Space *space, const double *const *rows, int count, double *positions,
                        double *extremes);
} ColumnStatsKernels;

SIMD_DECLARE(ColumnStatsKernels, column_stats_kernels);

#endif
