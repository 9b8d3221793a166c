/*
 * Counting and joining the points within a radius.  walk.h does the walking.
 *
 * Neither takes long at a large radius.  A count stops at its quorum.  A join skips each node whose
 * points are all known to be in the query's set, and that knowledge spreads up the tree as it is
 * walked.  Threads share one union-find without locks, as in Anderson and Woll, "Wait-free Parallel
 * Algorithms for the Union-Find Problem" (1991).  Their timing changes the work, but not the sets.
 */
#include "engine/neighbors/radius_kernels.h"

#include "engine/neighbors/walk.h"

#include <stdatomic.h>

/* Estimates up to the first are within the radius, and those above the second are not. */
typedef struct Thresholds {
    float sure;
    float possible;
} Thresholds;

KERNEL_INLINE Thresholds thresholds_of(const KdTree *tree, const Packet *packet, const KdLeaf *leaf)
{
    const double radius = ((const RadiusJob *)packet->job)->radius;

    return (Thresholds){sure_estimate(tree, leaf, radius),
                        highest_estimate(tree, leaf, radius * packet->margin)};
}

KERNEL_INLINE bool is_within(const KdTree *tree, Packet *packet, int lane, int32_t point)
{
    packet->work++;
    return exact_dissimilarity(tree, packet->queries[lane], point) <=
           ((const RadiusJob *)packet->job)->radius;
}

static void begin_leaf(const KdTree *tree, Packet *packet)
{
    walk_begin(tree, packet);
    for (int lane = 0; lane < PACKET_LANES; lane++)
        packet->bounds[lane] = ((const RadiusJob *)packet->job)->radius * packet->margin;
}

static void begin_count(const KdTree *tree, Packet *packet)
{
    const RadiusJob *job = packet->job;

    begin_leaf(tree, packet);
    for (int lane = 0; lane < PACKET_LANES; lane++)
        packet->shortfall[lane] = job->quorum.needed;

    /* A node that is counted whole may hold the packet's own leaf, so that gets no first visit. */
    if (job->node_weights != NULL) {
        packet->unstarted = 0;
        for (int lane = 0; lane < PACKET_LANES; lane++)
            packet->own_leaves[lane] = -1;
    }
}

/*
 * Count all of a node at once for the lanes that have even its farthest corner within the radius.
 */
KERNEL_INLINE uint64_t lanes_not_covering(const KdTree *tree, Packet *packet, int32_t node,
                                          uint64_t lanes)
{
    const RadiusJob *job = packet->job;
    const double *lowest = kd_box(tree, node);
    const double *highest = lowest + tree->width;
    uint64_t covering = 0;

    if (job->node_weights == NULL)
        return lanes;
    for (uint64_t left = lanes; left != 0;) {
        const int first = first_vector(left);
        const double *coordinates = packet->coordinates + lane_start(tree, first);
        Doubles farthest = {0};

        for (int j = 0; j < tree->width; j++) {
            const Doubles x = doubles_load(coordinates + (size_t)j * DOUBLE_LANES);
            const Doubles step = doubles_max(x - lowest[j], highest[j] - x);

            farthest += tree->manhattan ? step : step * step;
        }
        covering |= longs_bits(farthest * packet->margin <= doubles_all(job->radius)) << first;
        left &= ~(DOUBLE_LANE_BITS << first);
    }
    for (uint64_t left = lanes & covering; left != 0; left &= left - 1) {
        packet->shortfall[__builtin_ctzll(left)] -= job->node_weights[node];
        if (packet->shortfall[__builtin_ctzll(left)] <= 0)
            packet->active &= ~(left & -left);
    }
    return lanes & ~covering;
}

static void count_in_leaf(const KdTree *tree, Packet *packet, int32_t index, uint64_t lanes)
{
    const Quorum quorum = ((const RadiusJob *)packet->job)->quorum;
    const KdLeaf *leaf = &tree->leaves[index];
    const Thresholds thresholds = thresholds_of(tree, packet, leaf);
    const int32_t first = index * LEAF_SLOTS;
    uint64_t reached = 0;

    estimate_leaf(tree, packet, index, lanes);
    packet->work += __builtin_popcountll(lanes);
    for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);
        uint64_t sure = leaf->occupied & slots_up_to(packet->estimates[lane], thresholds.sure);
        uint64_t doubtful =
            leaf->occupied & slots_up_to(packet->estimates[lane], thresholds.possible) & ~sure;
        int64_t shortfall = packet->shortfall[lane] - weight_of_slots(&quorum, index, sure);

        for (; doubtful != 0 && shortfall > 0; doubtful &= doubtful - 1) {
            if (is_within(tree, packet, lane, first + __builtin_ctzll(doubtful)))
                shortfall -= quorum_weight(&quorum, first + __builtin_ctzll(doubtful));
        }
        packet->shortfall[lane] = shortfall;
        reached |= (uint64_t)(shortfall <= 0) << lane;
    }
    packet->active &= ~reached;
}

static bool advance_count(const KdTree *tree, Packet *packet)
{
    const int32_t leaf = packet->first / LEAF_SLOTS;

    if (!walk_on(tree, packet, count_in_leaf, lanes_not_covering, count_in_leaf))
        return false;
    ((RadiusJob *)packet->job)->reached[leaf] = tree->leaves[leaf].occupied & ~packet->active;
    return true;
}

/* A breadth-first search over the slots, with sets as words. */
static bool join_within_leaf(const KdTree *tree, Packet *packet)
{
    const RadiusJob *job = packet->job;
    KdLeaf *leaf = &tree->leaves[packet->own_leaves[0]];
    const Thresholds thresholds = thresholds_of(tree, packet, leaf);
    const int32_t first = packet->first;

    for (int slot = 0; slot < LEAF_SLOTS; slot++)
        leaf->components[slot] = NO_POINT;
    estimate_leaf(tree, packet, packet->own_leaves[0], leaf->occupied);
    for (uint64_t unseen = leaf->occupied; unseen != 0;) {
        const int32_t lowest = first + __builtin_ctzll(unseen);
        uint64_t frontier = unseen & -unseen;

        for (unseen &= ~frontier; frontier != 0;) {
            const int slot = __builtin_ctzll(frontier);
            uint64_t near = 0;

            if (unseen != 0) {
                near = unseen & slots_up_to(packet->estimates[slot], thresholds.sure);
                for (uint64_t doubtful =
                         unseen & ~near & slots_up_to(packet->estimates[slot], thresholds.possible);
                     doubtful != 0; doubtful &= doubtful - 1) {
                    if (is_within(tree, packet, slot, first + __builtin_ctzll(doubtful)))
                        near |= doubtful & -doubtful;
                }
            }
            leaf->components[slot] = lowest;
            frontier = (frontier & (frontier - 1)) | near;
            unseen &= ~near;
        }
    }
    for (int slot = 0; slot < packet->count; slot++)
        atomic_init(&job->parents[first + slot], leaf->components[slot]);
    return true;
}

/* Every value that these ever hold stays true, so no order between threads is needed. */
KERNEL_INLINE int32_t peek(_Atomic int32_t *shared)
{
    return atomic_load_explicit(shared, memory_order_relaxed);
}

KERNEL_INLINE int32_t find_shared_root(_Atomic int32_t *parents, int32_t point)
{
    for (int32_t parent; (parent = peek(&parents[point])) != point;) {
        const int32_t grandparent = peek(&parents[parent]);

        if (grandparent != parent)
            atomic_store_explicit(&parents[point], grandparent, memory_order_relaxed);
        point = grandparent;
    }
    return point;
}

/* Returns a point that was the root of the union. */
KERNEL_INLINE int32_t unite(_Atomic int32_t *parents, int32_t a, int32_t b)
{
    for (;;) {
        a = find_shared_root(parents, a);
        b = find_shared_root(parents, b);

        const int32_t lower = a < b ? a : b;
        int32_t higher = a < b ? b : a;

        if (a == b || atomic_compare_exchange_strong(&parents[higher], &higher, lower))
            return lower;
    }
}

/* The root of the one set that has all of a leaf's points, or NO_POINT. */
KERNEL_INLINE int32_t leaf_set(const RadiusJob *job, const KdLeaf *leaf)
{
    int32_t set = NO_POINT;

    for (uint64_t slots = leaf->occupied; slots != 0;) {
        const int32_t component = leaf->components[__builtin_ctzll(slots)];
        const int32_t root = find_shared_root(job->parents, component);

        if (set != NO_POINT && root != set)
            return NO_POINT;
        set = root;
        slots &= ~equal_bits(leaf->components, component);
    }
    return set;
}

/* The same for an inner node, from what is known of its children. */
KERNEL_INLINE int32_t children_set(const KdTree *tree, const RadiusJob *job, int32_t node)
{
    const int32_t children[2] = {node + 1, tree->nodes[node].upper};
    int32_t set = NO_POINT;

    for (int side = 0; side < 2; side++) {
        if (tree->nodes[children[side]].inverse_weight == 0)
            continue;

        const int32_t known = peek(&job->node_sets[children[side]]);

        if (known == NO_POINT)
            return NO_POINT;

        const int32_t root = find_shared_root(job->parents, known);

        if (set != NO_POINT && root != set)
            return NO_POINT;
        set = root;
    }
    return set;
}

KERNEL_INLINE uint64_t lanes_in_other_sets(const KdTree *tree, Packet *packet, int32_t index,
                                           uint64_t lanes)
{
    const RadiusJob *job = packet->job;
    const KdNode *node = &tree->nodes[index];
    int32_t set = peek(&job->node_sets[index]);

    /*
     * Each pair of leaves is left to the earlier one.  A lower child ends where its sibling begins.
     */
    if (index > 0 && tree->nodes[node->parent].upper != index &&
        tree->nodes[tree->nodes[node->parent].upper].leaf <= packet->own_leaves[0])
        return 0;
    if (set == NO_POINT) {
        set = node->upper != 0 ? children_set(tree, job, index)
                               : leaf_set(job, &tree->leaves[node->leaf]);
        if (set == NO_POINT)
            return lanes;
        atomic_store_explicit(&job->node_sets[index], set, memory_order_relaxed);
    }
    return lanes & ~equal_bits(packet->components, find_shared_root(job->parents, set));
}

/* Join a lane's set to another, and bring all the lanes of both up to date. */
KERNEL_INLINE void join_lane(Packet *packet, int lane, int32_t other)
{
    const int32_t own = packet->components[lane];
    const int32_t root = unite(((const RadiusJob *)packet->job)->parents, own, other);

    for (int i = 0; i < PACKET_LANES && root != own; i += FLOAT_LANES) {
        const Ints components = ints_load(packet->components + i);

        ints_store(packet->components + i,
                   ints_select(components == ints_all(own), ints_all(root), components));
    }
}

static void join_to_leaf(const KdTree *tree, Packet *packet, int32_t index, uint64_t lanes)
{
    const RadiusJob *job = packet->job;
    const KdLeaf *leaf = &tree->leaves[index];
    const Thresholds thresholds = thresholds_of(tree, packet, leaf);
    const bool is_one_set = peek(&job->node_sets[leaf->node]) != NO_POINT;

    estimate_leaf(tree, packet, index, lanes);
    packet->work += __builtin_popcountll(lanes);
    while (lanes != 0) {
        const int lane = __builtin_ctzll(lanes);
        uint64_t slots = leaf->occupied & slots_up_to(packet->estimates[lane], thresholds.possible);

        for (lanes &= lanes - 1; slots != 0;) {
            const int slot = __builtin_ctzll(slots);

            slots &= slots - 1;
            if (packet->estimates[lane][slot] > thresholds.sure &&
                !is_within(tree, packet, lane, index * LEAF_SLOTS + slot))
                continue;
            join_lane(packet, lane, leaf->components[slot]);
            if (is_one_set) {
                lanes &= ~equal_bits(packet->components, packet->components[lane]);
                break;
            }
            slots &= ~equal_bits(leaf->components, leaf->components[slot]);
        }
    }
}

static void begin_join(const KdTree *tree, Packet *packet)
{
    const RadiusJob *job = packet->job;

    begin_leaf(tree, packet);

    const KdLeaf *leaf = &tree->leaves[packet->own_leaves[0]];

    packet->active = leaf->occupied;
    packet->unstarted = 0;
    for (uint64_t lanes = leaf->occupied; lanes != 0; lanes &= lanes - 1)
        packet->components[__builtin_ctzll(lanes)] =
            find_shared_root(job->parents, leaf->components[__builtin_ctzll(lanes)]);
}

static bool advance_join(const KdTree *tree, Packet *packet)
{
    return walk_on(tree, packet, join_to_leaf, lanes_in_other_sets, join_to_leaf);
}

const RadiusKernels SIMD_NAME(radius_kernels) = {
    .count = {begin_count, advance_count},
    .join_within_leaves = {begin_leaf, join_within_leaf},
    .join_across_leaves = {begin_join, advance_join},
};
