/* Copying, tallying, refitting and pruning a tree over binned rows. */
#include "engine/rules/binned_tree.h"

#include <string.h>

TreeWork tree_work_create(Host *host, const BinnedRows *rows, int most_leaves)
{
    const size_t nodes = tree_most_nodes(most_leaves);

    return (TreeWork){.host = host,
                      .rows = rows,
                      .most_leaves = most_leaves,
                      .most_nodes = (int)nodes,
                      .reached = host_alloc(host, nodes * rows->row_words, sizeof(uint64_t)),
                      .correct = host_alloc(host, nodes * rows->row_words, sizeof(uint64_t)),
                      .label_weights = host_alloc(host, nodes * rows->k, sizeof(double)),
                      .gains = host_alloc(host, nodes, sizeof(double)),
                      .members = host_alloc(host, rows->count, sizeof(int32_t)),
                      .member_labels = host_alloc(host, rows->count, 1),
                      .member_weights = host_alloc(host, rows->count, sizeof(double)),
                      .histogram =
                          host_alloc(host, larger(rows->bin_count, (int64_t)MOST_BINS * rows->k),
                                     sizeof(double))};
}

void tree_work_free(TreeWork *work)
{
    host_free_all(work->host, work->reached, work->correct, work->label_weights, work->gains,
                  work->members, work->member_labels, work->member_weights, work->histogram);
}

void tree_work_count(TreeWork *work, int64_t steps)
{
    if ((work->steps + steps) / VALUES_PER_CHECK > work->steps / VALUES_PER_CHECK)
        host_check(work->host);
    work->steps += steps;
}

int list_members(TreeWork *work, const uint64_t *set, int most)
{
    int count = 0;
    int word = 0;

    for (; word < work->rows->row_words && count < most; word++) {
        for (uint64_t bits = set[word]; bits != 0; bits &= bits - 1)
            work->members[count++] = 64 * word + __builtin_ctzll(bits);
    }
    tree_work_count(work, count + 4 * word);
    return count;
}

static size_t set_bytes(const TreeWork *work)
{
    return work->rows->row_words * sizeof(uint64_t);
}

BinnedTree tree_create(const TreeWork *work)
{
    BinnedTree tree = {.nodes = host_alloc(work->host, work->most_nodes, sizeof(BinnedNode)),
                       .second_sides = host_alloc(work->host, work->most_nodes, set_bytes(work))};

    tree_clear(&tree);
    return tree;
}

void tree_free(const TreeWork *work, BinnedTree *tree)
{
    host_free_all(work->host, tree->nodes, tree->second_sides);
}

void tree_clear(BinnedTree *tree)
{
    tree->count = 1;
    tree->nodes[0] = (BinnedNode){.split.feature = NO_SPLIT};
}

static void copy_node(const TreeWork *work, BinnedTree *to, int place, const BinnedTree *from,
                      int node)
{
    to->nodes[place] = from->nodes[node];
    if (from->nodes[node].split.feature != NO_SPLIT)
        memcpy(row_set(work, to->second_sides, place), row_set(work, from->second_sides, node),
               set_bytes(work));
}

int tree_append(TreeWork *work, BinnedTree *to, const BinnedTree *from, int node)
{
    const int place = to->count++;

    assert(to->count <= work->most_nodes);
    tree_work_count(work, 32 + work->rows->row_words / 4);
    copy_node(work, to, place, from, node);
    for (int side = 0; side < 2 && from->nodes[node].split.feature != NO_SPLIT; side++)
        to->nodes[place].children[side] =
            tree_append(work, to, from, from->nodes[node].children[side]);
    return place;
}

void tree_copy(TreeWork *work, BinnedTree *to, const BinnedTree *from)
{
    to->count = 0;
    tree_append(work, to, from, 0);
}

void tree_set_split(TreeWork *work, BinnedTree *tree, int node, const Split *split)
{
    const BinnedRows *rows = work->rows;
    const uint8_t *bins = rows->by_feature + (size_t)split->feature * rows->row_words * 64;
    uint64_t *set = row_set(work, tree->second_sides, node);

    tree->nodes[node].split = *split;
    for (int word = 0; word < rows->row_words; word++) {
        uint64_t bits = 0;

#pragma GCC unroll 64
        for (int bit = 0; bit < 64; bit++)
            bits |= (uint64_t)split->sides[*bins++] << bit;
        set[word] = bits;
    }
    tree_work_count(work, rows->count / 3);
}

void tree_raise(const TreeWork *work, BinnedTree *tree, int node, int side)
{
    copy_node(work, tree, node, tree, tree->nodes[node].children[side]);
}

int tree_leaves(const BinnedTree *tree, int node)
{
    const BinnedNode *at = &tree->nodes[node];

    return at->split.feature == NO_SPLIT
               ? 1
               : tree_leaves(tree, at->children[0]) + tree_leaves(tree, at->children[1]);
}

double tree_errors(const BinnedTree *tree, int node)
{
    const BinnedNode *at = &tree->nodes[node];

    return at->split.feature == NO_SPLIT
               ? at->errors
               : tree_errors(tree, at->children[0]) + tree_errors(tree, at->children[1]);
}

/* Share a node's rows between its children.  Returns the side that gets all of them, or -1. */
static int route_to_children(TreeWork *work, const BinnedTree *tree, int node)
{
    const uint64_t *reached = row_set(work, work->reached, node);
    const uint64_t *second_side = row_set(work, tree->second_sides, node);
    uint64_t *first = row_set(work, work->reached, tree->nodes[node].children[0]);
    uint64_t *second = row_set(work, work->reached, tree->nodes[node].children[1]);
    uint64_t in_first = 0;
    uint64_t in_second = 0;

    for (int word = 0, words = work->rows->row_words; word < words; word++) {
        in_first |= first[word] = reached[word] & ~second_side[word];
        in_second |= second[word] = reached[word] & second_side[word];
    }
    tree_work_count(work, work->rows->row_words);
    return in_second == 0 ? 0 : in_first == 0 ? 1 : -1;
}

static void route_below(TreeWork *work, const BinnedTree *tree, int node)
{
    if (tree->nodes[node].split.feature == NO_SPLIT)
        return;
    route_to_children(work, tree, node);
    route_below(work, tree, tree->nodes[node].children[0]);
    route_below(work, tree, tree->nodes[node].children[1]);
}

void tree_route(TreeWork *work, const BinnedTree *tree)
{
    memset(work->reached, 0xff, set_bytes(work));
    work->reached[work->rows->row_words - 1] >>= 64 * work->rows->row_words - work->rows->count;
    route_below(work, tree, 0);
}

static void mark_correct(TreeWork *work, const BinnedTree *tree, int node)
{
    const BinnedNode *at = &tree->nodes[node];
    uint64_t *correct = row_set(work, work->correct, node);

    if (at->split.feature == NO_SPLIT) {
        memcpy(correct, row_set(work, work->rows->label_sets, at->label), set_bytes(work));
        return;
    }
    mark_correct(work, tree, at->children[0]);
    mark_correct(work, tree, at->children[1]);

    const uint64_t *second_side = row_set(work, tree->second_sides, node);
    const uint64_t *first = row_set(work, work->correct, at->children[0]);
    const uint64_t *second = row_set(work, work->correct, at->children[1]);

    for (int word = 0, words = work->rows->row_words; word < words; word++)
        correct[word] = (first[word] & ~second_side[word]) | (second[word] & second_side[word]);
    tree_work_count(work, work->rows->row_words);
}

/*
 * By bin, the weight that only the second subtree gets right, less that which only the first does.
 */
static void weigh_preferences(TreeWork *work, const BinnedNode *at, int node)
{
    const BinnedRows *rows = work->rows;
    const int features = rows->feature_count;
    const uint64_t *reached = row_set(work, work->reached, node);
    const uint64_t *first = row_set(work, work->correct, at->children[0]);
    const uint64_t *second = row_set(work, work->correct, at->children[1]);
    uint64_t *disputed = row_set(work, work->correct, node);
    double *restrict histogram = work->histogram;

    for (int word = 0, words = rows->row_words; word < words; word++)
        disputed[word] = reached[word] & (first[word] ^ second[word]);

    const int count = list_members(work, disputed, rows->count);

    memset(histogram, 0, rows->bin_count * sizeof(double));
    for (int i = 0; i < count; i++) {
        const uint32_t row = work->members[i];
        const uint8_t *bins = rows->by_row + (size_t)row * features;
        const double preference =
            rows->weights[row] * (2 * (int)(second[row / 64] >> row % 64 & 1) - 1);

        for (int j = 0; j < features; j++)
            histogram[rows->bin_starts[j] + bins[j]] += preference;
    }
    tree_work_count(work, (int64_t)count * (features + 2) + rows->bin_count);
}

/*
 * The most that any split of a feature gains over the first subtree alone.  A number's bins go to
 * the second from the cut on, or if it is mirrored those before the cut do.
 */
static double best_preference(const FeatureBins *bins, const double *histogram, int *cut,
                              bool *is_mirrored)
{
    const double missing = histogram[MISSING_BIN] > 0 ? histogram[MISSING_BIN] : 0;
    double before = 0;
    double least = 0;
    double most = 0;
    int cuts[2] = {MISSING_BIN + 1, MISSING_BIN + 1};

    for (int bin = MISSING_BIN + 1; bin < bins->count; bin++) {
        before += bins->is_category && histogram[bin] < 0 ? 0 : histogram[bin];
        cuts[0] = before < least ? bin + 1 : cuts[0];
        cuts[1] = before > most ? bin + 1 : cuts[1];
        least = before < least ? before : least;
        most = before > most ? before : most;
    }
    *is_mirrored = most > before - least;
    *cut = cuts[*is_mirrored];
    return missing + (*is_mirrored ? most : before - least);
}

static void refit_split(TreeWork *work, BinnedTree *tree, int node)
{
    const BinnedRows *rows = work->rows;
    const Split *old = &tree->nodes[node].split;
    Split split = {.feature = NO_SPLIT};
    double best = 0;
    int best_cut = 0;
    bool is_mirrored = false;

    weigh_preferences(work, &tree->nodes[node], node);
    for (int bin = 0; bin < rows->features[old->feature].count; bin++)
        best += old->sides[bin] * work->histogram[rows->bin_starts[old->feature] + bin];
    for (int j = 0; j < rows->feature_count; j++) {
        int cut;
        bool mirrored;
        const double gain = best_preference(&rows->features[j],
                                            work->histogram + rows->bin_starts[j], &cut, &mirrored);

        if (gain > best) {
            best = gain;
            best_cut = cut;
            is_mirrored = mirrored;
            split.feature = j;
        }
    }
    if (split.feature == NO_SPLIT)
        return;

    const FeatureBins *bins = &rows->features[split.feature];
    const double *histogram = work->histogram + rows->bin_starts[split.feature];

    for (int bin = 0; bin < bins->count; bin++)
        split.sides[bin] = bins->is_category || bin == MISSING_BIN
                               ? histogram[bin] > 0
                               : (bin >= best_cut) != is_mirrored;
    tree_set_split(work, tree, node, &split);
}

static void weigh_leaf(TreeWork *work, int node, double *weights)
{
    const BinnedRows *rows = work->rows;
    const int count = list_members(work, row_set(work, work->reached, node), rows->count);

    memset(weights, 0, rows->k * sizeof(double));
    for (int i = 0; i < count; i++)
        weights[rows->labels[work->members[i]]] += rows->weights[work->members[i]];
    tree_work_count(work, 2 * (int64_t)count);
}

static void descend(TreeWork *work, BinnedTree *tree, int node, bool refits)
{
    const int k = work->rows->k;
    BinnedNode *at = &tree->nodes[node];
    double *weights = work->label_weights + (size_t)node * k;

    while (at->split.feature != NO_SPLIT) {
        if (refits)
            refit_split(work, tree, node);

        const int only_side = route_to_children(work, tree, node);

        if (only_side < 0)
            break;
        tree_raise(work, tree, node, only_side);
    }
    if (at->split.feature == NO_SPLIT)
        weigh_leaf(work, node, weights);
    else {
        descend(work, tree, at->children[0], refits);
        descend(work, tree, at->children[1], refits);
        for (int label = 0; label < k; label++)
            weights[label] = work->label_weights[(size_t)at->children[0] * k + label] +
                             work->label_weights[(size_t)at->children[1] * k + label];
    }
    at->label = 0;
    at->errors = 0;
    for (int label = 0; label < k; label++) {
        at->errors += weights[label];
        at->label = weights[label] > weights[at->label] ? label : at->label;
    }
    at->errors -= weights[at->label];
    tree_work_count(work, 32 + 2 * k);
}

void tree_tally(TreeWork *work, BinnedTree *tree, int node)
{
    descend(work, tree, node, false);
}

void tree_refit(TreeWork *work, BinnedTree *tree, int node)
{
    mark_correct(work, tree, node);
    descend(work, tree, node, true);
}

/* Per node, the least errors of its subtree with at most 1, 2, ... leaves. */
typedef struct Prunings {
    int count;
    double *errors;
} Prunings;

static void weigh_prunings(TreeWork *work, const BinnedTree *tree, int node, int most_leaves,
                           Prunings *prunings)
{
    const BinnedNode *at = &tree->nodes[node];
    Prunings *own = &prunings[node];

    if (at->split.feature == NO_SPLIT) {
        *own = (Prunings){1, &tree->nodes[node].errors};
        return;
    }
    weigh_prunings(work, tree, at->children[0], most_leaves, prunings);
    weigh_prunings(work, tree, at->children[1], most_leaves, prunings);

    const Prunings first = prunings[at->children[0]];
    const Prunings second = prunings[at->children[1]];

    own->count = (int)smaller(first.count + second.count, most_leaves);
    own->errors = host_alloc(work->host, own->count, sizeof(double));
    for (int i = 0; i < own->count; i++)
        own->errors[i] = at->errors;
    for (int i = 0; i < first.count; i++) {
        for (int j = 0; j < second.count && i + j + 1 < own->count; j++) {
            const double errors = first.errors[i] + second.errors[j];

            own->errors[i + j + 1] =
                errors < own->errors[i + j + 1] ? errors : own->errors[i + j + 1];
        }
    }
    tree_work_count(work, 64 + (int64_t)first.count * second.count);
}

static void cut_back(BinnedTree *tree, int node, int leaves, const Prunings *prunings)
{
    BinnedNode *at = &tree->nodes[node];
    const double *errors = prunings[node].errors;

    while (leaves > 1 && errors[leaves - 2] == errors[leaves - 1])
        leaves--;
    if (leaves == 1) {
        at->split.feature = NO_SPLIT;
        return;
    }

    const Prunings first = prunings[at->children[0]];
    const Prunings second = prunings[at->children[1]];
    int on_first = (int)larger(1, leaves - second.count);

    while (first.errors[on_first - 1] + second.errors[leaves - on_first - 1] != errors[leaves - 1])
        on_first++;
    cut_back(tree, at->children[0], on_first, prunings);
    cut_back(tree, at->children[1], leaves - on_first, prunings);
}

void tree_prune(TreeWork *work, BinnedTree *tree, int most_leaves)
{
    Prunings *prunings = host_alloc_zero(work->host, tree->count, sizeof(Prunings));

    weigh_prunings(work, tree, 0, most_leaves, prunings);
    cut_back(tree, 0, prunings[0].count, prunings);
    for (int node = 0; node < tree->count; node++) {
        if (prunings[node].errors != &tree->nodes[node].errors)
            host_free(work->host, prunings[node].errors);
    }
    host_free(work->host, prunings);
}
