/*
 * Taking values out of a tuple slot.  Reading the table is half of a fit's time, and a stored row
 * with no NULL has each column of a fixed width at a fixed offset.  So such rows skip PostgreSQL's
 * general loop, slot_getsomeattrs.  That makes a whole fit of 8 or 32 columns 1.2 to 1.3 times as
 * quick.
 */
#include "input/slots.h"

#include "access/htup_details.h"

#include "engine/runtime/prefetch.h"

/* How far ahead to prefetch in a page: a few rows of a narrow table. */
#define BYTES_AHEAD 1024

/* Neighbouring columns of one length, with no padding between them. */
typedef struct ColumnRun {
    uint16 offset;
    uint16 length;
    uint16 count;
} ColumnRun;

struct SlotReader {
    int count;
    int run_count; /* 0 unless every column is passed by value */
    ColumnRun *runs;
    Datum *values;
    bool *no_nulls;
};

/* Returns how many runs there are. */
static int find_runs(TupleDesc row, int count, ColumnRun *runs)
{
    uintptr_t offset = 0;
    int found = 0;

    for (int i = 0; i < count; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row, i);
        const uintptr_t start = att_align_nominal(offset, attribute->attalign);

        if (!attribute->attbyval)
            return 0;
        if (found == 0 || start != offset || runs[found - 1].length != attribute->attlen)
            runs[found++] = (ColumnRun){(uint16)start, (uint16)attribute->attlen, 0};
        runs[found - 1].count++;
        offset = start + attribute->attlen;
    }
    return found;
}

SlotReader *slot_reader_create(TupleDesc row, int count, MemoryContext context)
{
    SlotReader *reader = MemoryContextAlloc(context, sizeof(SlotReader));
    ColumnRun *runs = MemoryContextAlloc(context, count * sizeof(ColumnRun));

    *reader = (SlotReader){count, find_runs(row, count, runs), runs,
                           MemoryContextAlloc(context, count * sizeof(Datum)),
                           MemoryContextAllocZero(context, count * sizeof(bool))};
    return reader;
}

/* A page is filled from its end, so the rows that come next lie at lower addresses. */
static inline void prefetch_rows_below(const HeapTupleData *tuple)
{
    uintptr_t below = (uintptr_t)tuple->t_data - BYTES_AHEAD;

    for (uint32 offset = 0; offset < Min(tuple->t_len, BYTES_AHEAD); offset += LINE_BYTES)
        __builtin_prefetch((const void *)(below + offset));
}

static inline void read_runs(SlotReader reader, const char *data)
{
    Datum *value = reader.values;

    for (const ColumnRun *run = reader.runs; run < reader.runs + reader.run_count; run++) {
        const char *from = data + run->offset;
        const int length = run->length;
        int left = run->count;

        for (; length == sizeof(Datum) && left >= 2; left -= 2, value += 2, from += 2 * length)
            memcpy(value, from, 2 * sizeof(Datum));
        for (; left > 0; left--, from += length)
            *value++ = fetch_att(from, true, length);
    }
}

SlotValues slot_read(SlotReader *reader, TupleTableSlot *slot)
{
    const HeapTupleData *tuple =
        TTS_IS_BUFFERTUPLE(slot) ? ((BufferHeapTupleTableSlot *)slot)->base.tuple : NULL;

    if (tuple != NULL) {
        prefetch_rows_below(tuple);

        /* A row from before ADD COLUMN is shorter. */
        if (reader->run_count > 0 && !HeapTupleHasNulls(tuple) &&
            (int)HeapTupleHeaderGetNatts(tuple->t_data) >= reader->count) {
            read_runs(*reader, (const char *)tuple->t_data + tuple->t_data->t_hoff);
            return (SlotValues){reader->values, reader->no_nulls};
        }
    }
    slot_getsomeattrs(slot, reader->count);
    return (SlotValues){slot->tts_values, slot->tts_isnull};
}
