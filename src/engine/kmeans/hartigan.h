/* Moving single rows between clusters, which gets past fixed points of Lloyd's iterations. */
#ifndef ENGINE_KMEANS_HARTIGAN_H
#define ENGINE_KMEANS_HARTIGAN_H

#include "engine/kmeans/lloyd.h"

/* What a move saves is known only if each centre is a plain mean of whole rows. */
static inline bool hartigan_applies(const Space *space, bool has_missing)
{
    return !has_missing && space->metric != METRIC_COSINE;
}

/* After a lloyd_run that is not exact, on a placed view: move rows, and leave the new means. */
void hartigan(Host *host, Lloyd *lloyd);

#endif
