/* The distinct positions of a view of one number, sorted in linear time. */
#include "engine/kmeans/kmeans_1d.h"

#include "engine/runtime/sorting.h"

_Static_assert(sizeof(WeightedValue) == SORT_ITEM_BYTES, "for sort_by_key");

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

SortedValues sort_and_merge(Host *host, WeightedValue *values, int64_t count)
{
    /* Equal rows are neighbours already, but different rows can be scaled to one position. */
    SortedValues sorted = {.count = merge_equal_values(host, values, count)};

    sorted.values = sort_by_key(host, values, sorted.count);
    sorted.count = merge_equal_values(host, sorted.values, sorted.count);
    return sorted;
}

SortedValues sort_values(Host *host, const PointView *view)
{
    WeightedValue *values = host_alloc(host, view->count, sizeof(WeightedValue));
    Walk walk;

    for (walk_start(&walk, view, 0, NULL, 0, view->count); walk_next(&walk);) {
        for (int i = 0; i < walk.count; i++) {
            prefetch_rows(&walk.prefetch, 1);
            values[walk.first + i] =
                (WeightedValue){walk.positions[i][0], view_weight(view, walk.first + i)};
            host_check_at(host, walk.first + i, 1);
        }
    }
    return sort_and_merge(host, values, view->count);
}
