/*
 * The plan of a fit.
 *
 * Seed and iterate on a small even sample.  Measure every row against that rough solution, and draw
 * a second sample in which a row's chance grows with its distance, so that a few far rows are all
 * in it (sensitivity sampling: Bachem, Lucic and Krause, 2018).  Search there, then iterate on
 * every row.  That reads the rows three times, and their float32 copy once an iteration.
 */
#include "engine/kmeans/stages.h"

#include "engine/kmeans/finish.h"
#include "engine/kmeans/hartigan.h"
#include "engine/kmeans/kmeans_1d.h"
#include "engine/kmeans/seeding.h"
#include "engine/kmeans/tiny.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* Up to so many rows, a fit runs until no row changes cluster. */
#define SMALL_ROWS 20000
/* With fewer rows a cluster than this, single moves still gain something. */
#define HARTIGAN_ROWS 400
/* They take some fifty scans, so a scan must be shorter than this. */
#define HARTIGAN_NANOSECONDS 2e6

/* What host_alloc adds to all the blocks that a fit holds at once. */
#define ALLOCATION_OVERHEADS 4096

/* Making a table of distances takes rows * rows * columns steps, on one thread. */
#define TINY_STEPS 1e8
/* Past half of TINY_ROWS, it repays only with so many clusters times columns. */
#define TINY_CELLS 32

/* So few rows, clusters and columns get a quick, generous reckoning of their memory. */
#define HANDFUL 32

/* Two starts agree if their SSEs differ by less than this share. */
#define SAME_SSE 3e-4

#define PILOT_ITERATIONS 8

/* The last iteration gains less than this share of the SSE, times the tolerance squared. */
#define GAIN_SHARE 0.1

/* What each effort spends. */
typedef struct Plan {
    int64_t sample_rows_per_cluster;
    int64_t sample_share; /* the sample is also one row in so many, up to sample_rows */
    int64_t sample_rows;
    int starts;   /* at most, */
    int agreeing; /* or until so many reach the least SSE, and one more if any did not */
    int failures;
    double passes;      /* the search may take as long as so many scans of every row, */
    double nanoseconds; /* and this much more */
    double least_scans; /* of the sample: what the first start has for breaths, whatever is left */
} Plan;

static const Plan plans[] = {
    [EFFORT_FAST] = {128, 64, 16384, 1, 1, 2, 4, 5e6, 0},
    [EFFORT_NORMAL] = {128, 32, 20480, 12, 2, 3, 24, 100e6, 60},
    [EFFORT_BEST] = {192, 12, 80000, 60, 20, 12, 400, 2e9, 60},
};

int64_t search_sample_size(int64_t count, int k, Effort effort)
{
    const Plan *plan = &plans[effort];
    int64_t size = larger(larger(plan->sample_rows_per_cluster * k, 8192),
                          smaller(count / plan->sample_share, plan->sample_rows));

    return 2 * size < count ? size : count;
}

/* Leave rough centres in the Lloyd, and return a typical row's squared distance from its own. */
static double run_pilot(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const PointView *view = all->view;
    PointView pilot =
        sample_view(host, view, pilot_size(view->count, settings->k), (Interest){0}, random);
    Lloyd lloyd = lloyd_create(host, &pilot, settings->k);

    lloyd.k = seed_centres(host, &pilot, settings->seeding, settings->k, random, lloyd.centres);
    lloyd_run(host, &lloyd, lloyd.k, (Limits){.iterations = PILOT_ITERATIONS});
    lloyd_set_centres(all, lloyd.k, lloyd.centres);

    const double typical = measure_costs(host, &lloyd.assigner, NULL) / sample_weight(&pilot);

    lloyd_free(host, &lloyd);
    view_free(host, &pilot);
    return typical;
}

/* With a typical row's cost added to every row's, near and far rows share the sample. */
static Interest measure_interest(Host *host, Lloyd *all, double typical)
{
    const int64_t count = all->view->count;
    double *costs = host_alloc(host, count, sizeof(double));
    double mean = 0;

    lloyd_assign(host, all);
    measure_rough_costs(host, &all->assigner, costs);
    for (int64_t row = 0; row < count && typical == 0; row++) {
        mean += costs[row] / (double)count;
        host_check_at(host, row, 1);
    }
    typical = typical > 0 ? typical : mean > 0 ? mean : 1;
    return (Interest){costs, typical};
}

PointView draw_search_sample(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const int64_t size = search_sample_size(all->view->count, settings->k, settings->effort);
    Interest interest = {0};

    host->stage = "seeding";
    if (size < all->view->count)
        interest = measure_interest(host, all, run_pilot(host, all, settings, random));
    else
        all->k =
            seed_centres(host, all->view, settings->seeding, settings->k, random, all->centres);

    PointView sample = sample_view(host, all->view, size, interest, random);

    host_free(host, interest.costs);
    return sample;
}

static double tolerance_for(const PointView *view, const KmeansSettings *settings)
{
    return view->count <= SMALL_ROWS ? 0 : settings->tolerance;
}

KmeansFit polish_fit(Host *host, Lloyd *all, double sample_sse, const KmeansSettings *settings)
{
    const double tolerance = tolerance_for(all->view, settings);
    Progress progress = {0, ENDED_CLOSE};

    /* One outlier can make the spread huge, so the gain must be as small beside the SSE. */
    host->stage = "iterating";
    if (settings->effort == EFFORT_FAST && tolerance > 0)
        lloyd_assign(host, all);
    else
        progress = lloyd_run(host, all, settings->k,
                             (Limits){settings->max_iterations, tolerance,
                                      GAIN_SHARE * tolerance * tolerance * sample_sse});
    return finish_fit(host, all, settings, progress);
}

/* Search from the Lloyd's centres and from fresh ones, leave the best there, and return its SSE. */
static double search_sample(Host *host, Lloyd *all, const PointView *sample,
                            const KmeansSettings *settings, Random *random)
{
    const Plan *plan = &plans[settings->effort];
    const int k = settings->k;
    const double scan = (double)all->view->count * scan_nanoseconds(sample->space, k);
    const double budget = plan->passes * scan + plan->nanoseconds;
    const double least_budget =
        plan->least_scans * (double)sample->count * scan_nanoseconds(sample->space, k);
    const double seeding =
        (double)pilot_size(sample->count, k) * k * (4 + 0.6 * space_columns(sample->space));
    Breathing search = breathing_create(host, sample, k, random_bits(random));
    Finalists finalists = finalists_create(host, sample, k);
    double least = INFINITY;

    host->stage = "searching";
    search.finalists = &finalists;
    breathing_start(host, &search, all->k, all->centres, k);
    for (int start = 1, agreeing = 0;; start++) {
        breathing_improve(
            host, &search,
            (Patience){plan->failures, fmax(budget - search.spent, start == 1 ? least_budget : 0)});

        const double sse = search.best.sse;

        agreeing = sse < least * (1 - SAME_SSE) ? 1 : agreeing + (sse < least * (1 + SAME_SSE));
        least = fmin(sse, least);
        if (start == plan->starts || agreeing >= plan->agreeing + (agreeing < start) ||
            least == 0 || (search.spent / start + seeding) * (start + 1) > budget)
            break;
        breathing_start(
            host, &search,
            seed_centres(host, sample, settings->seeding, k, random, search.best.centres),
            search.best.centres, k);
    }
    breathing_free(host, &search);
    finalists_decide(host, &finalists, all);
    finalists_free(host, &finalists);
    return least;
}

/* The moves are made on the sample, so it must hold every row. */
static bool repays_single_moves(const Lloyd *all, const KmeansSettings *settings)
{
    const PointView *view = all->view;

    return hartigan_applies(view->space, view->has_missing) && view->count <= SMALL_ROWS &&
           view->count < HARTIGAN_ROWS * (int64_t)all->k &&
           (double)view->count * scan_nanoseconds(view->space, all->k) < HARTIGAN_NANOSECONDS &&
           search_sample_size(view->count, settings->k, settings->effort) == view->count;
}

static KmeansFit fit_by_search(Host *host, Lloyd *all, const KmeansSettings *settings,
                               Random *random)
{
    PointView sample = draw_search_sample(host, all, settings, random);
    double sse = search_sample(host, all, &sample, settings, random);

    if (repays_single_moves(all, settings))
        hartigan(host, &sample, all->k, all->centres, 3);
    view_free(host, &sample);
    return polish_fit(host, all, sse, settings);
}

static Tries tiny_tries(const PointView *view, const KmeansSettings *settings)
{
    const int k = settings->k;

    if (settings->effort == EFFORT_FAST)
        return (Tries){3, 0};
    if (settings->effort == EFFORT_BEST)
        return (Tries){400, 64 * k};

    /* With many columns the table costs more than the search, and the optima are more rugged. */
    return (Tries){4, (int)(k * smaller(k, 8) + smaller(space_columns(view->space) / 8, 64))};
}

static KmeansFit fit_tiny(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const PointView *view = all->view;
    PointView placed =
        view->placed ? *view : sample_view(host, view, view->count, (Interest){0}, random);
    double *room = host_alloc(host, tiny_doubles(view->count, settings->k), sizeof(double));

    all->k = SIMD_PICK(tiny_kernels)
                 ->cluster(host, &placed, settings->k, tiny_tries(view, settings), random, room,
                           all->centres);
    host_free(host, room);
    view_free(host, &placed);
    lloyd_assign(host, all);
    return finish_fit(host, all, settings, (Progress){1, ENDED_SETTLED});
}

static KmeansFit fit_line(Host *host, Lloyd *all, const KmeansSettings *settings)
{
    host->stage = "searching";

    Line line = line_of_view(host, all->view);

    all->k = line_centres(host, &line, settings->k, all->centres);
    line_free(host, &line);
    lloyd_assign(host, all);
    return finish_fit(host, all, settings, (Progress){1, ENDED_SETTLED});
}

static KmeansFit fit_plainly(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const double tolerance = tolerance_for(all->view, settings);
    const Limits limits = {settings->max_iterations, tolerance, INFINITY};

    if (settings->start != NULL)
        lloyd_set_centres(all, settings->k, settings->start);
    else
        all->k =
            seed_centres(host, all->view, settings->seeding, settings->k, random, all->centres);
    host->stage = "iterating";
    return finish_fit(host, all, settings,
                      settings->observer != NULL ? observe_steps(host, all, settings, tolerance)
                                                 : lloyd_run(host, all, settings->k, limits));
}

static bool is_tiny(const Space *space, int64_t count, int k)
{
    const int64_t columns = space_columns(space);

    return count <= (k * columns >= TINY_CELLS ? TINY_ROWS : TINY_ROWS / 2) && k <= TINY_CLUSTERS &&
           (double)(count * count * columns) <= TINY_STEPS;
}

typedef enum Route { ROUTE_PLAIN, ROUTE_LINE, ROUTE_TINY, ROUTE_SEARCH } Route;

static Route choose_route(const Points *points, const KmeansSettings *settings)
{
    if (settings->start != NULL || settings->observer != NULL || settings->k == 1)
        return ROUTE_PLAIN;

    /* A search would leave nothing of a random start.  The best effort tries many of them. */
    if (settings->seeding == SEEDING_RANDOM)
        return settings->effort == EFFORT_BEST ? ROUTE_SEARCH : ROUTE_PLAIN;

    /* The two routes below always end in one iteration. */
    if (settings->max_iterations == 0)
        return ROUTE_SEARCH;
    if (is_line(points->space) && (settings->effort != EFFORT_FAST || points->count <= SMALL_ROWS))
        return ROUTE_LINE;
    if (is_tiny(points->space, points->count, settings->k) &&
        hartigan_applies(points->space, points->has_missing))
        return ROUTE_TINY;
    return ROUTE_SEARCH;
}

KmeansFit kmeans_fit_points(Host *host, const Points *points, const KmeansSettings *asked)
{
    KmeansSettings settings = *asked;
    Random random = {scramble(settings.seed)};

    if (settings.start == NULL)
        settings.k = (int)smaller(settings.k, points->count);

    const Route route = choose_route(points, &settings);
    PointView view = view_of_points(host, points);
    Lloyd all = lloyd_create(host, &view, settings.k);
    KmeansFit fit;

    if (route == ROUTE_PLAIN)
        fit = fit_plainly(host, &all, &settings, &random);
    else if (route == ROUTE_LINE)
        fit = fit_line(host, &all, &settings);
    else if (route == ROUTE_TINY)
        fit = fit_tiny(host, &all, &settings, &random);
    else
        fit = fit_by_search(host, &all, &settings, &random);
    lloyd_free(host, &all);
    view_free(host, &view);
    host_join_threads(host);
    return fit;
}

void kmeans_fit_free(Host *host, KmeansFit *fit)
{
    tally_free(host, &fit->tally);
    host_free(host, fit->labels);
    host_free(host, fit->centres);
    *fit = (KmeansFit){0};
}

static double search_memory(const Host *host, const Space *space, int64_t count, int k)
{
    const int64_t size = search_sample_size(count, k, EFFORT_BEST);
    const int64_t pilot = pilot_size(count, k);
    const double seeding = sample_memory(space, pilot) + seeding_memory(space, pilot, k);

    /* The pilot's iterations take less than the search's. */
    return sample_memory(space, size) + finalists_memory(space, k) +
           fmax(breathing_memory(host, space, size, k) + seeding, costs_memory(count));
}

double kmeans_fit_memory(const Host *host, const Space *space, int64_t count, int k)
{
    const double width = space_centre_width(space);
    const double table =
        is_tiny(space, count, k) ? (double)tiny_doubles(count, k) * sizeof(double) : 0;

    /* Reckoning closely would take a good part of a tiny fit's time. */
    if (count <= HANDFUL && k <= HANDFUL && width <= HANDFUL)
        return table +
               (double)(count + 4 * (int64_t)k + 32) * (width + 8) * (48 + 16 * host->threads);

    const double start = fmax(search_memory(host, space, count, (int)smaller(k, count)),
                              is_line(space) ? line_memory(count, k) : 0) +
                         table;

    /* The sums over all the rows are made only once the start is found. */
    return ALLOCATION_OVERHEADS + view_memory(host, space) + lloyd_memory(host, space, count, k) +
           fmax(start - sums_memory(space, count, k), finish_memory(host, space, count, k));
}
