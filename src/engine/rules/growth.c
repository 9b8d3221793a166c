/* Growing a tree greedily by Gini impurity, the best leaf first, as CART does (Breiman, 1984). */
#include "engine/rules/binned_tree.h"

#include <string.h>

/* A rough split looks at the fewest rows among which it can expect so many of another label. */
#define ROUGH_ROWS_OF_OTHERS 150

/* A category's levels are tried in the order of their share of each of so many labels. */
#define MOST_LEVEL_ORDERS 3

typedef struct SplitScan {
    int k;                   /* of the labels that are present */
    const double *histogram; /* [bin][k] */
    double totals[MOST_TREE_LABELS];
    double total;
    double best; /* the sum over both sides of sum(weight^2) / weight */
    Split *split;
} SplitScan;

static double bin_weight(const SplitScan *scan, int bin)
{
    double weight = 0;

    for (int label = 0; label < scan->k; label++)
        weight += scan->histogram[bin * scan->k + label];
    return weight;
}

/* Try each start of these bins as the first side.  Returns the length of a new best one, or 0. */
static int scan_bins(SplitScan *scan, const int *bins, int count)
{
    double first[MOST_TREE_LABELS];
    double weight = 0;
    int best_length = 0;

    memset(first, 0, scan->k * sizeof(double));
    for (int i = 0; i + 1 < count; i++) {
        const double *added = scan->histogram + (size_t)bins[i] * scan->k;
        double squares[2] = {0, 0};

        for (int label = 0; label < scan->k; label++) {
            first[label] += added[label];
            weight += added[label];
            squares[0] += first[label] * first[label];
            squares[1] +=
                (scan->totals[label] - first[label]) * (scan->totals[label] - first[label]);
        }

        const double score = squares[0] / weight + squares[1] / (scan->total - weight);

        if (score > scan->best && weight < scan->total) {
            scan->best = score;
            best_length = i + 1;
        }
    }
    return best_length;
}

/* bins has room for one more. */
static void scan_number(SplitScan *scan, int feature, int shift, int *bins, int count)
{
    const bool has_missing = bins[0] == MISSING_BIN;

    bins[count] = MISSING_BIN;
    for (int missing_side = 0; missing_side <= has_missing; missing_side++) {
        const int *order = bins + missing_side;
        const int length = scan_bins(scan, order, count);

        if (length == 0)
            continue;
        scan->split->feature = feature;
        for (int bin = 0; bin < MOST_BINS; bin++)
            scan->split->sides[bin] = bin >> shift > order[length - 1];
        scan->split->sides[MISSING_BIN] = (uint8_t)missing_side;
    }
}

static void sort_by_share(const SplitScan *scan, int label, int *bins, int count)
{
    double shares[MOST_BINS];

    for (int i = 0; i < count; i++) {
        const int bin = bins[i];
        const double share = scan->histogram[bin * scan->k + label] / bin_weight(scan, bin);
        int place = i;

        for (; place > 0 && shares[place - 1] < share; place--) {
            shares[place] = shares[place - 1];
            bins[place] = bins[place - 1];
        }
        shares[place] = share;
        bins[place] = bin;
    }
}

static void scan_category(SplitScan *scan, int feature, int *bins, int count)
{
    const int orders = scan->k == 2 || count == 2 ? 1 : (int)smaller(scan->k, MOST_LEVEL_ORDERS);
    bool is_tried[MOST_TREE_LABELS] = {false};

    for (int order = 0; order < orders; order++) {
        int heaviest = -1;

        for (int label = 0; label < scan->k; label++) {
            if (!is_tried[label] && (heaviest < 0 || scan->totals[label] > scan->totals[heaviest]))
                heaviest = label;
        }
        is_tried[heaviest] = true;
        sort_by_share(scan, heaviest, bins, count);

        const int length = scan_bins(scan, bins, count);

        if (length == 0)
            continue;
        scan->split->feature = feature;
        memset(scan->split->sides, 1, MOST_BINS);
        for (int i = 0; i < length; i++)
            scan->split->sides[bins[i]] = 0;
    }
}

/* Weigh the members, and number the labels that they have.  Returns how many members there are. */
static int gather(TreeWork *work, const BinnedTree *tree, int node, const Growth *growth,
                  SplitScan *scan)
{
    const BinnedRows *rows = work->rows;
    const BinnedNode *at = &tree->nodes[node];
    const double others =
        at->errors / (at->errors + work->label_weights[(size_t)node * rows->k + at->label]);
    const int count = list_members(
        work, row_set(work, work->reached, node),
        growth->is_rough ? (int)fmin(ROUGH_ROWS_OF_OTHERS / others, rows->count) : rows->count);
    uint8_t places[MOST_TREE_LABELS] = {0}; /* plus 1 */

    for (int i = 0; i < count; i++) {
        const int label = rows->labels[work->members[i]];
        const double own = rows->weights[work->members[i]];
        const double weight = (own < growth->heaviest ? own : growth->heaviest) *
                              (growth->label_factors != NULL ? growth->label_factors[label] : 1);

        if (places[label] == 0)
            places[label] = (uint8_t)++scan->k;
        work->member_labels[i] = places[label] - 1;
        work->member_weights[i] = weight;
        scan->totals[places[label] - 1] += weight;
    }
    for (int label = 0; label < scan->k; label++)
        scan->total += scan->totals[label];
    tree_work_count(work, 3 * (int64_t)count);
    return count;
}

static void scan_feature(TreeWork *work, SplitScan *scan, int feature, int members, bool is_rough)
{
    const BinnedRows *rows = work->rows;
    const FeatureBins *feature_bins = &rows->features[feature];
    const uint8_t *column = rows->by_feature + (size_t)feature * rows->row_words * 64;
    const int shift = is_rough ? feature_bins->coarse_shift : 0;
    const int bin_count = ((feature_bins->count - 1) >> shift) + 1;
    const int k = scan->k;
    double *restrict histogram = work->histogram;
    int bins[MOST_BINS + 1] = {0};
    int count = 0;

    memset(histogram, 0, sizeof(double) * bin_count * k);
    for (int i = 0; i < members; i++)
        histogram[(column[work->members[i]] >> shift) * k + work->member_labels[i]] +=
            work->member_weights[i];
    for (int bin = 0; bin < bin_count; bin++) {
        bins[count] = bin;
        count += bin_weight(scan, bin) > 0;
    }
    tree_work_count(work, members + (int64_t)bin_count * k + (int64_t)count * (2 * k + 4));
    if (count > 1 && feature_bins->is_category) {
        scan_category(scan, feature, bins, count);
        tree_work_count(work, 64 + (int64_t)count * (count / 2 + 4 * k));
    } else if (count > 1)
        scan_number(scan, feature, shift, bins, count);
}

double best_split(TreeWork *work, const BinnedTree *tree, int node, const Growth *growth,
                  Split *split)
{
    if (tree->nodes[node].errors == 0)
        return 0;

    SplitScan scan = {.histogram = work->histogram, .split = split};
    const int members = gather(work, tree, node, growth, &scan);
    double unsplit = 0;

    for (int label = 0; label < scan.k; label++)
        unsplit += scan.totals[label] * scan.totals[label] / scan.total;
    for (int j = 0; j < work->rows->feature_count && scan.k > 1; j++) {
        if (growth->is_barred == NULL || !growth->is_barred[j])
            scan_feature(work, &scan, j, members, growth->is_rough);
    }

    /* A split that gains nothing, as on a chessboard, may still lead to some that do. */
    return scan.best > 0 ? fmax(scan.best - unsplit, 1e-9 * scan.total) : 0;
}

/* A leaf keeps its best split, and the split's feature apart from it, until it is chosen. */
static void offer_leaves(TreeWork *work, BinnedTree *tree, int node, const Growth *growth)
{
    BinnedNode *at = &tree->nodes[node];

    if (at->split.feature != NO_SPLIT) {
        offer_leaves(work, tree, at->children[0], growth);
        offer_leaves(work, tree, at->children[1], growth);
        return;
    }
    work->gains[node] = best_split(work, tree, node, growth, &at->split);
    at->offered_feature = at->split.feature;
    at->split.feature = NO_SPLIT;
}

void tree_grow(TreeWork *work, BinnedTree *tree, int node, int leaves, const Growth *growth)
{
    memset(work->gains, 0, work->most_nodes * sizeof(double));
    offer_leaves(work, tree, node, growth);
    for (; leaves > 0 && tree->count + 2 <= work->most_nodes; leaves--) {
        int best = 0;

        for (int leaf = 1; leaf < tree->count; leaf++)
            best = work->gains[leaf] > work->gains[best] ? leaf : best;
        tree_work_count(work, tree->count);
        if (work->gains[best] == 0)
            return;

        BinnedNode *at = &tree->nodes[best];

        work->gains[best] = 0;
        at->split.feature = at->offered_feature;
        tree_set_split(work, tree, best, &at->split);
        for (int side = 0; side < 2; side++) {
            at->children[side] = tree->count++;
            tree->nodes[at->children[side]] = (BinnedNode){.split.feature = NO_SPLIT};
        }
        tree_tally(work, tree, best);
        if (leaves > 1 && at->split.feature != NO_SPLIT)
            offer_leaves(work, tree, best, growth);
    }
}
