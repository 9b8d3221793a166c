/* Moving single rows between clusters, which gets past fixed points of Lloyd's iterations. */
#ifndef ENGINE_KMEANS_HARTIGAN_H
#define ENGINE_KMEANS_HARTIGAN_H

#include "engine/centroids/centres.h"
#include "engine/data/point_view.h"

/* What a move saves is known only for plain means over whole rows. */
static inline bool hartigan_applies(const Space *space, bool has_missing)
{
    return !has_missing && space->metric != METRIC_COSINE;
}

/*
 * Give each row of a placed view to the nearest of the k centres, and move rows for as long as
 * that lowers the SSE, or for so many passes.  The centres become the means.
 */
void hartigan(Host *host, const PointView *view, int k, double *centres, int passes);

double hartigan_memory(const Space *space, int64_t count, int k);

#endif
