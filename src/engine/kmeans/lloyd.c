/*
 * Lloyd's algorithm (1982): label each row by its nearest centre, move each centre to the mean of
 * its rows, and repeat.  An iteration takes at most n * k * columns steps.
 */
#include "engine/kmeans/lloyd.h"

#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

Lloyd lloyd_create(Host *host, const PointView *view, int capacity)
{
    const size_t width = space_centre_width(view->space);

    return (Lloyd){.view = view,
                   .capacity = capacity,
                   .width = width,
                   .centres = host_alloc(host, capacity + 1, width * sizeof(double)),
                   .assigner = assigner_create(host, view, capacity)};
}

void lloyd_free(Host *host, Lloyd *lloyd)
{
    sums_free(host, &lloyd->sums);
    assigner_free(host, &lloyd->assigner);
    host_free(host, lloyd->centres);
}

double lloyd_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    return (capacity + 1.0) * space_centre_width(space) * sizeof(double) +
           assigner_memory(host, space, count, capacity) + sums_memory(space, count, capacity);
}

void lloyd_set_centres(Lloyd *lloyd, int k, const double *centres)
{
    lloyd->k = k;
    memcpy(lloyd->centres, centres, k * lloyd->width * sizeof(double));
}

int64_t lloyd_assign(Host *host, Lloyd *lloyd)
{
    int64_t moved = assign(host, &lloyd->assigner, lloyd->k, lloyd->centres);

    lloyd->uncounted += moved;
    return moved;
}

/* The row of this range that is farthest from its centre, or -1 if all lie on theirs. */
static int64_t farthest_row(Host *host, const double *costs, int64_t first, int64_t end)
{
    int64_t farthest = -1;
    double largest = 0;

    for (int64_t row = first; row < end; row++) {
        if (costs[row] > largest) {
            largest = costs[row];
            farthest = row;
        }
        host_check_at(host, row, 1);
    }
    return farthest;
}

/* Each centre to place takes the farthest row of its own stretch of the view. */
static bool place_on_far_rows(Host *host, Lloyd *lloyd, int places, const double *sizes,
                              size_t step)
{
    const PointView *view = lloyd->view;
    const int old_k = lloyd->k;
    double *costs = host_alloc(host, view->count, sizeof(double));
    int next = 0;

    measure_costs(host, &lloyd->assigner, costs);
    for (int64_t place = 0; place < places; place++) {
        int64_t row = farthest_row(host, costs, place * view->count / places,
                                   (place + 1) * view->count / places);

        if (row < 0)
            continue;
        while (next < old_k && sizes[next * step] > 0)
            next++;

        double *centre = lloyd_centre(lloyd, next++);

        memcpy(centre, lloyd_centre(lloyd, lloyd->assigner.labels[row]),
               lloyd->width * sizeof(double));
        centre_move_onto(view->space, centre, view_position(view, 0, row));
        host_check(host);
    }
    host_free(host, costs);
    lloyd->k = (int)larger(old_k, next);
    return next > 0;
}

static void drop_empty(Lloyd *lloyd, const double *sizes, size_t step)
{
    int kept = 0;

    for (int cluster = 0; cluster < lloyd->k; cluster++) {
        if (sizes[cluster * step] > 0)
            memmove(lloyd_centre(lloyd, kept++), lloyd_centre(lloyd, cluster),
                    lloyd->width * sizeof(double));
    }
    lloyd->k = kept;
}

bool lloyd_fill(Host *host, Lloyd *lloyd, int wanted, const double *sizes, size_t step)
{
    int empty = 0;

    for (int cluster = 0; cluster < lloyd->k; cluster++)
        empty += sizes[cluster * step] == 0;

    int places = empty + (int)larger(wanted - lloyd->k, 0);

    if (places > 0 && place_on_far_rows(host, lloyd, places, sizes, step))
        return true;
    if (empty > 0)
        drop_empty(lloyd, sizes, step);
    return empty > 0;
}

static void update_sums(Host *host, Lloyd *lloyd)
{
    if (lloyd->sums.view == NULL)
        lloyd->sums = sums_create(host, lloyd->view, lloyd->capacity);
    sums_update(host, &lloyd->sums, &lloyd->assigner, lloyd->uncounted);
    lloyd->uncounted = 0;
}

double lloyd_variance(Host *host, Lloyd *lloyd)
{
    update_sums(host, lloyd);
    return sums_variance(&lloyd->sums);
}

/* Returns how many labels changed. */
static int64_t assign_and_sum(Host *host, Lloyd *lloyd, int wanted)
{
    int64_t moved = 0;

    do {
        moved += lloyd_assign(host, lloyd);
        update_sums(host, lloyd);
    } while (lloyd_fill(host, lloyd, wanted, lloyd->sums.records + RECORD_ROWS,
                        lloyd->sums.record_size));
    return moved;
}

/* Returns whether the moves were within the limits. */
static bool move_centres(Host *host, Lloyd *lloyd, double squared_move_limit, double gain_limit)
{
    double *before = lloyd_centre(lloyd, lloyd->capacity);
    double largest = 0;
    double gain = 0;

    for (int cluster = 0; cluster < lloyd->k; cluster++) {
        double *centre = lloyd_centre(lloyd, cluster);

        memcpy(before, centre, lloyd->width * sizeof(double));
        sums_move_centre(&lloyd->sums, cluster, centre);

        double squared_move = centre_sqdist(lloyd->view->space, before, centre);

        largest = squared_move > largest ? squared_move : largest;
        gain += squared_move * sums_record(&lloyd->sums, cluster)[RECORD_WEIGHT];
        host_check_at(host, cluster, (int64_t)lloyd->width);
    }
    return largest < squared_move_limit && gain < gain_limit;
}

Progress lloyd_run(Host *host, Lloyd *lloyd, int wanted, Limits limits)
{
    double squared_move_limit = limits.tolerance * limits.tolerance;

    assign_and_sum(host, lloyd, wanted);
    if (limits.tolerance > 0 && isfinite(limits.tolerance))
        squared_move_limit *= sums_variance(&lloyd->sums);
    for (int done = 0; done < limits.iterations; done++) {
        bool is_close = move_centres(host, lloyd, squared_move_limit, limits.gain);

        if (assign_and_sum(host, lloyd, wanted) == 0)
            return (Progress){done + 1, ENDED_SETTLED};
        if (is_close)
            return (Progress){done + 1, ENDED_CLOSE};
    }
    return (Progress){limits.iterations, ENDED_AT_LIMIT};
}
