/* Names are looked up by binary search, since an option may list 16,000 of them. */
#include "pg/names.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

typedef struct NameEntry {
    const char *key;
    int index;
} NameEntry;

static const char *as_given(const char *name)
{
    return name;
}

static const char *lower_case(const char *name)
{
    return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

/* In a Turkish locale, I and i are two letters; in SQL's own names they are one. */
static const char *ascii_lower_case(const char *name)
{
    return asc_tolower(name, strlen(name));
}

/* The forms in which names are compared, in the order in which they are tried. */
static const char *(*const forms[])(const char *) = {as_given, lower_case, ascii_lower_case};

struct NameTable {
    const char *const *names;
    int count;
    int entry_count;
    NameEntry *entries[lengthof(forms)]; /* sorted by key; each is made when first needed */
};

NameTable *name_table(const char *const *names, int count)
{
    NameTable *table = palloc(sizeof(NameTable));

    *table = (NameTable){.names = names, .count = count};
    return table;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const NameEntry *)a)->key, ((const NameEntry *)b)->key);
}

static const NameEntry *entries_in_form(NameTable *table, size_t form)
{
    if (table->entries[form] == NULL) {
        table->entries[form] = palloc(table->count * sizeof(NameEntry));
        table->entry_count = 0;
        for (int i = 0; i < table->count; i++) {
            CHECK_FOR_INTERRUPTS();
            if (table->names[i] != NULL)
                table->entries[form][table->entry_count++] =
                    (NameEntry){forms[form](table->names[i]), i};
        }
        qsort(table->entries[form], table->entry_count, sizeof(NameEntry), compare_keys);
    }
    return table->entries[form];
}

int name_table_find(NameTable *table, const char *name)
{
    CHECK_FOR_INTERRUPTS();
    for (size_t form = 0; form < lengthof(forms); form++) {
        const NameEntry *first = entries_in_form(table, form);
        const NameEntry wanted = {.key = forms[form](name)};
        const NameEntry *found =
            bsearch(&wanted, first, table->entry_count, sizeof(NameEntry), compare_keys);

        if (found == NULL)
            continue;
        while (found > first && compare_keys(found - 1, found) == 0)
            found--;
        if (found + 1 < first + table->entry_count && compare_keys(found, found + 1) == 0)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                    errmsg("column name \"%s\" is ambiguous", name),
                    errdetail("It matches both \"%s\" and \"%s\".", table->names[found[0].index],
                              table->names[found[1].index]),
                    errhint("Spell it exactly, or give the columns different names with AS."));
        return found->index;
    }
    return -1;
}

int name_table_column(NameTable *table, const char *name)
{
    int index = name_table_find(table, name);

    if (index < 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("column \"%s\" does not exist", name),
                errhint_nearest(name, table->names, table->count));
    return index;
}

int name_index(const char *name, const char *const *names, int count)
{
    return name_table_find(name_table(names, count), name);
}

int column_index(const char *name, const char *const *names, int count)
{
    return name_table_column(name_table(names, count), name);
}

void check_names_differ(const char *const *names, int count)
{
    NameTable *table = name_table(names, count);

    for (int i = 0; i < count; i++)
        name_table_find(table, names[i]);
}

/* The letters to insert or delete.  Only the beginnings are compared, which bounds the time. */
static int spelling_distance(const char *a, const char *b)
{
    return varstr_levenshtein(a, pg_mbcliplen(a, (int)strlen(a), NAMEDATALEN), b,
                              pg_mbcliplen(b, (int)strlen(b), NAMEDATALEN), 1, 1, 2, true);
}

/*
 * A name is close if the two share three letters in five, in order, as "sede" and "seed" do; or if
 * it contains the other, as "feature_weights" does "weights".
 */
const char *nearest_name(const char *name, const char *const *names, int count)
{
    const char *wanted = lower_case(name);
    const int length = pg_mbstrlen(wanted);
    const char *nearest = NULL;
    int least = PG_INT32_MAX;

    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (names[i] == NULL)
            continue;

        const char *candidate = lower_case(names[i]);
        const int distance = spelling_distance(wanted, candidate);
        const bool is_close =
            5 * distance <= 2 * Min(length + pg_mbstrlen(candidate), NAMEDATALEN) ||
            (length >= 3 && strstr(candidate, wanted) != NULL);

        /* An abbreviation comes before any misspelling: "max_iter" is not "max_size". */
        const int rank =
            distance + (strncmp(candidate, wanted, strlen(wanted)) == 0 ? 0 : 2 * NAMEDATALEN);

        if (is_close && rank < least) {
            least = rank;
            nearest = names[i];
        }
    }
    return nearest;
}

int errhint_nearest(const char *name, const char *const *names, int count)
{
    const char *nearest = nearest_name(name, names, count);

    return nearest != NULL ? errhint("Perhaps you meant \"%s\".", nearest) : 0;
}
