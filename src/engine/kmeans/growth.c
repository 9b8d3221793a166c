/*
 * The search behind a sweep over k.  Each k grows from the one before, as in Likas, Vlassis and
 * Verbeek, "The global k-means clustering algorithm" (2003), and then breathes.
 *
 * With few clusters the best k may be nothing like the best k - 1: growing alone missed by up to 2%
 * of the SSE.  So fresh starts compete with it.  All that takes some hundred iterations on a
 * subsample, and the winner is then iterated on the whole sample.  One feature is solved exactly.
 */
#include "engine/kmeans/growth.h"

#include "engine/kmeans/kmeans_1d.h"
#include "engine/kmeans/seeding.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* What each k spends.  These constants are checked as those of search.c are. */
typedef struct GrowthEffort {
    int64_t subsample_rows;
    int starts;
    int failures;  /* breathing ends after so many failed breaths in a row */
    double budget; /* for the fresh starts, and again for the breaths, as work.h counts it */
} GrowthEffort;

static const GrowthEffort efforts[] = {[EFFORT_FAST] = {2048, 1, 2, 1.5e7},
                                       [EFFORT_NORMAL] = {4096, 6, 6, 3.5e7},
                                       [EFFORT_BEST] = {40000, 60, 24, 5e9}};

/* The subsample makes a sweep of 32 features 1.2 times as quick. */
#define SUBSAMPLE_ROWS_PER_CLUSTER 128
/* With more clusters, a fresh start seldom beats a grown one. */
#define FRESH_CLUSTERS 16

struct Growth {
    const KmeansSettings *settings;
    PointView subsample; /* empty if the search is on the whole sample */
    Breathing search;
    Breathing refined;   /* on the whole sample, if there is a subsample */
    SortedValues sorted; /* empty unless there is one feature */
    double *kept;        /* the best centres, while others are tried */
};

/* Or 0, if the whole sample is small enough. */
static int64_t subsample_size(const Space *space, int64_t count, int max_k, Effort effort)
{
    int64_t size =
        larger(efforts[effort].subsample_rows, SUBSAMPLE_ROWS_PER_CLUSTER * (int64_t)max_k);

    return 2 * size <= count && !is_1d(space) ? size : 0;
}

/* Rows that lie far from the one centre are the likelier to be drawn, so that none is lost. */
static PointView draw_subsample(Host *host, const PointView *sample, const double *costs,
                                int64_t size, Random *random)
{
    const double weight = sample_weight(sample);
    double distance = 0;

    for (int64_t row = 0; row < sample->count; row++)
        distance += sample->weights[row] / weight * sqrt(costs[row]);
    return sample_view(host, sample, size, (Sensitivity){costs, distance * distance}, random);
}

Growth *growth_create(Host *host, const PointView *sample, const double *centre,
                      const KmeansSettings *settings, Random *random)
{
    const int capacity = settings->k + 1;
    const int64_t size =
        subsample_size(sample->space, sample->count, settings->k, settings->effort);
    Growth *growth = host_alloc_zero(host, 1, sizeof(Growth));

    growth->settings = settings;
    growth->kept = host_alloc(host, capacity, space_centre_width(sample->space) * sizeof(double));
    if (is_1d(sample->space))
        growth->sorted = sort_values(host, sample);
    if (size > 0) {
        growth->refined = breathing_create(host, sample, capacity, random_bits(random));
        breathing_start(host, &growth->refined, 1, centre, 1);
        growth->subsample = draw_subsample(host, sample, growth->refined.best.costs, size, random);
    }
    growth->search = breathing_create(host, size > 0 ? &growth->subsample : sample, capacity,
                                      random_bits(random));
    breathing_start(host, &growth->search, 1, centre, 1);
    return growth;
}

void growth_free(Host *host, Growth *growth)
{
    breathing_free(host, &growth->search);
    if (growth->subsample.count > 0)
        breathing_free(host, &growth->refined);
    view_free(host, &growth->subsample);
    host_free_all(host, growth->sorted.values, growth->kept, growth);
}

double growth_memory(const Host *host, const Space *space, int64_t count, int max_k, Effort effort)
{
    const int64_t size = subsample_size(space, count, max_k, effort);

    return sizeof(Growth) + (max_k + 1.0) * space_centre_width(space) * sizeof(double) +
           breathing_memory(host, space, count, max_k + 1) +
           seeding_memory(space, count, max_k + 1) +
           (is_1d(space) ? kmeans_1d_memory(count, max_k + 1) : 0) +
           (size > 0 ? sample_memory(space, size + 1) +
                           breathing_memory(host, space, size + 1, max_k + 1)
                     : 0);
}

static void try_fresh_starts(Host *host, Growth *growth, const GrowthEffort *spend)
{
    Breathing *search = &growth->search;
    const int k = search->best.k;
    const size_t bytes = k * search->lloyd.width * sizeof(double);
    const double limit = search->work + spend->budget;
    double least = search->best.sse;

    memcpy(growth->kept, search->best.centres, bytes);
    for (int start = 0; start < spend->starts && search->work < limit; start++) {
        breathing_restart(host, search, growth->settings->seeding, k);
        if (search->best.sse < least && search->best.k == k) {
            least = search->best.sse;
            memcpy(growth->kept, search->best.centres, bytes);
        }
    }
    if (search->best.sse > least)
        breathing_start(host, search, k, growth->kept, k);
}

void growth_add_cluster(Host *host, Growth *growth)
{
    const GrowthEffort *spend = &efforts[growth->settings->effort];
    Breathing *search = &growth->search;

    host->stage = "searching";
    if (growth->sorted.count > 0) {
        int k = kmeans_1d(host, &growth->sorted, search->best.k + 1, growth->kept);

        breathing_start(host, search, k, growth->kept, k);
        return;
    }
    breathing_grow(host, search);
    if (search->best.k <= FRESH_CLUSTERS && search->best.sse > 0)
        try_fresh_starts(host, growth, spend);
    breathing_improve(host, search, spend->failures, spend->budget);
}

Solution growth_solution(Host *host, Growth *growth)
{
    const Solution *best = &growth->search.best;

    if (growth->subsample.count == 0)
        return *best;
    breathing_start(host, &growth->refined, best->k, best->centres, best->k);
    return growth->refined.best;
}
