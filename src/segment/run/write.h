/* Writing the wanted labels into the segment column, beside the application's own writes. */
#ifndef SEGMENT_RUN_WRITE_H
#define SEGMENT_RUN_WRITE_H

#include "segment/run/reading.h"

typedef struct Writer {
    Segmentation *segmentation;
    bool is_alone;       /* this transaction added the column, and its lock keeps everyone out */
    List *idle_triggers; /* see stamps.h */

    /* If set, rows are written in small groups, and it ends the transaction after each. */
    void (*commit)(struct Writer *writer);

    double seconds_lost; /* in conflicts */
} Writer;

/*
 * Write every row whose stored label is not the wanted one, but for those that are in use.  Returns
 * true only if the column is now sure to hold just the wanted labels.
 */
bool write_labels(Writer *writer, Reading *reading);

#endif
