/* Lloyd's iterations on a view. */
#ifndef ENGINE_KMEANS_LLOYD_H
#define ENGINE_KMEANS_LLOYD_H

#include "engine/centroids/costs.h"
#include "engine/centroids/sums.h"

/*
 * Callers may change k and the centres as they like, and then call lloyd_assign or lloyd_run.  What
 * was learnt about the rows carries over, and the more so if centres keep their numbers.
 */
typedef struct Lloyd {
    const PointView *view;
    int capacity;
    size_t width; /* of a centre */
    int k;
    double *centres; /* [capacity + 1][width]: the last is scratch */
    Assigner assigner;
    Sums sums;         /* made when first needed; up to date after lloyd_run */
    int64_t uncounted; /* label changes that the sums have yet to see */
} Lloyd;

/* When to stop short of a fixed point: after an iteration that is within both limits. */
typedef struct Limits {
    int iterations;
    double tolerance; /* of the largest move, as a share of the spread */
    double gain;      /* of what moving the centres took off the SSE */
} Limits;

typedef enum Ending {
    ENDED_AT_LIMIT, /* of the iterations */
    ENDED_CLOSE,
    ENDED_SETTLED /* no row changed cluster */
} Ending;

typedef struct Progress {
    int iterations;
    Ending ending;
} Progress;

/* For up to capacity centres.  The view must outlive it. */
Lloyd lloyd_create(Host *host, const PointView *view, int capacity);
void lloyd_free(Host *host, Lloyd *lloyd);
double lloyd_memory(const Host *host, const Space *space, int64_t count, int capacity);

static inline double *lloyd_centre(const Lloyd *lloyd, int cluster)
{
    return lloyd->centres + cluster * lloyd->width;
}

void lloyd_set_centres(Lloyd *lloyd, int k, const double *centres);

/* Label the rows by the centres.  Returns how many labels changed. */
int64_t lloyd_assign(Host *host, Lloyd *lloyd);

/*
 * Move the centres of empty clusters onto far rows, and add more up to the k wanted; or, if every
 * row lies on its centre, drop the empty ones.  The sizes are the clusters' rows, and lie step
 * doubles apart.  Returns whether anything changed; if so, assign and ask again.
 */
bool lloyd_fill(Host *host, Lloyd *lloyd, int wanted, const double *sizes, size_t step);

/* The rows' mean squared distance from their mean.  They must have been assigned. */
double lloyd_variance(Host *host, Lloyd *lloyd);

/* Iterate.  The labels end as those of the centres, with no cluster empty. */
Progress lloyd_run(Host *host, Lloyd *lloyd, int wanted, Limits limits);

#endif
