/*
 * The batch size of a counting sort.  Its loop first works out where a batch of items go, and then
 * stores them.  Doing both for each item in turn is three times slower on most cloud machines,
 * where a load may not run ahead of an earlier store (speculative store bypass is disabled).
 */
#ifndef ENGINE_RUNTIME_COUNTING_SORT_H
#define ENGINE_RUNTIME_COUNTING_SORT_H

#define DEALT_AT_ONCE 256

#endif
