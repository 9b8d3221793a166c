/* Lloyd's iterations on a view of some points. */
#ifndef ENGINE_KMEANS_LLOYD_H
#define ENGINE_KMEANS_LLOYD_H

#include "engine/centroids/sums.h"
#include "engine/kmeans/fit.h"

/*
 * Callers may change k and the centres as they like, and then call lloyd_assign or lloyd_run.  The
 * bounds and sums that save work carry over, and save the most if centres keep their numbers.
 */
typedef struct Lloyd {
    const PointView *view;
    int capacity;
    size_t width; /* of a centre */
    int k;
    double *centres; /* [capacity + 1][width]: the last is scratch */
    Assigner assigner;
    Sums sums;   /* of the labels, after a run that is not exact */
    Tally tally; /* of the labels, after an exact run */
} Lloyd;

typedef struct LloydOptions {
    int iterations; /* at most */

    /* A run also stops after an iteration that stays below both of these. */
    double
        tolerance; /* any centre's move, over the rows' root mean square distance from their mean */
    double gain;   /* what moving the centres takes off the SSE */

    bool is_exact;         /* take the means from a tally, and not from running sums */
    StepObserver observer; /* for an exact run; or NULL */
    void *observer_context;
} LloydOptions;

typedef enum Ending {
    ENDED_AT_LIMIT, /* of the iterations */
    ENDED_CLOSE,    /* within the tolerance and the gain */
    ENDED_SETTLED   /* no row changed cluster */
} Ending;

typedef struct Progress {
    int iterations;
    Ending ending;
} Progress;

/* For up to capacity centres.  The view must outlive it. */
Lloyd lloyd_create(Host *host, const PointView *view, int capacity);
void lloyd_free(Host *host, Lloyd *lloyd);
double lloyd_memory(const Host *host, const Space *space, int64_t count, int capacity);

/* The same with a screened assigner. */
Lloyd lloyd_create_screened(Host *host, const PointView *view, int capacity);
double lloyd_screened_memory(const Host *host, const Space *space, int64_t count, int capacity);

static inline double *lloyd_centre(const Lloyd *lloyd, int cluster)
{
    return lloyd->centres + cluster * lloyd->width;
}

void lloyd_set_centres(Lloyd *lloyd, int k, const double *centres);

/* Label the rows by the centres.  Returns how many labels changed. */
int64_t lloyd_assign(Host *host, Lloyd *lloyd);

/*
 * After lloyd_assign, move the centres whose clusters the tally has as empty onto far rows, and add
 * more up to the k wanted.  Returns false if there was none to place, or every row is on a centre.
 */
bool lloyd_fill_empty(Host *host, Lloyd *lloyd, const Tally *tally, int wanted);

/*
 * Iterate.  The labels end as those of the centres, and no cluster is empty.  There are fewer
 * centres than wanted only if every row lies on one.
 */
Progress lloyd_run(Host *host, Lloyd *lloyd, int wanted, LloydOptions options);

#endif
