/*
 * A k-d tree over the places of clusters, which follows them as they merge.
 *
 * Boxes are in float8.  A leaf holds float32 copies of its places, column by column and measured
 * from the leaf's own middle, so that they stay precise however far it lies from the others.
 */
#ifndef ENGINE_NEIGHBORS_KDTREE_H
#define ENGINE_NEIGHBORS_KDTREE_H

#include "engine/linkage/clusters.h"

#define LEAF_SEATS 64

/* Past this depth no split gives a side over 7/8 of the leaves, rounded up: under 2^25 in all. */
#define KD_UNEVEN_DEPTH 32
#define KD_MAX_DEPTH (KD_UNEVEN_DEPTH + 160)

#define MIXED_GROUPS (-1)

/* Nodes are in preorder, so an inner node's lower child is the next. */
typedef struct KdNode {
    int32_t upper; /* the other child; 0 in a leaf */
    int32_t parent;
    int32_t leaf;  /* the first at or below it */
    int32_t group; /* of all its clusters, or MIXED_GROUPS */
    int32_t column;
    double split;
    double lightness; /* no less than any of its clusters'; 0 if it has none */
} KdNode;

typedef struct KdLeaf {
    float lightness[LEAF_SEATS]; /* never too low by more than rounding */
    int32_t groups[LEAF_SEATS];  /* a search passes over the clusters of its own group */
    int32_t clusters[LEAF_SEATS];
    uint64_t taken; /* a bit per seat */
    double radius;  /* no less than the gap from the middle to any place, in float32 units */
    int32_t node;
} KdLeaf;

typedef struct KdTree {
    const Clusters *clusters;
    int width;
    int tag_count; /* per cluster */
    bool manhattan;
    int32_t count; /* of clusters, when it was last built */
    int32_t leaf_count;
    double scale; /* from places to float32 units */
    KdNode *nodes;
    double *boxes; /* [node][lowest, highest][width] */
    KdLeaf *leaves;
    double *middles;  /* [leaf][width] */
    float *columns;   /* [leaf][width][LEAF_SEATS] */
    int32_t *tags;    /* [leaf][crowded category][LEAF_SEATS] */
    int32_t *seat_of; /* per cluster: leaf * LEAF_SEATS + seat */
} KdTree;

/* A tree of the clusters that have weight, each in a group of its own. */
KdTree kdtree_create(Host *host, const Clusters *clusters);
void kdtree_free(Host *host, KdTree *tree);

/* Build it afresh, which tightens the boxes and fills the seats that merges have emptied. */
void kdtree_rebuild(Host *host, KdTree *tree);

/* Follow a merge of the clusters. */
void kdtree_merge(KdTree *tree, int32_t kept, int32_t gone);

/* Put each cluster in the group given for it. */
void kdtree_regroup(Host *host, KdTree *tree, const int32_t *groups);

/* The leaf that holds a cluster, or that is near a guest. */
int32_t kdtree_home(const KdTree *tree, int32_t cluster);

static inline double *kd_box(const KdTree *tree, int32_t node)
{
    return tree->boxes + (size_t)node * 2 * tree->width;
}

static inline double *kd_middle(const KdTree *tree, int32_t leaf)
{
    return tree->middles + (size_t)leaf * tree->width;
}

static inline float *kd_columns(const KdTree *tree, int32_t leaf)
{
    return tree->columns + (size_t)leaf * tree->width * LEAF_SEATS;
}

static inline int32_t *kd_tags(const KdTree *tree, int32_t leaf)
{
    return tree->tags + (size_t)leaf * tree->tag_count * LEAF_SEATS;
}

#endif
