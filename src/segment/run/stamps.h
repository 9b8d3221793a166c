/*
 * Triggers that stamp a row when it is updated, as one that sets updated_at does.
 *
 * A new fit writes every row, and would overwrite every stamp.  So, as for ALTER TABLE, those
 * triggers do not fire for it.  Only the table's owner fits, and could disable them anyway.  A
 * trigger that is declared for UPDATE OF the segment column is meant for labels, and always fires.
 */
#ifndef SEGMENT_RUN_STAMPS_H
#define SEGMENT_RUN_STAMPS_H

#include "segment/store/segmentation.h"

typedef struct Stamps {
    List *triggers; /* their oids, in all partitions */
    List *trigger_names;
    List *columns; /* that they set */
} Stamps;

/* Try the BEFORE UPDATE triggers on a few rows, and undo what they do. */
Stamps find_stamps(const Segmentation *segmentation);

#endif
