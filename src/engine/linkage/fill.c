/*
 * Filling the matrix of some clusters from their members: O(n^2) in the points, however few the
 * clusters.  The points are laid out cluster after cluster, and a task takes a few rows through
 * them a block at a time, so that the block stays in cache.
 */
#include "engine/linkage/matrix.h"

#include "engine/linkage/fill_kernels.h"

#include <string.h>

/* A task has at most so many rows of the matrix, and about 10 ms of arithmetic. */
#define TASK_ROWS 32
#define TASK_OPERATIONS 4e7

typedef struct Filling {
    const Clusters *clusters;
    const Matrix *matrix;
    double *blocks;
    int32_t *owners; /* per point in the layout: its row in the matrix */
    double *parts;   /* and its part in that cluster */
    int32_t *starts; /* per row, and one more: where its points begin in the layout */
    int32_t *tasks;  /* per task, and one more: its first row */
} Filling;

static void lay_out_point(Filling *filling, int32_t point, int32_t index, int32_t row)
{
    const UniquePoints *points = filling->clusters->points;

    filling->owners[index] = row;
    filling->parts[index] = filling->clusters->members[point].part;
    block_put_point(filling->blocks + index / BLOCK_POINTS * block_doubles(points->space),
                    index % BLOCK_POINTS, points, point);
}

static void lay_out(Host *host, Filling *filling)
{
    const Clusters *clusters = filling->clusters;
    int32_t index = 0;
    int32_t row = 0;

    for (int32_t cluster = 0; cluster < clusters->points->count; cluster++) {
        if (clusters->centres.weights[cluster] == 0)
            continue;
        filling->matrix->points[row] = cluster;
        filling->matrix->weights[row] = clusters->centres.weights[cluster];
        filling->starts[row] = index;
        for (int32_t point = cluster; point != NO_POINT; point = clusters->members[point].next)
            lay_out_point(filling, point, index++, row);
        row++;
        host_check(host);
    }
    filling->starts[row] = index;
}

static int32_t plan_tasks(Filling *filling)
{
    const int32_t *starts = filling->starts;
    double columns = space_columns(filling->clusters->points->space) + 8;
    int32_t count = 0;

    filling->tasks[0] = 0;
    for (int32_t row = 1; row <= filling->matrix->count; row++) {
        int32_t first = filling->tasks[count];
        double operations = columns * (starts[row] - starts[first]) * starts[row];

        if (row - first == TASK_ROWS || operations > TASK_OPERATIONS ||
            row == filling->matrix->count)
            filling->tasks[++count] = row;
    }
    return count;
}

/* Combine the costs to count points of the layout into the entries of those points' clusters. */
static void gather(const Filling *filling, const double *costs, int32_t first, int count,
                   double *row)
{
    const int32_t *owners = filling->owners + first;
    const double *parts = filling->parts + first;

    if (filling->clusters->method == METHOD_COMPLETE) {
        for (int i = 0; i < count; i++)
            row[owners[i]] = costs[i] > row[owners[i]] ? costs[i] : row[owners[i]];
    } else {
        for (int i = 0; i < count; i++)
            row[owners[i]] += parts[i] * costs[i];
    }
}

static void fill_rows(void *job, int64_t task, int worker)
{
    const Filling *filling = job;
    const Matrix *matrix = filling->matrix;
    const FillKernels *kernels = SIMD_PICK(fill_kernels);
    const int32_t first_row = filling->tasks[task];
    const int32_t end_row = filling->tasks[task + 1];
    const double *block = filling->blocks;
    double costs[BLOCK_POINTS];

    memset(matrix_row(matrix, first_row), 0,
           (triangle_size(end_row) - triangle_size(first_row)) * sizeof(double));
    for (int32_t first = 0; first < filling->starts[end_row - 1]; first += BLOCK_POINTS) {
        for (int32_t row = end_row - 1; row >= first_row && filling->starts[row] > first; row--) {
            kernels->costs_to_block(filling->clusters, matrix->points[row], block, costs);
            gather(filling, costs, first, (int)smaller(BLOCK_POINTS, filling->starts[row] - first),
                   matrix_row(matrix, row));
        }
        block += block_doubles(filling->clusters->points->space);
    }
}

Matrix matrix_of_clusters(Host *host, const Clusters *clusters, int32_t count)
{
    const UniquePoints *points = clusters->points;
    Filling filling = {
        .clusters = clusters,
        .blocks = host_alloc_zero(host, divide_up(points->count, BLOCK_POINTS),
                                  block_doubles(points->space) * sizeof(double)),
        .owners = host_alloc(host, points->count, sizeof(int32_t)),
        .parts = host_alloc(host, points->count, sizeof(double)),
        .starts = host_alloc(host, count + 1, sizeof(int32_t)),
        .tasks = host_alloc(host, count + 1, sizeof(int32_t)),
    };
    Matrix matrix = matrix_create(host, count);

    filling.matrix = &matrix;
    lay_out(host, &filling);
    host_run(host, fill_rows, &filling, plan_tasks(&filling),
             0.1 * points->count * points->count * (space_columns(points->space) + 8));
    host_free_all(host, filling.blocks, filling.owners, filling.parts, filling.starts,
                  filling.tasks);
    return matrix;
}

double matrix_memory(const UniquePoints *points, int32_t count)
{
    const size_t point_bytes = (block_doubles(points->space) / BLOCK_POINTS + 1) * sizeof(double);

    return (double)triangle_size(count) * sizeof(double) +
           (double)points->count * (double)(point_bytes + sizeof(int32_t));
}
