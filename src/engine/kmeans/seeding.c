/*
 * Greedy k-means++ (Arthur and Vassilvitskii, 2007), in n * k * trials * columns float8 steps.
 *
 * Each step draws a few rows with chances in proportion to their weighted squared distance from the
 * centres so far, and keeps the one that lowers the SSE most.  Random seeding is the same with one
 * trial, and with every distance above 0 taken as equal.
 */
#include "engine/kmeans/seeding.h"

#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

#define PART_VALUES 4096

typedef struct Seeder {
    const PointView *view;
    int64_t part_rows;
    int64_t parts;
    double *middle; /* fills the gaps of a row that becomes a centre */
    Centres *trials;
    double *trial_values;
    double ceiling; /* of every cost */
    int chosen;     /* the trial that became the last centre, or -1 */
    double *costs;  /* [rows][MAX_TRIALS]: to the nearest centre, were that trial chosen */
    double *totals; /* [parts][MAX_TRIALS]: their weighted sums */
} Seeder;

static double cost_of(const Seeder *seeder, int64_t row)
{
    return seeder->chosen < 0 ? seeder->ceiling : seeder->costs[row * MAX_TRIALS + seeder->chosen];
}

static void try_part(void *argument, int64_t part, int worker)
{
    const Seeder *seeder = argument;
    double totals[MAX_TRIALS] = {0};
    double ceilings[WALK_BATCH];
    double weights[WALK_BATCH];
    Walk walk;

    walk_start(&walk, seeder->view, worker, NULL, part * seeder->part_rows,
               smaller((part + 1) * seeder->part_rows, seeder->view->count));
    while (walk_next(&walk)) {
        for (int i = 0; i < walk.count; i++) {
            ceilings[i] = cost_of(seeder, walk.first + i);
            weights[i] = view_weight(seeder->view, walk.first + i);
        }
        centres_try(seeder->trials, &(Trial){walk.positions, walk.count, ceilings, weights},
                    seeder->costs + walk.first * MAX_TRIALS, totals);
    }
    memcpy(seeder->totals + part * MAX_TRIALS, totals, sizeof totals);
}

static double total_of(const Seeder *seeder, int trial)
{
    double total = 0;

    for (int64_t part = 0; part < seeder->parts; part++)
        total += seeder->totals[part * MAX_TRIALS + trial];
    return total;
}

/* The first centre is drawn by weight alone. */
static int64_t draw_first(const PointView *view, Random *random)
{
    double prefetch = 0;
    int64_t row = 0;

    for (int64_t i = 0; i < view->count; i++)
        prefetch += view_weight(view, i);
    prefetch *= random_unit(random);
    for (; row < view->count - 1 && prefetch >= view_weight(view, row); row++)
        prefetch -= view_weight(view, row);
    return row;
}

/* The row at which the running cost passes the target.  Rounding never picks one of cost 0. */
static int64_t draw_by_cost(const Seeder *seeder, double target)
{
    int64_t first = 0;
    int64_t drawn = 0;
    double left = target;

    for (int64_t part = 0; part < seeder->parts && left >= 0; part++) {
        double total = seeder->totals[part * MAX_TRIALS + seeder->chosen];

        if (total > 0) {
            first = part * seeder->part_rows;
            target = left;
            left -= total;
        }
    }
    for (int64_t row = first, end = smaller(first + seeder->part_rows, seeder->view->count);
         row < end && target >= 0; row++) {
        double cost = view_weight(seeder->view, row) * cost_of(seeder, row);

        drawn = cost > 0 ? row : drawn;
        target -= cost;
    }
    return drawn;
}

static void make_centre(const Seeder *seeder, int64_t row, double *centre)
{
    const Space *space = seeder->view->space;

    if (seeder->middle != NULL)
        memcpy(centre, seeder->middle, space_centre_width(space) * sizeof(double));
    centre_move_onto(space, centre, view_position(seeder->view, 0, row));
}

/* Choose the best of so many trial values, and return the SSE with it. */
static double choose_trial(Host *host, Seeder *seeder, int trials)
{
    const PointView *view = seeder->view;
    double least = INFINITY;

    centres_load(host, seeder->trials, trials, seeder->trial_values);
    host_run(host, try_part, seeder, seeder->parts,
             (double)view->count * (4 + 0.6 * space_columns(view->space)));
    for (int trial = 0; trial < trials; trial++) {
        double total = total_of(seeder, trial);

        seeder->chosen = total < least ? trial : seeder->chosen;
        least = total < least ? total : least;
    }
    return least;
}

static int64_t part_rows(const Space *space)
{
    return larger(PART_VALUES / (space_columns(space) + 8), WALK_BATCH);
}

static int64_t scratch_doubles(const Space *space, int64_t count)
{
    return MAX_TRIALS * (count + divide_up(count, part_rows(space)) + space_centre_width(space));
}

double seeding_memory(const Space *space, int64_t count, int k)
{
    const int64_t size = pilot_size(count, k);

    return sample_memory(space, size) + (double)scratch_doubles(space, size) * sizeof(double) +
           centres_memory(space, MAX_TRIALS) + middle_memory(space);
}

static Seeder seeder_create(Host *host, const PointView *view, Seeding seeding)
{
    const Space *space = view->space;
    Seeder seeder = {.view = view,
                     .part_rows = part_rows(space),
                     .parts = divide_up(view->count, part_rows(space)),
                     .middle = view->has_missing ? view_middle(host, view, NULL) : NULL,
                     .trials = centres_create(host, space, MAX_TRIALS),
                     .ceiling = seeding == SEEDING_RANDOM ? 1e-200 : INFINITY,
                     .chosen = -1,
                     .costs =
                         host_alloc(host, scratch_doubles(space, view->count), sizeof(double))};

    seeder.totals = seeder.costs + view->count * MAX_TRIALS;
    seeder.trial_values = seeder.totals + seeder.parts * MAX_TRIALS;
    return seeder;
}

int seed_centres(Host *host, const PointView *all, Seeding seeding, int k, Random *random,
                 double *centres)
{
    PointView pilot = sample_view(host, all, pilot_size(all->count, k), (Interest){0}, random);
    const PointView *view = &pilot;
    const size_t width = space_centre_width(view->space);
    const int trials = seeding == SEEDING_RANDOM ? 1 : k < 16 ? MAX_TRIALS / 2 : MAX_TRIALS;
    Seeder seeder = seeder_create(host, view, seeding);
    double sse = 1;
    int placed = 0;

    for (; placed < k && sse > 0; placed++) {
        if (placed == 0)
            make_centre(&seeder, draw_first(view, random), seeder.trial_values);
        for (int trial = 0; trial < trials && placed > 0; trial++)
            make_centre(&seeder, draw_by_cost(&seeder, sse * random_unit(random)),
                        seeder.trial_values + trial * width);
        sse = choose_trial(host, &seeder, placed == 0 ? 1 : trials);
        memcpy(centres + placed * width, seeder.trial_values + seeder.chosen * width,
               width * sizeof(double));
    }
    host_free(host, seeder.costs);
    centres_free(host, seeder.trials);
    host_free(host, seeder.middle);
    view_free(host, &pilot);
    return placed;
}
