/*
 * Codes: long vectors rounded to a byte a number, each with a step of its own (scalar
 * quantisation).  Their dot products are sums of integers, so they are the same on every CPU, and
 * up to four times as quick as those of float32.
 *
 * A row's code is signed, from -127 to 127.  A centre's is 64 plus or minus 63, because the x86
 * instructions take one unsigned operand, and before VNNI they overflow on an eighth bit.
 */
#ifndef ENGINE_CENTROIDS_CODES_H
#define ENGINE_CENTROIDS_CODES_H

#include "engine/data/point_view.h"
#include "engine/runtime/simd.h"

#define ROW_CODE_LIMIT 127
#define CENTRE_CODE_LIMIT 63
#define CENTRE_CODE_ZERO 64

/* Codes repay from so many numbers.  Past the most, a dot product could overflow. */
#define LEAST_CODED_NUMBERS 32
#define MOST_CODED_NUMBERS 65536

/* So many rows meet each centre while it is in the first-level cache. */
#define CODED_BATCH 16

/* Scores are dealt into so many groups, and their arrays are padded to a multiple of it. */
#define SCORE_GROUPS 16

static inline bool codes_apply(const Space *space)
{
    return space->categories == 0 && space->numbers >= LEAST_CODED_NUMBERS &&
           space->numbers <= MOST_CODED_NUMBERS;
}

/* The entries of a code, and of the floats that it is made from: the numbers, any levels, then 0.
 */
static inline size_t code_stride(const Space *space)
{
    return divide_up(space_centre_width(space), 64) * 64;
}

/* The entries of an array of scores.  The spare group keeps rows out of one set of the cache. */
static inline size_t score_stride(int k)
{
    return (divide_up(k, SCORE_GROUPS) + 1) * SCORE_GROUPS;
}

/* Codes stand for (position - origin) * magnification, cut off at FILTER_LIMIT. */
typedef struct Frame {
    int numbers;
    size_t stride;
    double *origin;
    double magnification;
} Frame;

/* A frame whose origin lies among the bulk of the rows.  Free the origin afterwards. */
Frame frame_of_view(Host *host, const PointView *view);
double frame_memory(const Space *space);

/* What goes with the bytes of a code. */
typedef struct Code {
    float step;
    float squares; /* the squared length of the rounded vector */
    int32_t sum;   /* of its integers */
} Code;

/* These vary with the vector width, so they may only feed a bound. */
typedef struct Rounding {
    float squares; /* the squared length before rounding; NaN if a value is missing */
    float error;   /* how far rounding moved the vector */
} Rounding;

typedef struct CodedCentres {
    int k;
    size_t stride;
    uint8_t *codes; /* [capacity][stride] */

    /* Each [score_stride(capacity)]. */
    float *steps;
    float *squares;
    float *lengths;
    float *errors;
} CodedCentres;

CodedCentres coded_centres_create(Host *host, const Space *space, int capacity);
void coded_centres_free(Host *host, CodedCentres *centres);
double coded_centres_memory(const Space *space, int capacity);

/* Set k.  The spare entries of the last group get infinite scores. */
void coded_centres_resize(CodedCentres *centres, int k);

/* Code one centre.  Its length and error stay 0.  Safe in a task. */
void coded_centres_set(const CodedCentres *centres, int index, const float *values);

/* The squared distance between a coded row and a coded centre, from their product. */
static inline float coded_sqdist(const CodedCentres *centres, int index, Code row, int32_t product)
{
    const float dot = (float)(product - CENTRE_CODE_ZERO * row.sum) * row.step;
    const float squared = row.squares + centres->squares[index] - 2 * dot * centres->steps[index];

    return squared > 0 ? squared : 0;
}

typedef struct CodeKernels {
    /* Write a position in the frame, as floats. */
    void (*narrow)(const Frame *frame, const double *position, float *values);

    /* The length of the position that such floats stand for; and multiply it by a factor. */
    double (*length)(const Frame *frame, const float *values);
    void (*stretch)(const Frame *frame, float *values, double factor);

    /* Round to integers within the limit, and add zero to each.  A missing value counts as 0. */
    Code (*encode)(const float *values, size_t stride, int limit, int zero, void *bytes);
    Rounding (*rounding)(const float *values, size_t stride, float step);

    /* Add four rows' integers, each times its factor, to the sums. */
    void (*accumulate)(const int8_t *const rows[4], const float factors[4], size_t stride,
                       float *sums);

    /*
     * The products of each row's bytes with those of count centres: the ones listed, or if that is
     * NULL the first.  They go to [rows][score_stride(count)].
     */
    void (*multiply)(const int8_t *const *rows, int row_count, const CodedCentres *centres,
                     const uint16_t *listed, int count, int32_t *products);

    /* squares - 2 (row . centre + per_length * length + per_error * error), for every centre. */
    void (*score)(const CodedCentres *centres, Code row, const int32_t *products, float per_length,
                  float per_error, float *scores);

    /* A low score that at least so many reach, up to SCORE_GROUPS.  For 1 it is the lowest. */
    float (*low_score)(const float *scores, int k, int reached_by);

    /* List the centres whose scores are at most the limit, in order.  Returns how many. */
    int (*list_within)(const float *scores, int k, float limit, uint16_t *listed);
} CodeKernels;

SIMD_DECLARE(CodeKernels, code_kernels);

#endif
