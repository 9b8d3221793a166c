/*
 * The kernels of Elkan's method: updating a row's bounds, and float32 distances from the row to a
 * few centres, with a number per lane.
 *
 * Rounding x and c moves their distance D by at most 2^-24 (|x| + |c|), and |x| is at most |c| + D.
 * Rounding the sum moves it by less than g D, with the g of filter.c.
 */
#include "engine/centroids/elkan_kernels.h"
#include "engine/runtime/vectors.h"

#include <math.h>

#define CHAINS (NUMBER_PADDING / FLOAT_LANES)

/* A row or a centre that was cut off at FILTER_LIMIT gives an upper bound above this. */
#define TRUSTED_DISTANCE 0x1p27F

static int update_bounds(float *lower, const float *drifts, int count, float upper)
{
    int within = 0;

    for (int c = 0; c < count; c += FLOAT_LANES) {
        Floats bound = (floats_load(lower + c) - floats_load(drifts + c)) * ROUND_DOWN;

        floats_store(lower + c, bound);
        within += __builtin_popcount(ints_bits(bound <= upper));
    }
    return within;
}

/* The next row, which is fetched a line at a time while this one is measured. */
typedef struct NextRow {
    uintptr_t next;
    uintptr_t end;
} NextRow;

KERNEL_INLINE void fetch_line(NextRow *next_row)
{
    if (next_row->next < next_row->end) {
        __builtin_prefetch((const void *)next_row->next);
        next_row->next += LINE_BYTES;
    }
}

KERNEL_INLINE void convert_row(const Filter *filter, const ElkanRow *row, NextRow *next_row)
{
    const int numbers = filter->space->numbers;
    const int whole = (numbers - 1) / NUMBER_PADDING * NUMBER_PADDING;
    const int rest = (int)smaller(whole, numbers - DOUBLE_LANES);
    const double *position = row->position;
    const double *origin = filter->origin;
    const double magnification = filter->magnification;
    float *scratch = row->scratch;

    for (int j = 0; j < whole; j += NUMBER_PADDING) {
        fetch_line(next_row);
        fetch_line(next_row);
        narrow_numbers(scratch + j, position + j, origin + j, magnification, FILTER_LIMIT,
                       NUMBER_PADDING);
    }
    narrow_numbers(scratch + rest, position + rest, origin + rest, magnification, FILTER_LIMIT,
                   numbers - rest);
    for (int j = numbers; j % NUMBER_PADDING != 0; j++)
        scratch[j] = 0;
}

KERNEL_INLINE Floats add_square(Floats sum, const float *row, const float *centre, bool has_missing)
{
    Floats difference = floats_load(row) - floats_load(centre);

    difference = has_missing ? where_present(difference, difference) : difference;
    return floats_multiply_add(difference, difference, sum);
}

KERNEL_INLINE float distance_to(const float *row, const float *centre, int count, bool has_missing,
                                NextRow *next_row)
{
    Floats chains[CHAINS];
    float lanes[FLOAT_LANES];

    for (int v = 0, at = 0; v < CHAINS; v++, at += FLOAT_LANES)
        chains[v] = add_square(floats_all(0), row + at, centre + at, has_missing);
    for (int j = NUMBER_PADDING; j < count; j += NUMBER_PADDING) {
        fetch_line(next_row);
        for (int v = 0, at = j; v < CHAINS; v++, at += FLOAT_LANES)
            chains[v] = add_square(chains[v], row + at, centre + at, has_missing);
    }
    for (int v = 1; v < CHAINS; v++)
        chains[0] += chains[v];
    floats_store(lanes, chains[0]);
    for (int half = FLOAT_LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    }
    return sqrtf(lanes[0]);
}

/* Renews the lower bound, and returns the upper. */
KERNEL_INLINE float measure_pair(const Filter *filter, const ElkanRow *row, int centre,
                                 NextRow *next_row)
{
    const int count = padded_numbers(filter->space->numbers);
    const float *to = filter->by_centre + (size_t)centre * count;
    const float distance = filter->has_missing
                               ? distance_to(row->scratch, to, count, true, next_row)
                               : distance_to(row->scratch, to, count, false, next_row);
    const float error =
        distance * filter->error + sqrtf(filter->offsets[centre]) * 0x1p-22F + 0x1p-50F;

    row->lower[centre] = distance - error;
    return distance + error;
}

/* A bit for each centre, in a vector from first on, whose bound is within the upper. */
KERNEL_INLINE uint64_t candidates_from(const Filter *filter, const ElkanRow *row, int first)
{
    uint64_t candidates = ints_bits(floats_load(row->lower + first) <= row->upper);

    return candidates & (((uint64_t)1 << smaller(filter->k - first, FLOAT_LANES)) - 1);
}

static bool measure_candidates(const Filter *filter, ElkanRow *row)
{
    NextRow next_row = {(uintptr_t)row->next, (uintptr_t)(row->next + filter->space->numbers)};

    convert_row(filter, row, &next_row);

    const int start = row->label;
    int candidates_left = 0;

    row->upper = measure_pair(filter, row, start, &next_row);
    for (int first = 0; first < filter->k; first += FLOAT_LANES) {
        for (uint64_t candidates = candidates_from(filter, row, first); candidates != 0;) {
            const int centre = first + pop_bit(&candidates);
            const float upper =
                centre != start ? measure_pair(filter, row, centre, &next_row) : INFINITY;

            row->label = upper < row->upper ? centre : row->label;
            row->upper = upper < row->upper ? upper : row->upper;
        }
    }
    for (int first = 0; first < filter->k; first += FLOAT_LANES)
        candidates_left += __builtin_popcountll(candidates_from(filter, row, first));
    row->upper = row->upper < TRUSTED_DISTANCE ? row->upper : INFINITY;
    return candidates_left == 1 && row->upper < INFINITY;
}

const ElkanKernels SIMD_NAME(elkan_kernels) = {update_bounds, measure_candidates};
