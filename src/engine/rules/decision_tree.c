/*
 * From rows to a tree: bin, search, and then fit the thresholds to the values.
 *
 * A label keeps its leaf through an anchor: one of its rows, made heavier than all the others
 * together, which no step that lowers the errors can then get wrong.
 */
#include "engine/rules/thresholds.h"
#include "engine/rules/tree_search.h"

#include <string.h>

/*
 * The search's steps for each feature and each doubling of the leaves, which is how the cost of a
 * greedy tree grows; and their limit.  A step takes about a nanosecond.  On public customer tables,
 * ten times as many get 1% fewer rows wrong.
 */
#define STEPS_PER_FEATURE 3e6
#define SAMPLE_STEPS_PER_FEATURE 1.5e6
#define PILOT_STEPS_PER_FEATURE 2e5
#define MOST_STEPS 2e9

/* Routing and counting a row cost about as much as this many features do. */
#define FEATURES_OF_OVERHEAD 3

/*
 * Simplifying may add this share to the errors, but no more than this share of the search's gain.
 */
#define SLACK_OF_ERRORS 0.02
#define SLACK_OF_GAIN 0.4

/*
 * With hardly more leaves than labels, a leaf for a small label in the midst of a large one can
 * take a whole band of the large one's rows.  Labels stay without a leaf if theirs would add more
 * errors than both of these: a multiple of their own weight, and a share of all the weight.
 */
#define MOST_ERRORS_PER_LEFT_OUT 10
#define MOST_ERRORS_OF_ALL 0.02

#define NO_ROW (-1)

static double whole_weight(double weight, int exponent)
{
    return fmax(rint(ldexp(weight, exponent)), 1);
}

static int binned_leaf(const BinnedRows *rows, const BinnedTree *tree, int row)
{
    int node = 0;

    for (const BinnedNode *at = tree->nodes; at->split.feature != NO_SPLIT; at = &tree->nodes[node])
        node = at->children[at->split.sides[rows->by_row[(size_t)row * rows->feature_count +
                                                         at->split.feature]]];
    return node;
}

static bool is_like_an_anchor(const BinnedRows *rows, int row, const int *anchors, int count)
{
    const size_t width = rows->feature_count;

    for (int i = 0; i < count; i++) {
        if (anchors[i] != NO_ROW &&
            memcmp(rows->by_row + row * width, rows->by_row + anchors[i] * width, width) == 0)
            return true;
    }
    return false;
}

/*
 * For each label, a row from the leaf of a tallied tree that has the greatest purity times coverage
 * of it.  Rows that the other tree gets right come first, and heavy ones: a sample that dwells on
 * doubtful rows makes those light.  Returns how many labels have none.
 */
static int choose_anchors(TreeWork *work, const BinnedTree *guide, const BinnedTree *tree,
                          int *anchors)
{
    const BinnedRows *rows = work->rows;
    int unanchored = 0;

    for (int label = 0; label < rows->k; label++) {
        const int count = list_members(work, row_set(work, rows->label_sets, label), rows->count);
        double best = 0;

        anchors[label] = NO_ROW;
        for (int i = 0; i < count; i++) {
            const int row = work->members[i];
            const int leaf = binned_leaf(rows, guide, row);
            const double *weights = work->label_weights + (size_t)leaf * rows->k;
            const double total = guide->nodes[leaf].errors + weights[guide->nodes[leaf].label];
            const bool is_right = tree->nodes[binned_leaf(rows, tree, row)].label == label;
            const double score =
                weights[label] * weights[label] / total + is_right * ALL_ROWS_WEIGHT;
            const bool is_better =
                score > best ||
                (score == best && rows->weights[row] > rows->weights[anchors[label]]);

            tree_work_count(work, 64 + is_better * label);
            if (is_better && !is_like_an_anchor(rows, row, anchors, label)) {
                best = score;
                anchors[label] = row;
            }
        }
        unanchored += anchors[label] == NO_ROW;
    }
    return unanchored;
}

static bool has_leaf(const BinnedTree *tree, int node, int label)
{
    const BinnedNode *at = &tree->nodes[node];

    if (at->split.feature == NO_SPLIT)
        return at->label == label;
    return has_leaf(tree, at->children[0], label) || has_leaf(tree, at->children[1], label);
}

static int count_left_out(const BinnedTree *tree, int k)
{
    int count = 0;

    for (int label = 0; label < k; label++)
        count += !has_leaf(tree, 0, label);
    return count;
}

static void weigh_anchors(const int *anchors, int k, double *weights)
{
    for (int label = 0; label < k; label++) {
        if (anchors[label] != NO_ROW)
            weights[anchors[label]] += ANCHOR_WEIGHT;
    }
}

/*
 * Where the best tree leaves a label out, anchor each where a larger tree finds it, and search on.
 */
static void search_with_anchors(TreeWork *work, BinnedTree *tree, double *weights, int *anchors,
                                int64_t steps, Random *random)
{
    const BinnedRows *rows = work->rows;
    BinnedTree other = tree_create(work);
    double factors[MOST_TREE_LABELS];

    tree_route(work, &other);
    tree_tally(work, &other, 0);
    for (int label = 0; label < rows->k; label++)
        factors[label] = 1 / sqrt(fmax(work->label_weights[label], 1));
    tree_grow(work, &other, 0, 2 * work->most_leaves,
              &(Growth){.label_factors = factors, .heaviest = INFINITY});

    const int leaves = work->most_leaves - choose_anchors(work, &other, tree, anchors);

    /* A greedy tree parts the anchors first.  The tree so far may do so too, once it has grown. */
    weigh_anchors(anchors, rows->k, weights);
    tree_copy(work, &other, tree);
    tree_route(work, &other);
    tree_tally(work, &other, 0);
    tree_grow(work, &other, 0, rows->k, &(Growth){.heaviest = INFINITY});
    tree_prune(work, &other, leaves);
    if (tree_search_greedy(work, tree, leaves) > tree_errors(&other, 0))
        tree_copy(work, tree, &other);
    tree_free(work, &other);
    tree_search(work, tree, leaves, steps, random);
}

/* Anchor just the labels that the tree has a leaf for. */
static void anchor_in_place(TreeWork *work, BinnedTree *tree, double *weights, int *anchors)
{
    tree_route(work, tree);
    tree_tally(work, tree, 0);
    choose_anchors(work, tree, tree, anchors);
    for (int label = 0; label < work->rows->k; label++)
        anchors[label] = has_leaf(tree, 0, label) ? anchors[label] : NO_ROW;
    weigh_anchors(anchors, work->rows->k, weights);
}

/* The errors that leaves for the labels which the tree leaves out may add to its own. */
static double tolerable_errors(TreeWork *work, BinnedTree *tree)
{
    double left_out = 0;
    double total = 0;

    tree_route(work, tree);
    tree_tally(work, tree, 0);
    for (int label = 0; label < work->rows->k; label++) {
        left_out += has_leaf(tree, 0, label) ? 0 : work->label_weights[label];
        total += work->label_weights[label];
    }
    return fmax(MOST_ERRORS_PER_LEFT_OUT * left_out, MOST_ERRORS_OF_ALL * total);
}

/* Give every label a leaf, unless that costs too much.  One with none still uses up a leaf. */
static void find_missing_leaves(TreeWork *work, BinnedTree *tree, double *weights, int *anchors,
                                int64_t steps, Random *random)
{
    const int k = work->rows->k;
    const double tolerable = tolerable_errors(work, tree);
    BinnedTree without = tree_create(work);

    tree_copy(work, &without, tree);
    while (tree_leaves(&without, 0) + count_left_out(&without, k) > work->most_leaves) {
        tree_route(work, &without);
        tree_tally(work, &without, 0);
        tree_prune(work, &without, tree_leaves(&without, 0) - 1);
    }
    search_with_anchors(work, tree, weights, anchors, steps, random);
    if (tree_errors(tree, 0) > tree_errors(&without, 0) + tolerable) {
        for (int label = 0; label < k; label++) {
            if (anchors[label] != NO_ROW)
                weights[anchors[label]] -= ANCHOR_WEIGHT;
        }
        tree_copy(work, tree, &without);
        anchor_in_place(work, tree, weights, anchors);
    }
    tree_free(work, &without);
}

static void unbin_split(Host *host, const TreeFeature *feature, const FeatureBins *bins,
                        const Split *split, DecisionNode *node)
{
    const int last_side = split->sides[bins->is_category ? OTHER_LEVELS_BIN : bins->count - 1];

    node->slot = feature->slot;
    node->missing_side = split->sides[MISSING_BIN];
    node->threshold = -INFINITY;
    if (last_side == 0)
        swap_children(node);
    if (bins->is_category)
        node->is_listed = host_alloc_zero(host, feature->levels, sizeof(bool));
    for (int bin = MISSING_BIN + 1; bin < bins->count; bin++) {
        if (split->sides[bin] == last_side || isnan(bins->lowest[bin]))
            continue;
        if (bins->is_category)
            node->is_listed[(int)bins->lowest[bin]] = true;
        else
            node->threshold = bins->lowest[bin + 1];
    }
}

static int unbin(Host *host, const TreeProblem *problem, const BinnedRows *rows,
                 const BinnedTree *from, int node, DecisionTree *to)
{
    const BinnedNode *at = &from->nodes[node];
    const int feature = at->split.feature;
    const int place = to->node_count++;

    to->nodes[place] = (DecisionNode){.feature = feature, .label = at->label};
    if (feature == NO_SPLIT)
        return place;
    for (int side = 0; side < 2; side++)
        to->nodes[place].children[side] = unbin(host, problem, rows, from, at->children[side], to);
    unbin_split(host, &problem->features[feature], &rows->features[feature], &at->split,
                &to->nodes[place]);
    return place;
}

static TreeRows with_whole_weights(Host *host, TreeRows rows, TreeRows anchors, int exponent)
{
    const int count = rows.count + anchors.count;
    const TreeRows all = {count, host_alloc(host, count, sizeof(double *)),
                          host_alloc(host, count, sizeof(double))};

    for (int i = 0; i < count; i++) {
        host_check_at(host, i, 4);
        all.rows[i] = i < rows.count ? rows.rows[i] : anchors.rows[i - rows.count];
        all.weights[i] = i < rows.count ? whole_weight(rows.weights[i], exponent) : ANCHOR_WEIGHT;
    }
    return all;
}

static int weight_exponent(TreeRows rows)
{
    double total = 0;

    for (int i = 0; i < rows.count; i++)
        total += rows.weights[i];
    return ilogb(ALL_ROWS_WEIGHT) - 2 - ilogb(total);
}

static int64_t search_steps(const TreeProblem *problem, bool has_few_errors)
{
    const double steps = problem->effort == TREE_OF_ALL_ROWS ? STEPS_PER_FEATURE
                         : problem->effort == TREE_OF_FIRST_SAMPLE && has_few_errors
                             ? PILOT_STEPS_PER_FEATURE
                             : SAMPLE_STEPS_PER_FEATURE;

    return (int64_t)fmin(steps * (problem->feature_count + FEATURES_OF_OVERHEAD) *
                             (ilogb(problem->most_leaves) + 1),
                         MOST_STEPS);
}

DecisionTree decision_tree_fit(Host *host, const TreeProblem *problem, TreeRows given)
{
    const int leaves = problem->most_leaves;
    DecisionTree tree = {.nodes = host_alloc(host, 2 * (size_t)leaves, sizeof(DecisionNode)),
                         .anchors.rows = host_alloc(host, problem->k, sizeof(double *)),
                         .weight_exponent = weight_exponent(given)};
    const TreeRows rows = with_whole_weights(host, given, tree.anchors, tree.weight_exponent);
    BinnedRows binned = bin_rows(host, problem, rows);
    TreeWork work = tree_work_create(host, &binned, leaves);
    BinnedTree found = tree_create(&work);
    const double greedy_errors = tree_search_greedy(&work, &found, leaves);
    const double total = found.nodes[0].errors + work.label_weights[found.nodes[0].label];

    tree.has_few_errors = greedy_errors < FEW_ERRORS * total;

    const int64_t steps = search_steps(problem, tree.has_few_errors);
    Random random = {problem->seed};
    int anchors[MOST_TREE_LABELS] = {0};

    tree_search(&work, &found, leaves, steps, &random);
    if (count_left_out(&found, problem->k) == 0)
        anchor_in_place(&work, &found, rows.weights, anchors);
    else
        find_missing_leaves(&work, &found, rows.weights, anchors, steps / 2, &random);
    for (int label = 0; label < problem->k; label++) {
        if (anchors[label] != NO_ROW)
            tree.anchors.rows[tree.anchors.count++] = rows.rows[anchors[label]];
    }

    const double errors = tree_errors(&found, 0);

    tree.error_share = errors / total;
    tree.has_few_errors |= tree.error_share < FEW_ERRORS / 2;
    tree.slack = fmax(fmin(SLACK_OF_ERRORS * errors, SLACK_OF_GAIN * (greedy_errors - errors)), 0);
    unbin(host, problem, &binned, &found, 0, &tree);
    tree_free(&work, &found);
    tree_work_free(&work);
    binned_rows_free(host, &binned);
    simplify_tree(host, problem, &tree, rows, tree.slack);
    host_free_all(host, rows.rows, rows.weights);
    return tree;
}

void decision_tree_refine(Host *host, const TreeProblem *problem, DecisionTree *tree, TreeRows rows)
{
    const TreeRows all = with_whole_weights(host, rows, tree->anchors, tree->weight_exponent);

    refine_thresholds(host, problem, tree, all, tree->slack);
    host_free_all(host, all.rows, all.weights);
}

static void count_leaves(const DecisionTree *tree, int node, int *leaves_of_label)
{
    const DecisionNode *at = &tree->nodes[node];

    for (int side = 0; side < 2 && at->feature != NO_SPLIT; side++)
        count_leaves(tree, at->children[side], leaves_of_label);
    leaves_of_label[at->label] += at->feature == NO_SPLIT;
}

/* Make a leaf of a node whose children are leaves, if one of them is as good alone. */
static void merge_leaves(DecisionTree *tree, int node, int k, const double *counts,
                         int *leaves_of_label)
{
    DecisionNode *at = &tree->nodes[node];

    for (int side = 0; side < 2 && at->feature != NO_SPLIT; side++) {
        const int kept = tree->nodes[at->children[side]].label;
        const int lost = tree->nodes[at->children[!side]].label;
        const double *others = counts + (size_t)at->children[!side] * (k + 1);

        if (others[kept] >= others[lost] && leaves_of_label[lost] > 1) {
            leaves_of_label[lost]--;
            at->feature = NO_SPLIT;
            at->label = kept;
        }
    }
}

static void tidy(DecisionTree *tree, int node, int k, double *counts, int *leaves_of_label)
{
    DecisionNode *at = &tree->nodes[node];
    const size_t width = k + 1;
    double *own = counts + node * width;

    if (at->feature == NO_SPLIT) {
        const int old = at->label;

        for (int label = 0; label < k && leaves_of_label[old] > 1; label++)
            at->label = own[label] > own[at->label] ? label : at->label;
        leaves_of_label[old]--;
        leaves_of_label[at->label]++;
        return;
    }
    tidy(tree, at->children[0], k, counts, leaves_of_label);
    tidy(tree, at->children[1], k, counts, leaves_of_label);
    for (size_t i = 0; i < width; i++)
        own[i] = counts[at->children[0] * width + i] + counts[at->children[1] * width + i];
    for (int side = 0; side < 2; side++) {
        DecisionNode *child = &tree->nodes[at->children[side]];
        const DecisionNode old = *at;

        /* A swap, so that each list of levels is still freed once. */
        if (counts[at->children[!side] * width + k] == 0) {
            leaves_of_label[tree->nodes[at->children[!side]].label]--;
            *at = *child;
            *child = old;
            return;
        }
    }
    if (tree->nodes[at->children[0]].feature == NO_SPLIT &&
        tree->nodes[at->children[1]].feature == NO_SPLIT)
        merge_leaves(tree, node, k, counts, leaves_of_label);
}

void decision_tree_tidy(DecisionTree *tree, int k, double *counts)
{
    int leaves_of_label[MOST_TREE_LABELS] = {0};

    count_leaves(tree, 0, leaves_of_label);
    tidy(tree, 0, k, counts, leaves_of_label);
}

void decision_tree_free(Host *host, DecisionTree *tree)
{
    for (int node = 0; node < tree->node_count; node++)
        host_free(host, tree->nodes[node].is_listed);
    host_free_all(host, tree->nodes, tree->anchors.rows);
}

/* A bit for each node of four trees and of two sets in the work, and one for each label. */
double decision_tree_row_bytes(const TreeProblem *problem)
{
    return (6.0 * tree_most_nodes(problem->most_leaves) + problem->k) / 8 +
           2.0 * problem->feature_count + 80;
}

double decision_tree_fixed_bytes(const TreeProblem *problem)
{
    const double node_bytes =
        4.0 * sizeof(BinnedNode) + 256 + (problem->k + problem->most_leaves / 2.0) * sizeof(double);

    return tree_most_nodes(problem->most_leaves) * node_bytes +
           (problem->feature_count * 2.0 + problem->k) * sizeof(FeatureBins) + 64 * 1024;
}
