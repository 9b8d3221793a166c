/*
 * Linkage against a naive version.  With ties there are many right trees, so each merge is replayed
 * in a full matrix, to see that it joins two clusters that are closest, at their distance.
 */
#include "linkage_support.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Naive {
    Method method;
    int count;
    double *costs; /* [count][count]; squared for the methods that use centres */
    double *weights;
} Naive;

static double *cost_of(const Naive *naive, int a, int b)
{
    return &naive->costs[(size_t)a * naive->count + b];
}

static double cost_after_merge(const Naive *naive, int a, int b, int other)
{
    double to_a = *cost_of(naive, a, other);
    double to_b = *cost_of(naive, b, other);
    double between = *cost_of(naive, a, b);
    double wa = naive->weights[a];
    double wb = naive->weights[b];
    double wo = naive->weights[other];

    switch (naive->method) {
    case METHOD_SINGLE:
        return fmin(to_a, to_b);
    case METHOD_COMPLETE:
        return fmax(to_a, to_b);
    case METHOD_AVERAGE:
        return (wa * to_a + wb * to_b) / (wa + wb);
    case METHOD_WEIGHTED:
        return (to_a + to_b) / 2;
    case METHOD_CENTROID:
        return (wa * to_a + wb * to_b - wa * wb * between / (wa + wb)) / (wa + wb);
    case METHOD_MEDIAN:
        return to_a / 2 + to_b / 2 - between / 4;
    default:
        return ((wa + wo) * to_a + (wb + wo) * to_b - wo * between) / (wa + wb + wo);
    }
}

static double least_cost_from(const Naive *naive, int a)
{
    double least = INFINITY;

    for (int b = 0; b < naive->count; b++) {
        if (b != a && naive->weights[b] > 0 && *cost_of(naive, a, b) < least)
            least = *cost_of(naive, a, b);
    }
    return least;
}

/* least holds each cluster's least cost, and is kept up to date. */
static void merge_naively(Naive *naive, int a, int b, double *least)
{
    bool *is_stale = calloc(naive->count, sizeof(bool));

    for (int other = 0; other < naive->count; other++) {
        if (other == a || other == b || naive->weights[other] == 0)
            continue;

        double cost = cost_after_merge(naive, a, b, other);

        is_stale[other] = cost > least[other] && (least[other] == *cost_of(naive, a, other) ||
                                                  least[other] == *cost_of(naive, b, other));
        least[other] = fmin(least[other], cost);
        *cost_of(naive, a, other) = *cost_of(naive, other, a) = cost;
    }
    naive->weights[a] += naive->weights[b];
    naive->weights[b] = 0;
    least[b] = INFINITY;
    for (int other = 0; other < naive->count; other++) {
        if (other == a || is_stale[other])
            least[other] = least_cost_from(naive, other);
    }
    free(is_stale);
}

static bool agrees(double a, double b)
{
    return is_close(a, b, 1e-9) || fabs(a - b) < 1e-12;
}

static void replay(Naive *naive, Dendrogram tree, const char *name)
{
    CHECK(tree.leaves == naive->count && tree.leaves > 0, "%s: %d leaves", name, tree.leaves);

    int *clusters = malloc(2 * sizeof(int) * naive->count); /* per node; -1 once merged */
    double *least = malloc(sizeof(double) * naive->count);

    for (int i = 0; i < naive->count; i++) {
        clusters[i] = i;
        least[i] = least_cost_from(naive, i);
    }
    for (int step = 0; step < naive->count - 1; step++) {
        Merge merge = tree.merges[step];
        double cost = method_uses_centres(naive->method) ? pow(merge.height, 2) : merge.height;
        double lowest = INFINITY;

        CHECK(larger(merge.left, merge.right) < naive->count + step, "%s: step %d", name, step);

        int a = clusters[merge.left];
        int b = clusters[merge.right];

        for (int i = 0; i < naive->count; i++)
            lowest = least[i] < lowest ? least[i] : lowest;
        CHECK(a >= 0 && b >= 0 && a != b, "%s: step %d merges a node twice", name, step);
        CHECK(merge.height >= 0 && agrees(cost, *cost_of(naive, a, b)) && agrees(cost, lowest),
              "%s, method %d: step %d of %d costs %.17g, truly %.17g, at best %.17g", name,
              naive->method, step, naive->count, cost, *cost_of(naive, a, b), lowest);
        merge_naively(naive, a, b, least);
        clusters[naive->count + step] = a;
        clusters[merge.left] = clusters[merge.right] = -1;
    }
    free(clusters);
    free(least);
}

/* A row with a column per number and per level, NaN where it is missing. */
static void spell_out(const Space *space, const double *row, double *vector)
{
    for (int j = 0; j < space->numbers; j++) {
        double unit = space->log_unit[j];

        vector[j] =
            space->scale[j] * (unit > 0 ? copysign(log1p(fabs(row[j]) / unit), row[j]) : row[j]);
    }
    for (int j = 0; j < space->categories; j++) {
        double code = row[space->numbers + j];
        double one = space->metric == METRIC_MANHATTAN ? sqrt(space->mismatch[j]) / 2
                                                       : sqrt(space->mismatch[j] / 2);

        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++)
            vector[space->numbers + level] =
                isnan(code) ? NAN : one * (level - space->level_start[j] == code);
    }
}

/* Every row spelt out, with the column's mean for what is missing. */
static double *dense_vectors(const Table *table)
{
    const size_t width = space_centre_width(&table->space);
    double *vectors = calloc(table->rows.count * width, sizeof(double));

    for (int i = 0; i < table->rows.count; i++)
        spell_out(&table->space, row_at(&table->rows, i), vectors + i * width);
    for (size_t j = 0; j < width; j++) {
        double sum = 0;
        double weight = 0;

        for (int i = 0; i < table->rows.count; i++) {
            if (!isnan(vectors[i * width + j]) &&
                space_can_place(&table->space, row_at(&table->rows, i))) {
                sum += weight_at(&table->rows, i) * vectors[i * width + j];
                weight += weight_at(&table->rows, i);
            }
        }
        for (int i = 0; i < table->rows.count; i++) {
            if (isnan(vectors[i * width + j]))
                vectors[i * width + j] = weight > 0 ? sum / weight : 0;
        }
    }
    return vectors;
}

static double naive_cost(const Space *space, Method method, const double *vectors, int a, int b)
{
    const int width = space_centre_width(space);
    const double *x = vectors + (size_t)a * width;
    const double *y = vectors + (size_t)b * width;
    double sum = 0;

    if (space->metric == METRIC_COSINE) {
        double xx = 0;
        double yy = 0;

        for (int j = 0; j < width; j++) {
            sum += x[j] * y[j];
            xx += x[j] * x[j];
            yy += y[j] * y[j];
        }
        return (1 - sum / sqrt(xx * yy)) * (method_uses_centres(method) ? 2 : 1);
    }
    for (int j = 0; j < width; j++)
        sum +=
            space->metric == METRIC_MANHATTAN ? fabs(x[j] - y[j]) : (x[j] - y[j]) * (x[j] - y[j]);
    return space->metric == METRIC_MANHATTAN || method_uses_centres(method) ? sum : sqrt(sum);
}

/* A row of weight 0 is in the group of a nearest row that has weight. */
static void check_zero_weight_row(const Table *table, const double *vectors, const int32_t *groups,
                                  int row)
{
    double least = INFINITY;
    double own = INFINITY;

    for (int i = 0; i < table->rows.count; i++) {
        if (groups[i] != NO_GROUP && weight_at(&table->rows, i) > 0) {
            double cost = naive_cost(&table->space, METHOD_SINGLE, vectors, row, i);

            least = fmin(least, cost);
            own = groups[i] == groups[row] ? cost : own;
        }
    }
    CHECK(agrees(own, least), "row %d is %g from its group, and %g from another", row, own, least);
}

static void check_table(Host *host, const Table *table, Method method, const char *name)
{
    const Rows *rows = &table->rows;
    const size_t before = host->memory_used;
    Hierarchy hierarchy = link_table(host, rows, &table->space, method);
    double *vectors = dense_vectors(table);
    int *kept = malloc(rows->count * sizeof(int));
    int32_t *groups = malloc(rows->count * sizeof(int32_t));
    Merge *merges = malloc(rows->count * sizeof(Merge));
    Naive naive = {method, 0, malloc(rows->count * rows->count * sizeof(double)),
                   malloc(rows->count * sizeof(double))};

    for (int i = 0; i < rows->count; i++) {
        bool is_placed = space_can_place(&table->space, row_at(rows, i));

        CHECK(is_placed == (hierarchy.groups[i] != NO_GROUP), "%s: row %d", name, i);
        if (is_placed && weight_at(rows, i) == 0) {
            check_zero_weight_row(table, vectors, hierarchy.groups, i);
        } else if (is_placed) {
            groups[naive.count] = hierarchy.groups[i];
            naive.weights[naive.count] = weight_at(rows, i);
            kept[naive.count++] = i;
        }
    }
    for (int a = 0; a < naive.count; a++) {
        for (int b = 0; b < a; b++) {
            double harmonic = 2 / (1 / naive.weights[a] + 1 / naive.weights[b]);

            *cost_of(&naive, a, b) = *cost_of(&naive, b, a) =
                naive_cost(&table->space, method, vectors, kept[a], kept[b]) *
                (method == METHOD_WARD ? harmonic : 1);
        }
    }
    hierarchy_unfold(host, hierarchy.tree, groups, naive.count, merges);
    replay(&naive, (Dendrogram){naive.count, merges}, name);
    hierarchy_free(host, &hierarchy);
    CHECK(host->memory_used == before, "%s leaks", name);
    free(vectors);
    free(kept);
    free(groups);
    free(merges);
    free(naive.costs);
    free(naive.weights);
}

static bool suits(Method method, Metric metric)
{
    return metric != METRIC_MANHATTAN || !method_uses_centres(method);
}

static TableShape random_shape(Random *random, int64_t rows)
{
    TableShape shape = {.rows = rows, .metric = (Metric)random_below(random, 3), .blobs = 4};

    shape.categories = shape.metric == METRIC_COSINE ? 0 : (int)random_below(random, 3);
    shape.numbers = (int)random_below(random, 6) + (shape.categories == 0);
    shape.levels = random_below(random, 2) == 0 ? 3 : 30;
    shape.grid = (double)random_below(random, 3);
    shape.missing = random_below(random, 2) == 0 ? 0 : 0.15;
    shape.weighted = random_below(random, 2) == 0;
    shape.logged = random_below(random, 4) == 0;
    return shape;
}

static void check_random_tables(uint64_t first_seed, int count, int fewest_rows, int most_rows)
{
    TestHost test;

    test_host_init(&test, 2);
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        Random random = {seed};
        Method method = (Method)(seed % METHOD_COUNT);
        int64_t rows = fewest_rows + random_below(&random, most_rows - fewest_rows);
        TableShape shape = random_shape(&random, rows);
        char name[32];

        shape.metric = suits(method, shape.metric) ? shape.metric : METRIC_EUCLIDEAN;

        Table table = random_table(&test.host, shape, seed);

        snprintf(name, sizeof name, "seed %d", (int)seed);
        simd_level = (SimdLevel)random_below(&random, widest_testable() + 1);
        if (points_from_rows(&test.host, &table.rows, &table.space).count > 0)
            check_table(&test.host, &table, method, name);
        test_host_clear(&test);
    }
}

static void small_tables_replay(void)
{
    check_random_tables(0, 700, 1, 70);
}

/* Large enough for several leaves, a rebuild, and a search before the matrix. */
static void large_tables_replay(void)
{
    check_random_tables(1000, 42, 600, 900);
}

/* Centres come to hold more levels than the search walks one by one. */
static void many_levels_replay(void)
{
    const Method methods[] = {METHOD_WARD, METHOD_CENTROID, METHOD_MEDIAN};
    TestHost test;

    test_host_init(&test, 2);
    for (int seed = 0; seed < 12; seed++) {
        const TableShape shape = {.rows = 400,
                                  .numbers = seed % 2,
                                  .categories = 3,
                                  .levels = 60,
                                  .blobs = 4,
                                  .missing = seed < 6 ? 0 : 0.2,
                                  .weighted = seed >= 6};
        Table table = random_table(&test.host, shape, seed);

        check_table(&test.host, &table, methods[seed % 3], "many levels");
        test_host_clear(&test);
    }
}

typedef double (*Layout)(int row, int column, Random *random);

static double squares_on_a_line(int row, int column, Random *random)
{
    return (double)row * row;
}

static double doubling_gaps(int row, int column, Random *random)
{
    return pow(1.3, row);
}

/* Far beyond what float32 can tell apart. */
static double distant_blobs(int row, int column, Random *random)
{
    return 1e9 * (row % 3) + floor(1024 * random_unit(random)) * 1024;
}

/* Row 0 is the nearest to every other. */
static double star(int row, int column, Random *random)
{
    return row > 0 && row % 50 == column ? 1 + row / 1e4 : 0;
}

static double ratings(int row, int column, Random *random)
{
    return (double)random_below(random, 5) + 1;
}

static Table laid_out_table(Host *host, Layout layout, int rows, int numbers)
{
    Table table = random_table(host, (TableShape){.numbers = numbers}, 0);
    Random random = {1};

    for (int i = 0; i < rows; i++) {
        double *row = rows_append(host, &table.rows, 1);

        for (int j = 0; j < numbers; j++)
            row[j] = layout(i, j, &random);
    }
    return table;
}

static void awkward_layouts_replay(void)
{
    const struct {
        const char *name;
        Layout layout;
        int numbers;
    } cases[] = {{"line", squares_on_a_line, 1},
                 {"doubling", doubling_gaps, 1},
                 {"blobs", distant_blobs, 2},
                 {"star", star, 50},
                 {"ratings", ratings, 5}};
    TestHost test;

    test_host_init(&test, 2);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        Table table = laid_out_table(&test.host, cases[i].layout, 640, cases[i].numbers);

        for (Method method = 0; method < METHOD_COUNT; method++)
            check_table(&test.host, &table, method, cases[i].name);
    }
    test_host_clear(&test);
}

/* Small whole distances tie often, and break the triangle inequality. */
static void given_distances_replay(void)
{
    TestHost test;

    test_host_init(&test, 2);
    for (uint64_t seed = 0; seed < 140; seed++) {
        Random random = {seed};
        int count = 1 + (int)random_below(&random, seed < METHOD_COUNT ? 1200 : 60);
        Matrix matrix = matrix_create(&test.host, count);
        Naive naive = {(Method)(seed % METHOD_COUNT), count,
                       host_alloc(&test.host, count, count * sizeof(double)),
                       host_alloc(&test.host, count, sizeof(double))};

        for (int a = 0; a < count; a++) {
            naive.weights[a] = 1;
            for (int b = 0; b < a; b++) {
                double distance = (double)random_below(&random, 2 + count / 2);

                matrix_row(&matrix, a)[b] = distance;
                *cost_of(&naive, a, b) = *cost_of(&naive, b, a) =
                    method_uses_centres(naive.method) ? distance * distance : distance;
            }
        }
        replay(&naive, link_distances(&test.host, &matrix, naive.method), "distances");
        test_host_clear(&test);
    }
}

int main(void)
{
    RUN(small_tables_replay);
    RUN(large_tables_replay);
    RUN(many_levels_replay);
    RUN(awkward_layouts_replay);
    RUN(given_distances_replay);
}
