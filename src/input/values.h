/* Reading SQL values as numbers, vectors and category levels, whatever the session's settings. */
#ifndef INPUT_VALUES_H
#define INPUT_VALUES_H

#include "postgres.h"

/*
 * What a feature is.  Times are held as seconds, as extract(epoch from ...) gives them.  Stored
 * models hold these values.
 */
typedef enum Kind {
    KIND_NUMBER,
    KIND_DATE,
    KIND_TIMESTAMP,
    KIND_TIMESTAMPTZ,
    KIND_INTERVAL,
    KIND_CATEGORY,
    KIND_TIME /* of day, in UTC if it has a zone */
} Kind;

extern const char *const kind_names[KIND_TIME + 1];

static inline bool kind_is_moment(Kind kind)
{
    return kind >= KIND_DATE && kind <= KIND_TIMESTAMPTZ;
}

typedef enum Encoding {
    ENCODING_FLOAT8,
    ENCODING_FLOAT4,
    ENCODING_FLOAT2,
    ENCODING_INT2,
    ENCODING_INT4,
    ENCODING_INT8,
    ENCODING_NUMERIC,
    ENCODING_MONEY,
    ENCODING_DATE,
    ENCODING_TIMESTAMP,
    ENCODING_INTERVAL,
    ENCODING_TIME,
    ENCODING_TIMETZ,
    ENCODING_TEXT,
    ENCODING_PADDED_TEXT,
    ENCODING_C_STRING,
    ENCODING_LITERAL, /* a quoted literal or a NULL, which has no type until it meets a model */
    ENCODING_CHAR,
    ENCODING_BOOLEAN,
    ENCODING_ENUM,
    ENCODING_POINT,
    ENCODING_POSTGIS,
    ENCODING_UNSUPPORTED
} Encoding;

typedef enum Container {
    CONTAINER_NONE,
    CONTAINER_ARRAY,
    CONTAINER_PGVECTOR,
    CONTAINER_XY,     /* a point, read as a vector of two */
    CONTAINER_LAT_LON /* the same with y first */
} Container;

typedef struct ValueType {
    Kind kind;
    Encoding encoding; /* of the elements, in a container */
    Container container;
} ValueType;

/* Looks through domains. */
ValueType value_type_of(Oid type);

static inline bool value_type_is_integer(ValueType type)
{
    return type.container == CONTAINER_NONE && type.encoding >= ENCODING_INT2 &&
           type.encoding <= ENCODING_INT8;
}

static inline bool value_type_is_point(ValueType type)
{
    return type.container == CONTAINER_XY || type.container == CONTAINER_LAT_LON;
}

/* Whether its values are strings or the labels of an enum. */
static inline bool value_type_is_text(ValueType type)
{
    return type.kind == KIND_CATEGORY && type.encoding != ENCODING_BOOLEAN;
}

/* A scalar that is no category.  The result may be NaN or infinite. */
double value_to_number(ValueType type, Datum value);

/* The number that some text stands for, by the input function of that kind. */
double number_from_text(Kind kind, const char *text);

/*
 * A number as the text of its kind: a float's shortest digits, or an ISO date or time in UTC.
 * A mean date is rounded to the day, and other times to the microsecond.
 */
char *number_to_text(Kind kind, double number);

/* The seconds in the unit that suits a duration, and its name. */
double duration_unit(double seconds, const char **name);

/* A detoasted array, vector or point, and its length. */
const struct varlena *vector_open(ValueType type, Datum value, int *length);

/* Where its elements lie, if they are float4 or float8 and none is NULL; or else NULL. */
const char *vector_plain_elements(ValueType type, const struct varlena *vector);

/* NULL elements become NaN. */
void vector_read(ValueType type, const struct varlena *vector, double *numbers);

typedef struct Label {
    const char *bytes; /* not terminated */
    int length;
} Label;

/* The text of a scalar as a category level; no bytes for NaN.  It may lie in the buffer. */
Label value_to_label(ValueType type, Datum value, char buffer[NAMEDATALEN]);

#endif
