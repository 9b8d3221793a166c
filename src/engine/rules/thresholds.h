/* Fitting a tree's splits to the values themselves, and making them short to write. */
#ifndef ENGINE_RULES_THRESHOLDS_H
#define ENGINE_RULES_THRESHOLDS_H

#include "engine/rules/decision_tree.h"

/*
 * Move each threshold to its best place, for rows with whole weights.  Then, while the errors rise
 * by no more than the slack, round thresholds, shorten lists of levels and remove splits.
 */
void simplify_tree(Host *host, const TreeProblem *problem, DecisionTree *tree, TreeRows rows,
                   double slack);

/* The same, but it only moves thresholds, within their windows. */
void refine_thresholds(Host *host, const TreeProblem *problem, DecisionTree *tree, TreeRows rows,
                       double slack);

static inline void swap_children(DecisionNode *node)
{
    const int first = node->children[0];

    node->children[0] = node->children[1];
    node->children[1] = first;
    node->missing_side = !node->missing_side;
}

#endif
