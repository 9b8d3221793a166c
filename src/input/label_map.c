/* A search tree, since more types can be sorted than hashed.  Their text would part 1.0 from 1. */
#include "input/label_map.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

static int compare_labels(const RBTNode *a, const RBTNode *b, void *argument)
{
    Roster *roster = argument;

    return roster->order.comparator(((const Headcount *)a)->value, ((const Headcount *)b)->value,
                                    &roster->order);
}

/* An untyped literal is the same in every row. */
static int compare_literals(Datum a, Datum b, SortSupport order)
{
    return 0;
}

static void count_again(RBTNode *existing, const RBTNode *added, void *argument)
{
    ((Headcount *)existing)->rows++;
}

static void *allocate(const Roster *roster, size_t bytes)
{
    MemoryContext previous = MemoryContextSwitchTo(roster->order.ssup_cxt);
    void *memory = host_alloc(roster->host, bytes, 1);

    MemoryContextSwitchTo(previous);
    return memory;
}

static RBTNode *allocate_label(void *roster)
{
    return allocate(roster, sizeof(Headcount));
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

Roster *roster_create(Host *host, Oid type, Oid collation)
{
    Roster *roster = palloc(sizeof(Roster));

    /* Only equality matters, and "C" finds that quickest. */
    if (!OidIsValid(collation) || get_collation_isdeterministic(collation))
        collation = C_COLLATION_OID;
    *roster = (Roster){.host = host,
                       .tree = rbt_create(sizeof(Headcount), compare_labels, count_again,
                                          allocate_label, NULL, roster),
                       .order = {.ssup_cxt = CurrentMemoryContext, .ssup_collation = collation}};
    get_typlenbyval(type, &roster->type_length, &roster->by_value);
    if (type == UNKNOWNOID)
        roster->order.comparator = compare_literals;
    else
        PrepareSortSupportFromOrderingOp(ordering_of(type), &roster->order);
    return roster;
}

const Headcount *roster_add(Roster *roster, Datum value)
{
    if (roster->type_length == -1)
        value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));

    const Headcount added = {.value = value, .number = roster->count, .rows = 1};
    bool is_new;
    Headcount *label = (Headcount *)rbt_insert(roster->tree, &added.node, &is_new);

    roster->count += is_new;
    if (is_new && !roster->by_value) {
        size_t bytes = datumGetSize(value, false, roster->type_length);

        label->value =
            PointerGetDatum(memcpy(allocate(roster, bytes), DatumGetPointer(value), bytes));
    }
    return label;
}
