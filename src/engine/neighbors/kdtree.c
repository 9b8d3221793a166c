/*
 * Building and updating the k-d tree (Friedman, Bentley and Finkel, 1977), in O(n log n).
 *
 * A node splits the column that varies most, near its mean, which tends to fall between clusters.
 * The split is moved to a whole number of leaves, so that every leaf but the last is full.
 */
#include "engine/neighbors/kdtree.h"

#include "engine/runtime/random.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define SAMPLE_PLACES 64
#define TASK_ENTRIES 4096
#define TASK_VALUES (1 << 20)

/* A split between levels leaves a wide gap, so it prunes more than its variance suggests. */
#define SKETCH_PREFERENCE 64

/* The largest float32 coordinate: its square leaves room for a sum, and much room below. */
#define FLOAT_EXTENT 0x1p40

typedef struct Entry {
    double key;
    int32_t cluster;
} Entry;

/* A node that is yet to be split, and its entries. */
typedef struct Span {
    int32_t node;
    int32_t first;
    int32_t count;
    int depth;
} Span;

typedef struct Builder {
    KdTree *tree;
    Entry *entries;
    Span *tasks;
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

static bool is_in_sketch(const KdTree *tree, int column)
{
    return column >= tree->clusters->unique->space->numbers;
}

/* Choose the node's column, and as its split the mean there. */
static void choose_column(const KdTree *tree, KdNode *node, const Entry *entries, int32_t count)
{
    const double *sample[SAMPLE_PLACES];
    double widest = -1;

    for (int i = 0; i < SAMPLE_PLACES; i++)
        sample[i] =
            cluster_place(tree->clusters, entries[(int64_t)count * i / SAMPLE_PLACES].cluster);
    for (int j = 0; j < tree->width; j++) {
        double sum = 0;
        double squares = 0;

        for (int i = 0; i < SAMPLE_PLACES; i++) {
            double offset = sample[i][j] - sample[0][j];

            sum += offset;
            squares += offset * offset;
        }
        squares -= sum * sum / SAMPLE_PLACES;
        if (is_in_sketch(tree, j))
            squares *= SKETCH_PREFERENCE;
        if (squares > widest) {
            widest = squares;
            node->column = j;
            node->split = sample[0][j] + sum / SAMPLE_PLACES;
        }
    }
}

/* Move the entries that come before the pivot to the front, and count them. */
static int32_t partition(Entry *entries, int32_t count, Entry pivot)
{
    int32_t before = 0;

    for (int32_t i = 0; i < count; i++) {
        Entry entry = entries[i];

        entries[i] = entries[before];
        entries[before] = entry;
        before +=
            (entry.key < pivot.key) | ((entry.key == pivot.key) & (entry.cluster < pivot.cluster));
    }
    return before;
}

/* Quickselect: move the lowest entries, so many as are wanted, to the front. */
static void select_lowest(Host *host, Entry *entries, int32_t count, int32_t wanted)
{
    Random random = {(uint64_t)count};

    while (wanted > 0 && wanted < count) {
        int32_t before = partition(entries, count, entries[random_below(&random, count)]);

        if (before <= wanted) {
            entries += before;
            count -= before;
            wanted -= before;
        } else {
            count = before;
        }
        if (host != NULL)
            host_check(host);
    }
}

/* Split a span of more than one leaf.  host is NULL in a task. */
static void split_span(Host *host, const Builder *builder, Span span, Span children[2])
{
    const KdTree *tree = builder->tree;
    KdNode *node = &tree->nodes[span.node];
    Entry *entries = builder->entries + span.first;
    int64_t leaves = divide_up(span.count, LEAF_SEATS);
    int64_t below = 0;

    choose_column(tree, node, entries, span.count);
    for (int32_t i = 0; i < span.count; i++) {
        entries[i].key = cluster_place(tree->clusters, entries[i].cluster)[node->column];
        below += entries[i].key < node->split;
        if (host != NULL && i % 65536 == 0)
            host_check(host);
    }

    /* A rare level's rows would be mixed with strays from all over if their side had to be large.
     */
    bool may_be_uneven = is_in_sketch(tree, node->column) && span.depth < KD_UNEVEN_DEPTH;
    int64_t least = may_be_uneven ? 1 : larger(1, leaves / 8);
    int32_t lower_leaves =
        (int32_t)smaller(larger((below + LEAF_SEATS / 2) / LEAF_SEATS, least), leaves - least);
    int32_t lower = lower_leaves * LEAF_SEATS;

    select_lowest(host, entries, span.count, lower);
    node->split = -INFINITY;
    for (int32_t i = 0; i < lower; i++)
        node->split = higher_of(node->split, entries[i].key);
    node->upper = span.node + 2 * lower_leaves;
    children[0] = (Span){span.node + 1, span.first, lower, span.depth + 1};
    children[1] = (Span){node->upper, span.first + lower, span.count - lower, span.depth + 1};
    for (int side = 0; side < 2; side++)
        tree->nodes[children[side].node] = (KdNode){
            .parent = span.node, .leaf = children[side].first / LEAF_SEATS, .group = MIXED_GROUPS};
}

/* Widen a node's box to hold a place.  Returns whether it had to. */
static bool widen_box(const KdTree *tree, int32_t node, const double *place)
{
    double *lowest = kd_box(tree, node);
    double *highest = lowest + tree->width;
    bool widened = false;

    for (int j = 0; j < tree->width; j++) {
        widened |= (place[j] < lowest[j]) | (place[j] > highest[j]);
        lowest[j] = lower_of(lowest[j], place[j]);
        highest[j] = higher_of(highest[j], place[j]);
    }
    return widened;
}

static void start_box(const KdTree *tree, int32_t node, const double *place)
{
    memcpy(kd_box(tree, node), place, tree->width * sizeof(double));
    memcpy(kd_box(tree, node) + tree->width, place, tree->width * sizeof(double));
}

static void make_leaf(const Builder *builder, Span span)
{
    const KdTree *tree = builder->tree;
    KdLeaf *leaf = &tree->leaves[span.first / LEAF_SEATS];
    const Entry *entries = builder->entries + span.first;

    *leaf = (KdLeaf){.node = span.node};
    start_box(tree, span.node, cluster_place(tree->clusters, entries[0].cluster));
    for (int seat = 0; seat < span.count; seat++) {
        int32_t cluster = entries[seat].cluster;

        leaf->taken |= (uint64_t)1 << seat;
        leaf->clusters[seat] = cluster;
        leaf->groups[seat] = cluster;
        tree->seat_of[cluster] = span.first + seat;
        widen_box(tree, span.node, cluster_place(tree->clusters, cluster));
    }
}

/* Split the span until its parts have at most so many entries, and hand those on. */
static void split_down(Host *host, Builder *builder, Span span, int64_t most)
{
    Span stack[KD_MAX_DEPTH];
    int depth = 0;

    for (stack[depth++] = span; depth > 0;) {
        span = stack[--depth];
        if (span.count > most) {
            split_span(host, builder, span, &stack[depth]);
            depth += 2;
        } else if (host != NULL) {
            builder->tasks[builder->task_count++] = span;
        } else {
            make_leaf(builder, span);
        }
    }
}

static void build_subtree(void *job, int64_t task, int worker)
{
    Builder *builder = job;

    split_down(NULL, builder, builder->tasks[task], LEAF_SEATS);
}

/* Copy a cluster's place, tags and lightness into its seat. */
static void seat_cluster(const KdTree *tree, int32_t cluster)
{
    int32_t index = tree->seat_of[cluster] / LEAF_SEATS;
    int seat = tree->seat_of[cluster] % LEAF_SEATS;
    KdLeaf *leaf = &tree->leaves[index];
    const double *place = cluster_place(tree->clusters, cluster);
    const double *middle = kd_middle(tree, index);
    double lightness = cluster_lightness(tree->clusters, cluster);
    double gap = 0;

    for (int j = 0; j < tree->width; j++) {
        double offset = (place[j] - middle[j]) * tree->scale;

        kd_columns(tree, index)[j * LEAF_SEATS + seat] = (float)offset;
        gap += tree->manhattan ? fabs(offset) : offset * offset;
    }
    for (int j = 0; j < tree->tag_count; j++)
        kd_tags(tree, index)[j * LEAF_SEATS + seat] = cluster_tags(tree->clusters, cluster)[j];
    leaf->radius = higher_of(leaf->radius, gap);
    leaf->lightness[seat] = (float)higher_of(lightness, FLT_MIN);
}

static double leaf_lightness(const KdLeaf *leaf)
{
    float most = 0;

    for (uint64_t seats = leaf->taken; seats != 0; seats &= seats - 1) {
        float lightness = leaf->lightness[__builtin_ctzll(seats)];

        most = lightness > most ? lightness : most;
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
    memset(kd_columns(tree, (int32_t)index), 0, sizeof(float) * tree->width * LEAF_SEATS);
    memset(kd_tags(tree, (int32_t)index), 0, sizeof(int32_t) * tree->tag_count * LEAF_SEATS);
    for (int seat = 0; seat < __builtin_popcountll(leaf->taken); seat++)
        seat_cluster(tree, leaf->clusters[seat]);
    tree->nodes[leaf->node].lightness = leaf_lightness(leaf);
}

static double children_lightness(const KdTree *tree, int32_t node)
{
    return higher_of(tree->nodes[node + 1].lightness,
                     tree->nodes[tree->nodes[node].upper].lightness);
}

static void box_inner_nodes(Host *host, KdTree *tree)
{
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

void kdtree_rebuild(Host *host, KdTree *tree)
{
    const Clusters *clusters = tree->clusters;
    Builder builder = {.tree = tree,
                       .entries = host_alloc(host, tree->count, sizeof(Entry)),
                       .tasks = host_alloc(host, tree->leaf_count, sizeof(Span))};
    int64_t task_entries = smaller(TASK_ENTRIES, TASK_VALUES / larger(tree->width, 1));

    tree->count = 0;
    for (int32_t i = 0; i < clusters->unique->count; i++) {
        if (clusters->weights[i] > 0)
            builder.entries[tree->count++].cluster = i;
    }
    tree->leaf_count = (int32_t)divide_up(tree->count, LEAF_SEATS);
    tree->nodes[0] = (KdNode){.parent = -1, .group = MIXED_GROUPS};
    split_down(host, &builder, (Span){.count = tree->count}, larger(task_entries, LEAF_SEATS));
    host_run(host, build_subtree, &builder, builder.task_count, tree->count * 100.0);
    box_inner_nodes(host, tree);
    host_run(host, fill_leaf, tree, tree->leaf_count, tree->count * (10.0 + tree->width));
    for (int32_t node = 2 * tree->leaf_count - 2; node >= 0; node--) {
        if (tree->nodes[node].upper != 0)
            tree->nodes[node].lightness = children_lightness(tree, node);
    }
    host_free(host, builder.entries);
    host_free(host, builder.tasks);
}

KdTree kdtree_create(Host *host, const Clusters *clusters)
{
    const UniquePoints *unique = clusters->unique;
    const size_t leaves = divide_up(unique->count, LEAF_SEATS);
    KdTree tree = {
        .clusters = clusters,
        .width = unique->width,
        .tag_count = unique->categories.crowded_count,
        .manhattan = unique->space->metric == METRIC_MANHATTAN,
        .count = unique->count,
        .leaf_count = (int32_t)leaves,
        .nodes = host_alloc(host, 2 * leaves, sizeof(KdNode)),
        .boxes = host_alloc(host, 4 * leaves, unique->width * sizeof(double)),
        .leaves = host_alloc(host, leaves, sizeof(KdLeaf)),
        .middles = host_alloc(host, leaves, unique->width * sizeof(double)),
        .columns = host_alloc(host, leaves * LEAF_SEATS, unique->width * sizeof(float)),
        .tags = host_alloc(host, leaves * LEAF_SEATS,
                           unique->categories.crowded_count * sizeof(int32_t)),
        .seat_of = host_alloc(host, unique->count, sizeof(int32_t)),
    };

    kdtree_rebuild(host, &tree);
    return tree;
}

void kdtree_free(Host *host, KdTree *tree)
{
    host_free(host, tree->nodes);
    host_free(host, tree->boxes);
    host_free(host, tree->leaves);
    host_free(host, tree->middles);
    host_free(host, tree->columns);
    host_free(host, tree->tags);
    host_free(host, tree->seat_of);
}

static void update_lightness(KdTree *tree, const KdLeaf *leaf)
{
    double lightness = leaf_lightness(leaf);

    for (int32_t node = leaf->node; tree->nodes[node].lightness != lightness;) {
        tree->nodes[node].lightness = lightness;
        node = tree->nodes[node].parent;
        if (node < 0)
            break;
        lightness = children_lightness(tree, node);
    }
}

void kdtree_merge(KdTree *tree, int32_t kept, int32_t gone)
{
    KdLeaf *kept_leaf = &tree->leaves[tree->seat_of[kept] / LEAF_SEATS];
    KdLeaf *gone_leaf = &tree->leaves[tree->seat_of[gone] / LEAF_SEATS];
    const double *place = cluster_place(tree->clusters, kept);

    gone_leaf->taken &= ~((uint64_t)1 << tree->seat_of[gone] % LEAF_SEATS);
    seat_cluster(tree, kept);
    for (int32_t node = kept_leaf->node; node >= 0 && widen_box(tree, node, place);)
        node = tree->nodes[node].parent;
    update_lightness(tree, kept_leaf);
    if (gone_leaf != kept_leaf)
        update_lightness(tree, gone_leaf);
}

static int32_t regroup_leaf(KdLeaf *leaf, const int32_t *groups)
{
    bool mixed = false;

    for (int seat = 0; seat < __builtin_popcountll(leaf->taken); seat++) {
        leaf->groups[seat] = groups[leaf->clusters[seat]];
        mixed |= leaf->groups[seat] != leaf->groups[0];
    }
    return mixed ? MIXED_GROUPS : leaf->groups[0];
}

void kdtree_regroup(Host *host, KdTree *tree, const int32_t *groups)
{
    for (int32_t index = 2 * tree->leaf_count - 2; index >= 0; index--) {
        KdNode *node = &tree->nodes[index];

        if (node->upper == 0)
            node->group = regroup_leaf(&tree->leaves[node->leaf], groups);
        else if (node[1].group == tree->nodes[node->upper].group)
            node->group = node[1].group;
        host_check(host);
    }
}

int32_t kdtree_home(const KdTree *tree, int32_t cluster)
{
    const KdNode *node = tree->nodes;
    const double *place = cluster_place(tree->clusters, cluster);

    if (cluster < tree->clusters->unique->count)
        return tree->seat_of[cluster] / LEAF_SEATS;
    while (node->upper != 0)
        node = place[node->column] <= node->split ? node + 1 : &tree->nodes[node->upper];
    return node->leaf;
}
