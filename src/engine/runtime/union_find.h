/*
 * Disjoint sets as an array of parents, with the path halving of Tarjan and van Leeuwen,
 * "Worst-case Analysis of Set Union Algorithms" (1984): amortised O(log n) a call.  To unite two
 * sets, make one root the parent of the other.
 */
#ifndef ENGINE_RUNTIME_UNION_FIND_H
#define ENGINE_RUNTIME_UNION_FIND_H

#include "engine/runtime/host.h"

/* An array of 0, 1, 2 and so on.  As parents, that is a set for each item. */
static inline int32_t *count_up(Host *host, int64_t count)
{
    int32_t *numbers = host_alloc(host, count, sizeof(int32_t));

    for (int64_t i = 0; i < count; i++)
        numbers[i] = (int32_t)i;
    return numbers;
}

static inline int32_t find_root(int32_t *parents, int32_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

#endif
