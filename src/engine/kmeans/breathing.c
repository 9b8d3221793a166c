/*
 * Breathing k-means (Fritzke, 2020), with Ward's merges in place of removals.
 *
 * A breath splits some of the costliest clusters, iterates, merges the cheapest pairs until k
 * clusters are left, and iterates again.  A useless split is merged straight back; a useful one
 * takes a centre from where it did least.  The result is kept if its SSE is lower.  Breaths start
 * deep and halve when they fail.  Each costs some twenty Lloyd iterations.
 */
#include "engine/kmeans/breathing.h"

#include "engine/kmeans/fit.h"
#include "engine/kmeans/hartigan.h"
#include "engine/kmeans/merge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Iterations end once one gains less than this share of the SSE. */
#define ROUGH_GAIN 1e-3
#define FINE_GAIN 5e-5
#define ROUGH_ITERATIONS 8
#define FINE_ITERATIONS 50

/* A breath that gains less than this share of the SSE is kept, but counts as a failure. */
#define LEAST_PROGRESS 2e-4

/* A row this many times costlier than its cluster's mean gets a centre of its own. */
#define FAR_ROW 4
/* Otherwise the cluster is cut through its middle, by a centre this far towards the row. */
#define NUDGE 0.02

/* With fewer rows a cluster than this, single moves matter enough to follow every breath. */
#define HARTIGAN_ROWS 100
/* That is, unless a scan of the view takes longer than this. */
#define HARTIGAN_NANOSECONDS 50e3

typedef struct Split {
    int cluster;
    int32_t row; /* the one to split towards */
    double weight;
    double sse;
    double ahead; /* the cost still to pass before that row */
    double urge;
} Split;

/* A breath adds half as many clusters again, as far as the rows and the labels allow. */
static int capacity_for(int64_t count, int max_k)
{
    return (int)larger(max_k,
                       smaller(smaller((int64_t)max_k + max_k / 2 + 2, count), MAX_CLUSTERS));
}

Breathing breathing_create(Host *host, const PointView *view, int max_k, uint64_t seed)
{
    const size_t centre_bytes = space_centre_width(view->space) * sizeof(double);

    return (Breathing){.best = {.centres = host_alloc(host, max_k, centre_bytes),
                                .labels = host_alloc(host, view->count, sizeof(int32_t)),
                                .costs = host_alloc(host, view->count, sizeof(double))},
                       .lloyd = lloyd_create(host, view, capacity_for(view->count, max_k)),
                       .random = {seed},
                       .trial_costs = host_alloc(host, view->count, sizeof(double)),
                       .splits = host_alloc(host, max_k, sizeof(Split))};
}

void breathing_free(Host *host, Breathing *search)
{
    host_free(host, search->splits);
    host_free(host, search->trial_costs);
    lloyd_free(host, &search->lloyd);
    host_free(host, search->best.costs);
    host_free(host, search->best.labels);
    host_free(host, search->best.centres);
}

double breathing_memory(const Host *host, const Space *space, int64_t count, int max_k)
{
    const int capacity = capacity_for(count, max_k);

    return max_k * ((double)space_centre_width(space) * sizeof(double) + sizeof(Split)) +
           (double)count * (2 * sizeof(double) + sizeof(int32_t)) +
           lloyd_memory(host, space, count, capacity) + merge_memory(capacity) +
           costs_memory(count) + hartigan_memory(space, count, max_k);
}

static double scan_of(const Breathing *search, int k)
{
    return (double)search->lloyd.view->count * scan_nanoseconds(search->lloyd.view->space, k);
}

static void iterate(Host *host, Breathing *search, int wanted, int iterations, double gain)
{
    Lloyd *lloyd = &search->lloyd;
    Progress progress = lloyd_run(host, lloyd, wanted, (Limits){iterations, INFINITY, gain});
    double pass = scan_of(search, lloyd->k) + 4.0 * lloyd->k * (double)lloyd->width;

    search->spent += (progress.iterations + 2) * pass;
}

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
static double settle(Host *host, Breathing *search, int k, double guess)
{
    Lloyd *lloyd = &search->lloyd;
    const PointView *view = lloyd->view;

    iterate(host, search, k, FINE_ITERATIONS, FINE_GAIN * guess);
    if (hartigan_applies(view->space, view->has_missing) &&
        view->count < HARTIGAN_ROWS * (int64_t)k && scan_of(search, k) < HARTIGAN_NANOSECONDS) {
        hartigan(host, view, lloyd->k, lloyd->centres, 3);
        search->spent += 30 * scan_of(search, k);
        iterate(host, search, k, 0, 0);
    }

    const double sse = measure_costs(host, &lloyd->assigner, search->trial_costs);

    if (search->finalists != NULL)
        finalists_offer(search->finalists, lloyd, sse);
    return sse;
}

void breathing_start(Host *host, Breathing *search, int count, const double *centres, int k)
{
    lloyd_set_centres(&search->lloyd, count, centres);
    iterate(host, search, k, 1, 0);
    keep(search, settle(host, search, k, measure_costs(host, &search->lloyd.assigner, NULL)));
}

/* For each cluster of the best, draw a row by its cost, and an urge to be split. */
static void draw_splits(Breathing *search)
{
    const PointView *view = search->lloyd.view;
    const Solution *best = &search->best;
    Split *splits = search->splits;

    for (int cluster = 0; cluster < best->k; cluster++)
        splits[cluster] = (Split){.cluster = cluster};
    for (int64_t row = 0; row < view->count; row++) {
        splits[best->labels[row]].weight += view_weight(view, row);
        splits[best->labels[row]].sse += view_weight(view, row) * best->costs[row];
    }
    for (Split *split = splits; split < splits + best->k; split++) {
        split->ahead = split->sse * random_unit(&search->random);
        split->urge = split->sse * random_unit(&search->random);
    }
    for (int64_t row = 0; row < view->count; row++) {
        Split *split = &splits[best->labels[row]];

        split->row = split->ahead >= 0 ? (int32_t)row : split->row;
        split->ahead -= view_weight(view, row) * best->costs[row];
    }
}

static int compare_urges(const void *left, const void *right)
{
    const Split *a = left;
    const Split *b = right;

    return a->urge != b->urge ? (a->urge < b->urge ? 1 : -1) : a->cluster - b->cluster;
}

static void add_centre(Breathing *search, const Split *split)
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

static double merge_nanoseconds(const Lloyd *lloyd, int clusters)
{
    return (double)clusters * clusters * (5 + 0.1 * (double)lloyd->width);
}

/* Breathe in up to depth clusters more than the best has, and out to k.  Returns the SSE. */
static double breathe(Host *host, Breathing *search, int depth, int k)
{
    Lloyd *lloyd = &search->lloyd;
    const Solution *best = &search->best;

    depth = (int)smaller(smaller(depth, best->k), lloyd->capacity - best->k);
    lloyd_set_centres(lloyd, best->k, best->centres);
    draw_splits(search);
    qsort(search->splits, best->k, sizeof(Split), compare_urges);
    for (int i = 0; i < depth && search->splits[i].sse > 0; i++)
        add_centre(search, &search->splits[i]);
    iterate(host, search, lloyd->k, ROUGH_ITERATIONS, ROUGH_GAIN * best->sse * depth / k);
    search->spent += merge_nanoseconds(lloyd, lloyd->k);
    merge_clusters(host, lloyd, k);
    return settle(host, search, k, best->sse);
}

void breathing_grow(Host *host, Breathing *search)
{
    const int k = search->best.k + 1;

    if (search->best.sse == 0)
        return;

    /* Splitting many clusters finds the best one to split.  Splitting just one cannot lose. */
    double sse = breathe(host, search, k, k);

    keep(search, sse < search->best.sse ? sse : breathe(host, search, 1, k));
}

void breathing_improve(Host *host, Breathing *search, Patience patience)
{
    const int k = search->best.k;
    const double limit =
        search->spent + patience.budget - merge_nanoseconds(&search->lloyd, k + k / 2);
    const int deepest = (k + 1) / 2;
    int depth = deepest;
    int failures = 0;

    while (failures < patience.failures && search->spent < limit && search->best.sse > 0 && k > 1) {
        const double before = search->best.sse;
        const double sse = breathe(host, search, depth, k);

        if (sse < before)
            keep(search, sse);
        if (sse < before * (1 - LEAST_PROGRESS))
            failures = 0;
        else {
            failures++;
            depth = depth > 1 ? depth / 2 : deepest;
        }
    }
}
