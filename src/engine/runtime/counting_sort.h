/*
 * Counting sorts take the places of so many items first, and then store the items.  Where
 * speculative store bypass is off, as on most clouds, doing both in one loop is three times slower.
 */
#ifndef ENGINE_RUNTIME_COUNTING_SORT_H
#define ENGINE_RUNTIME_COUNTING_SORT_H

#define DEALT_AT_ONCE 256

#endif
