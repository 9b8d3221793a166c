/*
 * Reading the table is half of a fit's time.  A stored row with no NULL has each column of a fixed
 * width at a fixed offset, so such rows skip PostgreSQL's general loop.
 */
#include "features/slots.h"

#include "access/htup_details.h"

#define BYTES_AHEAD 1024
#define LINE_BYTES 64

typedef struct Place {
    uint16 offset;
    uint16 length;
} Place;

struct SlotReader {
    int count;
    Place *places; /* NULL unless every column is passed by value */
    Datum *values;
    bool *no_nulls;
};

SlotReader *slot_reader_create(TupleDesc row, int count, MemoryContext context)
{
    SlotReader *reader = MemoryContextAlloc(context, sizeof(SlotReader));
    uintptr_t offset = 0;

    *reader = (SlotReader){count, MemoryContextAlloc(context, count * sizeof(Place)),
                           MemoryContextAlloc(context, count * sizeof(Datum)),
                           MemoryContextAllocZero(context, count * sizeof(bool))};
    for (int i = 0; i < count && reader->places != NULL; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row, i);

        offset = att_align_nominal(offset, attribute->attalign);
        reader->places[i] = (Place){(uint16)offset, (uint16)attribute->attlen};
        offset += attribute->attlen;
        if (!attribute->attbyval)
            reader->places = NULL;
    }
    return reader;
}

/* A page's rows lie in descending order, and nothing has touched the next ones yet. */
static inline void prefetch_rows_below(const HeapTupleData *tuple)
{
    uintptr_t below = (uintptr_t)tuple->t_data - BYTES_AHEAD;

    for (uint32 offset = 0; offset < Min(tuple->t_len, BYTES_AHEAD); offset += LINE_BYTES)
        __builtin_prefetch((const void *)(below + offset));
}

static inline void read_places(SlotReader reader, const char *data)
{
    for (int i = 0; i < reader.count; i++) {
        const char *value = data + reader.places[i].offset;

        reader.values[i] = likely(reader.places[i].length == sizeof(Datum))
                               ? *(const Datum *)value
                               : fetch_att(value, true, reader.places[i].length);
    }
}

SlotValues slot_read(SlotReader *reader, TupleTableSlot *slot)
{
    const HeapTupleData *tuple =
        TTS_IS_BUFFERTUPLE(slot) ? ((BufferHeapTupleTableSlot *)slot)->base.tuple : NULL;

    if (tuple != NULL) {
        prefetch_rows_below(tuple);

        /* A row from before ADD COLUMN is shorter. */
        if (reader->places != NULL && !HeapTupleHasNulls(tuple) &&
            (int)HeapTupleHeaderGetNatts(tuple->t_data) >= reader->count) {
            read_places(*reader, (const char *)tuple->t_data + tuple->t_data->t_hoff);
            return (SlotValues){reader->values, reader->no_nulls};
        }
    }
    slot_getsomeattrs(slot, reader->count);
    return (SlotValues){slot->tts_values, slot->tts_isnull};
}
