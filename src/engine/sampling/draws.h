/* Unweighted draws that stand for weighted points, for statistics that count rows. */
#ifndef ENGINE_SAMPLING_DRAWS_H
#define ENGINE_SAMPLING_DRAWS_H

#include "engine/data/point_view.h"

/*
 * So many draws, each point being drawn in proportion to its weight, and so perhaps more than once.
 * Their origins are indices into the points.  Release them with points_free.
 */
Points draw_points(Host *host, const Points *points, int64_t size);

/* How many independent rows the points are worth. */
double effective_rows(Host *host, const Points *points);

/*
 * The draws as a placed view, each number being spread at random over the step between its
 * neighbouring values.  The gaps between 1, 2 and 3 then no longer look like clusters.  Release it
 * with view_free.
 */
PointView blur_draws(Host *host, const Points *draws, uint64_t seed);

/* The bytes that so many draws and their view take. */
double draws_memory(const Space *space, int64_t size);

#endif
