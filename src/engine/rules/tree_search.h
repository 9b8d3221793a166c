/* The search for the tree over binned rows that gets least weight wrong. */
#ifndef ENGINE_RULES_TREE_SEARCH_H
#define ENGINE_RULES_TREE_SEARCH_H

#include "engine/rules/binned_tree.h"

/*
 * The weights of all the rows sum to less than this.  An anchor is a row that outweighs them all.
 */
#define ALL_ROWS_WEIGHT 0x1p41
#define ANCHOR_WEIGHT (4 * ALL_ROWS_WEIGHT)

/* Replace the tree by a greedy one, and return its errors. */
double tree_search_greedy(TreeWork *work, BinnedTree *tree, int leaves);

/* Replace a tallied tree by the best that so many steps find, with at most so many leaves. */
void tree_search(TreeWork *work, BinnedTree *tree, int leaves, int64_t steps, Random *random);

#endif
