/* Choosing starting centres among the rows. */
#ifndef ENGINE_KMEANS_SEEDING_H
#define ENGINE_KMEANS_SEEDING_H

#include "engine/centroids/centres.h"
#include "engine/data/point_view.h"
#include "engine/kmeans/fit.h"
#include "engine/runtime/random.h"

/* The rows of an even sample that is enough for rough centres. */
static inline int64_t pilot_size(int64_t count, int k)
{
    return smaller(count, larger(2048, (k < 1000 ? 24 : 8) * (int64_t)k));
}

/* Write k centres from such a sample, or fewer if its rows then all lie on one.  Returns how many.
 */
int seed_centres(Host *host, const PointView *view, Seeding seeding, int k, Random *random,
                 double *centres);

double seeding_memory(const Space *space, int64_t count, int k);

#endif
