/*
 * Planner support for the functions that place a row: what a long vector costs, and passing a row's
 * features as arguments.  Building ROW(...) or ARRAY[...] and taking it apart again costs more than
 * placing the row.
 *
 * The function that takes over lies in the schema of the one that was called, and takes a model and
 * VARIADIC "any".
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "input/input.h"
#include "input/values.h"

PG_FUNCTION_INFO_V1(cluster_segment_spread);
PG_FUNCTION_INFO_V1(cluster_kmeans_predict_spread);
PG_FUNCTION_INFO_V1(cluster_kmeans_vector_cost);

/* Placing so many bytes of a vector takes at least as long as an operator does. */
#define BYTES_PER_OPERATOR 8
/* Below this, the function's declared cost will do. */
#define LEAST_COSTED_BYTES 128
/* Statistics give only the pointer's width for a value that is stored out of line. */
#define TOASTED_BYTES 2048
#define MOST_CONSTANT_BYTES (1 << 20)

/* The usual bytes of a table's column of vectors.  0 for anything else, or if it is not known. */
static int vector_bytes(const PlannerInfo *root, const Node *features)
{
    const Var *column = (const Var *)features;

    if (root == NULL || root->parse == NULL || !IsA(column, Var) || column->varlevelsup > 0 ||
        column->varno < 1 || column->varno > list_length(root->parse->rtable))
        return 0;

    const RangeTblEntry *table = rt_fetch(column->varno, root->parse->rtable);

    if (table->rtekind != RTE_RELATION ||
        value_type_of(column->vartype).container == CONTAINER_NONE)
        return 0;

    const int width = get_attavgwidth(table->relid, column->varattno);

    return width == TOAST_POINTER_SIZE ? TOASTED_BYTES : width;
}

/* A plan goes to parallel workers as text, which is slow to write and read for a large constant. */
static bool is_large_constant(const Node *model)
{
    const Const *constant = (const Const *)model;

    return IsA(model, Const) && !constant->constisnull &&
           VARSIZE_ANY(DatumGetPointer(constant->constvalue)) > MOST_CONSTANT_BYTES;
}

/* The cost is what makes the planner label long vectors in parallel. */
Datum cluster_kmeans_vector_cost(PG_FUNCTION_ARGS)
{
    SupportRequestCost *request = (SupportRequestCost *)PG_GETARG_POINTER(0);

    if (!IsA(request, SupportRequestCost) || request->node == NULL || !IsA(request->node, FuncExpr))
        PG_RETURN_POINTER(NULL);

    const List *arguments = ((const FuncExpr *)request->node)->args;
    const int bytes = vector_bytes(request->root, lsecond(arguments));

    if (bytes < LEAST_COSTED_BYTES || is_large_constant(linitial(arguments)))
        PG_RETURN_POINTER(NULL);
    request->startup = 0;
    request->per_tuple = cpu_operator_cost * bytes / BYTES_PER_OPERATOR;
    PG_RETURN_POINTER(request);
}

static const FuncExpr *call_to_simplify(const Node *request)
{
    return IsA(request, SupportRequestSimplify) ? ((const SupportRequestSimplify *)request)->fcall
                                                : NULL;
}

static bool may_execute(Oid function)
{
    return DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(function),
                                            CStringGetTextDatum("EXECUTE")));
}

/* The call of the named function on these features; or NULL, to leave the call as it is. */
static FuncExpr *unpack_arguments(const FuncExpr *call, const char *name, const List *features)
{
    if (list_length(features) < 2 || list_length(features) >= FUNC_MAX_ARGS)
        return NULL;

    Oid *types;
    int count;

    get_func_signature(call->funcid, &types, &count);
    types[count - 1] = ANYOID;

    const Oid variant = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                                        PointerGetDatum(buildoidvector(types, count)),
                                        ObjectIdGetDatum(get_func_namespace(call->funcid)));

    if (!OidIsValid(variant) || !may_execute(call->funcid) || !may_execute(variant))
        return NULL;
    return makeFuncExpr(variant, call->funcresulttype,
                        lcons(linitial(call->args), list_copy(features)), InvalidOid, InvalidOid,
                        COERCE_EXPLICIT_CALL);
}

/* No definition of 0.2.0 has it, but a database that is not yet updated plans with it. */
Datum cluster_segment_spread(PG_FUNCTION_ARGS)
{
    const FuncExpr *call = call_to_simplify((Node *)PG_GETARG_POINTER(0));

    if (call == NULL || !IsA(lsecond(call->args), RowExpr))
        PG_RETURN_POINTER(NULL);
    PG_RETURN_POINTER(unpack_arguments(call, get_func_name(call->funcid),
                                       lsecond_node(RowExpr, call->args)->args));
}

/* The planner also makes a RowExpr of a subquery's whole row, which is matched by name. */
static bool is_positional(const RowExpr *row)
{
    const ListCell *name;

    foreach (name, row->colnames) {
        if (!is_made_up_name(strVal(lfirst(name)), foreach_current_index(name)))
            return false;
    }
    return row->row_typeid == RECORDOID && list_length(row->colnames) == list_length(row->args);
}

/*
 * What a query groups by must stay whole: its parts are not grouped, nor NULL in a ROLLUP's total.
 * This goes by type, since the query's own expressions may not have been simplified yet.
 */
static bool may_be_grouped(const PlannerInfo *root, const Node *features)
{
    const ListCell *cell;

    if (root == NULL || root->parse == NULL || root->parse->groupClause == NIL)
        return false;
    foreach (cell, root->parse->targetList) {
        const TargetEntry *entry = lfirst_node(TargetEntry, cell);

        if (entry->ressortgroupref != 0 &&
            getBaseType(exprType((Node *)entry->expr)) == exprType(features))
            return true;
    }
    return false;
}

Datum cluster_kmeans_predict_spread(PG_FUNCTION_ARGS)
{
    const Node *request = (Node *)PG_GETARG_POINTER(0);
    const FuncExpr *call = call_to_simplify(request);

    if (call == NULL)
        return cluster_kmeans_vector_cost(fcinfo);
    if (may_be_grouped(((const SupportRequestSimplify *)request)->root, lsecond(call->args)))
        PG_RETURN_POINTER(NULL);

    const RowExpr *row = lsecond(call->args);
    const ArrayExpr *array = lsecond(call->args);

    if (IsA(row, RowExpr) && is_positional(row))
        PG_RETURN_POINTER(unpack_arguments(call, "_kmeans_predict_row", row->args));
    if (IsA(array, ArrayExpr) && array->array_typeid == FLOAT8ARRAYOID && !array->multidims)
        PG_RETURN_POINTER(unpack_arguments(call, "_kmeans_predict_array", array->elements));
    PG_RETURN_POINTER(NULL);
}
