/* How each number of some points is distributed. */
#ifndef ENGINE_DATA_COLUMN_STATS_H
#define ENGINE_DATA_COLUMN_STATS_H

#include "engine/data/points.h"

/* Of the values present.  All zero if there is none. */
typedef struct ColumnStats {
    double rows;
    double positives; /* rows above 0 */
    double weight;
    double mean;
    double squares; /* weighted sums of powers of x - mean */
    double cubes;
    double lowest;
    double highest;
    bool has_between; /* some value is neither the lowest nor the highest */
} ColumnStats;

/* A ColumnStats per number, of the positions that the points would have in this space. */
ColumnStats *measure_column_stats(Host *host, const Points *points, const Space *space);

/* Add the values behind other. */
void column_stats_merge(ColumnStats *into, const ColumnStats *other);

/* Whether a number has more different values than the limit, which is at most 16. */
bool has_more_values_than(Host *host, const Points *points, int number, int limit);

/*
 * The weighted median of a number's values above 0, of which there are so many, or -1.  Past 65,535
 * of them it comes from an even sample.
 */
double median_of_positives(Host *host, const Points *points, int number, int64_t positives);

/* No less than the bytes that these functions take together. */
double column_stats_memory(const Host *host, int columns, int64_t count);

#endif
