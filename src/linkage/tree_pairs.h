/* A tree from the user's own distances, which arrive a pair at a time. */
#ifndef LINKAGE_TREE_PAIRS_H
#define LINKAGE_TREE_PAIRS_H

#include "features/levels.h"
#include "linkage/tree.h"

/* Zeroed Pairs are empty. */
typedef struct Pairs {
    Levels ids;         /* coded in their order of arrival */
    double **distances; /* per id: to each earlier one, or NaN */
    int capacity;
} Pairs;

/* Add a distance, or NaN for none.  What it keeps goes in the current memory context. */
void pairs_add(Host *host, Pairs *pairs, const char *id_a, const char *id_b, double distance);

/* There must be an id.  The tree points at the ids, and more pairs may be added afterwards. */
Tree tree_of_pairs(Host *host, const Pairs *pairs, const Options *options);

#endif
