/* Whether a border between two k-means clusters cuts through one connected shape, such as a ring.
 */
#ifndef ENGINE_VALIDITY_SADDLE_H
#define ENGINE_VALIDITY_SADDLE_H

#include "engine/centroids/tally.h"

/* The arguments are those of measure_valley. */
bool cuts_a_shape(Host *host, const PointView *view, const Tally *tally, const double *centres);

/* No less than the bytes that it takes, for a view of count rows. */
double saddle_memory(const Space *space, int64_t count, int k);

#endif
