/*
 * Choosing the route of a fit.  Each route leaves centres in a Lloyd on all the rows, and finish.c
 * makes a fit of them.
 *
 *   plain   a given or random start, an observer, or k = 1: Lloyd's iterations and nothing else
 *   1-D     one number: the exact optimum, from kmeans_1d.c
 *   tiny    up to 256 rows: Hartigan's method on their distance matrix, in tiny_kernels.c
 *   coded   long vectors and many clusters: coded_search.c
 *   search  everything else: search.c
 *
 * The choice depends on the points and the settings alone, never on the machine.  One exception:
 * rows that codes do not suit go to the search only if the memory limit has room for it.
 */
#include "engine/kmeans/fit.h"

#include "engine/kmeans/coded_search.h"
#include "engine/kmeans/finish.h"
#include "engine/kmeans/hartigan.h"
#include "engine/kmeans/kmeans_1d.h"
#include "engine/kmeans/search.h"
#include "engine/kmeans/seeding.h"
#include "engine/kmeans/tiny.h"
#include "engine/sampling/sample.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* The distance matrix takes rows * rows * columns steps, on one thread.  This is the most. */
#define TINY_STEPS 1e8
/* Past half of TINY_ROWS, the matrix repays only if k * columns is at least this. */
#define TINY_CELLS 32

/* Rows that codes do not suit go to the search up to so many terms in a pass over its pilot. */
#define MOST_SEEDING_TERMS 5e9

/* What host_alloc adds to all the blocks that a fit holds at once. */
#define ALLOCATION_OVERHEADS 4096
/* Up to so many rows, clusters and columns, the memory is bounded by a quick, generous formula. */
#define QUICK_BOUND_SIZE 32

static KmeansFit fit_plain(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    if (settings->start != NULL)
        lloyd_set_centres(all, settings->k, settings->start);
    else
        all->k =
            seed_centres(host, all->view, settings->seeding, settings->k, random, all->centres);

    /* Clusters cannot be renumbered once the observer has seen them, so number the start. */
    if (settings->observer != NULL) {
        KmeansFit start = finish_fit(host, all, settings, (Progress){0, ENDED_AT_LIMIT});

        lloyd_set_centres(all, start.k, start.centres);
        kmeans_fit_free(host, &start);
    }

    const LloydOptions options = {.iterations = settings->max_iterations,
                                  .tolerance = effective_tolerance(all->view, settings),
                                  .gain = INFINITY,
                                  .is_exact = settings->observer != NULL,
                                  .observer = settings->observer,
                                  .observer_context = settings->observer_context};

    host->stage = "iterating";
    return finish_fit(host, all, settings, lloyd_run(host, all, settings->k, options));
}

static KmeansFit fit_1d(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    host->stage = "searching";
    all->k = kmeans_1d_of_view(host, all->view, settings->k, all->centres);
    return finish_fit(host, all, settings, (Progress){1, ENDED_SETTLED});
}

static Tries tiny_tries(const Space *space, int k, Effort effort)
{
    if (effort == EFFORT_FAST)
        return (Tries){.starts = 3};
    if (effort == EFFORT_BEST)
        return (Tries){.starts = 400, .swaps = 64 * k};

    /* With many columns the matrix costs more than the search, and there are more local optima. */
    return (Tries){.starts = 4,
                   .swaps = (int)(k * smaller(k, 8) + smaller(space_columns(space) / 8, 64))};
}

static KmeansFit fit_tiny(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const PointView *view = all->view;
    PointView placed =
        view->placed ? *view : sample_view(host, view, view->count, (Sensitivity){0}, random);
    const Tries tries = tiny_tries(view->space, settings->k, settings->effort);
    double *scratch = host_alloc(host, tiny_doubles(view->count, settings->k), sizeof(double));

    all->k = SIMD_PICK(tiny_kernels)
                 ->cluster(host, &placed, settings->k, tries, random, scratch, all->centres);
    host_free(host, scratch);
    view_free(host, &placed);
    return finish_fit(host, all, settings, (Progress){1, ENDED_SETTLED});
}

static bool is_tiny(const Space *space, int64_t count, int k)
{
    const int64_t columns = space_columns(space);

    return count <= (k * columns >= TINY_CELLS ? TINY_ROWS : TINY_ROWS / 2) && k <= TINY_CLUSTERS &&
           (double)(count * count * columns) <= TINY_STEPS;
}

/* The bytes of a fit whose Lloyd keeps bounds, by any route but the coded one. */
static double bounded_fit_memory(const Host *host, const Space *space, int64_t count, int k)
{
    const double width = space_centre_width(space);
    const double matrix =
        is_tiny(space, count, k) ? (double)tiny_doubles(count, k) * sizeof(double) : 0;

    /* Adding up the parts would take a good share of such a fit's time. */
    if (count <= QUICK_BOUND_SIZE && k <= QUICK_BOUND_SIZE && width <= QUICK_BOUND_SIZE)
        return matrix +
               (double)(count + 4 * (int64_t)k + 32) * (width + 8) * (48 + 16 * host->threads);

    const double route = matrix + fmax(search_memory(host, space, count, (int)smaller(k, count)),
                                       is_1d(space) ? kmeans_1d_memory(count, k) : 0);

    /* The running sums over all the rows are made only once the route's own memory is freed. */
    return ALLOCATION_OVERHEADS + view_memory(host, space) + lloyd_memory(host, space, count, k) +
           fmax(route - sums_memory(space, count, k), finish_memory(host, space, count, k));
}

/* Judged for the most threads, so that their number cannot change the route. */
static bool has_room_for_bounds(const Host *host, const Points *points, int k)
{
    Host widest = *host;

    widest.threads = HOST_MAX_THREADS;
    return host_has_memory(host, bounded_fit_memory(&widest, points->space, points->count, k));
}

/* The search's seeding takes time in proportion to the square of k. */
static bool is_searched_in_seconds(const PointView *view, int k)
{
    return (double)pilot_size(view->count, k) * k * view->space->numbers <= MOST_SEEDING_TERMS;
}

static KmeansFit fit_by_codes(Host *host, Lloyd *all, const KmeansSettings *settings,
                              Random *random, bool has_room)
{
    const CodedOutcome outcome = coded_search(host, all, settings, random);
    KmeansSettings polish = *settings;

    if (outcome.is_faithful)
        return polish_fit(host, all, outcome.sse, settings);
    if (has_room && all->assigner.method == ASSIGN_SCREEN) {
        const int k = all->k;
        const size_t bytes = k * all->width * sizeof(double);
        double *centres = memcpy(host_alloc(host, bytes, 1), all->centres, bytes);

        lloyd_free(host, all);
        *all = lloyd_create(host, all->view, settings->k);
        lloyd_set_centres(all, k, centres);
        host_free(host, centres);
    }
    if (has_room && is_searched_in_seconds(all->view, settings->k))
        return fit_by_search(host, all, settings, random);

    /* Even the fast effort must then iterate on the rows themselves. */
    polish.effort = EFFORT_NORMAL;
    return polish_fit(host, all, outcome.sse, &polish);
}

typedef KmeansFit (*Route)(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random);

static Route choose_route(const Points *points, const KmeansSettings *settings)
{
    const Space *space = points->space;

    if (settings->start != NULL || settings->observer != NULL || settings->k == 1)
        return fit_plain;

    /* A search would leave nothing of a random start.  The best effort tries many of them. */
    if (settings->seeding == SEEDING_RANDOM)
        return settings->effort == EFFORT_BEST ? fit_by_search : fit_plain;

    /* The two routes below always end in one iteration. */
    if (settings->max_iterations == 0)
        return fit_by_search;
    if (is_1d(space) && (settings->effort != EFFORT_FAST || points->count <= SMALL_ROWS))
        return fit_1d;
    if (is_tiny(space, points->count, settings->k) && hartigan_applies(space, points->has_missing))
        return fit_tiny;
    return fit_by_search;
}

KmeansFit kmeans_fit_points(Host *host, const Points *points, const KmeansSettings *asked)
{
    KmeansSettings settings = *asked;
    Random random = {scramble(settings.seed)};

    assert(points->count > 0 && settings.k >= 1 && settings.k <= MAX_CLUSTERS);
    if (settings.start == NULL)
        settings.k = (int)smaller(settings.k, points->count);

    /* Where codes apply, kmeans_fit_memory promises no room for bounds, but there may be some. */
    const Route route = choose_route(points, &settings);
    const bool suits_codes = coded_search_applies(points->space, points->count, settings.k);
    const bool can_screen = suits_codes && codes_apply(points->space);
    const bool has_room = !can_screen || has_room_for_bounds(host, points, settings.k);
    PointView view = view_of_points(host, points);
    const bool uses_codes =
        suits_codes && route == fit_by_search &&
        !(has_room && has_many_gaps(&view) && is_searched_in_seconds(&view, settings.k));
    Lloyd all = can_screen && (uses_codes || !has_room)
                    ? lloyd_create_screened(host, &view, settings.k)
                    : lloyd_create(host, &view, settings.k);
    const KmeansFit fit = uses_codes ? fit_by_codes(host, &all, &settings, &random, has_room)
                                     : route(host, &all, &settings, &random);

    lloyd_free(host, &all);
    view_free(host, &view);
    host_join_threads(host);
    return fit;
}

void kmeans_fit_free(Host *host, KmeansFit *fit)
{
    tally_free(host, &fit->tally);
    host_free_all(host, fit->labels, fit->centres);
    *fit = (KmeansFit){0};
}

double kmeans_fit_memory(const Host *host, const Space *space, int64_t count, int k)
{
    if (!coded_search_applies(space, count, k))
        return bounded_fit_memory(host, space, count, k);

    if (!codes_apply(space))
        return fmax(bounded_fit_memory(host, space, count, k),
                    ALLOCATION_OVERHEADS + view_memory(host, space) +
                        lloyd_memory(host, space, count, k) +
                        coded_search_memory(host, space, count, k));

    /* The route, the running sums and the finish hold their memory in turn. */
    const double route =
        fmax(coded_search_memory(host, space, count, k), seeding_memory(space, count, k));

    return ALLOCATION_OVERHEADS + view_memory(host, space) +
           lloyd_screened_memory(host, space, count, k) +
           fmax(fmax(route, finish_memory(host, space, count, k)) - sums_memory(space, count, k),
                (double)count * sizeof(double));
}
