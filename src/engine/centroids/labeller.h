/* Exact labels for rows that come a batch at a time and are seen once. */
#ifndef ENGINE_CENTROIDS_LABELLER_H
#define ENGINE_CENTROIDS_LABELLER_H

#include "engine/centroids/filter.h"
#include "engine/centroids/screen.h"

/* The label of a row whose distances are beyond the range of a double. */
#define OUT_OF_REACH (-1)

typedef struct Labeller {
    /* The caller fills in some rows, each of which has a position. */
    int capacity;
    int count;
    double *rows;
    double *positions;
    int32_t *labels;
    bool may_tie; /* one of them may be as near to a second centre */

    const Centres *centres;

    /* Private. */
    Filter filter;
    float *blocks; /* one for each worker */
    Screen screen; /* unused while its exact centres are NULL */
    struct BlockOutcome *outcomes;
} Labeller;

/* values holds the k centres, one after another.  Short of memory, it lowers the host's threads. */
Labeller labeller_create(Host *host, const Space *space, int k, const double *values);
void labeller_free(Host *host, Labeller *labeller);

/* Give the rows their positions, and the labels of centres_nearest.  It joins its threads. */
void labeller_label(Host *host, Labeller *labeller);

#endif
