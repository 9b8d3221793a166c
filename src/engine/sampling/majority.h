/*
 * Finding the rows of a stream that have very many copies, such as the idle customer's row of
 * zeros.  A sample of distinct rows would most likely miss them.
 *
 * Rows fall into buckets by their hash, and each bucket holds a vote (Boyer and Moore, 1991).  A
 * row with more than two thirds of its bucket wins by more than a third, in any order.
 */
#ifndef ENGINE_SAMPLING_MAJORITY_H
#define ENGINE_SAMPLING_MAJORITY_H

#include <stdbool.h>
#include <stdint.h>

#define FEWEST_VOTES 16

typedef struct Vote {
    uint64_t leader;
    int64_t lead;
    int64_t total;
} Vote;

/* The hash's high bits make its key in a reservoir, so this takes the low ones. */
static inline int bucket_of_hash(uint64_t hash, int buckets)
{
    return (int)((hash & UINT32_MAX) * (uint64_t)buckets >> 32);
}

static inline void vote_merge(Vote *vote, Vote other)
{
    int64_t lead = vote->leader == other.leader ? vote->lead + other.lead : vote->lead - other.lead;

    vote->leader = lead < 0 ? other.leader : vote->leader;
    vote->lead = lead < 0 ? -lead : lead;
    vote->total += other.total;
}

/* Whether the leader may dominate, and is worth counting. */
static inline bool vote_is_promising(const Vote *vote)
{
    return vote->total >= FEWEST_VOTES && vote->lead > vote->total / 3;
}

/* Whether a row with so many copies does. */
static inline bool vote_is_won_by(const Vote *vote, double copies)
{
    return 3 * copies > 2 * (double)vote->total;
}

#endif
