/*
 * A k-d tree over unique points, which may later move or be removed.  search.h searches it.
 *
 * Each node has a bounding box in float8.  A leaf holds float32 copies of its points, column by
 * column and measured from the middle of its box, so that they stay precise however far the leaf
 * lies from the origin.
 */
#ifndef ENGINE_NEIGHBORS_KDTREE_H
#define ENGINE_NEIGHBORS_KDTREE_H

#include "engine/neighbors/unique_points.h"

/* One bit of a uint64_t for each. */
#define LEAF_SLOTS 64

/*
 * Down to the first depth, a split may be as uneven as the data.  Below it, no side gets over 7/8
 * of the leaves, rounded up, so 2^25 leaves need fewer than 160 more levels.
 */
#define KD_UNEVEN_DEPTH 32
#define KD_MAX_DEPTH (KD_UNEVEN_DEPTH + 160)

#define MIXED_COMPONENTS (-1)

/*
 * The cost that a search minimises.  Zeroed, it is unique_dissimilarity.  Any other must keep this
 * rule, by which boxes prune, where d is the dissimilarity of the two points' coordinates:
 *
 *     d <= cost(a, b) * (inverse_weights[a] + inverse_weights[b])
 */
typedef struct KdCost {
    /* Symmetric, and safe in a task.  Above the limit, it may return any other number above it. */
    double (*between)(const void *context, int32_t a, int32_t b, double limit);
    const void *context;
    const double *inverse_weights; /* NULL if each is 1/2 */
    bool is_root;                  /* the rule holds for the square of the cost */
    double margin; /* the share by which rounding may break the rule; 2^-20 at least with weights */
} KdCost;

/* Nodes are in preorder, so an inner node's lower child is the next. */
typedef struct KdNode {
    int32_t upper; /* the other child; 0 in a leaf */
    int32_t parent;
    int32_t leaf;      /* the first at or below it */
    int32_t component; /* of all its points, or MIXED_COMPONENTS */
    int32_t column;
    double split;
    double inverse_weight; /* the greatest of its points'; 0 if it has none left */
    double floor;          /* the least of its points' */
} KdNode;

typedef struct KdLeaf {
    float inverse_weights[LEAF_SLOTS];
    int32_t components[LEAF_SLOTS]; /* a search skips the points in its query's component */
    int32_t points[LEAF_SLOTS];
    uint64_t occupied; /* a bit per slot */
    double radius; /* no less than any point's dissimilarity from the middle, in float32 units */
    int32_t node;
} KdLeaf;

typedef struct KdTree {
    const UniquePoints *points;
    KdCost cost;
    int width;     /* coordinates per point */
    int tag_count; /* per point */
    bool manhattan;
    bool has_categories;
    bool is_in_order;     /* each point's number is its slot: see kdtree_renumber */
    const double *floors; /* NULL, or see kdtree_set_floors */
    int32_t count;        /* of the points in it */
    int32_t built_count;  /* and when it was last built */
    int32_t leaf_count;
    double scale; /* from coordinates to float32 units */
    KdNode *nodes;
    double *boxes; /* [node][lowest, highest][width] */
    KdLeaf *leaves;
    double *middles;  /* [leaf][width] */
    float *columns;   /* [leaf][width][LEAF_SLOTS] */
    int32_t *tags;    /* [leaf][tag_count][LEAF_SLOTS] */
    int32_t *slot_of; /* per point: leaf * LEAF_SLOTS + slot */
} KdTree;

/* Each point starts in a component of its own.  Rows of weight 0 are left out. */
KdTree kdtree_create(Host *host, const UniquePoints *points, KdCost cost);
void kdtree_free(Host *host, KdTree *tree);

/* Call this after changing a point's coordinates, tags or inverse weight. */
void kdtree_update(KdTree *tree, int32_t point);

/* Some point must be left.  It may rebuild the tree, which resets the components. */
void kdtree_remove(Host *host, KdTree *tree, int32_t point);

/* Put each point in the component given for it.  Components may only grow, and no point be gone. */
void kdtree_set_components(Host *host, KdTree *tree, const int32_t *components);

/*
 * Renumber the points of a new tree by their slots, so that neighbours lie together in every array.
 * That order depends on the points alone.  Each of some references to points is changed to match,
 * unless it is NO_POINT or a row of weight 0.  No point may then move or be removed.
 */
void kdtree_renumber(Host *host, KdTree *tree, UniquePoints *points, int32_t *references,
                     int64_t reference_count);

/* Let searches of a tree that is in order find only these points, a word per leaf; NULL for all. */
void kdtree_keep_only(Host *host, KdTree *tree, const uint64_t *kept);

/*
 * Let no cost be below the floor of either of its points, in a tree that is in order and has the
 * zeroed KdCost.  The array has a value for every slot of every leaf.  NULL takes the floors away.
 */
void kdtree_set_floors(Host *host, KdTree *tree, const double *floors);

static inline double kd_floored(const KdTree *tree, int32_t a, int32_t b, double cost)
{
    const double floor = tree->floors[a] > tree->floors[b] ? tree->floors[a] : tree->floors[b];

    return floor > cost ? floor : cost;
}

/* The leaf that holds a point, or into which a row of weight 0 would fall. */
int32_t kdtree_leaf_of(const KdTree *tree, int32_t point);

static inline double kd_inverse_weight(const KdTree *tree, int32_t point)
{
    return tree->cost.inverse_weights != NULL ? tree->cost.inverse_weights[point] : 0.5;
}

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
    return tree->columns + (size_t)leaf * tree->width * LEAF_SLOTS;
}

static inline int32_t *kd_tags(const KdTree *tree, int32_t leaf)
{
    return tree->tags + (size_t)leaf * tree->tag_count * LEAF_SLOTS;
}

#endif
