/*
 * Base64 of a long run of doubles and then of plain bytes.  The doubles are in network byte order,
 * there are no line breaks, and it can be cancelled.
 */
#ifndef PG_BASE64_H
#define PG_BASE64_H

#include "postgres.h"

static inline size_t base64_length(size_t bytes)
{
    return (bytes + 2) / 3 * 4;
}

/* Both sizes are in bytes.  The letters are base64_length of their sum, and not terminated. */
void base64_write(const char *data, size_t doubles, size_t plain, char *letters);

/* Returns false if the letters are not base64 of so many bytes. */
bool base64_read(const char *letters, size_t doubles, size_t plain, char *data);

#endif
