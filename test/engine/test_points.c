/* The canonical order, positions and scaling, against naive versions. */
#include "support.h"

#include "engine/data/scaling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static TestHost test;
static Host *const host = &test.host;

static void check_same_order(TableShape shape, uint64_t seed)
{
    test_host_init(&test, 1);

    Table table = random_table(host, shape, seed);
    Rows shuffled = shuffled_rows(host, &table.rows, seed);
    Points a = points_from_rows(host, &table.rows, &table.space);

    host->threads = 3;

    Points b = points_from_rows(host, &shuffled, &table.space);
    bool *seen = host_alloc_zero(host, shape.rows, sizeof(bool));

    CHECK(a.count == b.count && a.has_missing == b.has_missing, "seed %d", (int)seed);
    for (int64_t i = 0; i < a.count; i++) {
        const RowChunk *chunk = rows_chunk_of(&table.rows, a.origins[i]);

        CHECK(memcmp(a.rows[i], b.rows[i], table.rows.width * sizeof(double)) == 0 &&
                  points_weight(&a, i) == points_weight(&b, i),
              "seed %d, point %d", (int)seed, (int)i);
        CHECK(a.rows[i] == chunk_row(chunk, table.rows.width, a.origins[i]) && !seen[a.origins[i]],
              "origin of point %d", (int)i);
        seen[a.origins[i]] = true;
    }
    for (int64_t i = 0; i < shape.rows; i++) {
        const RowChunk *chunk = rows_chunk_of(&table.rows, i);
        bool has_value = false;

        for (int j = 0; j < table.rows.width; j++)
            has_value |= !isnan(chunk_row(chunk, table.rows.width, i)[j]);
        CHECK(seen[i] == (has_value && chunk_weight(chunk, i) > 0), "row %d", (int)i);
    }
    test_host_clear(&test);
}

static void order_depends_on_values_alone(void)
{
    const int64_t sizes[] = {0, 1, 10, 25, 1000, 9000, 150000};

    for (int seed = 0; seed < 28; seed++)
        check_same_order((TableShape){.rows = sizes[seed % 7],
                                      .numbers = 1 + seed % 3,
                                      .blobs = 3,
                                      .grid = seed % 2 * 6,
                                      .missing = seed % 5 == 0 ? 0.2 : 0,
                                      .weighted = seed % 4 < 2},
                         seed);
}

static void logarithm_matches_the_library_at_every_width(void)
{
    const double unit = 3;
    const double scale = 1;
    const Space space = {.numbers = 1, .log_unit = &unit, .scale = &scale};
    Random random = {1};

    for (int i = 0; i < 100000; i++) {
        double x = random_normal(&random) * pow(10, i % 2 ? 0 : 180 * random_unit(&random) - 90);
        const double *row = &x;
        double first = 0;

        x = i == 0 ? 0 : i == 1 ? NAN : x;
        for (simd_level = SIMD_BASELINE; simd_level <= widest_testable(); simd_level++) {
            double placed;
            double many[8];

            space_place(&space, &row, 1, &placed);
            space_place(&space, (const double *[8]){row, row, row, row, row, row, row, row}, 8,
                        many);
            CHECK(isnan(x) || many[i % 8] == placed, "%.17g alone and among others", x);
            first = simd_level == SIMD_BASELINE ? placed : first;
            CHECK(isnan(x) ? isnan(placed)
                           : placed == first &&
                                 is_close(placed, copysign(log1p(fabs(x) / unit), x), 1e-15),
                  "%.17g gave %.17g", x, placed);
        }
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double naive_deviation(const double *values, int count)
{
    long double sum = 0;
    long double squares = 0;

    for (int i = 0; i < count; i++)
        sum += values[i];
    for (int i = 0; i < count; i++)
        squares += (values[i] - sum / count) * (values[i] - sum / count);
    return (double)sqrtl(squares / (count - 1));
}

/* Columns: normal, skewed, a flag, a constant, tiny, and a count with few values. */
static void check_auto_scaling(int count, bool weighted)
{
    enum { COLUMNS = 6 };
    const ScaleRule rules[COLUMNS] = {SCALE_AUTO};
    const double log_unit[COLUMNS] = {0};
    const double scale[COLUMNS] = {1, 1, 1, 1, 1, 1};
    Transform transforms[COLUMNS] = {0};
    ColumnShape shapes[COLUMNS];
    const Space space = {.numbers = COLUMNS, .log_unit = log_unit, .scale = scale};
    Random random = {count};
    Rows rows = {.width = COLUMNS};
    double *repeated[COLUMNS];
    int total = 0;

    test_host_init(&test, 2);
    for (int j = 0; j < COLUMNS; j++)
        repeated[j] = host_alloc(host, 3 * (size_t)count, sizeof(double));
    for (int i = 0; i < count; i++) {
        int weight = weighted ? 1 + i % 3 : 1;
        double normal = random_normal(&random);
        double values[] = {1e9 + normal, exp(2 * normal), i % 9 ? 2 : 7,
                           0.1,          normal * 1e-200, i % 20 ? i % 2 : 2};

        memcpy(rows_append(host, &rows, weight), values, sizeof values);
        for (; weight > 0; weight--, total++) {
            for (int j = 0; j < COLUMNS; j++)
                repeated[j][total] = values[j];
        }
    }

    Points points = points_from_rows(host, &rows, &space);

    for (simd_level = SIMD_BASELINE; simd_level <= widest_testable(); simd_level++) {
        Transform narrower[COLUMNS];

        memcpy(narrower, transforms, sizeof transforms);
        choose_scaling(host, &points, NULL, rules, transforms, shapes);
        for (int j = 0; j < COLUMNS && simd_level > SIMD_BASELINE; j++)
            CHECK(transforms[j].scale == narrower[j].scale, "column %d at level %d", j, simd_level);
    }
    simd_level = simd_widest();
    qsort(repeated[1], total, sizeof(double), compare_doubles);

    double median = (repeated[1][total / 2] + repeated[1][(total - 1) / 2]) / 2;

    CHECK(is_close(transforms[1].log_unit, median, count < 16384 ? 0 : 0.05), "median %g",
          transforms[1].log_unit);
    for (int j = 0; j < COLUMNS; j++) {
        const Transform *own = &transforms[j];
        int kept = 0;

        /* The deviation is that of the values within the caps, which must be nearly all. */
        for (int i = 0; i < total; i++) {
            if (repeated[j][i] >= own->low && repeated[j][i] <= own->high * (1 + 1e-12))
                repeated[j][kept++] =
                    j == 1 ? log1p(repeated[j][i] / own->log_unit) : repeated[j][i];
        }

        double expected = j == 2 ? 0.2 : j == 3 ? 0 : 1 / naive_deviation(repeated[j], kept);

        CHECK(kept > 0.98 * total, "column %d keeps %d of %d", j, kept, total);
        CHECK(is_close(own->scale, expected, j == 0 ? 1e-6 : 1e-12) &&
                  (own->log_unit > 0) == (j == 1),
              "column %d of %d rows: %g, not %g", j, count, own->scale, expected);
    }
    test_host_clear(&test);
}

static void auto_scaling_follows_its_rules(void)
{
    const int sizes[] = {200, 201, 5000, 100000};

    for (int i = 0; i < 8; i++)
        check_auto_scaling(sizes[i / 2], i % 2);
}

/* Points that may have missing values are measured in two passes, and others in one. */
static void one_pass_scales_as_two_do(void)
{
    enum { MOST_COLUMNS = 11 };

    for (int columns = 1; columns <= MOST_COLUMNS; columns += 2) {
        TestHost test;
        Random random = {columns};
        ScaleRule rules[MOST_COLUMNS];
        Transform one[MOST_COLUMNS];
        Transform two[MOST_COLUMNS];
        ColumnShape shapes[MOST_COLUMNS];

        test_host_init(&test, 3);

        Table table = random_table(&test.host, (TableShape){.numbers = columns}, 0);

        for (int i = 0; i < 30000; i++) {
            double *row = rows_append(&test.host, &table.rows, 1);

            for (int j = 0; j < columns; j++) {
                const double normal = random_normal(&random);

                rules[j] = SCALE_AUTO;
                row[j] = i == 100 * j ? -99999 : j % 2 == 0 ? normal : exp(2 * normal);
            }
        }

        Points points = points_from_rows(&test.host, &table.rows, &table.space);

        for (simd_level = SIMD_BASELINE; simd_level <= widest_testable(); simd_level++) {
            points.has_missing = true;
            choose_scaling(&test.host, &points, NULL, rules, two, shapes);
            points.has_missing = false;
            CHECK(choose_scaling(&test.host, &points, NULL, rules, one, shapes), "no cap");
            for (int j = 0; j < columns; j++) {
                CHECK(one[j].scale == two[j].scale && one[j].low == two[j].low &&
                          one[j].high == two[j].high && shapes[j].placeholders[0] == -99999,
                      "column %d of %d", j, columns);
                CHECK(j % 2 == 1 || fabs(one[j].scale - 1) < 0.02, "scale %g", one[j].scale);
            }
        }
        simd_level = simd_widest();
        test_host_clear(&test);
    }
}

int main(void)
{
    RUN(order_depends_on_values_alone);
    RUN(logarithm_matches_the_library_at_every_width);
    RUN(auto_scaling_follows_its_rules);
    RUN(one_pass_scales_as_two_do);
    return 0;
}
