/*
 * A tree over binned rows, as the search changes it.  Each split keeps the set of all the rows that
 * it would send to its second child, so what reaches a node, and what a subtree would get right,
 * are a few operations on bits.
 */
#ifndef ENGINE_RULES_BINNED_TREE_H
#define ENGINE_RULES_BINNED_TREE_H

#include "engine/rules/bins.h"
#include "engine/runtime/random.h"

typedef struct Split {
    int feature; /* or NO_SPLIT */
    uint8_t sides[MOST_BINS];
} Split;

typedef struct BinnedNode {
    Split split;
    int children[2];
    int label;           /* the heaviest among the rows that reach it */
    double errors;       /* the weight of the other rows */
    int offered_feature; /* of a leaf, while the tree grows */
} BinnedNode;

/* The root is node 0.  Changes leave nodes that are out of reach, until the tree is copied. */
typedef struct BinnedTree {
    int count;
    BinnedNode *nodes;
    uint64_t *second_sides; /* a set of rows per node */
} BinnedTree;

/* The rows, and room to work on one tree at a time. */
typedef struct TreeWork {
    Host *host;
    const BinnedRows *rows;
    int most_leaves;
    int most_nodes;
    int64_t steps; /* done so far, each about one update of a histogram */

    /* Per node. */
    uint64_t *reached; /* the set of rows that reach it */
    uint64_t *correct; /* the set that its subtree labels correctly, were they to reach it */
    double *label_weights;
    double *gains;

    /* Per row of one node. */
    int32_t *members;
    uint8_t *member_labels;
    double *member_weights;

    double *histogram;
} TreeWork;

TreeWork tree_work_create(Host *host, const BinnedRows *rows, int most_leaves);
void tree_work_free(TreeWork *work);
void tree_work_count(TreeWork *work, int64_t steps);

/*
 * Room for two subtrees of the most leaves under one node, or as many new leaves, and a few more.
 */
static inline int tree_most_nodes(int most_leaves)
{
    return 6 * most_leaves + 16;
}

static inline uint64_t *row_set(const TreeWork *work, uint64_t *sets, int node)
{
    return sets + (size_t)node * work->rows->row_words;
}

/* Put the first rows of a set into work->members, and return their count. */
int list_members(TreeWork *work, const uint64_t *set, int most);

/* A tree of one leaf, which is yet to be tallied. */
BinnedTree tree_create(const TreeWork *work);
void tree_free(const TreeWork *work, BinnedTree *tree);
void tree_clear(BinnedTree *tree);
void tree_copy(TreeWork *work, BinnedTree *to, const BinnedTree *from);

/* Append a copy of a subtree, of the same tree or another.  Returns its root. */
int tree_append(TreeWork *work, BinnedTree *to, const BinnedTree *from, int node);

void tree_set_split(TreeWork *work, BinnedTree *tree, int node, const Split *split);

/* Put a child in its parent's place. */
void tree_raise(const TreeWork *work, BinnedTree *tree, int node, int side);

int tree_leaves(const BinnedTree *tree, int node);
double tree_errors(const BinnedTree *tree, int node);

/* Find the rows that reach each node. */
void tree_route(TreeWork *work, const BinnedTree *tree);

/*
 * From the rows that reach a node, work out the rows, the label and the errors of all below it.  A
 * split that has an empty side is removed.
 */
void tree_tally(TreeWork *work, BinnedTree *tree, int node);

/*
 * The same, but each split is first replaced by the one that suits its two subtrees best.  The
 * errors never rise (Carreira-Perpinan and Tavallali, "Alternating Optimization of Decision Trees",
 * 2018).
 */
void tree_refit(TreeWork *work, BinnedTree *tree, int node);

/* Keep the tallied tree's best pruning to so many leaves, and of equal ones the smallest. */
void tree_prune(TreeWork *work, BinnedTree *tree, int most_leaves);

/* How splits are chosen when a tree grows. */
typedef struct Growth {
    const double *label_factors; /* multiply the weights; NULL for 1 */
    const bool *is_barred;       /* per feature; NULL for none */
    bool is_rough;               /* judge by coarse bins and by the first rows only */
    double heaviest;             /* no row counts for more */
} Growth;

/* The split of a tallied node that lowers the Gini impurity most.  Returns by how much, or 0. */
double best_split(TreeWork *work, const BinnedTree *tree, int node, const Growth *growth,
                  Split *split);

/* Add up to so many leaves under a tallied node, each where it gains most.  It tallies them. */
void tree_grow(TreeWork *work, BinnedTree *tree, int node, int leaves, const Growth *growth);

#endif
