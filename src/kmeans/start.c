/* Turning the user's centroids, or a model's centres, into centres in a fit's feature space. */
#include "kmeans/start.h"

#include "miscadmin.h"

#include "features/mistakes.h"
#include "features/place.h"

#include <math.h>

static void check_count(int given, int k)
{
    if (given != k)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"start\" has %d centroids, but k is %d", given, k),
                errhint("Set k to %d, or leave out the start.", given));
}

static double read_number(Json json, Kind kind)
{
    if (kind == KIND_NUMBER || !json_is_string(json))
        return json_number(json, -MAX_MAGNITUDE, MAX_MAGNITUDE);

    double seconds = number_from_text(kind, json_string(json));

    if (!isfinite(seconds))
        json_refuse(json, "finite values");
    return seconds;
}

/* A level that no row has leaves every share at 0, which favours no level. */
static void read_level(Json json, const Feature *feature, const FeatureSpace *features,
                       double *shares)
{
    const char *label = json_string(json);

    for (int i = feature->first_level; i < feature->first_level + feature->level_count; i++)
        shares[i] = strcmp(features->labels[i], label) == 0;
}

static void read_centroid(Json json, const FeatureSpace *features, const Feature *list, double *row,
                          double *centre)
{
    const Space *space = &features->space;
    Space numbers_only = *space;
    int total = feature_count(features);
    int length = json_is_array(json) ? json_length(json, 0, PG_INT32_MAX) : 1;

    if (length != total && (length != total - space->categories || length == 0))
        json_refuse(json, "centroids of %d features, not %d", total, length);
    for (int i = 0, next = 0; i < total; i++) {
        const Column *column = list[i].column;
        Kind kind = column->kind;

        derive_numbers(kind, column->flags_missing, 0, row + column->derived_slot);
        if (kind == KIND_CATEGORY && length != total)
            continue;

        Json value = json_is_array(json) ? json_element(json, next++) : json;

        if (kind == KIND_CATEGORY)
            read_level(value, &list[i], features, centre + space->numbers);
        else {
            row[list[i].slot] = read_number(value, kind);
            derive_numbers(kind, column->flags_missing, row[list[i].slot],
                           row + column->derived_slot);
        }
    }
    for (const Feature *feature = list; feature < list + total; feature++) {
        if (!is_longitude(feature))
            continue;
        if (!is_on_earth(row[feature->place->latitude], row[feature->slot]))
            json_refuse(json, "latitudes from -90 to 90, and longitudes from -180 to 360");
        derive_place(feature->place, row);
    }
    if (space->metric == METRIC_COSINE && !space_can_place(space, row))
        json_refuse(json, "no zero vector under the cosine metric");
    numbers_only.categories = 0;
    space_place(&numbers_only, (const double *const *)&row, 1, centre);
    for (int j = 0; j < space->numbers; j++) {
        if (!(fabs(centre[j]) <= MAX_MAGNITUDE * MAX_STRETCH))
            refuse_out_of_reach();
    }
}

double *start_from_centroids(Json centroids, const FeatureSpace *features, int k)
{
    const size_t width = space_centre_width(&features->space);
    const Feature *list = feature_list(features);
    double *centres = palloc0(k * width * sizeof(double));
    double *row = palloc(features->space.numbers * sizeof(double));

    check_count(json_length(centroids, 0, PG_INT32_MAX), k);
    for (int cluster = 0; cluster < k; cluster++)
        read_centroid(json_element(centroids, cluster), features, list, row,
                      centres + cluster * width);
    return centres;
}

/* Where each part of an old centre goes in a new one; NULL if a level has no place there. */
static int *places_in(const FeatureSpace *features, const FeatureSpace *old)
{
    const int numbers = old->space.numbers;
    Vocabulary vocabulary = vocabulary_create(features->space.categories, features, false);
    int *places = palloc(space_centre_width(&old->space) * sizeof(int));

    for (int j = 0; j < numbers; j++)
        places[j] = j;
    for (int j = 0; j < old->space.categories; j++) {
        CHECK_FOR_INTERRUPTS();
        for (int i = old->space.level_start[j]; i < old->space.level_start[j + 1]; i++) {
            Label label = {old->labels[i], (int)strlen(old->labels[i])};
            int code = vocabulary_code(&vocabulary, j, label, false);

            if (code < 0)
                return NULL;
            places[numbers + i] = numbers + features->space.level_start[j] + code;
        }
    }
    return places;
}

double *start_from_model(const Model *model, const FeatureSpace *features, int k)
{
    const size_t width = space_centre_width(&features->space);
    const size_t old_width = space_centre_width(&model->features.space);

    check_count(model->tally.k, k);

    const int *places = places_in(features, &model->features);

    if (places == NULL)
        return NULL;

    double *centres = palloc0(k * width * sizeof(double));

    for (int cluster = 0; cluster < k; cluster++) {
        for (size_t i = 0; i < old_width; i++)
            centres[cluster * width + places[i]] = model->centres[cluster * old_width + i];
    }
    return centres;
}
