/*
 * Running the SQL that the segment functions build.
 *
 * A statement on the user's tables runs as the caller and under the caller's search_path, which
 * triggers and views may need.  So it must qualify every function, operator and type.  Between
 * become() and revert() the search_path is pg_catalog alone, and plain SQL will do.
 */
#ifndef SEGMENT_STORE_SQL_H
#define SEGMENT_STORE_SQL_H

#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/queryenvironment.h"

#include "pg/results.h"

#define SQL_EQUALS " OPERATOR(pg_catalog.=) "

typedef struct Parameter {
    Oid type;
    bool is_null;
    Datum value;
} Parameter;

/* The values of $1, $2 and so on.  The list ends at one with no type. */
#define PARAMETERS(...) ((Parameter[]){__VA_ARGS__, {0}})

Parameter boolean_parameter(bool value);
Parameter oid_parameter(Oid value);
Parameter time_parameter(TimestampTz value);
Parameter int4_parameter(int32 value);
Parameter int8_parameter(int64 value);

/* NaN, a NULL pointer and an empty list give NULL. */
Parameter float8_parameter(double value);
Parameter text_parameter(const char *text);
Parameter names_parameter(const List *names);
Parameter varlena_parameter(Oid type, const void *value);

Parameter array_parameter(Oid element_type, Datum *elements, int count);

/* What a statement returned, copied into the caller's memory context. */
typedef struct SqlResult {
    int64 count; /* of the rows that it returned or wrote */
    int width;
    NullableDatum *cells;
} SqlResult;

static inline NullableDatum sql_cell(SqlResult result, int64 row, int column)
{
    return result.cells[row * result.width + column];
}

/* NULL for a NULL, or a row past the last. */
char *sql_text(SqlResult result, int64 row, int column);

/* Make them the rows of a function's result, whose columns must have the same types. */
void return_rows(Results *results, SqlResult rows);

/* Run one statement, with a new snapshot.  Parameters may be NULL. */
SqlResult sql_run(const char *text, const Parameter *parameters);

/* The same, for a statement that also reads a tuplestore by its name. */
SqlResult sql_run_with(const char *text, const Parameter *parameters, EphemeralNamedRelation rows);

/* As sql_run, but these triggers, given by oid, do not fire for it. */
SqlResult sql_run_without(const char *text, const Parameter *parameters, const List *triggers);

/* Run a query of the catalog or of a side table, as the caller but with no use for its path. */
SqlResult sql_look_up(const char *text, const Parameter *parameters);

/* The same as sql_look_up, but under the active snapshot, and perhaps with a tuplestore. */
SqlResult sql_inspect(const char *text, const Parameter *parameters, EphemeralNamedRelation rows);

/* Make the active snapshot one that sees all that is committed or ours, until PopActiveSnapshot. */
void push_new_snapshot(void);

typedef struct Identity {
    Oid role;
    int security_context;
    int settings_level;
} Identity;

/* Act as a role.  An error reverts by itself. */
Identity become(Oid role);
void revert(Identity earlier);

/*
 * Run a statement on a table as its owner.  No trigger of it fires: another role may have made one.
 */
SqlResult sql_run_as_owner(Oid table, const char *text, const Parameter *parameters);

/* Change a setting until AtEOXact_GUC ends the present level. */
void set_for_now(const char *name, const char *value);

/* Join names with commas, each quoted and put in a pattern that has one %s. */
char *sql_list(const char *pattern, const List *names);

/* The elements of a text array; NIL if they cannot be the names of a table's columns. */
List *names_of_array(Datum array);

/* A type's name with its schema, and with no modifier implied. */
char *qualified_type(Oid type);

/*
 * SQL_EQUALS, but an extension's type, such as citext, has its own: that of its default operator
 * class, which only a superuser can have made.
 */
const char *equality_operator(Oid type);

#endif
