/* The JSON form of a model, which is also its text and binary form. */
#include "kmeans/model.h"

#include "engine/kmeans/fit.h"
#include "engine/sizes/prices.h"

#include <float.h>
#include <math.h>

#define MOMENTS_STRIDE ((int)(sizeof(Moments) / sizeof(double)))

/* Far above what a fit can give, yet low enough that the functions on a model cannot overflow. */
#define MOST_COORDINATE (10 * MAX_MAGNITUDE * MAX_STRETCH)
#define MOST_ROWS 1e14
#define MOST_WEIGHT (MOST_ROWS * MAX_WEIGHT)
#define MOST_SQUARES 1e302

static const struct {
    const char *key;
    size_t offset;
    double least;
    double most;
} moment_members[] = {
    {"present", offsetof(Moments, weight), 0, MOST_WEIGHT},
    {"mean", offsetof(Moments, mean), -10 * MAX_MAGNITUDE, 10 * MAX_MAGNITUDE},
    {"squares", offsetof(Moments, squares), 0, MOST_SQUARES},
    {"scaled_mean", offsetof(Moments, position_mean), -MOST_COORDINATE, MOST_COORDINATE},
    {"scaled_squares", offsetof(Moments, position_squares), 0, MOST_SQUARES},
};

static double *first_member(const Model *model, int cluster, size_t offset)
{
    return (double *)(model->tally.moments + (size_t)cluster * model->features.space.numbers) +
           offset / sizeof(double);
}

static void write_member(StringInfo out, const char *key, double number)
{
    json_write_key(out, key);
    json_write_number(out, number);
}

static void write_cluster(const Model *model, int cluster, StringInfo out)
{
    const Space *space = &model->features.space;
    const ClusterTotals *totals = &model->tally.totals[cluster];
    const int width = space_centre_width(space);
    const int levels = space_levels(space);

    json_write_comma(out);
    appendStringInfoChar(out, '{');
    write_member(out, "size", totals->rows);
    write_member(out, "weight", totals->weight);
    write_member(out, "sse", totals->sse);
    write_member(out, "distance", totals->distance);
    json_write_key(out, "centre");
    json_write_numbers(out, model->centres + (size_t)cluster * width, width, 1);
    for (size_t i = 0; i < lengthof(moment_members); i++) {
        json_write_key(out, moment_members[i].key);
        json_write_numbers(out, first_member(model, cluster, moment_members[i].offset),
                           space->numbers, MOMENTS_STRIDE);
    }
    json_write_key(out, "level_weights");
    json_write_numbers(out, model->tally.level_weights + (size_t)cluster * levels, levels, 1);
    appendStringInfoChar(out, '}');
}

static bool is_within(double value, double least, double most)
{
    return value >= least && value <= most;
}

void model_check_range(const Model *model)
{
    const Space *space = &model->features.space;
    const size_t k = model->tally.k;
    bool fits = true;

    for (size_t cluster = 0; cluster < k; cluster++) {
        const ClusterTotals *totals = &model->tally.totals[cluster];

        fits &= is_within(totals->rows, 0, MOST_ROWS) && totals->rows == floor(totals->rows) &&
                is_within(totals->weight, 0, MOST_WEIGHT) &&
                is_within(totals->sse, 0, MOST_SQUARES) &&
                is_within(totals->distance, 0, MOST_SQUARES);
    }
    for (size_t i = 0; i < lengthof(moment_members); i++) {
        const double *member = first_member(model, 0, moment_members[i].offset);

        for (size_t j = 0; j < k * space->numbers; j++)
            fits &= is_within(member[j * MOMENTS_STRIDE], moment_members[i].least,
                              moment_members[i].most);
    }
    for (size_t i = 0; i < k * space_levels(space); i++)
        fits &= is_within(model->tally.level_weights[i], 0, MOST_WEIGHT);
    if (!fits)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the statistics of the merged steps are out of range"));
}

void model_write_json(const Model *model, StringInfo out)
{
    appendStringInfo(out, "{\"format\":%d,\"iterations\":%d,\"converged\":%s", model_format(model),
                     model->iterations, model->converged ? "true" : "false");
    if (model->parent != 0)
        appendStringInfo(out, ",\"parent\":[%u,%u]", (uint32)(model->parent >> 32),
                         (uint32)model->parent);
    feature_space_write_json(&model->features, out);
    if (model->prices != NULL) {
        json_write_key(out, "prices");
        json_write_numbers(out, model->prices, model->tally.k, 1);
    }
    appendStringInfoString(out, ",\"clusters\":[");
    for (int cluster = 0; cluster < model->tally.k; cluster++)
        write_cluster(model, cluster, out);
    appendStringInfoString(out, "]}");
}

static void read_cluster(Json json, Model *model, int cluster, double *centre)
{
    const Space *space = &model->features.space;
    const int levels = space_levels(space);
    Json centre_json = json_member(json, "centre");

    model->tally.totals[cluster] = (ClusterTotals){
        .rows = (double)json_integer(json_member(json, "size"), 0, (int64)MOST_ROWS),
        .weight = json_number(json_member(json, "weight"), 0, MOST_WEIGHT),
        .sse = json_number(json_member(json, "sse"), 0, MOST_SQUARES),
        .distance = json_number(json_member(json, "distance"), 0, MOST_SQUARES),
    };
    json_numbers(centre_json, -MOST_COORDINATE, MOST_COORDINATE, space_centre_width(space), 1,
                 centre);
    for (int i = 0; i < levels; i++) {
        if (centre[space->numbers + i] < 0 || centre[space->numbers + i] > 1)
            json_refuse(centre_json, "shares from 0 to 1 after its numbers");
    }
    for (size_t i = 0; i < lengthof(moment_members); i++)
        json_numbers(json_member(json, moment_members[i].key), moment_members[i].least,
                     moment_members[i].most, space->numbers, MOMENTS_STRIDE,
                     first_member(model, cluster, moment_members[i].offset));
    json_numbers(json_member(json, "level_weights"), 0, MOST_WEIGHT, levels, 1,
                 model->tally.level_weights + (size_t)cluster * levels);
}

static uint64 read_parent(Json json)
{
    if (json_is_null(json))
        return 0;
    json_length(json, 2, 2);
    return (uint64)json_integer(json_element(json, 0), 0, PG_UINT32_MAX) << 32 |
           (uint64)json_integer(json_element(json, 1), 0, PG_UINT32_MAX);
}

static const double *read_prices(Json json, int k)
{
    if (json_is_null(json))
        return NULL;
    if (k > MAX_PRICED_CLUSTERS)
        json_refuse(json, "absent from a model of over %d clusters", MAX_PRICED_CLUSTERS);

    double *prices = palloc(k * sizeof(double));

    json_numbers(json, -MOST_SQUARES, MOST_SQUARES, k, 1, prices);
    return prices;
}

Model model_from_json(Json document)
{
    Json format = json_member(document, "format");
    const double version = json_is_null(format) ? 0 : json_number(format, -DBL_MAX, DBL_MAX);

    if (version != 1 && version != MODEL_FORMAT)
        json_refuse(format, "1 or %d, the formats that this version reads", MODEL_FORMAT);

    Json clusters = json_member(document, "clusters");
    Model model = {
        .features = feature_space_from_json(document),
        .tally.k = json_length(clusters, 1, MAX_CLUSTERS),
        .iterations = (int)json_integer(json_member(document, "iterations"), 0, PG_INT32_MAX),
        .converged = json_boolean(json_member(document, "converged")),
        .parent = read_parent(json_member(document, "parent")),
    };
    const Space *space = &model.features.space;
    const size_t k = model.tally.k;
    const int width = space_centre_width(space);

    model_check_size(space, model.tally.k);

    double *centres = palloc(k * width * sizeof(double));

    model.centres = centres;
    model.prices = read_prices(json_member(document, "prices"), model.tally.k);
    model.tally.totals = palloc(k * sizeof(ClusterTotals));
    model.tally.moments = palloc(k * space->numbers * sizeof(Moments));
    model.tally.level_weights = palloc(k * space_levels(space) * sizeof(double));
    for (int cluster = 0; cluster < model.tally.k; cluster++)
        read_cluster(json_element(clusters, cluster), &model, cluster,
                     centres + (size_t)cluster * width);
    return model;
}
