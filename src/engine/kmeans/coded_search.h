/* The coded route of a fit: a search for many centres among long vectors. */
#ifndef ENGINE_KMEANS_CODED_SEARCH_H
#define ENGINE_KMEANS_CODED_SEARCH_H

#include "engine/kmeans/lloyd.h"
#include "engine/runtime/random.h"

/* Whether a fit has the shape for it. */
bool coded_search_applies(const Space *space, int64_t count, int k);

typedef struct CodedOutcome {
    double sse;       /* roughly */
    bool is_faithful; /* the codes were fine enough to tell the clusters apart */
} CodedOutcome;

/* Leave up to k centres in the Lloyd. */
CodedOutcome coded_search(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random);
double coded_search_memory(const Host *host, const Space *space, int64_t count, int k);

/* Whether too many rows lack a value for codes to stand for them. */
bool has_many_gaps(const PointView *view);

#endif
