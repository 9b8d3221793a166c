/*
 * Reading and writing the table of members.
 *
 * Its rows are chunks of keys and segments, in which a later entry overrides an earlier one.  A run
 * appends what changed, and writes it all anew once most entries are overridden.  A row for each
 * key would take five times the space, and an index to update.
 */
#include "segment/run/members.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "pg/backend.h"
#include "pg/settings.h"

#define CHUNK_ENTRIES 32768
#define CHUNK_BYTES (4 << 20)

/* Slots are fetched this many keys ahead, as each is a cache miss. */
#define LOOKAHEAD 16

typedef struct MemberSlot {
    uint64 key_hash; /* 0 in an empty slot */
    int32 segment;
    bool is_present;
} MemberSlot;

/*
 * A hash table with linear probing, for one share of the keys if they do not all fit in memory.
 * simplehash.h has no way to fetch a slot ahead, without which this takes three times as long.
 */
typedef struct MemberTable {
    Reading *reading;
    MemberSlot *slots;
    uint32 size;
    uint32 used;
    uint32 shares;
    uint32 share;
    int64 absent; /* members with a segment that no row has yet claimed */
    bool lists_absent;
} MemberTable;

static inline MemberSlot *home_slot(const MemberTable *table, uint64 key_hash)
{
    return &table->slots[(key_hash >> 32) * table->size >> 32];
}

/* The key's slot or an empty one; NULL if the key is in another share. */
static inline MemberSlot *find_slot(const MemberTable *table, uint64 key_hash)
{
    if (key_hash == 0 ||
        (table->shares > 1 && (uint32)key_hash / 2 % table->shares != table->share))
        return NULL;

    MemberSlot *slot = home_slot(table, key_hash);

    while (slot->key_hash != 0 && slot->key_hash != key_hash)
        slot = slot + 1 < table->slots + table->size ? slot + 1 : table->slots;
    return slot;
}

static _Noreturn void refuse_members(const Segmentation *segmentation)
{
    ereport(
        ERROR, errcode(ERRCODE_DATA_EXCEPTION),
        errmsg("table %s is not as the last run left it", side_name(segmentation, PART_MEMBERS)),
        errhint("Empty it. The next run fills it from the segment column."));
}

static void add_deleted(Reading *reading, const Datum *key, const MemberSlot *member)
{
    RowState *state;
    double *unused;
    Batch *batch = spool_add(reading->deleted, 1, &state, &unused);

    *unused = 0;
    *state = (RowState){.key_hash = member->key_hash,
                        .key_offset = batch->keys.len,
                        .labels[LABEL_RECORDED] = member->segment};
    for (int i = 0; i < list_length(reading->segmentation->record.key); i++) {
        const char *column = TextDatumGetCString(key[i]);

        appendBinaryStringInfoNT(&batch->keys, column, (int)strlen(column) + 1);
    }
}

static void read_chunk(void *context, const Datum *values, const bool *nulls)
{
    MemberTable *table = context;
    const Segmentation *segmentation = table->reading->segmentation;
    const int width = list_length(segmentation->record.key);
    Datum *keys;
    Datum *segments;
    int texts;
    int count;

    if (nulls[0] || nulls[1])
        refuse_members(segmentation);
    deconstruct_array(DatumGetArrayTypeP(values[0]), TEXTOID, -1, false, TYPALIGN_INT, &keys, NULL,
                      &texts);
    deconstruct_array(DatumGetArrayTypeP(values[1]), INT4OID, 4, true, TYPALIGN_INT, &segments,
                      NULL, &count);
    if (texts != (int64)count * width)
        refuse_members(segmentation);

    uint64 *hashes = palloc0((count + LOOKAHEAD) * sizeof(uint64));

    for (int i = 0; i < texts; i++) {
        const text *column = DatumGetTextPP(keys[i]);

        hashes[i / width] =
            extend_key_hash(hashes[i / width], VARDATA_ANY(column), VARSIZE_ANY_EXHDR(column));
    }
    for (int i = 0; i < count; i++) {
        MemberSlot *slot = find_slot(table, hashes[i]);
        const int32 segment = DatumGetInt32(segments[i]);

        __builtin_prefetch(home_slot(table, hashes[i + LOOKAHEAD]));
        if (slot == NULL)
            continue;
        if (table->lists_absent) {
            if (slot->segment != NO_SEGMENT && !slot->is_present)
                add_deleted(table->reading, keys + (size_t)i * width, slot);
            slot->is_present = true;
            continue;
        }
        table->used += slot->key_hash == 0;
        if (segment < NO_SEGMENT || segment > MAX_CLUSTERS || table->used == table->size)
            refuse_members(segmentation);
        table->absent += (segment != NO_SEGMENT) - (slot->segment != NO_SEGMENT);
        *slot = (MemberSlot){hashes[i], segment, false};
    }
}

static void scan_members(MemberTable *table)
{
    const Segmentation *segmentation = table->reading->segmentation;
    const char *query = psprintf("SELECT keys::text[], segments::integer[] FROM %s ORDER BY chunk",
                                 side_name(segmentation, PART_MEMBERS));
    const Identity earlier = become(segmentation->owner);

    source_scan((Selection){.query = query, .count = 2}, read_chunk, table);
    revert(earlier);
}

static void match_rows(MemberTable *table)
{
    for_each_row (row, table->reading->rows) {
        MemberSlot *slot = find_slot(table, row.state->key_hash);

        if (row.index + LOOKAHEAD < row.batch->rows.count)
            __builtin_prefetch(home_slot(table, row.state[LOOKAHEAD].key_hash));
        if (slot == NULL)
            continue;
        row.state->labels[LABEL_RECORDED] = slot->segment;
        table->absent -= slot->segment != NO_SEGMENT && !slot->is_present;
        slot->is_present = true;
    }
}

/*
 * The forms that the key's columns can hold: an enum's labels, each width of integer up to its own,
 * text, or else the type with its modifier.  Once a recorded form is gone, a recorded key may read
 * differently or not at all, and the members are taken from the column anew.
 */
static SqlResult key_forms(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    Datum *types = palloc(list_length(key) * sizeof(Datum));
    Datum *modifiers = palloc(list_length(key) * sizeof(Datum));

    for (int i = 0; i < list_length(key); i++) {
        const AttrNumber number = get_attnum(segmentation->target, list_nth(key, i));
        Oid type;
        int32 modifier;
        Oid collation;

        get_atttypetypmodcoll(segmentation->target, number, &type, &modifier, &collation);
        types[i] = ObjectIdGetDatum(getBaseTypeAndTypmod(type, &modifier));
        modifiers[i] = Int32GetDatum(modifier);
    }
    return sql_inspect(
        "SELECT forms, coalesce(forms @> $3, false) FROM (SELECT array_agg(place || ' ' || CASE"
        " WHEN bytes IS NOT NULL THEN 'int' || bytes"
        " WHEN typcategory = 'S' AND typname <> 'bpchar' THEN 'text'"
        " ELSE coalesce(enumlabel, typname || ' ' || modifier) END"
        " ORDER BY place, enumsortorder, bytes)::text[]"
        " FROM unnest($1, $2) WITH ORDINALITY k (type, modifier, place)"
        " JOIN pg_type t ON t.oid = type LEFT JOIN pg_enum ON enumtypid = type"
        " LEFT JOIN unnest('{2, 4, 8}'::integer[]) bytes"
        " ON typname IN ('int2', 'int4', 'int8') AND bytes <= typlen) f (forms)",
        PARAMETERS(array_parameter(OIDOID, types, list_length(key)),
                   array_parameter(INT4OID, modifiers, list_length(key)),
                   varlena_parameter(TEXTARRAYOID, segmentation->record.key_forms)),
        NULL);
}

void recall_members(Reading *reading)
{
    const Segmentation *segmentation = reading->segmentation;

    reading->deleted = spool_create(1);
    if (segmentation->record.key == NIL || !OidIsValid(segmentation->parts[PART_MEMBERS]) ||
        !DatumGetBool(sql_cell(key_forms(segmentation), 0, 1).value))
        return;

    const char *query = psprintf("SELECT coalesce(sum(cardinality(segments)), 0)::bigint,"
                                 " coalesce(max(chunk) + 1, 0)::integer FROM %s",
                                 side_name(segmentation, PART_MEMBERS));
    const Identity earlier = become(segmentation->owner);
    const SqlResult extent = sql_inspect(query, NULL, NULL);

    revert(earlier);
    reading->member_entries = DatumGetInt64(sql_cell(extent, 0, 0).value);
    reading->next_chunk = DatumGetInt32(sql_cell(extent, 0, 1).value);

    /* On most nights no labelled row was deleted, and nothing but a refresh wrote a label. */
    if (reading->next_chunk == 0 || reading->digest == (uint64)segmentation->record.digest)
        return;

    const int64 slots = reading->member_entries / 2 * 3;
    const int64 most_slots =
        (int64)(Min(settings_max_memory() / 4, MaxAllocSize / 2) / sizeof(MemberSlot));
    const uint32 shares = (uint32)(slots / most_slots + 1);
    const uint32 size = (uint32)(slots / shares + 1024);

    for (uint32 share = 0; share < shares; share++) {
        MemberTable table = {reading, palloc0(size * sizeof(MemberSlot)), size, .shares = shares,
                             .share = share};

        scan_members(&table);
        match_rows(&table);
        table.lists_absent = true;
        if (table.absent > 0)
            scan_members(&table);
        pfree(table.slots);
    }
    spool_finish(reading->deleted);
}

static int32 stored_segment(const RowState *state)
{
    return Max(state->labels[LABEL_STORED], NO_SEGMENT);
}

static bool has_moved(const RowState *state)
{
    return state->key_hash != 0 && stored_segment(state) != state->labels[LABEL_RECORDED];
}

static void key_texts(const RowCursor *row, int width, Datum *texts)
{
    const char *text = cursor_key(row);

    for (int i = 0; i < width; i++, text += strlen(text) + 1)
        texts[i] = CStringGetTextDatum(text);
}

typedef struct ChunkWriter {
    const Segmentation *segmentation;
    MemoryContext context; /* of the keys that wait */
    int chunk;
    int count;
    uint64 digest;
    Datum *keys;
    Datum segments[CHUNK_ENTRIES];
} ChunkWriter;

static void write_chunk(ChunkWriter *writer)
{
    const Segmentation *segmentation = writer->segmentation;

    sql_run_as_owner(
        segmentation->parts[PART_MEMBERS],
        psprintf("INSERT INTO %s (chunk, keys, segments) VALUES ($1, $2, $3)",
                 side_name(segmentation, PART_MEMBERS)),
        PARAMETERS(int4_parameter(writer->chunk++),
                   array_parameter(TEXTOID, writer->keys,
                                   writer->count * list_length(segmentation->record.key)),
                   array_parameter(INT4OID, writer->segments, writer->count)));
    writer->count = 0;
    MemoryContextReset(writer->context);
}

static void write_entries(ChunkWriter *writer, Spool *rows, bool writes_all)
{
    const int width = list_length(writer->segmentation->record.key);

    for_each_row (row, rows) {
        writer->digest += member_digest(row.state);
        if (writes_all ? row.state->key_hash == 0 || stored_segment(row.state) == NO_SEGMENT
                       : !has_moved(row.state))
            continue;
        key_texts(&row, width, writer->keys + (size_t)writer->count * width);
        writer->segments[writer->count++] = Int32GetDatum(stored_segment(row.state));
        if (writer->count == CHUNK_ENTRIES ||
            (writer->count % 64 == 0 &&
             MemoryContextMemAllocated(writer->context, false) > CHUNK_BYTES))
            write_chunk(writer);
    }
}

void save_members(Reading *reading, Record *record)
{
    const Segmentation *segmentation = reading->segmentation;
    const int width = list_length(segmentation->record.key);
    const bool writes_all =
        reading->next_chunk == 0 || reading->member_entries > 2 * reading->rows->count;

    if (width == 0)
        return;
    push_new_snapshot();
    record->key_forms = DatumGetArrayTypeP(sql_cell(key_forms(segmentation), 0, 0).value);
    PopActiveSnapshot();

    MemoryContext caller = begin_work();
    ChunkWriter *writer = palloc(sizeof(ChunkWriter));

    writer->segmentation = segmentation;
    writer->chunk = writes_all ? 0 : reading->next_chunk;
    writer->count = 0;
    writer->digest = 0;
    writer->keys = palloc(sizeof(Datum) * CHUNK_ENTRIES * width);
    if (writes_all)
        sql_run_as_owner(segmentation->parts[PART_MEMBERS],
                         psprintf("DELETE FROM %s", side_name(segmentation, PART_MEMBERS)), NULL);

    MemoryContext work = begin_work();

    writer->context = CurrentMemoryContext;
    write_entries(writer, reading->rows, writes_all);
    write_entries(writer, reading->deleted, writes_all);
    if (writer->count > 0)
        write_chunk(writer);
    reading->next_chunk = writer->chunk;
    record->digest = (int64)writer->digest;
    MemoryContextSwitchTo(work);
    end_work(caller, NULL);
}

void seed_members(Reading *reading, Record *record)
{
    if (reading->next_chunk == 0 && reading->labelled > 0)
        save_members(reading, record);
}

static EphemeralNamedRelation create_changes(int width)
{
    EphemeralNamedRelation changes = palloc0(sizeof(EphemeralNamedRelationData));
    TupleDesc row = CreateTemplateTupleDesc(width + 3);

    for (int i = 1; i <= width; i++)
        TupleDescInitEntry(row, (AttrNumber)i, psprintf("key%d", i), TEXTOID, -1, 0);
    TupleDescInitEntry(row, (AttrNumber)(width + 1), "was", INT4OID, -1, 0);
    TupleDescInitEntry(row, (AttrNumber)(width + 2), "now", INT4OID, -1, 0);
    TupleDescInitEntry(row, (AttrNumber)(width + 3), "cause", TEXTOID, -1, 0);
    changes->md = (EphemeralNamedRelationMetadataData){
        .name = "changes", .tupdesc = row, .enrtype = ENR_NAMED_TUPLESTORE};
    changes->reldata = tuplestore_begin_heap(false, false, work_mem);
    return changes;
}

static void add_change(EphemeralNamedRelation changes, const RowCursor *row, const char *cause)
{
    const int width = changes->md.tupdesc->natts - 3;
    const int32 was = row->state->labels[LABEL_RECORDED];
    const int32 now = stored_segment(row->state);
    Datum *values = palloc((width + 3) * sizeof(Datum));
    bool *nulls = palloc0((width + 3) * sizeof(bool));

    key_texts(row, width, values);
    values[width] = Int32GetDatum(was);
    nulls[width] = was == NO_SEGMENT;
    values[width + 1] = Int32GetDatum(now);
    nulls[width + 1] = now == NO_SEGMENT;
    values[width + 2] = CStringGetTextDatum(cause);
    tuplestore_putvalues(changes->reldata, changes->md.tupdesc, values, nulls);
    changes->md.enrtuples++;
    MemoryContextReset(CurrentMemoryContext);
}

Moves find_moves(const Reading *reading, bool is_new_fit)
{
    Moves moves = {.deleted = reading->deleted->count,
                   .rows = create_changes(list_length(reading->segmentation->record.key))};
    MemoryContext caller = begin_work();

    for_each_row (row, reading->rows) {
        const int32 *labels = row.state->labels;
        const bool is_new = labels[LABEL_RECORDED] == NO_SEGMENT;

        if (!has_moved(row.state))
            continue;
        moves.added += is_new;
        moves.moved += !is_new;
        add_change(moves.rows, &row,
                   is_new ? "new"
                   : is_new_fit || (labels[LABEL_EARLIER] == labels[LABEL_RECORDED] &&
                                    labels[LABEL_STORED] == labels[LABEL_WANTED])
                       ? "model"
                       : "data");
    }
    for_each_row (row, reading->deleted)
        add_change(moves.rows, &row, "deleted");
    end_work(caller, NULL);
    return moves;
}

void moves_free(Moves *moves)
{
    tuplestore_end(moves->rows->reldata);
}

char *typed_keys(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < list_length(key); i++)
        appendStringInfo(&list, "%skey%d::%s", i > 0 ? ", " : "", i + 1,
                         qualified_type(column_base_type(segmentation->target, list_nth(key, i))));
    return list.data;
}
