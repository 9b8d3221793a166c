/*
 * The sweep.  One sample serves the search for every k (growth.c).  The rows are packed once, and
 * for each k are labelled from the sample's centres, iterated if that gains anything, and tallied.
 * That takes about n * max_k^2 * columns steps.
 *
 * The scores that compare rows with rows come from fixed samples, and cost the same for any n.
 */
#include "engine/validity/sweep.h"

#include "engine/kmeans/finish.h"
#include "engine/kmeans/growth.h"
#include "engine/kmeans/seeding.h"
#include "engine/kmeans/stages.h"
#include "engine/sampling/draws.h"
#include "engine/sampling/sample.h"
#include "engine/validity/silhouette.h"
#include "engine/validity/valley.h"

#include <math.h>

/* How far past max_k to look for clusters, after max_k + 1, as multiples of it. */
static const double lookouts[] = {1.5, 2.5, 5};
#define LOOKOUTS ((int)(sizeof lookouts / sizeof *lookouts))
#define LOOKOUT_ITERATIONS 6
/* With fewer rows a cluster, no valley can be told from chance. */
#define LOOKOUT_ROWS 16
/* The furthest lookout waits until it costs little beside the fits. */
#define FURTHEST_LOOKOUT_POINTS 50000

/*
 * Centres from so many sampled rows a cluster leave the SSE about 1 / SETTLED_ROWS above what
 * iterating on every row would give.
 */
#define SETTLED_ROWS 2000

/* What host_alloc adds to the blocks that one k keeps, and their entries in the lists. */
#define STEP_OVERHEADS 1024

typedef struct Sweeper {
    const Points *points;
    const KmeansSettings *settings;
    Random random;
    int64_t sample_rows; /* of the search */
    PointView blurred;
    Points judged; /* the rows whose silhouettes are measured, unless all are */
    Labelling *labellings;
    Evidence *evidence;
    int beyond; /* the evidence past the last fit */
    Sweep sweep;
} Sweeper;

/* The most that the valleys are measured on.  A point may stand for many rows. */
static int64_t blurred_rows(int64_t count, int max_k)
{
    return smaller(larger(8192, 128 * (int64_t)max_k), 128 * count);
}

static int64_t silhouette_rows(int64_t count, int max_k)
{
    return count <= EXACT_SILHOUETTE_ROWS ? count
                                          : smaller(larger(2048, 40 * (int64_t)max_k), count);
}

static int lookout_k(int max_k, int lookout)
{
    return (int)(lookouts[lookout] * (max_k + 1));
}

static const Points *judged_points(const Sweeper *sweeper)
{
    return sweeper->judged.count > 0 ? &sweeper->judged : sweeper->points;
}

static void draw_samples(Host *host, Sweeper *sweeper)
{
    const Points *points = sweeper->points;
    const int max_k = sweeper->settings->k;
    const int64_t judged = silhouette_rows(points->count, max_k);
    Points draws = draw_points(
        host, points,
        (int64_t)fmin(effective_rows(host, points), (double)blurred_rows(points->count, max_k)));

    sweeper->blurred = blur_draws(host, &draws, random_bits(&sweeper->random));
    points_free(host, &draws);
    if (judged < points->count)
        sweeper->judged = draw_points(host, points, judged);
}

static double sse_of(const KmeansFit *fit)
{
    double sse = 0;

    for (int cluster = 0; cluster < fit->k; cluster++)
        sse += fit->tally.totals[cluster].sse;
    return sse;
}

/* What suits the sample may not suit the rows.  One more centre on a far row cannot lose. */
static KmeansFit fit_below(Host *host, Lloyd *all, const Solution *found, const KmeansFit *last,
                           const KmeansSettings *settings)
{
    lloyd_set_centres(all, found->k, found->centres);

    KmeansFit fit = polish_fit(host, all, found->sse, settings);

    if (last == NULL || sse_of(&fit) <= sse_of(last))
        return fit;
    kmeans_fit_free(host, &fit);
    lloyd_set_centres(all, last->k, last->centres);
    return polish_fit(host, all, sse_of(last), settings);
}

/* Keep the labels of the judged rows, and let the rest go. */
static Labelling take_labels(Host *host, const Sweeper *sweeper, KmeansFit *fit)
{
    const Points *judged = &sweeper->judged;
    int32_t *labels = fit->labels;

    if (judged->count > 0) {
        labels = host_alloc(host, judged->count, sizeof(int32_t));
        for (int64_t i = 0; i < judged->count; i++)
            labels[i] = fit->labels[judged->origins[i]];
        host_free(host, fit->labels);
    }
    fit->labels = NULL;
    return (Labelling){fit->k, labels,
                       host_alloc(host, judged_points(sweeper)->count, sizeof(double))};
}

/* Returns whether another k could do better. */
static bool add_fit(Host *host, Sweeper *sweeper, Lloyd *all, const Solution *found)
{
    Sweep *sweep = &sweeper->sweep;
    KmeansFit *fit = &sweep->fits[sweep->count];
    KmeansSettings settings = *sweeper->settings;

    settings.k = sweep->count + 1;
    if (settings.effort == EFFORT_NORMAL && settings.tolerance >= DEFAULT_TOLERANCE &&
        settings.k > 1 && sweeper->sample_rows >= SETTLED_ROWS * (int64_t)settings.k)
        settings.effort = EFFORT_FAST;
    *fit = fit_below(host, all, found, sweep->count > 0 ? fit - 1 : NULL, &settings);
    if (fit->k < settings.k) {
        kmeans_fit_free(host, fit);
        return false;
    }
    sweeper->labellings[sweep->count] = take_labels(host, sweeper, fit);
    sweeper->evidence[sweep->count] = (Evidence){
        fit->k, sse_of(fit), measure_valley(host, &sweeper->blurred, &fit->tally, fit->centres)};
    return sweeper->evidence[sweep->count++].sse > 0;
}

/* The valley of centres that only the blurred rows are fitted to. */
static double valley_of(Host *host, Lloyd *lloyd, int iterations)
{
    lloyd_run(host, lloyd, lloyd->k, (Limits){.iterations = iterations});

    Tally tally =
        tally_view(host, lloyd->view, lloyd->k, lloyd->assigner.centres, lloyd->assigner.labels);
    double valley = measure_valley(host, lloyd->view, &tally, lloyd->centres);

    tally_free(host, &tally);
    return valley;
}

/* The furthest k to look at. */
static int horizon(int64_t points, int64_t blurred, int max_k)
{
    int furthest = max_k + 1;

    for (int i = 0; i < LOOKOUTS - (points < FURTHEST_LOOKOUT_POINTS); i++) {
        if (lookout_k(max_k, i) <= blurred / LOOKOUT_ROWS)
            furthest = lookout_k(max_k, i);
    }
    return furthest;
}

/* Gather evidence past the last fit.  next has one more cluster, and that ratio to its SSE. */
static void look_beyond(Host *host, Sweeper *sweeper, const Solution *next, double sse_ratio)
{
    const int count = sweeper->sweep.count;
    const PointView *view = &sweeper->blurred;
    const int furthest = horizon(sweeper->points->count, view->count, count);
    Evidence *beyond = sweeper->evidence + count;
    Lloyd lloyd = lloyd_create(host, view, furthest);

    lloyd_set_centres(&lloyd, next->k, next->centres);
    beyond[sweeper->beyond++] =
        (Evidence){count + 1, beyond[-1].sse * sse_ratio, valley_of(host, &lloyd, 0)};
    for (int i = 0; i < LOOKOUTS && lookout_k(count, i) <= furthest; i++) {
        lloyd.k = seed_centres(host, view, SEEDING_PLUS_PLUS, lookout_k(count, i), &sweeper->random,
                               lloyd.centres);

        const double valley = valley_of(host, &lloyd, LOOKOUT_ITERATIONS);

        beyond[sweeper->beyond++] = (Evidence){.k = lloyd.k, .valley = valley};
    }
    lloyd_free(host, &lloyd);
}

static void fit_every_k(Host *host, Sweeper *sweeper)
{
    const KmeansSettings *settings = sweeper->settings;
    PointView view = view_of_points(host, sweeper->points);
    Lloyd all = lloyd_create(host, &view, settings->k);
    PointView sample = draw_search_sample(host, &all, settings, &sweeper->random);
    Growth *growth = growth_create(host, &sample, all.centres, settings, &sweeper->random);
    Solution found = growth_solution(host, growth);

    sweeper->sample_rows = sample.count;
    while (add_fit(host, sweeper, &all, &found)) {
        const double before = found.sse;

        growth_add_cluster(host, growth);
        found = growth_solution(host, growth);
        if (sweeper->sweep.count == settings->k) {
            look_beyond(host, sweeper, &found, before > 0 ? found.sse / before : 1);
            break;
        }
    }
    growth_free(host, growth);
    view_free(host, &sample);
    lloyd_free(host, &all);
    view_free(host, &view);
}

static void average_silhouettes(Host *host, Sweeper *sweeper)
{
    const Points *judged = judged_points(sweeper);
    Sweep *sweep = &sweeper->sweep;

    measure_silhouettes(host, judged, sweeper->labellings, sweep->count);
    for (int i = 0; i < sweep->count; i++) {
        double total = 0;
        double weight = 0;

        for (int64_t row = 0; row < judged->count; row++) {
            total += points_weight(judged, row) * sweeper->labellings[i].silhouettes[row];
            weight += points_weight(judged, row);
        }
        sweep->silhouettes[i] = total / weight;
        host_free(host, sweeper->labellings[i].labels);
        host_free(host, sweeper->labellings[i].silhouettes);
    }
}

Sweep kmeans_sweep(Host *host, const Points *points, const KmeansSettings *asked)
{
    KmeansSettings settings = *asked;

    settings.k = (int)smaller(settings.k, points->count);

    Sweeper sweeper = {.points = points,
                       .settings = &settings,
                       .random = {scramble(settings.seed)},
                       .labellings = host_alloc(host, settings.k, sizeof(Labelling)),
                       .evidence =
                           host_alloc_zero(host, settings.k + 1 + LOOKOUTS, sizeof(Evidence)),
                       .sweep = {.fits = host_alloc(host, settings.k, sizeof(KmeansFit)),
                                 .silhouettes = host_alloc(host, settings.k, sizeof(double))}};

    draw_samples(host, &sweeper);
    fit_every_k(host, &sweeper);
    view_free(host, &sweeper.blurred);
    average_silhouettes(host, &sweeper);
    sweeper.sweep.suggestion = suggest_k(sweeper.evidence, sweeper.sweep.count, sweeper.beyond);
    points_free(host, &sweeper.judged);
    host_free(host, sweeper.evidence);
    host_free(host, sweeper.labellings);
    host_join_threads(host);
    return sweeper.sweep;
}

void sweep_free(Host *host, Sweep *sweep)
{
    for (int i = 0; i < sweep->count; i++)
        kmeans_fit_free(host, &sweep->fits[i]);
    host_free(host, sweep->fits);
    host_free(host, sweep->silhouettes);
    *sweep = (Sweep){0};
}

static double fitting_memory(const Host *host, const Space *space, int64_t count, int max_k,
                             Effort effort)
{
    const int64_t size = search_sample_size(count, max_k, effort);
    const int64_t blurred = blurred_rows(count, max_k);
    const int furthest = horizon(count, blurred, max_k);

    return view_memory(host, space) + lloyd_memory(host, space, count, max_k) +
           finish_memory(host, space, count, max_k) + sample_memory(space, size) +
           growth_memory(host, space, size, max_k, effort) + draws_memory(space, blurred) +
           seeding_memory(space, larger(size, blurred), furthest) +
           sample_memory(space, pilot_size(count, max_k)) +
           lloyd_memory(host, space, blurred, furthest) +
           tally_memory(host, space, blurred, furthest) + valley_memory(host, space, furthest);
}

double kmeans_sweep_memory(const Host *host, const Space *space, int64_t count, int max_k,
                           Effort effort)
{
    const int64_t judged = silhouette_rows(count, max_k);
    const double cluster = sizeof(ClusterTotals) + sizeof(int32_t) +
                           (double)space->numbers * (sizeof(Moments) + sizeof(double)) +
                           2.0 * space_levels(space) * sizeof(double);
    const double step = (max_k + 1) / 2.0 * cluster + STEP_OVERHEADS +
                        (double)judged * (sizeof(int32_t) + sizeof(double));

    return max_k * step + 8 * STEP_OVERHEADS + points_memory(judged, false) +
           fmax(fitting_memory(host, space, count, max_k, effort),
                silhouette_memory(host, space, judged, max_k, max_k));
}
