/* The rows of a source that parallel workers read, on their way to the leader's group. */
#ifndef CALL_SOURCE_BATCHES_H
#define CALL_SOURCE_BATCHES_H

#include "call/group.h"
#include "input/scan_node.h"

extern const WorkerMethods batch_worker_methods;

/* Write what those methods need to read rows as the call does. */
void batches_describe(const SourceCall *call, StringInfo description);

/* Some rows of one worker.  They lie in its message. */
typedef struct WorkerBatch {
    int count;
    const double *rows;    /* as a dataset stores them */
    const double *weights; /* NULL if all are 1 */
    const char *ids;
    const struct WorkerCodes *codes; /* per category */
} WorkerBatch;

/* Open a worker's next message, and learn its new levels.  *codes starts as NIL, for all workers.
 */
WorkerBatch batch_open(RowGroup *group, List **codes, int worker, StringInfo message);

/*
 * Move the first row of a batch into the group, and as many more as need no further memory.  So
 * the group grows by the same steps as in a serial read.
 */
void batch_move_rows(WorkerBatch *batch, RowGroup *group);

#endif
