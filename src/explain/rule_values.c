/* Reading, rounding and spelling each type of value for a rule. */
#include "explain/rule_values.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/numeric.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include <float.h>
#include <math.h>

#define UNIX_EPOCH_MILLISECONDS ((int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * 86400000)

/* In seconds.  A longer interval could not be written in one unit. */
#define LONGEST_INTERVAL 8e12

/* A numeric of so many bytes has at most 12 digits, and so a double of its own. */
#define SHORT_NUMERIC_BYTES 8

/* Times are read to the millisecond below, which a double holds for any year. */
static double whole_milliseconds(int64 microseconds, int64 offset)
{
    const int64 milliseconds = microseconds / 1000 - (microseconds % 1000 < 0) + offset;

    return (double)milliseconds / 1000;
}

/* 0.99999999999999999999 must stay below a threshold of 1. */
static double comparable_numeric(Datum value)
{
    const double number = value_to_number((ValueType){.encoding = ENCODING_NUMERIC}, value);
    char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

    if (VARSIZE_ANY_EXHDR(PG_DETOAST_DATUM_PACKED(value)) <= SHORT_NUMERIC_BYTES && number != 0 &&
        isfinite(number))
        return number;
    if (isnan(number) || numeric_is_inf(DatumGetNumeric(value)))
        return number;
    if (isinf(number))
        return copysign(DBL_MAX, number);
    if (double_to_shortest_decimal_buf(number, digits) > DBL_DIG + 2 && !strchr(digits, 'e'))
        return number;

    const Datum spelt = DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
                                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

    return DatumGetBool(DirectFunctionCall2(numeric_lt, value, spelt))
               ? nextafter(number, -INFINITY)
               : number;
}

/* PostgreSQL compares intervals as if every month had 30 days. */
static double comparable_interval(const Interval *interval)
{
    const double days = (double)interval->month * DAYS_PER_MONTH + interval->day;
    const double milliseconds =
        days * 86400000 + rint(1000 * whole_milliseconds(interval->time, 0));

    return fmin(fmax(milliseconds / 1000, -LONGEST_INTERVAL), LONGEST_INTERVAL);
}

static double comparable_number(ValueType type, Datum value)
{
    double number;

    switch (type.encoding) {
    case ENCODING_INT8:
        number = (double)DatumGetInt64(value);
        return (int128)number > DatumGetInt64(value) ? nextafter(number, -INFINITY) : number;
    case ENCODING_NUMERIC:
        number = comparable_numeric(value);
        break;
    case ENCODING_MONEY:
        return comparable_numeric(
            NumericGetDatum(int64_div_fast_to_numeric(DatumGetInt64(value), 2)));
    case ENCODING_DATE:
        return DATE_IS_NOBEGIN(DatumGetDateADT(value)) ? -INFINITY : value_to_number(type, value);
    case ENCODING_TIMESTAMP:
        if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)))
            return TIMESTAMP_IS_NOBEGIN(DatumGetTimestamp(value)) ? -INFINITY : INFINITY;
        return whole_milliseconds(DatumGetTimestamp(value), UNIX_EPOCH_MILLISECONDS);
    case ENCODING_INTERVAL:
        return comparable_interval(DatumGetIntervalP(value));
    case ENCODING_TIME:
        return whole_milliseconds(DatumGetTimeADT(value), 0);
    case ENCODING_TIMETZ:
        return whole_milliseconds(llrint(value_to_number(type, value) * USECS_PER_SEC), 0);
    default:
        number = value_to_number(type, value);
    }
    return isnan(number) ? INFINITY : number + 0.0;
}

/* Element j is what the subscript j + 1 gives, wherever the array starts and ends. */
static void read_array(const Field *field, Datum value, double *numbers)
{
    int length;
    const struct varlena *vector = vector_open(field->type, value, &length);
    ArrayType *array = (ArrayType *)unconstify(struct varlena *, vector);

    if (field->type.container != CONTAINER_ARRAY) {
        double *elements = palloc(length * sizeof(double));

        vector_read(field->type, vector, elements);
        for (int j = 0; j < Min(length, field->length); j++)
            numbers[j] = isnan(elements[j]) && field->type.encoding == ENCODING_POINT
                             ? INFINITY
                             : elements[j] + 0.0;
        return;
    }

    ArrayIterator elements = array_create_iterator(array, 0, NULL);
    Datum element;
    bool is_null;

    for (int64 j = length > 0 ? (int64)ARR_LBOUND(array)[0] - 1 : 0;
         j < field->length && array_iterate(elements, &element, &is_null); j++) {
        if (j >= 0 && !is_null)
            numbers[j] = comparable_number(field->type, element);
    }
}

static double read_level(const Field *field, Datum value, Vocabulary *vocabulary, int category)
{
    char buffer[NAMEDATALEN];
    const Label label = value_to_label(field->type, value, buffer);

    return vocabulary_code(vocabulary, category, label.bytes != NULL ? label : (Label){"NaN", 3},
                           true);
}

void read_comparable_row(const Layout *layout, const Datum *values, const bool *nulls,
                         Vocabulary *vocabulary, bool weighs, double *row)
{
    for (int j = 0; j < layout->numbers + layout->categories; j++)
        row[j] = NAN;
    for (const Field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        const Datum value = values[field->attribute];

        if (nulls[field->attribute])
            continue;
        if (likely(field->is_float8))
            row[field->slot] =
                isnan(DatumGetFloat8(value)) ? INFINITY : DatumGetFloat8(value) + 0.0;
        else if (field->is_category)
            row[field->slot] = read_level(field, value, vocabulary, field->slot - layout->numbers);
        else if (field->type.container != CONTAINER_NONE)
            read_array(field, value, row + field->slot);
        else
            row[field->slot] = comparable_number(field->type, value);
    }
}

/* Steps of 10, 5, 1, 0.5 and so on times the value's leading place, to 15 digits. */
static bool round_decimal(double value, int fineness, bool is_whole, double round[2])
{
    const int leading = value != 0 ? (int)floor(log10(fabs(value))) : 0;
    const int exponent = leading + 1 - (fineness + 1) / 2;
    const int digit = fineness % 2 == 1 ? 5 : 1;

    if (leading - exponent >= DBL_DIG || exponent < DBL_MIN_10_EXP || (is_whole && exponent < 0))
        return false;

    const double steps = floor(value / pow(10, exponent) / digit);

    for (int i = 0; i < 2; i++) {
        char text[64];

        snprintf(text, sizeof text, "%.0fe%d", (steps + i) * digit, exponent);
        round[i] = strtod(text, NULL) + 0.0;
        round[i] = isfinite(round[i]) ? round[i] : NAN;
    }
    return true;
}

/* Steps that divide a day, down to a millisecond. */
static bool round_clock(double seconds, int fineness, double round[2])
{
    static const double steps[] = {86400000, 21600000, 3600000, 1800000, 900000, 300000,
                                   60000,    10000,    1000,    100,     10,     1};

    if (fineness >= (int)lengthof(steps))
        return false;
    for (int i = 0; i < 2; i++)
        round[i] = (floor(seconds * 1000 / steps[fineness]) + i) * steps[fineness] / 1000;
    return true;
}

/* The start of a decade, a year, a quarter or a month, and then of a day and its parts, in UTC. */
static bool round_moment(Kind kind, double seconds, int fineness, double round[2])
{
    static const int steps[] = {120, 12, 3, 1};
    int year;
    int month;
    int day;

    if (fineness >= (int)lengthof(steps))
        return (kind != KIND_DATE || fineness == lengthof(steps)) &&
               round_clock(seconds, fineness - (int)lengthof(steps), round);
    j2date((int)floor(seconds / SECS_PER_DAY) + UNIX_EPOCH_JDATE, &year, &month, &day);
    for (int i = 0; i < 2; i++) {
        const int months =
            ((year * MONTHS_PER_YEAR + month - 1) / steps[fineness] + i) * steps[fineness];

        round[i] =
            year < 1 || year > 9999
                ? NAN
                : (double)(date2j(months / MONTHS_PER_YEAR, months % MONTHS_PER_YEAR + 1, 1) -
                           UNIX_EPOCH_JDATE) *
                      SECS_PER_DAY;
    }
    return true;
}

/* Round numbers of days, and then parts of a day. */
static bool round_interval(double seconds, int fineness, double round[2])
{
    const double days = seconds / SECS_PER_DAY;
    const int day_steps = fabs(days) >= 1 ? 2 * ((int)log10(fabs(days)) + 1) : 0;

    if (fineness >= day_steps)
        return round_clock(seconds, fineness - day_steps, round);
    round_decimal(days, fineness, true, round);
    round[0] *= SECS_PER_DAY;
    round[1] *= SECS_PER_DAY;
    return true;
}

bool round_values(ValueType type, double value, int fineness, double round[2])
{
    type.container = CONTAINER_NONE;
    if (type.kind == KIND_NUMBER)
        return round_decimal(value, fineness, value_type_is_integer(type), round);
    if (kind_is_moment(type.kind))
        return round_moment(type.kind, value, fineness, round);
    return type.kind == KIND_TIME ? round_clock(value, fineness, round)
                                  : round_interval(value, fineness, round);
}

/* One unit, since IntervalStyle changes what the sign of "-1 day 2 hours" covers. */
static const char *interval_literal(double seconds)
{
    static const char *const names[] = {"day", "hour", "minute", "second"};
    static const double lengths[] = {SECS_PER_DAY, SECS_PER_HOUR, SECS_PER_MINUTE, 1};
    size_t unit = 0;

    while (unit + 1 < lengthof(lengths) && fmod(seconds, lengths[unit]) != 0)
        unit++;
    return psprintf("interval '%s %s%s'", number_to_text(KIND_NUMBER, seconds / lengths[unit]),
                    names[unit], seconds == lengths[unit] ? "" : "s");
}

static const char *timestamp_literal(Kind kind, double seconds)
{
    const Timestamp moment = (llrint(seconds * 1000) - UNIX_EPOCH_MILLISECONDS) * 1000;
    struct pg_tm parts;
    fsec_t fraction;
    char text[MAXDATELEN + 1];

    if (kind == KIND_TIMESTAMP && fmod(seconds, SECS_PER_DAY) == 0)
        return psprintf("timestamp '%s'", number_to_text(KIND_DATE, seconds));
    timestamp2tm(moment, NULL, &parts, &fraction, NULL, NULL);
    parts.tm_isdst = 0;
    EncodeDateTime(&parts, fraction, kind == KIND_TIMESTAMPTZ, 0, NULL, USE_ISO_DATES, text);
    return psprintf("%s '%s'", kind_names[kind], text);
}

const char *threshold_literal(ValueType type, double threshold)
{
    if (isinf(threshold))
        return "'infinity'";
    switch (type.kind) {
    case KIND_NUMBER:
        return type.encoding == ENCODING_INT8 ? psprintf("%.0f", threshold)
                                              : number_to_text(KIND_NUMBER, threshold);
    case KIND_INTERVAL:
        return interval_literal(threshold);
    case KIND_TIME:
        return psprintf("time '%s'", threshold == SECS_PER_DAY
                                         ? "24:00:00"
                                         : number_to_text(KIND_TIME, threshold));
    case KIND_DATE:
        return psprintf("date '%s'", number_to_text(KIND_DATE, threshold));
    default:
        return timestamp_literal(type.kind, threshold);
    }
}
