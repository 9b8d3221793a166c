/* The search behind a sweep: good centres for a sample, one more cluster at a time. */
#ifndef ENGINE_KMEANS_GROWTH_H
#define ENGINE_KMEANS_GROWTH_H

#include "engine/kmeans/breathing.h"
#include "engine/kmeans/fit.h"

typedef struct Growth Growth;

/*
 * Start with one cluster, from this centre, and make room for one more than the settings' k.  The
 * sample is placed.  It and the settings must outlive the growth.
 */
Growth *growth_create(Host *host, const PointView *sample, const double *centre,
                      const KmeansSettings *settings, Random *random);
void growth_free(Host *host, Growth *growth);
double growth_memory(const Host *host, const Space *space, int64_t count, int max_k, Effort effort);

void growth_add_cluster(Host *host, Growth *growth);

/* The best for the whole sample.  It lasts until the next call. */
Solution growth_solution(Host *host, Growth *growth);

#endif
