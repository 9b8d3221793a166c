/* Choosing each number's caps, logarithm and scale from the data. */
#ifndef ENGINE_DATA_SCALING_H
#define ENGINE_DATA_SCALING_H

#include "engine/data/column_shape.h"
#include "engine/data/column_stats.h"

typedef enum ScaleRule {
    SCALE_AUTO,      /* cap strays, log a skewed number, and scale by the bulk: see ColumnShape */
    SCALE_STANDARD,  /* divide by the sample standard deviation */
    SCALE_LOG,       /* log, then standard */
    SCALE_NONE,      /* as given */
    SCALE_AUTO_DATE, /* auto for a date, which is never logged */
} ScaleRule;

/* What a rule came to.  Stored models hold these values. */
typedef enum Scaling {
    SCALING_NONE,
    SCALING_STANDARD,
    SCALING_LOG,
    SCALING_TWO_VALUES,
    SCALING_CONSTANT,
    SCALING_SPARSE,   /* most rows have one value, and the others lie SPARSE_DISTANCE from it */
    SCALING_CIRCULAR, /* a time of day, which the engine sees as two other numbers */
    SCALING_PLACE,    /* a latitude or a longitude, which it sees as three */
} Scaling;

/* How one number becomes a coordinate.  The members but the first are as in Space. */
typedef struct Transform {
    Scaling scaling;
    double low; /* -MAX_MAGNITUDE and MAX_MAGNITUDE stand for no cap */
    double high;
    double log_unit;
    double scale;
} Transform;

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
 * Fill in a transform and a shape for each number, as the rules say.  A constant gets scale 0.
 * Whole weights count as repeated rows.  The census may be NULL.  Returns whether any row lies past
 * a cap.
 */
bool choose_scaling(Host *host, const Points *points, const Census *census, const ScaleRule *rules,
                    Transform *transforms, ColumnShape *shapes);

/* No less than the bytes that it takes. */
double scaling_memory(const Host *host, int columns, int64_t count);

#endif
