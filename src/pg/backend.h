/*
 * The engine's host inside a PostgreSQL backend.
 *
 * After any call into the engine that may use threads, call host_join_threads before anything that
 * can raise an error.
 */
#ifndef PG_BACKEND_H
#define PG_BACKEND_H

#include "postgres.h"

#include "engine/runtime/host.h"

/*
 * A host under the current settings.  Like palloc, it allocates in the memory context that is
 * current at the time.  memory_hint is a sentence that tells the user how to do with less memory.
 */
Host *backend_host(const char *memory_hint);

/* What a call says at most once, however many groups it fits. */
typedef enum Notice {
    NOTICE_PLACEHOLDERS,
    NOTICE_SPELLINGS,
    NOTICE_IDLE_CATEGORIES,
    NOTICE_FEWER_CLUSTERS,
    NOTICE_PLACE_RANGE,
    NOTICE_PLACE_ORIGIN,
    NOTICE_STRAY_PLACES,
    NOTICE_EXCESS,
    NOTICE_ALL_NOISE,
    NOTICE_ONE_CLUSTER
} Notice;

/* Whether the call that has this host may still give a notice; and that from now on it may not. */
bool notice_is_allowed(const Host *host, Notice notice);
void notice_disallow(Host *host, Notice notice);

/* Switch to a new context, so that a large job's memory goes as soon as it ends. */
MemoryContext begin_work(void);

/* Switch back, and free the job.  Returns a copy of its result, a varlena, unless that is NULL. */
Datum end_work(MemoryContext caller, const void *result);

#endif
