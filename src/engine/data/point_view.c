/*
 * Walking over points.  In their order by hash the rows lie all over memory, so a walk finds the
 * addresses of a batch two batches early, and its user prefetches them while working on this one.
 */
#include "engine/data/point_view.h"

#include <math.h>
#include <string.h>

#define LINE_DOUBLES 8
/* Longer rows come in smaller batches, so that a batch stays in the first-level cache. */
#define SMALL_BATCH_COLUMNS 64
/* So many doubles, 256 kB, stay in the second-level cache. */
#define CACHED_VALUES 32768
/* The middle need only be roughly right, but each number should be present in some of its rows. */
#define MIDDLE_ROWS 15
#define MIDDLE_ROWS_WITH_MISSING 63

static int batch_rows(const Space *space)
{
    return space_columns(space) <= SMALL_BATCH_COLUMNS ? WALK_BATCH : WALK_BATCH / 4;
}

/* Whole cache lines, so that workers share none. */
static int64_t batch_doubles(const Space *space, int64_t count)
{
    int64_t doubles = smaller(count, batch_rows(space)) * space_columns(space);

    return divide_up(doubles, LINE_DOUBLES) * LINE_DOUBLES;
}

/* A batch of positions, and then one of widened rows. */
static int64_t worker_doubles(const PointView *view)
{
    return (view->is_scaled + view->is_float32) * batch_doubles(view->space, view->count);
}

PointView view_of_points(Host *host, const Points *points)
{
    PointView view = {.space = points->space,
                      .count = points->count,
                      .rows = points->rows,
                      .weights = points->weights,
                      .has_missing = points->has_missing,
                      .is_cached = points->count * space_columns(points->space) <= CACHED_VALUES,
                      .is_float32 = points->is_float32,
                      .is_scaled = !space_changes_nothing(points->space)};

    view.placed = !view.is_float32 && !view.is_scaled;
    if (!view.placed)
        view.memory = host_alloc(host, host->threads * worker_doubles(&view), sizeof(double));
    return view;
}

PointView view_of_centres(Host *host, const Space *space, int k, const double *centres)
{
    const PointView view = {space, k, host_alloc(host, k, sizeof(double *)), .has_missing = true,
                            .placed = true};

    for (int i = 0; i < k; i++)
        view.rows[i] = centres + (size_t)i * space_centre_width(space);
    return view;
}

void view_free(Host *host, PointView *view)
{
    host_free(host, view->memory);
    view->memory = NULL;
}

double view_memory(const Host *host, const Space *space)
{
    return 2.0 * host->threads * (double)batch_doubles(space, WALK_BATCH) * sizeof(double);
}

static double *worker_batch(const PointView *view, int worker)
{
    return view->memory + worker * worker_doubles(view);
}

static double *widened_batch(const PointView *view, int worker)
{
    return worker_batch(view, worker) + view->is_scaled * batch_doubles(view->space, view->count);
}

const double *view_row(const PointView *view, int worker, int64_t index)
{
    if (!view->is_float32)
        return view->rows[index];
    return row_doubles(view->rows[index], true, space_columns(view->space),
                       widened_batch(view, worker));
}

const double *view_position(const PointView *view, int worker, int64_t index)
{
    const double *row = view_row(view, worker, index);

    if (!view->is_scaled)
        return row;
    space_place(view->space, &row, 1, worker_batch(view, worker));
    return worker_batch(view, worker);
}

/* The rows of the batch that begins at this entry. */
static const double *const *rows_from(const Walk *walk, int64_t first, int count,
                                      const double **memory)
{
    const double *const *rows = walk->view->rows;
    const int32_t *indices = walk->indices;

    if (indices == NULL)
        return rows + first;
    for (int i = 0; i < count; i++)
        memory[i] = rows[indices[first + i]];
    if (!walk->view->is_cached) {
        for (int64_t i = first + count, end = smaller(i + count, walk->end); i < end; i++)
            __builtin_prefetch(&rows[indices[i]]);
    }
    return memory;
}

/* Find the rows of the batch that comes so many after this one. */
static void look_ahead(Walk *walk, int batches)
{
    const PointView *view = walk->view;
    const int64_t first =
        smaller(walk->first + (int64_t)batches * batch_rows(view->space), walk->end);
    const int count = (int)smaller(batch_rows(view->space), walk->end - first);
    const double *const *rows =
        rows_from(walk, first, count, walk->row_lists[(walk->batch + batches) % WALK_LOOKAHEAD]);

    walk->prefetch = prefetch_of_rows(rows, view->is_cached ? 0 : count,
                                      row_stride(space_columns(view->space), view->is_float32));
}

void walk_start(Walk *walk, const PointView *view, int worker, const int32_t *indices,
                int64_t first, int64_t end)
{
    walk->view = view;
    walk->indices = indices;
    walk->end = end;
    walk->worker = worker;
    walk->first = first;
    walk->count = 0;
    walk->batch = 0;
    walk->placing = view->is_scaled ? worker_batch(view, worker) : NULL;
    look_ahead(walk, 0);
    prefetch_rows(&walk->prefetch, WALK_BATCH);
    look_ahead(walk, 1);
}

static void widen_batch(Walk *walk)
{
    const int columns = space_columns(walk->view->space);
    double *memory = widened_batch(walk->view, walk->worker);

    for (int i = 0; i < walk->count; i++) {
        if (i + 1 < walk->count)
            prefetch_tail(walk->rows[i + 1], columns * sizeof(float));
        prefetch_rows(&walk->prefetch, 1);
        walk->widened_list[i] =
            row_doubles(walk->rows[i], true, columns, memory + (size_t)i * columns);
    }
    walk->rows = walk->widened_list;
}

bool walk_next(Walk *walk)
{
    const PointView *view = walk->view;

    walk->batch += walk->count > 0;
    walk->first += walk->count;
    if (walk->first >= walk->end)
        return false;

    const int count = (int)smaller(batch_rows(view->space), walk->end - walk->first);

    prefetch_rows(&walk->prefetch, WALK_BATCH);
    walk->count = count;
    walk->rows = walk->indices != NULL ? walk->row_lists[walk->batch % WALK_LOOKAHEAD]
                                       : view->rows + walk->first;
    look_ahead(walk, 2);
    if (view->is_float32)
        widen_batch(walk);
    walk->positions = walk->rows;
    if (view->is_scaled) {
        const size_t columns = space_columns(view->space);
        double *memory = walk->placing;

        space_place_prefetching(view->space, walk->rows, count, memory, &walk->prefetch);
        for (int i = 0; i < count; i++)
            walk->position_list[i] = memory + i * columns;
        walk->positions = walk->position_list;
    }
    return true;
}

/* The median of the values that are not NaN, which lie step apart; or 0. */
static double median_of_few(const double *values, int count, size_t step)
{
    double sorted[MIDDLE_ROWS_WITH_MISSING];
    int present = 0;

    for (int i = 0; i < count; i++) {
        double value = values[i * step];

        if (isnan(value))
            continue;

        /* An insertion with no branch to mispredict. */
        for (int j = 0; j < present; j++) {
            double other = sorted[j];

            sorted[j] = other < value ? other : value;
            value = other > value ? other : value;
        }
        sorted[present++] = value;
    }
    return present > 0 ? sorted[present / 2] : 0;
}

static double typical_reach(const double *positions, int count, const double *middle, int numbers)
{
    double reaches[MIDDLE_ROWS_WITH_MISSING];

    for (int i = 0; i < count; i++) {
        double reach = 0;

        for (int j = 0; j < numbers; j++) {
            double difference = fabs(positions[(size_t)i * numbers + j] - middle[j]);

            reach = difference > reach ? difference : reach;
        }
        reaches[i] = reach > 0 ? reach : NAN;
    }
    return median_of_few(reaches, count, 1);
}

double middle_memory(const Space *space)
{
    return (space_centre_width(space) + (double)MIDDLE_ROWS_WITH_MISSING * space->numbers) *
           sizeof(double);
}

double *view_middle(Host *host, const PointView *view, double *reach)
{
    const Space *space = view->space;
    const size_t numbers = space->numbers;
    const int count =
        (int)smaller(view->count, view->has_missing ? MIDDLE_ROWS_WITH_MISSING : MIDDLE_ROWS);
    double *middle = host_alloc(host, space_centre_width(space), sizeof(double));
    double *positions = host_alloc(host, count * numbers, sizeof(double));

    for (int i = 0; i < count; i++)
        memcpy(positions + i * numbers, view_position(view, 0, i * view->count / count),
               numbers * sizeof(double));
    for (size_t j = 0; j < numbers; j++) {
        middle[j] = median_of_few(positions + j, count, numbers);
        host_check_at(host, j, 64);
    }
    for (int j = 0; j < space->categories; j++) {
        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++)
            middle[numbers + level] = 1.0 / (space->level_start[j + 1] - space->level_start[j]);
    }
    if (reach != NULL)
        *reach = typical_reach(positions, count, middle, space->numbers);
    host_free(host, positions);
    return middle;
}
