/*
 * From a dataset to labels or a tree.  The engine links groups of rows; a tree has a leaf for each
 * row.
 */
#include "linkage/tree_fit.h"

#include "miscadmin.h"

#include "engine/linkage/stages.h"
#include "features/notices.h"
#include "features/place.h"

/* The tree can be cut into at most so many clusters. */
static Hierarchy link_dataset(const Dataset *dataset, const Prepared *prepared, int most_clusters)
{
    const LinkageOptions *options = linkage_options(dataset->options);
    const Method method = options->method;
    const Points *points = &prepared->points;

    if (points->count > MAX_LEAVES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("linkage takes at most %d rows", MAX_LEAVES));

    Hierarchy hierarchy =
        options->leaves > 0
            ? link_micro_clusters(dataset->host, &dataset->rows, points, method, options->leaves,
                                  options->common.seed)
            : link_points_for_cut(dataset->host, &dataset->rows, points, method, most_clusters);

    host_join_threads(dataset->host);
    return hierarchy;
}

const int32 *cut_into(Host *host, Dendrogram tree, int k)
{
    const int32 *clusters = dendrogram_cut_into(host, tree, k);
    int32 count = 0;

    for (int32 leaf = 0; leaf < tree.leaves && count < k; leaf++)
        count = Max(count, clusters[leaf]);
    notice_fewer_clusters(host, count, k);
    return clusters;
}

int32 *linkage_labels(const Dataset *dataset, const Prepared *prepared, int k)
{
    Hierarchy hierarchy = link_dataset(dataset, prepared, k);
    const int32 *clusters = cut_into(dataset->host, hierarchy.tree, k);
    int32 *labels = hierarchy.groups;

    for (int64 i = 0; i < dataset->rows.count; i++) {
        CHECK_FOR_INTERRUPTS();
        labels[i] = labels[i] != NO_GROUP ? clusters[labels[i]] : 0;
    }
    return labels;
}

Tree tree_of_dataset(const Dataset *dataset, const Prepared *prepared, const char *const *ids)
{
    Host *host = dataset->host;
    const FeatureSpace *features = &prepared->features;
    const int metric = is_lone_place(features) ? HAVERSINE : (int)features->space.metric;
    Tree tree = {.method = linkage_options(dataset->options)->method, .metric = metric};
    const int32 *order = order_ids(host, ids, dataset->rows.count);
    const Hierarchy hierarchy = link_dataset(dataset, prepared, INT32_MAX);
    const int32 count = (int32)dataset->rows.count;
    int32 *groups = host_alloc(host, count, sizeof(int32));

    tree.ids = host_alloc(host, count, sizeof(char *));
    for (int32 i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (hierarchy.groups[order[i]] != NO_GROUP) {
            groups[tree.id_count] = hierarchy.groups[order[i]];
            tree.ids[tree.id_count++] = ids[order[i]];
        }
    }

    Merge *merges = host_alloc(host, tree.id_count - 1, sizeof(Merge));

    hierarchy_unfold(host, hierarchy.tree, groups, tree.id_count, merges);

    /* Ward's height is no distance between two points, so it has no great circle. */
    for (int32 i = 0; metric == HAVERSINE && tree.method != METHOD_WARD && i < tree.id_count - 1;
         i++) {
        CHECK_FOR_INTERRUPTS();
        merges[i].height = distance_for_user(features, merges[i].height);
    }
    tree.dendrogram = (Dendrogram){tree.id_count, merges};
    for (int32 i = 0; tree.id_count < count; i++) {
        if (hierarchy.groups[order[i]] == NO_GROUP)
            tree.ids[tree.id_count++] = ids[order[i]];
    }
    return tree;
}
