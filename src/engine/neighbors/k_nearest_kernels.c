/*
 * Each lane keeps the fewest nearest points that make its quorum, in a heap with the farthest on
 * top.  walk.h does the walking.
 *
 * A heap costs some 50 ns a point, and counting a whole leaf a tenth of that.  So for a large
 * quorum, a few walks that only count first bracket each lane's radius.  The heap then takes just
 * the points of the thin shell between the two balls.
 */
#include "engine/neighbors/k_nearest_kernels.h"

#include "engine/neighbors/walk.h"

/* A lane's first points are found by halving a range of so many bits of a float, 16 octaves. */
#define GUESS_RANGE (1 << 27)
#define GUESS_STEPS 7

/* These steer the brackets, and cannot change an answer.  They were tuned on Gaussian blobs. */
#define SHELL_POINTS 20 /* a shell of so few is left to the heap */
#define GUESS_SPREAD 1.25
#define MOST_GROWTH 8
#define OVERSHOOT 4
#define MOST_ROUNDS 10

/*
 * Ties go by number, so that a heap ends with the same points whatever the order of their finding.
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

/*
 * Start an empty heap from a few slots.  Pushes would mispredict a branch for each, so instead rank
 * them by counting.  An array sorted farthest first is a heap.
 */
KERNEL_INLINE void start_heap(const KdTree *tree, Packet *packet, int lane, int32_t leaf,
                              uint64_t slots)
{
    const Quorum quorum = ((const KNearestJob *)packet->job)->quorum;
    const int count = __builtin_popcountll(slots);
    Neighbour *heap = lane_heap(packet, lane);
    double costs[LEAF_SLOTS + DOUBLE_LANES];
    Neighbour sorted[LEAF_SLOTS];
    int64_t shortfall = packet->shortfall[lane];
    uint64_t left = slots;
    int size = 0;

    for (int i = 0; i < count; i++, left &= left - 1)
        costs[i] = exact_dissimilarity(tree, packet->queries[lane],
                                       leaf * LEAF_SLOTS + __builtin_ctzll(left));
    doubles_store(costs + count, doubles_all(INFINITY));
    for (int i = 0; i < count; i++, slots &= slots - 1) {
        uint64_t nearer = 0;
        uint64_t equal = 0;

        for (int j = 0; j < count; j += DOUBLE_LANES) {
            nearer |= longs_bits(doubles_load(costs + j) < doubles_all(costs[i])) << j;
            equal |= longs_bits(doubles_load(costs + j) == doubles_all(costs[i])) << j;
        }
        sorted[__builtin_popcountll(nearer | (equal & (bit(i) - 1)))] =
            (Neighbour){costs[i], leaf * LEAF_SLOTS + __builtin_ctzll(slots)};
    }
    for (; size < count && shortfall > 0; size++)
        shortfall -= quorum_weight(&quorum, sorted[size].point);
    for (int i = 0; i < size; i++)
        heap[i] = sorted[size - 1 - i];
    packet->work += count;
    packet->found[lane] = size;
    packet->shortfall[lane] = shortfall;
    if (shortfall <= 0)
        packet->bounds[lane] = heap[0].cost * packet->margin;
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

        start_heap(tree, packet, lane, index, others & guesses[lane]);
        offer_within_bound(tree, packet, lane, index, others & ~guesses[lane]);
    }
}

static void begin_plain(const KdTree *tree, Packet *packet)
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

static bool advance_plain(const KdTree *tree, Packet *packet)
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

KERNEL_INLINE Brackets *brackets_of(const Packet *packet)
{
    return &((const KNearestJob *)packet->job)->brackets[packet->index];
}

KERNEL_INLINE uint64_t other_slots(const KdTree *tree, const Packet *packet, int lane, int32_t leaf)
{
    const uint64_t own = (uint64_t)(leaf == packet->own_leaves[lane])
                         << packet->queries[lane] % LEAF_SLOTS;

    return tree->leaves[leaf].occupied & ~own;
}

KERNEL_INLINE uint64_t slots_in_ball(const KdTree *tree, const Packet *packet, int lane,
                                     int32_t leaf, const Ball *ball)
{
    return slots_up_to(packet->estimates[lane],
                       sure_estimate(tree, &tree->leaves[leaf], ball->radius));
}

static void weigh_trials(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    const Quorum quorum = ((const KNearestJob *)packet->job)->quorum;
    Brackets *brackets = brackets_of(packet);

    estimate_leaf(tree, packet, leaf, lanes);
    packet->work += __builtin_popcountll(lanes);
    for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);
        const uint64_t others = other_slots(tree, packet, lane, leaf);
        Ball *trials = brackets->trials[lane];

        for (int i = 0; i < 2; i++)
            trials[i].weight += weight_of_slots(
                &quorum, leaf, others & slots_in_ball(tree, packet, lane, leaf, &trials[i]));

        /* A ball that is far too large is weighed no further. */
        if (trials[1].weight > OVERSHOOT * quorum.needed) {
            trials[1].weight = OVERSHOOT * quorum.needed;
            packet->bounds[lane] = trials[0].radius * packet->margin;
            if (trials[0].weight > OVERSHOOT * quorum.needed)
                packet->active &= ~bit(lane);
        }
    }
}

static void visit_shell(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    estimate_leaf(tree, packet, leaf, lanes);
    packet->work += __builtin_popcountll(lanes);
    for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);
        const uint64_t inside =
            slots_in_ball(tree, packet, lane, leaf, &brackets_of(packet)->inner[lane]);

        offer_within_bound(tree, packet, lane, leaf,
                           other_slots(tree, packet, lane, leaf) & ~inside);
    }
}

KERNEL_INLINE int64_t own_weight(const Packet *packet, int lane)
{
    return quorum_weight(&((const KNearestJob *)packet->job)->quorum, packet->queries[lane]);
}

KERNEL_INLINE void set_trials(Packet *packet, int lane, double lower, double higher)
{
    Ball *trials = brackets_of(packet)->trials[lane];

    trials[0] = (Ball){lower, own_weight(packet, lane)};
    trials[1] = (Ball){higher, own_weight(packet, lane)};
    packet->bounds[lane] = higher * packet->margin;
}

/* The factor by which a dissimilarity must grow, among even points, to hold so many times more. */
static double growth_for(const KdTree *tree, double times)
{
    return pow(times, (tree->manhattan ? 1.0 : 2.0) / tree->width);
}

/*
 * Take a lane's trials into its bracket, and set the next.  Returns false if it is narrow enough.
 */
static bool narrow_bracket(const KdTree *tree, Packet *packet, int lane)
{
    const Quorum *quorum = &((const KNearestJob *)packet->job)->quorum;
    Brackets *brackets = brackets_of(packet);
    Ball *inner = &brackets->inner[lane];
    Ball *outer = &brackets->outer[lane];

    for (const Ball *trial = brackets->trials[lane]; trial < brackets->trials[lane] + 2; trial++) {
        if (trial->weight < quorum->needed ? trial->radius > inner->radius
                                           : trial->radius < outer->radius)
            *(trial->weight < quorum->needed ? inner : outer) = *trial;
    }
    if (isinf(outer->radius) || inner->radius == 0) {
        const Ball *known = isinf(outer->radius) ? inner : outer;
        const double guess =
            known->radius *
            fmin(growth_for(tree, (double)quorum->needed / (double)known->weight), MOST_GROWTH);

        set_trials(packet, lane, guess / GUESS_SPREAD, guess * GUESS_SPREAD);
        return true;
    }

    const double weight = (double)(outer->weight - inner->weight);
    const double points = weight / quorum->mean_weight;
    const double share = (double)(quorum->needed - inner->weight) / weight;
    const double shell = outer->radius - inner->radius;

    if (points <= SHELL_POINTS)
        return false;

    /* The count up to the guess is binomial, and this is three of its standard deviations. */
    const double doubt = fmin(3 * sqrt(share * (1 - share) / points) + 2 / points, 0.25);

    set_trials(packet, lane, inner->radius + shell * fmax(share - doubt, 0),
               inner->radius + shell * fmin(share + doubt, 1));
    return true;
}

KERNEL_INLINE void start_walk(Packet *packet, uint64_t lanes)
{
    brackets_of(packet)->lanes = lanes;
    walk_restart(packet, lanes);
}

KERNEL_INLINE void open_bracket(Packet *packet, int lane)
{
    brackets_of(packet)->inner[lane] = (Ball){0, own_weight(packet, lane)};
    brackets_of(packet)->outer[lane] = (Ball){INFINITY, 0};
}

/* Start the heaps of these lanes, but for those that are a quorum by themselves. */
static void start_shells(Packet *packet, uint64_t lanes)
{
    const Brackets *brackets = brackets_of(packet);

    for (uint64_t left = lanes; left != 0; left &= left - 1) {
        const int lane = __builtin_ctzll(left);

        packet->bounds[lane] = brackets->outer[lane].radius * packet->margin;
        packet->found[lane] = 0;
        packet->shortfall[lane] =
            ((const KNearestJob *)packet->job)->quorum.needed - brackets->inner[lane].weight;
        if (packet->shortfall[lane] <= 0)
            lanes &= ~bit(lane);
    }
    start_walk(packet, lanes);
}

/* The first guess is the last packet's answer, unless the lane's own leaf looks much denser. */
static void begin_bracketed(const KdTree *tree, Packet *packet)
{
    const double growth =
        growth_for(tree, quorum_points(&((const KNearestJob *)packet->job)->quorum) / LEAF_SLOTS);
    Brackets *brackets = brackets_of(packet);

    begin_plain(tree, packet);
    for (int lane = 0; lane < packet->count; lane++) {
        const double by_leaf =
            tree->leaves[packet->own_leaves[lane]].radius / in_float_units(tree, 1) * growth;
        const double guess = brackets->last_radius > 0 && by_leaf > 0
                                 ? fmin(brackets->last_radius, 2 * by_leaf)
                                 : fmax(by_leaf, brackets->last_radius);

        open_bracket(packet, lane);
        set_trials(packet, lane, guess / GUESS_SPREAD, guess * GUESS_SPREAD);
    }
    brackets->rounds_left = MOST_ROUNDS;
    start_walk(packet, packet->active);
}

static void end_round(const KdTree *tree, Packet *packet)
{
    Brackets *brackets = brackets_of(packet);
    uint64_t wide = 0;

    for (uint64_t lanes = brackets->lanes; lanes != 0; lanes &= lanes - 1)
        wide |= narrow_bracket(tree, packet, __builtin_ctzll(lanes)) ? lanes & -lanes : 0;
    brackets->rounds_left = wide != 0 ? brackets->rounds_left - 1 : 0;
    if (brackets->rounds_left > 0)
        start_walk(packet, wide);
    else
        start_shells(packet, UINT64_MAX >> (PACKET_LANES - packet->count));
}

static bool advance_bracketed(const KdTree *tree, Packet *packet)
{
    double *radii = ((const KNearestJob *)packet->job)->result.radii + packet->first;
    Brackets *brackets = brackets_of(packet);
    uint64_t missed = 0;

    if (brackets->rounds_left > 0) {
        if (walk_on(tree, packet, weigh_trials, NULL, weigh_trials))
            end_round(tree, packet);
        return false;
    }
    if (!walk_on(tree, packet, visit_shell, NULL, visit_shell))
        return false;

    /* Points that rounding left in doubt can make up the quorum inside the inner ball. */
    for (uint64_t lanes = brackets->lanes; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctzll(lanes);

        brackets->last_radius = radii[lane] = lane_heap(packet, lane)[0].cost;
        if (radii[lane] < brackets->inner[lane].radius) {
            open_bracket(packet, lane);
            missed |= bit(lane);
        }
    }
    start_shells(packet, missed);
    return missed == 0;
}

const KNearestKernels SIMD_NAME(k_nearest_kernels) = {
    .plain = {begin_plain, advance_plain},
    .bracketed = {begin_bracketed, advance_bracketed},
};
