/* The JSON form of a feature space.  What is read is checked as untrusted. */
#include "features/feature_space.h"

#include "utils/json.h"

#include "features/levels.h"

#include <float.h>

static const char *const role_names[] = {"nothing", "latitude", "longitude", "place", "point"};

static void write_coordinates(const Column *column, StringInfo out)
{
    appendStringInfo(out, ",\"holds\":\"%s\"", role_names[column->coordinates.role]);
    if (!column->is_vector)
        appendStringInfo(out, ",\"pair\":%d", column->coordinates.pair);
    if (column->coordinates.is_unchecked)
        appendStringInfoString(out, ",\"unchecked\":true");
    if (column->coordinates.lacks_origin)
        appendStringInfoString(out, ",\"lacks_origin\":true");
}

static void write_category(const FeatureSpace *features, int category, StringInfo out)
{
    const Space *space = &features->space;

    json_write_key(out, "mismatch");
    json_write_number(out, space->mismatch[category]);
    json_write_key(out, "levels");
    appendStringInfoChar(out, '[');
    for (int i = space->level_start[category]; i < space->level_start[category + 1]; i++) {
        json_write_comma(out);
        escape_json(out, features->labels[i]);
    }
    appendStringInfoChar(out, ']');
}

static void write_column(const FeatureSpace *features, const Column *column, StringInfo out)
{
    json_write_comma(out);
    appendStringInfoString(out, "{\"name\":");
    escape_json(out, column->name);
    appendStringInfo(out, ",\"type\":\"%s\"", kind_names[column->kind]);
    if (column->is_vector)
        appendStringInfo(out, ",\"length\":%d", column->length);
    if (column->flags_missing)
        appendStringInfoString(out, ",\"flags_missing\":true");
    if (column->coordinates.role != HOLDS_NOTHING)
        write_coordinates(column, out);
    if (column->kind == KIND_CATEGORY)
        write_category(features, column->slot - features->space.numbers, out);
    appendStringInfoChar(out, '}');
}

void feature_space_write_json(const FeatureSpace *features, StringInfo out)
{
    const Space *space = &features->space;

    json_write_comma(out);
    appendStringInfo(out, "\"metric\":\"%s\",\"named\":%s,\"columns\":[",
                     metric_names[space->metric], features->named ? "true" : "false");
    for (int i = 0; i < features->column_count; i++)
        write_column(features, &features->columns[i], out);
    appendStringInfoString(out, "],\"scaling\":[");
    for (int j = 0; j < space->numbers; j++) {
        json_write_comma(out);
        escape_json(out, scaling_names[features->scalings[j]]);
    }
    appendStringInfoChar(out, ']');
    json_write_key(out, "log_unit");
    json_write_numbers(out, space->log_unit, space->numbers, 1);
    json_write_key(out, "scale");
    json_write_numbers(out, space->scale, space->numbers, 1);
    if (space->low != NULL) {
        json_write_key(out, "low");
        json_write_numbers(out, space->low, space->numbers, 1);
        json_write_key(out, "high");
        json_write_numbers(out, space->high, space->numbers, 1);
    }
}

static bool read_flag(Json object, const char *key)
{
    const Json flag = json_member(object, key);

    return !json_is_null(flag) && json_boolean(flag);
}

static Coordinates read_coordinates(Json json, const Column *column)
{
    const Json role = json_member(json, "holds");
    Coordinates coordinates = {0};

    if (!json_is_null(role))
        coordinates.role = json_choice(role, role_names, lengthof(role_names));
    if (coordinates.role == HOLDS_NOTHING)
        return coordinates;

    const bool holds_both = coordinates.role >= HOLDS_PLACE;

    if (column->kind != KIND_NUMBER || column->is_vector != holds_both ||
        column->length != 1 + holds_both)
        json_refuse(role, "a value that suits the column's \"type\" and \"length\"");
    if (!holds_both)
        coordinates.pair = (int)json_integer(json_member(json, "pair"), 0, MAX_PLACES - 1);
    coordinates.is_unchecked = read_flag(json, "unchecked");
    coordinates.lacks_origin = read_flag(json, "lacks_origin");
    return coordinates;
}

static void check_pairs(Json list, const FeatureSpace *features)
{
    int counts[MAX_PLACES][2] = {0};

    for (int i = 0; i < features->column_count; i++) {
        const Coordinates coordinates = features->columns[i].coordinates;

        if (is_of_place(coordinates) && features->space.metric != METRIC_EUCLIDEAN)
            json_refuse(list, "no place under the cosine metric");
        if (is_of_place(coordinates) && !features->columns[i].is_vector)
            counts[coordinates.pair][coordinates.role == HOLDS_LONGITUDE]++;
    }
    for (int pair = 0; pair < MAX_PLACES; pair++) {
        if (counts[pair][0] != counts[pair][1] || counts[pair][0] > 1)
            json_refuse(list, "one latitude and one longitude in each \"pair\"");
    }
}

static Column read_column(Json json)
{
    Json length = json_member(json, "length");
    Json flags_missing = json_member(json, "flags_missing");
    Column column = {
        .name = json_string(json_member(json, "name")),
        .kind = json_choice(json_member(json, "type"), kind_names, lengthof(kind_names)),
        .is_vector = !json_is_null(length),
        .flags_missing = read_flag(json, "flags_missing"),
    };

    if (strlen(column.name) > MAX_NAME_BYTES)
        json_refuse(json_member(json, "name"), "at most %d bytes", MAX_NAME_BYTES);
    if (column.is_vector && column.kind != KIND_NUMBER)
        json_refuse(json_member(json, "type"), "\"number\" where there is a \"length\"");
    column.length = column.is_vector ? (int)json_integer(length, 1, MAX_FEATURES) : 1;
    column.coordinates = read_coordinates(json, &column);
    if (column.is_vector && column.flags_missing && column.coordinates.role == HOLDS_NOTHING)
        json_refuse(flags_missing, "false where there is a \"length\"");
    return column;
}

/* In any order: that of their bytes does not survive a restore into another encoding. */
static void read_labels(Json json, int count, const char **labels, size_t *total_bytes)
{
    Levels seen = {0};

    for (int i = 0; i < count; i++) {
        labels[i] = json_string(json_element(json, i));

        const Label label = {labels[i], (int)strlen(labels[i])};

        *total_bytes += label.length + 1;
        if (*total_bytes > MAX_LABEL_BYTES)
            json_refuse(json, "at most %d bytes in all", MAX_LABEL_BYTES);
        if (levels_find(&seen, label) >= 0)
            json_refuse(json, "different strings");
        levels_add(&seen, label);
    }
}

static void read_categories(Json columns, FeatureSpace *features)
{
    Space *space = &features->space;
    double *mismatch = palloc(space->categories * sizeof(double));
    int *start = palloc0((space->categories + 1) * sizeof(int));
    Json *levels = palloc(space->categories * sizeof(Json));
    size_t label_bytes = 0;

    for (int i = 0, category = 0; i < features->column_count; i++) {
        if (features->columns[i].kind != KIND_CATEGORY)
            continue;

        Json column = json_element(columns, i);

        mismatch[category] = json_number(json_member(column, "mismatch"), 0, MAX_WEIGHT);
        levels[category] = json_member(column, "levels");
        start[category + 1] = start[category] + json_length(levels[category], 0, MAX_LEVELS);
        category++;
    }
    space->mismatch = mismatch;
    space->level_start = start;
    features->labels = palloc(space_levels(space) * sizeof(char *));
    for (int category = 0; category < space->categories; category++)
        read_labels(levels[category], start[category + 1] - start[category],
                    features->labels + start[category], &label_bytes);
}

static void read_numbers(Json object, FeatureSpace *features)
{
    int numbers = features->space.numbers;
    double *log_unit = palloc(numbers * sizeof(double));
    double *scale = palloc(numbers * sizeof(double));
    uint8 *scalings = palloc(numbers);
    Json scaling = json_member(object, "scaling");

    json_length(scaling, numbers, numbers);
    for (int j = 0; j < numbers; j++)
        scalings[j] = json_choice(json_element(scaling, j), scaling_names, lengthof(scaling_names));
    json_numbers(json_member(object, "log_unit"), 0, MAX_MAGNITUDE, numbers, 1, log_unit);
    json_numbers(json_member(object, "scale"), 0, DBL_MAX, numbers, 1, scale);
    features->scalings = scalings;
    features->space.log_unit = log_unit;
    features->space.scale = scale;
}

static void read_caps(Json object, Space *space)
{
    double *low = palloc(space->numbers * sizeof(double));
    double *high = palloc(space->numbers * sizeof(double));

    if (space->metric == METRIC_COSINE)
        json_refuse(json_member(object, "low"), "null under the cosine metric");
    json_numbers(json_member(object, "low"), -MAX_MAGNITUDE, MAX_MAGNITUDE, space->numbers, 1, low);
    json_numbers(json_member(object, "high"), -MAX_MAGNITUDE, MAX_MAGNITUDE, space->numbers, 1,
                 high);
    for (int j = 0; j < space->numbers; j++) {
        if (low[j] > high[j])
            json_refuse(json_member(object, "high"), "no less than \"low\"");
    }
    space->low = low;
    space->high = high;
}

FeatureSpace feature_space_from_json(Json object)
{
    Json list = json_member(object, "columns");
    int count = json_length(list, 1, MAX_FEATURES);
    Column *columns = palloc(count * sizeof(Column));
    FeatureSpace features = {.named = json_boolean(json_member(object, "named")),
                             .column_count = count,
                             .columns = columns};
    Json metric = json_member(object, "metric");
    int total = 0;

    for (int i = 0; i < count; i++) {
        columns[i] = read_column(json_element(list, i));
        total += columns[i].length + column_derived_count(&columns[i]);
    }
    if (total > MAX_FEATURES)
        json_refuse(list, "at most %d features", MAX_FEATURES);
    features.space.numbers = assign_slots(columns, count);
    features.space.categories = total - features.space.numbers;
    features.space.metric = json_choice(metric, metric_names, METRIC_COSINE + 1);
    if (features.space.metric == METRIC_COSINE && features.space.categories > 0)
        json_refuse(metric, "\"euclidean\" where there are categories");
    check_pairs(list, &features);
    read_numbers(object, &features);
    if (!json_is_null(json_member(object, "low")))
        read_caps(object, &features.space);
    read_categories(list, &features);
    return features;
}
