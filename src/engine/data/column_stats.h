/* The mean, variance and range of each number of some points. */
#ifndef ENGINE_DATA_COLUMN_STATS_H
#define ENGINE_DATA_COLUMN_STATS_H

#include "engine/data/points.h"

/* Of the values present.  All zero if there is none. */
typedef struct ColumnStats {
    double rows;
    double weight;
    double mean;
    double squares; /* the weighted sum of (x - mean)^2 */
    double lowest;
    double highest;
    bool has_between; /* some value is neither the lowest nor the highest */
} ColumnStats;

/*
 * A ColumnStats per number, of the positions that the points would have in this space.  Values past
 * its caps are left out.
 */
ColumnStats *measure_column_stats(Host *host, const Points *points, const Space *space);

/* The same for a space with caps.  It also sets the lowest and highest of each number's raw values.
 */
ColumnStats *measure_bulk_stats(Host *host, const Points *points, const Space *space,
                                ColumnStats *raw);

/* Add the values behind other. */
void column_stats_merge(ColumnStats *into, const ColumnStats *other);

/* Whether a number has more different values than the limit, which is at most 16. */
bool has_more_values_than(Host *host, const Points *points, int number, int limit);

/* No less than the bytes that measure_column_stats takes. */
double column_stats_memory(const Host *host, int columns, int64_t count);

#endif
