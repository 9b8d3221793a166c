/* The two halves of segment_table, between which its concurrent form commits. */
#ifndef SEGMENT_FIT_H
#define SEGMENT_FIT_H

#include "segment/run/open.h"
#include "segment/run/run.h"

/* The arguments.  What the user left out is NULL. */
typedef struct FitRequest {
    Address address;
    Oid function; /* the one that was called */
    NullableDatum k;
    ArrayType *columns;
    ArrayType *names;
    const char *key;
    Jsonb *options;
} FitRequest;

FitRequest fit_request(FunctionCallInfo fcinfo);

/*
 * Fit the model, make the side tables, and add the column, for which it tries for so many seconds.
 * Returns whether it added the column.  The record is left for the caller to save.
 */
bool fit_and_prepare(Segmentation *segmentation, const FitRequest *request, double patience);

/* The relation that a source argument names; InvalidOid if it is the target itself. */
Oid source_of_name(const Segmentation *segmentation, const char *name);

/*
 * Make that the source, for the caller to save.  With no name, the features are the target's own.
 */
void set_source(Segmentation *segmentation, const char *name);

/* Label the rows, and record the run. */
void label_and_record(Writer writer);

#endif
