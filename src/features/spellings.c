/* Levels are compared byte by byte, so ' monthly', 'Monthly' and 'monthly.' are three of them. */
#include "features/spellings.h"

#include "miscadmin.h"

#include "pg/backend.h"

#define MOST_CATEGORIES_NAMED 5
#define LONGEST_LEVEL 60
#define BLANKS " \t\r\n"

/* A level without the blanks around it, or a full stop at its end. */
typedef struct Stem {
    const char *level;
    const char *start;
    int length;
} Stem;

static Stem stem_of(const char *level)
{
    Stem stem = {level, .start = level + strspn(level, BLANKS)};

    stem.length = (int)strlen(stem.start);
    while (stem.length > 0 && strchr(BLANKS ".", stem.start[stem.length - 1]) != NULL)
        stem.length--;
    return stem;
}

static int compare_stems(const Stem *a, const Stem *b)
{
    return a->length != b->length ? a->length - b->length
                                  : pg_strncasecmp(a->start, b->start, a->length);
}

static int compare_spellings(const void *first, const void *second)
{
    const int order = compare_stems(first, second);

    return order != 0 ? order : strcmp(((const Stem *)first)->level, ((const Stem *)second)->level);
}

/* As "'a' and 'A'", or NULL if there is no such pair.  Long ones are free text, and are passed
 * over. */
static char *like_pair(const char *const *levels, int level_count)
{
    Stem *stems = palloc(level_count * sizeof(Stem));
    char *pair = NULL;
    int count = 0;

    for (int i = 0; i < level_count; i++) {
        if (strnlen(levels[i], LONGEST_LEVEL + 1) <= LONGEST_LEVEL)
            stems[count++] = stem_of(levels[i]);
    }
    qsort(stems, count, sizeof(Stem), compare_spellings);
    for (int i = 1; i < count && pair == NULL; i++) {
        if (compare_stems(&stems[i - 1], &stems[i]) == 0)
            pair = psprintf("'%s' and '%s'", stems[i - 1].level, stems[i].level);
    }
    pfree(stems);
    return pair;
}

void notice_spellings(Host *host, const FeatureSpace *features)
{
    const Space *space = &features->space;
    StringInfoData list = {0};
    int count = 0;

    if (space->categories == 0 || !notice_is_allowed(host, NOTICE_SPELLINGS))
        return;
    for (int i = 0; i < features->column_count && count < MOST_CATEGORIES_NAMED; i++) {
        const Column *column = &features->columns[i];

        if (column->kind != KIND_CATEGORY)
            continue;

        const int *start = &space->level_start[column->slot - space->numbers];
        const char *pair = like_pair(features->labels + start[0], start[1] - start[0]);

        CHECK_FOR_INTERRUPTS();
        if (pair == NULL)
            continue;
        if (count++ == 0)
            initStringInfo(&list);
        appendStringInfo(&list, "%s%s in \"%s\"", count > 1 ? "; " : "", pair, column->name);
    }
    if (count == 0)
        return;
    notice_disallow(host, NOTICE_SPELLINGS);
    ereport(NOTICE, errmsg("some levels differ only in their spelling: %s", list.data),
            errdetail("Each counts as a level of its own."),
            errhint("If they mean the same, make them equal, as with lower(trim(...))."),
            errhidecontext(true));
}
