#include "engine/centroids/costs.h"

#include <string.h>

#define TASK_VALUES 16384
#define TASKS_AT_ONCE 256
#define CHAINS 4

typedef struct CostJob {
    const Assigner *assigner;
    bool is_rough;
    double *costs; /* or NULL */
    int64_t task_rows;
    int64_t first; /* of this round's rows */
    double totals[TASKS_AT_ONCE];
} CostJob;

/* Keep the costs of some rows if they are wanted, and return their weighted sum. */
static double take_costs(const CostJob *job, int64_t first, int count, const double *costs)
{
    const double *weights = job->assigner->view->weights;
    double sums[CHAINS] = {0};
    int i = 0;

    if (job->costs != NULL)
        memcpy(job->costs + first, costs, count * sizeof(double));
    for (; i + CHAINS <= count; i += CHAINS) {
#pragma GCC unroll 4
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] += (weights != NULL ? weights[first + i + chain] : 1) * costs[i + chain];
    }
    for (; i < count; i++)
        sums[0] += (weights != NULL ? weights[first + i] : 1) * costs[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static double measure_exactly(const CostJob *job, int worker, int64_t first, int64_t end)
{
    const Assigner *assigner = job->assigner;
    double costs[WALK_BATCH];
    double total = 0;
    Walk walk;

    for (walk_start(&walk, assigner->view, worker, NULL, first, end); walk_next(&walk);) {
        prefetch_rows(&walk.prefetch, walk.count / 2);
        centres_own_distances(assigner->centres, walk.positions, assigner->labels + walk.first,
                              walk.count, costs);
        total += take_costs(job, walk.first, walk.count, costs);
    }
    return total;
}

static double measure_roughly(const CostJob *job, int worker, int64_t first, int64_t end)
{
    const Assigner *assigner = job->assigner;
    double costs[BLOCK_ROWS];
    double total = 0;

    for (; first < end; first += BLOCK_ROWS) {
        SIMD_PICK(filter_kernels)
            ->rough_costs(&assigner->filter, block_at(assigner, worker, first),
                          assigner->labels + first, costs);
        total += take_costs(job, first, (int)smaller(BLOCK_ROWS, end - first), costs);
    }
    return total;
}

static void measure_task(void *argument, int64_t task, int worker)
{
    CostJob *job = argument;
    const int64_t first = job->first + task * job->task_rows;
    const int64_t end = smaller(first + job->task_rows, job->assigner->view->count);

    job->totals[task] =
        (job->is_rough ? measure_roughly : measure_exactly)(job, worker, first, end);
}

static double measure(Host *host, const Assigner *assigner, bool is_rough, double *costs)
{
    const int64_t count = assigner->view->count;
    const int columns = space_columns(assigner->view->space);
    double total = 0;
    CostJob job;

    job.assigner = assigner;
    job.is_rough = is_rough;
    job.costs = costs;
    job.task_rows = larger(TASK_VALUES / (columns + 4) / BLOCK_ROWS, 1) * BLOCK_ROWS;
    for (job.first = 0; job.first < count; job.first += TASKS_AT_ONCE * job.task_rows) {
        const int64_t rows = smaller(count - job.first, TASKS_AT_ONCE * job.task_rows);
        const int64_t tasks = divide_up(rows, job.task_rows);

        host_run(host, measure_task, &job, tasks, (double)rows * (2 + 0.3 * columns));
        for (int64_t task = 0; task < tasks; task++)
            total += job.totals[task];
    }
    return total;
}

double measure_costs(Host *host, const Assigner *assigner, double *costs)
{
    return measure(host, assigner, false, costs);
}

double measure_rough_costs(Host *host, const Assigner *assigner, double *costs)
{
    return measure(host, assigner, assigner->copy != NULL, costs);
}
