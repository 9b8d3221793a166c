/* K-means written straight from its definitions, in long double, to check the engine against. */
#ifndef TEST_NAIVE_KMEANS_H
#define TEST_NAIVE_KMEANS_H

#include "support.h"

#include "engine/kmeans/fit.h"

/* Every point's position, one after another. */
double *all_positions(Host *host, const Points *points);

double naive_distance(const Space *space, const double *position, const double *centre);

/* Move each centre to the mean of its points. */
void naive_means(const Points *points, const double *positions, const int32_t *labels, int k,
                 double *centres);

/* Centres on the first k points, with 0 or equal shares for their missing values. */
double *first_points_as_centres(Host *host, const Points *points, int k);

KmeansSettings default_settings(int k, uint64_t seed);

double total_sse(const KmeansFit *fit);

/* Check every promise of fit.h that holds whatever the algorithm. */
void check_promises(Host *host, const Points *points, const KmeansSettings *settings,
                    const KmeansFit *fit, const char *what);

/* Unscaled points from count rows of so many numbers.  The weights may be NULL. */
Points points_of(Host *host, int64_t count, int numbers, const double *values,
                 const double *weights);

#endif
