/*
 * Converting numeric to double, quickly.
 *
 * PostgreSQL converts a numeric by printing it, which would be most of the time of a fit.  So short
 * values, as money columns hold, are read from their stored form, which pg_upgrade keeps stable.
 * An exact integer times or over an exact power of ten is rounded correctly (Clinger, "How to
 * Read Floating Point Numbers Accurately", 1990).
 */
#include "pg/numeric.h"

#include "fmgr.h"
#include "utils/fmgrprotos.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* The 16-bit header of a short numeric.  Digits in base 10,000 follow it. */
#define FORM_MASK 0xC000
#define FORM_SHORT 0x8000
#define NEGATIVE 0x2000
#define WEIGHT_NEGATIVE 0x0040
#define WEIGHT_MASK 0x003F

/* Four digits fit in an int64, and a double holds every power of ten up to 1e22 exactly. */
#define MOST_DIGITS 4
#define MOST_POWER 5

static bool read_short_form(const char *data, int digits, double *result)
{
    static const double powers[MOST_POWER + 1] = {1, 1e4, 1e8, 1e12, 1e16, 1e20};
    uint16 header;
    int64 integer = 0;

    memcpy(&header, data, sizeof header);
    if ((header & FORM_MASK) != FORM_SHORT || digits > MOST_DIGITS)
        return false;
    for (int i = 1; i <= digits; i++) {
        int16 digit;

        memcpy(&digit, data + i * sizeof digit, sizeof digit);
        integer = integer * 10000 + digit;
    }

    int power = (header & WEIGHT_MASK) - (header & WEIGHT_NEGATIVE) + 1 - digits;

    if (integer > (int64)1 << 53 || abs(power) > MOST_POWER)
        return false;
    *result = power < 0 ? (double)integer / powers[-power] : (double)integer * powers[power];
    if (header & NEGATIVE)
        *result = -*result;
    return true;
}

double numeric_as_double(Datum numeric)
{
    const struct varlena *stored = PG_DETOAST_DATUM_PACKED(numeric);
    double result;

    if (read_short_form(VARDATA_ANY(stored), (int)VARSIZE_ANY_EXHDR(stored) / 2 - 1, &result))
        return result;
    return strtod(DatumGetCString(DirectFunctionCall1(numeric_out, PointerGetDatum(stored))), NULL);
}
