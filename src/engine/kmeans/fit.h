/* Fitting k-means to points. */
#ifndef ENGINE_KMEANS_FIT_H
#define ENGINE_KMEANS_FIT_H

#include "engine/centroids/tally.h"

#define MAX_CLUSTERS 65535

#define DEFAULT_MAX_ITERATIONS 300
#define DEFAULT_TOLERANCE 1e-2

typedef enum Effort { EFFORT_NORMAL, EFFORT_FAST, EFFORT_BEST } Effort;

typedef enum Seeding { SEEDING_PLUS_PLUS, SEEDING_RANDOM } Seeding;

/* How clusters are numbered. */
typedef struct Numbering {
    bool as_started;  /* keep the order of the starting centres, and ignore the rest */
    int first_column; /* by this column's mean or commonest level, then by each column in turn */
    bool descending;  /* of first_column alone */

    /* If set, a number's mean comes from this and not from the tally.  It must not jump out. */
    double (*mean)(const void *context, const Moments *cluster_moments, int number);
    const void *context;
} Numbering;

typedef struct KmeansFit {
    int k;           /* below the k asked for only if every point lies on its centre */
    double *centres; /* [k][centre width]: what the labels are measured from */
    int32_t *labels; /* per point, from 0: with no prices, exactly centres_nearest.  All are used */
    Tally tally;     /* of those labels */
    int iterations;
    bool converged; /* stopped by the tolerance or because nothing moved, not by max_iterations */
    double *prices; /* [k] under size limits that bind, in the block of the centres; or NULL */
} KmeansFit;

/*
 * Sees the centres after so many Lloyd iterations, 0 being the start, with the rows assigned to
 * them.  No thread is alive, so it may raise an error.
 */
typedef void (*StepObserver)(void *context, const KmeansFit *step);

typedef struct KmeansSettings {
    int k;
    uint64_t seed;
    Effort effort;
    Seeding seeding;
    const double *start; /* k centres, from which plain Lloyd runs on every point; or NULL */
    int max_iterations;
    double tolerance; /* a share of the points' root mean square distance from their mean */
    Numbering numbering;
    StepObserver observer; /* if set, the fit is plain Lloyd from the start or from one seeding */
    void *observer_context;
} KmeansSettings;

/* There must be a point.  The result depends on nothing but the points and the settings. */
KmeansFit kmeans_fit_points(Host *host, const Points *points, const KmeansSettings *settings);

void kmeans_fit_free(Host *host, KmeansFit *fit);

/* No less than the bytes that kmeans_fit_points must have, beyond the points themselves. */
double kmeans_fit_memory(const Host *host, const Space *space, int64_t count, int k);

#endif
