/*
 * Each lane keeps the fewest nearest points that make its quorum, in a heap with the farthest on
 * top.  walk.h does the walking.
 */
#include "engine/neighbors/k_nearest_kernels.h"

#include "engine/neighbors/walk.h"

/* A lane's first points are found by halving a range of so many bits of a float, 16 octaves. */
#define GUESS_RANGE (1 << 27)
#define GUESS_STEPS 7

/* Ties go by number, so that a heap ends with the same points whatever the order of their finding.
 */
KERNEL_INLINE bool is_farther(Neighbour a, Neighbour b)
{
    return (a.cost > b.cost) | ((a.cost == b.cost) & (a.point > b.point));
}

KERNEL_INLINE void heap_push(Neighbour *heap, int32_t size, Neighbour item)
{
    for (; size > 0 && is_farther(item, heap[(size - 1) / 2]); size = (size - 1) / 2)
        heap[size] = heap[(size - 1) / 2];
    heap[size] = item;
}

KERNEL_INLINE void heap_replace_top(Neighbour *heap, int64_t size, Neighbour item)
{
    int64_t hole = 0;

    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && is_farther(heap[child + 1], heap[child]);
        if (!is_farther(heap[child], item))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
}

KERNEL_INLINE Neighbour *lane_heap(const Packet *packet, int lane)
{
    const KNearestJob *job = packet->job;

    return job->heaps + ((size_t)packet->index * job->lanes + lane) * job->quorum.enough_points;
}

/* Offer a lane's heap the points in some slots. */
KERNEL_INLINE void offer_slots(const KdTree *tree, Packet *packet, int lane, int32_t leaf,
                               uint64_t slots)
{
    const Quorum quorum = ((const KNearestJob *)packet->job)->quorum;
    Neighbour *heap = lane_heap(packet, lane);
    int32_t size = packet->found[lane];
    int64_t shortfall = packet->shortfall[lane];

    packet->work += __builtin_popcountll(slots);
    for (; slots != 0; slots &= slots - 1) {
        const int32_t point = leaf * LEAF_SLOTS + __builtin_ctzll(slots);
        const Neighbour item = {exact_dissimilarity(tree, packet->queries[lane], point), point};

        if (shortfall <= 0 && is_farther(item, heap[0]))
            continue;
        if (shortfall <= 0 && quorum.weights == NULL) {
            heap_replace_top(heap, size, item);
            continue;
        }
        heap_push(heap, size++, item);
        shortfall -= quorum_weight(&quorum, point);
        while (shortfall + quorum_weight(&quorum, heap[0].point) <= 0) {
            shortfall += quorum_weight(&quorum, heap[0].point);
            size--;
            heap_replace_top(heap, size, heap[size]);
        }
    }
    packet->found[lane] = size;
    packet->shortfall[lane] = shortfall;
    if (shortfall <= 0)
        packet->bounds[lane] = heap[0].cost * packet->margin;
}

KERNEL_INLINE void offer_within_bound(const KdTree *tree, Packet *packet, int lane, int32_t leaf,
                                      uint64_t slots)
{
    slots &= slots_up_to(packet->estimates[lane],
                         highest_estimate(tree, &tree->leaves[leaf], packet->bounds[lane]));
    if (slots != 0)
        offer_slots(tree, packet, lane, leaf, slots);
}

static void visit_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    estimate_leaf(tree, packet, leaf, lanes);
    packet->work += __builtin_popcountll(lanes);
    for (; lanes != 0; lanes &= lanes - 1)
        offer_within_bound(tree, packet, __builtin_ctzll(lanes), leaf, tree->leaves[leaf].occupied);
}

/* About so many slots with the least estimates.  Any answer is right, and a good one saves work. */
KERNEL_INLINE uint64_t guess_nearest(const KdLeaf *leaf, const float *estimates, int32_t wanted)
{
    float limit = (float)(4 * leaf->radius);
    int32_t bits;

    /* A float's bits sort as it does. */
    memcpy(&bits, &limit, sizeof bits);
    if (bits < GUESS_RANGE)
        return UINT64_MAX;
    for (int step = 1; step <= GUESS_STEPS; step++) {
        const int32_t lower = bits - (GUESS_RANGE >> step);

        memcpy(&limit, &lower, sizeof limit);
        bits = __builtin_popcountll(leaf->occupied & slots_up_to(estimates, limit)) >= wanted
                   ? lower
                   : bits;
    }
    memcpy(&limit, &bits, sizeof limit);
    return slots_up_to(estimates, limit);
}

static void visit_own_leaf(const KdTree *tree, Packet *packet, int32_t index, uint64_t lanes)
{
    const int32_t wanted = ((const KNearestJob *)packet->job)->quorum.enough_points;
    const KdLeaf *leaf = &tree->leaves[index];
    uint64_t guesses[PACKET_LANES];

    lanes &= packet->active;
    estimate_leaf(tree, packet, index, lanes);
    for (uint64_t left = lanes; left != 0; left &= left - 1)
        guesses[__builtin_ctzll(left)] =
            guess_nearest(leaf, packet->estimates[__builtin_ctzll(left)], wanted);
    for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);
        const uint64_t others = leaf->occupied & ~bit(packet->queries[lane] % LEAF_SLOTS);

        offer_slots(tree, packet, lane, index, others & guesses[lane]);
        offer_within_bound(tree, packet, lane, index, others & ~guesses[lane]);
    }
}

static void begin(const KdTree *tree, Packet *packet)
{
    const Quorum *quorum = &((const KNearestJob *)packet->job)->quorum;

    walk_begin(tree, packet);
    for (int lane = 0; lane < packet->count; lane++) {
        packet->bounds[lane] = INFINITY;
        packet->found[lane] = 0;
        packet->shortfall[lane] = quorum->needed - quorum_weight(quorum, packet->queries[lane]);
        if (packet->shortfall[lane] <= 0)
            packet->active &= ~bit(lane);
    }
}

static bool advance(const KdTree *tree, Packet *packet)
{
    const Neighbourhoods result = ((const KNearestJob *)packet->job)->result;

    if (!walk_on(tree, packet, visit_own_leaf, NULL, visit_leaf))
        return false;
    for (int lane = 0; lane < packet->count; lane++) {
        Neighbour *heap = lane_heap(packet, lane);
        int32_t *members = result.members + (size_t)(packet->first + lane) * result.listed;
        int32_t size = packet->found[lane];

        result.radii[packet->first + lane] = size > 0 ? heap[0].cost : 0;

        /* The front of a heap is a heap too, and can collect the nearest. */
        for (int32_t i = result.listed; i < size && result.listed > 0; i++) {
            if (is_farther(heap[0], heap[i]))
                heap_replace_top(heap, result.listed, heap[i]);
        }
        for (int i = 0; i < result.listed; i++)
            members[i] = i < size ? heap[i].point : NO_POINT;
    }
    return true;
}

const PacketKernels SIMD_NAME(k_nearest_kernels) = {.begin = begin, .advance = advance};
