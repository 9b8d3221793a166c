/*
 * Waiting for locks so that the application never pays for it.
 *
 * A step runs in a subtransaction that waits only a moment for any lock, and looks for a deadlock
 * at once.  So few sessions queue behind it, and it is the victim before anyone else has looked.
 * When it fails it gives up all that it had locked, and may be run again.
 */
#ifndef SEGMENT_STORE_GIVE_WAY_H
#define SEGMENT_STORE_GIVE_WAY_H

#include "postgres.h"

#include "storage/lockdefs.h"

/* How long a call goes on trying while it holds locks that others may want, in seconds. */
#define USUAL_PATIENCE 3.0

/* It must leave nothing behind in memory that a second run would trip over. */
typedef void (*Step)(void *argument);

/* Run a step once.  Returns false, with its work undone, if another transaction was in the way. */
bool try_briefly(Step step, void *argument);

/*
 * Run a step for what it finds out.  Its work is undone, and only a cancel is raised.  Returns the
 * message of any other error, or NULL.
 */
const char *try_and_undo(Step step, void *argument);

/* Run a step and undo it, to raise now any error but a conflict that it would raise later. */
void rehearse(Step step, void *argument);

/* Run a step.  Returns false, with its work undone, if there was no cast or a value failed it. */
bool try_cast(Step step, void *argument);

/* The seconds of lock_timeout, if the user has set it; or else those given. */
double patience_or(double seconds);

/* Try for so many seconds, with pauses in which the sessions that queued behind it can go on. */
bool keep_trying(Step step, void *argument, double seconds);

/* The same, but failing is an error.  what is as in "alter table t"; the hint may be empty. */
void insist(Step step, void *argument, double seconds, const char *what, const char *hint);

/* Insist on one statement, which first needs this lock on a table and its partitions. */
void insist_on_statement(const char *statement, Oid table, LOCKMODE mode, double seconds,
                         const char *hint);

/* In a step: lock a table and all its partitions, within one brief wait for them all. */
void lock_with_partitions(Oid table, LOCKMODE mode);

#endif
