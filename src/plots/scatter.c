/*
 * Sampling rows for a scatter plot.  Every row is counted, so the clusters' sizes are exact,
 * but only a sample is kept.  Most marks are shared out in proportion to the rows, so that density
 * shows. A few more, the reserves, go to each cluster alike, so that no small cluster vanishes.
 */
#include "plots/scatter.h"

#include "engine/data/components.h"
#include "plots/map.h"

#include <math.h>

/* With the centroids, these keep a picture under 500 kB. */
#define MOST_MARKS 6000
#define MARKS_PER_CENTROID 3
#define MOST_RESERVES 2000
#define MOST_RESERVES_EACH 100

/* For long vectors: the values in the sample, and in the part used for principal components. */
#define MOST_SAMPLED_VALUES 3000000
#define MOST_COMPONENT_VALUES 600000

static bool has_component(const Scatter *scatter)
{
    return scatter->dimensions[0].role == ROLE_COMPONENT ||
           scatter->dimensions[1].role == ROLE_COMPONENT;
}

ScatterSampler scatter_begin(Host *host, const Profile *profile, const char *x, const char *y,
                             bool has_noise)
{
    const int k = profile->summary.tally.k;
    Scatter scatter = {.profile = profile,
                       .centroids = palloc(k * sizeof(Place)),
                       .sizes = palloc0((k + 1) * sizeof(double)),
                       .badges = palloc(k * sizeof(Badge))};

    for (int cluster = 0; cluster < k; cluster++)
        scatter.badges[cluster] = numbered_badge(cluster);
    choose_dimensions(profile, x, y, scatter.dimensions);
    prefer_map(profile, x, y, scatter.dimensions);

    const int width = has_component(&scatter) ? profile->summary.features.space.numbers : 0;
    const int room = MOST_SAMPLED_VALUES / Max(width, 1);
    const int reserves = Min(Min(MOST_RESERVES, room / 2) / (k + has_noise), MOST_RESERVES_EACH);

    return (ScatterSampler){scatter,
                            plot_sample_create(host, width, k + has_noise,
                                               Min(MOST_MARKS - MARKS_PER_CENTROID * k, room),
                                               Max(reserves, 1)),
                            host, width > 0};
}

void scatter_add(ScatterSampler *sampler, const double *row, const double *position, int cluster)
{
    Scatter *scatter = &sampler->scatter;
    Place place;

    scatter->rows++;
    scatter->sizes[cluster]++;
    for (int i = 0; i < 2; i++) {
        const Dimension *dimension = &scatter->dimensions[i];

        place.at[i] = dimension->role == ROLE_FEATURE ? row[dimension->feature->slot] : cluster;
        if (isnan(place.at[i]))
            return;
    }
    scatter->plottable_rows++;
    plot_sample_add(&sampler->sample, cluster, place, position);
}

/*
 * A point's copies, but capped: one much-repeated row in a sample would otherwise get most marks.
 */
static double point_weight(const Scatter *scatter, const PlotSample *sample, const PlotPoint *point)
{
    double most = sample->has_dropped ? ceil(scatter->plottable_rows / sample->count) : INFINITY;

    return point->is_drawn ? fmin(point->copies, most) : 0;
}

static Components components_of(Host *host, const Scatter *scatter, const PlotSample *sample)
{
    const int numbers = scatter->profile->summary.features.space.numbers;
    const int count = Min(sample->count, Max(MOST_COMPONENT_VALUES / numbers, 500));
    const double **positions = palloc(count * sizeof(double *));
    double *weights = palloc(count * sizeof(double));

    for (int i = 0; i < count; i++) {
        positions[i] = sample->points[i].numbers;
        weights[i] = point_weight(scatter, sample, &sample->points[i]);
    }
    return components_find(host, positions, weights, count, numbers);
}

static double commonest_level(const Profile *profile, int cluster, const Feature *category)
{
    int level = profile_commonest(profile, cluster, category);

    return level >= 0 ? (double)level : NAN;
}

static double centroid_at(const Profile *profile, const Components *components, int cluster,
                          Dimension dimension)
{
    if (dimension.role == ROLE_CLUSTER)
        return cluster;
    if (dimension.role == ROLE_COMPONENT) {
        double *mean = palloc(components->numbers * sizeof(double));

        for (int j = 0; j < components->numbers; j++) {
            const Moments moments = profile_cell(profile, cluster, j);

            mean[j] = moments.weight > 0 ? moments.position_mean : NAN;
        }
        return components_project(components, dimension.component, mean);
    }
    return is_category(dimension.feature)
               ? commonest_level(profile, cluster, dimension.feature)
               : profile_robust_mean(profile, cluster, dimension.feature);
}

static Place place_of(const Scatter *scatter, const Components *components, const PlotPoint *point)
{
    Place place = point->place;

    for (int i = 0; i < 2; i++) {
        if (scatter->dimensions[i].role == ROLE_COMPONENT)
            place.at[i] =
                components_project(components, scatter->dimensions[i].component, point->numbers);
    }
    return place;
}

/*
 * Give each point its number of marks.  The fraction that is left over carries to the next point.
 */
static void share_marks(Scatter *scatter, const PlotSample *sample, const Components *components)
{
    double total = 0;
    double owed = 0;

    for (int i = 0; i < sample->count; i++)
        total += point_weight(scatter, sample, &sample->points[i]);

    const double rate = fmin(sample->most_drawn / total, 1);

    scatter->dots = palloc(sample->count * sizeof(Dot));
    for (const PlotPoint *point = sample->points; point < sample->points + sample->count; point++) {
        owed += rate * point_weight(scatter, sample, point);

        int marks = Max((int)owed, point->is_reserve);

        owed -= floor(owed);
        scatter->mark_count += marks;
        if (marks > 0)
            scatter->dots[scatter->dot_count++] =
                (Dot){place_of(scatter, components, point), point->cluster, marks, point->hash};
    }
}

Scatter scatter_finish(ScatterSampler *sampler)
{
    Scatter scatter = sampler->scatter;
    const Profile *profile = scatter.profile;
    Components components = {0};

    plot_sample_finish(&sampler->sample);
    if (has_component(&scatter))
        components = components_of(sampler->host, &scatter, &sampler->sample);
    share_marks(&scatter, &sampler->sample, &components);
    for (int i = 0; i < 2; i++) {
        scatter.variance_shares[i] = components.shares[scatter.dimensions[i].component];
        for (int cluster = 0; cluster < profile->summary.tally.k; cluster++)
            scatter.centroids[cluster].at[i] =
                centroid_at(profile, &components, cluster, scatter.dimensions[i]);
    }
    unwrap_longitudes(&scatter);
    return scatter;
}
