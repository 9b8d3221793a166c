/*
 * Breathing k-means (Fritzke, "Breathing K-Means", 2020), with merges in place of its removals.
 *
 * A breath splits some of the costliest clusters, iterates, merges the cheapest pairs until k
 * clusters are left, and iterates again.  A useless split is merged straight back; a useful one
 * takes a centre from where it did least.  The result is kept if its SSE is lower.  The depth of a
 * breath is how many clusters it splits: k / 2 at first, and halved whenever a breath fails.  A
 * breath costs some twenty Lloyd iterations.
 */
#include "engine/kmeans/breathing.h"

#include "engine/kmeans/hartigan.h"
#include "engine/kmeans/merge.h"
#include "engine/kmeans/seeding.h"
#include "engine/sampling/sample.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * Iterations end once one gains less than this share of the SSE, or after so many: roughly before
 * the merges, and finely after them.  These constants are checked as those of search.c are.
 */
#define ROUGH_GAIN 1e-3
#define ROUGH_ITERATIONS 8
#define FINE_GAIN 5e-5
#define FINE_ITERATIONS 50

/* A breath that gains less than this share of the SSE is kept, but counts as a failure. */
#define LEAST_PROGRESS 2e-4

/* A split towards a row this many times costlier than its cluster's mean puts a centre on it. */
#define FAR_ROW 4
/* Any other split halves the cluster, by a new centre this share of the way towards the row. */
#define NUDGE 0.02

/* Hartigan's moves follow each breath below so many rows a cluster, and so much work a pass. */
#define HARTIGAN_ROWS 100
#define HARTIGAN_WORK 2.5e6

typedef struct PlannedSplit {
    int cluster;
    int32_t row; /* the one to split towards, drawn in proportion to its cost */
    double weight;
    double sse;
    double time;     /* of that row, in the race that drew it */
    double priority; /* the SSE times a random number, so that each breath tries other clusters */
} PlannedSplit;

/* A breath adds half as many clusters again, as far as the rows and the labels allow. */
static int capacity_for(int64_t count, int max_k)
{
    return (int)larger(max_k,
                       smaller(smaller((int64_t)max_k + max_k / 2 + 2, count), MAX_CLUSTERS));
}

Breathing breathing_create(Host *host, const PointView *view, int max_k, uint64_t seed)
{
    const size_t centre_bytes = space_centre_width(view->space) * sizeof(double);

    assert(view->placed);
    return (Breathing){.best = {.centres = host_alloc(host, max_k, centre_bytes),
                                .labels = host_alloc(host, view->count, sizeof(int32_t)),
                                .costs = host_alloc(host, view->count, sizeof(double))},
                       .lloyd = lloyd_create(host, view, capacity_for(view->count, max_k)),
                       .random = {seed},
                       .trial_costs = host_alloc(host, view->count, sizeof(double)),
                       .splits = host_alloc(host, max_k, sizeof(PlannedSplit))};
}

void breathing_free(Host *host, Breathing *search)
{
    lloyd_free(host, &search->lloyd);
    host_free_all(host, search->splits, search->trial_costs, search->best.costs,
                  search->best.labels, search->best.centres);
}

double breathing_memory(const Host *host, const Space *space, int64_t count, int max_k)
{
    const int capacity = capacity_for(count, max_k);

    /* Filling an empty cluster, merging and Hartigan's moves each take their memory in turn. */
    return max_k * ((double)space_centre_width(space) * sizeof(double) + sizeof(PlannedSplit)) +
           (double)count * (3 * sizeof(double) + sizeof(int32_t)) +
           (double)capacity * MERGE_BYTES_PER_CLUSTER + centres_memory(space, max_k) +
           lloyd_memory(host, space, count, capacity);
}

static void iterate(Host *host, Breathing *search, int wanted, int iterations, double gain)
{
    Lloyd *lloyd = &search->lloyd;
    const Progress progress =
        lloyd_run(host, lloyd, wanted,
                  (LloydOptions){.iterations = iterations, .tolerance = INFINITY, .gain = gain});

    /* The first assignment, and measuring the costs, count as two more passes. */
    search->work += (progress.iterations + 2) * iteration_work(lloyd->view, lloyd->k);
}

/* Make the Lloyd's present state the best. */
static void keep(Breathing *search, double sse)
{
    const Lloyd *lloyd = &search->lloyd;
    double *costs = search->trial_costs;

    search->trial_costs = search->best.costs;
    search->best.costs = costs;
    search->best.k = lloyd->k;
    search->best.sse = sse;
    memcpy(search->best.centres, lloyd->centres, lloyd->k * lloyd->width * sizeof(double));
    memcpy(search->best.labels, lloyd->assigner.labels, lloyd->view->count * sizeof(int32_t));
}

/* Iterate to near a local optimum whose SSE is about the guess, and return its SSE. */
static double converge(Host *host, Breathing *search, int k, double guess)
{
    const PointView *view = search->lloyd.view;

    iterate(host, search, k, FINE_ITERATIONS, FINE_GAIN * guess);
    if (hartigan_applies(view->space, view->has_missing) &&
        view->count < HARTIGAN_ROWS * (int64_t)k && pass_work(view, k) < HARTIGAN_WORK) {
        hartigan(host, &search->lloyd);
        search->work += 4 * FLOAT8_TERM * pass_work(view, k);
        iterate(host, search, k, 0, 0);
    }
    return measure_costs(host, &search->lloyd.assigner, search->trial_costs);
}

void breathing_start(Host *host, Breathing *search, int count, const double *centres, int k)
{
    lloyd_set_centres(&search->lloyd, count, centres);
    iterate(host, search, k, 1, 0);
    keep(search, converge(host, search, k, measure_costs(host, &search->lloyd.assigner, NULL)));
}

void breathing_restart(Host *host, Breathing *search, Seeding seeding, int k)
{
    double *centres = search->best.centres;

    breathing_start(host, search,
                    seed_centres(host, search->lloyd.view, seeding, k, &search->random, centres),
                    centres, k);
}

static int compare_priorities(const void *left, const void *right)
{
    const PlannedSplit *a = left;
    const PlannedSplit *b = right;

    if (a->priority != b->priority)
        return a->priority < b->priority ? 1 : -1;
    return a->cluster - b->cluster;
}

/* Draw a split for each cluster of the best, and sort them by priority. */
static void draw_splits(Breathing *search)
{
    const PointView *view = search->lloyd.view;
    const Solution *best = &search->best;
    PlannedSplit *splits = search->splits;
    const uint64_t salt = random_bits(&search->random);

    for (int cluster = 0; cluster < best->k; cluster++)
        splits[cluster] = (PlannedSplit){.cluster = cluster};
    for (int64_t row = 0; row < view->count; row++) {
        splits[best->labels[row]].weight += view_weight(view, row);
        splits[best->labels[row]].sse += view_weight(view, row) * best->costs[row];
    }
    for (PlannedSplit *split = splits; split < splits + best->k; split++) {
        split->time = INFINITY;
        split->priority = split->sse * random_unit(&search->random);
    }
    for (int64_t row = 0; row < view->count; row++) {
        PlannedSplit *split = &splits[best->labels[row]];
        const double time = race_time(row_random(view, row, salt),
                                      view_weight(view, row) * best->costs[row], split->time);

        if (time < split->time) {
            split->time = time;
            split->row = (int32_t)row;
        }
    }
    qsort(splits, best->k, sizeof(PlannedSplit), compare_priorities);
}

static void add_centre(Breathing *search, const PlannedSplit *split)
{
    Lloyd *lloyd = &search->lloyd;
    const double *old = lloyd_centre(lloyd, split->cluster);
    double *centre = lloyd_centre(lloyd, lloyd->k++);

    memcpy(centre, old, lloyd->width * sizeof(double));
    centre_move_onto(lloyd->view->space, centre, lloyd->view->rows[split->row]);
    if (search->best.costs[split->row] * split->weight > FAR_ROW * split->sse)
        return;
    for (size_t j = 0; j < lloyd->width; j++)
        centre[j] = old[j] + NUDGE * (centre[j] - old[j]);
    centre_normalise(lloyd->view->space, centre);
}

/* Split up to depth clusters of the best, and merge down to k.  Returns the SSE. */
static double breathe(Host *host, Breathing *search, int depth, int k)
{
    Lloyd *lloyd = &search->lloyd;
    const Solution *best = &search->best;

    depth = (int)smaller(smaller(depth, best->k), lloyd->capacity - best->k);
    lloyd_set_centres(lloyd, best->k, best->centres);
    draw_splits(search);
    for (int i = 0; i < depth && search->splits[i].sse > 0; i++)
        add_centre(search, &search->splits[i]);
    iterate(host, search, lloyd->k, ROUGH_ITERATIONS, ROUGH_GAIN * best->sse * depth / k);
    search->work += merge_work(lloyd->view, lloyd->k);
    merge_clusters(host, lloyd, k);
    return converge(host, search, k, best->sse);
}

void breathing_grow(Host *host, Breathing *search)
{
    const int k = search->best.k + 1;

    if (search->best.sse == 0)
        return;

    /* Splitting every cluster finds the best one to split.  Splitting one never raises the SSE. */
    const double sse = breathe(host, search, k, k);

    keep(search, sse < search->best.sse ? sse : breathe(host, search, 1, k));
}

void breathing_improve(Host *host, Breathing *search, int failures, double budget)
{
    const int k = search->best.k;
    const int deepest = (k + 1) / 2;

    /* With a very large k, the merges of one breath alone could be far past the budget. */
    const double limit = search->work + budget - merge_work(search->lloyd.view, k + k / 2);

    for (int depth = deepest, failed = 0;
         failed < failures && search->work < limit && search->best.sse > 0 && k > 1;) {
        const double before = search->best.sse;
        const double sse = breathe(host, search, depth, k);

        if (sse < before)
            keep(search, sse);
        failed = sse < before * (1 - LEAST_PROGRESS) ? 0 : failed + 1;
        if (failed > 0)
            depth = depth > 1 ? depth / 2 : deepest;
    }
}
