/* Telling units from the endings of codes and names.  No unit is known, so none is converted. */
#include "features/units.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

/* The share of the values that the commonest endings must cover. */
#define LEAST_COVERED 0.9

static char *unit_of(const char *value)
{
    const char *start = value + strspn(value, " -+");

    start += strspn(start, "0123456789., ");
    return pnstrdup(start, bpchartruelen(unconstify(char *, start), (int)strlen(start)));
}

/* As 'lb', 'LB' and 'lbs' are, but not 'm' and 'M', or 'm' and 'ms'. */
static bool is_same_unit(const char *a, const char *b)
{
    const size_t stem = Min(strlen(a), strlen(b));
    const char *rest = strlen(a) > stem ? a + stem : b + stem;

    return strcmp(a, b) == 0 || (stem > 1 && pg_strncasecmp(a, b, stem) == 0 &&
                                 (rest[0] == '\0' || pg_strcasecmp(rest, "s") == 0));
}

static bool has_spelling(const Units *units, const char *spelling)
{
    for (int i = 0; i < units->count; i++) {
        if (pg_strcasecmp(units->spellings[i], spelling) == 0)
            return true;
    }
    return false;
}

Units units_of(const char *const *values, int count)
{
    char **endings = palloc(count * sizeof(char *));
    int *runs = palloc0(count * sizeof(int)); /* at the first of each run of equal endings */
    Units units = {0};

    for (int i = 0; i < count; i++)
        endings[i] = unit_of(values[i]);
    qsort(endings, count, sizeof(char *), pg_qsort_strcmp);
    for (int i = 0, first = 0; i < count; i++) {
        first = strcmp(endings[i], endings[first]) == 0 ? first : i;
        runs[first]++;
    }
    while (units.count < MOST_UNITS && units.values < count) {
        int longest = 0;

        for (int i = 1; i < count; i++)
            longest = runs[i] > runs[longest] ? i : longest;
        units.spellings[units.count++] = endings[longest];
        units.values += runs[longest];
        runs[longest] = 0;
    }

    /* Seats and classes, such as 12A and 12B, and the 1st to the 30th, are labels. */
    const bool are_labels = (has_spelling(&units, "a") && has_spelling(&units, "b")) ||
                            (units.count > 0 && pg_strncasecmp(units.spellings[0], "th", 2) == 0 &&
                             !isalpha((unsigned char)units.spellings[0][2]));

    return are_labels || units.values < LEAST_COVERED * count ? (Units){0} : units;
}

const char *units_factor(const Units *units, const char *column)
{
    StringInfo sql = makeStringInfo();

    appendStringInfo(sql, "CASE trim(regexp_replace(%s, '^[-+ ]*[0-9., ]*', ''))", column);
    for (int i = 0; i < units->count; i++)
        appendStringInfo(sql, " WHEN %s THEN %s", quote_literal_cstr(units->spellings[i]),
                         is_same_unit(units->spellings[i], units->spellings[0])
                             ? "1"
                             : "NULL /* put its factor here */");
    appendStringInfoString(sql, " END");
    return sql->data;
}
