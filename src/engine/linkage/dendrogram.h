/*
 * A finished hierarchy, and the ways to read it.  Nothing here recurses.
 *
 * Leaves are nodes 0 to leaves - 1, and merge i makes node leaves + i from two earlier nodes.
 */
#ifndef ENGINE_LINKAGE_DENDROGRAM_H
#define ENGINE_LINKAGE_DENDROGRAM_H

#include "engine/runtime/host.h"

/* Node numbers must fit in 32 bits. */
#define MAX_LEAVES 1000000000

/* Stored trees hold these as they are.  The left side is drawn first. */
typedef struct Merge {
    int32_t left;
    int32_t right;
    double height;
} Merge;

typedef struct Dendrogram {
    int32_t leaves;      /* at least 1 */
    const Merge *merges; /* one fewer; those of height 0 between equal rows come first */
} Dendrogram;

static inline int32_t dendrogram_root(Dendrogram tree)
{
    return 2 * tree.leaves - 2;
}

/* The merge that made a node, which is no leaf. */
static inline const Merge *dendrogram_merge(Dendrogram tree, int32_t node)
{
    return &tree.merges[node - tree.leaves];
}

/* These give an array from host_alloc, with an entry per node. */

/* How many leaves lie at or below each node. */
int32_t *dendrogram_sizes(Host *host, Dendrogram tree);

/* Where each node's first leaf is drawn, from 0. */
int32_t *dendrogram_order(Host *host, Dendrogram tree);

/*
 * Each node's cluster, numbered from 1 as drawn, or 0 for a node above the cut.  A cut into k
 * undoes the last k - 1 merges, but none of height 0.  A cut at a height keeps the subtrees in
 * which no merge is higher.
 */
int32_t *dendrogram_cut_into(Host *host, Dendrogram tree, int64_t k);
int32_t *dendrogram_cut_at(Host *host, Dendrogram tree, double height);

/*
 * A tree truncated to its last merges, for drawing: each of its leaves stands for a whole subtree.
 */
typedef struct TreeTop {
    Dendrogram tree; /* its leaves are numbered as drawn */
    int32_t *nodes;  /* per node of that: the same node in the whole tree */
    int32_t *sizes;  /* and how many of the whole tree's leaves lie below it */
} TreeTop;

/* The whole tree if it has at most max_leaves (1 or more); or else its cut into that many. */
TreeTop dendrogram_top(Host *host, Dendrogram tree, int64_t max_leaves);

#endif
