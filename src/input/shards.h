/* Sources whose rows lie on other servers that have this extension. */
#ifndef INPUT_SHARDS_H
#define INPUT_SHARDS_H

#include "input/source.h"

/*
 * For a table with such shards: a FROM item like the source's own for each of its partitions, so
 * that postgres_fdw can push an aggregate down to each.  NIL for any other source, and where
 * reading the partitions would not be the same, to the caller, as reading the table.
 */
List *source_shards(const Source *source);

/* Whether the source is a table of Citus, and its workers can read it for the caller. */
bool source_is_on_workers(const Source *source);

/* Whether passes on its shards, of either kind, are better than fetching its rows. */
bool source_is_best_left_on_shards(const Source *source);

/* The text before and after a table's name that makes it a FROM item like the source's own. */
typedef struct FromPattern {
    const char *before;
    const char *after;
} FromPattern;

FromPattern source_from_pattern(const Source *source);

#endif
