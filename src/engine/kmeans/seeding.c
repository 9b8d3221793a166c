/*
 * Greedy k-means++ (Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", 2007)
 * on a uniform sample of m rows, in m * k * trials * columns float8 steps.
 *
 * Each step draws a few rows, the trials, with chances in proportion to their weighted squared
 * distance from the centres so far, and keeps the one that lowers the SSE most.  Random seeding
 * draws different rows by weight alone.
 */
#include "engine/kmeans/seeding.h"

#include "engine/runtime/sorting.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* The rows are cut into parts of about so many values, each of which is a task. */
#define PART_VALUES 4096

typedef struct Seeder {
    const PointView *view;
    int64_t part_rows;
    int64_t parts;
    Centres *trials;
    int chosen;     /* the trial that became the last centre, or -1 */
    double *costs;  /* [rows][MAX_TRIALS]: to the nearest centre, were that trial chosen */
    double *totals; /* [parts][MAX_TRIALS]: their weighted sums */
} Seeder;

static void try_part(void *argument, int64_t part, int worker)
{
    const Seeder *seeder = argument;
    const PointView *view = seeder->view;
    const int64_t first = part * seeder->part_rows;
    const Trials trials = {view->rows + first, view->weights + first,
                           (int)smaller(seeder->part_rows, view->count - first), seeder->chosen};

    SIMD_PICK(centres_kernels)
        ->try_centres(seeder->trials, trials, seeder->costs + first * MAX_TRIALS,
                      seeder->totals + part * MAX_TRIALS);
}

/* Choose the best of the trials, and return the SSE with it. */
static double choose_trial(Host *host, Seeder *seeder, int count, const double *trials)
{
    const PointView *view = seeder->view;
    double least = INFINITY;

    centres_load(host, seeder->trials, count, trials);
    host_run(host, try_part, seeder, seeder->parts,
             (double)view->count * (4 + 0.6 * space_columns(view->space)));
    for (int trial = 0; trial < count; trial++) {
        double total = 0;

        for (int64_t part = 0; part < seeder->parts; part++)
            total += seeder->totals[part * MAX_TRIALS + trial];
        seeder->chosen = total < least ? trial : seeder->chosen;
        least = total < least ? total : least;
    }
    return least;
}

/* The first count rows to finish a race by weighted cost.  Returns how many have any cost. */
static int draw_by_cost(const Seeder *seeder, int count, uint64_t salt, int64_t *rows)
{
    const PointView *view = seeder->view;
    double times[MAX_TRIALS];
    double to_beat = INFINITY;
    int found = 0;

    for (int64_t row = 0; row < view->count; row++) {
        const double cost =
            seeder->chosen >= 0 ? seeder->costs[row * MAX_TRIALS + seeder->chosen] : 1;
        const double time =
            race_time(row_random(view, row, salt), view->weights[row] * cost, to_beat);

        if (!(time < to_beat))
            continue;

        int place = found < count ? found++ : count - 1;

        for (; place > 0 && times[place - 1] > time; place--) {
            times[place] = times[place - 1];
            rows[place] = rows[place - 1];
        }
        times[place] = time;
        rows[place] = row;
        to_beat = found == count ? times[count - 1] : INFINITY;
    }
    return found;
}

static int64_t part_rows(const Space *space)
{
    return larger(PART_VALUES / (space_columns(space) + 8), WALK_BATCH);
}

/* For the costs, the totals and the trials' centres. */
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

/* The middle, if there is one, supplies the features that the row lacks. */
static void centre_from_row(const Space *space, double *centre, const double *position,
                            const double *middle)
{
    if (middle != NULL)
        memcpy(centre, middle, space_centre_width(space) * sizeof(double));
    centre_move_onto(space, centre, position);
}

static int seed_greedily(Host *host, const PointView *pilot, const double *middle, int k,
                         Random *random, double *centres)
{
    const Space *space = pilot->space;
    const size_t width = space_centre_width(space);
    const int trial_count = k < 16 ? MAX_TRIALS / 2 : MAX_TRIALS;
    Seeder seeder = {.view = pilot,
                     .part_rows = part_rows(space),
                     .parts = divide_up(pilot->count, part_rows(space)),
                     .trials = centres_create(host, space, MAX_TRIALS),
                     .chosen = -1,
                     .costs =
                         host_alloc(host, scratch_doubles(space, pilot->count), sizeof(double))};

    seeder.totals = seeder.costs + pilot->count * MAX_TRIALS;

    double *trials = seeder.totals + seeder.parts * MAX_TRIALS;
    double total = sample_weight(pilot); /* the first centre is drawn by weight alone */
    int placed = 0;

    for (; placed < k && total > 0; placed++) {
        int64_t rows[MAX_TRIALS];
        const int count =
            draw_by_cost(&seeder, placed == 0 ? 1 : trial_count, random_bits(random), rows);

        if (count == 0)
            break;
        for (int i = 0; i < count; i++)
            centre_from_row(space, trials + i * width, pilot->rows[rows[i]], middle);
        total = choose_trial(host, &seeder, count, trials);
        memcpy(centres + placed * width, trials + seeder.chosen * width, width * sizeof(double));
    }
    host_free_all(host, seeder.costs, seeder.trials);
    return placed;
}

/* Whether the distance is 0.  Mostly the first value says no. */
static bool lies_on(const Space *space, const double *position, const double *centre)
{
    for (int j = 0; j < space->numbers; j++) {
        if ((position[j] - centre[j]) * (position[j] - centre[j]) > 0)
            return false;
    }
    for (int j = 0; j < space->categories; j++) {
        const double code = position[space->numbers + j];

        if (!isnan(code) && space->mismatch[j] > 0 &&
            centre[space->numbers + space->level_start[j] + (int)code] < 1)
            return false;
    }
    return true;
}

typedef struct Runner {
    double time;
    int64_t row;
} Runner;

/* The first k different rows to finish one race by weight. */
static int seed_at_random(Host *host, const PointView *pilot, const double *middle, int k,
                          Random *random, double *centres)
{
    const Space *space = pilot->space;
    const size_t width = space_centre_width(space);
    const uint64_t salt = random_bits(random);
    Runner *runners = host_alloc(host, pilot->count, sizeof(Runner));
    int placed = 0;

    for (int64_t row = 0; row < pilot->count; row++)
        runners[row] =
            (Runner){race_time(row_random(pilot, row, salt), pilot->weights[row], INFINITY), row};
    runners = sort_by_key(host, runners, (int32_t)pilot->count);
    for (int64_t i = 0; i < pilot->count && placed < k && runners[i].time < INFINITY; i++) {
        const double *position = pilot->rows[runners[i].row];
        int other = 0;

        for (; other < placed && !lies_on(space, position, centres + other * width); other++)
            host_check_at(host, other, space_columns(space));
        if (other == placed)
            centre_from_row(space, centres + placed++ * width, position, middle);
        host_check(host);
    }
    host_free(host, runners);
    return placed;
}

int seed_centres(Host *host, const PointView *view, Seeding seeding, int k, Random *random,
                 double *centres)
{
    PointView pilot = sample_view(host, view, pilot_size(view->count, k), (Sensitivity){0}, random);
    double *middle = pilot.has_missing ? view_middle(host, &pilot, NULL) : NULL;
    const int placed = seeding == SEEDING_RANDOM
                           ? seed_at_random(host, &pilot, middle, k, random, centres)
                           : seed_greedily(host, &pilot, middle, k, random, centres);

    host_free(host, middle);
    view_free(host, &pilot);
    return placed;
}
