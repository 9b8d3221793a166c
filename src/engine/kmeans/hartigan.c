/*
 * Hartigan's method (Hartigan and Wong, "Algorithm AS 136: a k-means clustering algorithm", 1979),
 * in n * k * columns float8 steps a pass.  It matters when clusters have few rows: on a table of
 * 440 wholesale customers with k = 4, it brings 98 seeds in 100 within 0.1% of the best SSE,
 * not 37.
 *
 * Taking a row of weight w from a cluster of weight W saves w D W / (W - w), where D is its squared
 * distance, and giving it to another costs w D W / (W + w).  Between full passes, only the rows
 * that came close to moving are looked at.
 */
#include "engine/kmeans/hartigan.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* A move must save this share, so that rounding cannot send a row back and forth. */
#define LEAST_SAVING 1e-9
/* A row is watched if moving it would cost less than this many times what it saves. */
#define CLOSE_CALL 1.2
#define FULL_PASSES 3
#define WATCHED_PASSES 16

typedef struct Mover {
    const Lloyd *lloyd;
    Centres *centres;
    double *weights;   /* [k] */
    double *distances; /* [k] */
    int32_t *labels;
    int32_t *watched;
    int64_t watched_count;
} Mover;

/* Add a row to a cluster's mean, or with a negative weight take it out. */
static void add_to_mean(Mover *mover, int cluster, const double *position, double weight)
{
    const Space *space = mover->lloyd->view->space;
    double *centre = lloyd_centre(mover->lloyd, cluster);
    const double share = weight / (mover->weights[cluster] += weight);

    for (int j = 0; j < space->numbers; j++)
        centre[j] += share * (position[j] - centre[j]);
    for (size_t j = space->numbers; j < mover->lloyd->width; j++)
        centre[j] *= 1 - share;
    for (int j = 0; j < space->categories; j++)
        centre[space->numbers + space->level_start[j] + (int)position[space->numbers + j]] += share;
    centre_set_shares(space, centre, centre + space->numbers, 0);
    centres_replace(mover->centres, cluster, centre);
}

typedef enum Outcome { ROW_STAYS, ROW_NEARLY_MOVES, ROW_MOVES } Outcome;

static Outcome consider(Mover *mover, int64_t row)
{
    const double *position = mover->lloyd->view->rows[row];
    const double weight = view_weight(mover->lloyd->view, row);
    const double *weights = mover->weights;
    double *distances = mover->distances;
    const int from = mover->labels[row];
    int to = -1;

    if (weights[from] - weight <= LEAST_SAVING * weights[from])
        return ROW_STAYS;
    centres_distances(mover->centres, position, distances);

    const double saving = distances[from] * (weights[from] / (weights[from] - weight));
    double cheapest = CLOSE_CALL * saving;

    distances[from] = INFINITY;
    for (int cluster = 0; cluster < mover->lloyd->k; cluster++) {
        if (distances[cluster] * weights[cluster] < cheapest * (weights[cluster] + weight)) {
            cheapest = distances[cluster] * (weights[cluster] / (weights[cluster] + weight));
            to = cluster;
        }
    }
    if (to < 0 || cheapest >= saving * (1 - LEAST_SAVING))
        return to < 0 ? ROW_STAYS : ROW_NEARLY_MOVES;
    add_to_mean(mover, from, position, -weight);
    add_to_mean(mover, to, position, weight);
    mover->labels[row] = to;
    return ROW_MOVES;
}

/* Over the watched rows, or over all, which renews that list.  Returns whether any moved. */
static bool run_pass(Host *host, Mover *mover, bool is_full)
{
    const Lloyd *lloyd = mover->lloyd;
    const int64_t count = is_full ? lloyd->view->count : mover->watched_count;
    bool moved = false;

    mover->watched_count = is_full ? 0 : count;
    for (int64_t i = 0; i < count; i++) {
        const Outcome outcome = consider(mover, is_full ? i : mover->watched[i]);

        if (is_full && outcome != ROW_STAYS)
            mover->watched[mover->watched_count++] = (int32_t)i;
        moved |= outcome == ROW_MOVES;
        host_check_at(
            host, i, (int64_t)lloyd->k * space_columns(lloyd->view->space) + (int64_t)lloyd->width);
    }
    return moved;
}

void hartigan(Host *host, Lloyd *lloyd)
{
    const PointView *view = lloyd->view;
    const size_t k = lloyd->k;
    Mover mover = {lloyd, .weights = host_alloc(host, 2 * k + view->count, sizeof(double))};

    assert(view->placed && hartigan_applies(view->space, view->has_missing));
    mover.distances = mover.weights + k;
    mover.labels =
        memcpy(mover.distances + k, lloyd->assigner.labels, view->count * sizeof(int32_t));
    mover.watched = mover.labels + view->count;
    for (int cluster = 0; cluster < lloyd->k; cluster++) {
        mover.weights[cluster] = sums_record(&lloyd->sums, cluster)[RECORD_WEIGHT];
        sums_move_centre(&lloyd->sums, cluster, lloyd_centre(lloyd, cluster));
    }
    mover.centres = centres_prepare(host, view->space, lloyd->k, lloyd->centres);
    for (int full = 1; run_pass(host, &mover, true) && full < FULL_PASSES; full++) {
        for (int pass = 0; pass < WATCHED_PASSES && run_pass(host, &mover, false); pass++)
            ;
    }
    host_free_all(host, mover.weights, mover.centres);
}
