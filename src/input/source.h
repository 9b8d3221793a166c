/* The source argument: a table, a view or one SELECT, read as the caller. */
#ifndef INPUT_SOURCE_H
#define INPUT_SOURCE_H

#include "postgres.h"

#include "storage/lockdefs.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "utils/array.h"

#include "input/input.h"
#include "input/slots.h"
#include "pg/options.h"

/* The one snapshot of all the scans of a source.  The first scan takes it. */
typedef struct SourceSnapshot {
    char *serialized;
} SourceSnapshot;

typedef struct Source {
    Input input;
    Oid *collations;  /* of each attribute */
    Oid relation;     /* InvalidOid for a query */
    const char *from; /* a FROM item in which the columns are called c1, c2 and so on */
    SourceSnapshot *snapshot;
} Source;

Source source_open(const char *text);

/* The relation that the text names, quoted or not; InvalidOid if there is none. */
Oid source_relation(const char *text, LOCKMODE lock);

/* A text argument, such as the source, that must not be NULL. */
char *required_text(FunctionCallInfo fcinfo, int argument, const char *name);

/* The names in a columns argument. */
NameList *source_column_names(ArrayType *columns);

bool has_schema_usage(Oid schema);

/* A relation's name with its schema, quoted.  If it is gone, that is the error below. */
char *qualified_name(Oid relation);
_Noreturn void refuse_dropped_relation(void);

/* The Query nodes of a SELECT from a relation, with its views expanded. */
List *rewritten_scan(Oid relation);

/* "(c1, c2, ...)", after the alias of a FROM item with so many columns. */
char *source_aliases(int count);

/* A query for some of a source's columns. */
typedef struct Selection {
    const char *query;
    int count;                /* of the values that matter, which come first */
    const bool *stop;         /* if given, the scan ends as soon as it is true */
    SourceSnapshot *snapshot; /* NULL for the active one */
    ParamListInfo parameters;
    void (*check)(const Query *query, void *context); /* if given, sees it before it runs */
    const struct Sharing *sharing; /* if given, workers may read some rows: see scan_node.h */
} Selection;

/* Stream the rows that a plain query would see. */
void source_scan(Selection selection, RowReceiver receive, void *context);

#endif
