/* The host, the generators and the checks that the engine tests share. */
#include "support.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_failed(const char *file, int line, const char *condition, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s:%d: failed: %s: ", file, line, condition);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n");
    _Exit(1);
}

void run_test(const char *name, void (*test)(void))
{
    simd_level = simd_widest();
    test();
    printf("ok - %s\n", name);
    fflush(stdout);
}

bool is_close(double actual, double expected, double relative_error)
{
    return fabs(actual - expected) <= relative_error * fmax(fabs(actual), fabs(expected));
}

typedef struct Block {
    struct Block *next;
    struct Block **link;
} Block;

static void *allocate(Host *host, size_t bytes)
{
    TestHost *test = (TestHost *)host;
    Block *block = malloc(sizeof(Block) + bytes);

    if (block == NULL)
        return NULL;
    *block = (Block){test->blocks, &test->blocks};
    if (block->next != NULL)
        block->next->link = &block->next;
    test->blocks = block;
    return block + 1;
}

static void release(Host *host, void *memory)
{
    Block *block = (Block *)memory - 1;

    *block->link = block->next;
    if (block->next != NULL)
        block->next->link = block->link;
    free(block);
}

static bool interrupt_pending(Host *host)
{
    TestHost *test = (TestHost *)host;

    if (test->checks_until_cancel > 0)
        test->checks_until_cancel--;
    return test->checks_until_cancel == 0;
}

static void fail(Host *host)
{
    TestHost *test = (TestHost *)host;

    CHECK(test->expects_failure, "cancelled or out of memory, with %zu bytes", host->memory_used);
    CHECK(host->pool == NULL, "a thread is alive");
    longjmp(test->on_failure, 1);
}

static void out_of_memory(Host *host, double bytes_wanted)
{
    fail(host);
}

void test_host_init(TestHost *test, int threads)
{
    *test = (TestHost){.host = {.allocate = allocate,
                                .release = release,
                                .interrupt_pending = interrupt_pending,
                                .process_interrupts = fail,
                                .out_of_memory = out_of_memory,
                                .threads = threads,
                                .memory_limit = (size_t)8 << 30},
                       .checks_until_cancel = -1};
}

void test_host_clear(TestHost *test)
{
    host_join_threads(&test->host);
    for (Block *block = test->blocks, *next; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
    test_host_init(test, test->host.threads);
}

SimdLevel widest_testable(void)
{
#ifdef WIDEST_IS_EMULATED
    if (simd_widest() == SIMD_AVX2)
        return SIMD_AVX512;
#endif
    return simd_widest();
}

double random_normal(Random *random)
{
    double radius = sqrt(-2 * log(1 - random_unit(random)));

    return radius * cos(2 * M_PI * random_unit(random));
}

static Space random_space(Host *host, TableShape shape, Random *random)
{
    double *log_unit = host_alloc_zero(host, shape.numbers, sizeof(double));
    double *scale = host_alloc(host, shape.numbers, sizeof(double));
    double *mismatch = host_alloc(host, shape.categories, sizeof(double));
    int *level_start = host_alloc_zero(host, shape.categories + 1, sizeof(int));

    for (int j = 0; j < shape.numbers; j++) {
        log_unit[j] = shape.logged && j % 2 == 0 ? 0.5 + random_unit(random) : 0;
        scale[j] = shape.logged ? 0.5 + random_unit(random) : 1;
    }
    for (int j = 0; j < shape.categories; j++) {
        mismatch[j] = 1 + j % 2;
        level_start[j + 1] = level_start[j] + shape.levels;
    }
    return (Space){shape.numbers, shape.categories, shape.metric, log_unit,
                   scale,         mismatch,         level_start,  .low = NULL};
}

static double random_value(TableShape shape, int column, Random *blob, Random *random)
{
    double middle = random_unit(blob);

    if (random_unit(random) < shape.missing)
        return NAN;
    if (column >= shape.numbers)
        return floor((random_unit(random) < 0.6 ? middle : random_unit(random)) * shape.levels);

    double value = 8 * middle + random_normal(random);

    return shape.grid > 0 ? round(value / shape.grid) * shape.grid + 0.0 : value;
}

Table random_table(Host *host, TableShape shape, uint64_t seed)
{
    Random random = {scramble(seed)};
    Table table = {random_space(host, shape, &random), {.width = shape.numbers + shape.categories}};

    for (int64_t i = 0; i < shape.rows; i++) {
        double skewed = pow(random_unit(&random), 2);
        Random blob = {scramble(seed * 1000 + (uint64_t)(skewed * shape.blobs))};
        double weight = shape.weighted ? (double)random_below(&random, 8) / 2 : 1;
        double *row = rows_append(host, &table.rows, weight);

        for (int j = 0; j < table.rows.width; j++)
            row[j] = random_value(shape, j, &blob, &random);
    }
    return table;
}

Rows shuffled_rows(Host *host, const Rows *rows, uint64_t seed)
{
    Random random = {seed};
    Rows shuffled = {.width = rows->width};
    int64_t *left = host_alloc(host, rows->count, sizeof(int64_t));

    for (int64_t i = 0; i < rows->count; i++)
        left[i] = i;
    for (int64_t count = rows->count; count > 0; count--) {
        int64_t *pick = &left[random_below(&random, count)];
        const RowChunk *chunk = rows_chunk_of(rows, *pick);

        memcpy(rows_append(host, &shuffled, chunk_weight(chunk, *pick)),
               chunk_row(chunk, rows->width, *pick), rows->width * sizeof(double));
        *pick = left[count - 1];
    }
    host_free(host, left);
    return shuffled;
}
