/*
 * The labels lie in a search tree, since more types can be sorted than hashed.  Comparing their
 * text instead would make two labels of 1.0 and 1.
 */
#include "input/label_map.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

static int compare_labels(const RBTNode *a, const RBTNode *b, void *argument)
{
    LabelMap *label_map = argument;

    return label_map->order.comparator(((const LabelCount *)a)->value,
                                       ((const LabelCount *)b)->value, &label_map->order);
}

/* An untyped literal is the same in every row. */
static int compare_literals(Datum a, Datum b, SortSupport order)
{
    return 0;
}

static void count_again(RBTNode *existing, const RBTNode *added, void *argument)
{
    ((LabelCount *)existing)->rows++;
}

static void *allocate(const LabelMap *label_map, size_t bytes)
{
    host_require_memory(label_map->host, (double)bytes);

    /* host_alloc's alignment would treble so small a block. */
    void *memory = MemoryContextAlloc(label_map->order.ssup_cxt, bytes);

    label_map->host->memory_used += GetMemoryChunkSpace(memory);
    return memory;
}

static RBTNode *allocate_label(void *label_map)
{
    return allocate(label_map, sizeof(LabelCount));
}

static Oid ordering_of(Oid type)
{
    Oid less = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;

    if (!OidIsValid(less))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("labels of type %s cannot be compared", format_type_be(type)),
                errhint("Cast the label to text."));
    return less;
}

LabelMap *label_map_create(Host *host, Oid type, Oid collation)
{
    LabelMap *label_map = palloc(sizeof(LabelMap));

    /* Only equality matters, and "C" finds that quickest. */
    if (!OidIsValid(collation) || get_collation_isdeterministic(collation))
        collation = C_COLLATION_OID;
    *label_map =
        (LabelMap){.host = host,
                   .tree = rbt_create(sizeof(LabelCount), compare_labels, count_again,
                                      allocate_label, NULL, label_map),
                   .order = {.ssup_cxt = CurrentMemoryContext, .ssup_collation = collation}};
    get_typlenbyval(type, &label_map->type_length, &label_map->by_value);
    if (type == UNKNOWNOID)
        label_map->order.comparator = compare_literals;
    else
        PrepareSortSupportFromOrderingOp(ordering_of(type), &label_map->order);
    return label_map;
}

const LabelCount *label_map_add(LabelMap *label_map, Datum value)
{
    if (label_map->type_length == -1)
        value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));

    const LabelCount added = {.value = value, .number = label_map->count, .rows = 1};
    bool is_new;
    LabelCount *label = (LabelCount *)rbt_insert(label_map->tree, &added.node, &is_new);

    label_map->count += is_new;
    if (is_new && !label_map->by_value) {
        size_t bytes = datumGetSize(value, false, label_map->type_length);

        label->value =
            PointerGetDatum(memcpy(allocate(label_map, bytes), DatumGetPointer(value), bytes));
    }
    return label;
}

int *label_map_ranks(const LabelMap *label_map)
{
    int *ranks = palloc(label_map->count * sizeof(int));
    RBTreeIterator labels;

    rbt_begin_iterate(label_map->tree, LeftRightWalk, &labels);
    for (int rank = 0; rank < label_map->count; rank++)
        ranks[((const LabelCount *)rbt_iterate(&labels))->number] = rank;
    return ranks;
}
