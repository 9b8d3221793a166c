/* Cuts, leaf order and tops of random trees, against recursive versions. */
#include "linkage_support.h"

#define MAX_TEST_LEAVES 40

typedef struct Walk {
    Dendrogram tree;
    int64_t k; /* or 0 to cut at the height */
    double height;
    int32_t clusters[MAX_TEST_LEAVES];
    int32_t order[MAX_TEST_LEAVES];
    int32_t cluster_count;
    int32_t drawn;
} Walk;

/* Its first merges may have height 0.  The rest are small whole numbers, which tie and invert. */
static Dendrogram random_tree(Host *host, Random *random)
{
    int32_t leaves = 1 + (int32_t)random_below(random, MAX_TEST_LEAVES);
    int32_t flat = (int32_t)random_below(random, leaves);
    Merge *merges = host_alloc(host, leaves, sizeof(Merge));
    int32_t tops[MAX_TEST_LEAVES];

    for (int32_t i = 0; i < leaves; i++)
        tops[i] = i;
    for (int32_t i = 0, count = leaves; count > 1; i++, count--) {
        int32_t *left = &tops[random_below(random, count)];

        merges[i].left = *left;
        *left = tops[count - 1];

        int32_t *right = &tops[random_below(random, count - 1)];

        merges[i].right = *right;
        merges[i].height = i < flat ? 0 : 1 + floor(i / 4.0) + (double)random_below(random, 3);
        *right = leaves + i;
    }
    return (Dendrogram){leaves, merges};
}

/* NOLINTBEGIN(misc-no-recursion): these trees are shallow, and recursion is the plain way */
static double highest_in(Dendrogram tree, int32_t node)
{
    if (node < tree.leaves)
        return 0;

    const Merge *merge = dendrogram_merge(tree, node);

    return fmax(merge->height, fmax(highest_in(tree, merge->left), highest_in(tree, merge->right)));
}

static void walk_down(Walk *walk, int32_t node, bool is_in_cluster)
{
    const Dendrogram tree = walk->tree;
    bool is_whole = walk->k > 0
                        ? node < 2 * (int64_t)tree.leaves - walk->k || highest_in(tree, node) == 0
                        : highest_in(tree, node) <= walk->height;

    walk->cluster_count += is_whole && !is_in_cluster;
    if (node < tree.leaves) {
        walk->clusters[node] = walk->cluster_count;
        walk->order[node] = walk->drawn++;
        return;
    }
    walk_down(walk, dendrogram_merge(tree, node)->left, is_whole);
    walk_down(walk, dendrogram_merge(tree, node)->right, is_whole);
}
/* NOLINTEND(misc-no-recursion) */

static void check_cut(Host *host, Dendrogram tree, int64_t k, double height)
{
    Walk walk = {.tree = tree, .k = k, .height = height};
    int32_t *clusters =
        k > 0 ? dendrogram_cut_into(host, tree, k) : dendrogram_cut_at(host, tree, height);
    int32_t *order = dendrogram_order(host, tree);

    walk_down(&walk, dendrogram_root(tree), false);
    for (int32_t leaf = 0; leaf < tree.leaves; leaf++)
        CHECK(clusters[leaf] == walk.clusters[leaf] && order[leaf] == walk.order[leaf],
              "leaf %d of %d, k %d, height %g", leaf, tree.leaves, (int)k, height);
}

static void check_top(Host *host, Dendrogram tree, int32_t max_leaves)
{
    TreeTop top = dendrogram_top(host, tree, max_leaves);
    int32_t *order = dendrogram_order(host, tree);
    Walk walk = {.tree = tree, .k = max_leaves};
    int32_t drawn = 0;

    walk_down(&walk, dendrogram_root(tree), false);
    CHECK(top.tree.leaves == (tree.leaves <= max_leaves ? tree.leaves : walk.cluster_count),
          "%d leaves", top.tree.leaves);
    for (int32_t leaf = 0; leaf < top.tree.leaves; leaf++) {
        CHECK(order[top.nodes[leaf]] == drawn, "leaf %d is out of order", leaf);
        drawn += top.sizes[leaf];
    }
    CHECK(drawn == tree.leaves, "the top stands for %d of %d leaves", drawn, tree.leaves);
    for (int32_t node = top.tree.leaves; node <= dendrogram_root(top.tree); node++) {
        const Merge *own = dendrogram_merge(top.tree, node);
        const Merge *whole = dendrogram_merge(tree, top.nodes[node]);

        CHECK(top.nodes[own->left] == whole->left && top.nodes[own->right] == whole->right &&
                  own->height == whole->height,
              "node %d", node);
    }
}

static void random_trees_agree(void)
{
    TestHost test;

    test_host_init(&test, 1);
    for (uint64_t seed = 0; seed < 500; seed++) {
        Random random = {seed};
        Dendrogram tree = random_tree(&test.host, &random);

        for (int32_t k = 1; k <= tree.leaves + 2; k++) {
            check_cut(&test.host, tree, k, 0);
            check_cut(&test.host, tree, 0, (k - 1) / 2.0);
            check_top(&test.host, tree, k);
        }
        check_cut(&test.host, tree, INT32_MAX, 0);
        test_host_clear(&test);
    }
}

int main(void)
{
    RUN(random_trees_agree);
}
