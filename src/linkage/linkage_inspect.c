/* The functions that read a tree. */
#include "call/group.h"

#include "linkage/tree_fit.h"
#include "linkage/tree_text.h"
#include "pg/backend.h"
#include "pg/results.h"

PG_FUNCTION_INFO_V1(cluster_linkage_merges);
PG_FUNCTION_INFO_V1(cluster_linkage_leaves);
PG_FUNCTION_INFO_V1(cluster_linkage_cut);
PG_FUNCTION_INFO_V1(cluster_linkage_print);

#define MEMORY_HINT "Reading a tree takes some 20 bytes for each of its rows."

static const char *id_of_node(const Tree *tree, int32 node)
{
    return node < tree->dendrogram.leaves ? tree->ids[node] : NULL;
}

Datum cluster_linkage_merges(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const Tree tree = PG_GETARG_TREE(0);
    const int32 leaves = tree.dendrogram.leaves;
    const int32 *sizes = dendrogram_sizes(backend_host(MEMORY_HINT), tree.dendrogram);

    for (int32 i = 0; i < leaves - 1; i++) {
        const Merge *merge = &tree.dendrogram.merges[i];

        results_begin_row(results);
        results_add(results, Int32GetDatum(i + 1));
        results_add(results, Int32GetDatum(leaves + i + 1));
        results_add(results, Int32GetDatum(merge->left + 1));
        results_add(results, Int32GetDatum(merge->right + 1));
        results_add_text(results, id_of_node(&tree, merge->left));
        results_add_text(results, id_of_node(&tree, merge->right));
        results_add_double(results, merge->height);
        results_add(results, Int64GetDatum(sizes[leaves + i]));
        results_end_row(results);
    }
    return end_work(caller, NULL);
}

Datum cluster_linkage_leaves(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const Tree tree = PG_GETARG_TREE(0);
    const int32 *order = dendrogram_order(backend_host(MEMORY_HINT), tree.dendrogram);

    for (int32 leaf = 0; leaf < tree.dendrogram.leaves; leaf++) {
        results_begin_row(results);
        results_add(results, Int32GetDatum(leaf + 1));
        results_add_text(results, tree.ids[leaf]);
        results_add(results, Int32GetDatum(order[leaf] + 1));
        results_end_row(results);
    }
    return end_work(caller, NULL);
}

static const int32 *cut_as_asked(Dendrogram tree, NullableDatum k, NullableDatum height)
{
    Host *host = backend_host(MEMORY_HINT);

    if (k.isnull == height.isnull)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("linkage_cut needs either k or height, and not both"),
                errhint("Write linkage_cut(tree, 4) or linkage_cut(tree, height => 2.5)."));
    if (!k.isnull)
        return cut_into(host, tree, k_from_argument(k.value, false));
    if (!(DatumGetFloat8(height.value) >= 0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("height must be at least 0, not %g", DatumGetFloat8(height.value)));
    return dendrogram_cut_at(host, tree, DatumGetFloat8(height.value));
}

Datum cluster_linkage_cut(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);

    if (PG_ARGISNULL(0))
        return 0;

    MemoryContext caller = begin_work();
    const Tree tree = PG_GETARG_TREE(0);
    const int32 *clusters = cut_as_asked(tree.dendrogram, fcinfo->args[1], fcinfo->args[2]);

    for (int32 i = 0; i < tree.id_count; i++) {
        results_begin_row(results);
        results_add_text(results, tree.ids[i]);
        if (i < tree.dendrogram.leaves)
            results_add(results, Int32GetDatum(clusters[i]));
        else
            results_add_null(results);
        results_end_row(results);
    }
    return end_work(caller, NULL);
}

Datum cluster_linkage_print(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    Host *host = backend_host("Or lower max_leaves.");
    const Tree tree = PG_GETARG_TREE(0);
    const TreeTop top = tree_top(host, &tree, PG_GETARG_INT32(1));
    char **lines = tree_as_text(host, &tree, &top);

    for (int32 i = 0; i < top.tree.leaves; i++) {
        results_begin_row(results);
        results_add_text(results, lines[i]);
        results_end_row(results);
    }
    return end_work(caller, NULL);
}
