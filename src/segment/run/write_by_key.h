/* Writing labels by key, since the address of a row on a worker of Citus means nothing here. */
#ifndef SEGMENT_RUN_WRITE_BY_KEY_H
#define SEGMENT_RUN_WRITE_BY_KEY_H

#include "segment/run/write.h"

/*
 * In a step of give_way.h, whose limit on a wait for a lock then holds on the workers too.  Returns
 * the number of rows written.
 */
int64 write_by_key(const Writer *writer, const Batch *batch, RowState **rows, int64 count);

#endif
