/* Rows with each value as one byte, so that a search for a split is a histogram. */
#ifndef ENGINE_RULES_BINS_H
#define ENGINE_RULES_BINS_H

#include "engine/rules/decision_tree.h"

#define MOST_BINS 256
#define MISSING_BIN 0

/* A category's levels that got no bin of their own share this one. */
#define OTHER_LEVELS_BIN 1

typedef struct FeatureBins {
    int count; /* MISSING_BIN included */
    bool is_category;
    int coarse_shift; /* a number's bins, shifted by this, are at most 33 and MISSING_BIN is alone
                       */
    double lowest[MOST_BINS]; /* a number's least value in each bin; a category's level, or NaN */
} FeatureBins;

typedef struct BinnedRows {
    int count;
    int feature_count;
    int k;
    int bin_count; /* of all the features */
    FeatureBins *features;
    int *bin_starts;     /* where each feature lies in a histogram of them all */
    uint8_t *by_row;     /* [count][feature_count] */
    uint8_t *by_feature; /* [feature_count][row_words * 64] */
    uint8_t *labels;
    const double *weights; /* whole numbers, whose sums are exact */
    int row_words;         /* in a set of rows, which has a bit for each */
    uint64_t *label_sets;  /* [k][row_words] */
} BinnedRows;

BinnedRows bin_rows(Host *host, const TreeProblem *problem, TreeRows rows);
void binned_rows_free(Host *host, BinnedRows *binned);

#endif
