/* Finding the triggers that stamp a row. */
#include "segment/run/stamps.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "rewrite/rewriteManip.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "segment/store/give_way.h"

/* For each trigger of each partition. */
#define MOST_ROWS_TRIED 1000
#define MOST_MS_TRIED 50

typedef struct StampTrial {
    const Segmentation *segmentation;
    Relation table;
    Trigger *trigger;
    FmgrInfo function;
    TupleTableSlot *row;
    Stamps *stamps;
} StampTrial;

/*
 * Many such triggers first ask whether the row has changed, so the old one differs in one column.
 */
static HeapTuple earlier_version(const StampTrial *trial, HeapTuple row)
{
    TupleDesc columns = RelationGetDescr(trial->table);
    int changed = get_attnum(RelationGetRelid(trial->table), trial->segmentation->column);
    bool is_null = changed <= 0 || !heap_attisnull(row, changed, columns);
    Datum one = Int64GetDatum(1);

    for (int number = columns->natts; changed <= 0 && number > 0; number--) {
        if (TupleDescAttr(columns, number - 1)->attnotnull || number == 1)
            changed = number;
    }
    return heap_modify_tuple_by_cols(row, columns, 1, &changed, &one, &is_null);
}

static void note_changes(const StampTrial *trial, HeapTuple given, HeapTuple returned)
{
    TupleDesc columns = RelationGetDescr(trial->table);
    Stamps *stamps = trial->stamps;

    for (int number = 1; number <= columns->natts; number++) {
        Form_pg_attribute column = TupleDescAttr(columns, number - 1);
        const char *name = NameStr(column->attname);
        bool was_null;
        bool is_null;
        const Datum was = heap_getattr(given, number, columns, &was_null);
        const Datum now = heap_getattr(returned, number, columns, &is_null);

        if (column->attisdropped || column->attgenerated != '\0' ||
            strcmp(name, trial->segmentation->column) == 0 ||
            (was_null == is_null &&
             (is_null || datum_image_eq(was, now, column->attbyval, column->attlen))))
            continue;
        stamps->triggers = list_append_unique_oid(stamps->triggers, trial->trigger->tgoid);
        if (!has_name(stamps->trigger_names, trial->trigger->tgname))
            stamps->trigger_names = lappend(stamps->trigger_names, pstrdup(trial->trigger->tgname));
        if (!has_name(stamps->columns, name))
            stamps->columns = lappend(stamps->columns, pstrdup(name));
    }
}

static bool would_fire(const StampTrial *trial, HeapTuple earlier)
{
    if (trial->trigger->tgqual == NULL)
        return true;

    Node *condition = stringToNode(trial->trigger->tgqual);
    EState *state = CreateExecutorState();
    ExprContext *rows = GetPerTupleExprContext(state);

    ChangeVarNodes(condition, PRS2_OLD_VARNO, INNER_VAR, 0);
    ChangeVarNodes(condition, PRS2_NEW_VARNO, OUTER_VAR, 0);
    rows->ecxt_outertuple = trial->row;
    rows->ecxt_innertuple = ExecStoreHeapTuple(
        earlier,
        MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(trial->table)),
                                 &TTSOpsHeapTuple),
        false);

    const bool fires = ExecQual(ExecPrepareQual(list_make1(condition), state), rows);

    FreeExecutorState(state);
    return fires;
}

static void try_row(StampTrial *trial)
{
    HeapTuple row = ExecCopySlotHeapTuple(trial->row);
    TriggerData event = {.type = T_TriggerData,
                         .tg_event =
                             TRIGGER_EVENT_UPDATE | TRIGGER_EVENT_ROW | TRIGGER_EVENT_BEFORE,
                         .tg_relation = trial->table,
                         .tg_trigtuple = earlier_version(trial, row),
                         .tg_newtuple = heap_copytuple(row),
                         .tg_trigger = trial->trigger,
                         .tg_trigslot = trial->row,
                         .tg_newslot = trial->row};
    LOCAL_FCINFO(call, 0);

    if (!would_fire(trial, event.tg_trigtuple))
        return;
    InitFunctionCallInfoData(*call, &trial->function, 0, InvalidOid, (Node *)&event, NULL);

    HeapTuple returned = (HeapTuple)DatumGetPointer(FunctionCallInvoke(call));

    if (returned != NULL && !call->isnull)
        note_changes(trial, row, returned);
}

static void try_trigger(void *argument)
{
    StampTrial *trial = argument;
    const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MOST_MS_TRIED);
    TableScanDesc scan =
        table_beginscan_strat(trial->table, GetActiveSnapshot(), 0, NULL, true, false);

    set_for_now("client_min_messages", "error");
    trial->row = table_slot_create(trial->table, NULL);
    fmgr_info(trial->trigger->tgfoid, &trial->function);
    for (int rows = 0; rows < MOST_ROWS_TRIED && GetCurrentTimestamp() < end &&
                       table_scan_getnextslot(scan, ForwardScanDirection, trial->row);
         rows++)
        try_row(trial);
    ExecDropSingleTupleTableSlot(trial->row);
    table_endscan(scan);
}

static bool may_stamp(const Trigger *trigger)
{
    return TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE,
                                TRIGGER_TYPE_UPDATE) &&
           trigger->tgnattr == 0 &&
           strncmp(trigger->tgname, TRIGGER_PREFIX, strlen(TRIGGER_PREFIX)) != 0 &&
           (trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN ||
            trigger->tgenabled == TRIGGER_FIRES_ALWAYS);
}

static void try_partition(StampTrial trial)
{
    const TriggerDesc *triggers = CopyTriggerDesc(trial.table->trigdesc);

    for (int i = 0; i < triggers->numtriggers; i++) {
        trial.trigger = &triggers->triggers[i];
        if (may_stamp(trial.trigger))
            try_and_undo(try_trigger, &trial);
    }
}

Stamps find_stamps(const Segmentation *segmentation)
{
    const List *family = find_all_inheritors(segmentation->target, NoLock, NULL);
    Stamps stamps = {0};

    push_new_snapshot();
    for (int i = 0; i < list_length(family); i++) {
        Relation table = table_open(list_nth_oid(family, i), AccessShareLock);

        if (table->rd_rel->relkind == RELKIND_RELATION && table->trigdesc != NULL &&
            table->trigdesc->trig_update_before_row)
            try_partition((StampTrial){segmentation, table, .stamps = &stamps});
        table_close(table, NoLock);
    }
    PopActiveSnapshot();
    return stamps;
}
