#include "kmeans/recipe.h"

#include "miscadmin.h"
#include "parser/scansup.h"

#include "engine/centroids/centres.h"
#include "engine/linkage/stages.h"
#include "kmeans/start.h"
#include "pg/backend.h"

Recipe recipe_create(Jsonb *options)
{
    Recipe recipe = {.options = options_parse(options)};

    if (recipe.options->start == START_MODEL) {
        Model *start = palloc(sizeof(Model));
        Json document = recipe.options->start_value;

        document.subject = "model in \"start\"";
        *start = model_from_json(document);
        recipe.start = start;
    }
    return recipe;
}

Layout recipe_layout(const Recipe *recipe, const Input *input, const NameList *columns, int key)
{
    if (recipe->start != NULL)
        return layout_rematch(input, recipe->options, columns, key, &recipe->start->features);
    return layout_choose(input, recipe->options, columns, key);
}

void recipe_init_dataset(const Recipe *recipe, const Layout *layout, Host *host, Dataset *dataset)
{
    dataset_init(dataset, host, recipe->options, layout,
                 recipe->start != NULL ? &recipe->start->features : NULL);
}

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

bool recipe_has_given_start(const Recipe *recipe)
{
    return recipe->options->start == START_CENTROIDS || recipe->options->start == START_MODEL;
}

Numbering recipe_numbering(const Recipe *recipe, const FeatureSpace *features)
{
    if (recipe->options->order_by != NULL)
        return numbering_by(recipe->options->order_by, features);
    return (Numbering){.as_started = recipe_has_given_start(recipe)};
}

void recipe_check_metric(const Space *space)
{
    if (space->metric == METRIC_MANHATTAN)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("k-means cannot use the manhattan metric"),
                errhint("Use \"euclidean\" or \"cosine\"."));
}

KmeansSettings recipe_settings(const Recipe *recipe, Host *host, const Prepared *prepared, int k)
{
    const Options *options = recipe->options;
    const Space *space = &prepared->features.space;
    KmeansSettings settings = {
        .k = recipe_has_given_start(recipe) ? k : (int)Min(k, prepared->points.count),
        .seed = options->seed,
        .effort = options->effort,
        .seeding = options->start == START_RANDOM ? SEEDING_RANDOM : SEEDING_PLUS_PLUS,
        .max_iterations = options->max_iterations,
        .tolerance = options->tolerance,
        .numbering = recipe_numbering(recipe, &prepared->features),
    };

    recipe_check_metric(space);
    model_check_size(space, settings.k);
    host_require_memory(host, kmeans_fit_memory(host, space, prepared->points.count, settings.k));
    if (options->start == START_CENTROIDS)
        settings.start = start_from_centroids(options->start_value, &prepared->features, k);
    else if (options->start == START_MODEL)
        settings.start = start_from_model(recipe->start, &prepared->features, k);
    else if (options->start == START_WARD)
        settings.start =
            ward_centres(host, &prepared->points, settings.k, options->leaves, options->seed);
    host_join_threads(host);
    return settings;
}

KmeansFit recipe_fit(const Recipe *recipe, Host *host, const Prepared *prepared, int k)
{
    KmeansSettings settings = recipe_settings(recipe, host, prepared, k);
    KmeansFit fit = kmeans_fit_points(host, &prepared->points, &settings);

    host_join_threads(host);
    return fit;
}

Model model_of_fit(const FeatureSpace *features, const KmeansFit *fit)
{
    return (Model){.features = *features,
                   .centres = fit->centres,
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
            labels[i] = (uint16)(centres_nearest(centres, position, &squared_distance) + 1);
    }
    centres_free(dataset->host, centres);
    return labels;
}
