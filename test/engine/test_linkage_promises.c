/* Linkage gives one tree however it is run, can be cancelled, and keeps within its memory. */
#include "linkage_support.h"

#include <string.h>

/* A sum over the rows that changes if any row's values go with another group. */
static uint64_t fingerprint(const Rows *rows, const int32_t *groups)
{
    uint64_t sum = 0;

    for (int64_t i = 0; i < rows->count; i++) {
        uint64_t hash = (uint64_t)groups[i];

        for (int j = 0; j < rows->width; j++) {
            uint64_t bits;

            memcpy(&bits, &row_at(rows, i)[j], sizeof bits);
            hash = scramble(hash ^ bits);
        }
        sum += hash;
    }
    return sum;
}

static void same_for_any_order_threads_and_width(void)
{
    for (uint64_t seed = 0; seed < (uint64_t)2 * METHOD_COUNT; seed++) {
        Method method = (Method)(seed % METHOD_COUNT);
        TableShape shape = {.rows = 2500, .numbers = 4, .blobs = 5, .grid = 1, .levels = 20};
        TestHost test;

        if (seed >= METHOD_COUNT) {
            shape.categories = 1;
            shape.missing = 0.05;
            shape.weighted = true;
        }
        test_host_init(&test, 1);
        simd_level = SIMD_BASELINE;

        Table table = random_table(&test.host, shape, seed);
        Hierarchy first = link_table(&test.host, &table.rows, &table.space, method);

        for (int run = 1; run <= 2; run++) {
            Rows rows = shuffled_rows(&test.host, &table.rows, run);

            host_join_threads(&test.host);
            test.host.threads = 1 + 2 * run;
            simd_level = (SimdLevel)smaller(run, widest_testable());

            Hierarchy again = link_table(&test.host, &rows, &table.space, method);

            CHECK(again.tree.leaves == first.tree.leaves &&
                      memcmp((const char *)again.tree.merges, (const char *)first.tree.merges,
                             (first.tree.leaves - 1) * sizeof(Merge)) == 0,
                  "seed %d, run %d: another tree", (int)seed, run);
            CHECK(fingerprint(&rows, again.groups) == fingerprint(&table.rows, first.groups),
                  "seed %d, run %d: other groups", (int)seed, run);
        }
        test_host_clear(&test);
    }
}

/* Whether linkage was stopped by a cancel at that check, or by that limit on further memory. */
static bool is_stopped(Method method, int64_t rows, int64_t checks, size_t bytes)
{
    static TestHost test;
    volatile bool stopped = true;

    test_host_init(&test, 2);

    Table table = random_table(&test.host, (TableShape){.rows = rows, .numbers = 3, .blobs = 3}, 1);

    test.expects_failure = true;
    test.checks_until_cancel = checks;
    test.host.memory_limit = test.host.memory_used + bytes;
    if (setjmp(test.on_failure) == 0) {
        link_table(&test.host, &table.rows, &table.space, method);
        stopped = false;
    }
    test_host_clear(&test);
    return stopped;
}

static void cancels_at_any_point(void)
{
    for (Method method = 0; method < METHOD_COUNT; method++) {
        int64_t checks = 1;

        while (is_stopped(method, 2000, checks, 1 << 30))
            checks += 1 + checks / 2;
        CHECK(checks > 100, "method %d looks for a cancel under %d times", method, (int)checks);
    }
}

static void only_a_matrix_needs_much_memory(void)
{
    for (Method method = 0; method < METHOD_COUNT; method++)
        CHECK(is_stopped(method, 10000, -1, (size_t)10000 * 300) == method_uses_members(method),
              "method %d", method);
}

/* Rows at very different distances from 0.  The middle freezes early, and is everyone's nearest. */
static Table table_with_a_hub(Host *host)
{
    const int numbers = 12;
    Table table = random_table(host, (TableShape){.rows = 1, .numbers = numbers, .blobs = 1}, 1);
    Random random = {7};

    while (table.rows.count < 8200) {
        double *row = rows_append(host, &table.rows, 1);
        double radius = exp(random_normal(&random));

        for (int j = 0; j < numbers; j++)
            row[j] = radius * random_normal(&random);
    }
    return table;
}

/* The peak of memory in linking it, or 0 if that limit refused it during the early merges. */
static size_t peak_with_a_hub(size_t limit)
{
    static TestHost test;
    volatile size_t peak = 0;

    test_host_init(&test, 2);

    Table table = table_with_a_hub(&test.host);

    test.expects_failure = true;
    test.host.memory_limit = limit;
    if (setjmp(test.on_failure) == 0) {
        link_table(&test.host, &table.rows, &table.space, METHOD_AVERAGE);
        peak = test.host.memory_peak;
    } else {
        CHECK(strcmp(test.host.stage, "merging nearest neighbours") == 0, "refused when %s",
              test.host.stage);
    }
    test_host_clear(&test);
    return peak;
}

static void a_hopeless_matrix_is_foreseen(void)
{
    const size_t need = peak_with_a_hub(1 << 30);

    /* The matrix that the early merges aim at takes under 10 MB. */
    CHECK(need > 60 << 20, "the hub leaves a matrix of only %zu bytes", need);
    CHECK(peak_with_a_hub(need / 3) == 0, "a third of the need is enough");
    CHECK(peak_with_a_hub(need) == need, "a matrix that just fits is refused");
}

int main(void)
{
    RUN(same_for_any_order_threads_and_width);
    RUN(cancels_at_any_point);
    RUN(only_a_matrix_needs_much_memory);
    RUN(a_hopeless_matrix_is_foreseen);
}
