/* Naming features, laying out their slots, and the stored form of a feature space. */
#include "features/feature_space.h"

#include "utils/datetime.h"

#include "features/place.h"
#include "pg/names.h"

#include <math.h>

const char *const scaling_names[] = {"none",     "standard", "log",      "two values",
                                     "constant", "sparse",   "circular", "place"};

int assign_slots(Column *columns, int count)
{
    int numbers = 0;

    for (int i = 0; i < count; i++) {
        if (columns[i].kind != KIND_CATEGORY) {
            columns[i].slot = numbers;
            numbers += columns[i].length;
        }
    }
    for (int i = 0; i < count; i++) {
        columns[i].derived_slot = numbers;
        numbers += column_derived_count(&columns[i]);
    }
    for (int i = 0, slot = numbers; i < count; i++) {
        if (columns[i].kind == KIND_CATEGORY)
            columns[i].slot = slot++;
    }
    return numbers;
}

int feature_slots(const Feature *feature, int slots[MOST_FEATURE_SLOTS])
{
    const int derived =
        feature->slot == feature->column->slot ? column_derived_count(feature->column) : 0;

    slots[0] = feature->slot;
    for (int i = 0; i < derived; i++)
        slots[1 + i] = feature->column->derived_slot + i;
    return 1 + derived;
}

/* Rounding keeps the last bits of the C library's functions out of a model's labels. */
static double to_nine_decimals(double value)
{
    return rint(value * 1e9) / 1e9 + 0.0;
}

void derive_numbers(Kind kind, bool flags_missing, double value, double *derived)
{
    if (kind == KIND_TIME) {
        const double angle = value * (2 * M_PI / SECS_PER_DAY);

        *derived++ = isnan(value) ? NAN : to_nine_decimals(cos(angle));
        *derived++ = isnan(value) ? NAN : to_nine_decimals(sin(angle));
    }
    if (flags_missing)
        *derived = isnan(value) ? 1 : 0;
}

/* To the millisecond, which is as much as nine decimals can tell. */
double time_of_direction(double cosine, double sine)
{
    const double seconds = atan2(sine, cosine) * (SECS_PER_DAY / (2 * M_PI));

    return fmod(rint((seconds + SECS_PER_DAY) * 1000), SECS_PER_DAY * 1000.0) / 1000;
}

int feature_count(const FeatureSpace *features)
{
    int count = 0;

    for (int i = 0; i < features->column_count; i++)
        count += features->columns[i].length;
    return count;
}

double level_squares(const double *level_weights, int count)
{
    double total = 0;
    double mismatches = 0;

    for (int i = 0; i < count; i++) {
        mismatches += level_weights[i] * total;
        total += level_weights[i];
    }
    return total > 0 ? mismatches / total : 0;
}

static const char *feature_name(const Column *column, int element)
{
    if (!column->is_vector)
        return column->name;
    if (column->coordinates.role != HOLDS_NOTHING) {
        static const char *const axes[][2] = {{"x", "y"}, {"lat", "lon"}};
        const char *axis = axes[column->coordinates.role == HOLDS_PLACE][element];

        return column->name[0] != '\0' ? psprintf("%s.%s", column->name, axis) : axis;
    }
    if (column->name[0] == '\0')
        return psprintf("f%d", element + 1);
    return psprintf("%s[%d]", column->name, element + 1);
}

static const PlaceSlots *place_with(const PlaceSlots *place, int slot)
{
    while (place->latitude != slot && place->longitude != slot)
        place++;
    return place;
}

Feature *feature_list(const FeatureSpace *features)
{
    const Space *space = &features->space;
    Feature *list = palloc(space_columns(space) * sizeof(Feature));
    Feature *next = list;
    int place_count;
    const PlaceSlots *places = list_places(features->columns, features->column_count, &place_count);

    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];

        for (int element = 0; element < column->length; element++, next++) {
            *next = (Feature){.name = feature_name(column, element),
                              .column = column,
                              .slot = column->slot + element};
            if (is_of_place(column->coordinates))
                next->place = place_with(places, next->slot);
            if (column->kind == KIND_CATEGORY) {
                const int *start = &space->level_start[column->slot - space->numbers];

                next->first_level = start[0];
                next->level_count = start[1] - start[0];
            }
        }
    }
    return list;
}

/* The names are those of the columns, and then of the features. */
struct FeatureFinder {
    const FeatureSpace *features;
    const Feature *list;
    const char **names;
    NameTable *columns;
    NameTable *elements;
};

FeatureFinder *feature_finder(const FeatureSpace *features)
{
    const int columns = features->column_count;
    const int total = feature_count(features);
    const char **names = palloc((columns + total) * sizeof(char *));
    FeatureFinder *finder = palloc(sizeof(FeatureFinder));

    *finder = (FeatureFinder){features, feature_list(features), names, name_table(names, columns),
                              name_table(names + columns, total)};
    for (int i = 0; i < columns; i++)
        names[i] = features->columns[i].name[0] != '\0' ? features->columns[i].name : NULL;
    for (int i = 0; i < total; i++)
        names[columns + i] = finder->list[i].name;
    return finder;
}

int feature_finder_find(FeatureFinder *finder, const char *name, bool missing_ok, int *count)
{
    const FeatureSpace *features = finder->features;
    int index = name_table_find(finder->columns, name);

    if (index >= 0) {
        *count = features->columns[index].length;
        return features->columns[index].slot;
    }
    index = name_table_find(finder->elements, name);
    if (index < 0 && !missing_ok)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("there is no feature named \"%s\"", name),
                features->named
                    ? errhint_nearest(name, finder->names,
                                      features->column_count + feature_count(features))
                    : errhint("The fields of ROW(...) and of an array are called f1, f2 and so on. "
                              "Name them with the option \"feature_names\"."));
    *count = index >= 0;
    return index >= 0 ? finder->list[index].slot : 0;
}

int find_feature(const FeatureSpace *features, const char *name, bool missing_ok, int *count)
{
    return feature_finder_find(feature_finder(features), name, missing_ok, count);
}

Transform feature_transform(const FeatureSpace *features, int number)
{
    const Space *space = &features->space;

    return (Transform){.scaling = features->scalings[number],
                       .low = space->low != NULL ? space->low[number] : -MAX_MAGNITUDE,
                       .high = space->low != NULL ? space->high[number] : MAX_MAGNITUDE,
                       .log_unit = space->log_unit[number],
                       .scale = space->scale[number]};
}

int feature_space_format(const FeatureSpace *features)
{
    bool is_new = features->space.low != NULL;

    for (int j = 0; j < features->space.numbers; j++)
        is_new |= features->scalings[j] > SCALING_CONSTANT;
    for (int i = 0; i < features->column_count; i++)
        is_new |= features->columns[i].coordinates.role != HOLDS_NOTHING;
    is_new |= feature_count(features) < space_columns(&features->space);
    return is_new ? 2 : 1;
}

/*
 * The stored form: this header; log_unit and scale; low and high, if it has caps; mismatch;
 * level_start; a StoredColumn for each column; the scalings; the names and then the labels, each
 * terminated; zeros to align.  Format 2 only adds to format 1, so one reader opens both.
 */
#define STORED_NAMED 1
#define STORED_CAPS 2
#define STORED_VECTOR 1
#define STORED_FLAGS_MISSING 2
#define STORED_UNCHECKED 4
#define STORED_ROLE_SHIFT 3
#define STORED_ROLE_MASK 7
#define STORED_LACKS_ORIGIN 64
#define STORED_PAIR_SHIFT 8

typedef struct StoredSpace {
    int32 column_count;
    int32 numbers;
    int32 categories;
    int16 metric;
    int16 flags;
} StoredSpace;

typedef struct StoredColumn {
    int16 kind;
    int16 flags;
    int32 length;
} StoredColumn;

static void append(StringInfo out, const void *items, size_t count, size_t size)
{
    if (count > 0)
        appendBinaryStringInfoNT(out, items, (int)(count * size));
}

void feature_space_store(const FeatureSpace *features, StringInfo out)
{
    const Space *space = &features->space;
    const StoredSpace header = {
        features->column_count, space->numbers, space->categories, (int16)space->metric,
        (int16)((features->named ? STORED_NAMED : 0) | (space->low != NULL ? STORED_CAPS : 0))};
    const int64 zeros = 0;

    append(out, &header, 1, sizeof header);
    append(out, space->log_unit, space->numbers, sizeof(double));
    append(out, space->scale, space->numbers, sizeof(double));
    if (space->low != NULL) {
        append(out, space->low, space->numbers, sizeof(double));
        append(out, space->high, space->numbers, sizeof(double));
    }
    append(out, space->mismatch, space->categories, sizeof(double));
    append(out, space->level_start, space->categories + 1, sizeof(int32));
    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];
        const int flags = (column->is_vector ? STORED_VECTOR : 0) |
                          (column->flags_missing ? STORED_FLAGS_MISSING : 0) |
                          (column->coordinates.is_unchecked ? STORED_UNCHECKED : 0) |
                          (column->coordinates.lacks_origin ? STORED_LACKS_ORIGIN : 0) |
                          (int)column->coordinates.role << STORED_ROLE_SHIFT |
                          column->coordinates.pair << STORED_PAIR_SHIFT;

        append(out, &(StoredColumn){(int16)column->kind, (int16)flags, column->length}, 1,
               sizeof(StoredColumn));
    }
    append(out, features->scalings, space->numbers, 1);
    for (int i = 0; i < features->column_count; i++)
        append(out, features->columns[i].name, strlen(features->columns[i].name) + 1, 1);
    for (int i = 0; i < space_levels(space); i++)
        append(out, features->labels[i], strlen(features->labels[i]) + 1, 1);
    append(out, &zeros, DOUBLEALIGN(out->len) - out->len, 1);
}

static const void *take(const char **cursor, size_t count, size_t size)
{
    *cursor += count * size;
    return *cursor - count * size;
}

const char *feature_space_open(const char *stored, FeatureSpace *features)
{
    const StoredSpace *header = take(&stored, 1, sizeof(StoredSpace));
    Column *columns = palloc(header->column_count * sizeof(Column));
    Space *space = &features->space;

    *features = (FeatureSpace){
        .space = {.numbers = header->numbers,
                  .categories = header->categories,
                  .metric = header->metric},
        .named = header->flags & STORED_NAMED,
        .column_count = header->column_count,
        .columns = columns,
    };
    space->log_unit = take(&stored, space->numbers, sizeof(double));
    space->scale = take(&stored, space->numbers, sizeof(double));
    if (header->flags & STORED_CAPS) {
        space->low = take(&stored, space->numbers, sizeof(double));
        space->high = take(&stored, space->numbers, sizeof(double));
    }
    space->mismatch = take(&stored, space->categories, sizeof(double));
    space->level_start = take(&stored, space->categories + 1, sizeof(int32));

    const StoredColumn *shapes = take(&stored, header->column_count, sizeof(StoredColumn));

    features->scalings = take(&stored, space->numbers, 1);
    for (int i = 0; i < header->column_count; i++)
        columns[i] =
            (Column){.name = take(&stored, strlen(stored) + 1, 1),
                     .kind = shapes[i].kind,
                     .is_vector = shapes[i].flags & STORED_VECTOR,
                     .flags_missing = shapes[i].flags & STORED_FLAGS_MISSING,
                     .length = shapes[i].length,
                     .coordinates = {shapes[i].flags >> STORED_ROLE_SHIFT & STORED_ROLE_MASK,
                                     shapes[i].flags >> STORED_PAIR_SHIFT,
                                     shapes[i].flags & STORED_UNCHECKED,
                                     shapes[i].flags & STORED_LACKS_ORIGIN}};
    assign_slots(columns, header->column_count);
    features->labels = palloc(space_levels(space) * sizeof(char *));
    for (int i = 0; i < space_levels(space); i++)
        features->labels[i] = take(&stored, strlen(stored) + 1, 1);
    return stored + (DOUBLEALIGN(stored) - (uintptr_t)stored);
}

bool feature_spaces_equal(const FeatureSpace *a, const FeatureSpace *b)
{
    StringInfoData stored;

    initStringInfo(&stored);
    feature_space_store(a, &stored);

    int length = stored.len;

    feature_space_store(b, &stored);

    bool equal = stored.len == 2 * length && memcmp(stored.data, stored.data + length, length) == 0;

    pfree(stored.data);
    return equal;
}
