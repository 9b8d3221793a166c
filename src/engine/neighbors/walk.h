/*
 * A packet of up to 64 queries walks the k-d tree together, depth first, as rays do in Wald and
 * others, "Interactive Rendering with Coherent Ray Tracing" (2001).  For kernels only.
 *
 * At a node, each lane of a vector is a query, tested against the box in float8.  At a leaf, each
 * lane is one of the leaf's points, tested against one query in float32.  Both tests have a margin
 * for their rounding, and the few points that they leave in doubt get their exact cost.  With few
 * features most nodes are pruned, and a query takes O(log n).  With many, it is a blocked scan.
 *
 * The walk knows of a lane only its bound.  Each kind of search says what to do at a leaf.
 */
#ifndef ENGINE_NEIGHBORS_WALK_H
#define ENGINE_NEIGHBORS_WALK_H

#include "engine/data/sqdist.h"
#include "engine/neighbors/packet.h"
#include "engine/neighbors/quorum.h"

#include <float.h>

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

/* unique_dissimilarity, with no call in the usual case. */
KERNEL_INLINE double exact_dissimilarity(const KdTree *tree, int32_t a, int32_t b)
{
    if (tree->manhattan || tree->has_categories)
        return unique_dissimilarity(tree->points, a, b);
    return sqdist(unique_coordinates(tree->points, a), unique_coordinates(tree->points, b),
                  tree->width);
}

/* Put some lanes back at the root. */
KERNEL_INLINE void walk_restart(Packet *packet, uint64_t lanes)
{
    packet->active = packet->unstarted = lanes;
    packet->stack[0] = (Visit){lanes, 0};
    packet->depth = 1;
}

/* Load the packet's queries, and start a walk of them all. */
KERNEL_INLINE void walk_begin(const KdTree *tree, Packet *packet)
{
    const int count = packet->count;
    const int width = tree->width;

    for (int lane = 0; lane < count; lane++) {
        __builtin_prefetch(unique_coordinates(tree->points, packet->queries[lane]));
        packet->own_leaves[lane] = kdtree_leaf_of(tree, packet->queries[lane]);
    }
    for (int lane = 0; lane < count; lane++) {
        const double *own = unique_coordinates(tree->points, packet->queries[lane]);
        double *coordinates = packet->coordinates + lane_start(tree, lane);

        for (int j = 0; j < width; j++)
            coordinates[(size_t)j * DOUBLE_LANES] = own[j];
        packet->inverse_weights[lane] = kd_inverse_weight(tree, packet->queries[lane]);
    }
    packet->margin = 1 + tree->cost.margin + MARGIN_PER_COLUMN * width +
                     (tree->has_categories ? SKETCH_MARGIN : 0);
    walk_restart(packet, UINT64_MAX >> (PACKET_LANES - count));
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

        dissimilarity = doubles_max(dissimilarity, doubles_all(node->floor));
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

KERNEL_INLINE void estimate_columns(const KdTree *tree, Packet *packet, int32_t leaf,
                                    uint64_t lanes, bool manhattan)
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

/* Set the lanes' estimates to their dissimilarities from the points of a leaf. */
KERNEL_INLINE void estimate_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    measure_offsets(tree, packet, leaf, lanes);
    if (tree->manhattan)
        estimate_columns(tree, packet, leaf, lanes, true);
    else
        estimate_columns(tree, packet, leaf, lanes, false);
    for (; lanes != 0 && tree->tag_count > 0; lanes &= lanes - 1)
        add_tag_mismatches(tree, packet, __builtin_ctzll(lanes), leaf);
}

/* An estimate is off by less than this share of the dissimilarity, plus the leaf's slack. */
KERNEL_INLINE double estimate_margin(const KdTree *tree)
{
    return FLOAT_MARGIN + FLOAT_MARGIN_PER_COLUMN * tree->width;
}

KERNEL_INLINE double estimate_slack(const KdTree *tree, const KdLeaf *leaf)
{
    return leaf->radius * (tree->manhattan ? MANHATTAN_SLACK : SQUARED_SLACK) + UNDERFLOW_SLACK;
}

KERNEL_INLINE uint64_t slots_up_to(const float *estimates, float limit)
{
    uint64_t bits = 0;

    for (int i = 0; i < LEAF_SLOTS; i += FLOAT_LANES)
        bits |= (uint64_t)ints_bits(floats_load(estimates + i) <= floats_all(limit)) << i;
    return bits;
}

/* Above this, an estimate shows that a dissimilarity is above the bound. */
KERNEL_INLINE float highest_estimate(const KdTree *tree, const KdLeaf *leaf, double bound)
{
    return (float)(in_float_units(tree, bound) * (1 + estimate_margin(tree)) +
                   estimate_slack(tree, leaf));
}

/* Up to this, it shows that it is not.  A sketch only bounds from below, and shows nothing. */
KERNEL_INLINE float sure_estimate(const KdTree *tree, const KdLeaf *leaf, double bound)
{
    if (tree->has_categories)
        return -1;
    return (float)(in_float_units(tree, bound) * (1 - 2 * estimate_margin(tree)) -
                   2 * estimate_slack(tree, leaf));
}

/* Of some slots in a leaf of a tree that is in order. */
KERNEL_INLINE int64_t weight_of_slots(const Quorum *quorum, int32_t leaf, uint64_t slots)
{
    if (quorum->weights == NULL || slots == 0)
        return __builtin_popcountll(slots);

    const int64_t *weights = quorum->weights + (size_t)leaf * LEAF_SLOTS;
    Longs lane_bits = {0};
    Longs sums = {0};
    int64_t sum = 0;

    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        lane_bits[lane] = (int64_t)bit(lane);
    for (int i = 0; i < LEAF_SLOTS; i += DOUBLE_LANES)
        sums +=
            longs_load(weights + i) & ((longs_all((int64_t)(slots >> i)) & lane_bits) == lane_bits);
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        sum += sums[lane];
    return sum;
}

/* The slots that their estimates do not rule out.  A limit that is infinite or NaN keeps all. */
KERNEL_INLINE uint64_t slots_within_bound(const KdTree *tree, const Packet *packet, int lane,
                                          const KdLeaf *leaf, const Floats *estimates)
{
    double bound = in_float_units(tree, packet->bounds[lane]) * (1 + estimate_margin(tree));
    double slack = estimate_slack(tree, leaf);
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

/* Those of some lanes that want anything of a node, wherever it lies. */
typedef uint64_t (*LaneFilter)(const KdTree *tree, Packet *packet, int32_t node, uint64_t lanes);

typedef void (*LeafVisitor)(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes);

/* The lanes of a visit that must go on into its node. */
KERNEL_INLINE uint64_t lanes_to_enter(const KdTree *tree, Packet *packet, Visit visit,
                                      LaneFilter filter)
{
    const KdNode *node = &tree->nodes[visit.node];

    if (node->inverse_weight == 0)
        return 0;
    visit.lanes &= packet->active;
    if (node->upper == 0)
        visit.lanes &= ~equal_bits(packet->own_leaves, node->leaf);
    if (filter != NULL)
        visit.lanes = filter(tree, packet, visit.node, visit.lanes);
    return tree->manhattan ? lanes_near_box(tree, packet, visit, true)
                           : lanes_near_box(tree, packet, visit, false);
}

KERNEL_INLINE void visit_next(const KdTree *tree, Packet *packet, LaneFilter filter,
                              LeafVisitor visit_leaf)
{
    Visit visit = packet->stack[--packet->depth];
    const KdNode *node = &tree->nodes[visit.node];
    uint64_t lanes = lanes_to_enter(tree, packet, visit, filter);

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

/*
 * Walk on for a while, and return whether the walk is over.  Each lane first visits its own leaf,
 * so that it starts from the root with a tight bound.  The filter may be NULL.
 */
KERNEL_INLINE bool walk_on(const KdTree *tree, Packet *packet, LeafVisitor visit_own_leaf,
                           LaneFilter filter, LeafVisitor visit_leaf)
{
    for (packet->work = 0; packet->depth > 0;) {
        if (packet->work > WORK_PER_ADVANCE)
            return false;
        if (packet->unstarted != 0) {
            const int32_t leaf = packet->own_leaves[__builtin_ctzll(packet->unstarted)];
            const uint64_t lanes = packet->unstarted & equal_bits(packet->own_leaves, leaf);

            packet->unstarted &= ~lanes;
            visit_own_leaf(tree, packet, leaf, lanes);
        } else {
            visit_next(tree, packet, filter, visit_leaf);
        }
    }
    return true;
}

#endif
