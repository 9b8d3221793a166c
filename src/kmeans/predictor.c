/* Reading a row by a model's layout, scaling it, and measuring it against the centres. */
#include "kmeans/predictor.h"

#include "engine/sizes/prices.h"
#include "features/mistakes.h"
#include "features/place.h"
#include "pg/backend.h"

#include <float.h>
#include <math.h>

/* From so many centres, and cells, the screen is quicker than float8 on a single row. */
#define LEAST_SCREENED_CENTRES 16
#define LEAST_SCREENED_CELLS 8192

Predictor *predictor_create(const Model *model)
{
    Predictor *predictor = palloc0(sizeof(Predictor));
    const Space *space = &predictor->model.features.space;
    Host *host = backend_host("Use a smaller model.");

    /* An immutable function must not fail under one setting and work under another. */
    host->memory_limit = SIZE_MAX;
    predictor->model = *model;
    predictor->centres = centres_prepare(host, space, model->tally.k, model->centres);
    if (codes_apply(space) && model->tally.k >= LEAST_SCREENED_CENTRES &&
        (int64)model->tally.k * space->numbers >= LEAST_SCREENED_CELLS && model->prices == NULL)
        predictor->screen = screen_of_centres(host, space, predictor->centres, 1);
    predictor->vocabulary = vocabulary_create(space->categories, &model->features, false);
    predictor->row = palloc(sizeof(double) * 2 * space_columns(space));
    predictor->position =
        predictor->row + (space_changes_nothing(space) ? 0 : space_columns(space));
    return predictor;
}

bool predictor_read(Predictor *predictor, const Datum *values, const bool *nulls)
{
    const Space *space = &predictor->model.features.space;
    const double *row = predictor->row;

    layout_read(&predictor->layout, values, nulls, &predictor->vocabulary, false, predictor->row);
    if ((isnan(row[0]) || space->metric == METRIC_COSINE) && !space_can_place(space, row))
        return false;
    if (predictor->position != row)
        space_place(space, &row, 1, predictor->position);
    return true;
}

static int screened_label(const Predictor *predictor)
{
    const double *position = predictor->position;
    int32 label = UNDECIDED;

    if (predictor->screen.exact != NULL)
        screen_label(&predictor->screen, 0, &position, 1, &label);
    return label;
}

static int exact_nearest(const Predictor *predictor, double *squared_distance)
{
    int cluster = priced_nearest(predictor->centres, predictor->model.prices, predictor->position,
                                 squared_distance);

    if (unlikely(!isfinite(*squared_distance)))
        refuse_out_of_reach();
    return cluster;
}

int predictor_label(const Predictor *predictor)
{
    const int label = screened_label(predictor);
    double squared_distance;

    return label != UNDECIDED ? label : exact_nearest(predictor, &squared_distance);
}

int predictor_nearest(const Predictor *predictor, double *squared_distance)
{
    const int label = screened_label(predictor);

    if (label == UNDECIDED)
        return exact_nearest(predictor, squared_distance);
    *squared_distance = predictor_sqdist_to(predictor, label);
    return label;
}

/* The terms are added in the order that centres_nearest adds them in. */
double predictor_sqdist_to(const Predictor *predictor, int cluster)
{
    const Space *space = &predictor->model.features.space;
    const double *centre = predictor->model.centres + (size_t)cluster * space_centre_width(space);
    const double *position = predictor->position;
    const double *level_costs = predictor->centres->level_costs;
    const size_t stride = centres_stride(predictor->model.tally.k);
    double sum = 0;

    for (int j = 0; j < space->numbers; j++)
        sum += isnan(position[j]) ? 0 : (position[j] - centre[j]) * (position[j] - centre[j]);
    for (int j = 0; j < space->categories; j++) {
        const double code = position[space->numbers + j];

        if (!isnan(code))
            sum += level_costs[(space->level_start[j] + (int)code) * stride + cluster];
    }
    if (unlikely(!isfinite(sum)))
        refuse_out_of_reach();
    return sum;
}

double *predictor_distances(const Predictor *predictor)
{
    double *squared_distances = palloc(predictor->model.tally.k * sizeof(double));

    centres_distances(predictor->centres, predictor->position, squared_distances);
    for (int cluster = 0; cluster < predictor->model.tally.k; cluster++) {
        if (!isfinite(squared_distances[cluster]))
            refuse_out_of_reach();
    }
    return squared_distances;
}

double distance_from_squared(const Space *space, double squared_distance)
{
    return space->metric == METRIC_COSINE ? squared_distance / 2 : sqrt(squared_distance);
}

double predictor_distance(const Predictor *predictor, int cluster, double squared_distance)
{
    const Space *space = &predictor->model.features.space;

    if (is_lone_place(&predictor->model.features))
        return great_circle(predictor->row + LONE_SPHERE_SLOT,
                            predictor->model.centres + (size_t)cluster * space->numbers +
                                LONE_SPHERE_SLOT);
    if (space->low != NULL)
        squared_distance =
            fmin(squared_distance + space_squared_excess(space, predictor->row), DBL_MAX);
    return distance_from_squared(space, squared_distance);
}
