/* Converting each supported SQL type to a double or a label, and a double back to text. */
#include "input/values.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "input/geometry.h"
#include "pg/numeric.h"

#include <math.h>

#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define EPOCH_SECONDS ((double)EPOCH_DAYS * SECS_PER_DAY)

const char *const kind_names[] = {"number",   "date",     "timestamp", "timestamptz",
                                  "interval", "category", "time"};

/* The layout that pgvector's vector and halfvec share. */
typedef struct Pgvector {
    int32 header;
    int16 length;
    int16 unused;
    char elements[FLEXIBLE_ARRAY_MEMBER];
} Pgvector;

static const struct {
    Oid type;
    Kind kind;
    Encoding encoding;
} built_in_types[] = {
    {FLOAT8OID, KIND_NUMBER, ENCODING_FLOAT8},
    {FLOAT4OID, KIND_NUMBER, ENCODING_FLOAT4},
    {INT2OID, KIND_NUMBER, ENCODING_INT2},
    {INT4OID, KIND_NUMBER, ENCODING_INT4},
    {INT8OID, KIND_NUMBER, ENCODING_INT8},
    {NUMERICOID, KIND_NUMBER, ENCODING_NUMERIC},
    {MONEYOID, KIND_NUMBER, ENCODING_MONEY},
    {DATEOID, KIND_DATE, ENCODING_DATE},
    {TIMESTAMPOID, KIND_TIMESTAMP, ENCODING_TIMESTAMP},
    {TIMESTAMPTZOID, KIND_TIMESTAMPTZ, ENCODING_TIMESTAMP},
    {INTERVALOID, KIND_INTERVAL, ENCODING_INTERVAL},
    {TIMEOID, KIND_TIME, ENCODING_TIME},
    {TIMETZOID, KIND_TIME, ENCODING_TIMETZ},
    {TEXTOID, KIND_CATEGORY, ENCODING_TEXT},
    {VARCHAROID, KIND_CATEGORY, ENCODING_TEXT},
    {BPCHAROID, KIND_CATEGORY, ENCODING_PADDED_TEXT},
    {NAMEOID, KIND_CATEGORY, ENCODING_C_STRING},
    {UNKNOWNOID, KIND_CATEGORY, ENCODING_LITERAL},
    {CHAROID, KIND_CATEGORY, ENCODING_CHAR},
    {BOOLOID, KIND_CATEGORY, ENCODING_BOOLEAN},
};

static const ValueType unsupported = {.encoding = ENCODING_UNSUPPORTED};

static const struct {
    const char *extension;
    const char *name;
    ValueType type;
} extension_types[] = {
    {"vector", "vector", {KIND_NUMBER, ENCODING_FLOAT4, CONTAINER_PGVECTOR}},
    {"vector", "halfvec", {KIND_NUMBER, ENCODING_FLOAT2, CONTAINER_PGVECTOR}},
    {"postgis", "geography", {KIND_NUMBER, ENCODING_POSTGIS, CONTAINER_LAT_LON}},
    {"postgis", "geometry", {KIND_NUMBER, ENCODING_POSTGIS, CONTAINER_XY}},
    {"citext", "citext", {KIND_CATEGORY, ENCODING_TEXT, CONTAINER_NONE}},
};

/* The name alone will not do: any user can make a type called vector. */
static ValueType extension_type_of(Oid type)
{
    Oid extension = getExtensionOfObject(TypeRelationId, type);
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    ValueType result = unsupported;

    if (!HeapTupleIsValid(tuple))
        return result;

    Form_pg_type form = (Form_pg_type)GETSTRUCT(tuple);

    for (size_t i = 0; i < lengthof(extension_types) && OidIsValid(extension); i++) {
        if (form->typtype == TYPTYPE_BASE && form->typlen == -1 &&
            strcmp(NameStr(form->typname), extension_types[i].name) == 0 &&
            extension == get_extension_oid(extension_types[i].extension, true))
            result = extension_types[i].type;
    }
    ReleaseSysCache(tuple);
    return result;
}

static ValueType built_in_type_of(Oid base_type)
{
    for (size_t i = 0; i < lengthof(built_in_types); i++) {
        if (built_in_types[i].type == base_type)
            return (ValueType){built_in_types[i].kind, built_in_types[i].encoding, CONTAINER_NONE};
    }
    return unsupported;
}

ValueType value_type_of(Oid type)
{
    Oid base = getBaseType(type);
    Oid element = get_element_type(base);
    ValueType result = built_in_type_of(OidIsValid(element) ? getBaseType(element) : base);

    if (base == POINTOID)
        return (ValueType){KIND_NUMBER, ENCODING_POINT, CONTAINER_XY};
    if (OidIsValid(element)) {
        result.container = CONTAINER_ARRAY;
        return result.kind == KIND_NUMBER ? result : unsupported;
    }
    if (result.encoding != ENCODING_UNSUPPORTED)
        return result;
    if (type_is_enum(base))
        return (ValueType){KIND_CATEGORY, ENCODING_ENUM, CONTAINER_NONE};
    return extension_type_of(base);
}

static double interval_seconds(const Interval *interval)
{
    int years = interval->month / MONTHS_PER_YEAR;
    double days = DAYS_PER_YEAR * years + (interval->month % MONTHS_PER_YEAR) * DAYS_PER_MONTH;

#ifdef INTERVAL_NOT_FINITE
    if (INTERVAL_NOT_FINITE(interval))
        return INFINITY;
#endif
    return (days + interval->day) * SECS_PER_DAY + (double)interval->time / USECS_PER_SEC;
}

/* Seconds since midnight, from 0 to just under a day: 24:00 is 00:00. */
static double time_of_day(int64 microseconds)
{
    return (double)((microseconds % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY) / USECS_PER_SEC;
}

double value_to_number(ValueType type, Datum value)
{
    switch (type.encoding) {
    case ENCODING_FLOAT8:
        return DatumGetFloat8(value);
    case ENCODING_FLOAT4:
        return DatumGetFloat4(value);
    case ENCODING_INT2:
        return DatumGetInt16(value);
    case ENCODING_INT4:
        return DatumGetInt32(value);
    case ENCODING_INT8:
        return (double)DatumGetInt64(value);
    case ENCODING_NUMERIC:
        return numeric_as_double(value);
    case ENCODING_MONEY:
        /* lc_monetary says where the point is, but must not change a model. */
        return (double)DatumGetInt64(value) / 100;
    case ENCODING_DATE:
        if (DATE_NOT_FINITE(DatumGetDateADT(value)))
            return INFINITY;
        return (double)DatumGetDateADT(value) * SECS_PER_DAY + EPOCH_SECONDS;
    case ENCODING_TIMESTAMP:
        if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)))
            return INFINITY;
        return (double)DatumGetTimestamp(value) / USECS_PER_SEC + EPOCH_SECONDS;
    case ENCODING_INTERVAL:
        return interval_seconds(DatumGetIntervalP(value));
    case ENCODING_TIME:
        return time_of_day(DatumGetTimeADT(value));
    case ENCODING_TIMETZ:
        return time_of_day(DatumGetTimeTzADTP(value)->time +
                           DatumGetTimeTzADTP(value)->zone * USECS_PER_SEC);
    case ENCODING_LITERAL:
        return number_from_text(type.kind, DatumGetCString(value));
    default:
        elog(ERROR, "encoding %d is not a number", type.encoding);
    }
}

double number_from_text(Kind kind, const char *text)
{
    static const Oid types[] = {FLOAT8OID,      DATEOID,     TIMESTAMPOID,
                                TIMESTAMPTZOID, INTERVALOID, [KIND_TIME] = TIMEOID};
    Oid function;
    Oid parameter;

    getTypeInputInfo(types[kind], &function, &parameter);
    return value_to_number(built_in_type_of(types[kind]),
                           OidInputFunctionCall(function, unconstify(char *, text), parameter, -1));
}

static void write_date(double seconds, char *text)
{
    double day = floor(seconds / SECS_PER_DAY + 0.5) + UNIX_EPOCH_JDATE;
    struct pg_tm parts;

    j2date((int)fmin(fmax(day, 0), DATE_END_JULIAN - 1), &parts.tm_year, &parts.tm_mon,
           &parts.tm_mday);
    EncodeDateOnly(&parts, USE_ISO_DATES, text);
}

static void write_timestamp(double seconds, bool with_zone, char *text)
{
    double microseconds = rint((seconds - EPOCH_SECONDS) * USECS_PER_SEC);
    double last = nextafter((double)END_TIMESTAMP, 0);
    struct pg_tm parts;
    fsec_t fraction;

    timestamp2tm((Timestamp)fmin(fmax(microseconds, MIN_TIMESTAMP), last), NULL, &parts, &fraction,
                 NULL, NULL);
    parts.tm_isdst = 0;
    EncodeDateTime(&parts, fraction, with_zone, 0, NULL, USE_ISO_DATES, text);
}

static void write_interval(double seconds, char *text)
{
    double days = fmin(fmax(trunc(seconds / SECS_PER_DAY), -PG_INT32_MAX), PG_INT32_MAX);
    Interval interval = {.day = (int32)days,
                         .time = (int64)rint(fmod(seconds, SECS_PER_DAY) * USECS_PER_SEC)};
    struct pg_itm parts;

    interval2itm(interval, &parts);
    EncodeInterval(&parts, INTSTYLE_POSTGRES, text);
}

static void write_time(double seconds, char *text)
{
    const double microseconds = rint(fmod(seconds, SECS_PER_DAY) * USECS_PER_SEC) + USECS_PER_DAY;
    struct pg_tm parts;
    fsec_t fraction;

    time2tm((TimeADT)microseconds % USECS_PER_DAY, &parts, &fraction);
    EncodeTimeOnly(&parts, fraction, false, 0, USE_ISO_DATES, text);
}

char *number_to_text(Kind kind, double number)
{
    char text[MAXDATELEN + 1];

    if (kind == KIND_NUMBER || !isfinite(number))
        double_to_shortest_decimal_buf(number + 0.0, text);
    else if (kind == KIND_DATE)
        write_date(number, text);
    else if (kind == KIND_INTERVAL)
        write_interval(number, text);
    else if (kind == KIND_TIME)
        write_time(number, text);
    else
        write_timestamp(number, kind == KIND_TIMESTAMPTZ, text);
    return pstrdup(text);
}

double duration_unit(double seconds, const char **name)
{
    static const char *const names[] = {"days", "hours", "minutes", "seconds"};
    static const double lengths[] = {SECS_PER_DAY, SECS_PER_HOUR, SECS_PER_MINUTE, 1};
    size_t unit = 0;

    while (unit + 1 < lengthof(lengths) && fabs(seconds) < 2 * lengths[unit])
        unit++;
    *name = names[unit];
    return lengths[unit];
}

const struct varlena *vector_open(ValueType type, Datum value, int *length)
{
    if (value_type_is_point(type)) {
        *length = 2;
        return type.encoding == ENCODING_POSTGIS ? PG_DETOAST_DATUM(value)
                                                 : (struct varlena *)DatumGetPointer(value);
    }
    if (type.container == CONTAINER_PGVECTOR) {
        struct varlena *vector = PG_DETOAST_DATUM(value);

        *length = ((Pgvector *)vector)->length;
        return vector;
    }

    ArrayType *array = DatumGetArrayTypeP(value);

    if (ARR_NDIM(array) > 1)
        ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                errmsg("an array of features must have one dimension, not %d", ARR_NDIM(array)),
                errhint("Flatten it with ARRAY(SELECT unnest(...))."));
    *length = ARR_NDIM(array) == 1 ? ARR_DIMS(array)[0] : 0;
    return (struct varlena *)array;
}

static double half_to_double(uint16 half)
{
    uint32 bits = (uint32)(half & 0x8000) << 16 | (uint32)(half & 0x7fff) << 13;
    float number;

    /* The exponents differ by a constant.  pgvector stores no infinity and no NaN. */
    memcpy(&number, &bits, sizeof number);
    return number * 0x1p112;
}

/* Returns the next element's address. */
static inline const char *read_element(Encoding encoding, const char *element, double *number)
{
    switch (encoding) {
    case ENCODING_FLOAT8:
        *number = *(const double *)element;
        return element + sizeof(double);
    case ENCODING_FLOAT4:
        *number = *(const float *)element;
        return element + sizeof(float);
    case ENCODING_INT2:
        *number = *(const int16 *)element;
        return element + sizeof(int16);
    case ENCODING_INT4:
        *number = *(const int32 *)element;
        return element + sizeof(int32);
    case ENCODING_NUMERIC:
        *number = numeric_as_double(PointerGetDatum(element));
        return element + INTALIGN(VARSIZE_ANY(element));
    default:
        *number = value_to_number((ValueType){.encoding = encoding},
                                  Int64GetDatum(*(const int64 *)element));
        return element + sizeof(int64);
    }
}

const char *vector_plain_elements(ValueType type, const struct varlena *vector)
{
    ArrayType *array = (ArrayType *)vector;

    if (type.encoding > ENCODING_FLOAT4 || value_type_is_point(type))
        return NULL;
    if (type.container == CONTAINER_PGVECTOR)
        return ((const Pgvector *)vector)->elements;
    return ARR_HASNULL(array) ? NULL : ARR_DATA_PTR(array);
}

void vector_read(ValueType type, const struct varlena *vector, double *numbers)
{
    if (value_type_is_point(type)) {
        point_read(type, vector, numbers);
        return;
    }

    bool is_array = type.container == CONTAINER_ARRAY;
    ArrayType *array = (ArrayType *)vector;
    const char *element = is_array ? ARR_DATA_PTR(array) : ((const Pgvector *)vector)->elements;
    int length = is_array ? ARR_DIMS(array)[0] : ((const Pgvector *)vector)->length;
    const bits8 *present = is_array ? ARR_NULLBITMAP(array) : NULL;

    if (type.encoding == ENCODING_FLOAT2) {
        for (int i = 0; i < length; i++)
            numbers[i] = half_to_double(((const uint16 *)element)[i]);
        return;
    }
    for (int i = 0; i < length; i++) {
        numbers[i] = NAN;
        if (present == NULL || (present[i / 8] & (1 << (i % 8))))
            element = read_element(type.encoding, element, &numbers[i]);
    }
}

static const char *enum_label(Datum value, char *buffer)
{
    HeapTuple tuple = SearchSysCache1(ENUMOID, value);

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for enum value %u", DatumGetObjectId(value));
    strlcpy(buffer, NameStr(((Form_pg_enum)GETSTRUCT(tuple))->enumlabel), NAMEDATALEN);
    ReleaseSysCache(tuple);
    return buffer;
}

/* A code reads the same as an integer, a float or a numeric of any scale. */
static const char *number_label(ValueType type, Datum value, char *buffer)
{
    double number = value_to_number(type, value);

    if (type.encoding == ENCODING_INT8)
        pg_lltoa(DatumGetInt64(value), buffer);
    else if (type.kind == KIND_NUMBER && fabs(number) < 1e15 && number == floor(number))
        pg_lltoa((int64)number, buffer);
    else if (isnan(number))
        return NULL;
    else if (type.encoding == ENCODING_NUMERIC)
        return numeric_normalize(DatumGetNumeric(value));
    else
        return number_to_text(type.kind, number);
    return buffer;
}

static const char *terminated_label(ValueType type, Datum value, char *buffer)
{
    switch (type.encoding) {
    case ENCODING_C_STRING:
    case ENCODING_LITERAL:
        return DatumGetCString(value);
    case ENCODING_CHAR:
        return DatumGetCString(DirectFunctionCall1(charout, value));
    case ENCODING_BOOLEAN:
        return DatumGetBool(value) ? "true" : "false";
    case ENCODING_ENUM:
        return enum_label(value, buffer);
    default:
        return number_label(type, value, buffer);
    }
}

Label value_to_label(ValueType type, Datum value, char buffer[NAMEDATALEN])
{
    if (type.encoding != ENCODING_TEXT && type.encoding != ENCODING_PADDED_TEXT) {
        const char *bytes = terminated_label(type, value, buffer);

        return (Label){bytes, bytes != NULL ? (int)strlen(bytes) : 0};
    }

    text *stored = DatumGetTextPP(value);
    Label label = {VARDATA_ANY(stored), (int)VARSIZE_ANY_EXHDR(stored)};

    if (type.encoding == ENCODING_PADDED_TEXT)
        label.length = bpchartruelen(VARDATA_ANY(stored), label.length);
    return label;
}
