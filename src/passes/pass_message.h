/*
 * A pass's findings as bytes, for parallel workers and shards.  The bytes are the same on every
 * platform.  Any user can hand them in, so whatever is read is checked.
 */
#ifndef PASSES_PASS_MESSAGE_H
#define PASSES_PASS_MESSAGE_H

#include "engine/sampling/reservoir.h"
#include "passes/pass.h"

/* No count of rows is larger. */
#define MOST_COUNT 1e14

/* Flush a pass and write what it has found; and add that to a like pass. */
void pass_write(Pass *pass, StringInfo out);
void pass_absorb(Pass *pass, StringInfo in);

/* For the kinds of pass.  Each raises an error on a message that is unsound. */
void message_expect(bool is_sound);
int64 message_read_integer(StringInfo in, int64 least, int64 most);
uint64 message_read_bits(StringInfo in);
double message_read_double(StringInfo in, double least, double most);
void message_write_doubles(StringInfo out, const void *doubles, size_t bytes);
void message_read_doubles(StringInfo in, void *doubles, size_t bytes);

/* A count, from 0 to MOST_COUNT, in as few bytes as it needs. */
void message_write_count(StringInfo out, int64 count);
int64 message_read_count(StringInfo in);

/* For a kind that sends rows.  The second returns the sender's threshold. */
void message_write_reservoir(StringInfo out, const Reservoir *reservoir);
double message_absorb_reservoir(const Pass *pass, StringInfo in, Reservoir *reservoir);

#endif
