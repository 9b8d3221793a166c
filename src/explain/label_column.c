/* A label map, with each label's text, and a cache for the types that are passed by value. */
#include "explain/label_column.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "engine/data/hash.h"
#include "input/label_map.h"

#define CACHE_BITS 10

typedef struct CachedLabel {
    Datum value;
    int number_plus_1;
} CachedLabel;

struct LabelColumn {
    Host *host;
    MemoryContext context;
    const char *name;
    int most_labels;
    LabelMap *map;
    List *texts;
    int16 type_length;
    bool by_value;
    Oid cast; /* to text; InvalidOid where the output function does it */
    Oid output;
    CachedLabel cache[1 << CACHE_BITS];
};

LabelColumn *label_column_create(Host *host, const Source *source, int attribute, int most_labels)
{
    const Oid type = source->input.types[attribute];
    LabelColumn *column = palloc0(sizeof(LabelColumn));
    bool is_varlena;

    column->host = host;
    column->context = CurrentMemoryContext;
    column->name = source->input.names[attribute];
    column->most_labels = most_labels;
    column->map = label_map_create(host, type, source->collations[attribute]);
    get_typlenbyval(type, &column->type_length, &column->by_value);
    getTypeOutputInfo(type, &column->output, &is_varlena);
    if (find_coercion_pathway(TEXTOID, type, COERCION_EXPLICIT, &column->cast) !=
            COERCION_PATH_FUNC ||
        get_func_nargs(column->cast) != 1)
        column->cast = InvalidOid;
    return column;
}

static const char *text_of(const LabelColumn *column, Datum value)
{
    return OidIsValid(column->cast) ? TextDatumGetCString(OidFunctionCall1(column->cast, value))
                                    : OidOutputFunctionCall(column->output, value);
}

/* Equal values can be spelt in several ways, as 1.0 and 1.00 are.  The first in byte order wins. */
static void spell(LabelColumn *column, int number, Datum value)
{
    const char *text = text_of(column, value);
    const bool is_new = number == list_length(column->texts);

    if (!is_new && strcmp(text, list_nth(column->texts, number)) >= 0)
        return;

    MemoryContext previous = MemoryContextSwitchTo(column->context);
    char *copy = memcpy(host_alloc(column->host, strlen(text) + 1, 1), text, strlen(text) + 1);

    if (is_new)
        column->texts = lappend(column->texts, NULL);
    host_free(column->host, list_nth(column->texts, number));
    lfirst(list_nth_cell(column->texts, number)) = copy;
    MemoryContextSwitchTo(previous);
}

static pg_noinline int look_up(LabelColumn *column, Datum value)
{
    const LabelCount *label = label_map_add(column->map, value);

    if (label->number >= column->most_labels)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("label column \"%s\" has more than %d different values", column->name,
                       column->most_labels),
                errhint("Name a column that puts the rows in a few groups."));
    if (label->rows == 1 ||
        !datum_image_eq(value, label->value, column->by_value, column->type_length))
        spell(column, label->number, value);
    return label->number;
}

int label_column_add(LabelColumn *column, Datum value)
{
    if (!column->by_value)
        return look_up(column, value);

    CachedLabel *cached = &column->cache[(uint64)value * HASH_STEP >> (64 - CACHE_BITS)];

    if (cached->number_plus_1 == 0 || cached->value != value)
        *cached = (CachedLabel){value, look_up(column, value) + 1};
    return cached->number_plus_1 - 1;
}

SortedLabels label_column_sort(const LabelColumn *column)
{
    const int count = column->map->count;
    const SortedLabels labels = {count, palloc(count * sizeof(char *)),
                                 label_map_ranks(column->map)};

    for (int number = 0; number < count; number++)
        labels.texts[labels.ranks[number]] = list_nth(column->texts, number);
    return labels;
}
