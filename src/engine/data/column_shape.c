/*
 * Finding a column's bulk, far groups and strays, and whether it needs a logarithm.
 *
 * The bulk grows outward from the middle 80% of the values for as long as each gap is small beside
 * the range so far: Dixon's ratio test for outliers, applied from the inside so that one stray
 * cannot mask another.  That is done twice.  First only huge gaps count, and the winsorised
 * skewness of what is left decides the logarithm.  Then gaps are judged under that logarithm.
 *
 * The constants were tuned on the tables of bench/families/bad_values.py and test/sql/scaling.sql,
 * and on 50 to 40,000 draws from normal, lognormal, Poisson and mostly-zero distributions.
 */
#include "engine/data/column_shape.h"

#include <math.h>
#include <stdlib.h>

/* With fewer rows, any value may be a cluster. */
#define FEWEST_ROWS 30

/*
 * Rows are too few to be a group if they are under this share, which is far enough below 1% for a
 * sample to tell; or if they are fewer than FEW_ROWS, and under FEW_ROWS_SHARE.
 */
#define FEW_SHARE (1.0 / 150)
#define FEW_ROWS 5.5
#define FEW_ROWS_SHARE 0.085

/* The share of the rows at each end that may lie outside the bulk. */
#define TAIL_SHARE 0.1

/* Lengths as multiples of the bulk's range.  Small tables have wider gaps by chance. */
#define WIDE_GAP 0.25
#define WIDE_GAP_ROWS 8.0
#define HUGE_GAP 1.0
#define TAIL_REACH 1.0  /* of an unbroken tail, past all but a few of the rows */
#define TAIL_KEPT 0.4   /* of one that goes further, and so is probably made of typos */
#define GROUP_REACH 5.0 /* far enough for a group of 1% to win a centroid */
#define PLACEHOLDER_AT 2.0

/* A group is compact if it is no wider than this share of its distance from the bulk. */
#define COMPACT_GROUP 0.25

/* A stray within this factor of the last real value may well be real too. */
#define PLAUSIBLE_FACTOR 20.0

/* Between these the logarithm sets in by degrees, so that one row cannot switch it on or off. */
#define SKEWNESS_UNLOGGED 1.25
#define SKEWNESS_LOGGED 1.75
#define LEAST_LOG_STRENGTH 0.05

/* A log stays nearly straight up to this multiple of the 5th percentile, where that is negative. */
#define STRAIGHT_SPAN 4

/* A value with half of the rows, which shares its bin, shows in an outline with over this share. */
#define COMMON_IN_OUTLINE 0.2

#define DAY 86400.0
#define YEAR (365.2425 * DAY)

/* Indexes into the frequencies, by Side, both included. */
typedef struct Range {
    int at[2];
} Range;

typedef struct Analysis {
    Frequencies list;
    double total;       /* weight */
    double row;         /* the weight of one row */
    double few;         /* less weight than this is a few rows */
    double least_group; /* the weight of the smallest group, however tight */
    Range core;         /* the middle of the values, from which the bulk grows */
    double step; /* the least difference within the core: neighbours on that grid have no gap */
    double log_unit;
    double gap; /* the widest that is no gap, as a multiple of the range so far */
} Analysis;

static int outward(Side side)
{
    return side == HIGH ? 1 : -1;
}

static double length_between(const Analysis *analysis, int a, int b)
{
    return fabs(signed_log(analysis->list.values[a], analysis->log_unit) -
                signed_log(analysis->list.values[b], analysis->log_unit));
}

/* The value so far out from another, under the logarithm. */
static double moved_out(double value, Side side, double length, double log_unit)
{
    return signed_exp(signed_log(value, log_unit) + outward(side) * length, log_unit);
}

static double weight_between(const Frequencies *list, int a, int b)
{
    double weight = 0;

    for (int64_t i = smaller(a, b); i <= larger(a, b); i++)
        weight += list->weights[i];
    return weight;
}

/* Leave out at each end the values whose weight together is at most so much. */
static Range trimmed(const Frequencies *list, Range range, double weight)
{
    for (Side side = LOW; side <= HIGH; side++) {
        double left = weight;

        while (range.at[LOW] < range.at[HIGH] && (left -= list->weights[range.at[side]]) >= 0)
            range.at[side] -= outward(side);
    }
    return range;
}

static Range whole(const Frequencies *list)
{
    return (Range){{0, list->count - 1}};
}

static Range hull(Range a, Range b)
{
    return (Range){{(int)smaller(a.at[LOW], b.at[LOW]), (int)larger(a.at[HIGH], b.at[HIGH])}};
}

/* Of the sizes of the values on one side of 0; or 0 if there is none. */
static double median_size(const Frequencies *list, Side side)
{
    const int sign = outward(side);
    Range range = whole(list);

    while (range.at[LOW] <= range.at[HIGH] && sign * list->values[range.at[!side]] <= 0)
        range.at[!side] += sign;
    if (range.at[LOW] > range.at[HIGH])
        return 0;
    range =
        trimmed(list, range, weight_between(list, range.at[LOW], range.at[HIGH]) * (0.5 - 1e-12));
    return sign * (list->values[range.at[LOW]] + list->values[range.at[HIGH]]) / 2;
}

double median_of_positives(const ColumnSample *sample)
{
    const Frequencies list = sample_frequencies(sample);
    const double median = median_size(&list, HIGH);

    return median > 0 ? median : 1;
}

/*
 * Whether a value is a customary code for "unknown": the turn of a year up to 1970 or from 2099 on,
 * all nines from -99 down or 9999 up, or the end of a 32-bit integer.  However many rows have it,
 * it is no group.  Prices such as 999 are too common to count.
 */
static bool is_sentinel(double value, bool is_date)
{
    const double size = fabs(value);

    if (is_date)
        return (value < 2 * DAY || value > 128.9 * YEAR) && fabs(remainder(value, YEAR)) < 4 * DAY;
    if ((value > -99 && value < 9999) || size > 1e15 || (int64_t)size % 10 < 7)
        return false;

    int64_t digits = (int64_t)size;

    while (digits % 10 == 9)
        digits /= 10;
    return digits == 0 || fabs(size - 0x1p31) <= 1;
}

/* Sentinels that lie in the bulk will still be within its fences. */
static void drop_sentinels(Frequencies *list, bool is_date)
{
    int kept = 0;

    for (int i = 0; i < list->count && kept < 2; i++)
        kept += !is_sentinel(list->values[i], is_date);
    if (kept < 2)
        return;
    kept = 0;
    for (int i = 0; i < list->count; i++) {
        list->values[kept] = list->values[i];
        list->weights[kept] = list->weights[i];
        kept += !is_sentinel(list->values[i], is_date);
    }
    list->count = kept;
}

static int heaviest(const Frequencies *list)
{
    int index = 0;

    for (int i = 1; i < list->count; i++)
        index = list->weights[i] > list->weights[index] ? i : index;
    return index;
}

/* The index of the value that is 1 above another, or -1. */
static int one_above(const Frequencies *list, int index)
{
    for (int i = index + 1; i < list->count && list->values[i] <= list->values[index] + 1; i++) {
        if (list->values[i] == list->values[index] + 1)
            return i;
    }
    return -1;
}

/*
 * Note a flag, or a mode that most rows have, and find the core.  Such a mode is given just the
 * weight of all the other values, so that a mostly-zero count is judged by those that are not zero.
 */
static void find_core(Analysis *analysis, ColumnShape *shape)
{
    Frequencies *list = &analysis->list;
    const int mode = heaviest(list);
    const double mode_weight = list->weights[mode];

    list->weights[mode] = 0;

    /* In a rare flag or count, 1 is a real value even if bad ones outnumber it. */
    const double others = weight_between(list, 0, list->count - 1);
    const int one = others < 3 * analysis->few ? one_above(list, mode) : -1;
    const int second = one >= 0 ? one : heaviest(list);
    const double rest = others - list->weights[second];
    Range typical = trimmed(list, whole(list), others / 2);

    if (one >= 0 && (typical.at[LOW] < one ||
                     list->values[typical.at[HIGH]] - list->values[mode] > PLAUSIBLE_FACTOR))
        typical = (Range){{one, one}};
    if (rest < analysis->few && (one >= 0 || rest <= list->weights[second] / 2))
        shape->flag_step = fabs(list->values[mode] - list->values[second]);
    list->weights[mode] = fmin(mode_weight, others * 1.001); /* it stays the median */
    analysis->total = others + list->weights[mode];

    const double tail = fmax(TAIL_SHARE * analysis->total, analysis->few);

    analysis->core = others > tail ? trimmed(list, whole(list), tail) : typical;
    if (mode_weight > others) {
        shape->mode = list->values[mode];
        shape->mode_share = mode_weight / (mode_weight + others);
        analysis->core = hull(hull(analysis->core, typical), (Range){{mode, mode}});
    }
    analysis->step = INFINITY;
    for (int i = analysis->core.at[LOW]; i < analysis->core.at[HIGH]; i++) {
        const double step = list->values[i + 1] - list->values[i];

        analysis->step = step < analysis->step ? step : analysis->step;
    }
}

/* Move one end of a range out to the next gap. */
static Range grown(const Analysis *analysis, Range range, Side side)
{
    const double *values = analysis->list.values;
    const int last = whole(&analysis->list).at[side];
    double safe = 0; /* a difference that is known to be no gap: logarithms are slow */

    for (int *end = &range.at[side]; *end != last; *end += outward(side)) {
        const int next = *end + outward(side);
        const double difference = fabs(values[next] - values[*end]);

        if (difference <= safe || difference <= 1.5 * analysis->step)
            continue;

        const double widest =
            analysis->gap * length_between(analysis, range.at[LOW], range.at[HIGH]);

        if (length_between(analysis, *end, next) > widest)
            break;
        safe = analysis->log_unit > 0 ? widest * analysis->log_unit : widest;
    }
    return range;
}

static Range grown_both_ways(const Analysis *analysis, Range range)
{
    for (Range before = {{-1, -1}};
         before.at[LOW] != range.at[LOW] || before.at[HIGH] != range.at[HIGH];) {
        before = range;
        range = grown(analysis, grown(analysis, range, HIGH), LOW);
    }
    return range;
}

/*
 * In a small table even a few rows are a group, if they have several values, lie close together,
 * and are all that lies on their side.  Typos are scattered, and placeholders are equal.
 */
static bool is_group(const Analysis *analysis, Range bulk, Side side, int first, int last)
{
    const double *values = analysis->list.values;
    const double weight = weight_between(&analysis->list, first, last);
    const int count = abs(last - first) + 1;
    const double width = fabs(values[last] - values[first]);

    if (weight >= analysis->few || weight < analysis->least_group)
        return weight >= analysis->few;
    return first == bulk.at[side] + outward(side) && last == whole(&analysis->list).at[side] &&
           ((count >= 3 && width <= values[bulk.at[HIGH]] - values[bulk.at[LOW]]) ||
            (count >= 4 && width <= COMPACT_GROUP * fabs(values[last] - values[bulk.at[side]])));
}

/* The inner and the outer end of the far groups on one side; both the bulk's if there is none. */
static void find_groups(const Analysis *analysis, Range bulk, Side side, int *inner, int *outer)
{
    *inner = *outer = bulk.at[side];
    for (Range run = bulk; run.at[side] != whole(&analysis->list).at[side];) {
        const int first = run.at[side] += outward(side);

        run = grown(analysis, run, side);
        if (is_group(analysis, bulk, side, first, run.at[side])) {
            *inner = *inner == bulk.at[side] ? first : *inner;
            *outer = run.at[side];
        }
    }
}

/*
 * Returns the bulk, and sets the range that has the far groups too.  Groups past GROUP_REACH are
 * drawn in to one point.  If they are too spread out to bear that, they count as bulk.
 */
static Range find_bulk(const Analysis *analysis, Range *with_groups)
{
    Range bulk = grown_both_ways(analysis, analysis->core);

    for (int side = LOW; side <= HIGH; side++) {
        const double range = length_between(analysis, bulk.at[LOW], bulk.at[HIGH]);
        int inner;
        int outer;

        find_groups(analysis, bulk, side, &inner, &outer);
        with_groups->at[side] = outer;

        const double distance = length_between(analysis, bulk.at[side], outer);

        if (distance > GROUP_REACH * range &&
            length_between(analysis, inner, outer) > fmax(2 * range, COMPACT_GROUP * distance)) {
            bulk.at[side] = outer;
            bulk = grown_both_ways(analysis, bulk);
            side = LOW - 1; /* start again */
        }
    }
    return bulk;
}

static double winsorised_skewness(const Analysis *analysis, Range bulk)
{
    const Frequencies *list = &analysis->list;
    const Range inner = trimmed(list, bulk, fmax(FEW_SHARE * analysis->total, analysis->row));
    const double low = list->values[inner.at[LOW]];
    const double range = list->values[inner.at[HIGH]] - low;
    double sums[4] = {0};

    for (int i = bulk.at[LOW]; i <= bulk.at[HIGH] && range > 0; i++) {
        const double x =
            (list->values[larger(inner.at[LOW], smaller(i, inner.at[HIGH]))] - low) / range;

        sums[0] += list->weights[i];
        sums[1] += list->weights[i] * x;
        sums[2] += list->weights[i] * x * x;
        sums[3] += list->weights[i] * x * x * x;
    }

    const double mean = sums[1] / sums[0];
    const double variance = sums[2] / sums[0] - mean * mean;
    const double third = sums[3] / sums[0] - mean * (3 * variance + mean * mean);

    return variance > 0 ? third / (variance * sqrt(variance)) : 0;
}

/*
 * The unit is the median size on the side of the long tail, which must point away from 0.  A larger
 * unit bends less: it is raised for a mild skew, and to stay straight across values of both signs.
 */
static double choose_log_unit(const Analysis *analysis, Range bulk)
{
    const Frequencies *list = &analysis->list;
    const double skewness = winsorised_skewness(analysis, bulk);
    const Side side = skewness > 0 ? HIGH : LOW;
    const double strength =
        fmin((fabs(skewness) - SKEWNESS_UNLOGGED) / (SKEWNESS_LOGGED - SKEWNESS_UNLOGGED), 1);

    /* Just off the median, which a column that is mostly 0 would leave undecided. */
    const double middle = list->values[trimmed(list, bulk, 0.4 * analysis->total).at[side]];

    if (strength < LEAST_LOG_STRENGTH || bulk.at[HIGH] - bulk.at[LOW] + 1 < FEWEST_LOGGED_VALUES ||
        outward(side) * middle < 0)
        return 0;

    const double opposite = list->values[trimmed(list, bulk, 0.05 * analysis->total).at[!side]];

    return fmin(fmax(median_size(list, side), -STRAIGHT_SPAN * outward(side) * opposite) / strength,
                MAX_MAGNITUDE);
}

/*
 * Put each fence a gap past the end of the bulk, or short of it if the tail is too long.  Returns
 * whether every value lies within them.
 */
static bool set_fences(const Analysis *analysis, ColumnShape *shape)
{
    const Frequencies *list = &analysis->list;
    Range all;
    const Range bulk = find_bulk(analysis, &all);
    const Range inner = hull(trimmed(list, bulk, analysis->few), analysis->core);
    const double range = length_between(analysis, bulk.at[LOW], bulk.at[HIGH]);
    const double inner_range = length_between(analysis, inner.at[LOW], inner.at[HIGH]);

    for (Side side = LOW; side <= HIGH; side++) {
        const double tail = length_between(analysis, inner.at[side], bulk.at[side]);
        double margin = tail > TAIL_REACH * inner_range
                            ? TAIL_KEPT * inner_range - tail
                            : fmin(analysis->gap * range, TAIL_REACH * inner_range - tail);

        /* The sparser the sample, the further an unbroken tail goes on past its last value. */
        if (bulk.at[side] == whole(list).at[side] && margin >= 0)
            margin = fmax(
                margin, 2 * TAIL_REACH * inner_range * (1 - sqrt(shape->facts.sample_rate)) - tail);
        shape->fences[side] =
            moved_out(list->values[bulk.at[side]], side, margin, analysis->log_unit);
        shape->has_group[side] = all.at[side] != bulk.at[side];
        shape->edges[side] = list->values[all.at[side]];
    }
    shape->has_fences = true;
    return shape->fences[LOW] <= list->values[0] &&
           shape->fences[HIGH] >= list->values[list->count - 1];
}

/* Returns whether the column is plain: it has no skew, gap or very common value. */
static bool analyse(Frequencies list, ColumnFacts facts, ColumnShape *shape)
{
    const double total = weight_between(&list, 0, list.count - 1);
    const double few_share = fmax(FEW_SHARE, fmin(FEW_ROWS / facts.rows, FEW_ROWS_SHARE));
    Analysis analysis = {.list = list,
                         .total = total,
                         .row = total / facts.rows,
                         .few = few_share * total,
                         .least_group = FEW_SHARE * total,
                         .gap = HUGE_GAP};
    Range all;

    shape->facts = facts;
    if (facts.rows < FEWEST_ROWS) {
        shape->log_unit = facts.may_log ? choose_log_unit(&analysis, whole(&list)) : 0;
        return shape->log_unit == 0;
    }
    drop_sentinels(&analysis.list, facts.is_date);
    find_core(&analysis, shape);
    if (facts.may_log)
        analysis.log_unit = choose_log_unit(&analysis, find_bulk(&analysis, &all));
    shape->log_unit = analysis.log_unit;
    analysis.gap = WIDE_GAP + WIDE_GAP_ROWS / facts.rows;
    return set_fences(&analysis, shape) && shape->log_unit == 0 &&
           analysis.list.count == list.count &&
           list.weights[heaviest(&analysis.list)] < COMMON_IN_OUTLINE * analysis.total;
}

ColumnShape column_shape(const ColumnSample *sample, ColumnFacts facts)
{
    ColumnShape shape = blank_shape(0);
    bool is_exact;

    if (sample->count == 0 || sample->lowest == sample->highest)
        return shape;

    /* Most columns are plain, and the outline shows that without a sort. */
    const Frequencies outline = sample_outline(sample, &is_exact);

    if (outline.count > 1 && analyse(outline, facts, &shape))
        return shape;
    if (!is_exact) {
        shape = blank_shape(0);
        analyse(sample_frequencies(sample), facts, &shape);
    }
    for (int i = 0; i < sample->count; i++) {
        if (sample->values[i] < shape.fences[LOW] || sample->values[i] > shape.fences[HIGH])
            shape_consider_placeholder(&shape, sample->values[i]);
    }
    return shape;
}

void shape_consider_placeholder(ColumnShape *shape, double value)
{
    const Side side = value > shape->edges[HIGH] ? HIGH : LOW;
    const double *edges = shape->edges;
    const double past = outward(side) * (value - edges[side]);
    const double factor = value / edges[side];
    const bool is_date = shape->facts.is_date;
    const bool is_plausible =
        !is_date && factor > 1 / PLAUSIBLE_FACTOR && factor < PLAUSIBLE_FACTOR;
    int place = 0;

    if (!shape->has_fences || past <= 0 || outward(side) * (value - shape->fences[side]) <= 0)
        return;
    if (!is_sentinel(value, is_date) &&
        (is_plausible || past < PLACEHOLDER_AT * (edges[HIGH] - edges[LOW])))
        return;
    while (place < shape->placeholder_count && shape->placeholders[place] != value)
        place++;
    if (place == shape->placeholder_count && place < MOST_PLACEHOLDERS)
        shape->placeholders[shape->placeholder_count++] = value;
}

/*
 * Strays are put on the last real value, where they cannot be a cluster by themselves.  A side with
 * none gets a margin, so that later rows can be a little more extreme than any so far.
 */
double shape_cap(const ColumnShape *shape, Side side, const double bulk[2], double extreme)
{
    const double unit = shape->log_unit;
    const double range = signed_log(bulk[HIGH], unit) - signed_log(bulk[LOW], unit);
    const double edge = shape->has_group[side] ? shape->edges[side] : bulk[side];
    const double with_margin = moved_out(edge, side, WIDE_GAP * range, unit);
    const double fence = shape->has_group[side] ? with_margin : shape->fences[side];
    const double cap = outward(side) * (extreme - fence) > 0 ? edge : with_margin;
    const double furthest = moved_out(bulk[side], side, GROUP_REACH * range, unit);

    return side == HIGH ? fmin(fmin(cap, furthest), MAX_MAGNITUDE)
                        : fmax(fmax(cap, furthest), -MAX_MAGNITUDE);
}
