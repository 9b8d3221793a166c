/* Hierarchical linkage: exact, and the same for any order of the rows. */
#ifndef ENGINE_LINKAGE_LINKAGE_H
#define ENGINE_LINKAGE_LINKAGE_H

#include "engine/linkage/matrix.h"

#define NO_GROUP NO_POINT

/* A tree whose leaves are groups of rows: equal rows, or a micro-cluster.  No cut parts a group. */
typedef struct Hierarchy {
    Dendrogram tree;
    int32_t *groups; /* per row, in the order of arrival; NO_GROUP for one with no position */
} Hierarchy;

/*
 * Link the points, which points_from_rows made of the rows; there must be one.  Rows at the same
 * position form a group, and a row of weight 0 joins the group that is nearest.  If rows is NULL,
 * the groups are per point.
 */
Hierarchy link_points(Host *host, const Rows *rows, const Points *points, Method method);

/* The same, but it may put rows in one group that a cut into k clusters would not part. */
Hierarchy link_points_for_cut(Host *host, const Rows *rows, const Points *points, Method method,
                              int k);

void hierarchy_free(Host *host, Hierarchy *hierarchy);

/*
 * The tree with a leaf for each of so many rows, given the group of each.  Every group must have a
 * row.  A group's rows join one by one, in their order, at height 0.  Writes count - 1 merges.
 */
void hierarchy_unfold(Host *host, Dendrogram tree, const int32_t *groups, int32_t count,
                      Merge *merges);

/* Link items by the distances between them, which overwrites the matrix. */
Dendrogram link_distances(Host *host, Matrix *distances, Method method);

#endif
