/* An even sample of one number of some points, as a sorted list of values with their weights. */
#ifndef ENGINE_DATA_COLUMN_SAMPLE_H
#define ENGINE_DATA_COLUMN_SAMPLE_H

#include "engine/data/points.h"

#define HISTOGRAM_BINS 32

/* Different values in ascending order, each with a weight above 0. */
typedef struct Frequencies {
    int count;
    double *values;
    double *weights;
} Frequencies;

/* The values present, in the order of the points. */
typedef struct ColumnSample {
    int count;
    double *values;
    double *weights;
    double lowest;
    double highest;
    double *scratch;
} ColumnSample;

/* Every so-manyth of count points is sampled. */
int64_t column_sample_stride(int64_t count);

/* The doubles that a sample of count points needs. */
size_t column_sample_room(int64_t count);

/* These three are safe in a task.  Their results lie in the room, each until the next is made. */

ColumnSample column_sample(const Points *points, int number, double *room);

Frequencies sample_frequencies(const ColumnSample *sample);

/*
 * A quick outline of the frequencies: the least and the greatest value in each bin of a histogram.
 * It keeps every gap wider than a bin.  It is exact if no bin holds two different values.
 */
Frequencies sample_outline(const ColumnSample *sample, bool *is_exact);

#endif
