/* Set-returning functions put all their rows in a tuplestore, a column at a time. */
#include "pg/results.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include <math.h>

/* The library and the SQL objects are installed apart, so they may disagree. */
static void check_column_count(TupleDesc row, int count)
{
    if (row->natts != count)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the function is declared with %d result columns, but has %d", row->natts,
                       count),
                errhint("Run ALTER EXTENSION cluster UPDATE."));
}

Results *results_open(FunctionCallInfo fcinfo)
{
    Results *results = palloc0(sizeof(Results));

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    results->set = (ReturnSetInfo *)fcinfo->resultinfo;
    results->row_context =
        AllocSetContextCreate(CurrentMemoryContext, "cluster result", ALLOCSET_DEFAULT_SIZES);
    return results;
}

void results_begin_row(Results *results)
{
    CHECK_FOR_INTERRUPTS();
    results->column = 0;
    results->outer_context = MemoryContextSwitchTo(results->row_context);
}

void results_end_row(Results *results)
{
    check_column_count(results->set->setDesc, results->column);
    tuplestore_putvalues(results->set->setResult, results->set->setDesc, results->values,
                         results->nulls);
    MemoryContextSwitchTo(results->outer_context);
    MemoryContextReset(results->row_context);
}

void results_add(Results *results, Datum value)
{
    results->values[results->column] = value;
    results->nulls[results->column++] = false;
}

void results_add_null(Results *results)
{
    results->nulls[results->column++] = true;
}

void results_add_double(Results *results, double value)
{
    if (isnan(value))
        results_add_null(results);
    else
        results_add(results, Float8GetDatum(value + 0.0));
}

void results_add_text(Results *results, const char *text)
{
    if (text == NULL)
        results_add_null(results);
    else
        results_add(results, CStringGetTextDatum(text));
}

void results_add_doubles(Results *results, const double *values, int count)
{
    Datum *elements = palloc(count * sizeof(Datum));
    bool *nulls = palloc(count * sizeof(bool));
    int first_index = 1;

    for (int i = 0; i < count; i++) {
        elements[i] = Float8GetDatum(values[i] + 0.0);
        nulls[i] = isnan(values[i]);
    }
    results_add(results, PointerGetDatum(construct_md_array(elements, nulls, 1, &count,
                                                            &first_index, FLOAT8OID, sizeof(double),
                                                            FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)));
}

Datum single_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls, int count)
{
    TupleDesc row;

    if (get_call_result_type(fcinfo, NULL, &row) != TYPEFUNC_COMPOSITE)
        elog(ERROR, "the function must return a row");
    check_column_count(row, count);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(row), values, nulls));
}
