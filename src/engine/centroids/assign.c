/*
 * Choosing a method to label the rows by, and running one pass of it on the threads.
 *
 * Each beats the next best on some shapes of the benchmarks (docs/performance.md), and the
 * thresholds below lie between those shapes:
 *
 *   exact     under 33 rows                   1.05 times as quick, and needs no float32 copy
 *   scan      3 to 8 features, few centres    1.25 to 1.5 times
 *   Hamerly   200 centres                     2 times
 *   Elkan     384 features                    1.5 times
 */
#include "engine/centroids/assign.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* Below so many rows, the filter does not repay setting it up. */
#define FILTER_ROWS 33
/* From so long a scan, in nanoseconds, skipping rows repays gathering the others. */
#define HAMERLY_NANOSECONDS 6
/* With so many columns, a scan waits for memory however few the centres are. */
#define HAMERLY_COLUMNS 24
/* Elkan's bounds repay from so many numbers with many centres, and from 4 times that with few. */
#define ELKAN_NUMBERS 48
#define MANY_CENTRES 24
/* They may always take so many floats, and otherwise the memory of the copy that they replace. */
#define ELKAN_FLOATS 2000000

/* Long enough to make taking a task cheap, and short enough to share a pass evenly. */
#define TASK_NANOSECONDS 200e3
/* A task that also measures costs reads its rows twice, so they should stay in cache. */
#define CACHED_ROWS 512

static AssignMethod choose_method(const Space *space, int64_t count, int capacity)
{
    if (count < FILTER_ROWS)
        return ASSIGN_EXACT;
    if (space->numbers >= (capacity >= MANY_CENTRES ? ELKAN_NUMBERS : 4 * ELKAN_NUMBERS) &&
        space->categories == 0 &&
        bounds_stride(capacity) <= larger(space->numbers, ELKAN_FLOATS / count))
        return ASSIGN_ELKAN;
    return filter_nanoseconds(space, capacity) < HAMERLY_NANOSECONDS &&
                   space_columns(space) < HAMERLY_COLUMNS
               ? ASSIGN_SCAN
               : ASSIGN_HAMERLY;
}

/* Cuts one allocation into aligned pieces.  With no memory yet, it adds up their sizes. */
typedef struct Cutter {
    char *memory;
    size_t used;
} Cutter;

static void *cut(Cutter *cutter, size_t count, size_t size)
{
    size_t start = cutter->used;

    cutter->used += (count * size + 63) / 64 * 64;
    return cutter->memory != NULL ? cutter->memory + start : NULL;
}

static void lay_out_workers(Assigner *assigner, Cutter *cutter, const Space *space, int64_t count,
                            int threads)
{
    const bool keeps = keeps_positions(assigner->method, space, count);
    const bool gathers = assigner->method >= ASSIGN_HAMERLY;
    const bool bounds = assigner->method == ASSIGN_ELKAN;

    assigner->workers = cut(cutter, threads, sizeof(WorkerScratch));
    for (int worker = 0; worker < threads; worker++) {
        WorkerScratch scratch = {.distances = cut(cutter, assigner->capacity, sizeof(double))};

        scratch.block = cut(cutter, gathers ? space_columns(space) : 0, BLOCK_ROWS * sizeof(float));
        scratch.rows = cut(cutter, bounds ? space_columns(space) * BLOCK_ROWS : 0, sizeof(float));
        scratch.bounds = cut(cutter, bounds ? assigner->capacity : 0, BLOCK_ROWS * sizeof(float));
        scratch.positions =
            cut(cutter, keeps ? space_columns(space) : 0, BLOCK_ROWS * sizeof(double));
        if (assigner->workers != NULL)
            assigner->workers[worker] = scratch;
    }
}

/* Serves both to size the allocation, with memory NULL, and to fill it.  Returns the bytes. */
static size_t lay_out(Assigner *assigner, char *memory, const Space *space, int64_t count,
                      int threads)
{
    const size_t blocks = divide_up(count, BLOCK_ROWS);
    const size_t rows = blocks * BLOCK_ROWS;
    const size_t stride = bounds_stride(assigner->capacity);
    Cutter cutter = {memory, 0};

    lay_out_workers(assigner, &cutter, space, count, threads);
    assigner->changed = cut(&cutter, blocks, sizeof(uint64_t));
    assigner->block_costs = cut(&cutter, blocks, sizeof(double));
    assigner->labels = cut(&cutter, rows, sizeof(int32_t));
    if (assigner->method == ASSIGN_SCAN || assigner->method == ASSIGN_HAMERLY)
        assigner->copy = cut(&cutter, rows * space_columns(space), sizeof(float));
    if (assigner->method == ASSIGN_HAMERLY)
        assigner->margins = cut(&cutter, rows, sizeof(float));
    if (assigner->method == ASSIGN_ELKAN) {
        assigner->filter.by_centre =
            cut(&cutter, assigner->capacity, padded_numbers(space->numbers) * sizeof(float));
        assigner->upper = cut(&cutter, rows, sizeof(float));
        assigner->lower = cut(&cutter, rows, stride * sizeof(float));
    }
    if (assigner->method >= ASSIGN_HAMERLY)
        assigner->drifts = cut(&cutter, stride, sizeof(float));
    if (assigner->method != ASSIGN_SCREEN)
        assigner->previous =
            cut(&cutter, assigner->capacity, space_centre_width(space) * sizeof(double));
    return cutter.used;
}

double assigner_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    Assigner plan = {.method = choose_method(space, count, capacity), .capacity = capacity};

    return (double)lay_out(&plan, NULL, space, count, host->threads) +
           centres_memory(space, capacity) + filter_memory(space, capacity);
}

double assigner_screened_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    Assigner plan = {.method = ASSIGN_SCREEN, .capacity = capacity};

    return (double)lay_out(&plan, NULL, space, count, host->threads) +
           centres_memory(space, capacity) + screen_memory(space, capacity, host->threads);
}

static Assigner create(Host *host, const PointView *view, int capacity, AssignMethod method)
{
    const Space *space = view->space;
    Assigner assigner = {.view = view,
                         .centres = centres_create(host, space, capacity),
                         .method = method,
                         .capacity = capacity};
    char *memory = host_alloc(host, lay_out(&assigner, NULL, space, view->count, host->threads), 1);

    if (method == ASSIGN_SCREEN) {
        assigner.screen = screen_create(host, view, capacity, host->threads);
        assigner.previous = assigner.centres->by_centre;
    } else if (method != ASSIGN_EXACT)
        assigner.filter = filter_create(host, view, capacity);
    lay_out(&assigner, memory, space, view->count, host->threads);

    /* The filter reads whole blocks, however few rows were put in them. */
    for (int worker = 0; worker < host->threads && assigner.method >= ASSIGN_HAMERLY; worker++)
        memset(assigner.workers[worker].block, 0,
               (size_t)space_columns(space) * BLOCK_ROWS * sizeof(float));
    return assigner;
}

Assigner assigner_create(Host *host, const PointView *view, int capacity)
{
    return create(host, view, capacity, choose_method(view->space, view->count, capacity));
}

Assigner assigner_create_screened(Host *host, const PointView *view, int capacity)
{
    return create(host, view, capacity, ASSIGN_SCREEN);
}

void assigner_free(Host *host, Assigner *assigner)
{
    screen_free(host, &assigner->screen);
    filter_free(host, &assigner->filter);
    host_free_all(host, assigner->workers, assigner->centres);
}

int exact_label(const Assigner *assigner, int worker, const double *position)
{
    WorkerScratch *scratch = &assigner->workers[worker];
    double least = INFINITY;
    int label = 0;
    int nearest_count = 0;

    centres_distances(assigner->centres, position, scratch->distances);
    for (int c = 0; c < assigner->k; c++) {
        label = scratch->distances[c] < least ? c : label;
        least = scratch->distances[c] < least ? scratch->distances[c] : least;
    }
    for (int c = 0; c < assigner->k; c++)
        nearest_count += scratch->distances[c] == least;
    scratch->tied |= nearest_count > 1;
    return label;
}

static void assign_exactly(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    Walk walk;

    walk_start(&walk, assigner->view, worker, NULL, task * assigner->task_rows,
               task_end(assigner, task));
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++)
            set_label(assigner, worker, walk.first + i,
                      exact_label(assigner, worker, walk.positions[i]));
    }
}

static void assign_screening(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    int32_t labels[WALK_BATCH];
    Walk walk;

    walk_start(&walk, assigner->view, worker, NULL, task * assigner->task_rows,
               task_end(assigner, task));
    while (walk_next(&walk)) {
        screen_label(&assigner->screen, worker, walk.positions, walk.count, labels);
        for (int i = 0; i < walk.count; i++)
            set_label(assigner, worker, walk.first + i,
                      labels[i] != UNDECIDED ? labels[i]
                                             : exact_label(assigner, worker, walk.positions[i]));
    }
}

/* The costs are totalled by block, so that the SSE does not depend on the size of a task. */
static void measure_task(void *argument, int64_t task, int worker)
{
    const Assigner *assigner = argument;
    double scratch[WALK_BATCH];
    Walk walk;

    walk_start(&walk, assigner->view, worker, NULL, task * assigner->task_rows,
               task_end(assigner, task));
    while (walk_next(&walk)) {
        double *costs = assigner->costs != NULL ? assigner->costs + walk.first : scratch;

        prefetch_rows(&walk.prefetch, walk.count / 2);
        centres_own_distances(assigner->centres, walk.positions, assigner->labels + walk.first,
                              walk.count, costs);
        if (assigner->wants_sse) {
            double *total = &assigner->block_costs[walk.first / BLOCK_ROWS];
            double sum = 0;

            for (int i = 0; i < walk.count; i++)
                sum += view_weight(assigner->view, walk.first + i) * costs[i];
            *total = sum + (walk.first % BLOCK_ROWS > 0 ? *total : 0);
        }
    }
}

double measure_costs(Host *host, const Assigner *assigner, double *costs)
{
    const int64_t count = assigner->view->count;
    Assigner job = *assigner;
    double sse = 0;

    assert(assigner->k > 0);
    job.costs = costs;
    job.wants_sse = true;
    host_run(host, measure_task, &job, divide_up(count, job.task_rows),
             (double)count * (2 + 0.3 * space_columns(assigner->view->space)));
    for (int64_t block = 0; block < divide_up(count, BLOCK_ROWS); block++)
        sse += job.block_costs[block];
    return sse;
}

static void run_task(void *argument, int64_t task, int worker)
{
    static const Task methods[] = {assign_exactly, assign_screening, assign_scanning,
                                   assign_hamerly, assign_elkan};
    const Assigner *assigner = argument;

    if (assigner->is_first_pass) {
        size_t first = task * assigner->task_rows / BLOCK_ROWS;
        size_t blocks = divide_up(task_end(assigner, task), BLOCK_ROWS) - first;

        memset(assigner->changed + first, 0, blocks * sizeof(uint64_t));
        memset(assigner->labels + first * BLOCK_ROWS, -1, blocks * BLOCK_ROWS * sizeof(int32_t));
    }
    methods[assigner->method](argument, task, worker);
    if (assigner->costs != NULL && !scan_measures_costs(assigner))
        measure_task(argument, task, worker);
}

/* A centre that has just been added or removed has moved infinitely far. */
static void measure_drifts(Host *host, Assigner *assigner, int k, const double *centres)
{
    const Space *space = assigner->view->space;
    const size_t width = space_centre_width(space);

    for (int c = 0; c < bounds_stride(assigner->capacity); c++) {
        const double *previous = assigner->previous + smaller(c, k) * width;

        assigner->drifts[c] =
            c < k && c < assigner->k
                ? filter_above(&assigner->filter,
                               centre_sqdist(space, centres + c * width, previous))
                : INFINITY;
        host_check_at(host, c, (int64_t)width);
    }
}

/* A row's margin shrinks by no more than its own centre's drift and the largest of the others'. */
static void drifts_to_margin_losses(float *drifts, int k)
{
    float largest = 0;
    float second = 0;

    for (int c = 0; c < k; c++) {
        second = fmaxf(second, fminf(largest, drifts[c]));
        largest = fmaxf(largest, drifts[c]);
    }
    for (int c = 0; c < k; c++)
        drifts[c] = (drifts[c] + (drifts[c] == largest ? second : largest)) * ROUND_UP;
}

int64_t assign(Host *host, Assigner *assigner, int k, const double *centres, double *costs)
{
    const int64_t count = assigner->view->count;
    const double row_time = filter_nanoseconds(assigner->view->space, k);
    const size_t bytes = k * sizeof(double) * space_centre_width(assigner->view->space);
    int64_t moved = 0;

    assert(k >= 1 && k <= assigner->capacity);
    if (k == assigner->k && costs == NULL && memcmp(centres, assigner->previous, bytes) == 0)
        return 0;
    centres_load(host, assigner->centres, k, centres);
    if (assigner->method == ASSIGN_SCREEN)
        screen_load(host, &assigner->screen, assigner->centres);
    else if (assigner->method != ASSIGN_EXACT)
        filter_load(host, &assigner->filter, centres, assigner->centres);
    if (assigner->method >= ASSIGN_HAMERLY)
        measure_drifts(host, assigner, k, centres);
    if (assigner->method == ASSIGN_HAMERLY)
        drifts_to_margin_losses(assigner->drifts, k);
    if (assigner->method != ASSIGN_SCREEN)
        memcpy(assigner->previous, centres, bytes);
    assigner->is_first_pass = assigner->k == 0;
    assigner->k = k;
    assigner->costs = costs;

    const int64_t task_rows =
        smaller(smaller((int64_t)(TASK_NANOSECONDS / row_time), count / 8),
                costs != NULL && !scan_measures_costs(assigner) ? CACHED_ROWS : MAX_TASK_ROWS);

    /* Several blocks, so that the rows which a task gathers can fill one. */
    assigner->task_rows = larger(task_rows / BLOCK_ROWS, row_time < 20e3 ? 8 : 1) * BLOCK_ROWS;
    host_run(host, run_task, assigner, divide_up(count, assigner->task_rows),
             (double)count * (row_time + (assigner->is_first_pass ? 8 : 0)));
    assigner->tied = false;
    for (WorkerScratch *scratch = assigner->workers; scratch < assigner->workers + host->threads;
         scratch++) {
        moved += scratch->moved;
        assigner->tied |= scratch->tied;
        scratch->moved = 0;
        scratch->tied = false;
    }
    assigner->changes += moved;
    return moved;
}
