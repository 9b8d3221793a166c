/*
 * The rows that take part in a fit, in one order that depends on their values alone.
 *
 * The order is by a hash of the values, then by their bytes, then by weight.  So it looks random,
 * a stride through it is a fair sample, and equal rows are neighbours.  Rows that are equal in
 * weight too keep their order of arrival; only their ids can tell them apart.
 */
#ifndef ENGINE_DATA_POINTS_H
#define ENGINE_DATA_POINTS_H

#include "engine/data/rows.h"
#include "engine/data/space.h"

typedef struct Points {
    const Space *space;
    int64_t count;
    const double **rows; /* scattered in memory: prefetch when walking them */
    double *weights;     /* all above 0; NULL when all are 1 */
    int32_t *origins;    /* each point's index in the order of arrival */
    bool has_missing;
    bool is_float32; /* see rows.h */
} Points;

/*
 * Order the rows of weight above 0 that space_can_place accepts.  They must outlive the points, and
 * hold no -0 and no NaN but NAN.  It reads only the space's shape, metric and which scales are 0:
 * the caller may fill in the rest afterwards.
 */
Points points_from_rows(Host *host, const Rows *rows, const Space *space);

void points_free(Host *host, Points *points);

/* The bytes that count points keep, beyond their rows. */
static inline double points_memory(int64_t count, bool weighted)
{
    return (double)count * (double)(sizeof(double *) + sizeof(int32_t) + weighted * sizeof(double));
}

/* No less than the further bytes that ordering them takes for a while. */
double points_ordering_memory(const Host *host, const Rows *rows);

static inline double points_weight(const Points *points, int64_t index)
{
    return points->weights != NULL ? points->weights[index] : 1;
}

static inline double points_value(const Points *points, int64_t index, int column)
{
    return stored_value(points->rows[index], points->is_float32, column);
}

static inline void points_prefetch_value(const Points *points, int64_t index, int column)
{
    __builtin_prefetch(points->rows[index] + (points->is_float32 ? column / 2 : column));
}

/* A point's row as doubles.  Only a float32 row needs the scratch. */
static inline const double *points_read(const Points *points, int64_t index, double *scratch)
{
    return row_doubles(points->rows[index], points->is_float32, space_columns(points->space),
                       scratch);
}

#endif
