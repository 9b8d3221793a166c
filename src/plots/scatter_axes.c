/*
 * The axes of a scatter plot.  A number gets a range that shows all but far outliers.  A category
 * gets a band for each level.  Jitter is a small random shift, which spreads out marks of equal
 * value.
 */
#include "plots/scatter_axes.h"

#include "explain/description.h"
#include "plots/figures.h"
#include "plots/lettering.h"

#include <math.h>

#define PADDING 0.035

/* An axis leaves out an outlier that would lengthen it by more than this share. */
#define MOST_STRETCH 0.5

/* As many bands as have room for their labels, along x and along y. */
static const int most_bands[] = {8, 24};

/* Whole numbers are spread out if they have few values, or if many marks share each value. */
#define FEWEST_JITTERED_ROWS 100
#define FEW_VALUES 12
#define MANY_VALUES 150
#define CROWDED_LINE 15
#define BAND_JITTER 0.36

/* Levels are in byte order, but 2 belongs before 10. */
static int compare_levels(const void *first, const void *second, void *context)
{
    const char **labels = context;
    int a = *(const int *)first;
    int b = *(const int *)second;
    size_t a_digits = strspn(labels[a], "0123456789");
    size_t b_digits = strspn(labels[b], "0123456789");

    if (a_digits == b_digits || a_digits == 0 || b_digits == 0)
        return a - b;
    return a_digits < b_digits ? -1 : 1;
}

static void use_bands(ScatterAxis *axis, const char **labels, int count)
{
    axis->axis.kind = KIND_CATEGORY;
    axis->axis.levels = labels;
    axis->axis.level_count = count;
    axis->axis.low = -0.5;
    axis->axis.high = Max(count, 1) - 0.5;
    axis->jitter = BAND_JITTER;
}

/* The commonest levels get a band each, and the rest share the last. */
static void band_levels(ScatterAxis *axis, const Profile *profile, const Feature *category,
                        int most)
{
    const int count = category->level_count;
    const int named = count <= most ? count : most - 1;
    const char **labels = palloc(most * sizeof(char *));
    const char **all_labels = profile->summary.features.labels + category->first_level;
    int *levels = rank_levels(profile, category);

    qsort_arg(levels, named, sizeof(int), compare_levels, all_labels);
    axis->bands = palloc(count * sizeof(int));
    for (int i = 0; i < count; i++)
        axis->bands[levels[i]] = Min(i, named);
    for (int i = 0; i < named; i++)
        labels[i] = level_label(all_labels[levels[i]]);
    if (named < count)
        labels[named] = psprintf("(%s)", figure_count(count - named, "other"));
    use_bands(axis, labels, Min(count, most));
}

/* With too many for a band each, they are counted along the axis, and noise comes last. */
static void band_clusters(ScatterAxis *axis, const Scatter *scatter, int most)
{
    const int k = scatter->profile->summary.tally.k;
    const int count = k + (scatter->sizes[k] > 0);
    const char **labels = palloc((k + 1) * sizeof(char *));

    for (int cluster = 0; cluster < k; cluster++)
        labels[cluster] = scatter->labels != NULL ? level_label(scatter->labels[cluster])
                                                  : scatter->badges[cluster].text;
    labels[k] = NOISE_NAME;
    if (count <= most)
        use_bands(axis, labels, count);
    else
        *axis = (ScatterAxis){
            {.low = 0.5, .high = count + 0.5, .is_whole = true}, BAND_JITTER, .offset = 1};
    axis->axis.title = scatter->label_column == NULL ? "cluster"
                       : count <= most               ? scatter->label_column
                                       : psprintf("rank of %s", scatter->label_column);
}

bool scatter_is_piled(const Scatter *scatter)
{
    return scatter->plottable_rows >= FEWEST_JITTERED_ROWS &&
           scatter->mark_count > 1.25 * scatter->dot_count;
}

/* In the axis's own units.  0.5 fills the space between two integers. */
static double jitter_for(const Scatter *scatter, const Axis *axis)
{
    double values = axis->high - axis->low + 1;

    if (!axis->is_whole || scatter->plottable_rows < FEWEST_JITTERED_ROWS || values <= 1)
        return 0;
    if (values <= FEW_VALUES)
        return BAND_JITTER;
    if (scatter_is_piled(scatter) && axis->log_unit > 0)
        return 0.5;
    return values <= MANY_VALUES && scatter->mark_count > CROWDED_LINE * values ? 0.5 : 0;
}

/* The values that the axis must show: all but outliers that would squeeze the others together. */
static void find_shown_range(const Scatter *scatter, int dimension, const Axis *axis,
                             double range[2])
{
    const double **places = palloc(scatter->dot_count * sizeof(double *));
    double *marks = palloc(scatter->dot_count * sizeof(double));
    const Points dots = {.count = scatter->dot_count, .rows = places, .weights = marks};

    for (int i = 0; i < scatter->dot_count; i++) {
        places[i] = scatter->dots[i].place.at;
        marks[i] = scatter->dots[i].marks;
    }

    const ColumnSample sample =
        column_sample(&dots, dimension, palloc(column_sample_room(dots.count) * sizeof(double)));
    const ColumnShape shape =
        column_shape(&sample, (ColumnFacts){.rows = scatter->mark_count,
                                            .sample_rate = 1,
                                            .is_date = kind_is_moment(axis->kind),
                                            .may_log = axis->log_unit > 0});
    const double low = signed_log(shape.edges[LOW], axis->log_unit);
    const double high = signed_log(shape.edges[HIGH], axis->log_unit);
    const double stretch =
        shape.has_fences && axis->kind != KIND_TIME ? MOST_STRETCH * (high - low) : INFINITY;

    range[LOW] = signed_exp(low - stretch, axis->log_unit);
    range[HIGH] = signed_exp(high + stretch, axis->log_unit);
}

static void span_numbers(ScatterAxis *spanned, const Scatter *scatter, int dimension)
{
    Axis *axis = &spanned->axis;
    double shown[2];

    find_shown_range(scatter, dimension, axis, shown);
    axis->low = INFINITY;
    axis->high = -INFINITY;
    axis->is_whole = axis->kind == KIND_NUMBER && scatter->dot_count > 0;
    for (int i = 0; i < scatter->dot_count; i++) {
        double value = scatter->dots[i].place.at[dimension];

        if (value < shown[LOW] || value > shown[HIGH]) {
            spanned->has_strays = true;
            continue;
        }
        axis_include(axis, value);
        axis->is_whole &= value == floor(value);
    }
    spanned->jitter = jitter_for(scatter, axis);
    axis->low -= spanned->jitter;
    axis->high += spanned->jitter;
    for (int cluster = 0; cluster < scatter->profile->summary.tally.k; cluster++) {
        const double centroid = scatter->centroids[cluster].at[dimension];

        /* An outlier that has a cluster to itself takes its centroid to the edge with it. */
        if (!spanned->has_strays || scatter->sizes[cluster] == 0 ||
            (centroid >= shown[LOW] && centroid <= shown[HIGH]))
            axis_include(axis, centroid);
    }
    axis_pad(axis, PADDING);
}

ScatterAxis scatter_axis(const Scatter *scatter, int dimension)
{
    const Summary *summary = &scatter->profile->summary;
    const Dimension *shown = &scatter->dimensions[dimension];
    ScatterAxis axis = {0};

    if (shown->role == ROLE_CLUSTER)
        band_clusters(&axis, scatter, most_bands[dimension]);
    else if (shown->role == ROLE_COMPONENT) {
        axis.axis.title =
            psprintf("principal component %d (%s of the variance)", shown->component + 1,
                     describe_share(scatter->variance_shares[dimension]));
        span_numbers(&axis, scatter, dimension);
    } else if (is_category(shown->feature)) {
        axis.axis.title = shown->feature->name;
        band_levels(&axis, scatter->profile, shown->feature, most_bands[dimension]);
    } else {
        axis.axis = (Axis){shown->feature->name, shown->feature->column->kind,
                           .log_unit = summary->features.space.log_unit[shown->feature->slot]};
        span_numbers(&axis, scatter, dimension);
    }
    return axis;
}

double scatter_axis_pixel(const ScatterAxis *axis, double value, double nudge)
{
    double shown = axis->bands != NULL ? axis->bands[(int)value] : value + axis->offset;

    return axis_pixel(&axis->axis, shown + nudge * axis->jitter);
}
