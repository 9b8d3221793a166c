/* Disjoint sets as an array of parents, with path halving (Tarjan and van Leeuwen, 1984). */
#ifndef ENGINE_RUNTIME_UNION_FIND_H
#define ENGINE_RUNTIME_UNION_FIND_H

#include "engine/runtime/host.h"

/* The numbers from 0, and so a set for each. */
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
