/*
 * The filter: float32 bounds on the distances from blocks of rows to the centres.
 *
 * The bounds decide the label of nearly every row.  The rest are ambiguous, and go to the float8
 * routine of centres.h.  Float32 rounding varies with the CPU, so the filter only ever says which
 * float8 distances need not be worked out, and no result depends on it.
 */
#ifndef ENGINE_CENTROIDS_FILTER_H
#define ENGINE_CENTROIDS_FILTER_H

#include "engine/centroids/centres.h"
#include "engine/data/point_view.h"
#include "engine/runtime/simd.h"

/* A block holds a float per column for so many rows, laid out as panels.h says. */
#define BLOCK_ROWS 64

/* The kernels score so many centres at once. */
#define TILE_CENTRES 4

/* Coordinates are cut off here, so that no square overflows.  That can only shorten a distance. */
#define FILTER_LIMIT 0x1p50

/* Multipliers that carry a float32 result past its rounding. */
#define ROUND_UP (1 + 0x1p-21F)
#define ROUND_DOWN (1 - 0x1p-21F)

/* It works on (position - origin) * magnification, and its distances are in that unit. */
typedef struct Filter {
    const Space *space;
    bool has_missing; /* may be cleared afterwards, for rows that lack nothing */
    double *origin;
    double magnification;
    float error; /* g: the share of |x|^2 + |c|^2 that rounding can add to a squared distance */

    int k;
    float *factors;     /* -2c, in [k / TILE_CENTRES][numbers][TILE_CENTRES] */
    float *offsets;     /* [k]: (1 - g) |c|^2 */
    float *level_costs; /* [levels + 1][centres_stride(k)]; the last row, of zeros, is for NULL */
    float *by_centre;   /* [k][padded_numbers]: c itself, if the caller gives it room */
} Filter;

/* A centre's first factor.  The others follow TILE_CENTRES apart. */
static inline float *filter_factors(const Filter *filter, size_t centre)
{
    return filter->factors + (centre - centre % TILE_CENTRES) * filter->space->numbers +
           centre % TILE_CENTRES;
}

/* A row of by_centre is padded with zeros to a multiple of this. */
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
/* Take the centres, which are given both as plain values and as prepared. */
void filter_load(Host *host, Filter *filter, const double *values, const Centres *centres);
void filter_free(Host *host, Filter *filter);
double filter_memory(const Space *space, int capacity);

/* Roughly the time to filter a row against k centres.  It sizes tasks, and changes no result. */
static inline double filter_nanoseconds(const Space *space, int k)
{
    return 0.4 + 0.03 * space->numbers +
           k * (0.06 + 0.02 * space->numbers + 0.08 * space->categories);
}

/* An upper bound, in the filter's unit, on the root of a squared float8 distance. */
float filter_above(const Filter *filter, double squared_distance);

/* What the filter makes of a block. */
typedef struct FilterResult {
    int32_t labels[BLOCK_ROWS];
    float upper[BLOCK_ROWS]; /* of the squared distance to that centre, unless ambiguous */
    float lower[BLOCK_ROWS]; /* of the squared distance to any other */
    uint64_t ambiguous;      /* a bit for each row whose label may be wrong */
} FilterResult;

typedef struct FilterKernels {
    /* Label a block, fetching other rows meanwhile. */
    void (*label)(const Filter *filter, const float *block, FilterResult *result,
                  Prefetch prefetch);

    /* Also bound every distance from below, in [k][BLOCK_ROWS].  For numbers only. */
    void (*label_with_bounds)(const Filter *filter, const float *block, FilterResult *result,
                              float *lower);

    /* Copy a block's labels.  Returns a bit for each that changed. */
    uint64_t (*copy_labels)(const int32_t *from, int32_t *to);

    /* A lower bound on how much nearer each row is to its centre than to any other. */
    void (*margins)(const FilterResult *result, float *margins);

    /* Take each label's loss from a block's margins.  Returns a bit for each that is used up. */
    uint64_t (*shrink_margins)(float *margins, const int32_t *labels, const float *losses);
} FilterKernels;

SIMD_DECLARE(FilterKernels, filter_kernels);

#endif
