/*
 * segment_trigger, and the trigger that it makes.
 *
 * The trigger never fails the application's write.  A row that it cannot place keeps the label that
 * it came with, and the next refresh says why.  It writes no log: a refresh finds its labels by
 * comparing the table with its members.
 */
#include "segment/trigger.h"

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "executor/tuptable.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "kmeans/predictor.h"
#include "segment/run/open.h"
#include "segment/store/give_way.h"

PG_FUNCTION_INFO_V1(cluster_segment_trigger);
PG_FUNCTION_INFO_V1(cluster_segment_label_row);

/* A partition inherits its parent's trigger, and a child of plain inheritance needs its own. */
static List *tables_with_own_trigger(Oid target)
{
    return get_rel_relkind(target) == RELKIND_PARTITIONED_TABLE
               ? list_make1_oid(target)
               : find_all_inheritors(target, NoLock, NULL);
}

void remove_trigger(void *argument)
{
    const Segmentation *segmentation = argument;
    const List *tables = tables_with_own_trigger(segmentation->target);

    for (int i = 0; i < list_length(tables); i++) {
        const Oid table = list_nth_oid(tables, i);

        if (!has_trigger(segmentation, table))
            continue;
        lock_with_partitions(table, AccessExclusiveLock);
        sql_run(
            psprintf("DROP TRIGGER %s ON %s", trigger_name(segmentation), qualified_name(table)),
            NULL);
    }
}

static bool is_partitioned_by_label(const Segmentation *segmentation)
{
    return sql_look_up("SELECT FROM pg_partition_tree($1) JOIN pg_attribute ON attrelid = relid "
                       "JOIN pg_depend ON"
                       " (classid, objid, objsubid, refobjid, deptype) = ('pg_class'::regclass, "
                       "relid, attnum, relid, 'i') WHERE attname = $2",
                       PARAMETERS(oid_parameter(segmentation->target),
                                  text_parameter(segmentation->column)))
               .count > 0;
}

static void check_can_label(const Segmentation *segmentation)
{
    const List *columns = segmentation->record.columns;
    const char *table = qualified_name(segmentation->target);

    if (segmentation->record.source != NULL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a segmentation with a source cannot have a trigger"),
                errdetail("A row's features are not in the row that is written."),
                errhint("Call segment_refresh() after loading, or schedule it."));
    if (is_partitioned_by_label(segmentation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("table %s is partitioned by its segment", table),
                errdetail("A trigger cannot send a row to another partition."),
                errhint("Call segment_refresh() after loading, or schedule it."));
    if (!segmentation->is_marked)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("column \"%s\" of table %s is not yet the segmentation's",
                       segmentation->column, table),
                errhint("Call segment_refresh() first."));
    for (int i = 0; i < list_length(columns); i++) {
        const char *name = require_column(segmentation->target, list_nth(columns, i));

        if (get_attgenerated(segmentation->target, get_attnum(segmentation->target, name)) != '\0')
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("feature \"%s\" of table %s is a generated column", name, table),
                    errdetail("Its value is worked out only after the triggers have fired."),
                    errhint("Call segment_refresh() after loading, or schedule it."));
    }
}

/* UPDATE OF the features would stop ALTER TABLE on them, and miss what other triggers set. */
Datum cluster_segment_trigger(PG_FUNCTION_ARGS)
{
    const Address address = address_of_call(fcinfo, 1);
    const bool is_enabled = required_boolean(fcinfo, 2, "enabled");
    Segmentation *segmentation = open_segmentation(address, TO_ALTER);
    const List *tables = tables_with_own_trigger(segmentation->target);

    if (!is_enabled) {
        insist(remove_trigger, segmentation, USUAL_PATIENCE,
               psprintf("lock table %s to drop its trigger", qualified_name(segmentation->target)),
               "");
        PG_RETURN_VOID();
    }
    check_can_label(segmentation);
    for (int i = 0; i < list_length(tables); i++)
        insist_on_statement(
            psprintf("CREATE OR REPLACE TRIGGER %s BEFORE INSERT OR UPDATE ON %s FOR EACH ROW"
                     " EXECUTE FUNCTION %s('%s')",
                     trigger_name(segmentation), qualified_name(list_nth_oid(tables, i)),
                     our_function(segmentation, "_segment_label_row"), segmentation->record.id),
            list_nth_oid(tables, i), ShareRowExclusiveLock, USUAL_PATIENCE, "");
    PG_RETURN_VOID();
}

/* What the trigger needs for one statement on one table. */
typedef struct RowLabeller {
    Predictor *predictor; /* NULL if it cannot label */
    int column;
    int attributes; /* the features lie among so many */
    Datum *values;
    bool *nulls;
} RowLabeller;

/* Anyone can make a trigger with any id, so the table must be the segmentation's own. */
static Segmentation *segmentation_of_trigger(FunctionCallInfo fcinfo, const TriggerData *event)
{
    const Oid table = RelationGetRelid(event->tg_relation);
    const List *tables = lcons_oid(table, table_ancestors(table));
    const List *all = event->tg_trigger->tgnargs == 1
                          ? list_segmentations(get_func_namespace(fcinfo->flinfo->fn_oid),
                                               event->tg_trigger->tgargs[0], tables)
                          : NIL;

    for (int i = 0; i < list_length(all); i++) {
        Segmentation *found = list_nth(all, i);

        if (found->is_marked && found->record.source == NULL &&
            list_member_oid(tables, found->target) && read_models(found))
            return found;
    }
    return NULL;
}

/* Errors in the data come from arithmetic, which holds nothing that must be released. */
static void swallow_data_error(MemoryContext context)
{
    MemoryContextSwitchTo(context);
    if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
        geterrcode() != ERRCODE_DATATYPE_MISMATCH)
        PG_RE_THROW();
    FlushErrorState();
}

static void prepare_labeller(RowLabeller *labeller, const Segmentation *segmentation,
                             Relation table)
{
    const Oid oid = RelationGetRelid(table);
    const Model model = model_open(segmentation->record.model);
    const int count = model.features.column_count;
    const Oid label_type = column_type(oid, segmentation->column);
    Input input = {INPUT_NAMED, count, palloc(count * sizeof(char *)),
                   .types = palloc(count * sizeof(Oid))};
    int *attributes = palloc(count * sizeof(int));

    if (label_type != INT2OID && label_type != INT4OID && label_type != INT8OID)
        return;
    for (int i = 0; i < count; i++) {
        const char *name = find_column(oid, list_nth(segmentation->record.columns, i));

        if (name == NULL)
            return;
        input.names[i] = model.features.columns[i].name;
        input.types[i] = column_type(oid, name);
        attributes[i] = get_attnum(oid, name) - 1;
        labeller->attributes = Max(labeller->attributes, attributes[i] + 1);
    }

    Predictor *predictor = predictor_create(&model);
    Layout *layout = &predictor->layout;

    *layout = layout_match(&input, &predictor->model.features);
    for (int i = 0; i < layout->field_count; i++)
        layout->fields[i].attribute = attributes[layout->fields[i].attribute];
    layout_find_runs(layout);
    layout_forgive_infinities(layout);
    labeller->column = get_attnum(oid, segmentation->column);
    labeller->values = palloc(RelationGetNumberOfAttributes(table) * sizeof(Datum));
    labeller->nulls = palloc(RelationGetNumberOfAttributes(table) * sizeof(bool));
    labeller->predictor = predictor;
}

static RowLabeller *create_labeller(FunctionCallInfo fcinfo, const TriggerData *event)
{
    MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
    RowLabeller *labeller = palloc0(sizeof(RowLabeller));
    const Segmentation *segmentation = segmentation_of_trigger(fcinfo, event);

    PG_TRY();
    {
        if (segmentation != NULL)
            prepare_labeller(labeller, segmentation, event->tg_relation);
    }
    PG_CATCH();
    {
        swallow_data_error(caller);
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    return labeller;
}

static bool has_same_features(const RowLabeller *labeller, TupleTableSlot *old)
{
    const Layout *layout = &labeller->predictor->layout;

    slot_getsomeattrs(old, labeller->attributes);
    for (const Field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        const int i = field->attribute;
        Form_pg_attribute column = TupleDescAttr(old->tts_tupleDescriptor, i);

        if (old->tts_isnull[i] != labeller->nulls[i] ||
            (!old->tts_isnull[i] && !datumIsEqual(old->tts_values[i], labeller->values[i],
                                                  column->attbyval, column->attlen)))
            return false;
    }
    return true;
}

/* Returns NOT_A_SEGMENT if the row's features are refused. */
static int32 place_row(const RowLabeller *labeller)
{
    MemoryContext context = CurrentMemoryContext;
    volatile int32 label = NOT_A_SEGMENT;
    double squared_distance;

    PG_TRY();
    {
        label = predictor_read(labeller->predictor, labeller->values, labeller->nulls)
                    ? predictor_nearest(labeller->predictor, &squared_distance) + 1
                    : NO_SEGMENT;
    }
    PG_CATCH();
    {
        swallow_data_error(context);
    }
    PG_END_TRY();
    return label;
}

Datum cluster_segment_label_row(PG_FUNCTION_ARGS)
{
    const TriggerData *event = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BEFORE(event->tg_event) ||
        !TRIGGER_FIRED_FOR_ROW(event->tg_event) || TRIGGER_FIRED_BY_DELETE(event->tg_event))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("this function is only for the trigger that segment_trigger() makes"));
    if (fcinfo->flinfo->fn_extra == NULL)
        fcinfo->flinfo->fn_extra = create_labeller(fcinfo, event);

    const RowLabeller *labeller = fcinfo->flinfo->fn_extra;
    const bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
    HeapTuple row = is_update ? event->tg_newtuple : event->tg_trigtuple;
    TupleDesc columns = RelationGetDescr(event->tg_relation);

    if (labeller->predictor == NULL)
        return PointerGetDatum(row);
    heap_deform_tuple(row, columns, labeller->values, labeller->nulls);
    if (is_update && has_same_features(labeller, event->tg_trigslot))
        return PointerGetDatum(row);

    const int32 label = place_row(labeller);

    if (label == NOT_A_SEGMENT ||
        (label == NO_SEGMENT && TupleDescAttr(columns, labeller->column - 1)->attnotnull))
        return PointerGetDatum(row);
    labeller->values[labeller->column - 1] = Int32GetDatum(label);
    labeller->nulls[labeller->column - 1] = label == NO_SEGMENT;
    return PointerGetDatum(heap_form_tuple(columns, labeller->values, labeller->nulls));
}
