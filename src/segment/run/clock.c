/* Finding the front of each date, and moving the models with it. */
#include "segment/run/clock.h"

#include "utils/datetime.h"

#include "explain/profile.h"

#include <math.h>

/* Low enough that a few mistyped dates cannot carry it off. */
#define FRONT_QUANTILE 0.95

/* A date this far past the front is a placeholder, such as 2099-12-31. */
#define HORIZON (50 * DAYS_PER_YEAR * SECS_PER_DAY)

/* A date runs with the clock once this share of the rows have overtaken its front. */
#define LEAST_OVERTAKEN 0.01

/* In standard deviations: changed rows alone can move the front by less. */
#define SMALLEST_SHIFT 0.1

/*
 * A shift of over a standard deviation needs this share of the rows past the front: fewer are
 * typos.
 */
#define LEAST_AHEAD_OF_JUMP 0.2

/* A date that is spread more widely than this is one of birth or the like, and no last event. */
#define WIDEST_CLOCK (5 * DAYS_PER_YEAR * SECS_PER_DAY)

#define BINS 4096

/* This is a stored format: four float8 for each number, in the order of the model's. */
typedef struct Clock {
    double front;     /* that the models are set to; NaN if there is none */
    double ahead;     /* the rows past it at the last run */
    double overtaken; /* the share of the rows that have passed it, ever */
    double carried;   /* the seconds by which the models have moved since the fit */
} Clock;

#define CLOCK_FIELDS ((int)(sizeof(Clock) / sizeof(double)))

static bool is_date(const Feature *feature)
{
    return kind_is_moment(feature->column->kind) && !feature->column->is_vector;
}

typedef struct DateBin {
    int64 count;
    double low;
    double high;
} DateBin;

/*
 * The exact quantile of the values up to a limit, by narrowing a histogram; NaN if there is none.
 */
static double quantile(Reading *reading, int slot, double share, double limit)
{
    DateBin *bins = palloc(BINS * sizeof(DateBin));
    DateBin range = {0, -INFINITY, limit};
    int64 rank = -1;

    while (range.low < range.high) {
        const double per_value = isfinite(range.low) ? (BINS - 1) / (range.high - range.low) : 0;

        for (int i = 0; i < BINS; i++)
            bins[i] = (DateBin){0, INFINITY, -INFINITY};
        for_each_row (row, reading->rows) {
            const double value = row.features[slot];

            if (!(value >= range.low && value <= range.high))
                continue;

            DateBin *bin = &bins[per_value > 0 ? (int)((value - range.low) * per_value) : 0];

            *bin = (DateBin){bin->count + 1, Min(bin->low, value), Max(bin->high, value)};
        }
        if (bins[0].count == 0)
            return NAN;
        if (rank < 0)
            rank = (int64)(share * (double)(bins[0].count - 1));

        const DateBin *bin = bins;

        for (; rank >= bin->count; bin++)
            rank -= bin->count;
        range = *bin;
    }
    return range.low;
}

static double count_ahead(Reading *reading, int slot, double front, bool known_only)
{
    int64 count = 0;

    for_each_row (row, reading->rows)
        count += row.features[slot] > front && row.features[slot] <= front + HORIZON &&
                 (!known_only || row.state->labels[LABEL_RECORDED] != NO_SEGMENT);
    return (double)count;
}

static Clock start_clock(Reading *reading, int slot)
{
    const double horizon = quantile(reading, slot, 0.25, MAX_MAGNITUDE) + 2 * HORIZON;
    const double front = isnan(horizon) ? NAN : quantile(reading, slot, FRONT_QUANTILE, horizon);

    return (Clock){front, .ahead = count_ahead(reading, slot, front, false)};
}

/* NULL if the model has no date. */
static ArrayType *clocks_to_array(const Clock *clocks, const Profile *profile)
{
    const int count = CLOCK_FIELDS * profile->summary.features.space.numbers;
    Datum *elements = palloc(count * sizeof(Datum));
    bool has_date = false;

    for (int i = 0; i < profile->feature_count; i++)
        has_date |= is_date(&profile->features[i]);
    for (int i = 0; i < count; i++)
        elements[i] = Float8GetDatum(((const double *)clocks)[i]);
    return has_date ? DatumGetArrayTypeP(array_parameter(FLOAT8OID, elements, count).value) : NULL;
}

static Clock *clocks_from_array(ArrayType *array, int numbers)
{
    Clock *clocks = palloc(numbers * sizeof(Clock));

    for (int i = 0; i < numbers; i++)
        clocks[i] = (Clock){.front = NAN};
    if (array != NULL && ARR_NDIM(array) == 1 && ARR_DIMS(array)[0] == CLOCK_FIELDS * numbers &&
        !ARR_HASNULL(array))
        memcpy(clocks, ARR_DATA_PTR(array), numbers * sizeof(Clock));
    return clocks;
}

ArrayType *start_clocks(Reading *reading, const Model *model)
{
    const Profile profile = model_profile(model);
    Clock *clocks = clocks_from_array(NULL, model->features.space.numbers);

    for (int i = 0; i < profile.feature_count; i++) {
        if (is_date(&profile.features[i]))
            clocks[profile.features[i].slot] = start_clock(reading, profile.features[i].slot);
    }
    return clocks_to_array(clocks, &profile);
}

/* Returns the seconds by which the front has moved. */
static double read_clock(Reading *reading, Clock *clock, int slot)
{
    if (!(fabs(clock->front) <= MAX_MAGNITUDE))
        *clock = start_clock(reading, slot);
    if (isnan(clock->front))
        return 0;

    const double shift =
        quantile(reading, slot, FRONT_QUANTILE, clock->front + HORIZON) - clock->front;

    if (!(clock->overtaken >= LEAST_OVERTAKEN))
        clock->overtaken += fmax(count_ahead(reading, slot, clock->front, true) - clock->ahead, 0) /
                            (double)Max(reading->rows->count, 1);
    return isnan(shift) ? 0 : shift;
}

/* Whether to follow the front even if that moves more rows.  It goes back as readily as forward. */
static bool is_time_passing(Reading *reading, const Clock *clock, int slot, double shift,
                            double deviation)
{
    if (!(clock->overtaken >= LEAST_OVERTAKEN) || deviation > WIDEST_CLOCK ||
        fabs(shift) < SMALLEST_SHIFT * deviation)
        return false;
    return shift <= deviation || count_ahead(reading, slot, clock->front, false) >=
                                     LEAST_AHEAD_OF_JUMP * (double)reading->rows->count;
}

ArrayType *let_time_pass(Reading *reading, ArrayType *stored, Model *model, Model *named)
{
    const Model fit = *named;
    const Profile profile = model_profile(&fit);
    const int numbers = model->features.space.numbers;
    Clock *clocks = clocks_from_array(stored, numbers);
    double *doubtful = palloc0(numbers * sizeof(double));
    double *shifts = palloc0(numbers * sizeof(double));
    bool has_doubt = false;

    for (const Feature *date = profile.features; date < profile.features + profile.feature_count;
         date++) {
        if (!is_date(date))
            continue;

        const double shift = read_clock(reading, &clocks[date->slot], date->slot);
        const double deviation = sqrt(profile_robust_variance(&profile, ALL_CLUSTERS, date));
        const bool is_sure =
            is_time_passing(reading, &clocks[date->slot], date->slot, shift, deviation);

        (is_sure ? shifts : doubtful)[date->slot] = shift;
        has_doubt |= !is_sure && shift != 0;
        if (is_sure)
            *model = model_shift(model, date->slot, shift);
    }
    label_rows_by(reading, model, LABEL_EARLIER);
    for (int slot = 0; has_doubt && slot < numbers; slot++) {
        if (doubtful[slot] == 0)
            continue;

        const Model shifted = model_shift(model, slot, doubtful[slot]);

        label_rows_by(reading, &shifted, LABEL_TRIAL);
        if (count_moves(reading, LABEL_TRIAL) < count_moves(reading, LABEL_EARLIER)) {
            shifts[slot] = doubtful[slot];
            *model = shifted;
            copy_labels(reading, LABEL_TRIAL, LABEL_EARLIER);
        }
    }
    for (int slot = 0; slot < numbers; slot++) {
        if (shifts[slot] != 0)
            *named = model_shift(named, slot, shifts[slot]);
        clocks[slot].front += shifts[slot];
        clocks[slot].carried += shifts[slot];
        if (!isnan(clocks[slot].front))
            clocks[slot].ahead = count_ahead(reading, slot, clocks[slot].front, false);
    }
    return clocks_to_array(clocks, &profile);
}

Model model_at_its_own_time(const Model *named, ArrayType *stored)
{
    const Clock *clocks = clocks_from_array(stored, named->features.space.numbers);
    Model model = *named;

    for (int slot = 0; slot < named->features.space.numbers; slot++) {
        if (clocks[slot].carried != 0 && fabs(clocks[slot].carried) <= MAX_MAGNITUDE)
            model = model_shift(&model, slot, -clocks[slot].carried);
    }
    return model;
}
