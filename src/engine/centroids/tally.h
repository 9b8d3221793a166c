/* The statistics of each cluster, from labelled rows.  Tallies of separate rows can be merged. */
#ifndef ENGINE_CENTROIDS_TALLY_H
#define ENGINE_CENTROIDS_TALLY_H

#include "engine/centroids/centres.h"
#include "engine/data/moments.h"
#include "engine/data/point_view.h"

/* One number within one cluster, over the rows that have it.  All zero if none has. */
typedef struct Moments {
    double weight;
    double mean;    /* in the user's units; exact when all values are equal */
    double squares; /* the weighted sum of (x - mean)^2 */
    double position_mean;
    double position_squares;
} Moments;

typedef struct ClusterTotals {
    double rows;
    double weight;
    double sse;      /* the weighted sum of squared distances to the centre that gave the label */
    double distance; /* the weighted sum of their roots */
} ClusterTotals;

typedef struct PackedMoments PackedMoments;

/* Plain arrays of doubles, which a stored model holds as they are, unless it packs the moments. */
typedef struct Tally {
    int k;
    ClusterTotals *totals;       /* [k] */
    Moments *moments;            /* [k][numbers] */
    double *level_weights;       /* [k][levels] */
    const PackedMoments *packed; /* if not NULL, there are no moments, and no rows can be added */
} Tally;

Moments tally_unpack_cell(const Space *space, const Tally *tally, int cluster, int number);

/* The moments of one number in one cluster, packed or not. */
static inline Moments tally_cell(const Space *space, const Tally *tally, int cluster, int number)
{
    return tally->packed != NULL ? tally_unpack_cell(space, tally, cluster, number)
                                 : tally->moments[(size_t)cluster * space->numbers + number];
}

static inline size_t tally_bytes(const Space *space, int k)
{
    return k * (sizeof(ClusterTotals) + space->numbers * sizeof(Moments) +
                space_levels(space) * sizeof(double));
}

/* An empty tally, whose three arrays are one block of so many bytes. */
Tally tally_create(Host *host, const Space *space, int k);
void tally_clear(Host *host, const Space *space, const Tally *tally);
void tally_free(Host *host, Tally *tally);

/* Tally labelled points, in their order.  Labels count from 0. */
Tally tally_points(Host *host, const Points *points, int k, const double *centres,
                   const int32_t *labels);

/* Add the rows of a view to a tally of the same centres. */
void tally_add(Host *host, Tally *tally, const PointView *view, const Centres *centres,
               const int32_t *labels);

/* No less than the bytes of a tally, and of tally_add on count rows. */
double tally_memory(const Host *host, const Space *space, int64_t count, int k);

/* Add other's rows to the tally. */
void tally_merge(const Space *space, Tally *tally, const Tally *other);

/* The same, from one of other's clusters to one of the tally's. */
void tally_merge_cluster(const Space *space, Tally *tally, int to, const Tally *other, int from);

/* The moments of the rows behind both, of which a is the heavier. */
static inline Moments joined_moments(Moments a, Moments b)
{
    Moments both = {.weight = a.weight + b.weight};

    if (b.weight == 0)
        return a;
    merge_moments((MeanAndSquares){a.weight, a.mean, a.squares},
                  (MeanAndSquares){b.weight, b.mean, b.squares}, &both.mean, &both.squares);
    merge_moments((MeanAndSquares){a.weight, a.position_mean, a.position_squares},
                  (MeanAndSquares){b.weight, b.position_mean, b.position_squares},
                  &both.position_mean, &both.position_squares);
    return both;
}

/* Add the rows behind other to the moments, or to the totals. */
static inline void moments_merge(Moments *moments, const Moments *other)
{
    if (moments->weight >= other->weight)
        *moments = joined_moments(*moments, *other);
    else
        *moments = joined_moments(*other, *moments);
}

void totals_merge(ClusterTotals *totals, const ClusterTotals *other);

/*
 * Move a centre, or each, to its cluster's mean.  A feature that none of its rows has stays put, or
 * under cosine becomes 0.
 */
void tally_move_centre(const Space *space, const Tally *tally, int cluster, double *centre);
void tally_move_centres(const Space *space, const Tally *tally, double *centres);

/* What the SSE would be if the same rows were measured from these centres. */
double tally_squares_about(const Space *space, const Tally *tally, const double *centres);

/* The sum of the clusters' totals. */
ClusterTotals tally_totals(const Tally *tally);

#endif
