/* The points that k-means is fitted on, for a function of a source: all its rows, or a sample. */
#ifndef KMEANS_SOURCE_POINTS_H
#define KMEANS_SOURCE_POINTS_H

#include "call/group.h"
#include "kmeans/sampled.h"

/* A source's rows, ready for k-means. */
typedef struct SourcePoints {
    SourceCall call;
    Prepared *prepared; /* NULL if there is no point */
    bool is_in_memory;  /* or else the group has no rows */
    Sampled *sampled;   /* if set, the points are only its sample */
} SourcePoints;

/* Read all of a source, or if it does not fit in memory or lies on shards, draw a sample. */
SourcePoints source_points(FunctionCallInfo fcinfo, const Signature *signature, FitMemory memory);

#endif
