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

/* Switch to a new context, so that a large job's memory goes as soon as it ends. */
MemoryContext begin_work(void);

/* Switch back, and free the job.  Returns a copy of its result, a varlena, unless that is NULL. */
Datum end_work(MemoryContext caller, const void *result);

#endif
