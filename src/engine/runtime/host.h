/*
 * What the engine needs from its caller: memory, threads, and a way to be interrupted.  In the
 * server that caller is pg/backend.c; tests and benchmarks have their own.
 *
 * The engine has no error codes.  host_alloc, host_check and host_run may not return: the caller
 * may jump out of them, and then owns all memory.  They end every thread first.  So they, like
 * everything else here, are for the calling thread only and never for a task.
 *
 * assert() checks such rules in every build that has a sanitizer, and costs nothing in others.
 */
#ifndef ENGINE_RUNTIME_HOST_H
#define ENGINE_RUNTIME_HOST_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_MAX_THREADS 64

/* Large allocations are quickest in multiples of this. */
#define HUGE_PAGE ((size_t)2 << 20)

/* Even if each value is a cache miss, a loop reads this many in a few milliseconds. */
#define VALUES_PER_CHECK 65536

typedef struct Host Host;

struct Host {
    /* These three must return.  allocate gives NULL on failure. */
    void *(*allocate)(Host *host, size_t bytes);
    void (*release)(Host *host, void *memory);
    bool (*interrupt_pending)(Host *host);

    /* These two run with no thread alive.  process_interrupts may jump out; out_of_memory must. */
    void (*process_interrupts)(Host *host);
    void (*out_of_memory)(Host *host, double bytes_wanted);

    int threads;         /* 1 to HOST_MAX_THREADS, the calling thread included */
    size_t memory_limit; /* host_alloc never goes past it */

    /* Kept by the engine; start them at zero. */
    size_t memory_used;
    size_t memory_peak;
    const char *stage;            /* a literal that says what is going on, such as "seeding" */
    double shareable_nanoseconds; /* work so far that threads could share: short jobs add up */
    struct Pool *pool;            /* NULL while no thread is alive */
    bool runs_tasks;              /* within host_run, when nothing may jump out */
};

/* Room for count items, aligned for any vector and not cleared. */
void *host_alloc(Host *host, size_t count, size_t size);
void *host_alloc_zero(Host *host, size_t count, size_t size);
/* Accepts NULL. */
void host_free(Host *host, const void *memory);

/* host_free on each of several pointers. */
#define host_free_all(host, ...)                                                                   \
    host_free_array(host, (const void *[]){__VA_ARGS__},                                           \
                    sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))
void host_free_array(Host *host, const void *const *pointers, size_t count);

bool host_has_memory(const Host *host, double bytes);

/* Fail as host_alloc would, unless so many more bytes fit: to refuse a job before it starts. */
void host_require_memory(Host *host, double bytes);

/* Give the caller a chance to cancel.  No serial loop may run for long without this. */
void host_check(Host *host);

/*
 * The same, for a loop whose steps are too short to check at each.  Pass the step's number, and
 * about how many values a step reads.  It checks once for every VALUES_PER_CHECK of those.
 */
static inline void host_check_at(Host *host, int64_t step, int64_t values_per_step)
{
    if ((int64_t)((uint64_t)((step + 1) * values_per_step) % VALUES_PER_CHECK) < values_per_step)
        host_check(host);
}

/* One piece of a job.  worker is below host->threads, and indexes the job's scratch space. */
typedef void (*Task)(void *job, int64_t task, int worker);

/*
 * Run tasks 0 to count - 1, in any order and on any thread, and return when all are done.
 *
 * A cancel is seen between tasks, so each must take no more than some 20 ms.  nanoseconds is a
 * rough guess at the whole job's time on one thread; short jobs start no thread.
 */
void host_run(Host *host, Task task, void *job, int64_t count, double nanoseconds);

/*
 * End the threads, which otherwise wait for the next job.  Whoever calls the engine must do this
 * before anything else that can raise an error; pg/backend.c warns if that was missed.
 */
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
