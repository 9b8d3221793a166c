/* Turning weights into whole numbers. */
#include "engine/neighbors/quorum.h"

/* The quorum is about 2 to this power, so that the unit is a part in 10^12 of it. */
#define QUORUM_BITS 40

static bool all_weigh_one(Host *host, const UniquePoints *points)
{
    for (int32_t point = 0; point < points->count; point++) {
        if (points->weights[point] != 1)
            return false;
        host_check_at(host, point, 1);
    }
    return true;
}

Quorum quorum_create(Host *host, const UniquePoints *points, int32_t rows)
{
    if (all_weigh_one(host, points))
        return (Quorum){rows, NULL, (int32_t)smaller(rows, points->count), rows <= points->count,
                        rows, 1};

    const int64_t one = (int64_t)1 << (QUORUM_BITS - ilogb(rows));
    const int64_t needed = rows * one;
    int64_t *weights =
        host_alloc_zero(host, divide_up(points->count, LEAF_SLOTS), LEAF_SLOTS * sizeof(int64_t));
    int64_t least = needed;
    int64_t total = 0;
    int64_t light = 0;
    double sum = 0;

    for (int32_t point = 0; point < points->count; point++) {
        const double weight = points->weights[point];

        weights[point] = weight < rows ? (int64_t)ceil(weight * (double)one) : needed;
        least = smaller(least, weights[point]);
        total = smaller(total + weights[point], needed);
        sum += (double)weights[point];
        light += weight < 1;
        host_check_at(host, point, 1);
    }

    const int64_t enough = smaller(divide_up(needed, least), light + rows);

    return (Quorum){needed,          weights, (int32_t)smaller(enough, points->count),
                    total == needed, rows,    sum / points->count};
}

void quorum_free(Host *host, Quorum *quorum)
{
    host_free(host, quorum->weights);
}
