/*
 * A pass over a source is one SQL query, with an aggregate call for each pass that shares the scan:
 *
 *     SELECT aggregate($2, $1, c1, c2), aggregate($3, $1, c1, c2) FROM part1 UNION ALL ...
 *
 * $1 is the request, and the rest are the models.  Each part gives a row of findings, which are
 * merged. So privileges, row security, parallel workers and postgres_fdw all work as for any query.
 */
#include "passes/pass_query.h"

#include "catalog/pg_type.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "input/ids.h"
#include "input/shards.h"
#include "passes/pass_message.h"

/* An aggregate has one argument fewer than a function, and ours has two before the columns. */
#define MOST_ARGUMENTS (FUNC_MAX_ARGS - 3)

#define AS_TEXT "kmeans_pass_text"

PG_FUNCTION_INFO_V1(cluster_pass_text);

/* A column that is text here may have any type on a shard.  Its levels must read as they do here.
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
        .parts = shards != NIL ? shards : list_make1(unconstify(char *, source->from)),
        .columns = count > MOST_ARGUMENTS ? psprintf("ROW(%s)", columns.data) : columns.data,
        .layout = *layout,
        .snapshot = source->snapshot,
    };
}

static char *query_text(const PassQuery *query, int count)
{
    const char *aggregate = quote_qualified_identifier(get_namespace_name(query->aggregate.schema),
                                                       query->aggregate.name);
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

static void check_same_rows(PassQuery *query, const Pass *pass)
{
    if (query->has_checksum &&
        !checksums_match(&query->checksum, &pass->checksum, pass->features->space.numbers))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the source gave different rows when it was read again"),
                errdetail("It does not fit in cluster.max_memory, so it is read several times."),
                errhint("Store its rows in a table first, or raise cluster.max_memory."));
    if (!query->has_checksum)
        query->checksum = pass->checksum;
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
    source_scan((Selection){.query = query_text(query, count),
                            .count = count,
                            .snapshot = query->snapshot,
                            .parameters = parameters,
                            .check = check_aggregates},
                absorb_findings, &scan);
    check_same_rows(query, calls[0].pass);
}
