/*
 * A packet of askers walks the k-d tree.
 *
 * At a node, each lane is an asker, tested against the box in float8.  At a leaf, each lane is a
 * seat, tested against one asker in float32.  Both only rule clusters out, with a margin for their
 * rounding; the few that are left get their exact cost.  With few features most nodes are pruned,
 * and an asker costs O(log n).  With many, this becomes a blocked scan at the speed of the CPU.
 */
#include "engine/neighbors/search_kernels.h"

#include "engine/runtime/vectors.h"

#include <float.h>
#include <stdatomic.h>

#define LEAF_VECTORS (LEAF_SEATS / FLOAT_LANES)
#define DOUBLE_LANE_BITS (((uint64_t)1 << DOUBLE_LANES) - 1)
#define WORK_PER_ADVANCE 2048
#define COLUMNS_IN_CACHE 48

/* With many features boxes rule nothing out, so after a run of failures few small ones are tried.
 */
#define SMALL_NODE_LEAVES 8
#define PATIENCE 16

/* Covers float32's rounding of a lightness, a product or a coordinate; and per column, of a sum. */
#define MARGIN 0x1p-10
#define MARGIN_PER_COLUMN 0x1p-22

/* What rounding a leaf's coordinates can add to a gap, as a share of its radius. */
#define SQUARED_SLACK 0x1p-32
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

/* A bit for each of 64 groups that is this one. */
KERNEL_INLINE uint64_t group_bits(const int32_t *groups, int32_t group)
{
    uint64_t bits = 0;

    for (int i = 0; i < 64; i += FLOAT_LANES)
        bits |= (uint64_t)ints_bits(ints_load(groups + i) == ints_all(group)) << i;
    return bits;
}

/* Where a lane's first column lies in a packet's places or offsets. */
KERNEL_INLINE size_t lane_start(const KdTree *tree, unsigned lane)
{
    return (size_t)(lane & -DOUBLE_LANES) * tree->width + lane % DOUBLE_LANES;
}

KERNEL_INLINE void set_best(const KdTree *tree, Packet *packet, int lane, Neighbour best)
{
    double gap = tree->clusters->cost_is_root ? best.cost * best.cost : best.cost;

    packet->best[lane] = best;
    packet->reach[lane] = gap * (1 + MARGIN + MARGIN_PER_COLUMN * tree->width);
}

static void begin(const KdTree *tree, Packet *packet, const int32_t *askers, int count)
{
    const Clusters *clusters = tree->clusters;

    for (int lane = 0; lane < count; lane++) {
        __builtin_prefetch(cluster_place(clusters, askers[lane]));
        __builtin_prefetch(&packet->nearest[askers[lane]]);
        packet->homes[lane] = kdtree_home(tree, askers[lane]);
    }
    for (int lane = 0; lane < count; lane++) {
        int32_t asker = askers[lane];
        const double *place = cluster_place(clusters, asker);
        double *places = packet->places + lane_start(tree, lane);

        for (int j = 0; j < tree->width; j++)
            places[(size_t)j * DOUBLE_LANES] = place[j];
        packet->lightness[lane] = cluster_lightness(clusters, asker);
        packet->askers[lane] = asker;
        packet->groups[lane] =
            packet->ceilings != NULL
                ? tree->leaves[packet->homes[lane]].groups[tree->seat_of[asker] % LEAF_SEATS]
                : asker;
    }
    packet->count = count;
    packet->seeded = 0;
    packet->fruitless = 0;
    packet->stack[0] = (Visit){UINT64_MAX >> (PACKET_LANES - count), 0};
    packet->depth = 1;
}

/* The first lane of the vector that holds the lowest of these lanes. */
KERNEL_INLINE int first_vector(uint64_t lanes)
{
    return __builtin_ctzll(lanes) & -DOUBLE_LANES;
}

/* Those of the lanes for which the node may hold a nearer cluster. */
KERNEL_INLINE uint64_t lanes_in_reach(const KdTree *tree, const Packet *packet, Visit visit,
                                      bool manhattan)
{
    const KdNode *node = &tree->nodes[visit.node];
    const double *lowest = kd_box(tree, visit.node);
    const double *highest = lowest + tree->width;

    for (uint64_t left = visit.lanes; left != 0;) {
        int first = first_vector(left);
        const double *places = packet->places + lane_start(tree, first);
        Doubles gap = {0};

        for (int j = 0; j < tree->width; j++) {
            Doubles x = doubles_load(places + (size_t)j * DOUBLE_LANES);
            Doubles inside =
                doubles_min(doubles_max(x, doubles_all(lowest[j])), doubles_all(highest[j]));

            gap += manhattan ? doubles_max(x - inside, inside - x) : (x - inside) * (x - inside);
        }

        Doubles limit = doubles_load(packet->reach + first) *
                        (doubles_load(packet->lightness + first) + node->lightness);

        visit.lanes &= ~(longs_bits(gap > limit) << first);
        left &= ~(DOUBLE_LANE_BITS << first);
    }
    return visit.lanes;
}

KERNEL_INLINE void measure_offsets(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    const double *middle = kd_middle(tree, leaf);
    const double scale = tree->scale;
    const size_t width = tree->width;

    while (lanes != 0) {
        int first = first_vector(lanes);
        const double *places = packet->places + lane_start(tree, first);
        float *offsets = packet->offsets + lane_start(tree, first);

        for (size_t j = 0; j < width; j++) {
            Doubles x = doubles_load(places + j * DOUBLE_LANES);
            HalfFloats offset = __builtin_convertvector((x - middle[j]) * scale, HalfFloats);

            memcpy(offsets + j * DOUBLE_LANES, &offset, sizeof offset);
        }
        lanes &= ~(DOUBLE_LANE_BITS << first);
    }
}

KERNEL_INLINE double in_float_units(const KdTree *tree, double gap)
{
    return gap * (tree->manhattan ? tree->scale : tree->scale * tree->scale);
}

/* Add some columns to the float32 gaps from an asker to every seat of a leaf. */
KERNEL_INLINE void add_to_gaps(const float *columns, const float *offsets, int first_column,
                               int end_column, bool manhattan, Floats *gaps)
{
    enum { STRIDE = LEAF_VECTORS < 8 ? LEAF_VECTORS : 8 };

    for (int first = 0; first < LEAF_VECTORS; first += STRIDE) {
        Floats sums[STRIDE];

        for (int v = 0; v < STRIDE; v++)
            sums[v] = first_column > 0 ? gaps[first + v] : (Floats){0};
        for (size_t j = first_column; j < (size_t)end_column; j++) {
            const float *column = &columns[j * LEAF_SEATS + (size_t)first * FLOAT_LANES];
            Floats x = floats_all(offsets[j * DOUBLE_LANES]);

            for (size_t v = 0; v < STRIDE; v++) {
                Floats step = x - floats_load(column + v * FLOAT_LANES);

                sums[v] = manhattan ? sums[v] + (Floats)((Ints)step & INT32_MAX)
                                    : floats_multiply_add(step, step, sums[v]);
            }
        }
        for (int v = 0; v < STRIDE; v++)
            gaps[first + v] = sums[v];
    }
}

KERNEL_INLINE void measure_gaps(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes,
                                bool manhattan)
{
    for (int first = 0; first < tree->width; first += COLUMNS_IN_CACHE) {
        for (uint64_t left = lanes; left != 0; left &= left - 1) {
            int lane = __builtin_ctzll(left);

            add_to_gaps(kd_columns(tree, leaf), packet->offsets + lane_start(tree, lane), first,
                        (int)smaller(first + COLUMNS_IN_CACHE, tree->width), manhattan,
                        (Floats *)packet->gaps[lane]);
        }
    }
}

/* Add the mismatches that sketches hide: those between different levels of one column. */
KERNEL_INLINE void add_hidden_mismatches(const KdTree *tree, Packet *packet, int lane, int32_t leaf)
{
    const Categories *categories = &tree->clusters->unique->categories;
    const int32_t *own = cluster_tags(tree->clusters, packet->askers[lane]);
    const int32_t *tags = kd_tags(tree, leaf);
    Floats *gaps = (Floats *)packet->gaps[lane];

    for (int j = 0; j < tree->tag_count; j++, tags += LEAF_SEATS) {
        const double mismatch = categories->list[categories->crowded[j]].mismatch;
        const Ints hidden = (Ints)floats_all((float)in_float_units(tree, mismatch));

        for (size_t v = 0; v < LEAF_VECTORS && own[j] != NO_TAG; v++) {
            Ints difference = ints_load(tags + v * FLOAT_LANES) ^ own[j];

            gaps[v] += (Floats)(hidden & (difference > 0) & (difference < TAGS_PER_COLUMN));
        }
    }
}

/* The seats whose gaps do not rule them out.  A limit that overflows, even to NaN, keeps them. */
KERNEL_INLINE uint64_t seats_in_reach(const KdTree *tree, const Packet *packet, int lane,
                                      const KdLeaf *leaf, const Floats *gaps)
{
    double reach = in_float_units(tree, packet->reach[lane]);
    double slack =
        leaf->radius * (tree->manhattan ? MANHATTAN_SLACK : SQUARED_SLACK) + UNDERFLOW_SLACK;
    Floats base = floats_all((float)(reach * packet->lightness[lane] + slack));
    Floats slope = floats_all((float)(reach + FLT_MIN));
    uint64_t beyond = 0;

    for (int v = 0; v < LEAF_VECTORS; v++) {
        Floats lightness = floats_load(leaf->lightness + (size_t)v * FLOAT_LANES);

        beyond |= (uint64_t)ints_bits(gaps[v] > floats_multiply_add(slope, lightness, base))
                  << (v * FLOAT_LANES);
    }
    return ~beyond;
}

/* The seat that is likely to cost least, so that it rules out the others. */
KERNEL_INLINE int likeliest_seat(const Floats *gaps, uint64_t seats)
{
    Ints lane_bits;
    Ints least = ints_all(INT32_MAX);
    int32_t key = INT32_MAX;
    Ints numbers;

    if ((seats & (seats - 1)) == 0)
        return __builtin_ctzll(seats);
    for (int i = 0; i < FLOAT_LANES; i++) {
        lane_bits[i] = 1 << i;
        numbers[i] = i;
    }

    /* The bits of a gap sort as it does, and the lowest of them can carry its seat. */
    for (int v = 0; v < LEAF_VECTORS; v++) {
        Ints wanted = (ints_all((int32_t)(seats >> (v * FLOAT_LANES) & 0xffff)) & lane_bits) != 0;
        Ints keys = ((Ints)gaps[v] & (INT32_MAX & -LEAF_SEATS)) | (numbers + v * FLOAT_LANES);

        least = ints_select(wanted & (keys < least), keys, least);
    }
    for (int i = 0; i < FLOAT_LANES; i++)
        key = least[i] < key ? least[i] : key;
    return key % LEAF_SEATS;
}

KERNEL_INLINE void search_leaf(const KdTree *tree, Packet *packet, int lane, int32_t index)
{
    const KdLeaf *leaf = &tree->leaves[index];
    const int32_t asker = packet->askers[lane];
    const Floats *gaps = (const Floats *)packet->gaps[lane];
    uint64_t seats = leaf->taken & seats_in_reach(tree, packet, lane, leaf, gaps);

    packet->work++;
    if (seats == 0)
        return;
    seats &= ~group_bits(leaf->groups, packet->groups[lane]);

    /* A guest's number tells when it arrived, which must not break a tie. */
    const int32_t tie_breaker = asker < tree->clusters->unique->count ? asker : 0;

    for (bool is_first = true; seats != 0; is_first = false) {
        int seat = is_first ? likeliest_seat(gaps, seats) : __builtin_ctzll(seats);
        int32_t other = leaf->clusters[seat];
        Neighbour found = {clusters_cost(tree->clusters, asker, other, packet->best[lane].cost),
                           other};

        seats &= ~bit(seat);
        packet->work++;
        if (is_nearer(tie_breaker, found, packet->best[lane])) {
            set_best(tree, packet, lane, found);
            if (seats != 0)
                seats &= seats_in_reach(tree, packet, lane, leaf, gaps);
        }
    }
}

/* Tell an asker's group of its best, and take the group's best as its limit. */
KERNEL_INLINE void trade_ceiling(const KdTree *tree, Packet *packet, int lane)
{
    _Atomic double *ceiling = &packet->ceilings[packet->groups[lane]];
    double known = atomic_load_explicit(ceiling, memory_order_relaxed);

    /* A store that loses a race leaves a cost that is still some asker's: only slower. */
    if (packet->best[lane].cost < known && packet->best[lane].cluster != NO_CLUSTER)
        atomic_store_explicit(ceiling, packet->best[lane].cost, memory_order_relaxed);
    else if (known < packet->best[lane].cost)
        set_best(tree, packet, lane, (Neighbour){known, NO_CLUSTER});
}

static void visit_leaf(const KdTree *tree, Packet *packet, int32_t leaf, uint64_t lanes)
{
    measure_offsets(tree, packet, leaf, lanes);
    if (tree->manhattan)
        measure_gaps(tree, packet, leaf, lanes, true);
    else
        measure_gaps(tree, packet, leaf, lanes, false);
    for (; lanes != 0; lanes &= lanes - 1) {
        if (tree->tag_count > 0)
            add_hidden_mismatches(tree, packet, __builtin_ctzll(lanes), leaf);
        search_leaf(tree, packet, __builtin_ctzll(lanes), leaf);
        if (packet->ceilings != NULL)
            trade_ceiling(tree, packet, __builtin_ctzll(lanes));
    }
}

/* Search the next lanes' home leaf, which gives them a short reach before the walk. */
KERNEL_INLINE void seed(const KdTree *tree, Packet *packet)
{
    int32_t home = packet->homes[packet->seeded];
    int32_t group = tree->nodes[tree->leaves[home].node].group;
    uint64_t lanes = 0;

    for (; packet->seeded < packet->count && packet->homes[packet->seeded] == home;
         packet->seeded++) {
        set_best(tree, packet, packet->seeded, NO_NEIGHBOUR);
        if (packet->ceilings != NULL)
            trade_ceiling(tree, packet, packet->seeded);
        if (group == MIXED_GROUPS)
            lanes |= bit(packet->seeded);
    }
    visit_leaf(tree, packet, home, lanes);
}

/* The lanes of a visit that must go on into its node. */
KERNEL_INLINE uint64_t lanes_to_enter(const KdTree *tree, Packet *packet, Visit visit)
{
    const KdNode *node = &tree->nodes[visit.node];

    if (node->upper == 0)
        visit.lanes &= ~group_bits(packet->homes, node->leaf);
    if (node->group != MIXED_GROUPS)
        visit.lanes &= ~group_bits(packet->groups, node->group);
    if (node->lightness == 0 || visit.lanes == 0)
        return 0;
    if (node->upper - visit.node <= SMALL_NODE_LEAVES && ++packet->fruitless > PATIENCE &&
        packet->fruitless % PATIENCE != 0)
        return visit.lanes;

    uint64_t lanes = tree->manhattan ? lanes_in_reach(tree, packet, visit, true)
                                     : lanes_in_reach(tree, packet, visit, false);

    if (__builtin_popcountll(lanes) * 4 <= __builtin_popcountll(visit.lanes) * 3)
        packet->fruitless = 0;
    return lanes;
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
        const double *places = packet->places + lane_start(tree, __builtin_ctzll(lanes));
        bool lower_first = places[(size_t)node->column * DOUBLE_LANES] <= node->split;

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
        if (packet->seeded < packet->count)
            seed(tree, packet);
        else
            visit_next(tree, packet);
    }
    for (int lane = 0; lane < packet->count; lane++)
        packet->nearest[packet->askers[lane]] = packet->best[lane];
    packet->count = 0;
}

const SearchKernels SIMD_NAME(search_kernels) = {.begin = begin, .advance = advance};
