/* The nearest point to each query, by any KdCost.  walk.h does the walking. */
#include "engine/neighbors/search_kernels.h"

#include "engine/neighbors/walk.h"

#include <stdatomic.h>

KERNEL_INLINE void set_best(const KdTree *tree, Packet *packet, int lane, Neighbour best)
{
    packet->best[lane] = best;
    packet->bounds[lane] =
        (tree->cost.is_root ? best.cost * best.cost : best.cost) * packet->margin;
}

/* The slot with the least estimate.  Its exact cost, taken first, rules out most of the others. */
KERNEL_INLINE int nearest_slot(const float *estimates, uint64_t slots)
{
    Ints numbers = {0};
    Ints lane_bits = {0};
    int32_t keys[LEAF_SLOTS];
    int32_t least = INT32_MAX;

    if ((slots & (slots - 1)) == 0)
        return __builtin_ctzll(slots);
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        numbers[lane] = lane;
        lane_bits[lane] = 1 << lane;
    }

    /* A float's bits sort as it does, and the lowest six are replaced by the slot's number. */
    for (int i = 0; i < LEAF_SLOTS; i += FLOAT_LANES) {
        const Ints is_left_out = (ints_all((int32_t)(slots >> i & 0xffff)) & lane_bits) == 0;
        const Ints own = ((Ints)floats_load(estimates + i) & -LEAF_SLOTS) | (numbers + i);

        ints_store(keys + i, (own | is_left_out) & INT32_MAX);
    }
    for (int i = 0; i < LEAF_SLOTS; i++)
        least = keys[i] < least ? keys[i] : least;
    return least % LEAF_SLOTS;
}

KERNEL_INLINE uint64_t slots_with_floor_up_to(const KdTree *tree, int32_t leaf, double cost)
{
    const double *floors = tree->floors + (size_t)leaf * LEAF_SLOTS;
    uint64_t bits = 0;

    for (int i = 0; i < LEAF_SLOTS; i += DOUBLE_LANES)
        bits |= longs_bits(doubles_load(floors + i) <= doubles_all(cost)) << i;
    return bits;
}

KERNEL_INLINE double exact_cost(const KdTree *tree, int32_t a, int32_t b, double limit)
{
    if (tree->cost.between != NULL)
        return tree->cost.between(tree->cost.context, a, b, limit);

    const double dissimilarity = exact_dissimilarity(tree, a, b);

    return tree->floors != NULL ? kd_floored(tree, a, b, dissimilarity) : dissimilarity;
}

KERNEL_INLINE void search_leaf(const KdTree *tree, Packet *packet, int lane, int32_t index)
{
    const KdLeaf *leaf = &tree->leaves[index];
    const int32_t query = packet->queries[lane];
    const Floats *estimates = (const Floats *)packet->estimates[lane];
    uint64_t slots = leaf->occupied & slots_within_bound(tree, packet, lane, leaf, estimates);

    packet->work++;
    if (slots == 0)
        return;
    slots &= ~equal_bits(leaf->components, packet->components[lane]);
    if (tree->floors != NULL && slots != 0)
        slots &= slots_with_floor_up_to(tree, index, packet->best[lane].cost);

    /* A row of weight 0 is numbered by its arrival, which must not decide a tie. */
    const int32_t tie_breaker = query < tree->points->count ? query : 0;

    for (bool is_first = true; slots != 0; is_first = false) {
        int slot = is_first ? nearest_slot(packet->estimates[lane], slots) : __builtin_ctzll(slots);
        int32_t other = leaf->points[slot];
        Neighbour found = {exact_cost(tree, query, other, packet->best[lane].cost), other};

        slots &= ~bit(slot);
        packet->work++;
        if (is_nearer(tie_breaker, found, packet->best[lane])) {
            set_best(tree, packet, lane, found);
            if (slots != 0)
                slots &= slots_within_bound(tree, packet, lane, leaf, estimates);
        }
    }
}

/* Lower the component's least cost to the lane's best, or the lane's bound to that cost. */
KERNEL_INLINE void share_with_component(const KdTree *tree, Packet *packet, int lane)
{
    const NearestJob *job = packet->job;
    _Atomic double *shared = &job->component_costs[packet->components[lane]];
    double known = atomic_load_explicit(shared, memory_order_relaxed);

    /* If two threads race here, the higher cost may stay.  That only prunes less. */
    if (packet->best[lane].cost < known && packet->best[lane].point != NO_POINT)
        atomic_store_explicit(shared, packet->best[lane].cost, memory_order_relaxed);
    else if (known < packet->best[lane].cost)
        set_best(tree, packet, lane, (Neighbour){known, NO_POINT});
    if (tree->floors != NULL && tree->floors[packet->queries[lane]] > known)
        packet->active &= ~bit(lane);
}

static void visit_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    const NearestJob *job = packet->job;

    estimate_leaf(tree, packet, leaf, lanes);
    for (; lanes != 0; lanes &= lanes - 1) {
        search_leaf(tree, packet, __builtin_ctzll(lanes), leaf);
        if (job->component_costs != NULL)
            share_with_component(tree, packet, __builtin_ctzll(lanes));
    }
}

KERNEL_INLINE void visit_own_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    const NearestJob *job = packet->job;

    for (uint64_t left = lanes; left != 0; left &= left - 1) {
        set_best(tree, packet, __builtin_ctzll(left), (Neighbour){job->limit, NO_POINT});
        if (job->component_costs != NULL)
            share_with_component(tree, packet, __builtin_ctzll(left));
    }
    if (job->component_costs == NULL ||
        tree->nodes[tree->leaves[leaf].node].component == MIXED_COMPONENTS)
        visit_leaf(tree, packet, leaf, lanes & packet->active);
}

KERNEL_INLINE uint64_t lanes_outside(const KdTree *tree, Packet *packet, int32_t node,
                                     uint64_t lanes)
{
    const int32_t component = tree->nodes[node].component;

    return component != MIXED_COMPONENTS ? lanes & ~equal_bits(packet->components, component)
                                         : lanes;
}

static void begin(const KdTree *tree, Packet *packet)
{
    const NearestJob *job = packet->job;

    walk_begin(tree, packet);
    for (int lane = 0; lane < packet->count; lane++) {
        const int32_t query = packet->queries[lane];
        const KdLeaf *leaf = &tree->leaves[packet->own_leaves[lane]];

        __builtin_prefetch(&job->nearest[query]);
        packet->components[lane] = job->component_costs != NULL
                                       ? leaf->components[tree->slot_of[query] % LEAF_SLOTS]
                                       : query;
    }
}

static bool advance(const KdTree *tree, Packet *packet)
{
    const NearestJob *job = packet->job;

    if (!walk_on(tree, packet, visit_own_leaf, lanes_outside, visit_leaf))
        return false;
    for (int lane = 0; lane < packet->count; lane++)
        job->nearest[packet->queries[lane]] = packet->best[lane];
    return true;
}

const PacketKernels SIMD_NAME(search_kernels) = {.begin = begin, .advance = advance};
