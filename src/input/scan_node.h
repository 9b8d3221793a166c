/*
 * Reading a source with parallel workers.  The leader's own rows go to the RowReceiver, as in a
 * serial read.  A worker turns its rows into messages, and sends them to the leader.
 */
#ifndef INPUT_SCAN_NODE_H
#define INPUT_SCAN_NODE_H

#include "input/scan_plan.h"
#include "input/source.h"

#include "lib/stringinfo.h"
#include "storage/shm_mq.h"

/* A message of about this size is worth sending, and several fit in a queue. */
#define MESSAGE_BYTES 32768
#define MAX_MESSAGE_PARTS 7

/* Less memory than this for the queues makes a parallel read slower than a serial one. */
#define LEAST_QUEUE_MEMORY ((size_t)4 * MESSAGE_BYTES)

/* The leader's side.  Both callbacks get the RowReceiver's context. */
typedef struct Sharing {
    RowWork work;
    size_t queue_memory; /* the most that the queues may take together */

    /* Write what every worker starts from. */
    void (*describe)(void *context, StringInfo description);

    /* Take the next message of a worker.  It is aligned for a double. */
    void (*absorb)(void *context, int worker, StringInfo message);
} Sharing;

/* Run a plan from scan_plan under the active snapshot, for a selection with sharing and stop. */
void scan_node_run(PlannedStmt *plan, Selection selection, RowReceiver receive, void *context);

/* A worker's end of its queue. */
typedef struct Outbox Outbox;

/* Send the parts as one message.  It waits while the queue is full. */
void outbox_send(Outbox *outbox, const shm_mq_iovec *parts, int count);

/* Send a row as it was received, for the leader's RowReceiver. */
void outbox_send_row(Outbox *outbox, const Datum *values, const bool *nulls);

/* Read no more rows in this worker.  The leader must have reason to stop too. */
void outbox_close(Outbox *outbox);

/* The workers' side.  start returns the context of the other two. */
typedef struct WorkerMethods {
    void *(*start)(StringInfo description, Outbox *outbox);
    RowReceiver receive;
    void (*finish)(void *context);
} WorkerMethods;

/* For _PG_init, which a worker runs before it reads its plan. */
void scan_node_register(const WorkerMethods *methods);

#endif
