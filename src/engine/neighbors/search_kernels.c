/*
 * A packet of up to 64 queries walks the k-d tree together, depth first, as rays do in Wald and
 * others, "Interactive Rendering with Coherent Ray Tracing" (2001).
 *
 * At a node, each lane of a vector is a query, tested against the box in float8.  At a leaf, each
 * lane is one of the leaf's points, tested against one query in float32.  Both tests only rule
 * points out, with a margin for their rounding, and the few that are left get their exact cost.
 * With few features most nodes are pruned, and a query takes O(log n).  With many, it is a blocked
 * scan.
 *
 * The walk knows of a lane only its bound.  What a lane looks for, today the one nearest point, is
 * decided by set_best and search_leaf.
 */
#include "engine/neighbors/search_kernels.h"

#include "engine/runtime/vectors.h"

#include <float.h>
#include <stdatomic.h>

#define LEAF_VECTORS (LEAF_SLOTS / FLOAT_LANES)
#define DOUBLE_LANE_BITS (((uint64_t)1 << DOUBLE_LANES) - 1)
#define WORK_PER_ADVANCE 2048

/* So many columns of a leaf are 12 kB, and stay in the first cache for all the lanes. */
#define COLUMNS_IN_CACHE 48

/*
 * Margins for rounding, as shares of a bound.  They must be tight: from far away, all of a group of
 * points is at nearly the same distance, and every point within the margin gets an exact cost.
 */
#define MARGIN_PER_COLUMN 0x1p-48 /* a sum in float8 */
#define SKETCH_MARGIN 0x1p-26     /* the roots in a sketch, when a level holds nearly all rows */
#define FLOAT_MARGIN 0x1p-17      /* float32 coordinates: see below */
#define FLOAT_MARGIN_PER_COLUMN 0x1p-22 /* a sum in float32 */

/*
 * In a leaf that spans r from its middle, float32 can add 2^-23 (d + r) to a distance d.  The
 * square then grows by less than FLOAT_MARGIN d^2 + SQUARED_SLACK r^2.
 */
#define SQUARED_SLACK 0x1p-27
#define MANHATTAN_SLACK 0x1p-21
#define UNDERFLOW_SLACK 0x1p-100

typedef float HalfFloats __attribute__((vector_size(VECTOR_BYTES / 2)));

KERNEL_INLINE uint64_t bit(int index)
{
    return (uint64_t)1 << index;
}

KERNEL_INLINE uint64_t longs_bits(Longs mask)
{
#if defined(__AVX512F__)
    return _mm512_movepi64_mask((__m512i)mask);
#elif defined(X86)
    return (uint64_t)X86(movemask_pd)((Doubles)mask);
#else
    uint64_t bits = 0;

    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        bits |= (uint64_t)(mask[lane] < 0) << lane;
    return bits;
#endif
}

/* A bit for each of 64 numbers that equals this one. */
KERNEL_INLINE uint64_t equal_bits(const int32_t *numbers, int32_t number)
{
    uint64_t bits = 0;

    for (int i = 0; i < 64; i += FLOAT_LANES)
        bits |= (uint64_t)ints_bits(ints_load(numbers + i) == ints_all(number)) << i;
    return bits;
}

/* Where a lane's first column lies in a packet's coordinates or offsets. */
KERNEL_INLINE size_t lane_start(const KdTree *tree, unsigned lane)
{
    return (size_t)(lane & -DOUBLE_LANES) * tree->width + lane % DOUBLE_LANES;
}

KERNEL_INLINE void set_best(const KdTree *tree, Packet *packet, int lane, Neighbour best)
{
    packet->best[lane] = best;
    packet->bounds[lane] =
        (tree->cost.is_root ? best.cost * best.cost : best.cost) * packet->margin;
}

static void begin(const KdTree *tree, Packet *packet, const int32_t *queries, int count)
{
    for (int lane = 0; lane < count; lane++) {
        __builtin_prefetch(unique_coordinates(tree->points, queries[lane]));
        __builtin_prefetch(&packet->nearest[queries[lane]]);
        packet->own_leaves[lane] = kdtree_leaf_of(tree, queries[lane]);
    }
    for (int lane = 0; lane < count; lane++) {
        int32_t query = queries[lane];
        const KdLeaf *leaf = &tree->leaves[packet->own_leaves[lane]];
        const double *own = unique_coordinates(tree->points, query);
        double *coordinates = packet->coordinates + lane_start(tree, lane);

        for (int j = 0; j < tree->width; j++)
            coordinates[(size_t)j * DOUBLE_LANES] = own[j];
        packet->inverse_weights[lane] = kd_inverse_weight(tree, query);
        packet->queries[lane] = query;
        packet->components[lane] = packet->component_costs != NULL
                                       ? leaf->components[tree->slot_of[query] % LEAF_SLOTS]
                                       : query;
    }
    packet->count = count;
    packet->started = 0;
    packet->margin = 1 + tree->cost.margin + MARGIN_PER_COLUMN * tree->width +
                     (tree->points->space->categories > 0 ? SKETCH_MARGIN : 0);
    packet->stack[0] = (Visit){UINT64_MAX >> (PACKET_LANES - count), 0};
    packet->depth = 1;
}

/* The first lane of the vector that holds the lowest of these lanes. */
KERNEL_INLINE int first_vector(uint64_t lanes)
{
    return __builtin_ctzll(lanes) & -DOUBLE_LANES;
}

/* Those of the lanes for which the node may hold a nearer point. */
KERNEL_INLINE uint64_t lanes_near_box(const KdTree *tree, const Packet *packet, Visit visit,
                                      bool manhattan)
{
    const KdNode *node = &tree->nodes[visit.node];
    const double *lowest = kd_box(tree, visit.node);
    const double *highest = lowest + tree->width;

    for (uint64_t left = visit.lanes; left != 0;) {
        int first = first_vector(left);
        const double *coordinates = packet->coordinates + lane_start(tree, first);
        Doubles dissimilarity = {0};

        for (int j = 0; j < tree->width; j++) {
            Doubles x = doubles_load(coordinates + (size_t)j * DOUBLE_LANES);
            Doubles inside =
                doubles_min(doubles_max(x, doubles_all(lowest[j])), doubles_all(highest[j]));

            dissimilarity +=
                manhattan ? doubles_max(x - inside, inside - x) : (x - inside) * (x - inside);
        }

        Doubles limit = doubles_load(packet->bounds + first) *
                        (doubles_load(packet->inverse_weights + first) + node->inverse_weight);

        visit.lanes &= ~(longs_bits(dissimilarity > limit) << first);
        left &= ~(DOUBLE_LANE_BITS << first);
    }
    return visit.lanes;
}

/* Put the lanes' queries in the same float32 units as a leaf's points. */
KERNEL_INLINE void measure_offsets(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    const double *middle = kd_middle(tree, leaf);
    const double scale = tree->scale;
    const size_t width = tree->width;

    while (lanes != 0) {
        int first = first_vector(lanes);
        const double *coordinates = packet->coordinates + lane_start(tree, first);
        float *offsets = packet->offsets + lane_start(tree, first);

        for (size_t j = 0; j < width; j++) {
            Doubles x = doubles_load(coordinates + j * DOUBLE_LANES);
            HalfFloats offset = __builtin_convertvector((x - middle[j]) * scale, HalfFloats);

            memcpy(offsets + j * DOUBLE_LANES, &offset, sizeof offset);
        }
        lanes &= ~(DOUBLE_LANE_BITS << first);
    }
}

KERNEL_INLINE double in_float_units(const KdTree *tree, double dissimilarity)
{
    return dissimilarity * (tree->manhattan ? tree->scale : tree->scale * tree->scale);
}

/* Add some columns to the float32 estimates from a query to every slot of a leaf. */
KERNEL_INLINE void add_to_estimates(const float *columns, const float *offsets, int first_column,
                                    int end_column, bool manhattan, Floats *estimates)
{
    enum { STRIDE = LEAF_VECTORS < 8 ? LEAF_VECTORS : 8 };

    for (int first = 0; first < LEAF_VECTORS; first += STRIDE) {
        Floats sums[STRIDE];

        for (int v = 0; v < STRIDE; v++)
            sums[v] = first_column > 0 ? estimates[first + v] : (Floats){0};
        for (size_t j = first_column; j < (size_t)end_column; j++) {
            const float *column = &columns[j * LEAF_SLOTS + (size_t)first * FLOAT_LANES];
            Floats x = floats_all(offsets[j * DOUBLE_LANES]);

            for (size_t v = 0; v < STRIDE; v++) {
                Floats step = x - floats_load(column + v * FLOAT_LANES);

                sums[v] = manhattan ? sums[v] + (Floats)((Ints)step & INT32_MAX)
                                    : floats_multiply_add(step, step, sums[v]);
            }
        }
        for (int v = 0; v < STRIDE; v++)
            estimates[first + v] = sums[v];
    }
}

KERNEL_INLINE void estimate_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes,
                                 bool manhattan)
{
    for (int first = 0; first < tree->width; first += COLUMNS_IN_CACHE) {
        for (uint64_t left = lanes; left != 0; left &= left - 1) {
            int lane = __builtin_ctzll(left);

            add_to_estimates(kd_columns(tree, leaf), packet->offsets + lane_start(tree, lane),
                             first, (int)smaller(first + COLUMNS_IN_CACHE, tree->width), manhattan,
                             (Floats *)packet->estimates[lane]);
        }
    }
}

/* Add the mismatches that a sketch does not show: of different levels that share a column. */
KERNEL_INLINE void add_tag_mismatches(const KdTree *tree, Packet *packet, int lane, int32_t leaf)
{
    const Categories *categories = &tree->points->categories;
    const int32_t *own = unique_tags(tree->points, packet->queries[lane]);
    const int32_t *tags = kd_tags(tree, leaf);
    Floats *estimates = (Floats *)packet->estimates[lane];

    for (int j = 0; j < tree->tag_count; j++, tags += LEAF_SLOTS) {
        const double mismatch = categories->list[categories->folded[j]].mismatch;
        const Ints added = (Ints)floats_all((float)in_float_units(tree, mismatch));

        for (size_t v = 0; v < LEAF_VECTORS && own[j] != NO_TAG; v++) {
            Ints difference = ints_load(tags + v * FLOAT_LANES) ^ own[j];

            estimates[v] += (Floats)(added & (difference > 0) & (difference < TAGS_PER_COLUMN));
        }
    }
}

/* The slots that their estimates do not rule out.  A limit that is infinite or NaN keeps all. */
KERNEL_INLINE uint64_t slots_within_bound(const KdTree *tree, const Packet *packet, int lane,
                                          const KdLeaf *leaf, const Floats *estimates)
{
    double bound = in_float_units(tree, packet->bounds[lane]) *
                   (1 + FLOAT_MARGIN + FLOAT_MARGIN_PER_COLUMN * tree->width);
    double slack =
        leaf->radius * (tree->manhattan ? MANHATTAN_SLACK : SQUARED_SLACK) + UNDERFLOW_SLACK;
    Floats base = floats_all((float)(bound * packet->inverse_weights[lane] + slack));
    Floats slope = floats_all((float)(bound + FLT_MIN));
    uint64_t beyond = 0;

    for (int v = 0; v < LEAF_VECTORS; v++) {
        Floats inverse_weight = floats_load(leaf->inverse_weights + (size_t)v * FLOAT_LANES);

        beyond |=
            (uint64_t)ints_bits(estimates[v] > floats_multiply_add(slope, inverse_weight, base))
            << (v * FLOAT_LANES);
    }
    return ~beyond;
}

/* The slot with the least estimate.  Its exact cost, taken first, rules out most of the others. */
KERNEL_INLINE int nearest_slot(const float *estimates, uint64_t slots)
{
    int32_t least = INT32_MAX;

    /* A float's bits sort as it does, and the lowest six are replaced by the slot's number. */
    for (; slots != 0; slots &= slots - 1) {
        int32_t key;

        memcpy(&key, &estimates[__builtin_ctzll(slots)], sizeof key);
        key = (key & INT32_MAX & -LEAF_SLOTS) | __builtin_ctzll(slots);
        least = key < least ? key : least;
    }
    return least % LEAF_SLOTS;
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

    /* A row of weight 0 is numbered by its arrival, which must not decide a tie. */
    const int32_t tie_breaker = query < tree->points->count ? query : 0;

    for (bool is_first = true; slots != 0; is_first = false) {
        int slot = is_first ? nearest_slot(packet->estimates[lane], slots) : __builtin_ctzll(slots);
        int32_t other = leaf->points[slot];
        Neighbour found = {
            tree->cost.between != NULL
                ? tree->cost.between(tree->cost.context, query, other, packet->best[lane].cost)
                : unique_dissimilarity(tree->points, query, other),
            other};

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
    _Atomic double *shared = &packet->component_costs[packet->components[lane]];
    double known = atomic_load_explicit(shared, memory_order_relaxed);

    /* If two threads race here, the higher cost may stay.  That only prunes less. */
    if (packet->best[lane].cost < known && packet->best[lane].point != NO_POINT)
        atomic_store_explicit(shared, packet->best[lane].cost, memory_order_relaxed);
    else if (known < packet->best[lane].cost)
        set_best(tree, packet, lane, (Neighbour){known, NO_POINT});
}

static void visit_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    measure_offsets(tree, packet, leaf, lanes);
    if (tree->manhattan)
        estimate_leaf(tree, packet, leaf, lanes, true);
    else
        estimate_leaf(tree, packet, leaf, lanes, false);
    for (; lanes != 0; lanes &= lanes - 1) {
        if (tree->tag_count > 0)
            add_tag_mismatches(tree, packet, __builtin_ctzll(lanes), leaf);
        search_leaf(tree, packet, __builtin_ctzll(lanes), leaf);
        if (packet->component_costs != NULL)
            share_with_component(tree, packet, __builtin_ctzll(lanes));
    }
}

/* Search the next lanes' own leaf, so that they start the walk with a tight bound. */
KERNEL_INLINE void search_own_leaf(const KdTree *tree, Packet *packet)
{
    int32_t leaf = packet->own_leaves[packet->started];
    int32_t component = tree->nodes[tree->leaves[leaf].node].component;
    uint64_t lanes = 0;

    for (; packet->started < packet->count && packet->own_leaves[packet->started] == leaf;
         packet->started++) {
        set_best(tree, packet, packet->started, NO_NEIGHBOUR);
        if (packet->component_costs != NULL)
            share_with_component(tree, packet, packet->started);
        if (component == MIXED_COMPONENTS)
            lanes |= bit(packet->started);
    }
    visit_leaf(tree, packet, leaf, lanes);
}

/* The lanes of a visit that must go on into its node. */
KERNEL_INLINE uint64_t lanes_to_enter(const KdTree *tree, Packet *packet, Visit visit)
{
    const KdNode *node = &tree->nodes[visit.node];

    if (node->upper == 0)
        visit.lanes &= ~equal_bits(packet->own_leaves, node->leaf);
    if (node->component != MIXED_COMPONENTS)
        visit.lanes &= ~equal_bits(packet->components, node->component);
    if (node->inverse_weight == 0 || visit.lanes == 0)
        return 0;
    return tree->manhattan ? lanes_near_box(tree, packet, visit, true)
                           : lanes_near_box(tree, packet, visit, false);
}

KERNEL_INLINE void visit_next(const KdTree *tree, Packet *packet)
{
    Visit visit = packet->stack[--packet->depth];
    const KdNode *node = &tree->nodes[visit.node];
    uint64_t lanes = lanes_to_enter(tree, packet, visit);

    packet->work++;
    if (lanes == 0)
        return;
    if (node->upper != 0) {
        const double *coordinates = packet->coordinates + lane_start(tree, __builtin_ctzll(lanes));
        bool lower_first = coordinates[(size_t)node->column * DOUBLE_LANES] <= node->split;

        packet->stack[packet->depth++] = (Visit){lanes, lower_first ? node->upper : visit.node + 1};
        packet->stack[packet->depth++] = (Visit){lanes, lower_first ? visit.node + 1 : node->upper};
    } else {
        visit_leaf(tree, packet, node->leaf, lanes);
    }
}

static void advance(const KdTree *tree, Packet *packet)
{
    for (packet->work = 0; packet->depth > 0;) {
        if (packet->work > WORK_PER_ADVANCE)
            return;
        if (packet->started < packet->count)
            search_own_leaf(tree, packet);
        else
            visit_next(tree, packet);
    }
    for (int lane = 0; lane < packet->count; lane++)
        packet->nearest[packet->queries[lane]] = packet->best[lane];
    packet->count = 0;
}

const SearchKernels SIMD_NAME(search_kernels) = {.begin = begin, .advance = advance};
