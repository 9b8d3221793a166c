/* Memory from the host, aligned, counted and held under the limit; and the check for a cancel. */
#include "engine/runtime/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A cache line, and the widest vector. */
#define ALIGNMENT 64

/* Lies just before the memory that the engine sees. */
typedef struct Header {
    void *start;
    size_t bytes;
} Header;

static char *align_up(char *address, size_t power_of_two)
{
    return address + (-(uintptr_t)address & (power_of_two - 1));
}

/* Faulting in small pages would cost as much as a whole fit. */
static void prefer_huge_pages(char *memory, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
}

bool host_has_memory(const Host *host, double bytes)
{
    return (double)host->memory_used + bytes <= (double)host->memory_limit;
}

static _Noreturn void fail_for_memory(Host *host, double bytes)
{
    host_join_threads(host);
    host->out_of_memory(host, bytes);
    abort();
}

void host_require_memory(Host *host, double bytes)
{
    if (!host_has_memory(host, bytes))
        fail_for_memory(host, bytes);
}

void *host_alloc(Host *host, size_t count, size_t size)
{
    double wanted = (double)count * (double)size + sizeof(Header) + ALIGNMENT;
    bool is_huge = wanted > (double)HUGE_PAGE;
    char *start = NULL;

    assert(!host->runs_tasks);

    /* The padding before a huge page is never touched, so it does not count. */
    if (host_has_memory(host, wanted))
        start = host->allocate(host, (size_t)wanted + (is_huge ? HUGE_PAGE : 0));
    if (start == NULL)
        fail_for_memory(host, wanted);

    char *memory = align_up(start + sizeof(Header), is_huge ? HUGE_PAGE : ALIGNMENT);

    ((Header *)memory)[-1] = (Header){start, (size_t)wanted};
    host->memory_used += (size_t)wanted;
    if (host->memory_used > host->memory_peak)
        host->memory_peak = host->memory_used;
    if (is_huge)
        prefer_huge_pages(memory, count * size);
    return memory;
}

void *host_alloc_zero(Host *host, size_t count, size_t size)
{
    const size_t slice = (size_t)32 << 20;
    char *memory = host_alloc(host, count, size);
    size_t bytes = count * size;

    for (; bytes > slice; bytes -= slice) {
        memset(memory + bytes - slice, 0, slice);
        host_check(host);
    }
    return memset(memory, 0, bytes);
}

void host_free(Host *host, const void *memory)
{
    if (memory == NULL)
        return;

    Header header = ((const Header *)memory)[-1];

    assert(!host->runs_tasks);
    host->memory_used -= header.bytes;
    host->release(host, header.start);
}

void host_free_array(Host *host, const void *const *pointers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        host_free(host, pointers[i]);
}

void host_check(Host *host)
{
    assert(!host->runs_tasks);
    if (host->interrupt_pending(host)) {
        host_join_threads(host);
        host->process_interrupts(host);
    }
}
