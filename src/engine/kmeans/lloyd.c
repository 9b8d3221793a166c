/*
 * Lloyd's algorithm ("Least squares quantization in PCM", 1982): label each row by its nearest
 * centre, move each centre to the mean of its rows, and repeat.  An iteration takes at most
 * n * k * columns steps.
 *
 * lloyd_run is the only such loop over rows in memory.  It gets the means in one of two ways: from
 * running sums, which read only the rows that changed cluster, or from a tally of every row, which
 * is slower but gives the means that a model reports, to the last bit.
 */
#include "engine/kmeans/lloyd.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/*
 * A tally is not taken again for a move of the centres that is lost in the rounding of its SSE:
 * one that gains less than this share of it, about (1000 * DBL_EPSILON)^2, over so many rows.
 */
#define NEGLIGIBLE_GAIN 1e-26
#define NEGLIGIBLE_FROM_ROWS 1000

static Lloyd create(Host *host, const PointView *view, int capacity, Assigner assigner)
{
    const size_t width = space_centre_width(view->space);

    return (Lloyd){.view = view,
                   .capacity = capacity,
                   .width = width,
                   .centres = host_alloc(host, capacity + 1, width * sizeof(double)),
                   .assigner = assigner};
}

Lloyd lloyd_create(Host *host, const PointView *view, int capacity)
{
    return create(host, view, capacity, assigner_create(host, view, capacity));
}

Lloyd lloyd_create_screened(Host *host, const PointView *view, int capacity)
{
    return create(host, view, capacity, assigner_create_screened(host, view, capacity));
}

void lloyd_free(Host *host, Lloyd *lloyd)
{
    sums_free(host, &lloyd->sums);
    tally_free(host, &lloyd->tally);
    assigner_free(host, &lloyd->assigner);
    host_free(host, lloyd->centres);
}

static double own_memory(const Space *space, int64_t count, int capacity)
{
    return (capacity + 1.0) * space_centre_width(space) * sizeof(double) +
           sums_memory(space, count, capacity);
}

double lloyd_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    return own_memory(space, count, capacity) + assigner_memory(host, space, count, capacity);
}

double lloyd_screened_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    return own_memory(space, count, capacity) +
           assigner_screened_memory(host, space, count, capacity);
}

void lloyd_set_centres(Lloyd *lloyd, int k, const double *centres)
{
    assert(k <= lloyd->capacity);
    lloyd->k = k;
    memcpy(lloyd->centres, centres, k * lloyd->width * sizeof(double));
}

int64_t lloyd_assign(Host *host, Lloyd *lloyd)
{
    return assign(host, &lloyd->assigner, lloyd->k, lloyd->centres, NULL);
}

/* By the tally, or if that is NULL by the running sums. */
static bool is_empty(const Lloyd *lloyd, const Tally *tally, int cluster)
{
    return (tally != NULL ? tally->totals[cluster].rows
                          : sums_record(&lloyd->sums, cluster)[RECORD_ROWS]) == 0;
}

/* The rows are cut into one range per centre to place, which takes its range's costliest row. */
bool lloyd_fill_empty(Host *host, Lloyd *lloyd, const Tally *tally, int wanted)
{
    const PointView *view = lloyd->view;
    const int old_k = lloyd->k;
    int64_t ranges = larger(wanted - old_k, 0);
    int next = 0;

    assert(wanted <= lloyd->capacity);
    for (int cluster = 0; cluster < old_k; cluster++)
        ranges += is_empty(lloyd, tally, cluster);
    if (ranges == 0)
        return false;

    double *costs = host_alloc(host, view->count, sizeof(double));

    measure_costs(host, &lloyd->assigner, costs);
    for (int64_t range = 0, row = 0; range < ranges; range++) {
        int64_t farthest = row;

        for (; row < (range + 1) * view->count / ranges; row++) {
            farthest = costs[row] > costs[farthest] ? row : farthest;
            host_check_at(host, row, 1);
        }
        if (farthest == row || costs[farthest] == 0)
            continue;
        while (next < old_k && !is_empty(lloyd, tally, next))
            next++;

        double *centre = lloyd_centre(lloyd, next++);

        /* For the features that the row lacks, the centre takes those of the row's old centre. */
        memmove(centre, lloyd_centre(lloyd, lloyd->assigner.labels[farthest]),
                lloyd->width * sizeof(double));
        centre_move_onto(view->space, centre, view_position(view, 0, farthest));
        host_check(host);
    }
    host_free(host, costs);
    lloyd->k = (int)larger(old_k, next);
    return next > 0;
}

/* Returns whether there was any to drop. */
static bool drop_empty(Lloyd *lloyd, const Tally *tally)
{
    const int old_k = lloyd->k;

    lloyd->k = 0;
    for (int cluster = 0; cluster < old_k; cluster++) {
        if (!is_empty(lloyd, tally, cluster) && lloyd->k++ < cluster)
            memcpy(lloyd_centre(lloyd, lloyd->k - 1), lloyd_centre(lloyd, cluster),
                   lloyd->width * sizeof(double));
    }
    return lloyd->k < old_k;
}

static void update_sums(Host *host, Lloyd *lloyd)
{
    if (lloyd->sums.view == NULL)
        lloyd->sums = sums_create(host, lloyd->view, lloyd->capacity);
    sums_update(host, &lloyd->sums, &lloyd->assigner);
}

/*
 * The assignment step, repeated until no cluster is empty.  It brings the tally up to date, or if
 * that is NULL the running sums, and returns how many labels changed.
 */
static int64_t assign_rows(Host *host, Lloyd *lloyd, int wanted, Tally *tally, bool is_stale)
{
    int64_t moved = 0;

    do {
        moved += lloyd_assign(host, lloyd);
        if (tally == NULL)
            update_sums(host, lloyd);
        else if (moved > 0 || is_stale) {
            tally_free(host, tally);
            *tally = tally_create(host, lloyd->view->space, lloyd->k);
            tally_add(host, tally, lloyd->view, lloyd->assigner.centres, lloyd->assigner.labels);
        }
        is_stale = true;
    } while (lloyd_fill_empty(host, lloyd, tally, wanted) || drop_empty(lloyd, tally));
    return moved;
}

typedef struct Movement {
    double largest;      /* squared distance that any centre moved */
    double gain;         /* what the moves took off the SSE */
    bool outdates_tally; /* its distances are no longer those to the centres */
} Movement;

/* The update step: move each centre to its mean in the tally, or if that is NULL in the sums. */
static Movement move_centres(Host *host, Lloyd *lloyd, const Tally *tally)
{
    const Space *space = lloyd->view->space;
    const double negligible = lloyd->view->count >= NEGLIGIBLE_FROM_ROWS ? NEGLIGIBLE_GAIN : 0;
    double *before = lloyd_centre(lloyd, lloyd->capacity);
    Movement movement = {0};

    for (int cluster = 0; cluster < lloyd->k; cluster++) {
        double *centre = lloyd_centre(lloyd, cluster);
        double weight = tally != NULL ? tally->totals[cluster].weight
                                      : sums_record(&lloyd->sums, cluster)[RECORD_WEIGHT];

        memcpy(before, centre, lloyd->width * sizeof(double));
        if (tally != NULL)
            tally_move_centre(space, tally, cluster, centre);
        else
            sums_move_centre(&lloyd->sums, cluster, centre);

        const double move = centre_sqdist(space, before, centre);

        movement.largest = move > movement.largest ? move : movement.largest;
        movement.gain += move * weight;
        movement.outdates_tally |=
            tally != NULL && move > 0 && move * weight >= negligible * tally->totals[cluster].sse;
        host_check_at(host, cluster, (int64_t)lloyd->width);
    }
    return movement;
}

Progress lloyd_run(Host *host, Lloyd *lloyd, int wanted, LloydOptions options)
{
    Tally *tally = options.is_exact ? &lloyd->tally : NULL;
    double close_move = options.tolerance * options.tolerance;
    Progress progress = {0, ENDED_AT_LIMIT};

    assert(options.is_exact || options.observer == NULL);
    assign_rows(host, lloyd, wanted, tally, true);
    if (options.tolerance > 0 && isfinite(options.tolerance)) {
        if (options.is_exact)
            update_sums(host, lloyd);
        close_move *= sums_variance(&lloyd->sums);
    }
    for (;; progress.iterations++) {
        if (options.observer != NULL) {
            host_join_threads(host);
            options.observer(options.observer_context,
                             &(KmeansFit){lloyd->k, lloyd->centres, lloyd->assigner.labels,
                                          lloyd->tally, progress.iterations,
                                          progress.ending != ENDED_AT_LIMIT, NULL});
        }
        if (progress.ending != ENDED_AT_LIMIT || progress.iterations >= options.iterations)
            return progress;

        const Movement movement = move_centres(host, lloyd, tally);

        if (assign_rows(host, lloyd, wanted, tally, movement.outdates_tally) == 0)
            progress.ending = ENDED_SETTLED;
        else if (movement.largest < close_move && movement.gain < options.gain)
            progress.ending = ENDED_CLOSE;
    }
}
