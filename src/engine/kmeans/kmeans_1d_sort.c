/* Sorting a view of one number: a radix sort on the bits of its positions, in linear time. */
#include "engine/kmeans/kmeans_1d.h"

#include <string.h>

#define DIGIT_BITS 11
#define DIGITS 6
#define BUCKETS (1 << DIGIT_BITS)
/* Up to so many values, clearing the counts would cost more than an insertion sort. */
#define INSERTION_SORT_VALUES 200

/* Returns how many values are left once equal neighbours are one. */
static int32_t merge_equal_values(Host *host, WeightedValue *values, int64_t count)
{
    int32_t kept = 1;

    for (int64_t i = 1; i < count; i++) {
        if (values[i].value == values[kept - 1].value)
            values[kept - 1].weight += values[i].weight;
        else
            values[kept++] = values[i];
        host_check_at(host, i, 1);
    }
    return kept;
}

static void insertion_sort(WeightedValue *values, int32_t count)
{
    for (int32_t i = 1; i < count; i++) {
        WeightedValue item = values[i];
        int32_t j = i;

        for (; j > 0 && values[j - 1].value > item.value; j--)
            values[j] = values[j - 1];
        values[j] = item;
    }
}

/* A digit of the value's bits, once they are flipped so as to sort as the values do. */
static unsigned digit_of(double value, int digit)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    bits ^= -(bits >> 63) | (uint64_t)1 << 63;
    return bits >> (digit * DIGIT_BITS) & (BUCKETS - 1);
}

/* Returns false, and does nothing, if all the values have the same digit. */
static bool sort_by_digit(Host *host, const WeightedValue *from, WeightedValue *to, int32_t count,
                          int digit, int32_t *places)
{
    if (places[digit_of(from->value, digit)] == count)
        return false;
    for (int32_t bucket = 0, next = 0; bucket < BUCKETS; bucket++) {
        next += places[bucket];
        places[bucket] = next - places[bucket];
    }
    for (int32_t i = 0; i < count; i++) {
        to[places[digit_of(from[i].value, digit)]++] = from[i];
        host_check_at(host, i, 1);
    }
    return true;
}

static void radix_sort(Host *host, SortedValues *sorted)
{
    int32_t places[DIGITS][BUCKETS] = {0};
    WeightedValue *spare = host_alloc(host, sorted->count, sizeof(WeightedValue));

    for (int32_t i = 0; i < sorted->count; i++) {
        for (int digit = 0; digit < DIGITS; digit++)
            places[digit][digit_of(sorted->values[i].value, digit)]++;
        host_check_at(host, i, 1);
    }
    for (int digit = 0; digit < DIGITS; digit++) {
        if (sort_by_digit(host, sorted->values, spare, sorted->count, digit, places[digit])) {
            WeightedValue *result = spare;

            spare = sorted->values;
            sorted->values = result;
        }
        host_check(host);
    }
    host_free(host, spare);
}

SortedValues sort_values(Host *host, const PointView *view)
{
    SortedValues sorted = {.values = host_alloc(host, view->count, sizeof(WeightedValue))};
    Walk walk;

    for (walk_start(&walk, view, 0, NULL, 0, view->count); walk_next(&walk);) {
        for (int i = 0; i < walk.count; i++) {
            prefetch_rows(&walk.prefetch, 1);
            sorted.values[walk.first + i] =
                (WeightedValue){walk.positions[i][0], view_weight(view, walk.first + i)};
            host_check_at(host, walk.first + i, 1);
        }
    }

    /* Equal rows are neighbours already, but different rows can be scaled to one position. */
    sorted.count = merge_equal_values(host, sorted.values, view->count);
    if (sorted.count <= INSERTION_SORT_VALUES)
        insertion_sort(sorted.values, sorted.count);
    else
        radix_sort(host, &sorted);
    sorted.count = merge_equal_values(host, sorted.values, sorted.count);
    return sorted;
}
