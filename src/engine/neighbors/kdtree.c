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

#include <float.h>
#include <math.h>
#include <string.h>

/* A split is chosen from so many of its points. */
#define SAMPLE_POINTS 64

/* A subtree of at most so many points and values is built in one task, of a few milliseconds. */
#define TASK_POINTS 4096
#define TASK_VALUES (1 << 20)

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
    Subtree *tasks;
    int32_t task_count;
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

/* Move the points that come before the pivot to the front, and count them. */
static int32_t partition(KeyedPoint *keyed, int32_t count, KeyedPoint pivot)
{
    int32_t before = 0;

    for (int32_t i = 0; i < count; i++) {
        KeyedPoint own = keyed[i];

        keyed[i] = keyed[before];
        keyed[before] = own;
        before += (own.key < pivot.key) | ((own.key == pivot.key) & (own.point < pivot.point));
    }
    return before;
}

/* Quickselect: move the lowest points, so many as are wanted, to the front. */
static void select_lowest(Host *host, KeyedPoint *keyed, int32_t count, int32_t wanted)
{
    Random random = {(uint64_t)count};

    while (wanted > 0 && wanted < count) {
        int32_t before = partition(keyed, count, keyed[random_below(&random, count)]);

        if (before <= wanted) {
            keyed += before;
            count -= before;
            wanted -= before;
        } else {
            count = before;
        }
        if (host != NULL)
            host_check(host);
    }
}

/* Split a subtree of more than one leaf.  host is NULL in a task. */
static void split_subtree(Host *host, const Builder *builder, Subtree subtree, Subtree children[2])
{
    const KdTree *tree = builder->tree;
    KdNode *node = &tree->nodes[subtree.node];
    KeyedPoint *keyed = builder->keyed + subtree.first;
    int64_t leaves = divide_up(subtree.count, LEAF_SLOTS);
    int64_t below = 0;

    choose_column(tree, node, keyed, subtree.count);
    for (int32_t i = 0; i < subtree.count; i++) {
        keyed[i].key = unique_coordinates(tree->points, keyed[i].point)[node->column];
        below += keyed[i].key < node->split;
        if (host != NULL)
            host_check_at(host, i, 1);
    }

    /* An uneven split lets a rare level or a few outliers have a subtree to themselves. */
    int64_t least = subtree.depth < KD_UNEVEN_DEPTH ? 1 : larger(1, leaves / 8);
    int32_t lower_leaves =
        (int32_t)smaller(larger((below + LEAF_SLOTS / 2) / LEAF_SLOTS, least), leaves - least);
    int32_t lower = lower_leaves * LEAF_SLOTS;

    select_lowest(host, keyed, subtree.count, lower);
    node->split = -INFINITY;
    for (int32_t i = 0; i < lower; i++)
        node->split = higher_of(node->split, keyed[i].key);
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
static bool widen_box(const KdTree *tree, int32_t node, const double *coordinates)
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
    start_box(tree, subtree.node, unique_coordinates(tree->points, keyed[0].point));
    for (int slot = 0; slot < subtree.count; slot++) {
        int32_t point = keyed[slot].point;

        leaf->occupied |= (uint64_t)1 << slot;
        leaf->points[slot] = point;
        leaf->components[slot] = point;
        tree->slot_of[point] = subtree.first + slot;
        widen_box(tree, subtree.node, unique_coordinates(tree->points, point));
    }
}

/* Split until no part has more than so many points.  Each becomes a task, or in a task a leaf. */
static void split_down(Host *host, Builder *builder, Subtree subtree, int64_t most)
{
    Subtree stack[KD_MAX_DEPTH];
    int depth = 0;

    for (stack[depth++] = subtree; depth > 0;) {
        subtree = stack[--depth];
        if (subtree.count > most) {
            split_subtree(host, builder, subtree, &stack[depth]);
            depth += 2;
        } else if (host != NULL) {
            builder->tasks[builder->task_count++] = subtree;
        } else {
            make_leaf(builder, subtree);
        }
    }
}

static void build_subtree(void *job, int64_t task, int worker)
{
    Builder *builder = job;

    split_down(NULL, builder, builder->tasks[task], LEAF_SLOTS);
}

/* Copy a point's coordinates, tags and inverse weight into its slot. */
static void fill_slot(const KdTree *tree, int32_t point)
{
    int32_t index = tree->slot_of[point] / LEAF_SLOTS;
    int slot = tree->slot_of[point] % LEAF_SLOTS;
    KdLeaf *leaf = &tree->leaves[index];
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

/* The greatest in the leaf.  None is above the ceiling, so the loop can stop at one that equals it.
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

    for (int j = 0; j < tree->width; j++)
        kd_middle(tree, (int32_t)index)[j] = (box[j] + box[tree->width + j]) / 2;
    memset(kd_columns(tree, (int32_t)index), 0, sizeof(float) * tree->width * LEAF_SLOTS);
    memset(kd_tags(tree, (int32_t)index), 0, sizeof(int32_t) * tree->tag_count * LEAF_SLOTS);
    for (int slot = 0; slot < __builtin_popcountll(leaf->occupied); slot++)
        fill_slot(tree, leaf->points[slot]);
    tree->nodes[leaf->node].inverse_weight = leaf_inverse_weight(leaf, INFINITY);
}

static double children_inverse_weight(const KdTree *tree, int32_t node)
{
    return higher_of(tree->nodes[node + 1].inverse_weight,
                     tree->nodes[tree->nodes[node].upper].inverse_weight);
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
                       .tasks = host_alloc(host, tree->leaf_count, sizeof(Subtree))};
    int64_t task_points = smaller(TASK_POINTS, TASK_VALUES / larger(tree->width, 1));

    tree->built_count = 0;
    for (int32_t point = 0; point < tree->points->count; point++) {
        if (tree->slot_of[point] != NO_SLOT)
            builder.keyed[tree->built_count++].point = point;
    }
    assert(tree->built_count == tree->count && tree->count > 0);
    tree->leaf_count = (int32_t)divide_up(tree->count, LEAF_SLOTS);
    tree->nodes[0] = (KdNode){.parent = -1, .component = MIXED_COMPONENTS};
    split_down(host, &builder, (Subtree){.count = tree->count}, larger(task_points, LEAF_SLOTS));
    host_run(host, build_subtree, &builder, builder.task_count, tree->count * 100.0);
    box_inner_nodes(host, tree);
    host_run(host, fill_leaf, tree, tree->leaf_count, tree->count * (10.0 + tree->width));
    for (int32_t node = 2 * tree->leaf_count - 2; node >= 0; node--) {
        if (tree->nodes[node].upper != 0)
            tree->nodes[node].inverse_weight = children_inverse_weight(tree, node);
    }
    host_free_all(host, builder.keyed, builder.tasks);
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

    fill_slot(tree, point);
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

static int32_t set_leaf_components(KdLeaf *leaf, const int32_t *components)
{
    bool mixed = false;

    for (int slot = 0; slot < __builtin_popcountll(leaf->occupied); slot++) {
        leaf->components[slot] = components[leaf->points[slot]];
        mixed |= leaf->components[slot] != leaf->components[0];
    }
    return mixed ? MIXED_COMPONENTS : leaf->components[0];
}

void kdtree_set_components(Host *host, KdTree *tree, const int32_t *components)
{
    assert(tree->count == tree->points->count);
    for (int32_t index = 2 * tree->leaf_count - 2; index >= 0; index--) {
        KdNode *node = &tree->nodes[index];

        if (node->upper == 0)
            node->component = set_leaf_components(&tree->leaves[node->leaf], components);
        else if (node[1].component == tree->nodes[node->upper].component)
            node->component = node[1].component;
        host_check(host);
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
