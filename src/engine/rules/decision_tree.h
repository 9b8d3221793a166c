/*
 * A small decision tree that gets as little weight wrong as a search can manage, has a leaf for
 * every label, and has round thresholds.
 *
 * A row is an array of doubles, in which NaN is a missing value and a level is its code from 0.
 * Infinite numbers are allowed.
 */
#ifndef ENGINE_RULES_DECISION_TREE_H
#define ENGINE_RULES_DECISION_TREE_H

#include "engine/runtime/host.h"

#include <math.h>

#define MOST_TREE_LABELS 250
#define NO_SPLIT (-1)

typedef struct TreeFeature {
    int slot; /* in a row */
    bool is_category;
    int levels;
} TreeFeature;

/*
 * The round values next below and next above a finite value: at or below it, and above it.  They
 * lie closer for each greater fineness, from 0.  One that cannot be written is NaN.  Returns false
 * past the finest.
 */
typedef bool (*Rounder)(const void *context, int feature, double value, int fineness,
                        double round[2]);

/* A sample repays a search less than all the rows do. */
typedef enum TreeEffort {
    TREE_OF_ALL_ROWS,
    TREE_OF_SAMPLE,
    TREE_OF_FIRST_SAMPLE /* searches little if it gets less than FEW_ERRORS wrong */
} TreeEffort;

/* A share of the weight so small that an even sample has too few such rows to learn from. */
#define FEW_ERRORS 0.04

typedef struct TreeProblem {
    int k;
    int most_leaves; /* at least k */
    int feature_count;
    const TreeFeature *features;
    int label_slot;
    TreeEffort effort;
    uint64_t seed;
    Rounder round;
    const void *round_context;
} TreeProblem;

typedef struct TreeRows {
    int count;
    const double **rows;
    double *weights;
} TreeRows;

/* A row goes to child 0 if its number is below the threshold, or its level is listed. */
typedef struct DecisionNode {
    int feature; /* NO_SPLIT at a leaf */
    int slot;
    int children[2];
    int label;        /* of a leaf */
    int missing_side; /* the child that gets a missing value */
    double threshold; /* -infinity if it only tells missing values from the others */
    bool *is_listed;  /* per level; NULL for a number */
    double
        window[2]; /* decision_tree_refine keeps the threshold above one, and at most the other */
} DecisionNode;

typedef struct DecisionTree {
    DecisionNode *nodes; /* the root is the first; some others may be out of its reach */
    int node_count;

    bool has_few_errors;
    double error_share; /* of the rows that it was fitted to, before it was simplified */

    /* Private. */
    TreeRows anchors;
    int weight_exponent;
    double slack;
} DecisionTree;

/*
 * Fit a tree to rows in an order that looks random.  A label gets no leaf only if it has no row, or
 * no feature tells its rows from those kept for other labels; it still counts against most_leaves.
 * The rows must outlive the tree.
 */
DecisionTree decision_tree_fit(Host *host, const TreeProblem *problem, TreeRows rows);

/* No less than the bytes that it takes for each row, and for none. */
double decision_tree_row_bytes(const TreeProblem *problem);
double decision_tree_fixed_bytes(const TreeProblem *problem);

/*
 * For a tree that was fitted to a sample: open a window round each threshold, which together hold
 * about this share of the weight.  Then give decision_tree_refine every row that passes through a
 * window, in any order.  No other row can change its leaf.
 */
void decision_tree_open_windows(Host *host, DecisionTree *tree, TreeRows sample, double share);
void decision_tree_refine(Host *host, const TreeProblem *problem, DecisionTree *tree,
                          TreeRows rows);

/*
 * Given the weight of each label at each leaf, relabel leaves and remove splits that gain nothing,
 * but leave each label a leaf.  counts is [node_count][k + 1], and its last column is only summed.
 */
void decision_tree_tidy(DecisionTree *tree, int k, double *counts);

void decision_tree_free(Host *host, DecisionTree *tree);

static inline int node_side(const DecisionNode *node, const double *row)
{
    const double value = row[node->slot];

    if (isnan(value))
        return node->missing_side;
    return node->is_listed != NULL ? !node->is_listed[(int)value] : value >= node->threshold;
}

static inline bool is_in_window(const DecisionNode *node, const double *row)
{
    return (row[node->slot] > node->window[0]) & (row[node->slot] < node->window[1]);
}

/* The leaf that a row reaches, and whether it passes through a window on its way. */
static inline int decision_tree_route(const DecisionTree *tree, const double *row, bool *is_near)
{
    const DecisionNode *nodes = tree->nodes;
    bool has_passed = false;
    int node = 0;

    for (; nodes[node].feature != NO_SPLIT;
         node = nodes[node].children[node_side(&nodes[node], row)])
        has_passed |= is_in_window(&nodes[node], row);
    *is_near = has_passed;
    return node;
}

/* The leaf that a row reaches from a node. */
static inline int decision_tree_leaf(const DecisionTree *tree, int node, const double *row)
{
    while (tree->nodes[node].feature != NO_SPLIT)
        node = tree->nodes[node].children[node_side(&tree->nodes[node], row)];
    return node;
}

#endif
