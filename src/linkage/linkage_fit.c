/* The functions that link rows by their features. */
#include "call/group.h"

#include "linkage/tree_fit.h"
#include "pg/backend.h"

PG_FUNCTION_INFO_V1(cluster_linkage);
PG_FUNCTION_INFO_V1(cluster_linkage_transition);
PG_FUNCTION_INFO_V1(cluster_linkage_final);
PG_FUNCTION_INFO_V1(cluster_linkage_fit);

#define MEMORY_HINT                                                                                \
    "Or link fewer rows, or micro-clusters of them with an option such as {\"leaves\": 1000}. "    \
    "The methods \"ward\" and \"single\" need no matrix of distances."

static void *fit_labels(RowGroup *group, Prepared *prepared)
{
    return linkage_labels(&group->dataset, prepared, group->k);
}

static Datum fit_tree(RowGroup *group, Prepared *prepared)
{
    Tree tree = tree_of_dataset(&group->dataset, prepared, group->ids->texts);

    return PointerGetDatum(tree_store(&tree));
}

Datum cluster_linkage(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .k = 1,
                                        .options = 2,
                                        .option_table = &linkage_option_table,
                                        .memory_hint = MEMORY_HINT};
    const int32 *label = group_window_item(fcinfo, &signature, fit_labels, sizeof *label);

    if (label == NULL || *label == 0)
        PG_RETURN_NULL();
    PG_RETURN_INT32(*label);
}

Datum cluster_linkage_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.id = 1,
                                        .features = 2,
                                        .options = 3,
                                        .option_table = &linkage_option_table,
                                        .memory_hint = MEMORY_HINT};

    return group_transition(fcinfo, &signature);
}

Datum cluster_linkage_final(PG_FUNCTION_ARGS)
{
    return group_final(fcinfo, fit_tree);
}

Datum cluster_linkage_fit(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .id = 1,
                                        .columns = 2,
                                        .options = 3,
                                        .option_table = &linkage_option_table,
                                        .memory_hint = MEMORY_HINT};
    MemoryContext caller = begin_work();
    RowGroup *group = group_from_source(fcinfo, &signature);
    Prepared *prepared = group_prepare(group);

    fcinfo->isnull = prepared == NULL;
    return end_work(caller, prepared != NULL ? DatumGetPointer(fit_tree(group, prepared)) : NULL);
}
