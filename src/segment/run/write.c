/*
 * Writing labels by the addresses of their rows.
 *
 * Each row is first locked without waiting, and passed over if another transaction holds it.  An
 * ordinary UPDATE then writes it, so that triggers, rules and constraints apply.  Those may want
 * other locks, so a group of rows is a step of give_way.h, and a group that fails is halved to find
 * the rows at fault.
 */
#include "segment/run/write.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/backend.h"
#include "segment/run/write_by_key.h"
#include "segment/store/give_way.h"

#include <math.h>

/* Past 64 subtransactions that have written, every other session's snapshots get slower. */
#define MOST_GROUPS 24
#define SMALLEST_GROUP 65536

/* Few enough that their pages stay in the CPU's cache from the locking to the UPDATE. */
#define STATEMENT_ROWS 2048

/*
 * Row triggers may be slow, so under them rows are locked no further ahead than this many UPDATEs
 * need.
 */
#define TRIGGERED_STATEMENTS 64

/* With a commit after each group: how long one should hold its rows. */
#define COMMIT_SECONDS 0.04

typedef struct WriteGroup {
    Writer *writer;
    const Reading *reading;
    const Batch *batch;
    RowState **rows; /* in the order of partitions and addresses */
    int64 count;
    Parameter segments; /* an array of 1 to k */
    bool is_exact;      /* each row was written as it was read, and nothing else happened */
} WriteGroup;

static bool has_update_trigger(Relation table, bool for_rows)
{
    for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &table->trigdesc->triggers[i];

        if (!trigger->tgisinternal && TRIGGER_FOR_UPDATE(trigger->tgtype) &&
            (TRIGGER_FOR_ROW(trigger->tgtype) != 0) == for_rows)
            return true;
    }
    return false;
}

/* Such effects come once for each UPDATE, and only for one that names the table. */
static bool reacts_to_statements(Relation table)
{
    return table->rd_rules != NULL || has_update_trigger(table, false);
}

/* Through its parent, each address would be tried in every partition. */
static bool can_update_directly(Relation partition, AttrNumber column)
{
    const Oid table = RelationGetRelid(partition);
    const AclMode needed = ACL_SELECT | ACL_UPDATE;
    Bitmapset *bounded = NULL;

    pull_varattnos((Node *)RelationGetPartitionQual(partition), 1, &bounded);
    return !reacts_to_statements(partition) &&
           !bms_is_member(column - FirstLowInvalidHeapAttributeNumber, bounded) &&
           pg_class_aclmask(table, GetUserId(), needed, ACLMASK_ALL) == needed &&
           check_enable_rls(table, InvalidOid, true) != RLS_ENABLED &&
           has_schema_usage(RelationGetNamespace(partition));
}

/* One partition, open for locking its rows. */
typedef struct Locker {
    Relation table;
    TupleTableSlot *slot;
    AttrNumber column;
    LockTupleMode mode;
    BlockNumber blocks;
} Locker;

static bool fetch_version(const Locker *locker, ItemPointer address, TransactionId xmin)
{
    bool is_null;

    return ItemPointerGetBlockNumber(address) < locker->blocks &&
           table_tuple_fetch_row_version(locker->table, address, SnapshotAny, locker->slot) &&
           DatumGetTransactionId(
               slot_getsysattr(locker->slot, MinTransactionIdAttributeNumber, &is_null)) == xmin;
}

static bool still_has_label(const Locker *locker, const RowState *row)
{
    const Oid type = TupleDescAttr(RelationGetDescr(locker->table), locker->column - 1)->atttypid;
    bool is_null;
    const Datum value = slot_getattr(locker->slot, locker->column, &is_null);

    return stored_label(value_type_of(type), value, is_null) == row->labels[LABEL_STORED];
}

/*
 * Lock the row's newest version, and set its address.  If it has changed since it was read, it is
 * as if we had written first; unless the change was to the label.
 */
static bool lock_row(const Locker *locker, const RowState *row, ItemPointer address)
{
    TransactionId xmin = row->xmin;
    TM_FailureData next;

    while (fetch_version(locker, address, xmin) &&
           (xmin == row->xmin || still_has_label(locker, row))) {
        const TM_Result result =
            table_tuple_lock(locker->table, address, GetActiveSnapshot(), locker->slot,
                             GetCurrentCommandId(true), locker->mode, LockWaitSkip, 0, &next);

        if (result != TM_Updated || IsolationUsesXactSnapshot() ||
            ItemPointerIndicatesMovedPartitions(&next.ctid))
            return result == TM_Ok;
        *address = next.ctid;
        xmin = next.xmax;
        CHECK_FOR_INTERRUPTS();
    }
    return false;
}

static bool is_rewritten(const Reading *reading, Oid table)
{
    for (int i = 0; i < list_length(reading->partitions); i++) {
        const ReadPartition *partition = list_nth(reading->partitions, i);

        if (partition->table == table)
            return partition->file != relation_file(table);
    }
    return true;
}

typedef struct Change {
    ItemPointerData address;
    int32 label;
} Change;

static int compare_changes(const void *a, const void *b)
{
    return ItemPointerCompare(&((Change *)a)->address, &((Change *)b)->address);
}

static void update_rows(WriteGroup *group, const Locker *locker, const char *statement,
                        RowState **rows, int count)
{
    MemoryContext caller = begin_work();
    Change *changes = palloc(count * sizeof(Change));
    Datum *addresses = palloc(count * sizeof(Datum));
    Datum *labels = palloc(count * sizeof(Datum));
    bool is_sorted = true;
    int locked = 0;

    for (int i = 0; i < count; i++) {
        Change *change = &changes[locked];

        CHECK_FOR_INTERRUPTS();
        *change = (Change){rows[i]->address, rows[i]->labels[LABEL_WANTED]};
        locked += locker->slot == NULL || lock_row(locker, rows[i], &change->address);
        is_sorted &= ItemPointerEquals(&change->address, &rows[i]->address);
    }
    if (locker->slot != NULL)
        ExecClearTuple(locker->slot);
    if (!is_sorted)
        qsort(changes, locked, sizeof(Change), compare_changes);
    for (int i = 0; i < locked; i++) {
        addresses[i] = PointerGetDatum(&changes[i].address);
        labels[i] = Int32GetDatum(changes[i].label);
    }

    const int64 written =
        locked == 0
            ? 0
            : sql_run_without(statement,
                              PARAMETERS(array_parameter(TIDOID, addresses, locked),
                                         array_parameter(INT4OID, labels, locked), group->segments),
                              group->writer->idle_triggers)
                  .count;

    group->is_exact &= is_sorted && written == count;
    end_work(caller, NULL);
}

/*
 * $1 holds the addresses in order, $2 their labels, and $3 turns the label 0 into NULL.
 * width_bucket is a binary search; a join would start a scan, with a system call, for each row.
 */
static char *update_statement(const Segmentation *segmentation, Oid partition, bool is_direct)
{
    return psprintf(
        "UPDATE %s%s t SET %s = $3[$2[pg_catalog.width_bucket(t.ctid, $1)]] WHERE t.ctid" SQL_EQUALS
        "ANY ($1)%s",
        is_direct ? "ONLY " : "", qualified_name(is_direct ? partition : segmentation->target),
        quote_identifier(segmentation->column),
        is_direct ? "" : psprintf(" AND t.tableoid" SQL_EQUALS "'%u'::pg_catalog.oid", partition));
}

static void write_partition(WriteGroup *group, Relation target, RowState **rows, int64 count)
{
    const Segmentation *segmentation = group->writer->segmentation;
    const Oid partition = rows[0]->partition;

    /* Between two commits it may have been dropped, detached or rewritten. */
    if (is_rewritten(group->reading, partition) ||
        (group->writer->commit != NULL &&
         !list_member_oid(find_all_inheritors(segmentation->target, NoLock, NULL), partition))) {
        group->is_exact = false;
        return;
    }

    if (group->reading->is_on_citus) {
        group->is_exact &= write_by_key(group->writer, group->batch, rows, count) == count &&
                           !reacts_to_statements(target) && !has_update_trigger(target, true) &&
                           !has_subclass(partition);
        return;
    }

    Relation table = table_open(partition, RowExclusiveLock);

    const AttrNumber column = get_attnum(partition, segmentation->column);
    const bool is_whole = reacts_to_statements(target);
    const bool is_quiet = !is_whole && !has_update_trigger(table, true);
    const char *statement = update_statement(segmentation, partition,
                                             partition == segmentation->target ||
                                                 (!is_whole && can_update_directly(table, column)));

    /* An UPDATE of a column that a foreign key could refer to takes the stronger lock. */
    const bool is_key = bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
                                      RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_KEY));
    const Locker locker = {
        table, group->writer->is_alone && is_quiet ? NULL : table_slot_create(table, NULL), column,
        is_key ? LockTupleExclusive : LockTupleNoKeyExclusive, RelationGetNumberOfBlocks(table)};
    const bool may_be_slow = !is_quiet && group->writer->commit == NULL;
    const int64 step = is_whole      ? count
                       : may_be_slow ? Min(count / TRIGGERED_STATEMENTS + 1, STATEMENT_ROWS)
                                     : STATEMENT_ROWS;

    group->is_exact &= is_quiet;
    for (int64 first = 0; first < count; first += step)
        update_rows(group, &locker, statement, rows + first, (int)Min(step, count - first));
    if (locker.slot != NULL)
        ExecDropSingleTupleTableSlot(locker.slot);
    table_close(table, NoLock);
}

/* At the commit, a deferred trigger would wait for its locks for as long as it liked. */
static void fire_deferred_triggers(Oid table)
{
    const char *names = sql_text(
        sql_look_up(
            "SELECT string_agg(DISTINCT format('%s.%I', connamespace::regnamespace, conname),"
            " ', ') FROM pg_trigger JOIN pg_constraint c ON c.oid = tgconstraint"
            " WHERE tgrelid = $1 AND tginitdeferred AND has_schema_privilege(connamespace, "
            "'USAGE')",
            PARAMETERS(oid_parameter(table))),
        0, 0);

    if (names != NULL) {
        sql_run(psprintf("SET CONSTRAINTS %s IMMEDIATE", names), NULL);
        sql_run(psprintf("SET CONSTRAINTS %s DEFERRED", names), NULL);
    }
}

static void write_group(void *argument)
{
    WriteGroup *group = argument;
    MemoryContext caller = begin_work();
    Relation target = table_open(group->writer->segmentation->target, RowExclusiveLock);

    push_new_snapshot();
    for (int64 first = 0, end = 1; first < group->count; first = end++) {
        while (end < group->count && group->rows[end]->partition == group->rows[first]->partition)
            end++;
        write_partition(group, target, group->rows + first, end - first);
        fire_deferred_triggers(group->rows[first]->partition);
    }
    PopActiveSnapshot();
    table_close(target, NoLock);
    end_work(caller, NULL);
}

static double seconds_since(TimestampTz start)
{
    return (double)(GetCurrentTimestamp() - start) / USECS_PER_SEC;
}

/* Once it is out of patience, a group that fails is left for the next run. */
static bool write_or_halve(WriteGroup group)
{
    Writer *writer = group.writer;
    const TimestampTz start = GetCurrentTimestamp();
    WriteGroup rest = group;

    if (try_briefly(write_group, &group)) {
        if (writer->commit != NULL)
            writer->commit(writer);
        return group.is_exact;
    }
    writer->seconds_lost += seconds_since(start);
    if (group.count == 1 || writer->seconds_lost > patience_or(USUAL_PATIENCE))
        return false;
    group.count /= 2;
    rest.rows += group.count;
    rest.count -= group.count;
    write_or_halve(group);
    write_or_halve(rest);
    return false;
}

static int compare_places(const void *first, const void *second)
{
    RowState *a = *(RowState *const *)first;
    RowState *b = *(RowState *const *)second;

    CHECK_FOR_INTERRUPTS();
    return a->partition != b->partition ? (a->partition < b->partition ? -1 : 1)
                                        : ItemPointerCompare(&a->address, &b->address);
}

static Parameter all_segments(int k)
{
    Datum *numbers = palloc(k * sizeof(Datum));

    for (int i = 0; i < k; i++)
        numbers[i] = Int32GetDatum(i + 1);
    return array_parameter(INT4OID, numbers, k);
}

/*
 * A group may take long whatever its size, as with a slow statement trigger, a thousand partitions
 * or distant workers.  The quickest shows how long, and the rows get at least as much time again.
 */
static int64 next_commit_size(int64 size, double seconds, double *quickest)
{
    *quickest = fmin(*quickest, seconds);

    const double growth = fmax(COMMIT_SECONDS, 2 * *quickest) / fmax(seconds, 1e-6);

    return (int64)ceil((double)size * fmin(growth, 2));
}

static bool is_not_null(const Segmentation *segmentation)
{
    HeapTuple column = SearchSysCacheCopyAttName(segmentation->target, segmentation->column);

    return HeapTupleIsValid(column) && ((Form_pg_attribute)GETSTRUCT(column))->attnotnull;
}

/* In a column that is NOT NULL, a row that has lost its features keeps its label. */
static bool write_batch(Writer *writer, const Reading *reading, const Batch *batch)
{
    RowState **stale = palloc_extended(batch->rows.count * sizeof(RowState *), MCXT_ALLOC_HUGE);
    int64 count = 0;
    bool is_exact = true;
    const bool needs_label = is_not_null(writer->segmentation);

    for (RowState *row = batch->states; row < batch->states + batch->rows.count; row++) {
        if (row->labels[LABEL_STORED] == row->labels[LABEL_WANTED])
            continue;
        if (needs_label && row->labels[LABEL_WANTED] == NO_SEGMENT)
            is_exact = false;
        else
            stale[count++] = row;
    }
    qsort(stale, count, sizeof(RowState *), compare_places);

    const Parameter segments = all_segments(writer->segmentation->record.model->k);
    int64 size =
        writer->commit != NULL ? 1 : Max(SMALLEST_GROUP, reading->rows->count / MOST_GROUPS + 1);
    double quickest = INFINITY;

    for (int64 first = 0; first < count;) {
        const WriteGroup group = {writer,   reading, batch, stale + first, Min(size, count - first),
                                  segments, true};
        const TimestampTz start = GetCurrentTimestamp();
        const double lost = writer->seconds_lost;

        is_exact &= write_or_halve(group);
        first += group.count;
        if (writer->commit == NULL)
            continue;
        size = next_commit_size(size, seconds_since(start), &quickest);

        /* Each transaction has patience of its own. */
        if (writer->seconds_lost == lost)
            writer->seconds_lost = 0;
    }
    pfree(stale);
    return is_exact;
}

bool write_labels(Writer *writer, Reading *reading)
{
    bool is_exact = writer->commit == NULL;

    for (int index = 0; index < reading->rows->batch_count; index++)
        is_exact &= write_batch(writer, reading, spool_batch(reading->rows, index));
    return is_exact;
}
