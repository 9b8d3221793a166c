#include "pg/names.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include <limits.h>

static char *lower_case(const char *name)
{
    return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

static int only_match(const char *name, const char *const *names, int count, bool in_any_case)
{
    const char *wanted = in_any_case ? lower_case(name) : name;
    int found = -1;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < count; i++) {
        if (names[i] == NULL)
            continue;

        char *lowered = in_any_case ? lower_case(names[i]) : NULL;
        /* In Turkish, I and i are two letters; in SQL's own names they are one. */
        bool matches = strcmp(wanted, in_any_case ? lowered : names[i]) == 0 ||
                       (in_any_case && pg_strcasecmp(name, names[i]) == 0);

        if (lowered != NULL)
            pfree(lowered);
        if (matches && found >= 0)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                    errmsg("column name \"%s\" is ambiguous", name),
                    errdetail("It matches both \"%s\" and \"%s\".", names[found], names[i]),
                    errhint("Spell it exactly, or give the columns different names with AS."));
        if (matches)
            found = i;
    }
    return found;
}

int name_index(const char *name, const char *const *names, int count)
{
    int found = only_match(name, names, count, false);

    return found >= 0 ? found : only_match(name, names, count, true);
}

void check_names_differ(const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        name_index(names[i], names, count);
}

/* Only the beginnings are compared, which bounds the time. */
static int spelling_distance(const char *a, const char *b)
{
    return varstr_levenshtein(a, pg_mbcliplen(a, (int)strlen(a), NAMEDATALEN), b,
                              pg_mbcliplen(b, (int)strlen(b), NAMEDATALEN), 1, 1, 2, true);
}

int errhint_nearest(const char *name, const char *const *names, int count)
{
    const char *wanted = lower_case(name);
    const char *nearest = NULL;
    int least = INT_MAX;

    for (int i = 0; i < count; i++) {
        int distance = names[i] != NULL ? spelling_distance(wanted, lower_case(names[i])) : INT_MAX;

        if (distance < least) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest != NULL ? errhint("Perhaps you meant \"%s\".", nearest) : 0;
}

int column_index(const char *name, const char *const *names, int count)
{
    int index = name_index(name, names, count);

    if (index < 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("column \"%s\" does not exist", name), errhint_nearest(name, names, count));
    return index;
}
