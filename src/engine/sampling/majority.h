/*
 * Finding the rows of a stream that have very many copies, such as the idle customer's row of
 * zeros. A sample of distinct rows would most likely miss them, and Lloyd's passes must then make
 * up for it: with 40% of a million rows equal, a fit past the memory limit took 1.6 to 4 times as
 * long.
 *
 * Rows fall into buckets by their hash, and each bucket holds a majority vote (Boyer and Moore,
 * "MJRTY: a fast majority vote algorithm", 1991).  A row with more than two thirds of its bucket
 * leads by more than a third, in any order.  Other rows may lead in some orders only, so a second
 * pass counts the leaders' copies exactly.
 */
#ifndef ENGINE_SAMPLING_MAJORITY_H
#define ENGINE_SAMPLING_MAJORITY_H

#include <stdbool.h>
#include <stdint.h>

/* Fewer copies than this are left to the sample. */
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

/* Whether the leader may have two thirds of the bucket, and is worth counting. */
static inline bool vote_is_promising(const Vote *vote)
{
    return vote->total >= FEWEST_VOTES && vote->lead > vote->total / 3;
}

/* Whether a row with so many copies has two thirds of the bucket. */
static inline bool vote_is_won_by(const Vote *vote, double copies)
{
    return 3 * copies > 2 * (double)vote->total;
}

#endif
