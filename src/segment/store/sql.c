/* Running statements through SPI, as the caller or as a table's owner. */
#include "segment/store/sql.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "input/source.h"
#include "segment/store/parts.h"

#include <math.h>

Parameter boolean_parameter(bool value)
{
    return (Parameter){BOOLOID, false, BoolGetDatum(value)};
}

Parameter oid_parameter(Oid value)
{
    return (Parameter){OIDOID, false, ObjectIdGetDatum(value)};
}

Parameter time_parameter(TimestampTz value)
{
    return (Parameter){TIMESTAMPTZOID, false, Int64GetDatum(value)};
}

Parameter int4_parameter(int32 value)
{
    return (Parameter){INT4OID, false, Int32GetDatum(value)};
}

Parameter int8_parameter(int64 value)
{
    return (Parameter){INT8OID, false, Int64GetDatum(value)};
}

Parameter float8_parameter(double value)
{
    return (Parameter){FLOAT8OID, isnan(value), Float8GetDatum(value)};
}

Parameter varlena_parameter(Oid type, const void *value)
{
    return (Parameter){type, value == NULL, PointerGetDatum(value)};
}

Parameter text_parameter(const char *text)
{
    return varlena_parameter(TEXTOID, text != NULL ? cstring_to_text(text) : NULL);
}

Parameter array_parameter(Oid element_type, Datum *elements, int count)
{
    int16 length;
    bool by_value;
    char alignment;

    get_typlenbyvalalign(element_type, &length, &by_value, &alignment);
    return varlena_parameter(
        get_array_type(element_type),
        construct_array(elements, count, element_type, length, by_value, alignment));
}

Parameter names_parameter(const List *names)
{
    Datum *elements = palloc(list_length(names) * sizeof(Datum));

    for (int i = 0; i < list_length(names); i++)
        elements[i] = CStringGetTextDatum(list_nth(names, i));

    Parameter array = array_parameter(TEXTOID, elements, list_length(names));

    array.is_null = names == NIL;
    return array;
}

List *names_of_array(Datum array)
{
    ArrayType *names = DatumGetArrayTypeP(array);
    Datum *elements;
    List *list = NIL;
    int count;

    if (array_contains_nulls(names) ||
        ArrayGetNItems(ARR_NDIM(names), ARR_DIMS(names)) > MaxTupleAttributeNumber)
        return NIL;
    deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
    for (int i = 0; i < count; i++)
        list = lappend(list, TextDatumGetCString(elements[i]));
    return list;
}

char *sql_text(SqlResult result, int64 row, int column)
{
    if (row >= result.count || sql_cell(result, row, column).isnull)
        return NULL;
    return TextDatumGetCString(sql_cell(result, row, column).value);
}

void return_rows(Results *results, SqlResult rows)
{
    for (int64 row = 0; row < rows.count; row++) {
        results_begin_row(results);
        for (int column = 0; column < rows.width; column++) {
            if (sql_cell(rows, row, column).isnull)
                results_add_null(results);
            else
                results_add(results, sql_cell(rows, row, column).value);
        }
        results_end_row(results);
    }
}

static SqlResult copy_result(void)
{
    SqlResult result = {.count = (int64)SPI_processed};

    if (SPI_tuptable == NULL)
        return result;

    TupleDesc row = SPI_tuptable->tupdesc;

    result.width = row->natts;
    result.cells = palloc(result.count * result.width * sizeof(NullableDatum));
    for (int64 i = 0; i < result.count * result.width; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row, i % result.width);
        NullableDatum *cell = &result.cells[i];

        cell->value = SPI_getbinval(SPI_tuptable->vals[i / result.width], row,
                                    (int)(i % result.width) + 1, &cell->isnull);
        if (!cell->isnull)
            cell->value = datumCopy(cell->value, attribute->attbyval, attribute->attlen);
    }
    return result;
}

void set_for_now(const char *name, const char *value)
{
    set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static SqlResult execute(const char *text, const Parameter *parameters, EphemeralNamedRelation rows,
                         bool read_only)
{
    MemoryContext caller = CurrentMemoryContext;
    const int settings_level = NewGUCNestLevel();
    int count = 0;

    /* No statement here runs long enough to repay compiling, and some compare floats as text. */
    set_for_now("jit", "off");
    set_for_now("extra_float_digits", "1");
    SPI_connect();
    while (parameters != NULL && OidIsValid(parameters[count].type))
        count++;

    Oid *types = palloc(count * sizeof(Oid));
    Datum *values = palloc(count * sizeof(Datum));
    char *nulls = palloc(count);

    for (int i = 0; i < count; i++) {
        types[i] = parameters[i].type;
        values[i] = parameters[i].value;
        nulls[i] = parameters[i].is_null ? 'n' : ' ';
    }
    if (rows != NULL)
        SPI_register_relation(rows);

    /* A generic plan takes any array for short, and so fetches rows by their addresses. */
    SPIPlanPtr plan =
        SPI_prepare_cursor(text, count, types, CURSOR_OPT_GENERIC_PLAN | CURSOR_OPT_PARALLEL_OK);
    const int status = SPI_execute_plan(plan, values, nulls, read_only, 0);

    if (status < 0)
        elog(ERROR, "could not run \"%s\": %s", text, SPI_result_code_string(status));
    MemoryContextSwitchTo(caller);

    SqlResult result = copy_result();

    SPI_finish();
    AtEOXact_GUC(true, settings_level);
    return result;
}

SqlResult sql_run(const char *text, const Parameter *parameters)
{
    return execute(text, parameters, NULL, false);
}

SqlResult sql_run_with(const char *text, const Parameter *parameters, EphemeralNamedRelation rows)
{
    return execute(text, parameters, rows, false);
}

void push_new_snapshot(void)
{
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
}

Identity become(Oid role)
{
    Identity earlier;

    GetUserIdAndSecContext(&earlier.role, &earlier.security_context);
    if (role != earlier.role)
        SetUserIdAndSecContext(role, earlier.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                         SECURITY_RESTRICTED_OPERATION);
    earlier.settings_level = NewGUCNestLevel();
    set_for_now("search_path", "pg_catalog, pg_temp");
    return earlier;
}

void revert(Identity earlier)
{
    AtEOXact_GUC(false, earlier.settings_level);
    SetUserIdAndSecContext(earlier.role, earlier.security_context);
}

SqlResult sql_look_up(const char *text, const Parameter *parameters)
{
    const Identity earlier = become(GetUserId());
    const SqlResult result = sql_run(text, parameters);

    revert(earlier);
    return result;
}

SqlResult sql_inspect(const char *text, const Parameter *parameters, EphemeralNamedRelation rows)
{
    const Identity earlier = become(GetUserId());
    const SqlResult result = execute(text, parameters, rows, true);

    revert(earlier);
    return result;
}

/*
 * The statement that is running without these triggers; or, with none listed, without the table's.
 */
static struct {
    ExecutorStart_hook_type next_hook;
    const char *statement;
    Oid table;
    const List *triggers;
} idling;

/* ALTER TABLE ... DISABLE TRIGGER would block all writers.  The executor has a copy of its own. */
static void start_without_triggers(QueryDesc *query, int flags)
{
    ListCell *cell;

    (idling.next_hook != NULL ? idling.next_hook : standard_ExecutorStart)(query, flags);
    if (idling.statement == NULL || strcmp(query->sourceText, idling.statement) != 0)
        return;
    foreach (cell, query->estate->es_opened_result_relations) {
        const ResultRelInfo *table = lfirst(cell);

        for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++) {
            Trigger *trigger = &table->ri_TrigDesc->triggers[i];

            if (idling.triggers == NIL ? RelationGetRelid(table->ri_RelationDesc) == idling.table
                                       : list_member_oid(idling.triggers, trigger->tgoid))
                trigger->tgenabled = TRIGGER_DISABLED;
        }
    }
}

static SqlResult run_idling(const char *text, const Parameter *parameters, Oid table,
                            const List *triggers)
{
    static bool is_hooked;
    SqlResult result;

    /* A library that loads later chains to it, so it is never taken out again. */
    if (!is_hooked) {
        idling.next_hook = ExecutorStart_hook;
        ExecutorStart_hook = start_without_triggers;
        is_hooked = true;
    }
    idling.statement = text;
    idling.table = table;
    idling.triggers = triggers;
    PG_TRY();
    {
        result = sql_run(text, parameters);
    }
    PG_FINALLY();
    {
        idling.statement = NULL;
    }
    PG_END_TRY();
    return result;
}

SqlResult sql_run_without(const char *text, const Parameter *parameters, const List *triggers)
{
    return triggers == NIL ? sql_run(text, parameters)
                           : run_idling(text, parameters, InvalidOid, triggers);
}

SqlResult sql_run_as_owner(Oid table, const char *text, const Parameter *parameters)
{
    const Oid owner = relation_owner(table);

    if (!OidIsValid(owner))
        refuse_dropped_relation();

    const Identity earlier = become(owner);
    const SqlResult result = run_idling(text, parameters, table, NIL);

    revert(earlier);
    return result;
}

char *sql_list(const char *pattern, const List *names)
{
    const char *place = strstr(pattern, "%s");
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < list_length(names); i++)
        appendStringInfo(&list, "%s%.*s%s%s", i > 0 ? ", " : "", (int)(place - pattern), pattern,
                         quote_identifier(list_nth(names, i)), place + 2);
    return list.data;
}

char *qualified_type(Oid type)
{
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", type);

    Form_pg_type form = (Form_pg_type)GETSTRUCT(tuple);
    char *name =
        quote_qualified_identifier(get_namespace_name(form->typnamespace), NameStr(form->typname));

    ReleaseSysCache(tuple);
    return name;
}

const char *equality_operator(Oid type)
{
    const Oid equals = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
    const Oid schema =
        GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace, ObjectIdGetDatum(equals));

    return OidIsValid(schema)
               ? psprintf(" OPERATOR(%s.%s) ", quote_identifier(get_namespace_name(schema)),
                          get_opname(equals))
               : SQL_EQUALS;
}
