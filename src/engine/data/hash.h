/*
 * The one hash of a row of doubles: a folded 128-bit product for each pair of values, as in wyhash.
 * The order of points and every sample depend on it, so it is the same on every platform.
 */
#ifndef ENGINE_DATA_HASH_H
#define ENGINE_DATA_HASH_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HASH_STEP 0x9e3779b97f4a7c15U

/* One wide multiplication mixes two values.  The key differs with their place. */
static inline uint64_t hash_pair(double first, double second, uint64_t key)
{
    uint64_t a;
    uint64_t b;

    memcpy(&a, &first, sizeof a);
    memcpy(&b, &second, sizeof b);
    a ^= key;
    b ^= key + 0xd6e8feb86659fd93U;

    /* Taken apart from the low half, since gcc passes a whole 128-bit product through memory. */
    const uint64_t high = (uint64_t)((__uint128_t)a * b >> 64);

    /* The sum keeps one value in the hash, should the other make the product 0. */
    return (a * b ^ high) + a + b;
}

static inline uint64_t hash_one_more(uint64_t hash, int place, double value)
{
    return hash + hash_pair(value, 0, (place + 1U) * HASH_STEP);
}

/*
 * Its high bits are well mixed.  It also tells whether any of the values is missing, which costs
 * little while they are at hand.
 */
static inline uint64_t hash_values(const double *values, int count, bool *has_missing)
{
    uint64_t hash = 0;
    uint64_t key = HASH_STEP;
    double sum = 0;
    int j = 0;

    for (; j + 1 < count; j += 2, key += 2 * HASH_STEP) {
        hash += hash_pair(values[j], values[j + 1], key);
        sum += values[j] + values[j + 1];
    }
    if (j < count) {
        hash += hash_pair(values[j], 0, key);
        sum += values[j];
    }
    *has_missing = isnan(sum);
    return (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9U;
}

#endif
