/*
 * Sampling and sorting one column.  Points lie in the order of their hashes, so a stride through
 * them is a fair sample that does not depend on the order in which the rows arrived.
 */
#include "engine/data/column_sample.h"

#include "engine/runtime/sorting.h"

#include <math.h>

/* A sample has from this many rows to twice as many: a group of 1% then has 82 or more, ±9. */
#define SAMPLE_ROWS 8192

/* The arrays in a sample's room: its own two, two for frequencies, and two of sort keys. */
#define ROOM_ARRAYS 6

int64_t column_sample_stride(int64_t count)
{
    return larger(count / SAMPLE_ROWS, 1);
}

size_t column_sample_room(int64_t count)
{
    return ROOM_ARRAYS * (size_t)divide_up(count, column_sample_stride(count));
}

ColumnSample column_sample(const Points *points, int number, double *room)
{
    const int64_t stride = column_sample_stride(points->count);
    const int64_t most = divide_up(points->count, stride);
    ColumnSample sample = {0, room, room + most, INFINITY, -INFINITY, room + 2 * most};

    for (int64_t i = 0; i < points->count; i += stride) {
        const double value = points_value(points, i, number);

        if (i + PREFETCH_ROWS * stride < points->count)
            points_prefetch_value(points, i + PREFETCH_ROWS * stride, number);
        sample.values[sample.count] = value;
        sample.weights[sample.count] = points_weight(points, i);
        sample.count += !isnan(value);
        sample.lowest = value < sample.lowest ? value : sample.lowest;
        sample.highest = value > sample.highest ? value : sample.highest;
    }
    return sample;
}

static Frequencies empty_frequencies(const ColumnSample *sample)
{
    return (Frequencies){0, sample->scratch, sample->scratch + sample->count};
}

static inline void append(Frequencies *list, double value, double weight)
{
    if (list->count > 0 && list->values[list->count - 1] == value)
        list->weights[list->count - 1] += weight;
    else {
        list->values[list->count] = value;
        list->weights[list->count++] = weight;
    }
}

Frequencies sample_outline(const ColumnSample *sample, bool *is_exact)
{
    const double bins_per_unit =
        fmin((HISTOGRAM_BINS - 0.5) / (sample->highest - sample->lowest), 1e300);
    Frequencies list = empty_frequencies(sample);
    struct {
        double least;
        double greatest;
        double weight;
    } bins[HISTOGRAM_BINS];

    for (int b = 0; b < HISTOGRAM_BINS; b++) {
        bins[b].least = INFINITY;
        bins[b].greatest = -INFINITY;
        bins[b].weight = 0;
    }
    for (int i = 0; i < sample->count; i++) {
        const double value = sample->values[i];
        const int b = (int)((value - sample->lowest) * bins_per_unit);

        bins[b].least = value < bins[b].least ? value : bins[b].least;
        bins[b].greatest = value > bins[b].greatest ? value : bins[b].greatest;
        bins[b].weight += sample->weights[i];
    }
    *is_exact = true;
    for (int b = 0; b < HISTOGRAM_BINS; b++) {
        if (bins[b].weight > 0) {
            append(&list, bins[b].least, bins[b].weight / 2);
            append(&list, bins[b].greatest, bins[b].weight / 2);
            *is_exact &= bins[b].least == bins[b].greatest;
        }
    }
    return list;
}

/* A key is one half of a value's bits, above the value's index. */
static double value_of(const ColumnSample *sample, SortWord key)
{
    return sample->values[(uint32_t)key];
}

static void sort_by_half(const ColumnSample *sample, SortWord *keys, int count, int shift)
{
    for (int i = 0; i < count; i++)
        keys[i] = ordered_bits(value_of(sample, keys[i])) >> shift << 32 | (uint32_t)keys[i];
    sort_words(NULL, keys, keys + sample->count, count, 32, 4);
}

/* The upper half of the bits nearly always decides, so the lower half is sorted only as needed. */
Frequencies sample_frequencies(const ColumnSample *sample)
{
    SortWord *keys = (SortWord *)(sample->scratch + 2 * (size_t)sample->count);
    Frequencies list = empty_frequencies(sample);

    for (int i = 0; i < sample->count; i++)
        keys[i] = i;
    sort_by_half(sample, keys, sample->count, 32);
    for (int first = 0, end = 1; first < sample->count; first = end++) {
        bool is_sorted = true;

        for (; end < sample->count && keys[end] >> 32 == keys[first] >> 32; end++)
            is_sorted &= value_of(sample, keys[end - 1]) <= value_of(sample, keys[end]);
        if (!is_sorted)
            sort_by_half(sample, keys + first, end - first, 0);
        for (int i = first; i < end; i++)
            append(&list, value_of(sample, keys[i]), sample->weights[(uint32_t)keys[i]]);
    }
    return list;
}
