/* Writing labels by key, since a query that Citus runs gives no row's address. */
#ifndef SEGMENT_RUN_WRITE_BY_KEY_H
#define SEGMENT_RUN_WRITE_BY_KEY_H

#include "segment/run/reading.h"

/* Give rows of the batch their wanted labels.  It waits for any that are in use. */
void write_by_key(const Segmentation *segmentation, const Batch *batch, RowState **rows,
                  int64 count);

#endif
