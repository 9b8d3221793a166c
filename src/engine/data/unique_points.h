/*
 * The different positions that rows have.  Linkage joins sites, so repeated rows cost it nothing.
 *
 * The gap between two sites is their squared distance, or their distance under manhattan.
 */
#ifndef ENGINE_DATA_UNIQUE_POINTS_H
#define ENGINE_DATA_UNIQUE_POINTS_H

#include "engine/data/categories.h"

typedef struct UniquePoints {
    const Space *space;
    Categories categories;
    int32_t count;            /* in the order of their first points */
    int32_t zero_weight_rows; /* rows of weight 0, which follow the sites in each array */
    double unit;         /* what 1 is in a place: 1, unless the numbers' squares would underflow */
    int width;           /* of a place */
    double *places;      /* the numbers, a missing one being its mean; then the levels' sketch */
    int32_t *slots;      /* [site][category] */
    double *weights;     /* the sum over its rows */
    const double **rows; /* its first row */
} UniquePoints;

/*
 * Find the sites of the points, and make guests of the rows that weigh 0.  Writes the site or guest
 * of each row that has one into site_of_row.  If rows is NULL, that is per point instead.
 */
UniquePoints unique_of_points(Host *host, const Points *points, const Rows *rows,
                              int32_t *site_of_row);
void unique_free(Host *host, UniquePoints *unique);

/* No less than the bytes that unique_of_points takes for so many points, and no guests. */
double unique_memory(const Host *host, const Space *space, int64_t count);

/* The numbers' part in the gap between two places. */
double unique_number_dissimilarity(const UniquePoints *unique, const double *a, const double *b);

double unique_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b);

static inline double *site_place(const UniquePoints *unique, int32_t site)
{
    return unique->places + (size_t)site * unique->width;
}

static inline int32_t *site_slots(const UniquePoints *unique, int32_t site)
{
    return unique->slots + (size_t)site * unique->space->categories;
}

#endif
