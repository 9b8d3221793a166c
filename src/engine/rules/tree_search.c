/*
 * Simulated annealing over trees.  A trial changes the shape of one subtree, refits its splits, and
 * prunes the whole tree back to its allowed size, so leaves move to where they do most good.
 *
 * The constants were tuned on k-means labels of public customer tables of 150 to 9,000
 * rows.
 */
#include "engine/rules/tree_search.h"

/* A trial that adds this share to the errors may be kept at the start, and none at the end. */
#define FIRST_TOLERANCE 0.05

/* A trial that comes within this share of being kept has all its splits refitted first. */
#define NEAR_MISS 0.02

/* The chance that a change which first falls on a leaf goes to the root instead. */
#define ROOT_CHANCE 0.3

/* The chances of the three changes.  The rest is that of removing a split. */
#define REGROW_CHANCE 0.35
#define INSERT_CHANCE 0.45
#define ROTATION_SHARE 0.6 /* of insertions */

/* The chance that a feature is barred from the first split of a change, and from the others. */
#define BARRED_AT_FIRST 0.65
#define BARRED_LATER 0.2

/* Within a growing tree an anchor weighs this share of all the rows, so that they count too. */
#define ANCHOR_SHARE 0.01

typedef struct TreeSearch {
    TreeWork *work;
    Random *random;
    int leaves;
    double label_factors[MOST_TREE_LABELS];
    bool *is_barred;
} TreeSearch;

double tree_search_greedy(TreeWork *work, BinnedTree *tree, int leaves)
{
    tree_clear(tree);
    tree_route(work, tree);
    tree_tally(work, tree, 0);
    tree_grow(work, tree, 0, leaves - 1, &(Growth){.heaviest = INFINITY});
    return tree_errors(tree, 0);
}

/* Other weights for the labels, and fewer features, give other splits. */
static Growth random_growth(TreeSearch *search, double barred_share)
{
    const BinnedRows *rows = search->work->rows;
    const int spared = (int)random_below(search->random, rows->feature_count);
    const bool varies_labels = random_below(search->random, 2) == 0;

    for (int label = 0; label < rows->k; label++)
        search->label_factors[label] = (double)(1 << random_below(search->random, 4));
    for (int j = 0; j < rows->feature_count; j++)
        search->is_barred[j] = j != spared && random_unit(search->random) < barred_share;
    tree_work_count(search->work, 8 * (int64_t)(rows->k + rows->feature_count));
    return (Growth){varies_labels ? search->label_factors : NULL, search->is_barred, true,
                    ANCHOR_SHARE * ALL_ROWS_WEIGHT};
}

static void grow(TreeSearch *search, BinnedTree *tree, int node, int leaves, double barred_share)
{
    const Growth growth = random_growth(search, barred_share);

    tree_grow(search->work, tree, node, leaves, &growth);
}

/* Grow the subtree anew, and larger, from a first split that is partly chance. */
static void regrow(TreeSearch *search, BinnedTree *tree, int node)
{
    const int leaves = tree_leaves(tree, node);

    tree->nodes[node].split.feature = NO_SPLIT;
    tree_tally(search->work, tree, node);
    grow(search, tree, node, 1, BARRED_AT_FIRST);
    grow(search, tree, node, leaves + (int)random_below(search->random, leaves / 2 + 2),
         BARRED_LATER);
}

/* Put a split above two copies of the subtree.  One of its own splits makes this a rotation. */
static void insert_split(TreeSearch *search, BinnedTree *tree, int node)
{
    TreeWork *work = search->work;
    const int splits = tree_leaves(tree, node) - 1;
    Split split = {.feature = NO_SPLIT};

    /* A copied tree is in preorder, so the nodes of a subtree follow its root. */
    if (splits > 1 && random_unit(search->random) < ROTATION_SHARE) {
        while (split.feature == NO_SPLIT)
            split = tree->nodes[node + 1 + random_below(search->random, 2 * (int64_t)splits)].split;
    } else {
        const Growth growth = random_growth(search, BARRED_AT_FIRST);

        tree_tally(work, tree, node);
        if (best_split(work, tree, node, &growth, &split) == 0)
            return;
    }

    const int first = tree_append(work, tree, tree, node);
    const int second = tree_append(work, tree, tree, node);

    tree_set_split(work, tree, node, &split);
    tree->nodes[node].children[0] = first;
    tree->nodes[node].children[1] = second;
    tree_tally(work, tree, node);
}

/* Let one child's subtree take all the rows, and grow as many leaves as that frees. */
static void remove_split(TreeSearch *search, BinnedTree *tree, int node)
{
    const int leaves = tree_leaves(tree, node);
    const int first = tree_leaves(tree, tree->nodes[node].children[0]);

    tree_raise(search->work, tree, node, random_below(search->random, leaves) >= first);
    tree_tally(search->work, tree, node);
    grow(search, tree, node, leaves - tree_leaves(tree, node) + 1, BARRED_LATER);
}

static void change(TreeSearch *search, BinnedTree *tree)
{
    TreeWork *work = search->work;
    int node = (int)random_below(search->random, tree->count);

    /* Half the nodes are leaves, which gain least from a change. */
    if (tree->nodes[node].split.feature == NO_SPLIT)
        node = random_unit(search->random) < ROOT_CHANCE
                   ? 0
                   : (int)random_below(search->random, tree->count);

    const double choice = random_unit(search->random);

    tree_route(work, tree);
    if (tree->nodes[node].split.feature == NO_SPLIT || choice < REGROW_CHANCE)
        regrow(search, tree, node);
    else if (choice < REGROW_CHANCE + INSERT_CHANCE)
        insert_split(search, tree, node);
    else
        remove_split(search, tree, node);
    tree_refit(work, tree, node);
    tree_prune(work, tree, search->leaves);
}

static void settle(TreeWork *work, BinnedTree *tree, int leaves)
{
    tree_route(work, tree);
    tree_refit(work, tree, 0);
    tree_prune(work, tree, leaves);
}

/* Of two trees with equal errors, the smaller is the better.  No row weighs less than 1. */
static double cost_of(const BinnedTree *tree)
{
    return tree_errors(tree, 0) + tree_leaves(tree, 0) / 1024.0;
}

void tree_search(TreeWork *work, BinnedTree *tree, int leaves, int64_t steps, Random *random)
{
    TreeSearch search = {work, random, leaves,
                         .is_barred =
                             host_alloc(work->host, work->rows->feature_count, sizeof(bool))};
    BinnedTree current = tree_create(work);
    BinnedTree trial = tree_create(work);
    const int64_t end = work->steps + steps;

    settle(work, tree, leaves);
    tree_copy(work, &current, tree);
    while (work->steps < end &&
           (tree_errors(tree, 0) > 0 || tree_leaves(tree, 0) > work->rows->k)) {
        const double cost = cost_of(&current);
        const double tolerance = FIRST_TOLERANCE * (double)(end - work->steps) / (double)steps;
        const double limit = cost * (1 + tolerance * random_unit(random));

        tree_copy(work, &trial, &current);
        change(&search, &trial);
        if (cost_of(&trial) != cost && cost_of(&trial) < limit + NEAR_MISS * cost)
            settle(work, &trial, leaves);
        if (cost_of(&trial) > limit)
            continue;
        tree_copy(work, &current, &trial);
        if (cost_of(&trial) < cost_of(tree))
            tree_copy(work, tree, &trial);
    }
    for (double cost = INFINITY; cost_of(tree) < cost;) {
        cost = cost_of(tree);
        settle(work, tree, leaves);
    }
    tree_free(work, &current);
    tree_free(work, &trial);
    host_free(work->host, search.is_barred);
}
