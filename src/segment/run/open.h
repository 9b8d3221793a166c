/* Taking a segmentation's locks, and checking that a run can go ahead. */
#ifndef SEGMENT_RUN_OPEN_H
#define SEGMENT_RUN_OPEN_H

#include "segment/run/reading.h"

#include "fmgr.h"

/* What a user's first arguments name. */
typedef struct Address {
    Oid extension_schema;
    const char *target;
    const char *column;
    const char *source; /* if the call names one */
} Address;

/* The target is the first argument. */
Address address_of_call(FunctionCallInfo fcinfo, int column_argument);

/* A boolean argument, which must not be NULL. */
bool required_boolean(FunctionCallInfo fcinfo, int argument, const char *name);

/* For a call that changes nothing.  It takes no lock on the table. */
Segmentation *look_at_segmentation(Address address);

/* Before that, for a call that reads the table too. */
void lock_to_read(Address address);

typedef enum Intent {
    TO_REFRESH, /* for a role that may update the table */
    TO_ALTER,   /* for its owner */
    TO_FIT      /* the same, but there need be no segmentation yet */
} Intent;

/*
 * Wait for the turn on a table, and find its segmentation, migrated.  The lock is VACUUM's: it
 * blocks neither readers nor writers.
 */
Segmentation *open_segmentation(Address address, Intent intent);

/* Take the locks of a source, if there is one, and check that the caller may read it. */
void lock_source(Oid source);

void require_owner(const Segmentation *segmentation);
void require_finished(const Segmentation *segmentation);

/* A table on which a role lacks a privilege that a refresh needs; or InvalidOid. */
Oid table_denied_to(const Segmentation *segmentation, Oid role);

/* Refuse such a caller. */
void check_refresh_privileges(const Segmentation *segmentation);

/* Refuse a key that is gone, and rows that the caller could not all read or write. */
void check_rows(const Segmentation *segmentation);

/* Whether the segment column exists.  It is an error if it cannot hold segments. */
bool check_column(const Segmentation *segmentation);

/* Refuse a column with no marker, unless its values are the segmentation's own. */
void check_values_are_ours(Reading *reading);
_Noreturn void refuse_foreign_values(const Segmentation *segmentation);

#endif
