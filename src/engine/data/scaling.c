#include "engine/data/scaling.h"

#include <math.h>
#include <string.h>

#define SKEWED_ABOVE 2
#define FEW_VALUES 10
#define STEADY_BITS 33

/* Past these sizes a cube would leave the range of a double. */
static bool is_extreme(const ColumnStats *stats)
{
    double size = fmax(fabs(stats->lowest), fabs(stats->highest));

    return size > 0 && (size < 1e-60 || size > 1e60);
}

static ColumnStats *measure(Host *host, const Points *points, const Census *census,
                            const Space *space)
{
    if (census == NULL || census->measure == NULL)
        return measure_column_stats(host, points, space);
    host_join_threads(host);
    return census->measure(census->context, space);
}

/* Measure the numbers as they are, or where they are extreme, under a scale of a power of two. */
static ColumnStats *measure_in_range(Host *host, const Points *points, const Census *census,
                                     const Space *space, double *scale)
{
    ColumnStats *column_stats =
        census != NULL ? memcpy(host_alloc(host, space->numbers, sizeof(ColumnStats)),
                                census->column_stats, space->numbers * sizeof(ColumnStats))
                       : measure_column_stats(host, points, space);
    bool rescaled = false;

    for (int j = 0; j < space->numbers; j++) {
        if (is_extreme(&column_stats[j])) {
            int exponent = ilogb(fmax(fabs(column_stats[j].lowest), fabs(column_stats[j].highest)));

            scale[j] *= ldexp(1, (int)smaller(-exponent, 800));
            rescaled = true;
        }
    }
    if (!rescaled)
        return column_stats;
    host_free(host, column_stats);
    return measure(host, points, census, space);
}

/* A sum over all the rows depends on their order in its last bits, and a fit must not. */
static double without_last_bits(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);

    return ldexp(rint(ldexp(fraction, STEADY_BITS)), exponent - STEADY_BITS);
}

static bool wants_log(Host *host, const Points *points, int number, ScaleRule rule,
                      const ColumnStats *stats)
{
    if (rule != SCALE_AUTO || stats->lowest < 0 || stats->squares == 0)
        return rule == SCALE_LOG;

    double variance = stats->squares / stats->weight;

    return stats->cubes / stats->weight > SKEWED_ABOVE * variance * sqrt(variance) &&
           stats->has_between && has_more_values_than(host, points, number, FEW_VALUES);
}

static bool has_whole_weights(const Points *points)
{
    for (int64_t i = 0; points->weights != NULL && i < points->count; i++) {
        if (points->weights[i] != floor(points->weights[i]))
            return false;
    }
    return true;
}

static Scaling scaling_for(ScaleRule rule, const ColumnStats *stats, bool is_logged)
{
    if (rule == SCALE_NONE)
        return SCALING_NONE;
    if (stats->lowest == stats->highest)
        return SCALING_CONSTANT;
    if (is_logged)
        return SCALING_LOG;
    return rule == SCALE_STANDARD || stats->has_between ? SCALING_STANDARD : SCALING_TWO_VALUES;
}

/* The length that becomes 1. */
static double unit_length(Scaling scaling, const ColumnStats *stats, bool whole_weights)
{
    double rows = whole_weights ? stats->weight : stats->rows;

    if (scaling == SCALING_TWO_VALUES || scaling == SCALING_CONSTANT)
        return stats->highest - stats->lowest;
    return sqrt(stats->squares / (stats->weight * ((rows - 1) / rows)));
}

void choose_scaling(Host *host, const Points *points, const Census *census, const ScaleRule *rules,
                    double *log_unit, double *scale, uint8_t *scalings)
{
    Space space = *points->space;
    bool any_scaled = false;
    bool any_logged = false;

    space.metric = METRIC_EUCLIDEAN;
    space.log_unit = log_unit;
    space.scale = scale;
    for (int j = 0; j < space.numbers; j++) {
        log_unit[j] = 0;
        scale[j] = 1;
        scalings[j] = SCALING_NONE;
        any_scaled |= rules[j] != SCALE_NONE;
    }
    if (!any_scaled)
        return;

    host->stage = "scaling the features";

    ColumnStats *column_stats = measure_in_range(host, points, census, &space, scale);
    bool whole_weights = census != NULL ? census->whole_weights : has_whole_weights(points);

    for (int j = 0; j < space.numbers; j++) {
        if (wants_log(host, points, j, rules[j], &column_stats[j])) {
            int64_t positives = (int64_t)column_stats[j].positives;

            log_unit[j] = median_of_positives(host, points, j, census != NULL ? -1 : positives);
            scale[j] = 1;
            any_logged = true;
        }
    }
    if (any_logged) {
        host_free(host, column_stats);
        column_stats = measure(host, points, census, &space);
    }
    for (int j = 0; j < space.numbers; j++) {
        scalings[j] = scaling_for(rules[j], &column_stats[j], log_unit[j] > 0);

        double unit = unit_length(scalings[j], &column_stats[j], whole_weights);
        double size = fmax(fabs(column_stats[j].lowest), fabs(column_stats[j].highest));

        if (census != NULL && scalings[j] != SCALING_TWO_VALUES)
            unit = without_last_bits(unit);

        /* Only vanishing weights can leave a spread so small beside the values. */
        if (unit > size / MAX_MAGNITUDE && isfinite(scale[j] / unit))
            scale[j] /= unit;
        else
            scale[j] = 0;
        if (rules[j] == SCALE_NONE)
            scale[j] = 1;
    }
    host_free(host, column_stats);
}
