/*
 * A pool of threads that lives no longer than one call into the engine.  A job is a number of
 * tasks, and each thread takes the next from an atomic counter.
 *
 * The calling thread works too, and alone looks for interrupts.  It never waits for a helper that
 * has not joined the job, so a busy machine slows a job by no more than the task in hand.
 */
#include "engine/runtime/host.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Jobs shorter than these, in nanoseconds, do not repay starting threads or waking them. */
#define WORTH_STARTING 400e3
#define WORTH_SHARING 8e3

/* Jobs come microseconds apart, and waking from sleep takes longer: spin for a while first. */
#define SPINS_BEFORE_SLEEP 4000
#define STACK_BYTES ((size_t)1 << 20)

typedef struct Helper {
    struct Pool *pool;
    pthread_t thread;
    int worker;
} Helper;

typedef struct Pool {
    Task task;
    void *job;
    int64_t count;
    atomic_int_fast64_t next_task;
    atomic_uint_fast64_t round; /* rises as a job opens and closes: odd while open */
    atomic_int inside;          /* helpers that may be reading the job */
    atomic_int asleep;
    atomic_bool quit;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    int helper_count;
    Helper helpers[HOST_MAX_THREADS];
} Pool;

static void spin(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool has_job_or_quit(Pool *pool, uint64_t last_round)
{
    uint64_t round = pool->round;

    return pool->quit || (round % 2 == 1 && round != last_round);
}

static void await_job(Pool *pool, uint64_t last_round)
{
    for (int i = 0; i < SPINS_BEFORE_SLEEP; i++) {
        if (has_job_or_quit(pool, last_round))
            return;
        spin();
    }
    pthread_mutex_lock(&pool->mutex);
    pool->asleep++;
    while (!has_job_or_quit(pool, last_round))
        pthread_cond_wait(&pool->wake, &pool->mutex);
    pool->asleep--;
    pthread_mutex_unlock(&pool->mutex);
}

static void wake_helpers(Pool *pool)
{
    if (pool->asleep > 0) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

static bool run_next_task(Pool *pool, int worker)
{
    int64_t task = pool->next_task++;

    if (task >= pool->count)
        return false;
    pool->task(pool->job, task, worker);
    return true;
}

static void *help(void *argument)
{
    const Helper *helper = argument;
    Pool *pool = helper->pool;
    uint64_t round = 0;

    for (await_job(pool, round); !pool->quit; await_job(pool, round)) {
        pool->inside++;
        round = pool->round;
        while (round % 2 == 1 && pool->round == round && run_next_task(pool, helper->worker))
            ;
        pool->inside--;
    }
    return NULL;
}

static void start_pool(Host *host)
{
    /* Not the host's memory, which it could take back before the threads have ended. */
    Pool *pool = malloc(sizeof(Pool));
    pthread_attr_t attributes;
    sigset_t all_signals;
    sigset_t old_signals;

    if (pool == NULL)
        return;
    *pool = (Pool){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    /* A thread inherits the mask, so no signal handler can ever run in one. */
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &old_signals);
    for (; pool->helper_count < host->threads - 1; pool->helper_count++) {
        Helper *helper = &pool->helpers[pool->helper_count];

        *helper = (Helper){.pool = pool, .worker = pool->helper_count + 1};
        if (pthread_create(&helper->thread, &attributes, help, helper) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &old_signals, NULL);
    pthread_attr_destroy(&attributes);
    host->pool = pool;
}

void host_join_threads(Host *host)
{
    Pool *pool = host->pool;

    assert(!host->runs_tasks);
    host->shareable_nanoseconds = 0;
    if (pool == NULL)
        return;
    pool->quit = true;
    wake_helpers(pool);
    for (int i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
    host->pool = NULL;
    free(pool);
}

/* Run tasks from first on, to the end or to an interrupt.  Returns the first not run. */
static int64_t share(Host *host, Task task, void *job, int64_t first, int64_t count)
{
    Pool *pool = host->pool;

    pool->task = task;
    pool->job = job;
    pool->count = count;
    pool->next_task = first;
    pool->round++;
    wake_helpers(pool);
    while (run_next_task(pool, 0) && !host->interrupt_pending(host))
        ;
    pool->round++;
    for (int spins = 0; pool->inside > 0; spins++) {
        if (spins < SPINS_BEFORE_SLEEP)
            spin();
        else
            sched_yield();
    }
    return pool->next_task;
}

void host_run(Host *host, Task task, void *job, int64_t count, double nanoseconds)
{
    bool parallel = host->threads > 1 && count > 1 && nanoseconds >= WORTH_SHARING;

    assert(!host->runs_tasks);
    for (int64_t next = 0; next < count;) {
        if (parallel && host->pool == NULL &&
            host->shareable_nanoseconds + nanoseconds >= WORTH_STARTING)
            start_pool(host);
        host->runs_tasks = true;
        if (parallel && host->pool != NULL)
            next = share(host, task, job, next, count);
        else
            task(job, next++, 0);
        host->runs_tasks = false;
        host_check(host);
    }
    if (parallel)
        host->shareable_nanoseconds += nanoseconds;
}
