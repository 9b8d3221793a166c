/* Steps that give way in a conflict over locks. */
#include "segment/store/give_way.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "input/source.h"
#include "segment/store/sql.h"

#include <math.h>

/* A wait and a batch of work together stay well within the 200 ms that we may delay a session. */
#define LONGEST_WAIT_MS 50
#define PAUSE_MS 100

/* Whoever waits for us looks for a deadlock after deadlock_timeout.  We must be gone by then. */
static int brief_wait_ms(void)
{
    return Max(Min(LONGEST_WAIT_MS, DeadlockTimeout / 4), 1);
}

/* Under READ COMMITTED, a serialization failure is a row that moved to another partition. */
static bool is_conflict(int error_code)
{
    return error_code == ERRCODE_LOCK_NOT_AVAILABLE ||
           error_code == ERRCODE_T_R_DEADLOCK_DETECTED ||
           (error_code == ERRCODE_T_R_SERIALIZATION_FAILURE && !IsolationUsesXactSnapshot());
}

static void run_impatiently(Step step, void *argument)
{
    const int settings_level = NewGUCNestLevel();

    set_for_now("lock_timeout", psprintf("%d", brief_wait_ms()));
    set_for_now("deadlock_timeout", "1");
    set_for_now("log_lock_waits", "off");
    step(argument);

    /* A timeout that came just as the lock did is still pending. */
    CHECK_FOR_INTERRUPTS();
    AtEOXact_GUC(true, settings_level);
}

/* Returns the step's error, or NULL. */
static ErrorData *run_in_subtransaction(Step step, void *argument, bool keeps_work)
{
    MemoryContext caller = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(caller);
    PG_TRY();
    {
        run_impatiently(step, argument);
        if (keeps_work)
            ReleaseCurrentSubTransaction();
        else
            RollbackAndReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    CurrentResourceOwner = owner;
    return error;
}

const char *try_and_undo(Step step, void *argument)
{
    ErrorData *error = run_in_subtransaction(step, argument, false);

    if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
        ReThrowError(error);
    return error != NULL ? error->message : NULL;
}

void rehearse(Step step, void *argument)
{
    ErrorData *error = run_in_subtransaction(step, argument, false);

    if (error != NULL && !is_conflict(error->sqlerrcode))
        ReThrowError(error);
}

bool try_briefly(Step step, void *argument)
{
    ErrorData *error = run_in_subtransaction(step, argument, true);

    if (error == NULL)
        return true;
    if (!is_conflict(error->sqlerrcode))
        ReThrowError(error);
    FreeErrorData(error);
    return false;
}

bool try_cast(Step step, void *argument)
{
    ErrorData *error = run_in_subtransaction(step, argument, true);

    if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION &&
        error->sqlerrcode != ERRCODE_CANNOT_COERCE && error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION)
        ReThrowError(error);
    return error == NULL;
}

double patience_or(double seconds)
{
    return LockTimeout > 0 ? LockTimeout / 1000.0 : seconds;
}

bool keep_trying(Step step, void *argument, double seconds)
{
    const TimestampTz start = GetCurrentTimestamp();

    while (!try_briefly(step, argument)) {
        if ((double)(GetCurrentTimestamp() - start) >= seconds * USECS_PER_SEC)
            return false;

        /* A wait with no end is for a weak lock, behind which nobody queues. */
        if (isfinite(seconds)) {
            (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PAUSE_MS,
                            PG_WAIT_EXTENSION);
            ResetLatch(MyLatch);
        }
        CHECK_FOR_INTERRUPTS();
    }
    return true;
}

void insist(Step step, void *argument, double seconds, const char *what, const char *hint)
{
    if (!keep_trying(step, argument, patience_or(seconds)))
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("could not %s", what),
                errdetail("Another transaction kept using it."),
                errhint("Try again, or raise lock_timeout.%s%s", *hint != '\0' ? " " : "", hint));
}

void lock_with_partitions(Oid table, LOCKMODE mode)
{
    const int wait_ms = LockTimeout;
    const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), wait_ms);
    ListCell *cell;

    Assert(wait_ms > 0);
    LockRelationOid(table, mode);
    foreach (cell, find_all_inheritors(table, NoLock, NULL)) {
        if (!ConditionalLockRelationOid(lfirst_oid(cell), mode)) {
            LockTimeout = (int)Max(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end), 1);
            LockRelationOid(lfirst_oid(cell), mode);
        }
    }
    LockTimeout = wait_ms;
}

typedef struct LockingStatement {
    const char *text;
    Oid table;
    LOCKMODE mode;
} LockingStatement;

static void lock_and_run(void *argument)
{
    const LockingStatement *statement = argument;

    lock_with_partitions(statement->table, statement->mode);
    sql_run(statement->text, NULL);
}

void insist_on_statement(const char *statement, Oid table, LOCKMODE mode, double seconds,
                         const char *hint)
{
    insist(lock_and_run, &(LockingStatement){statement, table, mode}, seconds,
           psprintf("lock table %s to alter it", qualified_name(table)), hint);
}
