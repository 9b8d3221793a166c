/* Defining the cluster.* settings, and applying their ceilings. */
#include "pg/settings.h"

#include "access/parallel.h"
#include "optimizer/cost.h"
#include "utils/guc.h"

#include "engine/runtime/host.h"

#include <sched.h>
#include <unistd.h>

static int threads;
static int max_memory_kilobytes = 1024 * 1024;
static bool progress = true;
static int threads_ceiling;
static int memory_ceiling_kilobytes;
static int cpus;

static int count_cpus(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return (int)larger(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

/* A ceiling of 0 is none.  Who is a superuser is known without the catalog, in a worker too. */
static int within_ceiling(int value, int ceiling)
{
    return ceiling == 0 || strcmp(GetConfigOption("is_superuser", false, false), "on") == 0
               ? value
               : Min(value, ceiling);
}

int settings_threads(void)
{
    const int usual = Min(Min(cpus, max_parallel_workers_per_gather + 1), HOST_MAX_THREADS);

    return IsParallelWorker() ? 1 : within_ceiling(threads > 0 ? threads : usual, threads_ceiling);
}

size_t settings_max_memory(void)
{
    return (size_t)within_ceiling(max_memory_kilobytes, memory_ceiling_kilobytes) * 1024;
}

bool settings_memory_is_at_ceiling(void)
{
    return within_ceiling(PG_INT32_MAX, memory_ceiling_kilobytes) <= max_memory_kilobytes;
}

bool settings_report_progress(void)
{
    return progress;
}

void settings_define(void)
{
    cpus = count_cpus();
    DefineCustomIntVariable(
        "cluster.threads", "Sets the number of threads that one clustering call may use.",
        "0 means the CPUs available, at most max_parallel_workers_per_gather + 1.", &threads, 0, 0,
        HOST_MAX_THREADS, PGC_USERSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("cluster.max_memory",
                            "Sets the memory that one clustering call may use.", NULL,
                            &max_memory_kilobytes, max_memory_kilobytes, 64, MAX_KILOBYTES,
                            PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable("cluster.threads_ceiling",
                            "Sets the most threads that a role other than a superuser gets.",
                            "0 means no ceiling.", &threads_ceiling, 0, 0, HOST_MAX_THREADS,
                            PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "cluster.memory_ceiling",
        "Sets the most memory that a call of a role other than a superuser gets.",
        "0 means no ceiling.", &memory_ceiling_kilobytes, 0, 0, MAX_KILOBYTES, PGC_SUSET,
        GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomBoolVariable("cluster.progress",
                             "Reports the stage of a clustering call that runs past five seconds.",
                             NULL, &progress, true, PGC_USERSET, 0, NULL, NULL, NULL);
    MarkGUCPrefixReserved("cluster");
}
