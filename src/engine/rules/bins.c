/*
 * Choosing the bins.  No best split lies inside a run of values that all have one label (Fayyad and
 * Irani, "On the Handling of Continuous-Valued Attributes in Decision Tree Generation", 1992).  So
 * such a run is one block, and the bins share out both the blocks and each label's rows.
 */
#include "engine/rules/bins.h"

#include "engine/runtime/sorting.h"

#include <string.h>

#define COARSE_BINS 32

/* With the bins that a coarse shift skips, these fill MOST_BINS. */
#define MOST_VALUE_BINS 248

typedef struct Keyed {
    double key;
    int32_t index;
    bool starts_block;
} Keyed;

/* Mark where the label can change among sorted values.  Returns the blocks between those places. */
static int mark_blocks(Keyed *sorted, int count, const uint8_t *labels)
{
    const int mixed = -1;
    int previous = mixed;
    int blocks = 0;

    for (int first = 0, end = 0; first < count; first = end) {
        int label = labels[sorted[first].index];

        for (end = first + 1; end < count && sorted[end].key == sorted[first].key; end++)
            label = labels[sorted[end].index] == label ? label : mixed;
        sorted[first].starts_block = label == mixed || label != previous;
        blocks += sorted[first].starts_block;
        previous = label;
    }
    return blocks;
}

/* What part of the whole each row of a label is, were all labels of one size. */
static void balance_labels(const Keyed *sorted, int count, const uint8_t *labels, double *shares)
{
    int sizes[MOST_TREE_LABELS] = {0};
    int present = 0;

    for (int i = 0; i < count; i++)
        present += sizes[labels[sorted[i].index]]++ == 0;
    for (int label = 0; label < MOST_TREE_LABELS; label++)
        shares[label] = sizes[label] > 0 ? 1.0 / present / sizes[label] : 0;
}

static void bin_number(Host *host, TreeRows rows, const uint8_t *labels, int slot,
                       FeatureBins *bins, uint8_t *column)
{
    Keyed *sorted = host_alloc(host, rows.count, sizeof(Keyed));
    int count = 0;

    for (int i = 0; i < rows.count; i++) {
        if (!isnan(rows.rows[i][slot]))
            sorted[count++] = (Keyed){rows.rows[i][slot], i, false};
    }
    sorted = sort_by_key(host, sorted, count);

    const int blocks = mark_blocks(sorted, count, labels);
    const int used = (int)smaller(blocks, MOST_VALUE_BINS);

    while (used > COARSE_BINS << bins->coarse_shift)
        bins->coarse_shift++;

    const int first_bin = 1 << bins->coarse_shift;
    double shares[MOST_TREE_LABELS];
    double passed = 0;

    balance_labels(sorted, count, labels, shares);
    bins->count = first_bin;
    for (int bin = 0; bin < first_bin; bin++)
        bins->lowest[bin] = NAN;
    for (int first = 0, end = 0, block = 0, last_part = -1; first < count; first = end, block++) {
        double share = 0;

        for (end = first; end == first || (end < count && !sorted[end].starts_block); end++)
            share += shares[labels[sorted[end].index]];

        /* By the block's middle, so that a large one is parted from both its neighbours. */
        const double middle = ((block + 0.5) / blocks + passed + share / 2) / 2;
        const int part = blocks == used ? block : (int)(middle * used);

        if (part != last_part)
            bins->lowest[bins->count++] = sorted[first].key;
        last_part = part;
        passed += share;
        for (int i = first; i < end; i++)
            column[sorted[i].index] = (uint8_t)(bins->count - 1);
    }
    host_free(host, sorted);
}

/* The commonest levels get a bin each. */
static void bin_category(Host *host, TreeRows rows, const TreeFeature *feature, FeatureBins *bins,
                         uint8_t *column)
{
    Keyed *levels = host_alloc(host, feature->levels, sizeof(Keyed));
    uint8_t *bin_of = host_alloc(host, feature->levels, 1);

    for (int level = 0; level < feature->levels; level++)
        levels[level] = (Keyed){0, level, false};
    for (int i = 0; i < rows.count; i++) {
        if (!isnan(rows.rows[i][feature->slot]))
            levels[(int)rows.rows[i][feature->slot]].key--;
    }
    levels = sort_by_key(host, levels, feature->levels);
    memset(bin_of, OTHER_LEVELS_BIN, feature->levels);
    bins->lowest[MISSING_BIN] = bins->lowest[OTHER_LEVELS_BIN] = NAN;
    bins->count = OTHER_LEVELS_BIN + 1;
    for (int i = 0; i < feature->levels && levels[i].key < 0 && bins->count < MOST_BINS; i++) {
        bin_of[levels[i].index] = (uint8_t)bins->count;
        bins->lowest[bins->count++] = levels[i].index;
    }
    for (int i = 0; i < rows.count; i++) {
        if (!isnan(rows.rows[i][feature->slot]))
            column[i] = bin_of[(int)rows.rows[i][feature->slot]];
    }
    host_free_all(host, levels, bin_of);
}

BinnedRows bin_rows(Host *host, const TreeProblem *problem, TreeRows rows)
{
    const int features = problem->feature_count;
    const size_t words = divide_up(rows.count, 64);
    BinnedRows binned = {.count = rows.count,
                         .feature_count = features,
                         .k = problem->k,
                         .features = host_alloc_zero(host, features, sizeof(FeatureBins)),
                         .bin_starts = host_alloc(host, features, sizeof(int)),
                         .by_row = host_alloc(host, rows.count, features),
                         .by_feature = host_alloc_zero(host, features, words * 64),
                         .labels = host_alloc(host, rows.count, 1),
                         .weights = rows.weights,
                         .row_words = (int)words,
                         .label_sets = host_alloc_zero(host, problem->k * words, sizeof(uint64_t))};

    for (int i = 0; i < rows.count; i++) {
        binned.labels[i] = (uint8_t)rows.rows[i][problem->label_slot];
        binned.label_sets[binned.labels[i] * words + i / 64] |= 1ULL << i % 64;
    }
    for (int j = 0; j < features; j++) {
        const TreeFeature *feature = &problem->features[j];
        FeatureBins *bins = &binned.features[j];
        uint8_t *column = binned.by_feature + j * words * 64;

        host_check(host);
        bins->is_category = feature->is_category;
        if (feature->is_category)
            bin_category(host, rows, feature, bins, column);
        else
            bin_number(host, rows, binned.labels, feature->slot, bins, column);
        binned.bin_starts[j] = binned.bin_count;
        binned.bin_count += bins->count;
        for (int i = 0; i < rows.count; i++)
            binned.by_row[(size_t)i * features + j] = column[i];
    }
    return binned;
}

void binned_rows_free(Host *host, BinnedRows *binned)
{
    host_free_all(host, binned->features, binned->bin_starts, binned->by_row, binned->by_feature,
                  binned->labels, binned->label_sets);
}
