/* The engine's memory, interrupts and progress reports, in terms of the server's own. */
#include "pg/backend.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/settings.h"

#include <math.h>

#define REPORT_AFTER_SECONDS 5
/* Reading the clock costs more than a check for interrupts does. */
#define CHECKS_PER_CLOCK_READING 16

typedef struct Backend {
    Host host;
    const char *memory_hint;
    unsigned checks;
    TimestampTz next_report; /* 0 until the clock is first read */
    bool report_is_due;
    unsigned disallowed_notices; /* a bit per Notice */
    MemoryContextCallback on_reset;
} Backend;

static void *allocate(Host *host, size_t bytes)
{
    if (!AllocHugeSizeIsValid(bytes))
        return NULL;
    return palloc_extended(bytes, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
}

static void release(Host *host, void *memory)
{
    pfree(memory);
}

/* Reports come at ever longer intervals, so that a long call does not flood the client. */
static void watch_clock(Backend *backend)
{
    TimestampTz now = GetCurrentTimestamp();

    if (now < backend->next_report)
        return;
    backend->report_is_due = backend->next_report != 0;
    backend->next_report = now + (backend->report_is_due ? 2 : 1) * REPORT_AFTER_SECONDS * 1000000L;
}

static bool interrupt_pending(Host *host)
{
    Backend *backend = (Backend *)host;

    if (backend->checks++ % CHECKS_PER_CLOCK_READING == 0 && settings_report_progress())
        watch_clock(backend);
    return backend->report_is_due ||
           (INTERRUPTS_PENDING_CONDITION() && INTERRUPTS_CAN_BE_PROCESSED());
}

static void process_interrupts(Host *host)
{
    Backend *backend = (Backend *)host;

    CHECK_FOR_INTERRUPTS();
    if (backend->report_is_due) {
        backend->report_is_due = false;
        ereport(NOTICE, errmsg("cluster: %s", host->stage), errhidecontext(true));
    }
}

static char *pretty_size(double bytes)
{
    Datum rounded_up = Int64GetDatum((int64)ceil(fmin(bytes, 1e18)));

    return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, rounded_up));
}

/* A need just past the limit would be rounded to the same words. */
static char *pretty_need(double need, double limit)
{
    return psprintf("%s %s",
                    strcmp(pretty_size(need), pretty_size(limit)) == 0 ? "over" : "at least",
                    pretty_size(need));
}

static void out_of_memory(Host *host, double bytes_wanted)
{
    double need = (double)host->memory_used + bytes_wanted;
    const char *memory_hint = ((Backend *)host)->memory_hint;

    if (need <= (double)host->memory_limit)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
                errdetail("The system refused a request for %s.", pretty_size(bytes_wanted)),
                errhint("%s", memory_hint));
    ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("clustering needs more memory than cluster.max_memory allows"),
            errdetail("It needs %s, and the limit is %s.",
                      pretty_need(need, (double)host->memory_limit),
                      pretty_size((double)host->memory_limit)),
            errhint("%s %s",
                    settings_memory_is_at_ceiling()
                        ? "Ask a superuser to raise cluster.memory_ceiling."
                        : "Raise cluster.max_memory.",
                    memory_hint));
}

/* Runs as the host's memory goes.  The warning makes any test fail that breaks host.h's rule. */
static void end_threads(void *argument)
{
    Host *host = argument;

    if (host->pool != NULL) {
        host_join_threads(host);
        elog(WARNING, "cluster: threads were left running after %s", host->stage);
    }
}

Host *backend_host(const char *memory_hint)
{
    Backend *backend = palloc(sizeof(Backend));

    *backend = (Backend){.host = {.allocate = allocate,
                                  .release = release,
                                  .interrupt_pending = interrupt_pending,
                                  .process_interrupts = process_interrupts,
                                  .out_of_memory = out_of_memory,
                                  .threads = settings_threads(),
                                  .memory_limit = settings_max_memory(),
                                  .stage = "reading the rows"},
                         .memory_hint = memory_hint,
                         .on_reset = {.func = end_threads, .arg = backend}};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &backend->on_reset);
    return &backend->host;
}

bool notice_is_allowed(const Host *host, Notice notice)
{
    return (((const Backend *)host)->disallowed_notices & 1U << notice) == 0;
}

void notice_disallow(Host *host, Notice notice)
{
    ((Backend *)host)->disallowed_notices |= 1U << notice;
}

MemoryContext begin_work(void)
{
    return MemoryContextSwitchTo(
        AllocSetContextCreate(CurrentMemoryContext, "cluster work", ALLOCSET_DEFAULT_SIZES));
}

Datum end_work(MemoryContext caller, const void *result)
{
    MemoryContext work = MemoryContextSwitchTo(caller);
    Datum copy = result != NULL ? datumCopy(PointerGetDatum(result), false, -1) : 0;

    MemoryContextDelete(work);
    return copy;
}
