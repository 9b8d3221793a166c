/*
 * Whether a border between two k-means clusters cuts through one connected shape, such as a ring.
 */
#ifndef ENGINE_VALIDITY_SADDLE_H
#define ENGINE_VALIDITY_SADDLE_H

#include "engine/centroids/tally.h"

/*
 * The draws are from draw_points, and not blurred: only real rows on a border make it a cut.  The
 * centres are those that the tally was made with.
 */
bool cuts_a_shape(Host *host, const Points *draws, const Tally *tally, const double *centres);

/* No less than the bytes that it takes, with count draws. */
double saddle_memory(const Space *space, int64_t count, int k);

#endif
