/* A stable sort of small records by a float8, in linear time, which can be cancelled. */
#ifndef ENGINE_RUNTIME_SORTING_H
#define ENGINE_RUNTIME_SORTING_H

#include "engine/runtime/host.h"

/* An item is a struct of this size that starts with its key: a double that is not NaN. */
#define SORT_ITEM_BYTES 16

/* Takes an array from host_alloc.  Returns that one sorted, or frees it and returns another. */
void *sort_by_key(Host *host, void *items, int32_t count);

/* For qsort of a few doubles, none of which is NaN. */
static inline int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first;
    const double b = *(const double *)second;

    return (a > b) - (a < b);
}

#endif
