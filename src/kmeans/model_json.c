/* The JSON form of a model, which is also its text and binary form. */
#include "kmeans/model.h"

#include "miscadmin.h"

#include "engine/kmeans/fit.h"
#include "engine/sizes/prices.h"
#include "pg/base64.h"

#include <float.h>
#include <math.h>

/*
 * A packed model's text starts with its body, in base64.  That can be too long for jsonb, so it is
 * cut off before the rest is parsed.
 */
#define BODY_START "{\"body\":\""
#define BODY_END "\","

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

static bool moments_are_in_range(Moments moments)
{
    bool fits = true;

    for (size_t i = 0; i < lengthof(moment_members); i++)
        fits &= is_within(*(const double *)((const char *)&moments + moment_members[i].offset),
                          moment_members[i].least, moment_members[i].most);
    return fits;
}

static bool tally_is_in_range(const Model *model)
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
        CHECK_FOR_INTERRUPTS();
        for (int j = 0; j < space->numbers; j++)
            fits &= moments_are_in_range(tally_cell(space, &model->tally, (int)cluster, j));
    }
    for (size_t i = 0; i < k * space_levels(space); i++)
        fits &= is_within(model->tally.level_weights[i], 0, MOST_WEIGHT);
    return fits;
}

static bool centres_are_in_range(const Model *model)
{
    const Space *space = &model->features.space;
    const double *centre = model->centres;
    bool fits = true;

    for (int cluster = 0; cluster < model->tally.k; cluster++) {
        CHECK_FOR_INTERRUPTS();
        for (int j = 0; j < space->numbers; j++)
            fits &= fabs(*centre++) <= MOST_COORDINATE;
        for (int i = 0; i < space_levels(space); i++)
            fits &= is_within(*centre++, 0, 1);
    }
    return fits;
}

void model_check_range(const Model *model)
{
    if (!tally_is_in_range(model))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the statistics of the merged steps are out of range"));
}

/* The members that both forms have. */
static void write_head(const Model *model, int format, StringInfo out)
{
    appendStringInfo(out, "\"format\":%d,\"iterations\":%d,\"converged\":%s", format,
                     model->iterations, model->converged ? "true" : "false");
    if (model->parent != 0)
        appendStringInfo(out, ",\"parent\":[%u,%u]", (uint32)(model->parent >> 32),
                         (uint32)model->parent);
    feature_space_write_json(&model->features, out);
    if (model->prices != NULL) {
        json_write_key(out, "prices");
        json_write_numbers(out, model->prices, model->tally.k, 1);
    }
}

static char *write_packed(const StoredModel *stored, const char *head)
{
    const Body body = model_body(stored);
    const size_t length = base64_length(body.doubles + body.cells);
    const char *rest =
        psprintf(BODY_END "\"k\":%d,\"packing\":%d,%s}", stored->k, stored->packing, head);
    char *text = palloc(strlen(BODY_START) + length + strlen(rest) + 1);
    char *letters = stpcpy(text, BODY_START);

    base64_write(body.data, body.doubles, body.cells, letters);
    memcpy(letters + length, rest, strlen(rest) + 1);
    return text;
}

char *model_write_json(const StoredModel *stored)
{
    const Model model = model_open(stored);
    StringInfo out = makeStringInfo();

    if (stored->packing != PACKING_NONE) {
        write_head(&model, stored->format, out);
        return write_packed(stored, out->data);
    }
    appendStringInfoChar(out, '{');
    write_head(&model, model_format(&model), out);
    appendStringInfoString(out, ",\"clusters\":[");
    for (int cluster = 0; cluster < model.tally.k; cluster++)
        write_cluster(&model, cluster, out);
    appendStringInfoString(out, "]}");
    return out->data;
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

static Model read_head(Json document)
{
    Json format = json_member(document, "format");
    const double version = json_is_null(format) ? 0 : json_number(format, -DBL_MAX, DBL_MAX);

    if (version != 1 && version != MODEL_FORMAT)
        json_refuse(format, "1 or %d, the formats that this version reads", MODEL_FORMAT);
    return (Model){
        .features = feature_space_from_json(document),
        .iterations = (int)json_integer(json_member(document, "iterations"), 0, PG_INT32_MAX),
        .converged = json_boolean(json_member(document, "converged")),
        .parent = read_parent(json_member(document, "parent")),
    };
}

static StoredModel *read_packed(Json document, const char *letters, size_t length)
{
    Model model = read_head(document);

    model.tally.k = (int)json_integer(json_member(document, "k"), 1, MAX_CLUSTERS);
    model.prices = read_prices(json_member(document, "prices"), model.tally.k);

    StoredModel *stored =
        model_allocate(&model, (Packing)json_integer(json_member(document, "packing"),
                                                     PACKING_CELLS, PACKING_CELLS_AND_WEIGHTS));
    const Body body = model_body(stored);

    if (length != base64_length(body.doubles + body.cells) ||
        !base64_read(letters, body.doubles, body.cells, body.data))
        json_refuse(json_member(document, "body"), "%zu bytes in base64",
                    body.doubles + body.cells);
    model = model_open(stored);
    if (!centres_are_in_range(&model) || !tally_is_in_range(&model))
        json_refuse(json_member(document, "body"), "centres and statistics that are in range");
    model_seal(stored);
    return stored;
}

static Model read_whole(Json document)
{
    Model model = read_head(document);
    Json clusters = json_member(document, "clusters");
    const Space *space = &model.features.space;
    const int width = space_centre_width(space);
    const size_t k = json_length(clusters, 1, Min(MAX_CLUSTERS, MAX_WHOLE_CELLS / Max(width, 1)));
    double *centres = palloc(k * width * sizeof(double));

    model.stays_whole = true;
    model.centres = centres;
    model.tally.k = (int)k;
    model.prices = read_prices(json_member(document, "prices"), model.tally.k);
    model.tally.totals = palloc(k * sizeof(ClusterTotals));
    model.tally.moments = palloc(k * space->numbers * sizeof(Moments));
    model.tally.level_weights = palloc(k * space_levels(space) * sizeof(double));
    for (int cluster = 0; cluster < model.tally.k; cluster++)
        read_cluster(json_element(clusters, cluster), &model, cluster,
                     centres + (size_t)cluster * width);
    return model;
}

/* NULL if the model is whole. */
static StoredModel *read_any_body(Json document)
{
    Json body = json_member(document, "body");

    return json_is_string(body)
               ? read_packed(document, body.value->val.string.val, body.value->val.string.len)
               : NULL;
}

Model model_from_json(Json document)
{
    const StoredModel *packed = read_any_body(document);

    return packed != NULL ? model_open(packed) : read_whole(document);
}

StoredModel *model_parse(const char *text)
{
    if (strncmp(text, BODY_START, strlen(BODY_START)) == 0) {
        const char *letters = text + strlen(BODY_START);
        const char *end = letters + strcspn(letters, "\"\\");

        if (strncmp(end, BODY_END, strlen(BODY_END)) == 0)
            return read_packed(json_parse(psprintf("{%s", end + strlen(BODY_END)), "kmeans_model"),
                               letters, end - letters);
    }

    const Json document = json_parse(text, "kmeans_model");
    StoredModel *packed = read_any_body(document);

    if (packed != NULL)
        return packed;

    const Model model = read_whole(document);

    return model_store(&model);
}
