/* Running passes over a source, as SQL aggregates, so that PostgreSQL spreads the work. */
#ifndef PASSES_PASS_QUERY_H
#define PASSES_PASS_QUERY_H

#include "features/selection.h"
#include "input/shards.h"
#include "passes/pass.h"

/* An aggregate of (model, request bytea, VARIADIC columns) that returns what pass_write wrote. */
typedef struct PassAggregate {
    Oid schema;
    const char *name;
    const char *model_type;
} PassAggregate;

typedef struct PassQuery {
    PassAggregate aggregate;
    Source source;
    bool is_local;   /* none of its rows lie on shards */
    List *parts;     /* FROM items whose rows together are the source's */
    Oid citus_table; /* if valid, the passes run on its shards instead */
    FromPattern citus_from;
    const char *columns; /* the aggregate's arguments after the model and the request */
    Layout layout;       /* with the source's attributes */

    bool has_checksum;
    Checksum checksum; /* of the first pass */
} PassQuery;

typedef struct PassCall {
    Pass *pass;
    Datum model;
} PassCall;

/* The layout has the source's attributes. */
PassQuery pass_query_create(PassAggregate aggregate, const Source *source, const Layout *layout);

/*
 * One scan for several passes, each of which absorbs the findings for its model.  It is an error if
 * the rows are not those of the query's first scan.
 */
void pass_query_run(PassQuery *query, bytea *request, const PassCall *calls, int count);

/*
 * The same for a local source, with no aggregate: this process adds the rows to the passes.  That
 * gives up parallel query for threads, and spares the copies of large findings.
 */
void pass_query_run_here(PassQuery *query, const PassCall *calls, int count);

#endif
