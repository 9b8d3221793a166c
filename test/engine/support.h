/* What the engine's tests share: checks, a host on malloc, and random tables. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "engine/data/points.h"
#include "engine/runtime/random.h"
#include "engine/runtime/simd.h"

#include <setjmp.h>

/* Stop the program, with a printf-style message, unless the condition holds. */
#define CHECK(condition, ...)                                                                      \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, __VA_ARGS__))

_Noreturn void check_failed(const char *file, int line, const char *condition, const char *format,
                            ...) __attribute__((format(printf, 4, 5)));

/* Run a test and say that it passed. */
#define RUN(test) run_test(#test, test)
void run_test(const char *name, void (*test)(void));

bool is_close(double actual, double expected, double relative_error);

typedef struct TestHost {
    Host host;
    int64_t checks_until_cancel; /* negative: never */
    jmp_buf on_failure;          /* where a cancel or running out of memory lands, if expected */
    bool expects_failure;
    struct Block *blocks;
} TestHost;

void test_host_init(TestHost *test, int threads);
/* Free what is left, as a server does after an error. */
void test_host_clear(TestHost *test);

/* The widest level that tests can set simd_level to. */
SimdLevel widest_testable(void);

double random_normal(Random *random);

typedef struct TableShape {
    int64_t rows;
    int numbers;
    int categories;
    int levels;     /* of each category */
    int blobs;      /* overlapping and unequal */
    double grid;    /* if above 0, values are rounded to it: ties and duplicates */
    double missing; /* the share of values */
    bool weighted;
    bool logged; /* every other number */
    Metric metric;
} TableShape;

typedef struct Table {
    Space space;
    Rows rows;
} Table;

Table random_table(Host *host, TableShape shape, uint64_t seed);

/* The same rows in another order. */
Rows shuffled_rows(Host *host, const Rows *rows, uint64_t seed);

#endif
