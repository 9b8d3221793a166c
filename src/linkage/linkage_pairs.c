/* linkage_pairs_agg: linkage from the user's own distances. */
#include "call/group.h"

#include "utils/lsyscache.h"

#include "linkage/tree_pairs.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_linkage_pairs_transition);
PG_FUNCTION_INFO_V1(cluster_linkage_pairs_final);

enum { ID_A = 1, ID_B, DISTANCE, OPTIONS };

typedef struct PairGroup {
    FmgrInfo outputs[2];
    Pairs pairs;
} PairGroup;

static const char *id_text(FunctionCallInfo fcinfo, PairGroup *own, int argument)
{
    if (PG_ARGISNULL(argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("an id is NULL"),
                errhint("Leave out the pairs that lack an id."));
    return id_to_text(&own->outputs[argument - ID_A], PG_GETARG_DATUM(argument));
}

static void add_pair(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (group->state == NULL) {
        PairGroup *own = group->state = MemoryContextAllocZero(group->context, sizeof(PairGroup));

        for (int argument = ID_A; argument <= ID_B; argument++) {
            Oid function;
            bool is_varlena;

            getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, argument), &function,
                              &is_varlena);
            fmgr_info_cxt(function, &own->outputs[argument - ID_A], group->context);
        }
    }

    PairGroup *own = group->state;
    const char *id_a = id_text(fcinfo, own, ID_A);
    const char *id_b = id_text(fcinfo, own, ID_B);
    MemoryContext previous = MemoryContextSwitchTo(group->context);

    pairs_add(group->host, &own->pairs, id_a, id_b,
              PG_ARGISNULL(DISTANCE) ? NAN : PG_GETARG_FLOAT8(DISTANCE));
    MemoryContextSwitchTo(previous);
}

Datum cluster_linkage_pairs_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = DISTANCE,
                                        .options = OPTIONS,
                                        .add_row = add_pair,
                                        .option_table = &pairs_option_table,
                                        .memory_hint =
                                            "Or link fewer ids: every two of them take 16 bytes."};

    return group_transition(fcinfo, &signature);
}

Datum cluster_linkage_pairs_final(PG_FUNCTION_ARGS)
{
    const RowGroup *group = (RowGroup *)PG_GETARG_POINTER(0);
    const PairGroup *own = group->state;
    const size_t bytes_before = group->host->memory_used;
    Tree tree = tree_of_pairs(group->host, &own->pairs, group->options);

    group->host->memory_used = bytes_before;
    PG_RETURN_POINTER(tree_store(&tree));
}
