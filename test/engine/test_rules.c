/* Decision trees against an exhaustive search and a naive greedy tree; and reproducible sums. */
#include "support.h"

#include "engine/data/reproducible_sum.h"
#include "engine/rules/decision_tree.h"

#include <stdlib.h>

#define NUMBERS 3
#define FEATURES (NUMBERS + 1)
#define LEVELS 3
#define MOST_ROWS 600

typedef struct Case {
    TreeFeature features[FEATURES];
    TreeProblem problem;
    int count;
    int grid; /* numbers are whole, from 0 to below this */
    double values[MOST_ROWS][FEATURES + 1];
    const double *rows[MOST_ROWS];
    double weights[MOST_ROWS];
} Case;

static bool round_to_whole(const void *context, int feature, double value, int fineness,
                           double round[2])
{
    round[0] = floor(value);
    round[1] = round[0] + 1;
    return fineness == 0;
}

/*
 * Labels by the nearest of some random centres, with some noise.  The first rows have each label.
 */
static Case *random_case(uint64_t seed, int count, int grid, int k, int leaves)
{
    Case *test = calloc(1, sizeof(Case));
    Random random = {seed};
    double centres[MOST_TREE_LABELS][FEATURES];

    test->count = count;
    test->grid = grid;
    test->problem = (TreeProblem){k,
                                  leaves,
                                  FEATURES,
                                  test->features,
                                  .label_slot = FEATURES,
                                  .seed = seed,
                                  .round = round_to_whole};
    for (int j = 0; j < FEATURES; j++) {
        test->features[j] = (TreeFeature){j, j == NUMBERS, j == NUMBERS ? LEVELS : 0};
        for (int label = 0; label < k; label++)
            centres[label][j] = random_unit(&random) * (j == NUMBERS ? LEVELS : grid);
    }
    for (int i = 0; i < count; i++) {
        double *row = test->values[i];
        double least = INFINITY;

        for (int j = 0; j < FEATURES; j++)
            row[j] = (double)random_below(&random, j == NUMBERS ? LEVELS : grid);
        for (int label = 0; label < k; label++) {
            double distance = 0;

            for (int j = 0; j < FEATURES; j++)
                distance += (row[j] - centres[label][j]) * (row[j] - centres[label][j]);
            row[FEATURES] = distance < least ? label : row[FEATURES];
            least = fmin(least, distance);
        }
        if (i < k || random_unit(&random) < 0.05)
            row[FEATURES] = i % k;
        if (i < k)
            row[0] = i % grid, row[1] = (int)(i / grid);
        else if (random_unit(&random) < 0.1)
            row[random_below(&random, FEATURES)] = NAN;
        test->rows[i] = row;
        test->weights[i] = (double)(1 + random_below(&random, 1 + (int)(seed % 3)));
    }
    return test;
}

/* Fit, check what holds for any tree, and return the weight that is wrong. */
static double fitted_errors(Case *test)
{
    const TreeProblem *problem = &test->problem;
    TestHost host;

    test_host_init(&host, 1);

    DecisionTree tree =
        decision_tree_fit(&host.host, problem, (TreeRows){test->count, test->rows, test->weights});
    bool *is_reached = calloc(tree.node_count, sizeof(bool));
    bool is_right[MOST_TREE_LABELS] = {false};
    double errors = 0;
    int leaves = 0;

    for (int i = 0; i < test->count; i++) {
        const int leaf = decision_tree_leaf(&tree, 0, test->rows[i]);
        const int label = (int)test->rows[i][FEATURES];

        leaves += !is_reached[leaf];
        is_reached[leaf] = true;
        is_right[label] |= tree.nodes[leaf].label == label;
        errors += tree.nodes[leaf].label == label ? 0 : test->weights[i];
    }
    CHECK(leaves <= problem->most_leaves, "%d leaves", leaves);
    for (int label = 0; label < problem->k; label++)
        CHECK(is_right[label], "label %d of %d has no leaf", label, problem->k);
    CHECK((double)host.host.memory_peak <=
              decision_tree_fixed_bytes(problem) + test->count * decision_tree_row_bytes(problem),
          "it took %zu bytes", host.host.memory_peak);
    decision_tree_free(&host.host, &tree);
    CHECK(host.host.memory_used == 0, "%zu bytes are left", host.host.memory_used);
    free(is_reached);
    return errors;
}

/* Splits are numbered: by feature, then by threshold or lone level, then by the side of NULL. */
static int split_count(const Case *test)
{
    return 2 * FEATURES * test->grid;
}

static void split_rows(const Case *test, int split, const int *rows, int count,
                       int sides[2][MOST_ROWS], int counts[2])
{
    const int feature = split / 2 / test->grid;
    const int cut = split / 2 % test->grid;

    counts[0] = counts[1] = 0;
    for (int i = 0; i < count; i++) {
        const double value = test->values[rows[i]][feature];
        const int side = isnan(value)         ? split % 2
                         : feature == NUMBERS ? value != cut
                                              : value >= cut;

        sides[side][counts[side]++] = rows[i];
    }
}

/* The errors of one leaf, and its weight times its Gini impurity. */
static double leaf_errors(const Case *test, const int *rows, int count, double *impurity)
{
    double weights[MOST_TREE_LABELS] = {0};
    double total = 0;
    double heaviest = 0;

    for (int i = 0; i < count; i++) {
        total += test->weights[rows[i]];
        heaviest =
            fmax(heaviest, weights[(int)test->values[rows[i]][FEATURES]] += test->weights[rows[i]]);
    }
    *impurity = total;
    for (int label = 0; label < test->problem.k && total > 0; label++)
        *impurity -= weights[label] * weights[label] / total;
    return total - heaviest;
}

static double least_errors(const Case *test, const int *rows, int count, int leaves)
{
    double impurity;
    double least = leaf_errors(test, rows, count, &impurity);
    int sides[2][MOST_ROWS] = {{0}};
    int counts[2];

    for (int split = 0; leaves > 1 && least > 0 && split < split_count(test); split++) {
        split_rows(test, split, rows, count, sides, counts);
        for (int first = 1; first < leaves && counts[0] > 0 && counts[1] > 0; first++)
            least = fmin(least, least_errors(test, sides[0], counts[0], first) +
                                    least_errors(test, sides[1], counts[1], leaves - first));
    }
    return least;
}

static double greedy_errors(const Case *test)
{
    const int most = test->problem.most_leaves;
    int(*leaves)[MOST_ROWS] = calloc(most, sizeof *leaves);
    int *sizes = calloc(most, sizeof(int));
    int sides[2][MOST_ROWS] = {{0}};
    int counts[2];
    double impurities[3];
    double errors = 0;

    for (; sizes[0] < test->count; sizes[0]++)
        leaves[0][sizes[0]] = sizes[0];
    for (int grown = 1; grown < most; grown++) {
        double best = -1;
        int best_leaf = 0;
        int best_split = 0;

        for (int leaf = 0; leaf < grown; leaf++) {
            leaf_errors(test, leaves[leaf], sizes[leaf], &impurities[2]);
            for (int split = 0; split < split_count(test); split++) {
                split_rows(test, split, leaves[leaf], sizes[leaf], sides, counts);
                leaf_errors(test, sides[0], counts[0], &impurities[0]);
                leaf_errors(test, sides[1], counts[1], &impurities[1]);
                if (impurities[2] - impurities[0] - impurities[1] > best) {
                    best = impurities[2] - impurities[0] - impurities[1];
                    best_leaf = leaf;
                    best_split = split;
                }
            }
        }
        split_rows(test, best_split, leaves[best_leaf], sizes[best_leaf], sides, counts);
        memcpy(leaves[best_leaf], sides[0], (sizes[best_leaf] = counts[0]) * sizeof(int));
        memcpy(leaves[grown], sides[1], (sizes[grown] = counts[1]) * sizeof(int));
    }
    for (int leaf = 0; leaf < most; leaf++)
        errors += leaf_errors(test, leaves[leaf], sizes[leaf], impurities);
    free(leaves);
    free(sizes);
    return errors;
}

static void small_trees_are_optimal(void)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        Case *test = random_case(seed, 60, 4, 2, 4);
        int all[MOST_ROWS] = {0};

        for (int i = 0; i < test->count; i++)
            all[i] = i;

        const double ours = fitted_errors(test);
        const double least = least_errors(test, all, test->count, 4);

        CHECK(ours == least, "seed %d: %g wrong, where %g is possible", (int)seed, ours, least);
        free(test);
    }
}

static void larger_trees_beat_greedy_ones(void)
{
    double all_ours = 0;
    double all_greedy = 0;

    for (uint64_t seed = 0; seed < 6; seed++) {
        Case *test = random_case(seed, MOST_ROWS, 20, 3 + (int)seed, 6 + 2 * (int)seed);
        const double ours = fitted_errors(test);
        const double greedy = greedy_errors(test);

        CHECK(ours <= greedy, "seed %d: %g wrong, against %g", (int)seed, ours, greedy);
        all_ours += ours;
        all_greedy += greedy;
        free(test);
    }
    CHECK(all_ours < 0.95 * all_greedy, "%g wrong in all, against %g", all_ours, all_greedy);
}

static void every_label_gets_a_leaf(void)
{
    static const int sizes[][2] = {{1, 1}, {7, 7}, {40, 40}, {MOST_TREE_LABELS, 500}};

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        Case *test = random_case(i, MOST_ROWS, 16, sizes[i][0], sizes[i][1]);

        fitted_errors(test);
        free(test);
    }
}

static void sums_are_the_same_in_any_order(void)
{
    Random random = {1};

    for (int trial = 0; trial < 200; trial++) {
        const int spread = 1 + 10 * trial;
        ReproducibleSum sums[2] = {0};
        double terms[100];
        long double plain = 0;
        double largest = 0;

        for (int i = 0; i < 100; i++) {
            terms[i] = ldexp(random_normal(&random), (int)random_below(&random, spread) - 1070);
            plain += terms[i];
            largest = fmax(largest, fabs(terms[i]));
        }
        for (int i = 0; i < 100; i++) {
            sum_add(&sums[0], terms[i]);
            sum_add(&sums[1], terms[i * 37 % 100]);
        }
        CHECK(sum_total(&sums[0]) == sum_total(&sums[1]), "trial %d", trial);
        CHECK(fabsl(sum_total(&sums[0]) - plain) <= 1e-14L * largest, "trial %d", trial);
    }
}

int main(void)
{
    RUN(small_trees_are_optimal);
    RUN(larger_trees_beat_greedy_ones);
    RUN(every_label_gets_a_leaf);
    RUN(sums_are_the_same_in_any_order);
    return 0;
}
