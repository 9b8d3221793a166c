/*
 * The categories' part in linkage distances, at a cost that does not grow with their levels.
 *
 * A slot is one level of one category, or that category's missing value, which stands for the
 * shares that its levels have among all rows.  A row is a slot per category.  A cluster is a mix: a
 * sorted list of the slots that occur in it, with their shares.
 *
 * Searches see only a sketch, of at most a few coordinates per category.  Two sketches are never
 * further apart than what they stand for, and equally far if no category has many levels.
 *
 * A crowded category has more levels than columns.  Tags then tell apart the levels of one column,
 * for clusters whose rows all have the same level.
 */
#ifndef ENGINE_DATA_CATEGORIES_H
#define ENGINE_DATA_CATEGORIES_H

#include "engine/data/points.h"

#define MAX_CATEGORY_COLUMNS 12

/* A tag is its level's column times this, plus its place among that column's levels. */
#define TAGS_PER_COLUMN (1 << 27)
#define NO_TAG (-1)

typedef struct Category {
    int missing_slot; /* just after the slots of its levels */
    int first_column; /* in a sketch */
    int columns;
    double mismatch; /* the gap between two levels */
    double norm;     /* the sum of its levels' squared shares */
} Category;

typedef struct Slot {
    int32_t tag;       /* NO_TAG for a missing value */
    int column;        /* in a sketch, which several levels may share */
    double share;      /* among all rows; 0 for a missing value */
    double to_missing; /* 0 for a missing value */
} Slot;

typedef struct Categories {
    const Space *space;
    int sketch_width;
    Category *list;
    int *crowded; /* the indexes of the crowded categories */
    int crowded_count;
    Slot *slots;
    double *column_norms; /* per column: the sum of its levels' shares, squared unless manhattan */
} Categories;

typedef struct MixEntry {
    struct MixEntry *next;
    int32_t slot;
    double share;
} MixEntry;

Categories categories_of_points(Host *host, const Points *points);
void categories_free(Host *host, Categories *categories);

/* The rest is safe in a task. */

/* The slot for a row's level code, which is missing if it is NaN or past the last level. */
int32_t categories_slot(const Categories *categories, int category, double code);

/* What the categories add to the squared (or manhattan) distance between two rows. */
double categories_row_dissimilarity(const Categories *categories, const int32_t *a,
                                    const int32_t *b);

/* What they add to the squared distance between two clusters' centres. */
double categories_mix_sqdist(const Categories *categories, const MixEntry *a, const MixEntry *b);

/* Make a row's mix in entries, which has room for one per category. */
MixEntry *mix_of_row(const Categories *categories, const int32_t *slots, MixEntry *entries);

/* The weighted sum of two mixes, made from their entries. */
MixEntry *mix_blend(MixEntry *a, double a_part, MixEntry *b, double b_part);

void categories_sketch(const Categories *categories, const MixEntry *mix, double *sketch);

#endif
