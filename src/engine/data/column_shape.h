/*
 * The shape of one column, judged so that no few values can decide it.
 *
 * A column has a bulk: the values that are linked to its middle without a wide gap.  Past a gap
 * lies either a far group, which has enough rows to be real, or strays: typos, placeholders and
 * one-off extremes.
 */
#ifndef ENGINE_DATA_COLUMN_SHAPE_H
#define ENGINE_DATA_COLUMN_SHAPE_H

#include "engine/data/column_sample.h"

#define MOST_PLACEHOLDERS 4
#define FEWEST_LOGGED_VALUES 11

typedef enum Side { LOW, HIGH } Side;

/* What is known of a column beside its values. */
typedef struct ColumnFacts {
    double rows;        /* that have a value, whole weights counting as so many */
    double sample_rate; /* the share of them that were looked at */
    bool is_date;       /* seconds since 1970, which have no natural zero */
    bool may_log;
} ColumnFacts;

/* Values are in the user's units, and pairs of them are indexed by Side. */
typedef struct ColumnShape {
    ColumnFacts facts;
    double log_unit; /* above 0 if the column is skewed: see Space */

    double fences[2]; /* the bulk lies between them */
    double edges[2];  /* the last values seen in the bulk or a far group */
    double flag_step; /* if nearly all rows have one of two values, their difference; or 0 */
    double mode;      /* a value that most rows have, and its share of them; or 0 and 0 */
    double mode_share;
    bool has_fences;   /* false with too few rows or values to tell a stray by */
    bool has_group[2]; /* a far group lies past that fence */
    int placeholder_count;
    double placeholders[MOST_PLACEHOLDERS]; /* some strays that can hardly be real values */
} ColumnShape;

/* The shape of a column of which nothing is known but its logarithm. */
static inline ColumnShape blank_shape(double log_unit)
{
    return (ColumnShape){.log_unit = log_unit, .fences = {-MAX_MAGNITUDE, MAX_MAGNITUDE}};
}

/* Safe in a task, as is all that follows. */
ColumnShape column_shape(const ColumnSample *sample, ColumnFacts facts);

/* Add a value to the placeholders, if it is one and there is room. */
void shape_consider_placeholder(ColumnShape *shape, double value);

/*
 * The value at which to cap one side of a column that has fences, given the ends of its bulk and
 * its most extreme value on that side, among all the rows.
 */
double shape_cap(const ColumnShape *shape, Side side, const double bulk[2], double extreme);

/* The weighted median of the values above 0, or 1 if there is none. */
double median_of_positives(const ColumnSample *sample);

#endif
