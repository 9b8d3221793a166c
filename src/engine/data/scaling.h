/* Choosing each number's logarithm and scale from the data. */
#ifndef ENGINE_DATA_SCALING_H
#define ENGINE_DATA_SCALING_H

#include "engine/data/column_stats.h"

typedef enum ScaleRule {
    SCALE_AUTO,          /* standard, but a skewed number is logged and two values lie 1 apart */
    SCALE_STANDARD,      /* divide by the sample standard deviation */
    SCALE_LOG,           /* log, then standard */
    SCALE_NONE,          /* as given */
    SCALE_AUTO_UNLOGGED, /* auto for a number with no natural zero, such as a date */
} ScaleRule;

/* What a rule came to.  Stored models hold these values. */
typedef enum Scaling {
    SCALING_NONE,
    SCALING_STANDARD,
    SCALING_LOG,
    SCALING_TWO_VALUES,
    SCALING_CONSTANT
} Scaling;

/* What is known of all the rows, where the points are only a sample of them. */
typedef struct Census {
    int64_t rows;
    bool whole_weights;
    const ColumnStats *column_stats; /* of the numbers as they are */

    /*
     * As measure_column_stats, but of all the rows; or NULL to let the sample stand in.  No thread
     * is alive, so it may jump out.
     */
    ColumnStats *(*measure)(void *context, const Space *space);
    void *context;
} Census;

/*
 * Fill in log_unit, scale and scalings, which have an entry per number, as the rules say.  A
 * constant gets scale 0.  Whole weights count as repeated rows.  The census may be NULL.
 */
void choose_scaling(Host *host, const Points *points, const Census *census, const ScaleRule *rules,
                    double *log_unit, double *scale, uint8_t *scalings);

#endif
