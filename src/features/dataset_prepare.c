/* From collected rows to points in a feature space. */
#include "features/dataset.h"

#include "miscadmin.h"
#include "utils/datetime.h"

#include "features/mistakes.h"
#include "features/notices.h"
#include "features/place.h"
#include "features/place_scaling.h"
#include "features/spellings.h"
#include "pg/names.h"

#include <float.h>
#include <math.h>

#define RECODE_ROWS 8192

/* Times spread over the whole day get a variance of 1 along each axis of the clock. */
#define CLOCK_RADIUS M_SQRT2

/*
 * In standard deviations.  A cluster that lacks a number can put its centre anywhere along it, and
 * at a distance of 2 it captured the tail of a normal column: 3% of the rows that had a value.
 */
#define MISSING_DISTANCE 3

typedef struct Recoding {
    const Rows *rows;
    int numbers;
    int **new_codes; /* per category */
} Recoding;

static void recode_piece(void *job, int64_t piece, int worker)
{
    const Recoding *recoding = job;
    const Rows *rows = recoding->rows;
    int64 index = piece * RECODE_ROWS;
    int64 end = Min(index + RECODE_ROWS, rows->count);

    for (const RowChunk *chunk = rows_chunk_of(rows, index); index < end; chunk++) {
        for (; index < Min(end, chunk->first + chunk->count); index++) {
            double *row = chunk_row(chunk, rows->width, index);

            for (int j = recoding->numbers; j < rows->width; j++) {
                if (!isnan(row[j]))
                    row[j] = recoding->new_codes[j - recoding->numbers][(int)row[j]];
            }
        }
    }
}

void dataset_list_levels(const Dataset *dataset, FeatureSpace *features)
{
    const int categories = features->space.categories;
    const Levels *levels = dataset->vocabulary.categories;
    int *start = palloc0((categories + 1) * sizeof(int));

    features->space.level_start = start;
    if (categories == 0)
        return;
    for (int j = 0; j < categories; j++)
        start[j + 1] = start[j] + levels_weighing(&levels[j]);
    features->labels = palloc(start[categories] * sizeof(char *));
    for (int j = 0; j < categories; j++) {
        for (int i = start[j]; i < start[j + 1]; i++)
            features->labels[i] = levels[j].levels[i - start[j]].label.bytes;
    }
}

/* A level that only rows of weight 0 have is not the model's, and so is missing in a new row too.
 */
static void flag_unseen_levels(const Dataset *dataset, const FeatureSpace *features,
                               const Column *column)
{
    const Rows *rows = &dataset->rows;
    const Levels *levels = &dataset->vocabulary.categories[column->slot - features->space.numbers];
    const int seen = levels_weighing(levels);

    for (int64 i = 0; seen < levels->count && i < rows->count; i++) {
        double *row = chunk_row(rows_chunk_of(rows, i), rows->width, i);

        CHECK_FOR_INTERRUPTS();
        if (row[column->slot] >= seen)
            derive_numbers(KIND_CATEGORY, true, NAN, row + column->derived_slot);
    }
}

/* Codes were given in the order of arrival.  Give them in the order of the labels instead. */
static void number_levels(Dataset *dataset, FeatureSpace *features)
{
    const int categories = features->space.categories;
    Recoding recoding = {&dataset->rows, features->space.numbers,
                         palloc(categories * sizeof(int *))};

    for (int j = 0; j < categories; j++) {
        Levels *levels = &dataset->vocabulary.categories[j];

        CHECK_FOR_INTERRUPTS();
        recoding.new_codes[j] = palloc(levels->count * sizeof(int));
        levels_sort(levels, recoding.new_codes[j]);
    }
    dataset_list_levels(dataset, features);
    if (categories > 0)
        host_run(dataset->host, recode_piece, &recoding,
                 divide_up(dataset->rows.count, RECODE_ROWS),
                 2.0 * (double)dataset->rows.count * categories);
    for (int i = 0; i < features->column_count; i++) {
        if (features->columns[i].kind == KIND_CATEGORY && features->columns[i].flags_missing)
            flag_unseen_levels(dataset, features, &features->columns[i]);
    }
}

/* A bare array whose elements have names is as good as a row of numbers. */
static void name_elements(const NameList *names, int length, FeatureSpace *features)
{
    Column *columns = palloc(names->count * sizeof(Column));

    if (names->count != length)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"feature_names\" has %d names for %d features", names->count, length));
    check_names_differ(names->names, length);
    for (int i = 0; i < length; i++)
        columns[i] = (Column){.name = names->names[i], .length = 1, .slot = i};
    if (is_of_place(features->columns[0].coordinates)) {
        columns[0].coordinates = columns[1].coordinates = features->columns[0].coordinates;
        columns[0].coordinates.role = HOLDS_LATITUDE;
        columns[1].coordinates.role = HOLDS_LONGITUDE;
        assign_slots(columns, length);
    }
    features->columns = columns;
    features->column_count = length;
}

static void list_columns(const Dataset *dataset, FeatureSpace *features)
{
    const Layout *layout = &dataset->layout;
    Column *columns = palloc(layout->field_count * sizeof(Column));

    features->columns = columns;
    for (int i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];

        /* A vector that is NULL in every row has no length, and so no features. */
        if (field->length > 0)
            columns[features->column_count++] = column_of_field(field);
    }
    if (layout->form != INPUT_BARE || !columns[0].is_vector)
        return;
    columns[0].name = "";
    if (layout->named)
        name_elements(&dataset->options->feature_names, columns[0].length, features);
}

/* What is said of a latitude or a longitude holds for the place. */
static void share_within_places(const Feature *list, int count, const FeatureSetting **by_slot,
                                const char *option)
{
    for (const Feature *feature = list; feature < list + count; feature++) {
        if (!is_longitude(feature))
            continue;

        const FeatureSetting **latitude = &by_slot[feature->place->latitude];
        const FeatureSetting **longitude = &by_slot[feature->slot];

        *latitude = *latitude != NULL ? *latitude : *longitude;
        *longitude = *longitude != NULL ? *longitude : *latitude;
        if (*latitude != NULL && ((*latitude)->rule != (*longitude)->rule ||
                                  (*latitude)->weight != (*longitude)->weight))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("\"%s\" differs within the place (%s)", option, feature->place->name),
                    errhint("Give both the same, or pass the option \"place\": false."));
    }
}

/* The entry of an option that each slot has, or NULL. */
static const FeatureSetting **settings_by_slot(const FeatureSpace *features,
                                               const FeatureSettings *list, const char *option)
{
    const int total = feature_count(features);
    const FeatureSetting **by_slot =
        palloc0(space_columns(&features->space) * sizeof(FeatureSetting *));
    FeatureFinder *finder = list->count > 0 ? feature_finder(features) : NULL;
    const Feature *in_order = list->count > 0 ? feature_list(features) : NULL;

    for (int i = 0; i < list->count; i++) {
        int first;
        int count = 1;

        if (list->settings[i].name != NULL)
            first = feature_finder_find(finder, list->settings[i].name, false, &count);
        else if (list->count == features->column_count) {
            first = features->columns[i].slot;
            count = features->columns[i].length;
        } else if (list->count == total)
            first = in_order[i].slot;
        else
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("\"%s\" has %d entries for %d features", option, list->count, total));
        for (int j = 0; j < count; j++)
            by_slot[first + j] = &list->settings[i];
    }
    if (list->count > 0)
        share_within_places(in_order, total, by_slot, option);
    return by_slot;
}

/* A rule per slot; those of categories mean nothing. */
static ScaleRule *scale_rules(const Dataset *dataset, const FeatureSpace *features)
{
    const Options *options = dataset->options;
    const FeatureSetting **given = settings_by_slot(features, &options->scales, "scale");
    ScaleRule *rules = palloc0(space_columns(&features->space) * sizeof(ScaleRule));

    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];
        bool as_given = (column->is_vector && column->coordinates.role == HOLDS_NOTHING) ||
                        dataset->layout.form == INPUT_BARE || options->is_haversine;

        for (int j = 0; j < column->length; j++)
            rules[column->slot + j] = options->has_scale ? options->scale
                                      : as_given         ? SCALE_NONE
                                                         : SCALE_AUTO;
    }
    for (int j = 0; j < space_columns(&features->space); j++) {
        if (given[j] == NULL)
            continue;
        rules[j] = given[j]->rule;
        if (j >= features->space.numbers && given[j]->name != NULL &&
            (rules[j] == SCALE_LOG || rules[j] == SCALE_STANDARD))
            option_refuse("scale", psprintf("\"%s\" is a category, which only \"feature_weights\" "
                                            "can scale.",
                                            given[j]->name));
    }
    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];

        if (kind_is_moment(column->kind) && rules[column->slot] == SCALE_AUTO)
            rules[column->slot] = SCALE_AUTO_DATE;
        if (column->kind == KIND_TIME && given[column->slot] != NULL &&
            rules[column->slot] == SCALE_LOG)
            option_refuse("scale", psprintf("\"%s\" is a time of day, which has no logarithm.",
                                            column->name));
        if (column->coordinates.role != HOLDS_NOTHING && given[column->slot] != NULL &&
            rules[column->slot] == SCALE_LOG)
            option_refuse("scale",
                          psprintf("\"%s\" is a position, which has no logarithm.", column->name));
        if (column->kind == KIND_TIME && rules[column->slot] != SCALE_NONE)
            rules[column->slot] = SCALE_STANDARD;
        for (int j = 0; j < column_derived_count(column); j++)
            rules[column->derived_slot + j] = SCALE_NONE;
    }
    return rules;
}

/* A multiplier of the squared distance per slot. */
static double *feature_weights(const Options *options, const FeatureSpace *features)
{
    const FeatureSetting **given =
        settings_by_slot(features, &options->feature_weights, "feature_weights");
    double *weights = palloc(space_columns(&features->space) * sizeof(double));

    for (int j = 0; j < space_columns(&features->space); j++)
        weights[j] = given[j] != NULL ? given[j]->weight : 1;
    for (const Column *column = features->columns;
         column < features->columns + features->column_count; column++) {
        for (int j = 0; j < column_derived_count(column); j++)
            weights[column->derived_slot + j] = weights[column->slot];
    }
    return weights;
}

static Points order_rows(Dataset *dataset, const Space *space)
{
    Points points = points_from_rows(dataset->host, &dataset->rows, space);

    host_join_threads(dataset->host);
    return points;
}

/* A scale of 0, or underflow, can make one of a row that was none. */
static bool has_zero_vector(const Dataset *dataset, const Points *points)
{
    Space euclidean = *points->space;

    /* The rows were ordered in a space that changed nothing. */
    euclidean.metric = METRIC_EUCLIDEAN;
    if (space_changes_nothing(&euclidean))
        return false;
    for (int64 i = 0; i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (i + PREFETCH_ROWS < points->count)
            __builtin_prefetch(points->rows[i + PREFETCH_ROWS]);
        if (!space_can_place(points->space, points_read(points, i, dataset->widened)))
            return true;
    }
    return false;
}

/* Derived numbers lie in a fixed range, so their scale follows from that of their column. */
static void scale_derived(Host *host, const Prepared *prepared, const ScaleRule *rules,
                          Transform *transforms)
{
    const FeatureSpace *features = &prepared->features;
    const ColumnStats *unscaled = NULL;

    for (const Column *column = features->columns;
         column < features->columns + features->column_count; column++) {
        const bool is_unscaled = rules[column->slot] == SCALE_NONE;
        Transform *derived = &transforms[column->derived_slot];
        double deviation = column->kind == KIND_CATEGORY ? 1.0 / MISSING_DISTANCE : 1;

        if (column->kind == KIND_TIME) {
            const double radius = is_unscaled ? SECS_PER_DAY / (2 * M_PI) : CLOCK_RADIUS;

            transforms[column->slot].scaling = SCALING_CIRCULAR;
            transforms[column->slot].scale = 0;
            derived++->scale = radius;
            derived++->scale = radius;
            deviation = radius / CLOCK_RADIUS;
        } else if (column->kind != KIND_CATEGORY && column->flags_missing && is_unscaled) {
            if (unscaled == NULL)
                unscaled = measure_column_stats(host, &prepared->points, &features->space);
            if (unscaled[column->slot].squares > 0)
                deviation = sqrt(unscaled[column->slot].squares / unscaled[column->slot].weight);
        }
        if (column->flags_missing)
            derived->scale = MISSING_DISTANCE * deviation;
    }
    host_free(host, unscaled);
}

/* The rules for choose_scaling, which takes each number by itself. */
static ScaleRule *rules_of_single_numbers(const FeatureSpace *features, const ScaleRule *rules)
{
    const size_t bytes = space_columns(&features->space) * sizeof(ScaleRule);
    ScaleRule *single = memcpy(palloc(bytes), rules, bytes);

    for (const Column *column = features->columns;
         column < features->columns + features->column_count; column++) {
        for (int j = 0; column->coordinates.role != HOLDS_NOTHING && j < column->length; j++)
            single[column->slot + j] = SCALE_NONE;
    }
    return single;
}

/*
 * Scale a place or a flat point, so that it has as much say as two numbers.  A place that is not
 * scaled, or that nothing is weighed against, is in metres.  Returns whether any row was capped.
 */
static bool scale_position(const Dataset *dataset, const Prepared *prepared, const Feature *feature,
                           ScaleRule rule, Transform *transforms)
{
    const PlaceSlots *place = feature->place;
    const Axes axes = place != NULL ? (Axes){place->sphere, SPHERE_AXES, {1, 0, 0}}
                                    : (Axes){feature->slot, 2, {0}};
    const bool is_unscaled = rule == SCALE_NONE || is_lone_place(&prepared->features);
    JointScaling joint = {0};

    if (!is_unscaled || rule == SCALE_AUTO || feature->column->flags_missing)
        joint = scale_jointly(dataset->host, &prepared->points, axes, rule == SCALE_AUTO,
                              transforms + axes.first);

    const double scale = is_unscaled                           ? (place != NULL ? EARTH_RADIUS : 1)
                         : joint.deviation > 1 / MAX_MAGNITUDE ? 1 / joint.deviation
                                                               : 0;

    for (Transform *axis = transforms + axes.first; axis < transforms + axes.first + axes.count;
         axis++) {
        axis->scaling = is_unscaled ? SCALING_NONE
                        : scale > 0 ? SCALING_STANDARD
                                    : SCALING_CONSTANT;
        axis->scale = scale;
    }
    if (feature->column->flags_missing)
        transforms[feature->column->derived_slot].scale =
            MISSING_DISTANCE * (is_unscaled && joint.deviation > 0 ? joint.deviation * scale : 1);
    if (place == NULL)
        return joint.strays > 0;
    transforms[place->latitude].scaling = transforms[place->longitude].scaling = SCALING_PLACE;
    transforms[place->latitude].scale = transforms[place->longitude].scale = 0;
    if (joint.strays > 0 && !dataset->is_pilot && !dataset->options->keeps_outliers)
        notice_stray_places(dataset->host, place, joint.strays, joint.stray);
    return joint.strays > 0;
}

static bool scale_positions(const Dataset *dataset, const Prepared *prepared,
                            const ScaleRule *rules, Transform *transforms)
{
    const FeatureSpace *features = &prepared->features;
    const Feature *list = NULL;
    bool any_capped = false;

    for (int i = 0, first = 0; i < features->column_count; first += features->columns[i++].length) {
        const Column *column = &features->columns[i];

        if (!has_sphere(column->coordinates) && column->coordinates.role != HOLDS_FLAT_POINT)
            continue;
        list = list != NULL ? list : feature_list(features);
        any_capped |=
            scale_position(dataset, prepared, &list[first], rules[column->slot], transforms);
    }
    return any_capped;
}

/* Put the transforms into the arrays of an outline. */
static void set_transforms(FeatureSpace *features, const Transform *transforms,
                           const double *weights)
{
    Space *space = &features->space;
    double *low = palloc(sizeof(double) * 2 * space->numbers);
    double *high = low + space->numbers;

    for (int j = 0; j < space->numbers; j++) {
        unconstify(uint8 *, features->scalings)[j] = transforms[j].scaling;
        unconstify(double *, space->log_unit)[j] = transforms[j].log_unit;

        /* Manhattan distances are not squared, but a weight of 4 still means twice the length. */
        unconstify(double *, space->scale)[j] =
            fmin(transforms[j].scale * sqrt(weights[j]), DBL_MAX);
        low[j] = transforms[j].low + 0.0;
        high[j] = transforms[j].high + 0.0;
        if (low[j] > -MAX_MAGNITUDE || high[j] < MAX_MAGNITUDE) {
            space->low = low;
            space->high = high;
        }
    }
    space->mismatch = weights + space->numbers;
}

static bool has_only_strays(const ColumnShape *shapes, int numbers)
{
    bool any = false;

    for (const ColumnShape *shape = shapes; shape < shapes + numbers; shape++) {
        if (shape->has_group[LOW] || shape->has_group[HIGH])
            return false;
        any |= shape->placeholder_count > 0;
    }
    return any;
}

static void scale_features(Dataset *dataset, Prepared *prepared)
{
    FeatureSpace *features = &prepared->features;
    Space *space = &features->space;
    const ScaleRule *rules = scale_rules(dataset, features);
    const double *weights = feature_weights(dataset->options, features);
    Transform *transforms = palloc(space->numbers * sizeof(Transform));
    ColumnShape *shapes = palloc(space->numbers * sizeof(ColumnShape));
    bool any_capped = choose_scaling(dataset->host, &prepared->points, dataset->census,
                                     rules_of_single_numbers(features, rules), transforms, shapes);

    scale_derived(dataset->host, prepared, rules, transforms);
    host_join_threads(dataset->host);
    any_capped |= scale_positions(dataset, prepared, rules, transforms);
    set_transforms(features, transforms, weights);
    if (dataset->options->keeps_outliers && !is_stretched(space))
        space->low = space->high = NULL;
    if (!dataset->is_pilot) {
        notice_placeholders(dataset->host, features, shapes);
        notice_spellings(dataset->host, features);
    }
    prepared->has_only_strays = has_only_strays(shapes, space->numbers);
    pfree(transforms);
    pfree(shapes);

    /* Rows of weight 0 were not measured. */
    if (space->low != NULL && !any_capped && !dataset->rows.weighted) {
        prepared->uncapped = *space;
        prepared->uncapped.low = prepared->uncapped.high = NULL;
        prepared->points.space = &prepared->uncapped;
    }
    if (space->metric == METRIC_COSINE && has_zero_vector(dataset, &prepared->points)) {
        points_free(dataset->host, &prepared->points);
        prepared->points = order_rows(dataset, space);
    }
}

static void check_all_within_reach(const Dataset *dataset, const Space *space)
{
    for (int64 i = 0; i < dataset->rows.count; i++) {
        CHECK_FOR_INTERRUPTS();
        check_within_reach(space, rows_read(&dataset->rows, i, dataset->widened));
    }
}

FeatureSpace dataset_outline(const Dataset *dataset)
{
    const Layout *layout = &dataset->layout;
    double *ones = palloc(dataset->rows.width * sizeof(double));
    FeatureSpace features = {
        .space = {.numbers = layout->numbers,
                  .categories = layout->categories,
                  .metric = dataset->options->metric,
                  .log_unit = palloc0(layout->numbers * sizeof(double)),
                  .scale = ones,
                  .mismatch = ones,
                  .level_start = palloc0((layout->categories + 1) * sizeof(int))},
        .named = layout->named,
        .scalings = palloc0(layout->numbers),
    };

    for (int j = 0; j < dataset->rows.width; j++)
        ones[j] = 1;
    list_columns(dataset, &features);
    return features;
}

static double prepare_memory(const Dataset *dataset)
{
    const Rows *rows = &dataset->rows;

    return points_memory(rows->count, rows->weighted) +
           fmax(points_ordering_memory(dataset->host, rows),
                scaling_memory(dataset->host, Max(rows->width, 1), rows->count));
}

bool dataset_make_room(const Dataset *dataset)
{
    for (; !host_has_memory(dataset->host, prepare_memory(dataset)); dataset->host->threads--) {
        if (dataset->host->threads == 1)
            return false;
    }
    return true;
}

double dataset_widening_memory(const Dataset *dataset, const Datum *values, const bool *nulls)
{
    Rows wide = dataset->rows;
    double bytes = 0;

    for (int i = 0; i < dataset->layout.field_count; i++) {
        const Field *field = &dataset->layout.fields[i];
        int length;

        if (field->length > 0 || nulls[field->attribute])
            continue;
        vector_open(field->type, values[field->attribute], &length);
        wide.width += Min(length, MAX_FEATURES);
        bytes +=
            (double)wide.count * (wide.width + 1) * sizeof(double) + rows_next_chunk_bytes(&wide);
    }
    return bytes;
}

Prepared *dataset_prepare(Dataset *dataset)
{
    if (dataset->rows.count == 0 || dataset->rows.width == 0)
        return NULL;
    dataset_settle_places(dataset);

    Prepared *prepared = palloc0(sizeof(Prepared));
    const Space *space = &prepared->features.space;

    prepared->features =
        dataset->inherited != NULL ? *dataset->inherited : dataset_outline(dataset);
    if (is_stretched(space))
        check_all_within_reach(dataset, space);
    number_levels(dataset, &prepared->features);
    prepared->points = order_rows(dataset, space);
    if (prepared->points.count > 0 && dataset->inherited == NULL) {
        if (!dataset->is_pilot)
            refuse_mistakes(dataset, &prepared->points);
        scale_features(dataset, prepared);
    }
    return prepared->points.count > 0 ? prepared : NULL;
}
