/*
 * Merging in a matrix, whose costs follow by the formulas of Lance and Williams (1967).
 *
 * A question or a merge reads a row and a column, so the whole takes O(n^2).  A column is a cache
 * miss per entry, and threads overlap their waits.
 */
#include "engine/linkage/matrix.h"

#include "engine/runtime/union_find.h"

#include <string.h>

#define TASK_CLUSTERS 1024
#define TASK_ASKERS 16
#define PREFETCH_AHEAD 24
#define ENTRY_NANOSECONDS 3.0

typedef struct Merging {
    Forest forest;
    Matrix *matrix;
    Method method;
    int32_t *live; /* ascending */
    int32_t live_count;

    /* The job in hand. */
    const int32_t *askers;
    int32_t asker_count;
    int32_t task_askers;
    Neighbour *nearest;
    Join join;
} Merging;

Matrix matrix_create(Host *host, int32_t count)
{
    Matrix matrix = {
        .count = count,
        .costs = host_alloc(host, triangle_size(count), sizeof(double)),
        .weights = host_alloc(host, count, sizeof(double)),
        .unique = count_up(host, count),
    };

    for (int32_t i = 0; i < count; i++)
        matrix.weights[i] = 1;
    return matrix;
}

void matrix_free(Host *host, Matrix *matrix)
{
    host_free(host, matrix->costs);
    host_free(host, matrix->weights);
    host_free(host, matrix->unique);
}

static inline double *entry(const Matrix *matrix, int32_t a, int32_t b)
{
    return a > b ? matrix_row(matrix, a) + b : matrix_row(matrix, b) + a;
}

static Neighbour scan(const Merging *merging, int32_t asker)
{
    const int32_t *live = merging->live;
    Neighbour best = NO_NEIGHBOUR;

    for (int32_t i = 0; i < merging->live_count; i++) {
        if (i + PREFETCH_AHEAD < merging->live_count)
            __builtin_prefetch(entry(merging->matrix, asker, live[i + PREFETCH_AHEAD]));
        if (live[i] == asker)
            continue;

        Neighbour found = {*entry(merging->matrix, asker, live[i]), live[i]};

        if (found.cost <= best.cost && is_nearer(asker, found, best))
            best = found;
    }
    return best;
}

static void answer_askers(void *job, int64_t task, int worker)
{
    const Merging *merging = job;
    int64_t end = smaller((task + 1) * merging->task_askers, merging->asker_count);

    for (int64_t i = task * merging->task_askers; i < end; i++)
        merging->nearest[merging->askers[i]] = scan(merging, merging->askers[i]);
}

static void find_nearest(Forest *forest, int32_t *askers, int32_t count, Neighbour *nearest)
{
    Merging *merging = (Merging *)forest;

    merging->askers = askers;
    merging->asker_count = count;
    merging->task_askers = count > TASK_ASKERS * forest->host->threads ? TASK_ASKERS : 1;
    merging->nearest = nearest;
    host_run(forest->host, answer_askers, merging, divide_up(count, merging->task_askers),
             ENTRY_NANOSECONDS * count * merging->live_count);
}

/* The cost from the union to another cluster, given the costs from its two parts. */
static inline double cost_from_union(const Merging *merging, double from_kept, double from_gone,
                                     double gone_part, int32_t other)
{
    const double *weights = merging->matrix->weights;
    const Join *join = &merging->join;
    double mean = from_kept + (from_gone - from_kept) * gone_part;

    switch (merging->method) {
    case METHOD_SINGLE:
        return from_kept < from_gone ? from_kept : from_gone;
    case METHOD_COMPLETE:
        return from_kept > from_gone ? from_kept : from_gone;
    case METHOD_AVERAGE:
    case METHOD_WEIGHTED:
        return mean;
    case METHOD_CENTROID:
    case METHOD_MEDIAN:
        return mean - gone_part * (1 - gone_part) * join->cost;
    case METHOD_WARD:
        break;
    }
    return ((weights[join->kept] + weights[other]) * from_kept +
            (weights[join->gone] + weights[other]) * from_gone - weights[other] * join->cost) /
           (weights[join->kept] + weights[join->gone] + weights[other]);
}

static void update_costs(void *job, int64_t task, int worker)
{
    const Merging *merging = job;
    const Matrix *matrix = merging->matrix;
    const int32_t *live = merging->live;
    const Join join = merging->join;
    const double gone_part =
        method_part(merging->method, matrix->weights[join.gone], matrix->weights[join.kept]);
    const int64_t end = smaller((task + 1) * TASK_CLUSTERS, merging->live_count);

    for (int64_t i = task * TASK_CLUSTERS; i < end; i++) {
        if (i + PREFETCH_AHEAD < end) {
            __builtin_prefetch(entry(matrix, join.kept, live[i + PREFETCH_AHEAD]));
            __builtin_prefetch(entry(matrix, join.gone, live[i + PREFETCH_AHEAD]));
        }
        if (live[i] == join.kept)
            continue;

        double *cost = entry(matrix, join.kept, live[i]);

        *cost =
            cost_from_union(merging, *cost, *entry(matrix, join.gone, live[i]), gone_part, live[i]);
    }
}

static void remove_live(Merging *merging, int32_t cluster)
{
    int32_t index = --merging->live_count;

    while (merging->live[index] != cluster)
        index--;
    memmove(merging->live + index, merging->live + index + 1,
            (merging->live_count - index) * sizeof(int32_t));
}

/* The higher number is kept, since more of its costs lie in its row. */
static int32_t merge(Forest *forest, int32_t a, int32_t b, double cost)
{
    Merging *merging = (Merging *)forest;
    Matrix *matrix = merging->matrix;
    Join join = {(int32_t)larger(a, b), (int32_t)smaller(a, b), cost};

    merging->join = join;
    remove_live(merging, join.gone);
    host_run(forest->host, update_costs, merging, divide_up(merging->live_count, TASK_CLUSTERS),
             2 * ENTRY_NANOSECONDS * merging->live_count);
    matrix->weights[join.kept] += matrix->weights[join.gone];
    forest->joins->list[forest->joins->count++] =
        (Join){matrix->unique[join.kept], matrix->unique[join.gone], cost};
    return join.kept;
}

void merge_in_matrix(Host *host, Matrix *matrix, Method method, Joins *joins)
{
    Merging merging = {
        .forest = {.host = host,
                   .count = matrix->count,
                   .joins = joins,
                   .find_nearest = find_nearest,
                   .merge = merge},
        .matrix = matrix,
        .method = method,
        .live = count_up(host, matrix->count),
        .live_count = matrix->count,
    };

    if (method_can_invert(method))
        merge_closest_pairs(&merging.forest);
    else
        merge_reciprocal_pairs(&merging.forest, 1);
    host_free(host, merging.live);
}
