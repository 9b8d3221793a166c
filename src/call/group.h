/*
 * The rows of one clustering, however they arrive: as a window's partition, an aggregate's group or
 * a source.
 */
#ifndef CALL_GROUP_H
#define CALL_GROUP_H

#include "postgres.h"

#include "fmgr.h"

#include "features/dataset.h"
#include "features/selection.h"
#include "input/ids.h"

/* Argument 0 is always the features, the source or the state, so it can stand for no other. */
#define NO_ARGUMENT 0

struct RowGroup;

/* Where a function has each of its arguments; those it lacks are left out.  Overloads may stop
 * short. */
typedef struct Signature {
    int features; /* or the source */
    int k;
    int options;
    int weight;
    int id;                      /* a value of any type; for a source, the name of its key column */
    int columns;                 /* for a source */
    int sample_rows_per_cluster; /* for a source; or 0 */
    const OptionTable *option_table; /* NULL if it has no options */
    const char *memory_hint;         /* how to do with less memory */

    /* For an aggregate whose rows are not features: keep one in the group's state. */
    void (*add_row)(FunctionCallInfo fcinfo, struct RowGroup *group);

    /* For a window: keep more of the next row in the state.  False makes its features NULL. */
    bool (*admit_row)(FunctionCallInfo fcinfo, struct RowGroup *group);
} Signature;

typedef struct RowGroup {
    Host *host;
    const Options *options; /* of the signature's table */
    int k;
    bool has_dataset; /* false while every row's features have been NULL */
    Dataset dataset;
    Ids *ids; /* one per row of the dataset, if the signature has an id */
    int64 row_count;
    void *state; /* for the signature's add_row or admit_row */
    MemoryContext context;

    /* Private. */
    struct CallSite *site;
    struct CallSetup *setup;
    size_t bytes;
    MemoryContextCallback on_reset;
} RowGroup;

/* The group's points, or NULL if it has none. */
Prepared *group_prepare(RowGroup *group);

/* Check a k argument. */
int k_from_argument(Datum k, bool is_null);

/* Refuse an argument that differs between the rows of a group. */
_Noreturn void group_refuse_change(const char *argument);

/* The whole of an aggregate's transition function.  Argument 0 is the state, a RowGroup. */
Datum group_transition(FunctionCallInfo fcinfo, const Signature *signature);

/* Work on a group in a final function.  What it allocates is the caller's, and soon freed. */
typedef Datum (*GroupFinal)(RowGroup *group, Prepared *prepared);

/* The whole of a final function: NULL if there is no point. */
Datum group_final(FunctionCallInfo fcinfo, GroupFinal final);

/* Work on a partition.  Returns an item per row, in the order of arrival. */
typedef void *(*PartitionFinal)(RowGroup *group, Prepared *prepared);

/*
 * For a window function: the item of the current row, or NULL if the partition has no point.  The
 * partition is read, and final is called, once.
 */
const void *group_window_item(FunctionCallInfo fcinfo, const Signature *signature,
                              PartitionFinal final, size_t item_size);

/* A source that is ready to be read, for a function that is not strict. */
typedef struct SourceCall {
    RowGroup *group; /* with an empty dataset */
    Source source;
    Layout layout; /* with the attributes of the source, as opposed to the selection */
    Selection selection;
    int key_attribute; /* or -1 */
    int key;           /* its place in the selection */
} SourceCall;

SourceCall source_call_open(FunctionCallInfo fcinfo, const Signature *signature);

/*
 * Read the rows into the group, with parallel workers where they help.  If it may give up, it
 * returns false as soon as the rows and their points would pass the memory limit.
 */
bool source_call_read(SourceCall *call, bool may_give_up);

/* Read all of a source into memory. */
RowGroup *group_from_source(FunctionCallInfo fcinfo, const Signature *signature);

#endif
