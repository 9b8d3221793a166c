/* Packing a tally's moments, in two passes over its cells, and unpacking one cell. */
#include "engine/centroids/packed_moments.h"

#include <math.h>

#define MOST_OFFSET INT16_MAX
#define MOST_DEVIATION UINT8_MAX

/* Sums of the same weights in two orders differ by less than this share. */
#define WEIGHT_ROUNDING 1e-12

static double coordinate_of(const Space *space, const PackedMoments *packed, int cluster,
                            int number)
{
    return packed->centres[(size_t)cluster * space_centre_width(space) + number];
}

static double centre_in_units(const Space *space, const PackedMoments *packed, int cluster,
                              int number)
{
    const double value =
        space_unplace(space, number, coordinate_of(space, packed, cluster, number));

    /* A number with no effect has no position, and a centre that has no rows may lie anywhere. */
    return fabs(value) <= MAX_MAGNITUDE ? value : 0;
}

/* A logged number's offsets and deviations grow with its size, so they are relative to that. */
static double unit_of(const Space *space, const PackedMoments *packed, int cluster, int number)
{
    const double log_unit = space->log_unit[number];

    return log_unit > 0 ? fmax(log_unit + fabs(centre_in_units(space, packed, cluster, number)),
                               1 / MAX_MAGNITUDE)
                        : 1;
}

static double offset_of(const Space *space, const PackedMoments *packed, int cluster, int number,
                        Moments moments)
{
    const double length = packed->factors[cluster].mean_length;

    return moments.weight > 0
               ? (moments.mean - length * centre_in_units(space, packed, cluster, number)) /
                     unit_of(space, packed, cluster, number)
               : 0;
}

static double deviation_of(double squares, double weight)
{
    return weight > 0 ? sqrt(squares / weight) : 0;
}

/* A code is the root of a deviation's share of the largest, so that small ones keep some digits. */
static double squares_of(uint8_t code, double largest, double weight)
{
    const double deviation = largest * (code * code * (1.0 / (MOST_DEVIATION * MOST_DEVIATION)));

    return deviation * deviation * weight;
}

Moments tally_unpack_cell(const Space *space, const Tally *tally, int cluster, int number)
{
    const PackedMoments *packed = tally->packed;
    const size_t index = (size_t)cluster * space->numbers + number;
    const double weight =
        packed->weights != NULL ? packed->weights[index] : tally->totals[cluster].weight;

    if (weight == 0)
        return (Moments){0};

    const ClusterFactors factors = packed->factors[cluster];
    const NumberRanges ranges = packed->ranges[number];
    const PackedCell cell = packed->cells[index];
    const double unit = unit_of(space, packed, cluster, number);
    const double offset =
        unit * ranges.offset * ((cell.offset_high * 256 + cell.offset_low) * (1.0 / MOST_OFFSET));
    const bool is_linear =
        space->metric != METRIC_COSINE && space->log_unit[number] == 0 && space->low == NULL;

    return (Moments){
        weight, factors.mean_length * centre_in_units(space, packed, cluster, number) + offset,
        squares_of(cell.deviation, unit * ranges.deviation, weight),
        factors.position_length * coordinate_of(space, packed, cluster, number) +
            (is_linear ? offset * space->scale[number] : 0),
        factors.position_squares * squares_of(cell.deviation, ranges.position_deviation, weight)};
}

bool moments_have_gaps(Host *host, const Space *space, const Tally *tally)
{
    for (int cluster = 0; cluster < tally->k; cluster++) {
        const double weight = tally->totals[cluster].weight;

        host_check_at(host, cluster, space->numbers);
        for (int j = 0; j < space->numbers; j++) {
            if (fabs(tally_cell(space, tally, cluster, j).weight - weight) >
                WEIGHT_ROUNDING * weight)
                return true;
        }
    }
    return false;
}

/* Under cosine a centre has length 1, and the means are projected onto it. */
static ClusterFactors measure_lengths(const Space *space, const Tally *tally,
                                      const PackedMoments *packed, int cluster)
{
    ClusterFactors factors = {0};
    double squares = 0;

    if (space->metric != METRIC_COSINE)
        return (ClusterFactors){.position_length = 1, .mean_length = 1};
    for (int j = 0; j < space->numbers; j++) {
        const Moments moments = tally_cell(space, tally, cluster, j);
        const double value = centre_in_units(space, packed, cluster, j);

        factors.position_length += moments.position_mean * coordinate_of(space, packed, cluster, j);
        factors.mean_length += moments.mean * value;
        squares += value * value;
    }
    factors.mean_length = squares > 0 ? factors.mean_length / squares : 0;
    return factors;
}

static void widen_ranges(const Space *space, const Tally *tally, const PackedMoments *packed,
                         int cluster)
{
    for (int j = 0; j < space->numbers; j++) {
        const Moments moments = tally_cell(space, tally, cluster, j);
        NumberRanges *ranges = &packed->ranges[j];

        ranges->offset = fmax(ranges->offset, fabs(offset_of(space, packed, cluster, j, moments)));
        ranges->deviation = fmax(ranges->deviation, deviation_of(moments.squares, moments.weight) /
                                                        unit_of(space, packed, cluster, j));
        ranges->position_deviation = fmax(ranges->position_deviation,
                                          deviation_of(moments.position_squares, moments.weight));
    }
}

static void pack_cluster(const Space *space, const Tally *tally, const PackedMoments *packed,
                         int cluster)
{
    double true_squares = 0;
    double coded_squares = 0;

    for (int j = 0; j < space->numbers; j++) {
        const size_t index = (size_t)cluster * space->numbers + j;
        const Moments moments = tally_cell(space, tally, cluster, j);
        const NumberRanges ranges = packed->ranges[j];
        const double offset = offset_of(space, packed, cluster, j, moments);
        const double deviation =
            deviation_of(moments.squares, moments.weight) / unit_of(space, packed, cluster, j);
        const int steps = offset != 0 ? (int)rint(offset / ranges.offset * MOST_OFFSET) : 0;
        const uint8_t code =
            deviation > 0
                ? (uint8_t)fmax(rint(sqrt(deviation / ranges.deviation) * MOST_DEVIATION), 1)
                : 0;

        packed->cells[index] =
            (PackedCell){(uint8_t)steps, (int8_t)((steps - (uint8_t)steps) / 256), code};
        if (packed->weights != NULL)
            packed->weights[index] = moments.weight;
        true_squares += moments.position_squares;
        coded_squares += squares_of(code, ranges.position_deviation, moments.weight);
    }
    packed->factors[cluster].position_squares =
        coded_squares > 0 ? true_squares / coded_squares : 0;
}

void moments_pack(Host *host, const Space *space, const Tally *tally, const PackedMoments *packed)
{
    for (int j = 0; j < space->numbers; j++)
        packed->ranges[j] = (NumberRanges){0};
    for (int cluster = 0; cluster < tally->k; cluster++) {
        host_check_at(host, cluster, space->numbers);
        packed->factors[cluster] = measure_lengths(space, tally, packed, cluster);
        widen_ranges(space, tally, packed, cluster);
    }
    for (int cluster = 0; cluster < tally->k; cluster++) {
        host_check_at(host, cluster, space->numbers);
        pack_cluster(space, tally, packed, cluster);
    }
}
