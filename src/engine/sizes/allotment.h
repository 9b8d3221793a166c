/* Giving whole rows to centres within limits: all the points, or an even sample of them. */
#ifndef ENGINE_SIZES_ALLOTMENT_H
#define ENGINE_SIZES_ALLOTMENT_H

#include "engine/sizes/limits.h"
#include "engine/sizes/transport.h"

typedef struct Allotment {
    PointView view; /* placed */
    Centres *centres;
    Transport transport; /* has the labels and the prices */
    int64_t total;       /* these four are masses */
    int64_t least;
    int64_t most;
    int64_t heaviest; /* of a row, under limits on weight */
} Allotment;

/* For count of the points.  The limits are those of all of them. */
Allotment allotment_create(Host *host, const Points *points, int64_t count, int k,
                           SizeLimits limits);
void allotment_free(Host *host, Allotment *allotment);

/* Label the rows, from the transport's prices as a guess.  No cluster is left empty. */
void allot(Host *host, Allotment *allotment, const double *centres);

/*
 * Make the last labels final: try harder to meet limits on weight, and take the prices off the
 * borders.  The scale is a typical squared distance.
 */
void allotment_settle(Host *host, Allotment *allotment, double scale);

#endif
