/* Writing numbers for captions and labels.  No locale or setting affects them. */
#include "plots/figures.h"

#include "lib/stringinfo.h"

#include <math.h>

char *figure_grouped(double value, int decimals)
{
    const char *digits = psprintf("%.*f", decimals, fabs(value));
    const char *point = digits + strspn(digits, "0123456789");
    StringInfoData out;

    initStringInfo(&out);
    if (value < 0 && strpbrk(digits, "123456789") != NULL)
        appendStringInfoChar(&out, '-');
    for (const char *next = digits; *next != '\0'; next++) {
        if (next > digits && next < point && (point - next) % 3 == 0)
            appendStringInfoChar(&out, ',');
        appendStringInfoChar(&out, *next);
    }
    return out.data;
}

char *figure_count(double count, const char *noun)
{
    return psprintf("%s %s%s", figure_grouped(count, 0), noun, count == 1 ? "" : "s");
}
