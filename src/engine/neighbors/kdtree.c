/*
 * Building and updating the k-d tree, after Friedman, Bentley and Finkel, "An Algorithm for Finding
 * Best Matches in Logarithmic Expected Time" (1977).  A build takes O(n log n), and an update
 * O(depth).
 *
 * A node splits the column that varies most, near its mean, which tends to fall between clusters.
 * The split is moved to a whole number of leaves, so that every leaf but the last is full.  An
 * update only ever widens boxes, so the tree is rebuilt as it empties.
 */
#include "engine/neighbors/kdtree.h"

#include "engine/runtime/random.h"
#include "engine/runtime/union_find.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A split is chosen from so many of its points. */
#define SAMPLE_POINTS 64

/* A subtree of at most so many points and values is built in one task, of a few milliseconds. */
#define TASK_POINTS 4096
#define TASK_VALUES (1 << 20)

/* A larger one, up to this, is split just once in a task. */
#define SPLIT_TASK_POINTS (1 << 19)

#define TASK_LEAVES 256
#define MOST_PIVOT_DRAWS 32

/*
 * No point lies between two levels, so a split there prunes more than its variance suggests.  This
 * factor makes linkage up to 1.7 times faster on 50,000 rows of 3 numbers and 2 skewed categories.
 */
#define SKETCH_PREFERENCE 64

/* Rebuild when this share of the points is left.  It makes Ward on 8 features 1.6 times faster. */
#define REBUILD_SHARE 0.6

/* Coordinates are scaled up to this in float32: squares cannot overflow, and seldom underflow. */
#define FLOAT_EXTENT 0x1p40

#define NO_SLOT (-1)

typedef struct KeyedPoint {
    double key; /* its coordinate in the column that is being split */
    int32_t point;
} KeyedPoint;

/* A node that is yet to be split, and its range among the builder's points. */
typedef struct Subtree {
    int32_t node;
    int32_t first;
    int32_t count;
    int depth;
} Subtree;

typedef struct Builder {
    KdTree *tree;
    KeyedPoint *keyed;
    int64_t task_points;
    Subtree *pending;  /* those of one level */
    Subtree *children; /* two for each of them, empty if it was built whole */
} Builder;

static double lower_of(double a, double b)
{
    return a < b ? a : b;
}

static double higher_of(double a, double b)
{
    return a > b ? a : b;
}

/* Choose the node's column, and as its split the mean there. */
static void choose_column(const KdTree *tree, KdNode *node, const KeyedPoint *keyed, int32_t count)
{
    const double *sample[SAMPLE_POINTS];
    double widest = -1;

    for (int i = 0; i < SAMPLE_POINTS; i++)
        sample[i] =
            unique_coordinates(tree->points, keyed[(int64_t)count * i / SAMPLE_POINTS].point);
    for (int j = 0; j < tree->width; j++) {
        double sum = 0;
        double squares = 0;

        for (int i = 0; i < SAMPLE_POINTS; i++) {
            double offset = sample[i][j] - sample[0][j];

            sum += offset;
            squares += offset * offset;
        }
        squares -= sum * sum / SAMPLE_POINTS;
        if (j >= tree->points->space->numbers)
            squares *= SKETCH_PREFERENCE;
        if (squares > widest) {
            widest = squares;
            node->column = j;
            node->split = sample[0][j] + sum / SAMPLE_POINTS;
        }
    }
}

static bool comes_before(KeyedPoint a, KeyedPoint b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.point < b.point));
}

/* Move the points that come before the pivot to the front, and count them. */
static int32_t partition(KeyedPoint *keyed, int32_t count, KeyedPoint pivot)
{
    int32_t before = 0;

    for (int32_t i = 0; i < count; i++) {
        KeyedPoint own = keyed[i];

        keyed[i] = keyed[before];
        keyed[before] = own;
        before += comes_before(own, pivot);
    }
    return before;
}

/* Where few are wanted, or few are not, the most extreme of some draws lies just past them. */
static KeyedPoint choose_pivot(const KeyedPoint *keyed, int32_t count, int32_t wanted,
                               Random *random)
{
    const bool wants_few = wanted < count - wanted;
    const int64_t draws = smaller(MOST_PIVOT_DRAWS, count / (2 * smaller(wanted, count - wanted)));
    KeyedPoint pivot = keyed[random_below(random, count)];

    for (int64_t i = 1; i < draws; i++) {
        const KeyedPoint drawn = keyed[random_below(random, count)];

        pivot = comes_before(drawn, pivot) == wants_few ? drawn : pivot;
    }
    return pivot;
}

/*
 * Quickselect: move the lowest points, so many as are wanted, to the front.  They are partitioned
 * already, with so many before the split.  Returns a key that parts the wanted from the rest.
 */
static double select_lowest(Host *host, KeyedPoint *keyed, int32_t count, int32_t wanted,
                            int32_t before, double split)
{
    Random random = {(uint64_t)count};

    while (before != wanted) {
        if (before < wanted) {
            keyed += before;
            count -= before;
            wanted -= before;
        } else {
            count = before;
        }

        const KeyedPoint pivot = choose_pivot(keyed, count, wanted, &random);

        before = partition(keyed, count, pivot);
        split = pivot.key;
        if (host != NULL)
            host_check(host);
    }
    return split;
}

/* Split a subtree of more than one leaf.  host is NULL in a task. */
static void split_subtree(Host *host, const Builder *builder, Subtree subtree, Subtree children[2])
{
    const KdTree *tree = builder->tree;
    KdNode *node = &tree->nodes[subtree.node];
    KeyedPoint *keyed = builder->keyed + subtree.first;
    int64_t leaves = divide_up(subtree.count, LEAF_SLOTS);

    choose_column(tree, node, keyed, subtree.count);

    const double *column = tree->points->coordinates + node->column;
    const size_t width = tree->width;

    for (int32_t i = 0; i < subtree.count; i++) {
        keyed[i].key = column[keyed[i].point * width];
        if (host != NULL)
            host_check_at(host, i, 1);
    }

    const int32_t below = partition(keyed, subtree.count, (KeyedPoint){node->split, 0});

    /* An uneven split lets a rare level or a few outliers have a subtree to themselves. */
    int64_t least = subtree.depth < KD_UNEVEN_DEPTH ? 1 : larger(1, leaves / 8);
    int32_t lower_leaves =
        (int32_t)smaller(larger((below + LEAF_SLOTS / 2) / LEAF_SLOTS, least), leaves - least);
    int32_t lower = lower_leaves * LEAF_SLOTS;

    node->split = select_lowest(host, keyed, subtree.count, lower, below, node->split);
    node->upper = subtree.node + 2 * lower_leaves;
    children[0] = (Subtree){subtree.node + 1, subtree.first, lower, subtree.depth + 1};
    children[1] =
        (Subtree){node->upper, subtree.first + lower, subtree.count - lower, subtree.depth + 1};
    for (int side = 0; side < 2; side++)
        tree->nodes[children[side].node] = (KdNode){.parent = subtree.node,
                                                    .leaf = children[side].first / LEAF_SLOTS,
                                                    .component = MIXED_COMPONENTS};
}

/* Widen a node's box to hold a point.  Returns whether it had to. */
static inline bool widen_box(const KdTree *tree, int32_t node, const double *coordinates)
{
    double *lowest = kd_box(tree, node);
    double *highest = lowest + tree->width;
    bool widened = false;

    for (int j = 0; j < tree->width; j++) {
        widened |= (coordinates[j] < lowest[j]) | (coordinates[j] > highest[j]);
        lowest[j] = lower_of(lowest[j], coordinates[j]);
        highest[j] = higher_of(highest[j], coordinates[j]);
    }
    return widened;
}

static void start_box(const KdTree *tree, int32_t node, const double *coordinates)
{
    memcpy(kd_box(tree, node), coordinates, tree->width * sizeof(double));
    memcpy(kd_box(tree, node) + tree->width, coordinates, tree->width * sizeof(double));
}

static void make_leaf(const Builder *builder, Subtree subtree)
{
    const KdTree *tree = builder->tree;
    KdLeaf *leaf = &tree->leaves[subtree.first / LEAF_SLOTS];
    const KeyedPoint *keyed = builder->keyed + subtree.first;

    *leaf = (KdLeaf){.node = subtree.node};
    for (int slot = 0; slot < subtree.count; slot++) {
        int32_t point = keyed[slot].point;

        leaf->occupied |= (uint64_t)1 << slot;
        leaf->points[slot] = point;
        leaf->components[slot] = point;
        tree->slot_of[point] = subtree.first + slot;
    }
    start_box(tree, subtree.node, unique_coordinates(tree->points, keyed[0].point));
    for (int slot = 1; slot < subtree.count; slot++)
        widen_box(tree, subtree.node, unique_coordinates(tree->points, keyed[slot].point));
}

static void build_subtree(const Builder *builder, Subtree subtree)
{
    Subtree stack[KD_MAX_DEPTH];
    int depth = 0;

    for (stack[depth++] = subtree; depth > 0;) {
        subtree = stack[--depth];
        if (subtree.count > LEAF_SLOTS) {
            split_subtree(NULL, builder, subtree, &stack[depth]);
            depth += 2;
        } else {
            make_leaf(builder, subtree);
        }
    }
}

static void build_or_split(void *job, int64_t task, int worker)
{
    const Builder *builder = job;
    const Subtree subtree = builder->pending[task];

    if (subtree.count <= builder->task_points)
        build_subtree(builder, subtree);
    else if (subtree.count <= SPLIT_TASK_POINTS)
        split_subtree(NULL, builder, subtree, &builder->children[2 * task]);
}

/* Split a level at a time, with the subtrees of a level shared among threads. */
static void split_all(Host *host, Builder *builder)
{
    builder->pending[0] = (Subtree){.count = builder->tree->count};
    for (int32_t count = 1; count > 0;) {
        double points = 0;
        int32_t next = 0;

        for (int64_t i = 0; i < count; i++) {
            builder->children[2 * i].count = builder->children[2 * i + 1].count = 0;
            points += builder->pending[i].count;
            if (builder->pending[i].count > SPLIT_TASK_POINTS)
                split_subtree(host, builder, builder->pending[i], &builder->children[2 * i]);
        }
        host_run(host, build_or_split, builder, count, points * 30);
        for (int32_t i = 0; i < 2 * count; i++) {
            if (builder->children[i].count > 0)
                builder->pending[next++] = builder->children[i];
        }
        count = next;
    }
}

/* Copy the coordinates, tags and inverse weight of a slot's point into it. */
static inline void fill_slot(const KdTree *tree, int32_t index, int slot)
{
    KdLeaf *leaf = &tree->leaves[index];
    const int32_t point = leaf->points[slot];
    const double *coordinates = unique_coordinates(tree->points, point);
    const double *middle = kd_middle(tree, index);
    double inverse_weight = kd_inverse_weight(tree, point);
    double from_middle = 0;

    for (int j = 0; j < tree->width; j++) {
        double offset = (coordinates[j] - middle[j]) * tree->scale;

        kd_columns(tree, index)[j * LEAF_SLOTS + slot] = (float)offset;
        from_middle += tree->manhattan ? fabs(offset) : offset * offset;
    }
    for (int j = 0; j < tree->tag_count; j++)
        kd_tags(tree, index)[j * LEAF_SLOTS + slot] = unique_tags(tree->points, point)[j];
    leaf->radius = higher_of(leaf->radius, from_middle);
    leaf->inverse_weights[slot] = (float)higher_of(inverse_weight, FLT_MIN);
}

/*
 * The greatest in the leaf.  None is above the ceiling, so the loop can stop at one that equals it.
 */
static double leaf_inverse_weight(const KdLeaf *leaf, double ceiling)
{
    float most = 0;

    for (uint64_t slots = leaf->occupied; slots != 0 && most < ceiling; slots &= slots - 1) {
        float inverse_weight = leaf->inverse_weights[__builtin_ctzll(slots)];

        most = inverse_weight > most ? inverse_weight : most;
    }
    return most;
}

static void fill_leaf(void *job, int64_t index, int worker)
{
    const KdTree *tree = job;
    const KdLeaf *leaf = &tree->leaves[index];
    const double *box = kd_box(tree, leaf->node);

    for (int slot = 0; slot < __builtin_popcountll(leaf->occupied); slot++)
        __builtin_prefetch(unique_coordinates(tree->points, leaf->points[slot]));
    for (int j = 0; j < tree->width; j++)
        kd_middle(tree, (int32_t)index)[j] = (box[j] + box[tree->width + j]) / 2;
    memset(kd_columns(tree, (int32_t)index), 0, sizeof(float) * tree->width * LEAF_SLOTS);
    memset(kd_tags(tree, (int32_t)index), 0, sizeof(int32_t) * tree->tag_count * LEAF_SLOTS);
    for (int slot = 0; slot < __builtin_popcountll(leaf->occupied); slot++)
        fill_slot(tree, (int32_t)index, slot);
    tree->nodes[leaf->node].inverse_weight = leaf_inverse_weight(leaf, INFINITY);
}

static double children_inverse_weight(const KdTree *tree, int32_t node)
{
    return higher_of(tree->nodes[node + 1].inverse_weight,
                     tree->nodes[tree->nodes[node].upper].inverse_weight);
}

static void weigh_inner_nodes(KdTree *tree)
{
    for (int32_t node = 2 * tree->leaf_count - 2; node >= 0; node--) {
        if (tree->nodes[node].upper != 0)
            tree->nodes[node].inverse_weight = children_inverse_weight(tree, node);
    }
}

static void box_inner_nodes(Host *host, KdTree *tree)
{
    /* The least that keeps the scale's square finite, should all the points lie together. */
    double extent = 1 / FLOAT_EXTENT / FLT_MAX / FLT_MAX;

    for (int32_t node = 2 * tree->leaf_count - 2; node >= 0; node--) {
        int32_t upper = tree->nodes[node].upper;

        if (upper == 0)
            continue;
        memcpy(kd_box(tree, node), kd_box(tree, node + 1), 2 * sizeof(double) * tree->width);
        widen_box(tree, node, kd_box(tree, upper));
        widen_box(tree, node, kd_box(tree, upper) + tree->width);
        host_check(host);
    }
    for (int j = 0; j < tree->width; j++)
        extent = higher_of(extent, tree->boxes[tree->width + j] - tree->boxes[j]);
    tree->scale = FLOAT_EXTENT / extent;
}

/* Build the tree from the points that have a slot. */
static void build(Host *host, KdTree *tree)
{
    Builder builder = {.tree = tree,
                       .keyed = host_alloc(host, tree->count, sizeof(KeyedPoint)),
                       .task_points = larger(
                           LEAF_SLOTS, smaller(TASK_POINTS, TASK_VALUES / larger(tree->width, 1))),
                       .pending = host_alloc(host, tree->leaf_count, sizeof(Subtree)),
                       .children = host_alloc(host, tree->leaf_count, 2 * sizeof(Subtree))};

    tree->built_count = 0;
    for (int32_t point = 0; point < tree->points->count; point++) {
        if (tree->slot_of[point] != NO_SLOT)
            builder.keyed[tree->built_count++].point = point;
    }
    assert(tree->built_count == tree->count && tree->count > 0);
    tree->leaf_count = (int32_t)divide_up(tree->count, LEAF_SLOTS);
    tree->nodes[0] = (KdNode){.parent = -1, .component = MIXED_COMPONENTS};
    split_all(host, &builder);
    box_inner_nodes(host, tree);
    host_run(host, fill_leaf, tree, tree->leaf_count, tree->count * (10.0 + tree->width));
    weigh_inner_nodes(tree);
    host_free_all(host, builder.keyed, builder.pending, builder.children);
}

KdTree kdtree_create(Host *host, const UniquePoints *points, KdCost cost)
{
    const size_t leaves = divide_up(points->count, LEAF_SLOTS);
    const int tag_count = points->categories.folded_count;
    KdTree tree = {
        .points = points,
        .cost = cost,
        .width = points->width,
        .tag_count = tag_count,
        .manhattan = points->space->metric == METRIC_MANHATTAN,
        .has_categories = points->space->categories > 0,
        .count = points->count,
        .leaf_count = (int32_t)leaves,
        .nodes = host_alloc(host, 2 * leaves, sizeof(KdNode)),
        .boxes = host_alloc(host, 4 * leaves, points->width * sizeof(double)),
        .leaves = host_alloc(host, leaves, sizeof(KdLeaf)),
        .middles = host_alloc(host, leaves, points->width * sizeof(double)),
        .columns = host_alloc(host, leaves * LEAF_SLOTS, points->width * sizeof(float)),
        .tags = host_alloc(host, leaves * LEAF_SLOTS, tag_count * sizeof(int32_t)),
        .slot_of = host_alloc_zero(host, points->count, sizeof(int32_t)),
    };

    build(host, &tree);
    return tree;
}

void kdtree_free(Host *host, KdTree *tree)
{
    host_free_all(host, tree->nodes, tree->boxes, tree->leaves, tree->middles, tree->columns,
                  tree->tags, tree->slot_of);
}

/* Bring a leaf's node up to date, and its ancestors as far as they change. */
static void update_inverse_weights(KdTree *tree, const KdLeaf *leaf, double ceiling)
{
    double inverse_weight = leaf_inverse_weight(leaf, ceiling);

    for (int32_t node = leaf->node; tree->nodes[node].inverse_weight != inverse_weight;) {
        tree->nodes[node].inverse_weight = inverse_weight;
        node = tree->nodes[node].parent;
        if (node < 0)
            break;
        inverse_weight = children_inverse_weight(tree, node);
    }
}

void kdtree_update(KdTree *tree, int32_t point)
{
    const KdLeaf *leaf = &tree->leaves[kdtree_leaf_of(tree, point)];
    const double *coordinates = unique_coordinates(tree->points, point);

    fill_slot(tree, tree->slot_of[point] / LEAF_SLOTS, tree->slot_of[point] % LEAF_SLOTS);
    for (int32_t node = leaf->node; node >= 0 && widen_box(tree, node, coordinates);)
        node = tree->nodes[node].parent;
    update_inverse_weights(
        tree, leaf,
        higher_of(tree->nodes[leaf->node].inverse_weight, (float)kd_inverse_weight(tree, point)));
}

void kdtree_remove(Host *host, KdTree *tree, int32_t point)
{
    KdLeaf *leaf = &tree->leaves[kdtree_leaf_of(tree, point)];

    leaf->occupied &= ~((uint64_t)1 << tree->slot_of[point] % LEAF_SLOTS);
    tree->slot_of[point] = NO_SLOT;
    if (--tree->count <= tree->built_count * REBUILD_SHARE && tree->leaf_count > 1)
        build(host, tree);
    else
        update_inverse_weights(tree, leaf, tree->nodes[leaf->node].inverse_weight);
}

typedef struct ComponentJob {
    const KdTree *tree;
    const int32_t *components;
} ComponentJob;

static void set_leaf_components(void *job, int64_t task, int worker)
{
    const KdTree *tree = ((const ComponentJob *)job)->tree;
    const int32_t *components = ((const ComponentJob *)job)->components;
    const int64_t end = smaller((task + 1) * TASK_LEAVES, tree->leaf_count);

    for (KdLeaf *leaf = &tree->leaves[task * TASK_LEAVES]; leaf < &tree->leaves[end]; leaf++) {
        const int count = __builtin_popcountll(leaf->occupied);
        const int32_t first = components[leaf->points[0]];
        int32_t differences = 0;

        for (int slot = 0; slot < count; slot++) {
            const int32_t component = components[leaf->points[slot]];

            leaf->components[slot] = component;
            differences |= component ^ first;
        }
        tree->nodes[leaf->node].component = differences != 0 ? MIXED_COMPONENTS : first;
    }
}

void kdtree_set_components(Host *host, KdTree *tree, const int32_t *components)
{
    assert(tree->count == tree->points->count);
    host_run(host, set_leaf_components, &(ComponentJob){tree, components},
             divide_up(tree->leaf_count, TASK_LEAVES), 2.0 * tree->count);
    for (int32_t index = 2 * tree->leaf_count - 2; index >= 0; index--) {
        KdNode *node = &tree->nodes[index];

        if (node->upper != 0 && node[1].component == tree->nodes[node->upper].component)
            node->component = node[1].component;
        host_check_at(host, index, 1);
    }
}

void kdtree_renumber(Host *host, KdTree *tree, UniquePoints *points, int32_t *references,
                     int64_t reference_count)
{
    int32_t *order = tree->slot_of;

    assert(points == tree->points && tree->count == points->count);
    for (int64_t i = 0; i < reference_count; i++) {
        if (references[i] != NO_POINT && references[i] < points->count)
            references[i] = tree->slot_of[references[i]];
        host_check_at(host, i, 1);
    }
    for (int32_t first = 0; first < points->count; first += LEAF_SLOTS) {
        KdLeaf *leaf = &tree->leaves[first / LEAF_SLOTS];

        memcpy(order + first, leaf->points,
               smaller(LEAF_SLOTS, points->count - first) * sizeof(int32_t));
        for (int slot = 0; slot < LEAF_SLOTS; slot++)
            leaf->points[slot] = leaf->components[slot] = first + slot;
        host_check_at(host, first / LEAF_SLOTS, LEAF_SLOTS);
    }
    unique_reorder(host, points, order);
    host_free(host, order);
    tree->slot_of = count_up(host, points->count);
    tree->is_in_order = true;
}

void kdtree_keep_only(Host *host, KdTree *tree, const uint64_t *kept)
{
    for (int32_t index = 0; index < tree->leaf_count; index++) {
        KdLeaf *leaf = &tree->leaves[index];
        KdNode *node = &tree->nodes[leaf->node];
        const int64_t filled = smaller(LEAF_SLOTS, tree->count - (int64_t)index * LEAF_SLOTS);

        leaf->occupied = kept != NULL ? kept[index] : UINT64_MAX >> (LEAF_SLOTS - filled);
        node->inverse_weight =
            leaf_inverse_weight(leaf, tree->cost.inverse_weights != NULL ? INFINITY : 0.5);
        host_check_at(host, index, LEAF_SLOTS);
    }
    weigh_inner_nodes(tree);
}

void kdtree_set_floors(Host *host, KdTree *tree, const double *floors)
{
    assert(tree->is_in_order && tree->cost.between == NULL);
    tree->floors = floors;
    for (int32_t index = 2 * tree->leaf_count - 2; index >= 0; index--) {
        KdNode *node = &tree->nodes[index];

        if (floors == NULL) {
            node->floor = 0;
        } else if (node->upper != 0) {
            node->floor = lower_of(node[1].floor, tree->nodes[node->upper].floor);
        } else {
            const int32_t first = node->leaf * LEAF_SLOTS;
            double least = INFINITY;

            for (int32_t point = first; point < smaller(first + LEAF_SLOTS, tree->count); point++)
                least = lower_of(least, floors[point]);
            node->floor = least;
        }
        host_check_at(host, index, LEAF_SLOTS);
    }
}

int32_t kdtree_leaf_of(const KdTree *tree, int32_t point)
{
    const KdNode *node = tree->nodes;
    const double *coordinates = unique_coordinates(tree->points, point);

    if (point < tree->points->count) {
        assert(tree->slot_of[point] != NO_SLOT);
        return tree->slot_of[point] / LEAF_SLOTS;
    }
    while (node->upper != 0)
        node = coordinates[node->column] <= node->split ? node + 1 : &tree->nodes[node->upper];
    return node->leaf;
}
