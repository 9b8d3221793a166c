/*
 * The moments of a large model in three bytes a cell, in place of forty.
 *
 * A mean is kept as its offset from the centre, in 16 bits, and a deviation in 8.  Both are
 * relative to the number's largest in any cluster.  A mean that lies on its centre stays exact, and
 * so does each cluster's sum of squares.
 */
#ifndef ENGINE_CENTROIDS_PACKED_MOMENTS_H
#define ENGINE_CENTROIDS_PACKED_MOMENTS_H

#include "engine/centroids/tally.h"

/* What a cluster's cells are multiplied by.  The lengths are 1 except under cosine. */
typedef struct ClusterFactors {
    double position_length;
    double mean_length;
    double position_squares;
} ClusterFactors;

/* What a number's largest codes stand for. */
typedef struct NumberRanges {
    double offset;
    double deviation;
    double position_deviation;
} NumberRanges;

/* Bytes alone, so that it is the same on every platform. */
typedef struct PackedCell {
    uint8_t offset_low;
    int8_t offset_high;
    uint8_t deviation;
} PackedCell;

struct PackedMoments {
    const double *centres;   /* [k][centre width] */
    ClusterFactors *factors; /* [k] */
    NumberRanges *ranges;    /* [numbers] */
    double *weights;         /* [k][numbers]; NULL if each is that of its cluster */
    PackedCell *cells;       /* [k][numbers] */
};

/* Whether some row lacked a number, so that the weights must be kept. */
bool moments_have_gaps(Host *host, const Space *space, const Tally *tally);

/* Fill the arrays that packed points to, given its centres. */
void moments_pack(Host *host, const Space *space, const Tally *tally, const PackedMoments *packed);

#endif
