/*
 * Running the sweep, and scoring its models as scikit-learn does.  See Calinski and Harabasz, "A
 * Dendrite Method for Cluster Analysis", 1974, and Davies and Bouldin, "A Cluster Separation
 * Measure", 1979.
 */
#include "validity/elbow.h"

#include "miscadmin.h"

#include "engine/sampling/draws.h"
#include "engine/validity/silhouette.h"
#include "explain/profile.h"
#include "kmeans/predictor.h"
#include "kmeans/size_limits.h"
#include "pg/backend.h"

#include <math.h>

#define SILHOUETTE_DRAWS 4096

const char *const verdict_names[] = {"none", "weak", "clear"};

static double sqdist_between(const Model *model, int a, int b)
{
    const size_t width = space_centre_width(&model->features.space);

    return centre_sqdist(&model->features.space, model->centres + a * width,
                         model->centres + b * width);
}

static double mean_centre_distance(const Model *model)
{
    const int k = model->tally.k;
    double total = 0;

    for (int a = 0; a < k; a++) {
        CHECK_FOR_INTERRUPTS();
        for (int b = 0; b < a; b++)
            total += distance_from_squared(&model->features.space, sqdist_between(model, a, b));
    }
    return total / (k * (k - 1) / 2.0);
}

static double davies_bouldin(const Model *model)
{
    const ClusterTotals *totals = model->tally.totals;
    double sum = 0;

    for (int a = 0; a < model->tally.k; a++) {
        double worst = 0;

        CHECK_FOR_INTERRUPTS();
        for (int b = 0; b < model->tally.k; b++) {
            double radii =
                totals[a].distance / totals[a].weight + totals[b].distance / totals[b].weight;
            double distance = sqrt(sqdist_between(model, a, b));

            if (distance > 0)
                worst = fmax(worst, radii / distance);
        }
        sum += worst;
    }
    return sum / model->tally.k;
}

static double calinski_harabasz(const Profile *profile)
{
    const int k = profile->summary.tally.k;
    const double rows = fmax(profile->overall.totals->rows, profile->overall.totals->weight);
    double within = 0;

    for (int cluster = 0; cluster < k; cluster++)
        within += profile_squares(profile, cluster);
    if (within == 0)
        return NAN;
    return fmax(profile_squares(profile, ALL_CLUSTERS) - within, 0) / within * (rows - k) / (k - 1);
}

static ModelScores model_scores(const Model *model)
{
    const Profile profile = model_profile(model);
    const ClusterTotals *all = profile.overall.totals;
    const bool is_cosine = model->features.space.metric == METRIC_COSINE;
    const double mean_distance = (is_cosine ? all->sse / 2 : all->distance) / all->weight;
    const bool is_split = model->tally.k > 1;

    return (ModelScores){
        .sse = all->sse,
        .mean_distance = mean_distance,
        .explained = profile_explained(&profile),
        .intra_inter_ratio = is_split ? mean_distance / mean_centre_distance(model) : NAN,
        .calinski_harabasz = is_split ? calinski_harabasz(&profile) : NAN,
        .davies_bouldin = is_split ? davies_bouldin(model) : NAN,
    };
}

void elbow_check(const KmeansOptions *options, int max_k)
{
    if (max_k > MAX_SWEEP_K)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("max_k can be at most %d", MAX_SWEEP_K),
                errhint("For more clusters, compare kmeans_summary() of a few fits."));
    if (options->start != START_PLUS_PLUS && options->start != START_RANDOM)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a sweep over k cannot use this \"start\""),
                errdetail("Each k starts from the clusters of the one before."),
                errhint("Leave out the option \"start\"."));
}

/* The mean over all the points, or over draws from them if they are many. */
static double mean_silhouette(Host *host, const Points *points, const KmeansFit *fit)
{
    const bool draws = points->count > EXACT_SILHOUETTE_ROWS;
    Points scored = draws ? draw_points(host, points, SILHOUETTE_DRAWS) : *points;
    int32 *labels = palloc(scored.count * sizeof(int32));
    double *silhouettes = palloc(scored.count * sizeof(double));
    double sum = 0;
    double weight = 0;

    for (int64 i = 0; i < scored.count; i++)
        labels[i] = fit->labels[draws ? scored.origins[i] : i];
    measure_silhouettes(host, &scored, &(ScoredLabels){fit->k, labels, silhouettes}, 1);
    host_join_threads(host);
    for (int64 i = 0; i < scored.count; i++) {
        sum += points_weight(&scored, i) * silhouettes[i];
        weight += points_weight(&scored, i);
    }
    if (draws)
        points_free(host, &scored);
    return sum / weight;
}

/* Bring each fit from the first k on within the size limits. */
static void limit_sweep(const KmeansOptions *options, Host *host, const Points *points,
                        KmeansSettings settings, const Sweep *sweep, int first)
{
    /* Too few distinct rows may have ended the sweep before that k: this then refuses. */
    size_limits(options, points, sweep->count);
    for (settings.k = first; settings.k <= sweep->count; settings.k++) {
        KmeansFit *fit = &sweep->fits[settings.k - 1];

        if (!enforce_limits(host, points, settings, size_limits(options, points, settings.k), fit))
            continue;
        sweep->silhouettes[settings.k - 1] = mean_silhouette(host, points, fit);
        host_free(host, fit->labels);
        fit->labels = NULL;
    }
}

Elbow elbow_sweep(const KmeansOptions *options, Host *host, const Prepared *prepared,
                  Sampled *sampled, int max_k)
{
    const Points *points = &prepared->points;
    int first = 1;

    elbow_check(options, (int)Min(max_k, points->count));
    if (has_size_limits(options))
        narrow_to_limits(options, points, &first, &max_k);
    if (options->min_k > max_k)
        size_limits(options, points, options->min_k);
    model_check_size(points->space, (int)Min(max_k, points->count));

    const KmeansSettings settings = fit_settings(options, host, prepared, max_k);

    host_require_memory(
        host, kmeans_sweep_memory(host, points->space, points->count, settings.k, settings.effort));

    const Sweep sweep = kmeans_sweep(host, points, &settings, Max(options->min_k, first));
    Elbow elbow = {first, sweep.count, palloc(sweep.count * sizeof(ElbowStep)), sweep.suggestion,
                   0};
    Model *models = palloc(sweep.count * sizeof(Model));

    if (has_size_limits(options))
        limit_sweep(options, host, points, settings, &sweep, first);
    for (int i = 0; i < sweep.count; i++)
        models[i] = model_of_fit(&prepared->features, &sweep.fits[i]);
    if (sampled != NULL)
        sampled_refine(sampled, models, sweep.count);
    for (int i = 0; i < sweep.count; i++) {
        elbow.steps[i].model = models[i];
        elbow.steps[i].scores = model_scores(&elbow.steps[i].model);
        elbow.largest_sse = fmax(elbow.largest_sse, i + 1 < first ? 0 : elbow.steps[i].scores.sse);
        elbow.steps[i].silhouette = sweep.silhouettes[i];
        if (i + 1 < first)
            elbow.steps[i].scores.sse = elbow.steps[i].silhouette = NAN;
    }
    return elbow;
}
