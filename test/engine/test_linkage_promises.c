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

int main(void)
{
    RUN(same_for_any_order_threads_and_width);
    RUN(cancels_at_any_point);
    RUN(only_a_matrix_needs_much_memory);
}
