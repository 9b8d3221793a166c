/*
 * Choosing the ticks of an axis.  They come at the finest round step that leaves room between their
 * labels: 1, 2 or 5 times a power of ten, or a step of the clock or the calendar.  Each try_*_step
 * lays out the ticks for one step, and says whether they fit.  A logarithmic axis takes the powers
 * of ten first, and then their multiples by 5 and 2 wherever there is room.
 */
#include "plots/axis.h"

#include "utils/datetime.h"

#include "engine/data/space.h"
#include "plots/figures.h"
#include "plots/svg.h"

#include <math.h>

/* The least distance between ticks, in pixels.  Consecutive integers may be closer than others. */
#define VERTICAL_PITCH 40
#define HORIZONTAL_PITCH 56
#define WHOLE_PITCH 26
#define LABEL_GAP 14

/* The shortest axis whose ticks still differ: as a share of its values, as a number, in seconds. */
#define FINEST_SHARE 1e-12
#define FINEST_NUMBER 1e-290
#define FINEST_TIME 1e-4

#define FEWEST_LOG_TICKS 4
#define MOST_DECADES 24
#define SECS_PER_MONTH (365.2425 * SECS_PER_DAY / MONTHS_PER_YEAR)
#define A_MONDAY (4.0 * SECS_PER_DAY) /* 1970-01-05, from which ticks a week apart count */

void axis_include(Axis *axis, double value)
{
    if (value < axis->low)
        axis->low = value;
    if (value > axis->high)
        axis->high = value;
}

static double magnitude(const Axis *axis)
{
    return fmax(fabs(axis->low), fabs(axis->high));
}

static double least_length(const Axis *axis)
{
    double size = magnitude(axis);

    if (axis->kind == KIND_DATE || (kind_is_moment(axis->kind) && axis->low == axis->high))
        return fmax(2 * SECS_PER_DAY, size * FINEST_SHARE);
    if (axis->low == axis->high)
        return axis->is_whole || size < FINEST_NUMBER ? fmax(2, size / 5) : size / 5;
    return fmax(size * FINEST_SHARE, axis->kind == KIND_NUMBER ? FINEST_NUMBER : FINEST_TIME);
}

void axis_pad(Axis *axis, double share)
{
    if (axis->low > axis->high)
        axis->low = axis->high = 0;

    double lacking = fmax(least_length(axis) - (axis->high - axis->low), 0);
    double low = signed_log(axis->low - lacking / 2, axis->log_unit);
    double high = signed_log(axis->high + lacking / 2, axis->log_unit);

    axis->low = fmax(signed_exp(low - share * (high - low), axis->log_unit), -1e300);
    axis->high = fmin(signed_exp(high + share * (high - low), axis->log_unit), 1e300);
}

double axis_pixel(const Axis *axis, double value)
{
    double low = signed_log(axis->low, axis->log_unit);
    double share =
        (signed_log(value, axis->log_unit) - low) / (signed_log(axis->high, axis->log_unit) - low);

    return axis->from + fmin(fmax(share, 0), 1) * (axis->to - axis->from);
}

/* 1, 2, 5, 10, 20 and so on, for the ranks 0, 1, 2, 3, 4; and 0.5 for -1. */
static double round_number(int rank)
{
    static const double leads[] = {1, 2, 5};
    int decade = (int)floor(rank / 3.0);

    return leads[rank - 3 * decade] * pow(10, decade);
}

/* The rank, as round_number has it, of the greatest power of ten that is at most the value. */
static int rank_below(double value)
{
    return 3 * (int)floor(log10(fmin(fmax(value, 1e-300), 1e300)));
}

static int decimals_of(double step)
{
    return (int)fmax(-floor(log10(step) + 1e-9), 0);
}

/* The label of a multiple of step, among values up to size. */
static const char *number_label(double value, double step, double size)
{
    static const Tick units[] = {{1e12, "T"}, {1e9, "B"}, {1e6, "M"}};

    if (value == 0)
        return "0";
    if (size >= 1e15 || (step < 1e-6 && size < 1e-3))
        return psprintf("%.14g", value);
    for (size_t i = 0; i < lengthof(units); i++) {
        if (size >= units[i].value && step >= units[i].value / 10)
            return psprintf("%.*f%s", decimals_of(step / units[i].value), value / units[i].value,
                            units[i].label);
    }

    /* Years read better without a comma. */
    return size < 1e4 ? psprintf("%.*f", decimals_of(step), value)
                      : figure_grouped(value, decimals_of(step));
}

static bool are_apart(const Axis *axis, Tick a, Tick b)
{
    double distance = fabs(axis_pixel(axis, a.value) - axis_pixel(axis, b.value));

    if (axis->is_vertical)
        return distance >= fmin(VERTICAL_PITCH, fabs(axis->to - axis->from) / 6);
    return distance >=
               (axis->is_whole && fabs(a.value - b.value) == 1 ? WHOLE_PITCH : HORIZONTAL_PITCH) &&
           distance >=
               (text_width(a.label, LABEL_SIZE) + text_width(b.label, LABEL_SIZE)) / 2 + LABEL_GAP;
}

/* Returns false if there is no room for it.  One beyond the ends is left out, and returns true. */
static bool add_tick(Axis *axis, double value, const char *label)
{
    Tick tick = {value, label};

    if (value < axis->low || value > axis->high)
        return true;
    for (int i = axis->tick_count - 1; i >= 0; i--) {
        if (!are_apart(axis, axis->ticks[i], tick))
            return false;
    }
    if (axis->tick_count == MOST_TICKS)
        return false;
    axis->ticks[axis->tick_count++] = tick;
    return true;
}

static bool try_number_step(Axis *axis, double step, double unit)
{
    double first = floor(axis->low / unit / step);

    axis->tick_count = 0;
    for (int i = 0; i <= MOST_TICKS && (first + i - 1) * step * unit < axis->high; i++) {
        const double value = (first + i) * step;
        const double shown = axis->is_longitude ? remainder(value, 360) : value;

        if (axis->is_latitude && fabs(value) > 90)
            continue;
        if (!add_tick(axis, value * unit, number_label(shown, step, magnitude(axis) / unit)))
            return false;
    }
    return (first + MOST_TICKS) * step * unit >= axis->high;
}

static void choose_number_ticks(Axis *axis, double unit)
{
    int rank = rank_below((axis->high - axis->low) / unit / MOST_TICKS);

    if (axis->is_whole)
        rank = Max(rank, 0);
    for (int last = rank + 12; rank < last && !try_number_step(axis, round_number(rank), unit);)
        rank++;
}

static void choose_log_ticks(Axis *axis, double unit)
{
    static const double leads[] = {1, 5, 2};
    const int top = rank_below(magnitude(axis) / unit) / 3;
    const int bottom = axis->is_whole ? Max(top - MOST_DECADES, 0) : top - MOST_DECADES;

    add_tick(axis, 0, "0");
    for (size_t i = 0; i < lengthof(leads); i++) {
        for (int decade = top; decade >= bottom; decade--) {
            double power = pow(10, decade);
            double value = leads[i] * power;
            double size = fmax(value, value >= 1000 ? fmin(magnitude(axis) / unit, 1e4) : 0);

            if (value > 0) {
                add_tick(axis, value * unit, number_label(value, power, size));
                add_tick(axis, -value * unit, number_label(-value, power, size));
            }
        }
    }
}

/* The date, the time of day, or both at the first tick. */
static const char *clock_label(Kind kind, double seconds, double step, bool is_first)
{
    if (kind == KIND_TIME)
        return pnstrdup(seconds == SECS_PER_DAY ? "24:00:00" : number_to_text(kind, seconds),
                        step >= SECS_PER_MINUTE ? strlen("hh:mm") : MAXDATELEN);
    if (step >= SECS_PER_DAY || (fmod(seconds, SECS_PER_DAY) == 0 && step >= SECS_PER_MINUTE))
        return number_to_text(KIND_DATE, seconds);

    char *stamp = number_to_text(KIND_TIMESTAMP, seconds);
    char *clock = strchr(stamp, ' ') + 1;

    if (step >= SECS_PER_MINUTE)
        clock[strlen("hh:mm")] = '\0';
    return is_first ? stamp : clock;
}

static bool try_clock_step(Axis *axis, double step)
{
    const double origin = step > 2 * SECS_PER_DAY ? A_MONDAY : 0;
    const double first = ceil((axis->low - origin) / step);
    bool fits = (axis->high - axis->low) / step < MOST_TICKS;

    axis->tick_count = 0;
    for (int i = 0; fits && i < MOST_TICKS && origin + (first + i) * step <= axis->high; i++) {
        double seconds = origin + (first + i) * step;

        fits = add_tick(axis, seconds, clock_label(axis->kind, seconds, step, i == 0));
    }
    return fits;
}

/* Months count from January of the year 0, which is 1 BC. */
static bool try_month_step(Axis *axis, int step)
{
    const double low = fmax(1970.0 * MONTHS_PER_YEAR + axis->low / SECS_PER_MONTH - 2,
                            (JULIAN_MINYEAR + 1.0) * MONTHS_PER_YEAR);
    const double high = fmin(1970.0 * MONTHS_PER_YEAR + axis->high / SECS_PER_MONTH + 2,
                             (JULIAN_MAXYEAR - 1.0) * MONTHS_PER_YEAR);
    bool fits = (high - low) / step < 1000;

    axis->tick_count = 0;
    for (int i = 0; fits && (ceil(low / step) + i) * step <= high; i++) {
        double months = (ceil(low / step) + i) * step;
        int year = (int)floor(months / MONTHS_PER_YEAR);
        int month = (int)(months - (double)year * MONTHS_PER_YEAR) + 1;

        fits = add_tick(axis, (double)(date2j(year, month, 1) - UNIX_EPOCH_JDATE) * SECS_PER_DAY,
                        psprintf("%04d%s%s", year > 0 ? year : 1 - year,
                                 step < MONTHS_PER_YEAR ? psprintf("-%02d", month) : "",
                                 year > 0 ? "" : " BC"));
    }
    return fits;
}

static void choose_time_ticks(Axis *axis)
{
    static const int seconds[] = {1,     2,     5,     10,    15,     30,     60,
                                  120,   300,   600,   900,   1800,   3600,   7200,
                                  10800, 21600, 43200, 86400, 172800, 604800, 1209600};
    static const int months[] = {1, 2, 3, 6};
    bool fits = false;

    for (int rank = rank_below(FINEST_TIME / 5); !fits && rank < 0; rank++)
        fits = axis->kind != KIND_DATE && try_clock_step(axis, round_number(rank));
    for (size_t i = 0; !fits && i < lengthof(seconds); i++)
        fits = (axis->kind != KIND_DATE || seconds[i] >= SECS_PER_DAY) &&
               try_clock_step(axis, seconds[i]);
    for (size_t i = 0; !fits && i < lengthof(months); i++)
        fits = try_month_step(axis, months[i]);
    for (int rank = 0; !fits && round_number(rank) < JULIAN_MAXYEAR; rank++)
        fits = try_month_step(axis, MONTHS_PER_YEAR * (int)round_number(rank));
}

void axis_place(Axis *axis, double from, double to, bool is_vertical)
{
    axis->from = from;
    axis->to = to;
    axis->is_vertical = is_vertical;
    axis->unit = axis->kind == KIND_TIMESTAMPTZ ? "UTC" : NULL;
    axis->tick_count = 0;
    if (axis->kind == KIND_CATEGORY) {
        for (int i = 0; i < Min(axis->level_count, MOST_TICKS); i++)
            axis->ticks[axis->tick_count++] = (Tick){i, axis->levels[i]};
    } else if (kind_is_moment(axis->kind) || axis->kind == KIND_TIME)
        choose_time_ticks(axis);
    else {
        double unit = axis->kind == KIND_INTERVAL ? duration_unit(magnitude(axis), &axis->unit) : 1;

        if (axis->log_unit > 0)
            choose_log_ticks(axis, unit);
        if (axis->tick_count < FEWEST_LOG_TICKS) {
            const Axis logged = *axis;

            choose_number_ticks(axis, unit);
            if (axis->tick_count < logged.tick_count)
                *axis = logged;
        }
    }
}
