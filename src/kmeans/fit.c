/* Turning the options into the engine's settings, and the engine's fit into a model and labels. */
#include "kmeans/fit.h"

#include "miscadmin.h"
#include "parser/scansup.h"

#include "engine/linkage/stages.h"
#include "engine/sizes/prices.h"
#include "explain/robust_moments.h"
#include "features/notices.h"
#include "kmeans/size_limits.h"
#include "kmeans/start.h"
#include "pg/backend.h"

/* The rows that a search leaves out lie this far past their caps, in scaled units, and are few. */
#define STRAY_EXCESS 3
#define MOSTLY_OTHERS 0.9
#define SMALL_TABLE_ROWS 20000

/* The text before a last word, which is preceded by a space; NULL if it does not end so. */
static char *without_last_word(const char *text, const char *word)
{
    int length = (int)strlen(text) - (int)strlen(word);

    if (length < 2 || pg_strcasecmp(text + length, word) != 0 || !scanner_isspace(text[length - 1]))
        return NULL;
    while (length > 0 && scanner_isspace(text[length - 1]))
        length--;
    return pnstrdup(text, length);
}

static Numbering numbering_by(const char *order_by, const FeatureSpace *features)
{
    const char *descending = without_last_word(order_by, "desc");
    const char *name = descending != NULL ? descending : without_last_word(order_by, "asc");
    int count;

    /* A column may itself be called "item desc". */
    int slot = find_feature(features, order_by, name != NULL, &count);

    if (count > 0)
        return (Numbering){.first_column = slot};
    return (Numbering){.first_column = find_feature(features, name, false, &count),
                       .descending = descending != NULL};
}

Numbering fit_numbering(const KmeansOptions *options, const FeatureSpace *features)
{
    Numbering numbering = options->order_by != NULL
                              ? numbering_by(options->order_by, features)
                              : (Numbering){.as_started = has_given_start(options)};

    /* Only format 2 has caps or times, for which a plain mean would mislead. */
    if (feature_space_format(features) > 1) {
        numbering.mean = robust_mean;
        numbering.context = features;
    }
    return numbering;
}

KmeansSettings fit_settings(const KmeansOptions *options, Host *host, const Prepared *prepared,
                            int k)
{
    const Space *space = &prepared->features.space;
    KmeansSettings settings = {
        .k = has_given_start(options) ? k : (int)Min(k, prepared->points.count),
        .seed = options->common.seed,
        .effort = options->effort,
        .seeding = options->start == START_RANDOM ? SEEDING_RANDOM : SEEDING_PLUS_PLUS,
        .max_iterations = options->max_iterations,
        .tolerance = options->tolerance,
        .numbering = fit_numbering(options, &prepared->features),
    };

    model_check_k(settings.k);
    host_require_memory(host, kmeans_fit_memory(host, space, prepared->points.count, settings.k));
    if (options->start == START_CENTROIDS)
        settings.start = start_from_centroids(options->start_centroids, &prepared->features, k);
    else if (options->start == START_MODEL)
        settings.start = start_from_model(&options->start_model, &prepared->features, k);
    else if (options->start == START_WARD)
        settings.start = ward_centres(host, &prepared->points, settings.k, options->leaves,
                                      options->common.seed);
    host_join_threads(host);
    return settings;
}

/*
 * Small tables often have two clusterings that are all but tied, and a row at a cap can tip the
 * search from one to the other.  So such rows join only for the last iterations.  Returns the
 * centres that the other rows give, or NULL.
 */
static const double *centres_without_strays(Host *host, const Points *points,
                                            const KmeansSettings *settings)
{
    Points others = {
        .space = points->space,
        .rows = host_alloc(host, points->count, sizeof(double *)),
        .weights = points->weights != NULL ? host_alloc(host, points->count, sizeof(double)) : NULL,
        .has_missing = points->has_missing,
        .is_float32 = points->is_float32};
    double *row = palloc(space_columns(points->space) * sizeof(double));
    KmeansFit fit = {0};

    for (int64 i = 0; i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (space_squared_excess(points->space, points_read(points, i, row)) >
            STRAY_EXCESS * STRAY_EXCESS)
            continue;
        if (points->weights != NULL)
            others.weights[others.count] = points->weights[i];
        others.rows[others.count++] = points->rows[i];
    }
    if (others.count < points->count && others.count > MOSTLY_OTHERS * (double)points->count)
        fit = kmeans_fit_points(host, &others, settings);

    const size_t bytes = sizeof(double) * fit.k * space_centre_width(points->space);
    const double *centres = fit.centres != NULL && fit.k == settings->k
                                ? memcpy(palloc(bytes), fit.centres, bytes)
                                : NULL;

    kmeans_fit_free(host, &fit);
    points_free(host, &others);
    return centres;
}

KmeansFit fit_prepared(const KmeansOptions *options, Host *host, const Prepared *prepared, int k)
{
    const bool is_limited = has_size_limits(options);
    const SizeLimits limits =
        is_limited ? size_limits(options, &prepared->points, k) : (SizeLimits){0};
    const KmeansSettings asked = fit_settings(options, host, prepared, k);
    KmeansSettings settings = asked;

    /* One number alone is solved exactly, with no search to tip. */
    if (prepared->has_only_strays && options->start == START_PLUS_PLUS &&
        prepared->points.count <= SMALL_TABLE_ROWS && space_columns(prepared->points.space) > 1)
        settings.start = centres_without_strays(host, &prepared->points, &settings);

    KmeansFit fit = kmeans_fit_points(host, &prepared->points, &settings);

    host_join_threads(host);
    if (is_limited && enforce_limits(host, &prepared->points, asked, limits, &fit) &&
        notice_is_allowed(host, NOTICE_EXCESS) && report_excess(limits, &fit.tally))
        notice_disallow(host, NOTICE_EXCESS);
    notice_fewer_clusters(host, fit.k, k);
    if (!has_given_start(options) && options->common.feature_weights.count == 0)
        notice_idle_categories(host, &prepared->features, &fit.tally);
    return fit;
}

Model model_of_fit(const FeatureSpace *features, const KmeansFit *fit)
{
    return (Model){.features = *features,
                   .centres = fit->centres,
                   .prices = fit->prices,
                   .tally = fit->tally,
                   .iterations = fit->iterations,
                   .converged = fit->converged};
}

uint16 *label_rows(const Dataset *dataset, const Prepared *prepared, const KmeansFit *fit)
{
    const Points *points = &prepared->points;
    uint16 *labels = host_alloc_zero(dataset->host, dataset->rows.count, sizeof(uint16));

    for (int64 i = 0; i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        labels[points->origins[i]] = (uint16)(fit->labels[i] + 1);
    }
    if (points->count == dataset->rows.count)
        return labels;

    Centres *centres = centres_prepare(dataset->host, points->space, fit->k, fit->centres);
    double *position = palloc(dataset->rows.width * sizeof(double));
    double squared_distance;

    for (int64 i = 0; i < dataset->rows.count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (labels[i] == 0 && dataset_place(dataset, prepared, i, position))
            labels[i] =
                (uint16)(priced_nearest(centres, fit->prices, position, &squared_distance) + 1);
    }
    centres_free(dataset->host, centres);
    return labels;
}
