/*
 * Choosing how each number is scaled.  A sample of the rows gives a column's shape, and all the
 * rows within its fences then give its standard deviation, so that strays have no say in either.
 */
#include "engine/data/scaling.h"

#include <math.h>
#include <string.h>

/*
 * Standardising a count that is 0 in 99% of the rows would put the others 10 from 0.  At this
 * distance, 5% of the rows weigh less than the gap between two of three clear groups.
 */
#define SPARSE_DISTANCE 2

/* A flag may have a few other values, but only within this many times its step. */
#define FLAG_STEPS 3

#define STEADY_BITS 33

/* With fewer points, which lie in cache, a second pass costs less than fences in the first. */
#define LEAST_FENCED_POINTS 4096

typedef struct ShapeJob {
    const Points *points;
    const ScaleRule *rules;
    const ColumnStats *stats;
    double row_count; /* of all the rows, where the points may be a sample */
    bool whole_weights;
    double *rooms; /* [worker][column_sample_room] */
    ColumnShape *shapes;
} ShapeJob;

static bool is_auto(ScaleRule rule)
{
    return rule == SCALE_AUTO || rule == SCALE_AUTO_DATE;
}

static void shape_column(void *argument, int64_t number, int worker)
{
    const ShapeJob *job = argument;
    const Points *points = job->points;
    const ScaleRule rule = job->rules[number];
    const ColumnStats *stats = &job->stats[number];
    const ColumnFacts facts = {.rows = job->whole_weights ? stats->weight : stats->rows,
                               .sample_rate = (double)points->count / job->row_count /
                                              (double)column_sample_stride(points->count),
                               .is_date = rule == SCALE_AUTO_DATE,
                               .may_log = rule == SCALE_AUTO};
    ColumnShape *shape = &job->shapes[number];

    if (rule == SCALE_LOG || (is_auto(rule) && facts.rows >= FEWEST_LOGGED_VALUES)) {
        const ColumnSample sample = column_sample(
            points, (int)number, job->rooms + worker * column_sample_room(points->count));

        *shape = rule != SCALE_LOG ? column_shape(&sample, facts)
                                   : blank_shape(median_of_positives(&sample));
    } else
        *shape = blank_shape(0);
}

static void find_shapes(Host *host, ShapeJob *job)
{
    const int numbers = job->points->space->numbers;
    const size_t room = column_sample_room(job->points->count);

    job->rooms = host_alloc(host, host->threads * room, sizeof(double));
    host_run(host, shape_column, job, numbers, (double)room * numbers);
    host_free(host, job->rooms);
}

static bool has_whole_weights(const Points *points)
{
    for (int64_t i = 0; points->weights != NULL && i < points->count; i++) {
        if (points->weights[i] != floor(points->weights[i]))
            return false;
    }
    return true;
}

/* A power of two that brings values of an extreme size to where their squares are in range. */
static double safe_scale(double low, double high)
{
    const double size = fmax(fabs(low), fabs(high));

    return size > 0 && (size < 1e-60 || size > 1e60) ? ldexp(1, (int)smaller(-ilogb(size), 800))
                                                     : 1;
}

/* The room holds four arrays: the units of the logarithms, the scales, and the caps. */
static void use_room(Space *space, const double *room, bool has_caps)
{
    const size_t numbers = space->numbers;

    space->log_unit = room;
    space->scale = room + numbers;
    space->low = has_caps ? room + 2 * numbers : NULL;
    space->high = has_caps ? room + 3 * numbers : NULL;
}

/*
 * Set the space in which each bulk is measured, whose arrays lie in the room.  Returns false if
 * that would only give the raw statistics again.
 */
static bool set_measuring_space(Space *space, double *room, const ColumnShape *shapes,
                                const ColumnStats *raw)
{
    const size_t numbers = space->numbers;
    double *log_unit = room;
    double *scale = room + numbers;
    double *low = room + 2 * numbers;
    double *high = room + 3 * numbers;
    bool any_fenced_out = false;

    for (size_t j = 0; j < numbers; j++) {
        const double *fences = shapes[j].fences;
        const bool is_fenced_out = raw[j].lowest < fences[LOW] || raw[j].highest > fences[HIGH];

        low[j] = is_fenced_out ? fmax(fences[LOW], raw[j].lowest) : -MAX_MAGNITUDE;
        high[j] = is_fenced_out ? fmin(fences[HIGH], raw[j].highest) : MAX_MAGNITUDE;
        log_unit[j] = shapes[j].log_unit;
        scale[j] = log_unit[j] > 0
                       ? 1
                       : safe_scale(fmax(low[j], raw[j].lowest), fmin(high[j], raw[j].highest));
        any_fenced_out |= is_fenced_out;
    }
    use_room(space, room, any_fenced_out);
    return !space_changes_nothing(space);
}

/* A sum over all the rows depends on their order in its last bits, and a fit must not. */
static double without_last_bits(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);

    return ldexp(rint(ldexp(fraction, STEADY_BITS)), exponent - STEADY_BITS);
}

/* The root mean square distance from the mode of the values that differ from it. */
static double distance_from_mode(const ColumnShape *shape, const ColumnStats *bulk, double scale)
{
    const double offset = bulk->mean - signed_log(shape->mode, shape->log_unit) * scale;

    return fmin(sqrt((bulk->squares / bulk->weight + offset * offset) / (1 - shape->mode_share)),
                bulk->highest - bulk->lowest);
}

/* The length that becomes 1, in a space that multiplies by the scale; and what that amounts to. */
static double unit_length(ScaleRule rule, const ColumnShape *shape, const ColumnStats *bulk,
                          double scale, bool whole_weights, Scaling *scaling)
{
    const double rows = whole_weights ? bulk->weight : bulk->rows;
    const double deviation = sqrt(bulk->squares / (bulk->weight * ((rows - 1) / rows)));
    const double sparse_unit =
        shape->mode_share > 0 ? distance_from_mode(shape, bulk, scale) / SPARSE_DISTANCE : 0;
    const double range = bulk->highest - bulk->lowest;

    if (range == 0) {
        *scaling = SCALING_CONSTANT;
        return 0;
    }
    if (is_auto(rule) && shape->log_unit == 0 &&
        (!bulk->has_between || range <= FLAG_STEPS * shape->flag_step * scale)) {
        *scaling = SCALING_TWO_VALUES;
        return bulk->has_between ? shape->flag_step * scale : range;
    }
    *scaling = shape->log_unit > 0       ? SCALING_LOG
               : sparse_unit > deviation ? SCALING_SPARSE
                                         : SCALING_STANDARD;
    return fmax(deviation, sparse_unit);
}

static void set_caps(Transform *transform, const Space *measured, int number,
                     const ColumnShape *shape, const ColumnStats *raw, const ColumnStats *bulk)
{
    const double ends[] = {space_unplace(measured, number, bulk->lowest),
                           space_unplace(measured, number, bulk->highest)};
    const double low = shape_cap(shape, LOW, ends, raw->lowest);
    const double high = shape_cap(shape, HIGH, ends, raw->highest);

    if (low < high) {
        transform->low = low;
        transform->high = high;
    }
}

static ColumnStats *measure(Host *host, const Points *points, const Census *census,
                            const Space *space)
{
    if (census == NULL || census->measure == NULL)
        return measure_column_stats(host, points, space);
    host_join_threads(host);
    return census->measure(census->context, space);
}

/* What is known of complete, unweighted points without a pass. */
static ColumnStats *counts_alone(Host *host, const Points *points)
{
    ColumnStats *stats = host_alloc(host, points->space->numbers, sizeof(ColumnStats));

    for (int j = 0; j < points->space->numbers; j++)
        stats[j] = (ColumnStats){.rows = (double)points->count, .weight = (double)points->count};
    return stats;
}

/* Find the raw extremes, and in the same pass measure each bulk as if none needed a safe_scale. */
static ColumnStats *measure_at_once(Host *host, const Points *points, Space space, double *room,
                                    const ColumnShape *shapes, ColumnStats *raw)
{
    const size_t numbers = space.numbers;

    for (size_t j = 0; j < numbers; j++) {
        room[j] = shapes[j].log_unit;
        room[numbers + j] = 1;
        room[2 * numbers + j] = shapes[j].fences[LOW];
        room[3 * numbers + j] = shapes[j].fences[HIGH];
    }
    use_room(&space, room, true);
    return measure_bulk_stats(host, points, &space, raw);
}

static bool has_unit_scales(const Space *space)
{
    for (int j = 0; j < space->numbers; j++) {
        if (space->scale[j] != 1)
            return false;
    }
    return true;
}

bool choose_scaling(Host *host, const Points *points, const Census *census, const ScaleRule *rules,
                    Transform *transforms, ColumnShape *shapes)
{
    Space space = *points->space;
    bool any_scaled = false;
    bool any_capped = false;

    for (int j = 0; j < space.numbers; j++) {
        transforms[j] = (Transform){SCALING_NONE, -MAX_MAGNITUDE, MAX_MAGNITUDE, .scale = 1};
        shapes[j] = blank_shape(0);
        any_scaled |= rules[j] != SCALE_NONE;
    }
    if (!any_scaled)
        return false;
    host->stage = "scaling the features";
    space.metric = METRIC_EUCLIDEAN;

    const bool is_counted = census == NULL && !points->has_missing && points->weights == NULL &&
                            points->count >= LEAST_FENCED_POINTS;
    ColumnStats *own = census != NULL ? NULL
                       : is_counted   ? counts_alone(host, points)
                                      : measure_column_stats(host, points, &space);
    const ColumnStats *raw = census != NULL ? census->column_stats : own;
    const bool whole_weights = census != NULL ? census->whole_weights : has_whole_weights(points);
    const double row_count = (double)(census != NULL ? census->rows : points->count);

    find_shapes(host, &(ShapeJob){points, rules, raw, row_count, whole_weights, .shapes = shapes});

    double *room = host_alloc(host, space.numbers, 4 * sizeof(double));
    const ColumnStats *bulk =
        is_counted ? measure_at_once(host, points, space, room, shapes, own) : raw;

    if (set_measuring_space(&space, room, shapes, raw) &&
        !(is_counted && has_unit_scales(&space))) {
        host_free(host, bulk != raw ? bulk : NULL);
        bulk = measure(host, points, census, &space);
    }
    for (int j = 0; j < space.numbers; j++) {
        Transform *transform = &transforms[j];

        if (rules[j] == SCALE_NONE)
            continue;
        shape_consider_placeholder(&shapes[j], raw[j].lowest);
        shape_consider_placeholder(&shapes[j], raw[j].highest);

        const double size = fmax(fabs(bulk[j].lowest), fabs(bulk[j].highest));
        double unit = unit_length(rules[j], &shapes[j], &bulk[j], space.scale[j], whole_weights,
                                  &transform->scaling);

        if (census != NULL && transform->scaling != SCALING_TWO_VALUES)
            unit = without_last_bits(unit);
        transform->log_unit = shapes[j].log_unit;

        /* Only vanishing weights can leave a spread so small beside the values. */
        transform->scale = unit > size / MAX_MAGNITUDE && isfinite(space.scale[j] / unit)
                               ? space.scale[j] / unit
                               : 0;

        /* Under cosine every row gets length 1, so none can be far. */
        if (shapes[j].has_fences && points->space->metric != METRIC_COSINE)
            set_caps(transform, &space, j, &shapes[j], &raw[j], &bulk[j]);
        any_capped |= raw[j].lowest < transform->low || raw[j].highest > transform->high;
    }
    host_free(host, bulk != raw ? bulk : NULL);
    host_free(host, own);
    host_free(host, room);
    return any_capped;
}

double scaling_memory(const Host *host, int columns, int64_t count)
{
    return (double)(columns * (sizeof(ColumnStats) + 4 * sizeof(double))) +
           fmax(column_stats_memory(host, columns, count),
                (double)(host->threads * column_sample_room(count) * sizeof(double)));
}
