/*
 * Float32 bounds on the distances from blocks of rows to the centres.
 *
 * They settle the label of nearly every row.  Their rounding varies with the CPU, so they only ever
 * say which float8 distances need not be worked out.
 */
#ifndef ENGINE_CENTROIDS_FILTER_H
#define ENGINE_CENTROIDS_FILTER_H

#include "engine/centroids/centres.h"
#include "engine/data/point_view.h"
#include "engine/runtime/simd.h"

/* A block holds a float per column for so many rows, laid out as the kernels please. */
#define BLOCK_ROWS 64

/* The kernels score so many centres at once. */
#define TILE_CENTRES 4

/* Coordinates are cut off here, so that no square overflows.  That can only shorten a distance. */
#define FILTER_LIMIT 0x1p50

/* Multipliers that carry a float32 result past its rounding. */
#define ROUND_UP (1 + 0x1p-21F)
#define ROUND_DOWN (1 - 0x1p-21F)

/* The filter works on (position - origin) * zoom, and all its distances are in that unit. */
typedef struct Filter {
    const Space *space;
    bool has_missing;
    double *origin;
    double zoom;
    float error; /* g: the share of |x|^2 + |c|^2 that rounding can add to a squared distance */

    int k;
    float *factors;     /* -2c, in [k / TILE_CENTRES][numbers][TILE_CENTRES] */
    float *offsets;     /* [k]: (1 - g) |c|^2 */
    float *level_costs; /* [levels + 1][centres_stride(k)]; the last row, of zeros, is for a gap */
    float *by_centre;   /* [k][padded_numbers]: c itself, if the caller gives it room */
} Filter;

/* A centre's first factor.  The others follow TILE_CENTRES apart. */
static inline float *filter_factors(const Filter *filter, size_t centre)
{
    return filter->factors + (centre - centre % TILE_CENTRES) * filter->space->numbers +
           centre % TILE_CENTRES;
}

#define NUMBER_PADDING 32

static inline int padded_numbers(int numbers)
{
    return (numbers + NUMBER_PADDING - 1) / NUMBER_PADDING * NUMBER_PADDING;
}

/* Take the lowest bit that is set, and return its place. */
static inline int pop_bit(uint64_t *bits)
{
    int place = __builtin_ctzll(*bits);

    *bits &= *bits - 1;
    return place;
}

Filter filter_create(Host *host, const PointView *view, int capacity);
void filter_load(Host *host, Filter *filter, int k, const double *values, const Centres *centres);
void filter_free(Host *host, Filter *filter);
double filter_memory(const Space *space, int capacity);

/* An upper bound, in the filter's unit, on the root of a squared float8 distance. */
float filter_above(const Filter *filter, double squared_distance);

/* What the filter makes of a block. */
typedef struct Verdict {
    int32_t labels[BLOCK_ROWS];
    float upper[BLOCK_ROWS]; /* of the squared distance to that centre, unless in doubt */
    float lower[BLOCK_ROWS]; /* of the squared distance to any other */
    uint64_t doubts;         /* a bit for each row whose label may be wrong */
} Verdict;

typedef struct FilterKernels {
    void (*judge)(const Filter *filter, const float *block, Verdict *verdict, Prefetch prefetch);

    /* Also bound every distance from below, in [k][BLOCK_ROWS].  For numbers only. */
    void (*judge_all)(const Filter *filter, const float *block, Verdict *verdict, float *lower);

    /* Each row's squared distance to its label's centre, unzoomed: rough, but the same on any CPU.
     */
    void (*rough_costs)(const Filter *filter, const float *block, const int32_t *labels,
                        double *costs);

    /* Copy a block's labels.  Returns a bit for each that changed. */
    uint64_t (*copy_labels)(const int32_t *from, int32_t *to);

    /* How much nearer each row is to its centre than to any other, at least; or below 0. */
    void (*leads)(const Verdict *verdict, float *leads);

    /* Take each label's loss from a block's leads.  Returns a bit for each lead that is gone. */
    uint64_t (*shorten_leads)(float *leads, const int32_t *labels, const float *losses);
} FilterKernels;

SIMD_DECLARE(FilterKernels, filter_kernels);

#endif
