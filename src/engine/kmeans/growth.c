/*
 * Each k grows from the one before, as in global k-means (Likas, Vlassis and Verbeek, 2003), and
 * breathes.  With few clusters the best k may be nothing like the best k - 1, so fresh starts
 * compete with it.  All that takes some hundred iterations on a core of the sample, and the winner
 * is then iterated on the whole.  One feature is solved exactly.
 */
#include "engine/kmeans/growth.h"

#include "engine/kmeans/kmeans_1d.h"
#include "engine/kmeans/seeding.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* What each k spends.  The breaths, and then the fresh starts, each have the patience's budget. */
typedef struct Allowance {
    int64_t core_rows;
    Patience patience;
    int starts;
} Allowance;

static const Allowance allowances[] = {[EFFORT_FAST] = {2048, {2, 0.3e6}, 1},
                                       [EFFORT_NORMAL] = {4096, {6, 0.7e6}, 6},
                                       [EFFORT_BEST] = {40000, {24, 100e6}, 60}};

#define CORE_ROWS_PER_CLUSTER 128
/* With more clusters, a fresh start seldom beats a grown one. */
#define FRESH_CLUSTERS 16

struct Growth {
    const KmeansSettings *settings;
    Random *random;
    PointView core; /* empty if the search is on the whole sample */
    Breathing search;
    Breathing refined; /* on the whole sample, if there is a core */
    Line line;
    double *kept; /* the best centres, while others are tried */
};

static int64_t core_size(const Space *space, int64_t count, int max_k, Effort effort)
{
    int64_t size = larger(allowances[effort].core_rows, CORE_ROWS_PER_CLUSTER * (int64_t)max_k);

    return 2 * size <= count && !is_line(space) ? size : 0;
}

/* Rows that lie far from the one centre are the likelier to be drawn, so that none is lost. */
static PointView draw_core(Host *host, const PointView *sample, const double *costs, int64_t size,
                           Random *random)
{
    const double weight = sample_weight(sample);
    double distance = 0;

    for (int64_t row = 0; row < sample->count; row++)
        distance += sample->weights[row] / weight * sqrt(costs[row]);
    return sample_view(host, sample, size, (Interest){costs, distance * distance}, random);
}

Growth *growth_create(Host *host, const PointView *sample, const double *centre,
                      const KmeansSettings *settings, Random *random)
{
    const int capacity = settings->k + 1;
    const int64_t size = core_size(sample->space, sample->count, settings->k, settings->effort);
    Growth *growth = host_alloc_zero(host, 1, sizeof(Growth));

    growth->settings = settings;
    growth->random = random;
    growth->kept = host_alloc(host, capacity, space_centre_width(sample->space) * sizeof(double));
    if (is_line(sample->space))
        growth->line = line_of_view(host, sample);
    if (size > 0) {
        growth->refined = breathing_create(host, sample, capacity, random_bits(random));
        breathing_start(host, &growth->refined, 1, centre, 1);
        growth->core = draw_core(host, sample, growth->refined.best.costs, size, random);
    }
    growth->search =
        breathing_create(host, size > 0 ? &growth->core : sample, capacity, random_bits(random));
    breathing_start(host, &growth->search, 1, centre, 1);
    return growth;
}

void growth_free(Host *host, Growth *growth)
{
    breathing_free(host, &growth->search);
    if (growth->core.count > 0)
        breathing_free(host, &growth->refined);
    view_free(host, &growth->core);
    line_free(host, &growth->line);
    host_free(host, growth->kept);
    host_free(host, growth);
}

double growth_memory(const Host *host, const Space *space, int64_t count, int max_k, Effort effort)
{
    const int64_t size = core_size(space, count, max_k, effort);

    return sizeof(Growth) + (max_k + 1.0) * space_centre_width(space) * sizeof(double) +
           breathing_memory(host, space, count, max_k + 1) +
           seeding_memory(space, count, max_k + 1) +
           (is_line(space) ? line_memory(count, max_k + 1) : 0) +
           (size > 0 ? sample_memory(space, size + 1) +
                           breathing_memory(host, space, size + 1, max_k + 1)
                     : 0);
}

static void try_fresh_starts(Host *host, Growth *growth, const Allowance *allowance)
{
    Breathing *search = &growth->search;
    const int k = search->best.k;
    const size_t bytes = k * search->lloyd.width * sizeof(double);
    const double limit = search->spent + allowance->patience.budget;
    double least = search->best.sse;

    memcpy(growth->kept, search->best.centres, bytes);
    for (int start = 0; start < allowance->starts && search->spent < limit; start++) {
        int seeded = seed_centres(host, search->lloyd.view, growth->settings->seeding, k,
                                  growth->random, search->best.centres);

        breathing_start(host, search, seeded, search->best.centres, k);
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
    const Allowance *allowance = &allowances[growth->settings->effort];
    Breathing *search = &growth->search;

    host->stage = "searching";
    if (growth->line.count > 0) {
        int k = line_centres(host, &growth->line, search->best.k + 1, growth->kept);

        breathing_start(host, search, k, growth->kept, k);
        return;
    }
    breathing_grow(host, search);
    if (search->best.k <= FRESH_CLUSTERS && search->best.sse > 0)
        try_fresh_starts(host, growth, allowance);
    breathing_improve(host, search, allowance->patience);
}

Solution growth_solution(Host *host, Growth *growth)
{
    const Solution *best = &growth->search.best;

    if (growth->core.count == 0)
        return *best;
    breathing_start(host, &growth->refined, best->k, best->centres, best->k);
    return growth->refined.best;
}
