/*
 * What the engine needs from its caller: memory, threads, and a way to be interrupted.
 *
 * The engine has no error codes.  host_alloc, host_check and host_run may not return: the caller
 * may jump out of them, and then owns all memory.  They end every thread first.  So they, like
 * everything else here, are for the calling thread only and never for a task.
 */
#ifndef ENGINE_RUNTIME_HOST_H
#define ENGINE_RUNTIME_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_MAX_THREADS 64

/* Large allocations are quickest in multiples of this. */
#define HUGE_PAGE ((size_t)2 << 20)

typedef struct Host Host;

struct Host {
    /* These three must return.  allocate gives NULL on failure. */
    void *(*allocate)(Host *host, size_t bytes);
    void (*release)(Host *host, void *memory);
    bool (*interrupt_pending)(Host *host);

    /* These two run with no thread alive.  attend may jump out; out_of_memory must. */
    void (*process_interrupts)(Host *host);
    void (*out_of_memory)(Host *host, double bytes_wanted);

    int threads;         /* 1 to HOST_MAX_THREADS, the calling thread included */
    size_t memory_limit; /* host_alloc never goes past it */

    /* Kept by the engine; start them at zero. */
    size_t memory_used;
    size_t memory_peak;
    const char *stage;            /* a literal that says what is going on, such as "seeding" */
    double shareable_nanoseconds; /* work so far that threads could share: short jobs add up */
    struct Pool *pool;
};

/* Room for count items, aligned for any vector and not cleared. */
void *host_alloc(Host *host, size_t count, size_t size);
void *host_alloc_zero(Host *host, size_t count, size_t size);
/* Accepts NULL. */
void host_free(Host *host, const void *memory);

bool host_has_memory(const Host *host, double bytes);

/* Fail as host_alloc would, unless so many more bytes fit: to refuse a job before it starts. */
void host_require_memory(Host *host, double bytes);

/* Give the caller a chance to cancel.  Serial loops call this every few milliseconds of work. */
void host_check(Host *host);

/* One piece of a job.  worker is below host->threads, and indexes the job's scratch space. */
typedef void (*Task)(void *job, int64_t task, int worker);

/*
 * Run tasks 0 to count - 1, in any order and on any thread, and return when all are done.
 *
 * A cancel is seen between tasks, so each must take no more than some 20 ms.  nanoseconds is a
 * rough guess at the whole job's time on one thread; short jobs start no thread.
 */
void host_run(Host *host, Task task, void *job, int64_t count, double nanoseconds);

/* End the threads, which otherwise wait for the next job.  Call it before leaving the engine. */
void host_join_threads(Host *host);

static inline int64_t divide_up(int64_t total, int64_t part)
{
    return (total + part - 1) / part;
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
