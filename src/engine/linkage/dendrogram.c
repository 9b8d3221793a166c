/*
 * Sizes, leaf order and cuts of a dendrogram, each in O(n).  A child's number is below its
 * parent's, so a loop up the node numbers visits children first, and a loop down them parents
 * first.
 */
#include "engine/linkage/dendrogram.h"

static int32_t *per_node(Host *host, Dendrogram tree)
{
    return host_alloc_zero(host, dendrogram_root(tree) + 1, sizeof(int32_t));
}

/* Given a 1 at some nodes, none below another, count the 1s at or below each node. */
static void count_marks(Host *host, Dendrogram tree, int32_t *marks)
{
    for (int32_t node = tree.leaves; node <= dendrogram_root(tree); node++) {
        const Merge *merge = dendrogram_merge(tree, node);

        marks[node] += marks[merge->left] + marks[merge->right];
        host_check_at(host, node, 1);
    }
}

int32_t *dendrogram_sizes(Host *host, Dendrogram tree)
{
    int32_t *sizes = per_node(host, tree);

    for (int32_t leaf = 0; leaf < tree.leaves; leaf++)
        sizes[leaf] = 1;
    count_marks(host, tree, sizes);
    return sizes;
}

/* Turn the result of count_marks into the count of 1s that are drawn before each node. */
static void count_marks_before(Host *host, Dendrogram tree, int32_t *counts)
{
    counts[dendrogram_root(tree)] = 0;
    for (int32_t node = dendrogram_root(tree); node >= tree.leaves; node--) {
        const Merge *merge = dendrogram_merge(tree, node);

        counts[merge->right] = counts[node] + counts[merge->left];
        counts[merge->left] = counts[node];
        host_check_at(host, node, 1);
    }
}

int32_t *dendrogram_order(Host *host, Dendrogram tree)
{
    int32_t *order = dendrogram_sizes(host, tree);

    count_marks_before(host, tree, order);
    return order;
}

/* Number the subtrees that remain when some merges are undone.  So must each one's parent be. */
static int32_t *number_subtrees(Host *host, Dendrogram tree, const bool *is_undone)
{
    const int32_t root = dendrogram_root(tree);
    int32_t *clusters = per_node(host, tree);

    for (int32_t node = tree.leaves; node <= root; node++) {
        const Merge *merge = dendrogram_merge(tree, node);

        if (is_undone[node]) {
            clusters[merge->left] = !is_undone[merge->left];
            clusters[merge->right] = !is_undone[merge->right];
        }
    }
    count_marks(host, tree, clusters);
    count_marks_before(host, tree, clusters);
    for (int32_t node = root; node >= 0; node--)
        clusters[node] = is_undone[node] ? 0 : clusters[node] + 1;
    for (int32_t node = root; node >= tree.leaves; node--) {
        const Merge *merge = dendrogram_merge(tree, node);

        if (!is_undone[node])
            clusters[merge->left] = clusters[merge->right] = clusters[node];
        host_check_at(host, node, 1);
    }
    return clusters;
}

/* Undo the merges from a node on that are above a height, and every merge over those. */
static int32_t *cut(Host *host, Dendrogram tree, int64_t first_node, double height)
{
    bool *is_undone = host_alloc_zero(host, dendrogram_root(tree) + 1, sizeof(bool));

    for (int32_t node = (int32_t)larger(first_node, tree.leaves); node <= dendrogram_root(tree);
         node++) {
        const Merge *merge = dendrogram_merge(tree, node);

        is_undone[node] =
            merge->height > height || is_undone[merge->left] || is_undone[merge->right];
        host_check_at(host, node, 1);
    }

    int32_t *clusters = number_subtrees(host, tree, is_undone);

    host_free(host, is_undone);
    return clusters;
}

int32_t *dendrogram_cut_into(Host *host, Dendrogram tree, int64_t k)
{
    return cut(host, tree, dendrogram_root(tree) + 2 - k, 0);
}

int32_t *dendrogram_cut_at(Host *host, Dendrogram tree, double height)
{
    return cut(host, tree, 0, height);
}

/* Fewer than max_leaves, if that many would part equal rows. */
static int32_t top_leaves(Dendrogram tree, int64_t max_leaves)
{
    if (tree.leaves <= max_leaves)
        return tree.leaves;
    while (max_leaves > 1 && tree.merges[tree.leaves - max_leaves].height == 0)
        max_leaves--;
    return (int32_t)max_leaves;
}

TreeTop dendrogram_top(Host *host, Dendrogram tree, int64_t max_leaves)
{
    const int32_t leaves = top_leaves(tree, max_leaves);
    const int32_t first_node = dendrogram_root(tree) + 2 - leaves;
    int32_t *subtrees = cut(host, tree, first_node, -1);
    int32_t *sizes = dendrogram_sizes(host, tree);
    Merge *merges = host_alloc(host, leaves - 1, sizeof(Merge));
    TreeTop top = {.tree = {leaves, merges}};

    top.nodes = per_node(host, top.tree);
    top.sizes = per_node(host, top.tree);
    top.nodes[dendrogram_root(top.tree)] = dendrogram_root(tree);
    for (int32_t i = 0; i < leaves - 1; i++) {
        const Merge *merge = dendrogram_merge(tree, first_node + i);
        int32_t sides[] = {merge->left, merge->right};

        for (int side = 0; side < 2; side++) {
            int32_t node = sides[side];

            sides[side] = node < first_node ? subtrees[node] - 1 : leaves + node - first_node;
            top.nodes[sides[side]] = node;
        }
        merges[i] = (Merge){sides[0], sides[1], merge->height};
        host_check_at(host, i, 1);
    }
    for (int32_t node = 0; node <= dendrogram_root(top.tree); node++)
        top.sizes[node] = sizes[top.nodes[node]];
    host_free_all(host, subtrees, sizes);
    return top;
}
