/*
 * Prefetching the rows that a loop will read next, which lie all over memory.  Processors drop
 * prefetches that come in a burst, so a kernel asks for a few rows at each step of its own work.
 */
#ifndef ENGINE_RUNTIME_PREFETCH_H
#define ENGINE_RUNTIME_PREFETCH_H

#include <string.h>

#define LINE_BYTES 64
/* So much of a row is asked for far ahead.  The processor follows a longer one, with some delay. */
#define PREFETCH_BYTES 512

/* All zero if there is nothing to fetch. */
typedef struct Prefetch {
    const void *addresses; /* an array of pointers to the rows */
    int count;
    int row_bytes;
} Prefetch;

static inline Prefetch prefetch_of_rows(const double *const *rows, int count, int columns)
{
    return (Prefetch){rows, count, columns * (int)sizeof(double)};
}

static inline __attribute__((always_inline)) void prefetch_rows(Prefetch *prefetch, int rows)
{
    const int last =
        (prefetch->row_bytes < PREFETCH_BYTES ? prefetch->row_bytes : PREFETCH_BYTES) - 1;

    for (; rows > 0 && prefetch->count > 0; rows--, prefetch->count--) {
        const char *row;

        memcpy(&row, prefetch->addresses, sizeof row);
        prefetch->addresses = (const char *)prefetch->addresses + sizeof row;
        __builtin_prefetch(row);
        for (int offset = LINE_BYTES; offset < last; offset += LINE_BYTES)
            __builtin_prefetch(row + offset);
        __builtin_prefetch(row + last);
    }
}

/* The rest of a long row, which is about to be read. */
static inline void prefetch_tail(const void *row, size_t bytes)
{
    for (size_t offset = PREFETCH_BYTES; offset < bytes; offset += LINE_BYTES)
        __builtin_prefetch((const char *)row + offset);
}

#endif
