/*
 * FOR NO KEY UPDATE SKIP LOCKED for one row, as a condition in an UPDATE.
 *
 * UPDATE has no SKIP LOCKED.  Joining it to a query that has finds each row twice, which costs half
 * as much again as the update.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(cluster_segment_try_lock);

/* The table of the last call, checked and locked for that role in that subtransaction. */
typedef struct Locker {
    Oid relation;
    Oid role;
    SubTransactionId subtransaction;
    TupleTableSlot *row;
    BlockNumber blocks; /* the table has at least so many */
} Locker;

/* Anyone can call the function, so it allows no more than the query would. */
static void check_may_lock(Oid relation)
{
    const AclMode needed = ACL_SELECT | ACL_UPDATE;

    PreventCommandIfReadOnly("SELECT FOR NO KEY UPDATE");
    if (get_rel_relkind(relation) != RELKIND_RELATION)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%u is not the OID of a plain table", relation));
    if (pg_class_aclmask(relation, GetUserId(), needed, ACLMASK_ALL) != needed ||
        check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relation));
}

static Locker *locker_for(FmgrInfo *call, Oid relation)
{
    Locker *last = call->fn_extra;

    if (last != NULL && last->relation == relation && last->role == GetUserId() &&
        last->subtransaction == GetCurrentSubTransactionId())
        return last;
    check_may_lock(relation);

    Relation table = table_open(relation, RowShareLock);
    MemoryContext previous = MemoryContextSwitchTo(call->fn_mcxt);
    Locker *locker = palloc(sizeof(Locker));

    /* No column is read, and the table's own descriptor would have to be released. */
    *locker = (Locker){
        relation, GetUserId(), GetCurrentSubTransactionId(),
        MakeSingleTupleTableSlot(CreateTemplateTupleDesc(0), table_slot_callbacks(table)), 0};
    MemoryContextSwitchTo(previous);
    table_close(table, NoLock);
    return call->fn_extra = locker;
}

/* Reading past the end would be reported as damaged data. */
static bool has_block(Locker *locker, Relation table, BlockNumber block)
{
    if (block >= locker->blocks)
        locker->blocks = RelationGetNumberOfBlocks(table);
    return block < locker->blocks;
}

/*
 * If the row has changed, its newest version is locked.  The UPDATE then moves on to that one, and
 * asks again with an address that its snapshot cannot see.
 */
Datum cluster_segment_try_lock(PG_FUNCTION_ARGS)
{
    /* Under a BEFORE trigger it asks again with no tableoid.  The row is left for a second pass. */
    if (!OidIsValid(PG_GETARG_OID(0)))
        PG_RETURN_BOOL(false);

    Locker *locker = locker_for(fcinfo->flinfo, PG_GETARG_OID(0));
    ItemPointerData address = *(ItemPointer)PG_GETARG_POINTER(1);
    Relation table = table_open(locker->relation, NoLock);
    TM_FailureData failure;
    /* Locking assumes that there is a row at the address. */
    bool is_locked =
        ItemPointerIsValid(&address) &&
        has_block(locker, table, ItemPointerGetBlockNumber(&address)) &&
        table_tuple_fetch_row_version(table, &address, SnapshotAny, locker->row) &&
        table_tuple_lock(table, &address, GetActiveSnapshot(), locker->row,
                         GetCurrentCommandId(true), LockTupleNoKeyExclusive, LockWaitSkip,
                         TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure) == TM_Ok;

    ExecClearTuple(locker->row);
    table_close(table, NoLock);
    PG_RETURN_BOOL(is_locked);
}
