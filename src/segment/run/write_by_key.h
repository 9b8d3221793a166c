/* Writing labels to a table of Citus, whose rows have no address that the coordinator could use. */
#ifndef SEGMENT_RUN_WRITE_BY_KEY_H
#define SEGMENT_RUN_WRITE_BY_KEY_H

#include "segment/run/reading.h"

/* Give rows of the batch their wanted labels.  It waits for any that are in use. */
void write_by_key(const Segmentation *segmentation, const Batch *batch, RowState **rows,
                  int64 count);

#endif
