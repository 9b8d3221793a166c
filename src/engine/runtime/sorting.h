/* Stable sorts in linear time, which can be cancelled. */
#ifndef ENGINE_RUNTIME_SORTING_H
#define ENGINE_RUNTIME_SORTING_H

#include "engine/runtime/host.h"

#include <string.h>

/* The bits of a double, as an integer that sorts in the same order. */
static inline uint64_t ordered_bits(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | (uint64_t)1 << 63);
}

/* An item is a struct of this size that starts with its key: a double that is not NaN. */
#define SORT_ITEM_BYTES 16

/* Takes an array from host_alloc.  Returns that one sorted, or frees it and returns another. */
void *sort_by_key(Host *host, void *items, int32_t count);

typedef uint64_t __attribute__((may_alias)) SortWord;

/*
 * Sort by so many bytes of each word, from this bit up.  Returns the array that holds the result,
 * which is the first if bytes is even.  A task passes no host.
 */
SortWord *sort_words(Host *host, SortWord *from, SortWord *to, int64_t count, int shift, int bytes);

/* For qsort of a few doubles, none of which is NaN. */
static inline int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first;
    const double b = *(const double *)second;

    return (a > b) - (a < b);
}

#endif
