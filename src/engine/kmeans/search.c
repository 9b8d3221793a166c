/*
 * The usual route of a fit: search for good centres on a sample, then iterate on every row.
 *
 * 1. Seed and iterate on a small uniform sample, the pilot.
 * 2. Measure every row against those rough centres, and draw the search's sample with chances that
 *    grow with distance, so that a few far rows are all in it.  This is sensitivity sampling
 *    (Bachem, Lucic and Krause, "Practical Coreset Constructions for Machine Learning", 2017).
 * 3. Run breathing.c on the sample from several starts, until they agree or the budget is spent.
 * 4. Iterate on every row.
 *
 * That reads the rows three times, and their float32 copy once for each iteration of step 4.
 */
#include "engine/kmeans/search.h"

#include "engine/kmeans/finish.h"
#include "engine/kmeans/hartigan.h"
#include "engine/kmeans/seeding.h"
#include "engine/sampling/sample.h"

#include <math.h>

/*
 * The constants here trade time for SSE.  After a change, run the k-means benchmarks and the
 * quality table of docs/performance.md.
 */
#define PILOT_ITERATIONS 8
#define LEAST_SAMPLE_ROWS 8192

/* Two starts agree if their SSEs differ by less than this share. */
#define SAME_SSE 3e-4

/* Step 4 goes on while an iteration gains this share of the SSE, times the tolerance squared. */
#define GAIN_SHARE 0.1

/* Hartigan's moves end the search if a cluster has fewer rows, and a pass less work, than this. */
#define HARTIGAN_ROWS 400
#define HARTIGAN_WORK 1e8

typedef struct SearchEffort {
    int64_t rows_per_cluster; /* the sample has at least so many, */
    int64_t one_row_in;       /* and at least one row in so many, */
    int64_t up_to_rows;       /* but for that no more than this */
    int starts;               /* at most, */
    int agreeing;        /* or until so many reach the least SSE, and one more if any did not */
    int failures;        /* a start ends after so many failed breaths in a row */
    double passes;       /* the budget is so many passes over every row, */
    double work;         /* and this much more (see work.h for the unit) */
    double first_passes; /* over the sample: what the first start may spend in any case */
} SearchEffort;

static const SearchEffort efforts[] = {
    [EFFORT_FAST] = {128, 64, 16384, 1, 1, 2, 4, 2.5e8, 0},
    [EFFORT_NORMAL] = {128, 32, 20480, 12, 2, 3, 24, 5e9, 60},
    [EFFORT_BEST] = {192, 12, 80000, 60, 20, 12, 400, 1e11, 60},
};

int64_t search_sample_size(int64_t count, int k, Effort effort)
{
    const SearchEffort *spend = &efforts[effort];
    const int64_t size = larger(larger(spend->rows_per_cluster * k, LEAST_SAMPLE_ROWS),
                                smaller(count / spend->one_row_in, spend->up_to_rows));

    return 2 * size < count ? size : count;
}

/* Leave rough centres in the Lloyd, and return the pilot's mean cost. */
static double run_pilot(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    PointView pilot = sample_view(host, all->view, pilot_size(all->view->count, settings->k),
                                  (Sensitivity){0}, random);
    Lloyd lloyd = lloyd_create(host, &pilot, settings->k);

    lloyd.k = seed_centres(host, &pilot, settings->seeding, settings->k, random, lloyd.centres);
    lloyd_run(host, &lloyd, lloyd.k, (LloydOptions){.iterations = PILOT_ITERATIONS});
    lloyd_set_centres(all, lloyd.k, lloyd.centres);

    const double mean_cost = measure_costs(host, &lloyd.assigner, NULL) / sample_weight(&pilot);

    lloyd_free(host, &lloyd);
    view_free(host, &pilot);
    return mean_cost;
}

PointView draw_search_sample(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const PointView *view = all->view;
    const int64_t size = search_sample_size(view->count, settings->k, settings->effort);

    host->stage = "seeding";
    if (size == view->count) {
        const PointView whole = sample_view(host, view, size, (Sensitivity){0}, random);

        all->k = seed_centres(host, &whole, settings->seeding, settings->k, random, all->centres);
        return whole;
    }

    /* With a typical cost added to every row's, near and far rows share the sample. */
    double typical = run_pilot(host, all, settings, random);
    double *costs = host_alloc(host, view->count, sizeof(double));
    double mean = 0;

    assign(host, &all->assigner, all->k, all->centres, costs);
    for (int64_t row = 0; row < view->count && typical == 0; row++) {
        mean += costs[row] / (double)view->count;
        host_check_at(host, row, 1);
    }
    typical = typical > 0 ? typical : mean > 0 ? mean : 1;

    PointView sample = sample_view(host, view, size, (Sensitivity){costs, typical}, random);

    host_free(host, costs);
    return sample;
}

/* Search from the Lloyd's centres and from fresh ones, leave the best there, and return its SSE. */
static double search_sample(Host *host, Lloyd *all, const PointView *sample,
                            const KmeansSettings *settings, Random *random)
{
    const SearchEffort *spend = &efforts[settings->effort];
    const int k = settings->k;
    const double budget = spend->passes * pass_work(all->view, k) + spend->work;
    const double first_budget = spend->first_passes * pass_work(sample, k);
    Breathing search = breathing_create(host, sample, k, random_bits(random));
    double least = INFINITY;

    host->stage = "searching";
    breathing_start(host, &search, all->k, all->centres, k);
    for (int start = 1, agreeing = 0;; start++) {
        breathing_improve(host, &search, spend->failures,
                          fmax(budget - search.work, start == 1 ? first_budget : 0));

        const double sse = search.best.sse;

        agreeing = sse < least * (1 - SAME_SSE) ? 1 : agreeing + (sse < least * (1 + SAME_SSE));
        if (start == 1 || sse < least) {
            least = sse;
            lloyd_set_centres(all, search.best.k, search.best.centres);
        }
        if (start == spend->starts || agreeing >= spend->agreeing + (agreeing < start) ||
            least == 0 || (search.work / start + seeding_work(sample, k)) * (start + 1) > budget)
            break;
        breathing_restart(host, &search, settings->seeding, k);
    }

    /* The moves are made on the sample, so it must hold every row. */
    const int64_t count = all->view->count;

    if (hartigan_applies(sample->space, sample->has_missing) && count <= SMALL_ROWS &&
        count < HARTIGAN_ROWS * (int64_t)all->k && pass_work(all->view, all->k) < HARTIGAN_WORK &&
        search_sample_size(count, k, settings->effort) == count) {
        lloyd_set_centres(&search.lloyd, all->k, all->centres);
        lloyd_run(host, &search.lloyd, all->k, (LloydOptions){0});
        hartigan(host, &search.lloyd);
        lloyd_set_centres(all, search.lloyd.k, search.lloyd.centres);
    }
    breathing_free(host, &search);
    return least;
}

KmeansFit polish_fit(Host *host, Lloyd *all, double sample_sse, const KmeansSettings *settings)
{
    const double tolerance = effective_tolerance(all->view, settings);
    Progress progress = {0, ENDED_CLOSE};

    /*
     * The tolerance is a share of the rows' spread, which one outlier can make huge.  So the last
     * iteration must also gain little beside the SSE.  The fast effort keeps the sample's centres.
     */
    host->stage = "iterating";
    if (settings->effort != EFFORT_FAST || tolerance == 0)
        progress =
            lloyd_run(host, all, settings->k,
                      (LloydOptions){.iterations = settings->max_iterations,
                                     .tolerance = tolerance,
                                     .gain = GAIN_SHARE * tolerance * tolerance * sample_sse});
    return finish_fit(host, all, settings, progress);
}

KmeansFit fit_by_search(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    PointView sample = draw_search_sample(host, all, settings, random);
    const double sse = search_sample(host, all, &sample, settings, random);

    view_free(host, &sample);
    return polish_fit(host, all, sse, settings);
}

double search_memory(const Host *host, const Space *space, int64_t count, int k)
{
    const int64_t size = search_sample_size(count, k, EFFORT_BEST);
    const int64_t pilot = pilot_size(count, k);

    /* The rows' costs are freed before breathing starts.  The pilot's Lloyd takes less than it. */
    return sample_memory(space, size) +
           fmax((double)count * sizeof(double), breathing_memory(host, space, size, k) +
                                                    sample_memory(space, pilot) +
                                                    seeding_memory(space, pilot, k));
}
