/*
 * Strays among positions are judged by the distance from the middle, since a rule for each axis
 * would depend on how the axes happen to lie.  The bulk is nearly all the rows, and any tail that
 * follows them without a break.  Remote places are common, so a few rows together past it are real
 * too.  The caps are the box around both.  It takes one pass, and sorts a sample.
 */
#include "features/place_scaling.h"

#include "engine/data/column_sample.h"

#define FEWEST_ROWS 30

/* As for a single number, strays are under 1 row in 150, or up to 5 rows of a small table. */
#define STRAY_SHARE (1.0 / 150)
#define STRAY_ROWS 5
#define MOST_STRAY_SHARE 0.1

/* A tail breaks where the next row is so many times as far out; and ends at a multiple. */
#define BREAK 1.5
#define LONGEST_TAIL 4

/*
 * A remote group has more different positions than STRAY_ROWS and this share of the weight, within
 * a share of the bulk's radius.  Tuned on the shops of a chain with a few in Alaska and Hawaii.
 */
#define GROUP_SHARE 0.001
#define GROUP_RADIUS 0.15
#define MOST_REMOTE_ROWS 256

/* A side with no strays is capped this share of the box's longest side further out. */
#define MARGIN 0.25

typedef struct SampledPlace {
    double key;
    double weight;
    const double *at;
} SampledPlace;

/* A position is ordinary if it lies in the bulk's ball, or in that of a remote group. */
typedef struct Bulk {
    Axes axes;
    double middle[SPHERE_AXES];
    double radius;
    double group_radius;
    int group_count;
    const double *groups[MOST_REMOTE_ROWS];
} Bulk;

static double squared_distance(const Axes *axes, const double *a, const double *b)
{
    double sum = 0;

    for (int j = 0; j < axes->count; j++)
        sum += (a[j] - b[j]) * (a[j] - b[j]);
    return sum;
}

static bool is_whole(const Axes *axes, const double *at)
{
    return !isnan(at[0] + at[axes->count - 1]);
}

#define ST_SORT sort_sampled_places
#define ST_ELEMENT_TYPE SampledPlace
#define ST_COMPARE(a, b) (((a)->key > (b)->key) - ((a)->key < (b)->key))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Sort them, and find the first at which a weight is passed. */
static int quantile(SampledPlace *sample, int count, double weight)
{
    int index = 0;

    sort_sampled_places(sample, count);
    while (index < count - 1 && (weight -= sample[index].weight) >= 0)
        index++;
    return index;
}

/* Equal rows share a key, and so are neighbours in the sample. */
static void find_groups(Bulk *bulk, const SampledPlace *remote, int count, double total)
{
    for (const SampledPlace *seed = remote; seed < remote + count; seed++) {
        double weight = 0;
        int different = 0;

        for (const SampledPlace *other = remote; other < remote + count; other++) {
            if (sqrt(squared_distance(&bulk->axes, seed->at, other->at)) <= bulk->group_radius) {
                weight += other->weight;
                different += other == remote || other->key != other[-1].key;
            }
        }
        if (different > STRAY_ROWS && weight >= GROUP_SHARE * total)
            bulk->groups[bulk->group_count++] = seed->at;
    }
}

static void fence_bulk(Bulk *bulk, SampledPlace *sample, int count, double total, double rows)
{
    const double share = fmin(fmax(STRAY_SHARE, STRAY_ROWS / rows), MOST_STRAY_SHARE);

    for (int j = 0; j < bulk->axes.count; j++) {
        for (int i = 0; i < count; i++)
            sample[i].key = sample[i].at[j];
        bulk->middle[j] = sample[quantile(sample, count, total / 2)].key;
    }
    for (int i = 0; i < count; i++)
        sample[i].key = sqrt(squared_distance(&bulk->axes, sample[i].at, bulk->middle));

    /* A little less, so that rounding cannot count the first of exactly so many strays in. */
    int last = quantile(sample, count, total * (1 - share) * (1 - 1e-9));
    const double core = sample[last].key;

    if (core == 0)
        return;
    while (last + 1 < count &&
           sample[last + 1].key <= fmin(BREAK * sample[last].key, LONGEST_TAIL * core))
        last++;
    bulk->radius = BREAK * sample[last].key;
    bulk->group_radius = GROUP_RADIUS * core;
    find_groups(bulk, sample + last + 1, Min(count - last - 1, MOST_REMOTE_ROWS), total);
}

/* Rows at the origin have no say, however many they are. */
static void find_bulk(Host *host, const Points *points, Bulk *bulk)
{
    const int64 stride = column_sample_stride(points->count);
    SampledPlace *sample = host_alloc(host, divide_up(points->count, stride), sizeof(SampledPlace));
    bool has_whole_weights = true;
    double total = 0;
    int count = 0;

    for (int64 i = 0; i < points->count; i += stride) {
        const double *at = points->rows[i] + bulk->axes.first;
        const double weight = points_weight(points, i);

        if (squared_distance(&bulk->axes, at, bulk->axes.origin) > 0) {
            sample[count++] = (SampledPlace){.weight = weight, .at = at};
            has_whole_weights &= weight == floor(weight);
            total += weight;
        }
    }

    const double rows = has_whole_weights ? total : count;

    if (rows >= FEWEST_ROWS)
        fence_bulk(bulk, sample, count, total, rows);
    host_free(host, sample);
}

static bool is_in_group(const Bulk *bulk, const double *at)
{
    for (int i = 0; i < bulk->group_count; i++) {
        if (sqrt(squared_distance(&bulk->axes, at, bulk->groups[i])) <= bulk->group_radius)
            return true;
    }
    return false;
}

typedef struct AxisRanges {
    double low[SPHERE_AXES];
    double high[SPHERE_AXES];
} AxisRanges;

static const AxisRanges empty_box = {{INFINITY, INFINITY, INFINITY},
                                     {-INFINITY, -INFINITY, -INFINITY}};

static void box_include(AxisRanges *box, const Axes *axes, const double *at)
{
    for (int j = 0; j < axes->count; j++) {
        box->low[j] = Min(box->low[j], at[j]);
        box->high[j] = Max(box->high[j], at[j]);
    }
}

static void set_caps(const Axes *axes, const AxisRanges *ordinary, const AxisRanges *strays,
                     Transform *transforms)
{
    double margin = 0;

    for (int j = 0; j < axes->count; j++)
        margin = fmax(margin, MARGIN * (ordinary->high[j] - ordinary->low[j]));
    for (int j = 0; j < axes->count; j++) {
        const double low = ordinary->low[j];
        const double high = ordinary->high[j];

        transforms[j].low = fmax(strays->low[j] < low ? low : low - margin, -MAX_MAGNITUDE);
        transforms[j].high = fmin(strays->high[j] > high ? high : high + margin, MAX_MAGNITUDE);
    }
}

JointScaling scale_jointly(Host *host, const Points *points, Axes axes, bool is_robust,
                           Transform *transforms)
{
    Bulk bulk = {.axes = axes, .radius = INFINITY};
    AxisRanges ordinary = empty_box;
    AxisRanges strays = empty_box;
    JointScaling scaling = {0};
    double mean[SPHERE_AXES] = {0};
    double furthest = 0;
    double squares = 0;
    double total = 0;

    if (is_robust)
        find_bulk(host, points, &bulk);
    for (int64 i = 0; i < points->count; i++) {
        const double *at = points->rows[i] + axes.first;
        const double weight = points_weight(points, i);
        const double squared = squared_distance(&axes, at, bulk.middle);

        host_check_at(host, i, MOST_REMOTE_ROWS);
        if (i + PREFETCH_ROWS < points->count)
            __builtin_prefetch(points->rows[i + PREFETCH_ROWS] + axes.first);
        if (!is_whole(&axes, at))
            continue;
        if (squared <= bulk.radius * bulk.radius) {
            const double share = weight / (total + weight);

            box_include(&ordinary, &axes, at);
            squares += share * total * squared_distance(&axes, at, mean);
            total += weight;
            for (int j = 0; j < axes.count; j++)
                mean[j] += share * (at[j] - mean[j]);
        } else if (is_in_group(&bulk, at))
            box_include(&ordinary, &axes, at);
        else {
            box_include(&strays, &axes, at);
            scaling.strays++;
            scaling.stray = squared > furthest ? points->rows[i] : scaling.stray;
            furthest = fmax(furthest, squared);
        }
    }
    if (isfinite(bulk.radius))
        set_caps(&axes, &ordinary, &strays, transforms);
    scaling.deviation = total > 0 ? sqrt(squares / total / 2) : 0;
    return scaling;
}
