/* A hash table from labels to codes, and sorting the codes into the order of the labels. */
#include "features/levels.h"

#include "common/hashfn.h"

typedef struct LabelEntry {
    Label label;
    int code;
    char status;
} LabelEntry;

static bool labels_equal(Label a, Label b)
{
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

#define SH_PREFIX codes
#define SH_ELEMENT_TYPE LabelEntry
#define SH_KEY_TYPE Label
#define SH_KEY label
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *)(key).bytes, (key).length)
#define SH_EQUAL(table, a, b) labels_equal(a, b)
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

int levels_find(const Levels *levels, Label label)
{
    const LabelEntry *entry = levels->count > 0 ? codes_lookup(levels->codes, label) : NULL;

    return entry != NULL ? entry->code : -1;
}

int levels_add(Levels *levels, Label label)
{
    bool found;

    if (levels->count == 0) {
        levels->capacity = 4;
        levels->levels = palloc(levels->capacity * sizeof(Level));
        levels->codes = codes_create(CurrentMemoryContext, 4, NULL);
    } else if (levels->count == levels->capacity) {
        levels->capacity *= 2;
        levels->levels = repalloc(levels->levels, levels->capacity * sizeof(Level));
    }
    label.bytes = pnstrdup(label.bytes, label.length);
    levels->levels[levels->count] =
        (Level){.label = label,
                .hash = hash_bytes_extended((const unsigned char *)label.bytes, label.length, 0)};
    codes_insert(levels->codes, label, &found)->code = levels->count;
    return levels->count++;
}

static int compare_levels(const void *first, const void *second)
{
    const Level *a = first;
    const Level *b = second;

    return a->weighs != b->weighs ? b->weighs - a->weighs : strcmp(a->label.bytes, b->label.bytes);
}

int levels_weighing(const Levels *levels)
{
    int count = 0;

    for (int i = 0; i < levels->count; i++)
        count += levels->levels[i].weighs;
    return count;
}

int levels_sort(Levels *levels, int *new_codes)
{
    int weighing = 0;

    if (levels->count > 1)
        qsort(levels->levels, levels->count, sizeof(Level), compare_levels);
    for (int code = 0; code < levels->count; code++) {
        LabelEntry *entry = codes_lookup(levels->codes, levels->levels[code].label);

        new_codes[entry->code] = code;
        entry->code = code;
        weighing += levels->levels[code].weighs;
    }
    return weighing;
}
