/*
 * Laying centres out for the float8 kernels, and the rules for moving a centre.
 *
 * A category costs a row one look-up per centre, however many levels it has: the distance from
 * each level to each centre's shares is worked out beforehand.
 */
#include "engine/centroids/centres.h"
#include "engine/data/space_kernels.h"

#include <math.h>
#include <string.h>

/* The doubles follow the struct, and stay aligned. */
#define HEADER_BYTES ((sizeof(Centres) + 63) & ~(size_t)63)

double centres_memory(const Space *space, int capacity)
{
    double values = (double)centres_stride(capacity) * space_centre_width(space) +
                    (double)capacity * space->numbers;

    return HEADER_BYTES + values * sizeof(double);
}

Centres *centres_create(Host *host, const Space *space, int capacity)
{
    Centres *centres = host_alloc(host, (size_t)centres_memory(space, capacity), 1);
    double *values = (double *)centres + HEADER_BYTES / sizeof(double);
    size_t stride = centres_stride(capacity);

    *centres = (Centres){.numbers = space->numbers,
                         .categories = space->categories,
                         .level_start = space->level_start,
                         .mismatch = space->mismatch,
                         .coordinates = values,
                         .level_costs = values + stride * space->numbers,
                         .by_centre = values + stride * space_centre_width(space)};
    return centres;
}

void centres_replace(Centres *centres, int index, const double *centre)
{
    const size_t stride = centres->stride;
    const double *shares = centre + centres->numbers;

    for (int j = 0; j < centres->numbers; j++) {
        centres->coordinates[j * stride + index] = centre[j];
        centres->by_centre[(size_t)index * centres->numbers + j] = centre[j];
    }
    for (int j = 0; j < centres->categories; j++) {
        double squares = 0;

        for (int level = centres->level_start[j]; level < centres->level_start[j + 1]; level++)
            squares += shares[level] * shares[level];
        for (int level = centres->level_start[j]; level < centres->level_start[j + 1]; level++) {
            double others = squares - shares[level] * shares[level];
            double own = (1 - shares[level]) * (1 - shares[level]);

            centres->level_costs[level * stride + index] =
                centres->mismatch[j] / 2 * (others + own);
        }
    }
}

static void fill_spare_lanes(double *table, int rows, int stride)
{
    for (int j = 0; j < rows; j++) {
        for (int lane = 0; lane < 8; lane++)
            table[(size_t)j * stride + stride - 8 + lane] = INFINITY;
    }
}

void centres_load(Host *host, Centres *centres, int k, const double *values)
{
    const int levels = centres->categories > 0 ? centres->level_start[centres->categories] : 0;
    const int width = centres->numbers + levels;

    centres->k = k;
    centres->stride = centres_stride(k);
    fill_spare_lanes(centres->coordinates, centres->numbers, centres->stride);
    fill_spare_lanes(centres->level_costs, levels, centres->stride);
    for (int index = 0; index < k; index++) {
        centres_replace(centres, index, values + (size_t)index * width);
        host_check_at(host, index, width);
    }
}

Centres *centres_prepare(Host *host, const Space *space, int k, const double *centres)
{
    Centres *prepared = centres_create(host, space, k);

    centres_load(host, prepared, k, centres);
    return prepared;
}

void centres_free(Host *host, Centres *centres)
{
    host_free(host, centres);
}

double centre_sqdist(const Space *space, const double *a, const double *b)
{
    const SpaceKernels *kernels = SIMD_PICK(space_kernels);
    double sqdist = kernels->sqdist(a, b, space->numbers);

    for (int j = 0; j < space->categories; j++) {
        int first = space->numbers + space->level_start[j];
        int levels = space->level_start[j + 1] - space->level_start[j];

        sqdist += space->mismatch[j] / 2 * kernels->sqdist(a + first, b + first, levels);
    }
    return sqdist;
}

void centre_normalise(const Space *space, double *centre)
{
    double squares = 0;

    if (space->metric != METRIC_COSINE)
        return;
    for (int j = 0; j < space->numbers; j++)
        squares += centre[j] * centre[j];

    /* Leave a length of 1 but for rounding, so that the mean of equal rows stays on them. */
    if (squares > 0 && fabs(squares - 1) > (space->numbers + 4) * 0x1p-52) {
        double length = sqrt(squares);

        for (int j = 0; j < space->numbers; j++)
            centre[j] /= length;
    }
}

void centre_move_onto(const Space *space, double *centre, const double *position)
{
    /* Under cosine the values present already make up the whole length. */
    for (int j = 0; j < space->numbers; j++) {
        if (!isnan(position[j]))
            centre[j] = position[j];
        else if (space->metric == METRIC_COSINE)
            centre[j] = 0;
    }
    for (int j = 0; j < space->categories; j++) {
        double *shares = centre + space->numbers + space->level_start[j];
        double code = position[space->numbers + j];

        if (!isnan(code)) {
            memset(shares, 0, (space->level_start[j + 1] - space->level_start[j]) * sizeof(double));
            shares[(int)code] = 1;
        }
    }
}

/* Rounding can leave a running sum of weights just below 0. */
static double at_least_zero(double weight)
{
    return weight > 0 ? weight : 0;
}

void centre_set_shares(const Space *space, double *centre, const double *level_weights,
                       double least)
{
    for (int j = 0; j < space->categories; j++) {
        const int end = space->level_start[j + 1];
        double total = 0;

        for (int level = space->level_start[j]; level < end; level++)
            total += at_least_zero(level_weights[level]);
        for (int level = space->level_start[j]; level < end && total > least; level++)
            centre[space->numbers + level] = at_least_zero(level_weights[level]) / total;
    }
}
