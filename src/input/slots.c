/*
 * Taking values out of a tuple slot.  Reading the table is half of a fit's time, and a stored row
 * with no NULL has each column of a fixed width at a fixed offset.  So such rows skip PostgreSQL's
 * general loop, slot_getsomeattrs.  That makes a whole fit of 8 or 32 columns 1.2 to 1.3 times as
 * quick.  Where a plan only scans such a table, its rows are not even put in a slot.
 */
#include "input/slots.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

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
    RowReceiver receive;
    void *context;
    MemoryContext row_context;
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

SlotReader *slot_reader_create(TupleDesc row, int count, RowReceiver receive, void *context)
{
    SlotReader *reader = palloc(sizeof(SlotReader));
    ColumnRun *runs = palloc(count * sizeof(ColumnRun));

    *reader = (SlotReader){
        count,
        find_runs(row, count, runs),
        runs,
        palloc(count * sizeof(Datum)),
        palloc0(count * sizeof(bool)),
        receive,
        context,
        AllocSetContextCreate(CurrentMemoryContext, "cluster row", ALLOCSET_DEFAULT_SIZES)};
    return reader;
}

/*
 * A page is filled from its end, so the rows that come next lie at lower addresses.  A table that
 * was read in order mostly has its next page in the next buffer.
 */
static inline void prefetch_next_rows(const HeapTupleData *tuple)
{
    const uintptr_t row = (uintptr_t)tuple->t_data;

    for (uint32 offset = 0; offset < Min(tuple->t_len, BYTES_AHEAD); offset += LINE_BYTES) {
        __builtin_prefetch((const void *)(row - BYTES_AHEAD + offset));
        __builtin_prefetch((const void *)(row + BLCKSZ + offset));
    }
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

static inline void deliver(const SlotReader *reader, const Datum *values, const bool *nulls)
{
    MemoryContext previous = MemoryContextSwitchTo(reader->row_context);

    reader->receive(reader->context, values, nulls);
    MemoryContextSwitchTo(previous);
    if (!reader->row_context->isReset)
        MemoryContextReset(reader->row_context);
}

/* Returns false for a row that needs PostgreSQL's loop.  A row from before ADD COLUMN is shorter.
 */
static pg_attribute_always_inline bool read_in_place(const SlotReader *reader,
                                                     const HeapTupleData *tuple)
{
    prefetch_next_rows(tuple);
    if (reader->run_count == 0 || HeapTupleHasNulls(tuple) ||
        (int)HeapTupleHeaderGetNatts(tuple->t_data) < reader->count)
        return false;
    read_runs(*reader, (const char *)tuple->t_data + tuple->t_data->t_hoff);
    deliver(reader, reader->values, reader->no_nulls);
    return true;
}

static inline void read_by_slot(const SlotReader *reader, TupleTableSlot *slot)
{
    slot_getsomeattrs(slot, reader->count);
    deliver(reader, slot->tts_values, slot->tts_isnull);
}

void slot_read(SlotReader *reader, TupleTableSlot *slot)
{
    const HeapTupleData *tuple =
        TTS_IS_BUFFERTUPLE(slot) ? ((BufferHeapTupleTableSlot *)slot)->base.tuple : NULL;

    if (tuple == NULL || !read_in_place(reader, tuple))
        read_by_slot(reader, slot);
}

/* The scan that a plan has begun, if the plan adds nothing to it: no filter, and so no policy. */
static TableScanDesc bare_heap_scan(const PlanState *plan)
{
    const ScanState *scan = (const ScanState *)plan;

    return IsA(plan, SeqScanState) && plan->qual == NULL && plan->ps_ProjInfo == NULL &&
                   plan->instrument == NULL &&
                   scan->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine()
               ? scan->ss_currentScanDesc
               : NULL;
}

bool slot_read_plan(SlotReader *reader, PlanState *plan, int most_rows, const bool *stop)
{
    TableScanDesc heap = bare_heap_scan(plan);

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < most_rows && !*stop; i++) {
        if (heap != NULL) {
            HeapTuple tuple = heap_getnext(heap, ForwardScanDirection);

            if (tuple == NULL)
                return false;
            if (!read_in_place(reader, tuple))
                read_by_slot(reader,
                             ExecStoreBufferHeapTuple(tuple, ((ScanState *)plan)->ss_ScanTupleSlot,
                                                      ((HeapScanDesc)heap)->rs_cbuf));
        } else {
            TupleTableSlot *slot = ExecProcNode(plan);

            if (TupIsNull(slot))
                return false;
            slot_read(reader, slot);
        }
    }
    return true;
}
