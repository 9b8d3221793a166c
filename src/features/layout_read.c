/* Reading one row by a layout: the loop that every input row passes through. */
#include "features/layout.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "engine/data/rows.h"
#include "features/place.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include <math.h>

#define SHORTEST_RUN 6

Vocabulary vocabulary_create(int categories, const FeatureSpace *features, bool grows)
{
    Vocabulary vocabulary = {.context = grows ? CurrentMemoryContext : NULL};

    if (categories > 0)
        vocabulary.categories = palloc0(categories * sizeof(Levels));
    for (int j = 0; features != NULL && j < categories; j++) {
        Levels *levels = &vocabulary.categories[j];

        for (int i = features->space.level_start[j]; i < features->space.level_start[j + 1]; i++) {
            Label label = {features->labels[i], (int)strlen(features->labels[i])};
            int code = levels_add(levels, label);

            levels->levels[code].weighs = true;
            vocabulary.label_bytes += label.length + 1;
        }
    }
    return vocabulary;
}

static int learn_level(Vocabulary *vocabulary, Levels *levels, Label label)
{
    MemoryContext previous = MemoryContextSwitchTo(vocabulary->context);
    int code = levels_add(levels, label);

    MemoryContextSwitchTo(previous);
    vocabulary->label_bytes += label.length + 1;
    vocabulary->is_full |= levels->count > MAX_LEVELS || vocabulary->label_bytes > MAX_LABEL_BYTES;
    return code;
}

int vocabulary_code(Vocabulary *vocabulary, int category, Label label, bool weighs)
{
    Levels *levels = &vocabulary->categories[category];
    int code = levels_find(levels, label);

    if (code < 0 && vocabulary->context != NULL)
        code = learn_level(vocabulary, levels, label);
    if (code >= 0)
        levels->levels[code].weighs |= weighs;
    return code;
}

static pg_noinline double read_level(const Field *field, Datum value, Vocabulary *vocabulary,
                                     int category, bool weighs)
{
    char buffer[NAMEDATALEN];
    Label label = value_to_label(field->type, value, buffer);

    if (unlikely(field->is_boolean_text) &&
        levels_find(&vocabulary->categories[category], label) < 0)
        label = boolean_level(label, field->is_strict, field->name);

    int code = label.bytes != NULL ? vocabulary_code(vocabulary, category, label, weighs) : -1;

    if (unlikely(code < 0) && label.bytes != NULL && vocabulary->unseen != NULL) {
        char *copy =
            MemoryContextAllocZero(GetMemoryChunkContext(vocabulary->unseen), label.length + 1);

        vocabulary->unseen[category] = memcpy(copy, label.bytes, label.length);
    }
    return code >= 0 ? (double)code : NAN;
}

/* An infinite date or interval stands for "never" or "not yet", and so is missing. */
static pg_noinline double missing_or_refuse(const Field *field, double number)
{
    if (field->is_forgiving)
        return NAN;
    if (isinf(number) && field->type.kind != KIND_NUMBER)
        return NAN;
    if (isinf(number) && field->type.encoding == ENCODING_POSTGIS)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("feature \"%s\" has a value that is not a finite point", field->name),
                errhint("For a line or an area, use ST_Centroid() of it."));
    if (isinf(number))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("feature \"%s\" has an infinite value", field->name),
                errhint("Leave those rows out, or make the value NULL."));
    if (!isnan(number))
        ereport(
            ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("feature \"%s\" has the value %g, which is out of range", field->name, number),
            errdetail("Values must lie between %g and %g.", -MAX_MAGNITUDE, MAX_MAGNITUDE),
            errhint("Divide the feature by a constant."));
    return NAN;
}

static inline double checked(const Field *field, double number)
{
    return likely(fabs(number) <= MAX_MAGNITUDE) ? number + 0.0 : missing_or_refuse(field, number);
}

/* How an array of one dimension begins, after its varlena header, if it has no NULL. */
typedef struct __attribute__((packed)) PlainArray {
    int32 dimensions;
    int32 data_offset;
    Oid element_type;
    int32 length;
    int32 first_index;
} PlainArray;

typedef double Pair __attribute__((vector_size(16)));
typedef float FloatPair __attribute__((vector_size(8)));
typedef int64 PairMask __attribute__((vector_size(16)));

static inline Pair pair_at(Encoding encoding, const char *elements, int index)
{
    FloatPair floats;
    Pair doubles;

    if (encoding == ENCODING_FLOAT8) {
        memcpy(&doubles, elements + index * sizeof(double), sizeof doubles);
        return doubles;
    }
    memcpy(&floats, elements + index * sizeof(float), sizeof floats);
    return __builtin_convertvector(floats, Pair);
}

/* Copy two or more floats, two at a time.  Returns whether all are present and in range. */
static inline bool copy_floats(Encoding encoding, const char *elements, int length, double *numbers)
{
    PairMask in_range = {-1, -1};

    for (int step = 0; step < length; step += 2) {
        const int j = Min(step, length - 2);
        const Pair pair = pair_at(encoding, elements, j) + 0.0;

        in_range &= (Pair)((PairMask)pair & PG_INT64_MAX) <= MAX_MAGNITUDE;
        memcpy(numbers + j, &pair, sizeof pair);
    }
    return in_range[0] && in_range[1];
}

static inline bool copy_plain(Encoding encoding, const char *elements, int length, double *numbers)
{
    return encoding == ENCODING_FLOAT8 ? copy_floats(ENCODING_FLOAT8, elements, length, numbers)
                                       : copy_floats(ENCODING_FLOAT4, elements, length, numbers);
}

/* Most arrays hold floats, with no NULL and no NaN.  They are read where they lie, aligned or not.
 */
static inline bool read_plain_array(const Field *field, Datum value, double *numbers)
{
    const struct varlena *stored = (struct varlena *)DatumGetPointer(value);
    const Encoding encoding = field->type.encoding;

    if (field->type.container != CONTAINER_ARRAY || encoding > ENCODING_FLOAT4 ||
        VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored) ||
        VARSIZE_ANY_EXHDR(stored) < sizeof(PlainArray))
        return false;

    const PlainArray *array = (const PlainArray *)VARDATA_ANY(stored);
    const char *elements = (const char *)(array + 1);
    const int length = field->length;

    if (array->dimensions != 1 || array->data_offset != 0 || array->length != length || length < 2)
        return false;
    return copy_plain(encoding, elements, length, numbers);
}

static const struct varlena *open_vector(const Field *field, ValueType type, Datum value)
{
    int length;
    const struct varlena *vector = vector_open(type, value, &length);

    if (length != field->length)
        ereport(
            ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
            errmsg("arrays differ in length: expected %d features, not %d", field->length, length),
            errhint("Give every array the same length, with NULL for a missing value."));
    return vector;
}

static void read_elements(const Field *field, ValueType type, const struct varlena *vector,
                          double *numbers)
{
    vector_read(type, vector, numbers);
    for (int j = 0; j < field->length; j++)
        numbers[j] = checked(field, numbers[j]);
}

static pg_noinline void read_vector(const Field *field, Datum value, double *numbers)
{
    ValueType type = field->type;

    if (type.encoding == ENCODING_LITERAL) {
        value = OidInputFunctionCall(F_ARRAY_IN, DatumGetCString(value), FLOAT8OID, -1);
        type.encoding = ENCODING_FLOAT8;
    }

    const struct varlena *vector = open_vector(field, type, value);
    const char *elements = vector_plain_elements(type, vector);

    if (elements == NULL || field->length < 2 ||
        !copy_plain(type.encoding, elements, field->length, numbers))
        read_elements(field, type, vector, numbers);
}

void layout_read_floats(const Layout *layout, const Datum *values, const bool *nulls,
                        double *scratch, float *row)
{
    const Field *field = layout->fields;

    if (nulls[field->attribute]) {
        for (int j = 0; j < field->length; j++)
            row[j] = NAN;
        return;
    }

    const struct varlena *vector = open_vector(field, field->type, values[field->attribute]);
    const float *elements = (const float *)vector_plain_elements(field->type, vector);

    if (elements == NULL || !SIMD_PICK(space_kernels)->copy_finite(elements, field->length, row)) {
        read_elements(field, field->type, vector, scratch);
        row_narrow(scratch, field->length, row);
    }
}

/* A float8's Datum is its bits.  Returns false if any of them needs a closer look. */
static inline bool read_run(const Datum *values, const bool *nulls, int count, double *numbers)
{
    StaticAssertStmt(FLOAT8PASSBYVAL, "a float8 must be passed by value");
    return copy_floats(ENCODING_FLOAT8, (const char *)values, count, numbers) &&
           memchr(nulls, true, count) == NULL;
}

pg_noinline void layout_derive(const Layout *layout, double *row)
{
    for (int i = 0; i < layout->place_count; i++)
        derive_place(&layout->places[i], row);
    for (const Field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        if (field->flags_missing || field->type.kind == KIND_TIME)
            derive_numbers(field_kind(field), field->flags_missing, row[field->slot],
                           row + field->derived_slot);
    }
}

/* Numbers lie in the order of the fields.  Counting them off spares a wait for each one's slot. */
void layout_read(const Layout *layout, const Datum *values, const bool *nulls,
                 Vocabulary *vocabulary, bool weighs, double *row)
{
    const Field *end = layout->fields + layout->field_count;
    const Field *next_try = layout->fields;
    double *number = row;

    for (const Field *field = layout->fields; field < end; field++) {
        const Datum value = values[field->attribute];
        const bool is_null = nulls[field->attribute];

        if (field->run >= SHORTEST_RUN && field >= next_try) {
            next_try = field + field->run;
            if (read_run(values + field->attribute, nulls + field->attribute, field->run, number)) {
                number += field->run;
                field = next_try - 1;
                continue;
            }
        }
        if (likely(field->is_float8 && !is_null))
            *number++ = checked(field, DatumGetFloat8(value));
        else if (field->is_category)
            row[field->slot] = is_null ? NAN
                                       : read_level(field, value, vocabulary,
                                                    field->slot - layout->numbers, weighs);
        else if (unlikely(is_null)) {
            for (int j = 0; j < field->length; j++)
                *number++ = NAN;
        } else if (field->type.container != CONTAINER_NONE) {
            if (!read_plain_array(field, value, number))
                read_vector(field, value, number);
            number += field->length;
        } else if (field->type.encoding == ENCODING_INT4)
            *number++ = DatumGetInt32(value);
        else
            *number++ = checked(field, value_to_number(field->type, value));
    }
    if (unlikely(layout->has_derived))
        layout_derive(layout, row);
}

static pg_noinline double missing_weight_or_refuse(double weight)
{
    if (weight < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a row has the negative weight %g", weight),
                errhint("Weights must be 0 or more."));
    if (weight > MAX_WEIGHT)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("a row has the weight %g, and the limit is %g", weight, MAX_WEIGHT),
                errhint("Divide the weights by a constant."));
    return 0;
}

static inline double checked_weight(double weight)
{
    return likely(weight > 0 && weight <= MAX_WEIGHT) ? weight : missing_weight_or_refuse(weight);
}

double layout_read_weight(const Layout *layout, const Datum *values, const bool *nulls,
                          double given)
{
    const Field *field = &layout->weight;

    given = checked_weight(given);
    if (field->attribute < 0)
        return given;
    if (nulls[field->attribute])
        return 0;
    return checked_weight(given *
                          checked_weight(value_to_number(field->type, values[field->attribute])));
}
