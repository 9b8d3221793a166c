/* Row ids as text, in their order of arrival, within the host's memory limit. */
#ifndef INPUT_IDS_H
#define INPUT_IDS_H

#include "postgres.h"

#include "fmgr.h"

#include "engine/runtime/host.h"

typedef struct Ids {
    int64 count;
    const char **texts; /* NULL for a NULL id */
    FmgrInfo output;

    /* Private. */
    Host *host;
    MemoryContext context;
    int64 capacity;
    char *block;
    size_t block_left;
    size_t total_bytes;
} Ids;

/* An id in the form that reads back the same under any settings: ISO, UTC, and every digit. */
const char *id_to_text(FmgrInfo *output, Datum value);

/* It keeps the ids, which have this type, in the context that is current now. */
void ids_init(Ids *ids, Host *host, Oid type);

/* The caller should reset the current memory context now and then. */
void ids_add(Ids *ids, Datum value, bool is_null);

/* The same for an id from id_to_text, or NULL. */
void ids_add_text(Ids *ids, const char *text);

/* The most bytes that the next id will add, unless it is very long; mostly 0. */
double ids_growth(const Ids *ids);

#endif
