/*
 * A weight that a point's neighbours must reach.  Weights are counted in whole numbers of a tiny
 * unit, so that no sum depends on the order in which neighbours are found.  They are rounded up, so
 * ten rows of weight 0.1 make one row.
 */
#ifndef ENGINE_NEIGHBORS_QUORUM_H
#define ENGINE_NEIGHBORS_QUORUM_H

#include "engine/neighbors/kdtree.h"

typedef struct Quorum {
    int64_t needed;
    const int64_t *weights; /* per slot of each leaf, none above needed; NULL if each is 1 */
    int32_t enough_points;  /* any so many reach it, if all together do */
    bool is_reachable;
    int32_t rows;
    double mean_weight;
} Quorum;

/* For a weight of so many rows, at least 1. */
Quorum quorum_create(Host *host, const UniquePoints *points, int32_t rows);
void quorum_free(Host *host, Quorum *quorum);

/* How many points of the mean weight make it. */
static inline double quorum_points(const Quorum *quorum)
{
    return (double)quorum->needed / quorum->mean_weight;
}

static inline int64_t quorum_weight(const Quorum *quorum, int32_t point)
{
    return quorum->weights != NULL ? quorum->weights[point] : 1;
}

#endif
