/* Tables of Citus, whose rows lie on its workers.  Nothing here needs Citus to be installed. */
#ifndef INPUT_CITUS_H
#define INPUT_CITUS_H

#include "input/source.h"

bool is_citus_table(Oid relation);

/* Whether it is one, or a view over one.  False for InvalidOid. */
bool reads_citus_table(Oid relation);

/*
 * Whether a new connection to a worker would see what this transaction sees.  It would miss this
 * transaction's own writes, and wait for its locks for ever.
 */
bool citus_workers_see_our_rows(void);

int64 citus_row_count(Oid relation);
int citus_shard_count(Oid relation);

/* NULL if it has none, as a reference table. */
char *citus_distribution_column(Oid relation);

/*
 * Until the transaction ends, have Citus fetch the rows for an aggregate whose state is internal.
 * Newer versions would send it to the workers, where it fails if an argument has the type "any".
 */
void citus_keep_aggregates_local(void);

typedef void (*ShardReceiver)(void *context, char *result);

/*
 * On all the shards at once, run the query that is made of before, the shard's name, and after.  It
 * must give one text value.  It is an error if any shard fails.
 */
void citus_query_shards(Oid relation, const char *before, const char *after, ShardReceiver receive,
                        void *context);

#endif
