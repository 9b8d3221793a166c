/*
 * k-means on a source that is too large for memory, or lies on shards: a sample to fit on, then
 * Lloyd passes over every row.
 */
#ifndef KMEANS_SAMPLED_H
#define KMEANS_SAMPLED_H

#include "kmeans/fit.h"
#include "kmeans/pass_kinds.h"

/* No less than the bytes that some work on count points takes, beyond the points themselves. */
typedef double (*FitMemory)(const Host *host, const KmeansOptions *options, const Space *space,
                            int64 count, int k);

/*
 * Whether the work fits in memory.  It gives up threads to make it so, for their number must not
 * decide which way a model is fitted.
 */
bool make_room_for(Host *host, FitMemory memory, const KmeansOptions *options, const Points *points,
                   int k);

/* What is to be sampled, and what for. */
typedef struct SampleRequest {
    Oid schema; /* the extension's */
    const Source *source;
    const Layout *layout; /* with the source's attributes */
    int k;
    FitMemory memory;
    int rows_per_cluster; /* the fewest that the sample needs, if that is more than a fit does */
} SampleRequest;

typedef struct Sampled {
    Host *host;
    const KmeansOptions *options;
    PassQuery query;
    Prepared *sample; /* weighted to stand for all the rows, and scaled by them all */
    bool is_whole;    /* it has every distinct row */
} Sampled;

/* Returns NULL if the source has no point. */
Sampled *sample_source(Host *host, const KmeansOptions *options, SampleRequest order);

/* A model of all the rows. */
Model sampled_fit(Sampled *sampled, int k);

/*
 * Make models of the sample, with ever more clusters, into models of all the rows whose SSE never
 * rises.  They share each scan.
 */
void sampled_refine(Sampled *sampled, Model *models, int count);

#endif
