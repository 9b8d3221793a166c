/* The engine with no server around it, for engine.py to time. */
#include "engine/kmeans/fit.h"
#include "engine/runtime/simd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* Unscaled float8 rows, as they are once a table has been read. */
typedef struct Table {
    Host host;
    Space space;
    Rows rows;
} Table;

static void *allocate(Host *host, size_t bytes)
{
    return malloc(bytes);
}

static void release(Host *host, void *memory)
{
    free(memory);
}

static bool interrupt_pending(Host *host)
{
    return false;
}

static void out_of_memory(Host *host, double bytes_wanted)
{
    fprintf(stderr, "out of memory: %.0f bytes wanted\n", bytes_wanted);
    abort();
}

EXPORT int bench_widest_level(void)
{
    return (int)simd_widest();
}

EXPORT Table *bench_load(const double *values, int64_t count, int width, int threads)
{
    Host initial = {.allocate = allocate,
                    .release = release,
                    .interrupt_pending = interrupt_pending,
                    .out_of_memory = out_of_memory,
                    .threads = threads,
                    .memory_limit = SIZE_MAX};
    Table *table = host_alloc(&initial, 1, sizeof(Table));
    Host *host = &table->host;

    *table = (Table){.host = initial, .rows = {.width = width}};

    double *scale = host_alloc(host, width, sizeof(double));

    for (int j = 0; j < width; j++)
        scale[j] = 1;
    table->space = (Space){
        .numbers = width, .log_unit = host_alloc_zero(host, width, sizeof(double)), .scale = scale};
    for (int64_t i = 0; i < count; i++)
        memcpy(rows_append(host, &table->rows, 1), values + i * width, width * sizeof(double));
    return table;
}

EXPORT void bench_free(Table *table)
{
    Host host = table->host;

    rows_free(&host, &table->rows);
    host_free(&host, table->space.log_unit);
    host_free(&host, table->space.scale);
    host_free(&host, table);
}

/*
 * All that a fit does after the read: start threads, order the rows, fit, label exactly and tally.
 * From a start, it is plain Lloyd with no tolerance.  Writes k centres and returns the iterations.
 */
EXPORT int bench_fit(Table *table, int level, int k, int effort, int seed, const double *start,
                     int max_iterations, double *centres)
{
    Host *host = &table->host;
    KmeansSettings settings = {.k = k,
                               .seed = seed,
                               .effort = (Effort)effort,
                               .start = start,
                               .max_iterations = start ? max_iterations : DEFAULT_MAX_ITERATIONS,
                               .tolerance = start ? 0 : DEFAULT_TOLERANCE,
                               .numbering = {.as_started = start != NULL}};

    simd_level = (SimdLevel)level;
    host->shareable_nanoseconds = 0;

    Points points = points_from_rows(host, &table->rows, &table->space);
    KmeansFit fit = kmeans_fit_points(host, &points, &settings);
    int iterations = fit.iterations;

    host_join_threads(host);
    memcpy(centres, fit.centres, sizeof(double) * fit.k * table->space.numbers);
    kmeans_fit_free(host, &fit);
    points_free(host, &points);
    return iterations;
}
