/* Checking a source, finding its columns, and streaming its rows through SPI. */
#include "input/source.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "input/scan_node.h"

static List *name_parts(const char *text)
{
    List *parts = NIL;
    List *names = NIL;
    ListCell *part;

    if (!SplitIdentifierString(pstrdup(text), '.', &parts) || list_length(parts) > 3)
        return NIL;
    foreach (part, parts)
        names = lappend(names, makeString(lfirst(part)));
    return names;
}

Oid source_relation(const char *text, LOCKMODE lock)
{
    List *names = name_parts(text);
    Oid relation =
        names != NIL ? RangeVarGetRelid(makeRangeVarFromNameList(names), lock, true) : InvalidOid;

    return !OidIsValid(relation) && strlen(text) < NAMEDATALEN ? RelnameGetRelid(text) : relation;
}

/*
 * A restore, and from PostgreSQL 17 any REFRESH, fills a materialized view as its owner and with no
 * schema on the search_path.  A bare name in it then means that role's only relation of the name.
 */
static Oid own_relation_in_view(const char *text)
{
    const List *names = name_parts(text);
    ListCell *cell;
    Oid found = InvalidOid;

    if (!InSecurityRestrictedOperation() || list_length(names) != 1)
        return InvalidOid;
    foreach (cell, fetch_search_path(false)) {
        if (!IsCatalogNamespace(lfirst_oid(cell)) && !isTempNamespace(lfirst_oid(cell)))
            return InvalidOid;
    }

    Oid types[] = {TEXTOID, OIDOID};
    Datum values[] = {CStringGetTextDatum(strVal(linitial(names))), ObjectIdGetDatum(GetUserId())};
    bool is_null;

    SPI_connect();
    SPI_execute_with_args(
        "SELECT oid FROM pg_catalog.pg_class WHERE relname = $1::pg_catalog.name AND relowner = $2"
        " AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'",
        2, types, values, NULL, true, 0);
    if (SPI_processed == 1)
        found = DatumGetObjectId(
            SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null));
    SPI_finish();
    return found;
}

/* InvalidOid if the text may be a query. */
static Oid find_relation(const char *text)
{
    Oid relation = source_relation(text, AccessShareLock);

    if (!OidIsValid(relation))
        relation = own_relation_in_view(text);

    if (!OidIsValid(relation) && name_parts(text) != NIL && strpbrk(text, "*(") == NULL)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"%s\" does not exist", text),
                errhint("The source must be a table, a view or a SELECT."));
    return relation;
}

/* Make an error's position point into the source, and not into the statement that called us. */
static void point_into_source(void *text)
{
    int position = geterrposition();

    if (position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(text);
    }
    errcontext("reading the source, which must be a table, a view or a SELECT");
}

/* The text of the one SELECT, without a closing semicolon. */
static char *only_select(const char *text)
{
    ErrorContextCallback callback = {error_context_stack, point_into_source,
                                     unconstify(char *, text)};

    error_context_stack = &callback;

    List *statements = raw_parser(text, RAW_PARSE_DEFAULT);

    error_context_stack = callback.previous;

    RawStmt *statement = list_length(statements) == 1 ? linitial(statements) : NULL;

    if (statement == NULL || !IsA(statement->stmt, SelectStmt) ||
        ((SelectStmt *)statement->stmt)->intoClause != NULL)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the source must be a table, a view or one read-only SELECT"));
    text += statement->stmt_location;
    return pnstrdup(text, statement->stmt_len > 0 ? (size_t)statement->stmt_len : strlen(text));
}

static CachedPlanSource *only_statement(SPIPlanPtr plan)
{
    return linitial(SPI_plan_get_plan_sources(plan));
}

/* Parse analysis also refuses a WITH that writes, because it is not at the top level. */
static void find_columns(Source *source, const char *from)
{
    MemoryContext caller = CurrentMemoryContext;

    SPI_connect();

    SPIPlanPtr plan = SPI_prepare(psprintf("SELECT * FROM %s AS source", from), 0, NULL);

    MemoryContextSwitchTo(caller);

    TupleDesc row = only_statement(plan)->resultDesc;

    source->input = input_of_row(row);
    source->collations = palloc(row->natts * sizeof(Oid));
    for (int i = 0; i < row->natts; i++)
        source->collations[i] = TupleDescAttr(row, i)->attcollation;
    SPI_finish();
}

bool has_schema_usage(Oid schema)
{
    return DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema),
                                            CStringGetTextDatum("USAGE")));
}

void refuse_dropped_relation(void)
{
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("a table was dropped while the call was using it"), errhint("Call it again."));
}

char *qualified_name(Oid relation)
{
    const char *name = get_rel_name(relation);
    const char *schema = get_namespace_name(get_rel_namespace(relation));

    if (name == NULL || schema == NULL)
        refuse_dropped_relation();
    return quote_qualified_identifier(schema, name);
}

char *source_aliases(int count)
{
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < count; i++)
        appendStringInfo(&list, "%sc%d%s", i == 0 ? "(" : ", ", i + 1, i == count - 1 ? ")" : "");
    return list.data;
}

Source source_open(const char *text)
{
    Source source = {.relation = find_relation(text), .snapshot = palloc0(sizeof(SourceSnapshot))};
    StringInfoData from;

    initStringInfo(&from);
    if (OidIsValid(source.relation))
        appendStringInfoString(&from, qualified_name(source.relation));
    else
        appendStringInfo(&from, "(%s\n)", only_select(text));
    find_columns(&source, from.data);
    source.input.relation = source.relation;
    appendStringInfo(&from, " AS source%s", source_aliases(source.input.count));
    source.from = from.data;
    return source;
}

List *rewritten_scan(Oid relation)
{
    const char *query = psprintf("SELECT FROM %s", qualified_name(relation));

    return pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(query)), query, NULL, 0,
                                              NULL);
}

char *required_text(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not be NULL", name));
    return text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

NameList *source_column_names(ArrayType *columns)
{
    NameList *list = palloc(sizeof(NameList));
    Datum *names;
    bool *nulls;

    if (ArrayGetNItems(ARR_NDIM(columns), ARR_DIMS(columns)) > MAX_FEATURES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("there are more than %d columns", MAX_FEATURES));
    deconstruct_array(columns, TEXTOID, -1, false, TYPALIGN_INT, &names, &nulls, &list->count);
    list->names = palloc(list->count * sizeof(char *));
    for (int i = 0; i < list->count; i++) {
        if (nulls[i])
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("a column name must not be NULL"));
        list->names[i] = TextDatumGetCString(names[i]);
    }
    return list;
}

typedef struct Receiver {
    DestReceiver destination;
    Selection selection;
    RowReceiver receive;
    void *context;
    SlotReader *reader;
} Receiver;

static void start_receiving(DestReceiver *destination, int operation, TupleDesc row)
{
    Receiver *receiver = (Receiver *)destination;

    receiver->reader =
        slot_reader_create(row, receiver->selection.count, receiver->receive, receiver->context);
}

static bool receive_slot(TupleTableSlot *slot, DestReceiver *destination)
{
    const Receiver *receiver = (Receiver *)destination;

    slot_read(receiver->reader, slot);
    return receiver->selection.stop == NULL || !*receiver->selection.stop;
}

static void end_nothing(DestReceiver *destination)
{
}

static SPIPlanPtr prepare(Selection selection)
{
    SPIPrepareOptions options = {.cursorOptions = CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_CUSTOM_PLAN};

    if (selection.parameters != NULL) {
        options.parserSetup = selection.parameters->parserSetup;
        options.parserSetupArg = selection.parameters->parserSetupArg;
    }
    return SPI_prepare_extended(selection.query, &options);
}

/*
 * TRUNCATE and a rewriting ALTER TABLE leave no rows for an older snapshot.  So, like a plain
 * query, this waits for its locks first; planning takes those of the partitions.
 *
 * The calling statement's snapshot is older, and keeps VACUUM from rows that this one can see.
 */
static void take_snapshot(SourceSnapshot *kept, SPIPlanPtr plan, ParamListInfo parameters)
{
    const CommandId command = GetActiveSnapshot()->curcid;

    ReleaseCachedPlan(GetCachedPlan(only_statement(plan), parameters, NULL, NULL), NULL);

    SnapshotData snapshot = *GetTransactionSnapshot();

    /* Rows that the calling statement writes stay out of sight. */
    snapshot.curcid = command;
    kept->serialized =
        MemoryContextAlloc(GetMemoryChunkContext(kept), EstimateSnapshotSpace(&snapshot));
    SerializeSnapshot(&snapshot, kept->serialized);
}

static void scan_through_spi(SPIPlanPtr plan, Selection selection, RowReceiver receive,
                             void *context)
{
    Receiver receiver = {
        .destination = {receive_slot, start_receiving, end_nothing, end_nothing, DestNone},
        .selection = selection,
        .receive = receive,
        .context = context};
    const int status =
        SPI_execute_plan_extended(plan, &(SPIExecuteOptions){.params = selection.parameters,
                                                             .read_only = true,
                                                             .dest = &receiver.destination});

    if (status < 0)
        elog(ERROR, "could not read the source: %s", SPI_result_code_string(status));
}

void source_scan(Selection selection, RowReceiver receive, void *context)
{
    SPI_connect();

    SPIPlanPtr plan = prepare(selection);

    if (selection.check != NULL)
        selection.check(linitial(only_statement(plan)->query_list), context);
    if (selection.snapshot != NULL && selection.snapshot->serialized == NULL)
        take_snapshot(selection.snapshot, plan, selection.parameters);
    PushActiveSnapshot(selection.snapshot != NULL ? RestoreSnapshot(selection.snapshot->serialized)
                                                  : GetActiveSnapshot());

    PlannedStmt *own_plan =
        selection.sharing != NULL ? scan_plan(only_statement(plan), selection.sharing->work) : NULL;

    if (own_plan != NULL)
        scan_node_run(own_plan, selection, receive, context);
    else
        scan_through_spi(plan, selection, receive, context);
    PopActiveSnapshot();
    SPI_finish();
}
