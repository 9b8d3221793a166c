/* Returning a set of rows. */
#ifndef PG_RESULTS_H
#define PG_RESULTS_H

#include "postgres.h"

#include "fmgr.h"
#include "nodes/execnodes.h"

#define MAX_RESULT_COLUMNS 16

/* Add each column in turn, then end the row. */
typedef struct Results {
    ReturnSetInfo *set;
    MemoryContext row_context; /* current from a row's beginning to its end */
    MemoryContext outer_context;
    int column;
    Datum values[MAX_RESULT_COLUMNS];
    bool nulls[MAX_RESULT_COLUMNS];
} Results;

/* The function then returns (Datum) 0. */
Results *results_open(FunctionCallInfo fcinfo);

/* What is allocated between these two is freed with the row. */
void results_begin_row(Results *results);
void results_end_row(Results *results);

void results_add(Results *results, Datum value);
void results_add_null(Results *results);

/* NaN and a NULL pointer give NULL. */
void results_add_double(Results *results, double value);
void results_add_text(Results *results, const char *text);
void results_add_doubles(Results *results, const double *values, int count);

/* The one row of a function that returns no set. */
Datum single_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls, int count);

#endif
