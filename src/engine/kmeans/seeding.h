/* Choosing starting centres among the rows. */
#ifndef ENGINE_KMEANS_SEEDING_H
#define ENGINE_KMEANS_SEEDING_H

#include "engine/kmeans/fit.h"
#include "engine/kmeans/work.h"
#include "engine/runtime/random.h"

/* The rows of a pilot: a uniform sample that is enough for rough centres. */
static inline int64_t pilot_size(int64_t count, int k)
{
    return smaller(count, larger(2048, (k < 1000 ? 24 : 8) * (int64_t)k));
}

/* Write k centres from a pilot, or fewer if its rows then all lie on one.  Returns how many. */
int seed_centres(Host *host, const PointView *view, Seeding seeding, int k, Random *random,
                 double *centres);

double seeding_memory(const Space *space, int64_t count, int k);

/* As work.h counts it: for each centre, the pilot meets four trials in float8. */
static inline double seeding_work(const PointView *view, int k)
{
    return FLOAT8_TERM * 4.0 * k * (double)pilot_size(view->count, k) *
           (space_columns(view->space) + 3);
}

#endif
