#include "engine/data/point_view.h"

#define LINE_DOUBLES 8
#define SMALL_BATCH_COLUMNS 64
#define CACHED_VALUES 32768

static int batch_rows(const Space *space)
{
    return space_columns(space) <= SMALL_BATCH_COLUMNS ? WALK_BATCH : WALK_BATCH / 4;
}

/* Whole cache lines, so that workers share none. */
static int64_t room_doubles(const Space *space, int64_t count)
{
    int64_t doubles = smaller(count, batch_rows(space)) * space_columns(space);

    return divide_up(doubles, LINE_DOUBLES) * LINE_DOUBLES;
}

PointView view_of_points(Host *host, const Points *points)
{
    PointView view = {.space = points->space,
                      .count = points->count,
                      .rows = points->rows,
                      .weights = points->weights,
                      .has_missing = points->has_missing,
                      .is_cached = points->count * space_columns(points->space) <= CACHED_VALUES,
                      .placed = space_changes_nothing(points->space)};

    if (!view.placed)
        view.room =
            host_alloc(host, host->threads * room_doubles(view.space, view.count), sizeof(double));
    return view;
}

void view_free(Host *host, PointView *view)
{
    host_free(host, view->room);
    view->room = NULL;
}

double view_memory(const Host *host, const Space *space)
{
    return (double)host->threads * (double)room_doubles(space, WALK_BATCH) * sizeof(double);
}

static double *worker_room(const PointView *view, int worker)
{
    return view->room + worker * room_doubles(view->space, view->count);
}

const double *view_position(const PointView *view, int worker, int64_t index)
{
    if (view->placed)
        return view->rows[index];
    space_place(view->space, view->rows + index, 1, worker_room(view, worker));
    return worker_room(view, worker);
}

/* The rows of the batch that begins at this entry. */
static const double *const *rows_from(const Walk *walk, int64_t first, int count,
                                      const double **room)
{
    const double *const *rows = walk->view->rows;
    const int32_t *indices = walk->indices;

    if (indices == NULL)
        return rows + first;
    for (int i = 0; i < count; i++)
        room[i] = rows[indices[first + i]];
    if (!walk->view->is_cached) {
        for (int64_t i = first + count, end = smaller(i + count, walk->end); i < end; i++)
            __builtin_prefetch(&rows[indices[i]]);
    }
    return room;
}

/* Find the rows of the batch that comes so many after this one. */
static void look_ahead(Walk *walk, int batches)
{
    const PointView *view = walk->view;
    const int64_t first =
        smaller(walk->first + (int64_t)batches * batch_rows(view->space), walk->end);
    const int count = (int)smaller(batch_rows(view->space), walk->end - first);
    const double *const *rows =
        rows_from(walk, first, count, walk->row_room[(walk->batch + batches) % WALK_ROOMS]);

    walk->prefetch =
        prefetch_of_rows(rows, view->is_cached ? 0 : count, space_columns(view->space));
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
    look_ahead(walk, 0);
    prefetch_rows(&walk->prefetch, WALK_BATCH);
    look_ahead(walk, 1);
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
    walk->rows =
        walk->indices != NULL ? walk->row_room[walk->batch % WALK_ROOMS] : view->rows + walk->first;
    look_ahead(walk, 2);
    walk->positions = walk->rows;
    if (!view->placed) {
        const size_t columns = space_columns(view->space);
        double *room = worker_room(view, walk->worker);

        space_place_prefetching(view->space, walk->rows, count, room, &walk->prefetch);
        for (int i = 0; i < count; i++)
            walk->position_room[i] = room + i * columns;
        walk->positions = walk->position_room;
    }
    return true;
}
