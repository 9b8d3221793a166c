/* Taking the first values out of the rows that a query delivers. */
#ifndef INPUT_SLOTS_H
#define INPUT_SLOTS_H

#include "postgres.h"

#include "executor/tuptable.h"

typedef struct SlotReader SlotReader;

typedef struct SlotValues {
    const Datum *values;
    const bool *nulls;
} SlotValues;

/* For the first count columns of such rows. */
SlotReader *slot_reader_create(TupleDesc row, int count, MemoryContext context);

/* The values last until the next row. */
SlotValues slot_read(SlotReader *reader, TupleTableSlot *slot);

#endif
