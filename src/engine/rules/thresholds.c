/*
 * Each node in turn, from the root down, is fitted to the rows that just one of its two subtrees
 * would label correctly.  No other row's fate depends on it.
 */
#include "engine/rules/thresholds.h"

#include "engine/rules/tree_search.h"
#include "engine/runtime/sorting.h"

#include <string.h>

/* A threshold keeps this share of the way from each side of a gap so many times the usual one. */
#define GAP_MARGIN 0.2
#define WIDE_GAP 3

typedef struct Preference {
    double value;
    double weight; /* of a row that only child 1 gets right; negative if only child 0 does */
} Preference;

typedef struct ThresholdSweep {
    Host *host;
    const TreeProblem *problem;
    DecisionTree *tree;
    TreeRows rows;
    bool keeps_to_windows;
    bool rounds;
    double slack;
    int splits_left;
} ThresholdSweep;

/* The rows of one node that it decides the fate of. */
typedef struct Dispute {
    Preference *values;
    int count;
    double missing; /* the preference of the rows with no value */
} Dispute;

static int count_splits(const DecisionTree *tree, int node)
{
    const DecisionNode *at = &tree->nodes[node];

    return at->feature == NO_SPLIT
               ? 0
               : 1 + count_splits(tree, at->children[0]) + count_splits(tree, at->children[1]);
}

/* Returns where the rows of child 1 begin. */
static int partition(Host *host, const DecisionNode *node, TreeRows rows, int32_t *order, int count)
{
    int middle = 0;

    for (int i = 0; i < count; i++) {
        const int32_t row = order[i];

        host_check_at(host, i, 1);
        order[i] = order[middle];
        order[middle] = row;
        middle += node_side(node, rows.rows[row]) == 0;
    }
    return middle;
}

static Dispute find_dispute(const ThresholdSweep *sweep, const DecisionNode *node,
                            const int32_t *order, int count)
{
    const DecisionTree *tree = sweep->tree;
    Dispute dispute = {.values = host_alloc(sweep->host, count + 2, sizeof(Preference))};

    for (int i = 0; i < count; i++) {
        const double *row = sweep->rows.rows[order[i]];
        const int label = (int)row[sweep->problem->label_slot];

        host_check_at(sweep->host, i, 32);
        if (sweep->keeps_to_windows && !is_in_window(node, row))
            continue;

        const int liking =
            (tree->nodes[decision_tree_leaf(tree, node->children[1], row)].label == label) -
            (tree->nodes[decision_tree_leaf(tree, node->children[0], row)].label == label);
        const double weight = liking * sweep->rows.weights[order[i]];

        if (isnan(row[node->slot]))
            dispute.missing += weight;
        else if (liking != 0)
            dispute.values[dispute.count++] = (Preference){row[node->slot], weight};
    }
    for (int end = 0; end < 2 && sweep->keeps_to_windows; end++)
        dispute.values[dispute.count++] = (Preference){node->window[end], 0};
    dispute.values = sort_by_key(sweep->host, dispute.values, dispute.count);

    int different = 0;

    for (int i = 0; i < dispute.count; i++) {
        if (different > 0 && dispute.values[i].value == dispute.values[different - 1].value)
            dispute.values[different - 1].weight += dispute.values[i].weight;
        else
            dispute.values[different++] = dispute.values[i];
    }
    dispute.count = different;
    return dispute;
}

/* The place of the first value that is not below a threshold. */
static int place_of(const Dispute *dispute, double threshold)
{
    int low = 0;

    for (int high = dispute->count; low < high;) {
        const int middle = low + (high - low) / 2;

        if (dispute->values[middle].value < threshold)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Whether a threshold lies between two values, and is not pressed against one side of a wide gap.
 */
static bool is_well_placed(const Dispute *dispute, double threshold, int place)
{
    if (isnan(threshold) || place == 0 || place == dispute->count)
        return false;

    const double below = dispute->values[place - 1].value;
    const double gap = dispute->values[place].value - below;
    const int first = (int)larger(place - 5, 0);
    const int last = (int)smaller(place + 4, dispute->count - 1);
    const double others = dispute->values[last].value - dispute->values[first].value - gap;

    if (!isfinite(gap) || !(gap * (last - first - 1) > WIDE_GAP * others))
        return true;
    return threshold >= below + GAP_MARGIN * gap && threshold <= below + (1 - GAP_MARGIN) * gap;
}

/* The weights have become sums from each value on: the gain of a threshold just below it. */
static double roundest_threshold(const ThresholdSweep *sweep, const DecisionNode *node,
                                 const Dispute *dispute, int best, double least_gain)
{
    const TreeProblem *problem = sweep->problem;
    const double below = dispute->values[best - 1].value;
    const double above = dispute->values[best].value;
    const double middle = isinf(below) ? above : fmax(below / 2 + above / 2, below);
    double round[2];

    for (int fineness = 0; isfinite(middle) && problem->round(problem->round_context, node->feature,
                                                              middle, fineness, round);
         fineness++) {
        double chosen = NAN;
        double gain = least_gain;

        for (int i = 0; i < 2; i++) {
            const int place = place_of(dispute, round[i]);

            if (!is_well_placed(dispute, round[i], place) || dispute->values[place].weight < gain)
                continue;
            if (isnan(chosen) || dispute->values[place].weight > gain ||
                round[i] - middle < middle - chosen)
                chosen = round[i];
            gain = dispute->values[place].weight;
        }
        if (!isnan(chosen))
            return chosen;
    }
    return above;
}

/* Set a number's threshold.  Returns the weight that this gives up. */
static double fit_number(const ThresholdSweep *sweep, DecisionNode *node, Dispute *dispute,
                         double allowance)
{
    Preference *values = dispute->values;
    const int current = place_of(dispute, node->threshold);
    int best = current > 0 && current < dispute->count ? current : 1;

    for (int i = dispute->count - 2; i >= 0; i--)
        values[i].weight += values[i + 1].weight;
    for (int i = 1; i < dispute->count; i++)
        best = values[i].weight > values[best].weight ? i : best;

    const double all_second = dispute->count > 0 ? values[0].weight : 0;
    const double gain = dispute->count > 1 ? values[best].weight : -INFINITY;

    if (sweep->keeps_to_windows && values[current].weight >= gain - allowance)
        return gain - values[current].weight;
    if (!sweep->keeps_to_windows && fmax(all_second, 0) >= gain - allowance) {
        /* All the values may as well go one way, which must then be to child 1. */
        if (all_second < 0)
            swap_children(node);
        node->threshold = -INFINITY;
        return fmax(gain - fmax(all_second, 0), 0);
    }
    if (sweep->rounds)
        node->threshold = roundest_threshold(sweep, node, dispute, best, gain - allowance);
    else if (best != current)
        node->threshold = values[best].value;
    return gain - values[place_of(dispute, node->threshold)].weight;
}

/* List the levels of the side that needs fewer, less any that gain little. */
static double fit_category(const ThresholdSweep *sweep, DecisionNode *node, Dispute *dispute,
                           double allowance)
{
    int counts[2] = {0, 0};
    double gains[2] = {0, 0};
    double lost = 0;

    for (int i = 0; i < dispute->count; i++) {
        counts[dispute->values[i].weight > 0] += dispute->values[i].weight != 0;
        gains[dispute->values[i].weight > 0] += fabs(dispute->values[i].weight);
    }

    const bool swaps = counts[1] < counts[0] || (counts[1] == counts[0] && gains[1] < gains[0]);

    if (swaps)
        swap_children(node);
    memset(node->is_listed, 0, sweep->problem->features[node->feature].levels);
    for (int i = 0; i < dispute->count; i++)
        dispute->values[i] =
            (Preference){dispute->values[i].weight * (swaps ? 1 : -1), dispute->values[i].value};
    dispute->values = sort_by_key(sweep->host, dispute->values, dispute->count);
    for (const Preference *level = dispute->values; level < dispute->values + dispute->count;
         level++) {
        if (lost + level->value <= allowance)
            lost += fmax(level->value, 0);
        else
            node->is_listed[(int)level->weight] = true;
    }
    return lost;
}

static bool sends_values_one_way(const ThresholdSweep *sweep, const DecisionNode *node)
{
    if (node->is_listed == NULL)
        return node->threshold == -INFINITY;
    return memchr(node->is_listed, true, sweep->problem->features[node->feature].levels) == NULL;
}

/* With nothing to go by, a missing value goes with the other levels, or with most of the rows. */
static int likely_missing_side(const ThresholdSweep *sweep, const DecisionNode *node,
                               const int32_t *order, int count)
{
    double weights[2] = {0, 0};

    if (node->is_listed != NULL || node->threshold == -INFINITY)
        return 1;
    for (int i = 0; i < count; i++) {
        const double weight = sweep->rows.weights[order[i]];

        weights[sweep->rows.rows[order[i]][node->slot] >= node->threshold] +=
            weight >= ANCHOR_WEIGHT ? weight - ANCHOR_WEIGHT : weight;
    }
    return weights[1] > weights[0];
}

/* Returns false if the split has gone, and a child has taken its place. */
static bool fit_split(ThresholdSweep *sweep, DecisionNode *node, const int32_t *order, int count)
{
    const double allowance = sweep->slack / (double)larger(sweep->splits_left, 1);

    sweep->splits_left--;
    if (sweep->keeps_to_windows && node->window[0] == node->window[1])
        return true;

    Dispute dispute = find_dispute(sweep, node, order, count);

    if (dispute.missing != 0)
        node->missing_side = dispute.missing > 0;
    sweep->slack -= node->is_listed != NULL ? fit_category(sweep, node, &dispute, allowance)
                                            : fit_number(sweep, node, &dispute, allowance);
    host_free(sweep->host, dispute.values);
    if (sweep->keeps_to_windows)
        return true;
    if (dispute.missing == 0)
        node->missing_side = likely_missing_side(sweep, node, order, count);
    if (node->missing_side == 0 || !sends_values_one_way(sweep, node))
        return true;

    DecisionNode *child = &sweep->tree->nodes[node->children[1]];

    host_free(sweep->host, node->is_listed);
    *node = *child;
    child->is_listed = NULL;
    return false;
}

static void sweep_down(ThresholdSweep *sweep, int node, int32_t *order, int count)
{
    DecisionNode *at = &sweep->tree->nodes[node];

    while (at->feature != NO_SPLIT && !fit_split(sweep, at, order, count))
        continue;
    if (at->feature == NO_SPLIT)
        return;

    const int middle = partition(sweep->host, at, sweep->rows, order, count);

    sweep_down(sweep, at->children[0], order, middle);
    sweep_down(sweep, at->children[1], order + middle, count - middle);
}

static int32_t *all_rows(Host *host, int count)
{
    int32_t *order = host_alloc(host, count, sizeof(int32_t));

    for (int i = 0; i < count; i++)
        order[i] = i;
    return order;
}

static void sweep_tree(ThresholdSweep sweep)
{
    int32_t *order = all_rows(sweep.host, sweep.rows.count);

    sweep.splits_left = count_splits(sweep.tree, 0);
    sweep_down(&sweep, 0, order, sweep.rows.count);
    host_free(sweep.host, order);
}

void simplify_tree(Host *host, const TreeProblem *problem, DecisionTree *tree, TreeRows rows,
                   double slack)
{
    sweep_tree((ThresholdSweep){host, problem, tree, rows, .rounds = false});
    sweep_tree((ThresholdSweep){host, problem, tree, rows, .rounds = true, .slack = slack});
}

void refine_thresholds(Host *host, const TreeProblem *problem, DecisionTree *tree, TreeRows rows,
                       double slack)
{
    sweep_tree((ThresholdSweep){host, problem, tree, rows, .keeps_to_windows = true, .rounds = true,
                                .slack = slack});
}

/* Each end of the window is the first value at which this weight is passed, or else the last. */
static void open_window(Host *host, DecisionNode *node, TreeRows rows, const int32_t *order,
                        int count, double weight)
{
    Dispute all = {.values = host_alloc(host, count, sizeof(Preference))};

    for (int i = 0; i < count; i++) {
        const double value = rows.rows[order[i]][node->slot];

        if (!isnan(value))
            all.values[all.count++] = (Preference){value, rows.weights[order[i]]};
    }
    all.values = sort_by_key(host, all.values, all.count);

    const int place = place_of(&all, node->threshold);

    for (int end = 0; end < 2 && place > 0 && place < all.count; end++) {
        const int last = end == 0 ? 0 : all.count - 1;
        int i = place - 1 + end;

        for (double passed = all.values[i].weight; i != last && passed <= weight;
             passed += all.values[i].weight)
            i += end == 0 ? -1 : 1;
        node->window[end] = all.values[i].value;
    }
    host_free(host, all.values);
}

static void open_windows(Host *host, DecisionTree *tree, int node, TreeRows rows, int32_t *order,
                         int count, double weight)
{
    DecisionNode *at = &tree->nodes[node];

    if (at->feature == NO_SPLIT)
        return;
    if (at->is_listed == NULL)
        open_window(host, at, rows, order, count, weight);

    const int middle = partition(host, at, rows, order, count);

    open_windows(host, tree, at->children[0], rows, order, middle, weight);
    open_windows(host, tree, at->children[1], rows, order + middle, count - middle, weight);
}

void decision_tree_open_windows(Host *host, DecisionTree *tree, TreeRows sample, double share)
{
    int32_t *order = all_rows(host, sample.count);
    double total = 0;

    for (int i = 0; i < sample.count; i++)
        total += sample.weights[i];
    open_windows(host, tree, 0, sample, order, sample.count,
                 share * total / 2 / (double)larger(count_splits(tree, 0), 1));
    host_free(host, order);
}
