/*
 * Merging in a matrix of costs.  The costs from a new cluster follow from those of its two parts,
 * by Lance and Williams, "A General Theory of Classificatory Sorting Strategies" (1967).
 *
 * A query or a merge reads a row and a column, so the whole takes O(n^2).  A column is a cache miss
 * per entry, so the loops prefetch, and threads overlap their waits.
 */
#include "engine/linkage/matrix.h"

#include "engine/runtime/union_find.h"

#include <string.h>

#define TASK_CLUSTERS 1024
#define TASK_QUERIES 16
#define PREFETCH_AHEAD 24
#define ENTRY_NANOSECONDS 3.0

typedef struct MatrixAgglomeration {
    Agglomeration base;
    Matrix *matrix;
    Method method;
    int32_t *live; /* the clusters that are left, in ascending order */
    int32_t live_count;

    /* What the tasks of the current search or merge read. */
    const int32_t *queries;
    int32_t query_count;
    int32_t task_queries;
    Neighbour *nearest;
    Edge edge; /* between rows of the matrix */
} MatrixAgglomeration;

Matrix matrix_create(Host *host, int32_t count)
{
    Matrix matrix = {
        .count = count,
        .costs = host_alloc(host, triangle_size(count), sizeof(double)),
        .weights = host_alloc(host, count, sizeof(double)),
        .points = count_up(host, count),
    };

    for (int32_t i = 0; i < count; i++)
        matrix.weights[i] = 1;
    return matrix;
}

void matrix_free(Host *host, Matrix *matrix)
{
    host_free_all(host, matrix->costs, matrix->weights, matrix->points);
}

static inline double *entry(const Matrix *matrix, int32_t a, int32_t b)
{
    return a > b ? matrix_row(matrix, a) + b : matrix_row(matrix, b) + a;
}

static Neighbour scan(const MatrixAgglomeration *self, int32_t query)
{
    const int32_t *live = self->live;
    Neighbour best = NO_NEIGHBOUR;

    for (int32_t i = 0; i < self->live_count; i++) {
        if (i + PREFETCH_AHEAD < self->live_count)
            __builtin_prefetch(entry(self->matrix, query, live[i + PREFETCH_AHEAD]));
        if (live[i] == query)
            continue;

        Neighbour found = {*entry(self->matrix, query, live[i]), live[i]};

        if (found.cost <= best.cost && is_nearer(query, found, best))
            best = found;
    }
    return best;
}

static void answer_queries(void *job, int64_t task, int worker)
{
    const MatrixAgglomeration *self = job;
    int64_t end = smaller((task + 1) * self->task_queries, self->query_count);

    for (int64_t i = task * self->task_queries; i < end; i++)
        self->nearest[self->queries[i]] = scan(self, self->queries[i]);
}

static void find_nearest(Agglomeration *base, int32_t *queries, int32_t count, Neighbour *nearest)
{
    MatrixAgglomeration *self = (MatrixAgglomeration *)base;

    self->queries = queries;
    self->query_count = count;
    self->task_queries = count > TASK_QUERIES * base->host->threads ? TASK_QUERIES : 1;
    self->nearest = nearest;
    host_run(base->host, answer_queries, self, divide_up(count, self->task_queries),
             ENTRY_NANOSECONDS * count * self->live_count);
}

/* The cost from the union to another cluster, given the costs from its two parts. */
static inline double cost_from_union(const MatrixAgglomeration *self, double from_kept,
                                     double from_gone, double gone_part, int32_t other)
{
    const double *weights = self->matrix->weights;
    const Edge *edge = &self->edge;
    double mean = from_kept + (from_gone - from_kept) * gone_part;

    switch (self->method) {
    case METHOD_SINGLE:
        return from_kept < from_gone ? from_kept : from_gone;
    case METHOD_COMPLETE:
        return from_kept > from_gone ? from_kept : from_gone;
    case METHOD_AVERAGE:
    case METHOD_WEIGHTED:
        return mean;
    case METHOD_CENTROID:
    case METHOD_MEDIAN:
        return mean - gone_part * (1 - gone_part) * edge->cost;
    case METHOD_WARD:
        break;
    }
    return ((weights[edge->to] + weights[other]) * from_kept +
            (weights[edge->from] + weights[other]) * from_gone - weights[other] * edge->cost) /
           (weights[edge->to] + weights[edge->from] + weights[other]);
}

static void update_costs(void *job, int64_t task, int worker)
{
    const MatrixAgglomeration *self = job;
    const Matrix *matrix = self->matrix;
    const int32_t *live = self->live;
    const Edge edge = self->edge;
    const double gone_part =
        method_part(self->method, matrix->weights[edge.from], matrix->weights[edge.to]);
    const int64_t end = smaller((task + 1) * TASK_CLUSTERS, self->live_count);

    for (int64_t i = task * TASK_CLUSTERS; i < end; i++) {
        if (i + PREFETCH_AHEAD < end) {
            __builtin_prefetch(entry(matrix, edge.to, live[i + PREFETCH_AHEAD]));
            __builtin_prefetch(entry(matrix, edge.from, live[i + PREFETCH_AHEAD]));
        }
        if (live[i] == edge.to)
            continue;

        double *cost = entry(matrix, edge.to, live[i]);

        *cost =
            cost_from_union(self, *cost, *entry(matrix, edge.from, live[i]), gone_part, live[i]);
    }
}

static void remove_live(MatrixAgglomeration *self, int32_t cluster)
{
    int32_t index = --self->live_count;

    while (self->live[index] != cluster)
        index--;
    memmove(self->live + index, self->live + index + 1,
            (self->live_count - index) * sizeof(int32_t));
}

/* The higher number is kept, since more of its costs lie in its row. */
static int32_t merge(Agglomeration *base, int32_t a, int32_t b, double cost)
{
    MatrixAgglomeration *self = (MatrixAgglomeration *)base;
    Matrix *matrix = self->matrix;
    const Edge edge = {.cost = cost, .from = (int32_t)smaller(a, b), .to = (int32_t)larger(a, b)};

    self->edge = edge;
    remove_live(self, edge.from);
    host_run(base->host, update_costs, self, divide_up(self->live_count, TASK_CLUSTERS),
             2 * ENTRY_NANOSECONDS * self->live_count);
    matrix->weights[edge.to] += matrix->weights[edge.from];
    *base->next_edge++ = (Edge){cost, matrix->points[edge.from], matrix->points[edge.to]};
    return edge.to;
}

void merge_in_matrix(Host *host, Matrix *matrix, Method method, Edge *edges)
{
    MatrixAgglomeration self = {
        .base = {.host = host,
                 .count = matrix->count,
                 .next_edge = edges,
                 .find_nearest = find_nearest,
                 .merge = merge},
        .matrix = matrix,
        .method = method,
        .live = count_up(host, matrix->count),
        .live_count = matrix->count,
    };

    if (method_can_invert(method))
        merge_closest_pairs(&self.base);
    else
        merge_by_nn_chains(&self.base, 1);
    host_free(host, self.live);
}
