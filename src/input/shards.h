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

#endif
