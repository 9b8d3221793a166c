/*
 * Hartigan's method (Hartigan and Wong, 1979), in n * k * columns float8 steps a pass.
 *
 * Taking a row of weight w from a cluster of weight W saves w D W / (W - w), where D is its squared
 * distance, and giving it to another costs w D W / (W + w).  Between full passes, only the rows
 * that came close to moving are looked at.
 */
#include "engine/kmeans/hartigan.h"

#include <math.h>
#include <string.h>

/* A move must save this share, so that rounding cannot send a row back and forth. */
#define LEAST_SAVING 1e-9
/* A row is watched if moving it would cost less than this many times what it saves. */
#define CLOSE_CALL 1.2
#define WATCHED_PASSES 16

typedef struct Mover {
    Host *host;
    const PointView *view;
    int k;
    size_t width;
    double *values;
    Centres *centres;
    double *weights;   /* [k] */
    double *distances; /* [k] */
    int32_t *labels;
    int32_t *watched;
    int64_t watched_count;
    int64_t rows_seen;
} Mover;

static void count_row(Mover *mover)
{
    const int64_t values =
        (int64_t)mover->k * (space_columns(mover->view->space) + 4) + (int64_t)mover->width;

    host_check_at(mover->host, mover->rows_seen++, values);
}

/* Add a row to a cluster's mean, or with a negative weight take it out. */
static void add_to_mean(Mover *mover, int cluster, const double *position, double weight)
{
    const Space *space = mover->view->space;
    double *centre = mover->values + cluster * mover->width;

    mover->weights[cluster] += weight;

    const double share = weight / mover->weights[cluster];

    if (share == 1) {
        centre_move_onto(space, centre, position);
        return;
    }
    for (int j = 0; j < space->numbers; j++)
        centre[j] += share * (position[j] - centre[j]);
    for (size_t j = space->numbers; j < mover->width; j++)
        centre[j] *= 1 - share;
    for (int j = 0; j < space->categories; j++)
        centre[space->numbers + space->level_start[j] + (int)position[space->numbers + j]] += share;
    centre_set_shares(space, centre, centre + space->numbers, 0);
}

static void start_from_nearest(Mover *mover)
{
    const PointView *view = mover->view;
    double distance;

    memset(mover->weights, 0, mover->k * sizeof(double));
    for (int64_t row = 0; row < view->count; row++) {
        mover->labels[row] = centres_nearest(mover->centres, view->rows[row], &distance);
        add_to_mean(mover, mover->labels[row], view->rows[row], view_weight(view, row));
        count_row(mover);
    }
    centres_load(mover->host, mover->centres, mover->k, mover->values);
}

static void move_row(Mover *mover, int64_t row, int from, int to)
{
    const double weight = view_weight(mover->view, row);

    add_to_mean(mover, from, mover->view->rows[row], -weight);
    add_to_mean(mover, to, mover->view->rows[row], weight);
    centres_replace(mover->centres, from, mover->values + from * mover->width);
    centres_replace(mover->centres, to, mover->values + to * mover->width);
    mover->labels[row] = to;
}

typedef enum Outcome { ROW_STAYS, ROW_NEARLY_MOVES, ROW_MOVES } Outcome;

static Outcome consider(Mover *mover, int64_t row)
{
    const int from = mover->labels[row];
    const double weight = view_weight(mover->view, row);
    const double *weights = mover->weights;
    double *distances = mover->distances;

    count_row(mover);
    centres_distances(mover->centres, mover->view->rows[row], distances);
    if (weights[from] - weight <= LEAST_SAVING * weights[from])
        return ROW_STAYS;

    const double saving = distances[from] * (weights[from] / (weights[from] - weight));
    double cheapest = CLOSE_CALL * saving;
    int to = -1;

    distances[from] = INFINITY;
    for (int cluster = 0; cluster < mover->k; cluster++) {
        if (distances[cluster] * weights[cluster] < cheapest * (weights[cluster] + weight)) {
            cheapest = distances[cluster] * (weights[cluster] / (weights[cluster] + weight));
            to = cluster;
        }
    }
    if (to < 0 || cheapest >= saving * (1 - LEAST_SAVING))
        return to < 0 ? ROW_STAYS : ROW_NEARLY_MOVES;
    move_row(mover, row, from, to);
    return ROW_MOVES;
}

/* These two return whether a row moved. */
static bool pass_over_all(Mover *mover)
{
    bool moved = false;

    mover->watched_count = 0;
    for (int64_t row = 0; row < mover->view->count; row++) {
        Outcome outcome = consider(mover, row);

        mover->watched[mover->watched_count] = (int32_t)row;
        mover->watched_count += outcome != ROW_STAYS;
        moved |= outcome == ROW_MOVES;
    }
    return moved;
}

static bool pass_over_watched(Mover *mover)
{
    bool moved = false;

    for (int64_t i = 0; i < mover->watched_count; i++)
        moved |= consider(mover, mover->watched[i]) == ROW_MOVES;
    return moved;
}

static size_t scratch_bytes(int64_t count, int k)
{
    return 2 * (k * sizeof(double) + count * sizeof(int32_t));
}

double hartigan_memory(const Space *space, int64_t count, int k)
{
    return (double)scratch_bytes(count, k) + centres_memory(space, k);
}

void hartigan(Host *host, const PointView *view, int k, double *centres, int passes)
{
    Mover mover = {.host = host,
                   .view = view,
                   .k = k,
                   .width = space_centre_width(view->space),
                   .values = centres,
                   .centres = centres_prepare(host, view->space, k, centres),
                   .weights = host_alloc(host, scratch_bytes(view->count, k), 1)};

    mover.distances = mover.weights + k;
    mover.labels = (int32_t *)(mover.distances + k);
    mover.watched = mover.labels + view->count;
    start_from_nearest(&mover);
    while (pass_over_all(&mover) && --passes > 0) {
        for (int pass = 0; pass < WATCHED_PASSES && pass_over_watched(&mover); pass++)
            ;
    }
    host_free(host, mover.weights);
    centres_free(host, mover.centres);
}
