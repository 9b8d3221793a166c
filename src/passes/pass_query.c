/*
 * A pass over a source is one SQL query, with an aggregate call for each pass that shares the scan:
 *
 *     SELECT aggregate($2, $1, c1, c2), aggregate($3, $1, c1, c2) FROM part1 UNION ALL ...
 *
 * $1 is the request, and the rest are the models.  Each part gives a row of findings, which are
 * merged. So privileges, row security, parallel workers and postgres_fdw all work as for any query.
 *
 * Citus would fetch the rows for such an aggregate, so its shards are sent the query as text.
 */
#include "passes/pass_query.h"

#include "catalog/pg_type.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "input/citus.h"
#include "input/ids.h"
#include "passes/pass_message.h"

#include <math.h>

/* An aggregate has one argument fewer than a function, and ours has two before the columns. */
#define MOST_ARGUMENTS (FUNC_MAX_ARGS - 3)

/* No snapshot spans the passes on Citus, so a table in use may grow or shrink by this share. */
#define MOST_CHANGE 0.01

#define AS_TEXT "kmeans_pass_text"

PG_FUNCTION_INFO_V1(cluster_pass_text);

/*
 * A column that is text here may have any type on a shard.  Its levels must read as they do here.
 */
Datum cluster_pass_text(PG_FUNCTION_ARGS)
{
    FmgrInfo *call = fcinfo->flinfo;

    if (call->fn_extra == NULL) {
        Oid output;
        bool is_varlena;

        getTypeOutputInfo(get_fn_expr_argtype(call, 0), &output, &is_varlena);
        call->fn_extra = MemoryContextAlloc(call->fn_mcxt, sizeof(FmgrInfo));
        fmgr_info_cxt(output, call->fn_extra, call->fn_mcxt);
    }
    if (((FmgrInfo *)call->fn_extra)->fn_oid == F_TEXTOUT)
        return PG_GETARG_DATUM(0);
    PG_RETURN_TEXT_P(cstring_to_text(id_to_text(call->fn_extra, PG_GETARG_DATUM(0))));
}

PassQuery pass_query_create(PassAggregate aggregate, const Source *source, const Layout *layout)
{
    List *shards = source_shards(source);
    bool has_weight = layout->weight.attribute >= 0;
    StringInfoData columns;
    int count = 0;

    initStringInfo(&columns);
    for (int i = 0; i < layout->field_count + has_weight; i++) {
        const Field *field = i < layout->field_count ? &layout->fields[i] : &layout->weight;

        if (field->length == 0)
            continue;
        appendStringInfoString(&columns, count++ > 0 ? ", " : "");
        if (shards != NIL && field->type.encoding == ENCODING_TEXT)
            appendStringInfo(
                &columns, "%s(c%d)",
                quote_qualified_identifier(get_namespace_name(aggregate.schema), AS_TEXT),
                field->attribute + 1);
        else
            appendStringInfo(&columns, "c%d", field->attribute + 1);
    }

    /* Separate arguments are quicker than a row, and postgres_fdw ships no row. */
    return (PassQuery){
        .aggregate = aggregate,
        .source = *source,
        .is_local = shards == NIL && !source_is_on_workers(source),
        .parts = shards != NIL ? shards : list_make1(unconstify(char *, source->from)),
        .citus_table = source_is_on_workers(source) ? source->relation : InvalidOid,
        .citus_from = source_from_pattern(source),
        .columns = count > MOST_ARGUMENTS ? psprintf("ROW(%s)", columns.data) : columns.data,
        .layout = *layout,
    };
}

static const char *aggregate_name(const PassQuery *query)
{
    return quote_qualified_identifier(get_namespace_name(query->aggregate.schema),
                                      query->aggregate.name);
}

static char *query_text(const PassQuery *query, int count)
{
    const char *aggregate = aggregate_name(query);
    StringInfoData text;
    ListCell *part;

    initStringInfo(&text);
    foreach (part, query->parts) {
        appendStringInfoString(&text, text.len > 0 ? " UNION ALL SELECT" : "SELECT");
        for (int i = 0; i < count; i++)
            appendStringInfo(&text, "%s %s($%d, $1, %s)", i > 0 ? "," : "", aggregate, i + 2,
                             query->columns);
        appendStringInfo(&text, " FROM %s", (char *)lfirst(part));
    }
    return text.data;
}

typedef struct PassScan {
    Oid aggregate;
    const PassCall *calls;
    int count;
} PassScan;

/* Whoever may create functions in our schema could add an overload that fits the columns better. */
static _Noreturn void refuse_overload(const char *name)
{
    ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_FUNCTION),
            errmsg("a function named %s hides that of the extension \"cluster\"", name),
            errhint("Drop or rename it."));
}

static bool check_conversions(Node *node, void *unused)
{
    if (node != NULL && IsA(node, FuncExpr)) {
        FmgrInfo function;

        fmgr_info(((FuncExpr *)node)->funcid, &function);
        if (function.fn_addr != cluster_pass_text)
            refuse_overload(AS_TEXT);
    }
    return expression_tree_walker(node, check_conversions, unused);
}

static void check_aggregates(const Query *query, void *context)
{
    const PassScan *scan = context;
    ListCell *cell;

    if (query->setOperations != NULL) {
        foreach (cell, query->rtable)
            check_aggregates(lfirst_node(RangeTblEntry, cell)->subquery, context);
        return;
    }
    foreach (cell, query->targetList) {
        const Expr *call = lfirst_node(TargetEntry, cell)->expr;

        if (!IsA(call, Aggref) || ((const Aggref *)call)->aggfnoid != scan->aggregate)
            refuse_overload(get_func_name(scan->aggregate));
        check_conversions((Node *)((const Aggref *)call)->args, NULL);
    }
}

static void absorb_findings(void *context, const Datum *values, const bool *nulls)
{
    const PassScan *scan = context;

    for (int i = 0; i < scan->count; i++) {
        if (!nulls[i]) {
            bytea *findings = DatumGetByteaPP(values[i]);
            StringInfoData message = {.data = VARDATA_ANY(findings),
                                      .len = (int)VARSIZE_ANY_EXHDR(findings)};

            pass_absorb(scan->calls[i].pass, &message);
        }
    }
}

/* A shard's findings come in base64, each followed by a comma. */
static void absorb_shard(void *context, char *result)
{
    const PassScan *scan = context;
    Datum *values = palloc(scan->count * sizeof(Datum));
    bool *nulls = palloc(scan->count * sizeof(bool));

    for (int i = 0; i < scan->count; i++) {
        const char *encoded = strsep(&result, ",");

        message_expect(result != NULL);
        nulls[i] = result == encoded + 1;
        values[i] = DirectFunctionCall2(binary_decode, CStringGetTextDatum(encoded),
                                        CStringGetTextDatum("base64"));
    }
    absorb_findings(context, values, nulls);
}

static char *literal(const ParamExternData *parameter)
{
    Oid output;
    bool is_varlena;

    getTypeOutputInfo(parameter->ptype, &output, &is_varlena);
    return psprintf("%s::%s", quote_literal_cstr(OidOutputFunctionCall(output, parameter->value)),
                    format_type_be_qualified(parameter->ptype));
}

static void run_on_citus(const PassQuery *query, ParamListInfo parameters, PassScan *scan)
{
    const char *request = literal(&parameters->params[0]);
    const char *local = query_text(query, scan->count);
    StringInfoData text;

    check_aggregates(linitial(pg_analyze_and_rewrite_withcb(linitial(pg_parse_query(local)), local,
                                                            parameters->parserSetup,
                                                            parameters->parserSetupArg, NULL)),
                     scan);
    initStringInfo(&text);
    appendStringInfoString(&text, "SELECT ''");
    for (int i = 0; i < scan->count; i++)
        appendStringInfo(&text,
                         " OPERATOR(pg_catalog.||) COALESCE(pg_catalog.encode(%s(%s, %s, %s),"
                         " 'base64'), '') OPERATOR(pg_catalog.||) ','",
                         aggregate_name(query), literal(&parameters->params[i + 1]), request,
                         query->columns);
    appendStringInfo(&text, " FROM %s", query->citus_from.before);
    citus_query_shards(query->citus_table, text.data, query->citus_from.after, absorb_shard, scan);
}

static void check_same_rows(PassQuery *query, const Pass *pass)
{
    const double rows = (double)query->checksum.rows;

    if (!query->has_checksum)
        query->checksum = pass->checksum;
    else if (OidIsValid(query->citus_table)
                 ? fabs((double)pass->checksum.rows - rows) > MOST_CHANGE * rows
                 : !checksums_match(&query->checksum, &pass->checksum,
                                    pass->features->space.numbers))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the source gave different rows when it was read again"),
                errdetail("It is large, or lies on shards, so it is read several times."),
                errhint("Store its rows in a table first, or raise cluster.max_memory."));
    query->has_checksum = true;
}

void pass_query_run(PassQuery *query, bytea *request, const PassCall *calls, int count)
{
    const PassAggregate *aggregate = &query->aggregate;
    Oid types[] = {GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
                                   CStringGetDatum(aggregate->model_type),
                                   ObjectIdGetDatum(aggregate->schema)),
                   BYTEAOID, ANYOID};
    List *name = list_make2(makeString(get_namespace_name(aggregate->schema)),
                            makeString(pstrdup(aggregate->name)));
    PassScan scan = {LookupFuncName(name, lengthof(types), types, false), calls, count};
    ParamListInfo parameters = makeParamList(count + 1);

    parameters->params[0] =
        (ParamExternData){PointerGetDatum(request), false, PARAM_FLAG_CONST, BYTEAOID};
    for (int i = 0; i < count; i++)
        parameters->params[i + 1] =
            (ParamExternData){calls[i].model, false, PARAM_FLAG_CONST, types[0]};
    if (OidIsValid(query->citus_table))
        run_on_citus(query, parameters, &scan);
    else
        source_scan((Selection){.query = query_text(query, count),
                                .count = count,
                                .snapshot = query->source.snapshot,
                                .parameters = parameters,
                                .check = check_aggregates},
                    absorb_findings, &scan);
    check_same_rows(query, calls[0].pass);
}

static void add_to_passes(void *context, const Datum *values, const bool *nulls)
{
    const PassScan *scan = context;

    for (int i = 0; i < scan->count; i++)
        pass_add(scan->calls[i].pass, values, nulls, 1);
}

void pass_query_run_here(PassQuery *query, const PassCall *calls, int count)
{
    Layout layout = query->layout;
    const size_t bytes = layout.field_count * sizeof(Field);

    layout.fields = memcpy(palloc(bytes), layout.fields, bytes);

    const Selection selection = source_select(&query->source, &layout, &(int){-1});

    for (int i = 0; i < count; i++)
        calls[i].pass->layout = layout;
    source_scan(selection, add_to_passes, &(PassScan){.calls = calls, .count = count});
    for (int i = 0; i < count; i++)
        pass_end(calls[i].pass);
    check_same_rows(query, calls[0].pass);
}
