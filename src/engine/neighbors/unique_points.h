/*
 * The distinct positions of some rows, with the exact distance between any two.  Linkage, the
 * density methods and the silhouette work on these, so repeated rows cost them nothing.
 *
 * The dissimilarity of two points is their squared distance, or under manhattan their distance:
 * the form that is a sum over the features.  A missing number stands at that feature's mean.
 */
#ifndef ENGINE_NEIGHBORS_UNIQUE_POINTS_H
#define ENGINE_NEIGHBORS_UNIQUE_POINTS_H

#include "engine/neighbors/categories.h"

#include <math.h>

#define NO_POINT (-1)

typedef struct UniquePoints {
    const Space *space;
    Categories categories;
    int32_t count;            /* numbered in the order of Points, and so not by arrival */
    int32_t zero_weight_rows; /* follow those in each array, in their order of arrival */
    double unit;              /* of the coordinates: 1, unless their squares would underflow */
    int width;                /* coordinates per point: the numbers, then the categories' sketch */
    double *coordinates;
    int32_t *levels;     /* [point][category] */
    int32_t *tags;       /* [point][folded category] */
    double *weights;     /* the sum over a point's rows */
    const double **rows; /* its first row */
} UniquePoints;

/* An array of so many NO_POINT. */
int32_t *no_points(Host *host, int64_t count);

/*
 * Writes into point_of_row the unique point of each row that has a position.  If rows is NULL, that
 * array is per entry of points instead, and there are no rows of weight 0.
 */
UniquePoints unique_of_points(Host *host, const Points *points, const Rows *rows,
                              int32_t *point_of_row);
void unique_free(Host *host, UniquePoints *unique);

/* Renumber the points, so that order[i] becomes i.  Rows of weight 0 stay where they are. */
void unique_reorder(Host *host, UniquePoints *unique, const int32_t *order);

/* No less than the bytes that unique_of_points takes for so many points, if rows is NULL. */
double unique_memory(const Host *host, const Space *space, int64_t count);

/* These are safe in a task.  The first leaves the categories out. */
double unique_number_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b);
double unique_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b);

/* The distance in the space's metric for a dissimilarity, which under cosine is twice 1 - cos. */
static inline double unique_distance(const UniquePoints *unique, double dissimilarity)
{
    if (unique->space->metric == METRIC_COSINE)
        return dissimilarity / 2 * unique->unit * unique->unit;
    return (unique->space->metric == METRIC_MANHATTAN ? dissimilarity : sqrt(dissimilarity)) *
           unique->unit;
}

static inline double *unique_coordinates(const UniquePoints *unique, int32_t point)
{
    return unique->coordinates + (size_t)point * unique->width;
}

static inline int32_t *unique_levels(const UniquePoints *unique, int32_t point)
{
    return unique->levels + (size_t)point * unique->space->categories;
}

static inline int32_t *unique_tags(const UniquePoints *unique, int32_t point)
{
    return unique->tags + (size_t)point * unique->categories.folded_count;
}

#endif
