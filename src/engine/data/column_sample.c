/*
 * Sampling and sorting one column.  Points lie in the order of their hashes, so a stride through
 * them is a fair sample that does not depend on the order in which the rows arrived.
 */
#include "engine/data/column_sample.h"

#include <math.h>
#include <string.h>

/* A sample has from this many rows to twice as many: a group of 1% then has 82 or more, ±9. */
#define SAMPLE_ROWS 8192

/* The arrays in a sample's room: its own two, two for frequencies, and two of sort keys. */
#define ROOM_ARRAYS 6

typedef struct SortKey {
    uint32_t key;
    int32_t index;
} SortKey;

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

/* The bits of a double, as an integer that sorts in the same order. */
static inline uint64_t ordered_bits(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | (uint64_t)1 << 63);
}

/* A least-significant-digit radix sort.  Its four passes leave the result in keys. */
static void radix_sort(SortKey *keys, SortKey *spare, int count)
{
    uint16_t places[4][256] = {{0}};

    for (int i = 0; i < count; i++) {
        for (int byte = 0; byte < 4; byte++)
            places[byte][(keys[i].key >> 8 * byte) & 255]++;
    }
    for (int byte = 0; byte < 4; byte++) {
        const SortKey *from = byte % 2 == 0 ? keys : spare;
        SortKey *to = byte % 2 == 0 ? spare : keys;

        for (int digit = 0, place = 0; digit < 256; digit++) {
            place += places[byte][digit];
            places[byte][digit] = (uint16_t)(place - places[byte][digit]);
        }
        for (int i = 0; i < count; i++)
            to[places[byte][(from[i].key >> 8 * byte) & 255]++] = from[i];
    }
}

_Static_assert(2 * SAMPLE_ROWS <= UINT16_MAX, "radix_sort counts in 16 bits");

/* Sort by one half of the values' bits. */
static void sort_by_half(const ColumnSample *sample, SortKey *keys, int count, int shift)
{
    for (int i = 0; i < count; i++)
        keys[i].key = (uint32_t)(ordered_bits(sample->values[keys[i].index]) >> shift);
    radix_sort(keys, keys + sample->count, count);
}

/* The upper half of the bits nearly always decides, so the lower half is sorted only as needed. */
Frequencies sample_frequencies(const ColumnSample *sample)
{
    SortKey *keys = (SortKey *)(sample->scratch + 2 * (size_t)sample->count);
    Frequencies list = empty_frequencies(sample);

    for (int i = 0; i < sample->count; i++)
        keys[i].index = i;
    sort_by_half(sample, keys, sample->count, 32);
    for (int first = 0, end = 1; first < sample->count; first = end++) {
        bool is_sorted = true;

        for (; end < sample->count && keys[end].key == keys[first].key; end++)
            is_sorted &= sample->values[keys[end - 1].index] <= sample->values[keys[end].index];
        if (!is_sorted)
            sort_by_half(sample, keys + first, end - first, 0);
        for (int i = first; i < end; i++)
            append(&list, sample->values[keys[i].index], sample->weights[keys[i].index]);
    }
    return list;
}
