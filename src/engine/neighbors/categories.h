/*
 * What categories add to the distance between two rows or two centres, in a time that does not grow
 * with their number of levels.  data/space.h defines that distance on one-hot vectors.
 *
 * Levels are numbered in one sequence over all the categories.  Each category ends with one more
 * level, for a missing value, which stands for the shares that its other levels have in all rows.
 * A row is a level per category.  A centre is a sorted list of the levels in it, with their shares.
 *
 * A k-d tree needs coordinates, and gets a sketch: at most SKETCH_COLUMNS per category.  Up to that
 * many levels, the sketch is the one-hot vector.  A category with more is folded: several levels
 * share a column, which holds the norm of their shares.  By the triangle inequality, two sketches
 * are never further apart than what they stand for.
 *
 * Two levels in one column have the same sketch.  A tag tells them apart, so that a search can
 * count that mismatch too.
 */
#ifndef ENGINE_NEIGHBORS_CATEGORIES_H
#define ENGINE_NEIGHBORS_CATEGORIES_H

#include "engine/data/points.h"

/* Enough for months or weekdays.  Each more is a dimension more for the tree. */
#define SKETCH_COLUMNS 12

/* A tag is its level's column times this, plus its rank among that column's levels. */
#define TAGS_PER_COLUMN (1 << 27)
#define NO_TAG (-1)

typedef struct Category {
    int missing_level; /* just after its other levels */
    int first_column;  /* in a sketch */
    int columns;
    double mismatch; /* the dissimilarity of two different levels */
    double norm;     /* the sum of its levels' squared shares */
} Category;

/* For a missing value, the tag is NO_TAG and the rest 0. */
typedef struct CategoryLevel {
    int32_t tag;
    int column;        /* in a sketch */
    double share;      /* of the weight of all rows that have a value */
    double to_missing; /* its dissimilarity from a missing value */
} CategoryLevel;

typedef struct Categories {
    const Space *space;
    Category *list;
    CategoryLevel *levels;
    int sketch_width;
    int *folded; /* the indexes of the folded categories */
    int folded_count;
    double *column_norms; /* per column: the sum of its levels' shares, squared unless manhattan */
} Categories;

/* One item of a centre's list. */
typedef struct LevelShare {
    struct LevelShare *next;
    int32_t level;
    double share;
} LevelShare;

Categories categories_of_points(Host *host, const Points *points);
void categories_free(Host *host, Categories *categories);

/* The rest is safe in a task. */

/* The level for a row's code, which is the missing one if the code is NaN or unknown. */
int32_t categories_level(const Categories *categories, int category, double code);

/* What the categories add to the dissimilarity of two rows, given their levels. */
double categories_row_dissimilarity(const Categories *categories, const int32_t *a,
                                    const int32_t *b);

/* What they add to the squared distance between two centres, in time linear in their lists. */
double categories_centre_sqdist(const Categories *categories, const LevelShare *a,
                                const LevelShare *b);

/* The list of a single row, made in items, which has room for one per category. */
LevelShare *shares_of_row(const Categories *categories, const int32_t *levels, LevelShare *items);

/* The weighted sum of two lists, which reuses their items. */
LevelShare *shares_blend(LevelShare *a, double a_part, LevelShare *b, double b_part);

/* If the list starts with this level, step past it and return its share.  Otherwise return 0. */
static inline double shares_take(const LevelShare **shares, int32_t level)
{
    const LevelShare *item = *shares;

    if (item == NULL || item->level != level)
        return 0;
    *shares = item->next;
    return item->share;
}

/* Writes sketch_width coordinates. */
void categories_sketch(const Categories *categories, const LevelShare *shares, double *sketch);

#endif
