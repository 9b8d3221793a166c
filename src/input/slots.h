/* Taking the first values out of the rows that a query delivers. */
#ifndef INPUT_SLOTS_H
#define INPUT_SLOTS_H

#include "postgres.h"

#include "executor/tuptable.h"

struct PlanState;

/* Receives a row, in a memory context that is reset for the next. */
typedef void (*RowReceiver)(void *context, const Datum *values, const bool *nulls);

typedef struct SlotReader SlotReader;

/* For the first count columns of such rows.  It lives in the current memory context. */
SlotReader *slot_reader_create(TupleDesc row, int count, RowReceiver receive, void *context);

/* Hand a row to the receiver. */
void slot_read(SlotReader *reader, TupleTableSlot *slot);

/* The same for the next rows of a running plan, while *stop is false.  False if the plan has ended.
 */
bool slot_read_plan(SlotReader *reader, struct PlanState *plan, int most_rows, const bool *stop);

#endif
