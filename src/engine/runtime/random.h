/*
 * Seeded random numbers: SplitMix64, from Steele, Lea and Flood, "Fast Splittable Pseudorandom
 * Number Generators" (2014).  Any seed is a good one.
 */
#ifndef ENGINE_RUNTIME_RANDOM_H
#define ENGINE_RUNTIME_RANDOM_H

#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

/* A one-to-one scramble in which every bit of the input reaches every bit of the output. */
static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline uint64_t random_bits(Random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return scramble(random->state);
}

/* At least 0 and below 1. */
static inline double random_unit(Random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

static inline int64_t random_below(Random *random, int64_t limit)
{
    return (int64_t)(random_bits(random) % (uint64_t)limit);
}

#endif
