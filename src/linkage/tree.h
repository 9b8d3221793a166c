/*
 * A dendrogram whose leaves have ids, and its stored form: the linkage_tree type.
 *
 * engine/linkage/dendrogram.h has the cuts, the order of the leaves and the truncation for drawing.
 */
#ifndef LINKAGE_TREE_H
#define LINKAGE_TREE_H

#include "engine/linkage/dendrogram.h"
#include "linkage/options.h"

/* Format 2 is format 1 with the metric HAVERSINE, and only such trees have it. */
#define TREE_FORMAT 2

/* The metric of a tree that was made from the user's own distances. */
#define GIVEN_DISTANCES (-1)

typedef struct Tree {
    Method method;
    int metric; /* a Metric, HAVERSINE or GIVEN_DISTANCES */
    Dendrogram dendrogram;
    int32 id_count;
    const char **ids; /* of the leaves, then of the rows that have no features */
} Tree;

/* It goes on with the merges, then the ids, each ended by a zero byte. */
typedef struct StoredTree {
    int32 varlena_header;
    int32 format;
    int32 method;
    int32 metric;
    int32 leaves;
    int32 id_count;
} StoredTree;

static inline int tree_format(const Tree *tree)
{
    return tree->metric == HAVERSINE ? 2 : 1;
}

StoredTree *tree_store(const Tree *tree);

/* The tree points into the stored form, which must be detoasted. */
Tree tree_open(const StoredTree *stored);

#define PG_GETARG_TREE(n) tree_open((StoredTree *)PG_DETOAST_DATUM(PG_GETARG_DATUM(n)))

void tree_write_json(const Tree *tree, StringInfo out);

/* Checks everything that any function relies on. */
Tree tree_from_json(Json document);

/*
 * The indexes of some ids in ascending order: integers by value, then the rest by their bytes.  It
 * refuses a NULL or a repeated id, and more than a tree can hold.
 */
int32 *order_ids(Host *host, const char *const *ids, int64 count);

/* The top of the tree, for a max_leaves argument, which it checks. */
TreeTop tree_top(Host *host, const Tree *tree, int max_leaves);

/* The id of the leaf that is drawn first at or below a node. */
const char *tree_first_id(const Tree *tree, int32 node);

/* A label for a leaf of the top, such as "a and 3 more".  The id is made short and printable. */
char *tree_top_label(const Tree *tree, const TreeTop *top, int32 leaf);

#endif
