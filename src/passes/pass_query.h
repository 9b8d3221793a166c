/* Running passes over a source, as SQL aggregates, so that PostgreSQL spreads the work. */
#ifndef PASSES_PASS_QUERY_H
#define PASSES_PASS_QUERY_H

#include "features/selection.h"
#include "passes/pass.h"

typedef struct PassQuery {
    Oid schema;          /* the extension's */
    List *parts;         /* FROM items whose rows together are the source's */
    const char *columns; /* the aggregate's arguments after the model and the request */
    Layout layout;       /* with the source's attributes */
    SourceSnapshot *snapshot;
    bool has_digest;
    Digest digest; /* of the first pass */
} PassQuery;

/* The layout has the source's attributes.  */
PassQuery pass_query_create(Oid schema, const Source *source, const Layout *layout);

/*
 * One scan that makes a pass for each of the models, which differ in their centres alone.  Returns
 * the passes.  It is an error if the rows are not those of the first scan.
 */
Pass **pass_query_run(PassQuery *query, Host *host, const Model *models, int count,
                      PassRequest request);

#endif
