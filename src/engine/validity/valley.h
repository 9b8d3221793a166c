/* How empty the space between neighbouring clusters is. */
#ifndef ENGINE_VALIDITY_VALLEY_H
#define ENGINE_VALIDITY_VALLEY_H

#include "engine/centroids/tally.h"

/*
 * From 0, where the rows are as dense between the tally's clusters as within them, to 1, where each
 * cluster stands apart.  What chance could give is taken off.  The view is from blur_draws, and
 * the centres are those that the tally was made with.
 */
double measure_valley(Host *host, const PointView *view, const Tally *tally, const double *centres);

/* The clusters' means, in a new array.  Under cosine they differ from the centres, of length 1. */
double *plain_means(Host *host, const Space *space, const Tally *tally, const double *centres);

double valley_memory(const Host *host, const Space *space, int k);

#endif
