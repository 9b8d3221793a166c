/* The two best different solutions that a search of a sample has seen. */
#ifndef ENGINE_KMEANS_FINALISTS_H
#define ENGINE_KMEANS_FINALISTS_H

#include "engine/kmeans/lloyd.h"

typedef struct Finalist {
    int k;
    double sse;
    double *centres;
} Finalist;

typedef struct Finalists {
    const PointView *sample;
    double weight; /* of the sample */
    Finalist best;
    Finalist rival;
} Finalists;

Finalists finalists_create(Host *host, const PointView *sample, int k);
void finalists_free(Host *host, Finalists *finalists);
double finalists_memory(const Space *space, int k);

/* Consider the centres of a Lloyd on the sample. */
void finalists_offer(Finalists *finalists, const Lloyd *lloyd, double sse);

/* Leave the better in a Lloyd on all the rows, asking them if the sample cannot tell. */
void finalists_decide(Host *host, const Finalists *finalists, Lloyd *all);

#endif
