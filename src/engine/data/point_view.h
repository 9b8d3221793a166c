/*
 * A view gives the positions of weighted rows, a batch at a time.  Rows are stored in the user's
 * units and scaled as they are read, which saves a second copy.  A placed view needs no scaling,
 * because its rows are positions already: a sample is one.
 */
#ifndef ENGINE_DATA_POINT_VIEW_H
#define ENGINE_DATA_POINT_VIEW_H

#include "engine/data/points.h"
#include "engine/runtime/prefetch.h"

/* A batch has this many rows, or a quarter as many when they are long.  Only the last has fewer. */
#define WALK_BATCH 32
/* For the rows of a batch and of the two after it. */
#define WALK_LOOKAHEAD 3

typedef struct PointView {
    const Space *space;
    int64_t count;
    const double **rows;
    double *weights; /* NULL when all are 1 */
    uint64_t *keys;  /* in a sample: a hash of each row as it arrived, for draws; or else NULL */
    bool has_missing;
    bool is_cached;  /* the rows are few, or lie in order, and need no prefetching */
    bool placed;     /* the rows are their own positions */
    bool is_float32; /* see rows.h.  Such a view is never placed, and a walk widens its rows */
    bool is_scaled;  /* a position differs from its row */
    double *memory;  /* what it owns: a sample's rows, or where each worker places a batch */
} PointView;

/* A view of the points, which must outlive it. */
PointView view_of_points(Host *host, const Points *points);
void view_free(Host *host, PointView *view);

/* Centres as rows, to say where rows will lie before any has come.  Free its rows afterwards. */
PointView view_of_centres(Host *host, const Space *space, int k, const double *centres);

/* The bytes that view_of_points takes. */
double view_memory(const Host *host, const Space *space);

static inline double view_weight(const PointView *view, int64_t index)
{
    return view->weights != NULL ? view->weights[index] : 1;
}

/* One row as doubles, which lasts until this worker next reads the view.  Safe in a task. */
const double *view_row(const PointView *view, int worker, int64_t index);

/* The same for its position. */
const double *view_position(const PointView *view, int worker, int64_t index);

/*
 * A centre among the bulk of the rows, whatever the outliers: the medians of a few rows, and equal
 * shares of the levels.  Unless reach is NULL, it gets how far those rows typically lie from there.
 */
double *view_middle(Host *host, const PointView *view, double *reach);
double middle_memory(const Space *space);

/* A pass over some rows, a batch at a time.  It is quickest if its user calls prefetch_rows. */
typedef struct Walk {
    const PointView *view;
    const int32_t *indices;
    int64_t end;
    int worker;

    /* The batch: entries first to first + count - 1 of the indices, or else of the view. */
    int64_t first;
    int count;
    const double *const *rows;
    const double *const *positions;
    Prefetch prefetch; /* the rows of the batch after next, unless they are in cache */

    double
        *placing; /* where a scaled view's next batch is placed; the user may point it elsewhere */

    unsigned batch;
    const double *row_lists[WALK_LOOKAHEAD][WALK_BATCH];
    const double *widened_list[WALK_BATCH];
    const double *position_list[WALK_BATCH];
} Walk;

/* Start on entries first to end - 1 of the indices, or of the view if they are NULL. */
void walk_start(Walk *walk, const PointView *view, int worker, const int32_t *indices,
                int64_t first, int64_t end);

/* Step to the next batch, if there is one. */
bool walk_next(Walk *walk);

/* Where a row of the batch is in the view. */
static inline int64_t walk_index(const Walk *walk, int i)
{
    return walk->indices != NULL ? walk->indices[walk->first + i] : walk->first + i;
}

#endif
