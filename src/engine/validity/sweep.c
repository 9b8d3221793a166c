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
#include "engine/kmeans/search.h"
#include "engine/sampling/draws.h"
#include "engine/sampling/sample.h"
#include "engine/validity/silhouette.h"
#include "engine/validity/saddle.h"
#include "engine/validity/valley.h"

#include <float.h>
#include <math.h>

/* To tell whether max_k is too low, quick fits probe these multiples of max_k + 1. */
static const double probe_multiples[] = {1.5, 2.5, 5};
#define PROBES ((int)(sizeof probe_multiples / sizeof *probe_multiples))
#define PROBE_ITERATIONS 6
/* With fewer rows a cluster, no valley can be told from chance. */
#define PROBE_ROWS 16
/* The furthest probe is made only from so many points, where it costs little beside the fits. */
#define FURTHEST_PROBE_POINTS 50000

/*
 * Centres from so many sampled rows a cluster leave the SSE about 1 / SETTLED_ROWS above what
 * iterating on every row would give.
 */
#define SETTLED_ROWS 2000

/* Room among the silhouettes' rows for clusters that their sample misses. */
#define SPARE_ROWS_PER_CLUSTER 2

/* What host_alloc adds to the blocks that one k keeps, and their entries in the lists. */
#define STEP_OVERHEADS 1024

typedef struct Sweeper {
    const Points *points;
    const KmeansSettings *settings;
    Random random;
    int64_t sample_rows; /* of the search */
    Points draws;        /* that valleys and saddles are measured on */
    PointView blurred;
    Points scored; /* the rows whose silhouettes are measured, unless all are */
    int64_t scored_room;
    ScoredLabels *labellings;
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

static int probe_k(int max_k, int probe)
{
    return (int)(probe_multiples[probe] * (max_k + 1));
}

static const Points *scored_points(const Sweeper *sweeper)
{
    return sweeper->scored.count > 0 ? &sweeper->scored : sweeper->points;
}

static void add_scored_row(Sweeper *sweeper, int32_t point, double weight)
{
    Points *scored = &sweeper->scored;

    scored->rows[scored->count] = sweeper->points->rows[point];
    scored->origins[scored->count] = point;
    scored->weights[scored->count++] = weight;
}

static void draw_samples(Host *host, Sweeper *sweeper)
{
    const Points *points = sweeper->points;
    const int max_k = sweeper->settings->k;
    const int64_t scored = silhouette_rows(points->count, max_k);

    sweeper->draws = draw_points(
        host, points,
        (int64_t)fmin(effective_rows(host, points), (double)blurred_rows(points->count, max_k)));

    sweeper->blurred = blur_draws(host, &sweeper->draws, random_bits(&sweeper->random));
    if (scored == points->count)
        return;

    const int64_t room = sweeper->scored_room = scored + (int64_t)SPARE_ROWS_PER_CLUSTER * max_k;
    Points draws = draw_points(host, points, scored);

    sweeper->scored = (Points){.space = points->space,
                               .rows = host_alloc(host, room, sizeof(double *)),
                               .weights = host_alloc(host, room, sizeof(double)),
                               .origins = host_alloc(host, room, sizeof(int32_t)),
                               .has_missing = points->has_missing};
    for (int64_t i = 0; i < scored; i++)
        add_scored_row(sweeper, draws.origins[i], 1);
    points_free(host, &draws);
}

static double sse_of(const KmeansFit *fit)
{
    return tally_totals(&fit->tally).sse;
}

/*
 * A fit whose SSE is no higher than the last k's.  If the sample's centres fail at that, it starts
 * from the last fit's, and polish_fit puts the one that is lacking on the furthest row.
 */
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

/* Give the newest scored row its label in each earlier fit. */
static void label_in_earlier_fits(Host *host, const Sweeper *sweeper)
{
    const Space *space = sweeper->points->space;
    const int64_t row = sweeper->scored.count - 1;
    double *position = host_alloc(host, space_columns(space), sizeof(double));
    double sqdist;

    space_place(space, &sweeper->scored.rows[row], 1, position);
    for (int i = 0; i < sweeper->sweep.count; i++) {
        Centres *centres = centres_prepare(host, space, i + 1, sweeper->sweep.fits[i].centres);

        ((int32_t *)sweeper->labellings[i].labels)[row] =
            centres_nearest(centres, position, &sqdist);
        centres_free(host, centres);
    }
    host_free(host, position);
}

/*
 * A cluster of a few far rows may have none in the sample, and the other rows would then not be
 * compared with it.  So one of its rows joins, with the weight that the whole cluster should have.
 */
static void sample_every_cluster(Host *host, Sweeper *sweeper, const KmeansFit *fit)
{
    const Points *scored = &sweeper->scored;
    const double draws_per_weight = (double)scored->count / tally_totals(&fit->tally).weight;
    bool is_scored[MAX_SWEEP_K] = {false};
    int missing = fit->k;

    for (int64_t i = 0; i < scored->count; i++) {
        missing -= !is_scored[fit->labels[scored->origins[i]]];
        is_scored[fit->labels[scored->origins[i]]] = true;
    }
    for (int32_t point = 0;
         missing > 0 && point < sweeper->points->count && scored->count < sweeper->scored_room;
         point++) {
        const int32_t cluster = fit->labels[point];

        host_check_at(host, point, 1);
        if (is_scored[cluster])
            continue;
        add_scored_row(
            sweeper, point,
            fmin(fmax(fit->tally.totals[cluster].weight * draws_per_weight, DBL_MIN), 1));
        label_in_earlier_fits(host, sweeper);
        is_scored[cluster] = true;
        missing--;
    }
}

/* Keep the labels of the scored rows, and let the rest go. */
static ScoredLabels take_labels(Host *host, Sweeper *sweeper, KmeansFit *fit)
{
    const Points *scored = &sweeper->scored;
    const int64_t room = scored->count > 0 ? sweeper->scored_room : sweeper->points->count;
    int32_t *labels = fit->labels;

    if (scored->count > 0) {
        sample_every_cluster(host, sweeper, fit);
        labels = host_alloc(host, room, sizeof(int32_t));
        for (int64_t i = 0; i < scored->count; i++)
            labels[i] = fit->labels[scored->origins[i]];
        host_free(host, fit->labels);
    }
    fit->labels = NULL;
    return (ScoredLabels){fit->k, labels, host_alloc(host, room, sizeof(double))};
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
    sweeper->evidence[sweep->count] =
        (Evidence){.k = fit->k,
                   .sse = sse_of(fit),
                   .valley = measure_valley(host, &sweeper->blurred, &fit->tally, fit->centres)};
    return sweeper->evidence[sweep->count++].sse > 0;
}

/* The valley of centres that only the blurred rows are fitted to. */
static double valley_of(Host *host, Lloyd *lloyd, int iterations)
{
    lloyd_run(host, lloyd, lloyd->k, (LloydOptions){.iterations = iterations});
    lloyd_run(host, lloyd, lloyd->k, (LloydOptions){.is_exact = true});
    return measure_valley(host, lloyd->view, &lloyd->tally, lloyd->centres);
}

/* The furthest k to look at. */
static int furthest_probe(int64_t points, int64_t blurred, int max_k)
{
    int furthest = max_k + 1;

    for (int i = 0; i < PROBES - (points < FURTHEST_PROBE_POINTS); i++) {
        if (probe_k(max_k, i) <= blurred / PROBE_ROWS)
            furthest = probe_k(max_k, i);
    }
    return furthest;
}

/* Gather evidence past the last fit.  next has one more cluster, and that ratio to its SSE. */
static void look_beyond(Host *host, Sweeper *sweeper, const Solution *next, double sse_ratio)
{
    const int count = sweeper->sweep.count;
    const PointView *view = &sweeper->blurred;
    const int furthest = furthest_probe(sweeper->points->count, view->count, count);
    Evidence *beyond = sweeper->evidence + count;
    Lloyd lloyd = lloyd_create(host, view, furthest);

    lloyd_set_centres(&lloyd, next->k, next->centres);
    beyond[sweeper->beyond++] = (Evidence){
        .k = count + 1, .sse = beyond[-1].sse * sse_ratio, .valley = valley_of(host, &lloyd, 0)};
    for (int i = 0; i < PROBES && probe_k(count, i) <= furthest; i++) {
        lloyd.k = seed_centres(host, view, SEEDING_PLUS_PLUS, probe_k(count, i), &sweeper->random,
                               lloyd.centres);

        const double valley = valley_of(host, &lloyd, PROBE_ITERATIONS);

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

/*
 * Only the best k is looked at for a cut through a shape.  One that would be clear may then lose.
 */
static Suggestion suggest(Host *host, const Sweeper *sweeper, int min_k)
{
    for (;;) {
        Suggestion best =
            suggest_k(sweeper->evidence, sweeper->sweep.count, sweeper->beyond, min_k);
        const KmeansFit *fit = &sweeper->sweep.fits[best.k - 1];

        best.cuts_a_shape = suggestion_has_gaps(best, sweeper->evidence) &&
                            (sweeper->evidence[best.k - 1].cuts_a_shape ||
                             cuts_a_shape(host, &sweeper->draws, &fit->tally, fit->centres));
        if (best.clarity != CLARITY_CLEAR || !best.cuts_a_shape)
            return best;
        sweeper->evidence[best.k - 1].cuts_a_shape = true;
    }
}

static void average_silhouettes(Host *host, Sweeper *sweeper)
{
    const Points *scored = scored_points(sweeper);
    Sweep *sweep = &sweeper->sweep;

    measure_silhouettes(host, scored, sweeper->labellings, sweep->count);
    for (int i = 0; i < sweep->count; i++) {
        double total = 0;
        double weight = 0;

        for (int64_t row = 0; row < scored->count; row++) {
            total += points_weight(scored, row) * sweeper->labellings[i].silhouettes[row];
            weight += points_weight(scored, row);
        }
        sweep->silhouettes[i] = total / weight;
        host_free(host, sweeper->labellings[i].labels);
        host_free(host, sweeper->labellings[i].silhouettes);
    }
}

Sweep kmeans_sweep(Host *host, const Points *points, const KmeansSettings *asked, int min_k)
{
    KmeansSettings settings = *asked;

    settings.k = (int)smaller(settings.k, points->count);

    Sweeper sweeper = {.points = points,
                       .settings = &settings,
                       .random = {scramble(settings.seed)},
                       .labellings = host_alloc(host, settings.k, sizeof(ScoredLabels)),
                       .evidence = host_alloc_zero(host, settings.k + 1 + PROBES, sizeof(Evidence)),
                       .sweep = {.fits = host_alloc(host, settings.k, sizeof(KmeansFit)),
                                 .silhouettes = host_alloc(host, settings.k, sizeof(double))}};

    draw_samples(host, &sweeper);
    fit_every_k(host, &sweeper);
    view_free(host, &sweeper.blurred);
    sweeper.sweep.suggestion = suggest(host, &sweeper, min_k);
    points_free(host, &sweeper.draws);
    average_silhouettes(host, &sweeper);
    points_free(host, &sweeper.scored);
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
    const int furthest = furthest_probe(count, blurred, max_k);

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
    const int64_t scored = silhouette_rows(count, max_k) + (int64_t)SPARE_ROWS_PER_CLUSTER * max_k;
    const double cluster = sizeof(ClusterTotals) + sizeof(int32_t) +
                           (double)space->numbers * (sizeof(Moments) + sizeof(double)) +
                           2.0 * space_levels(space) * sizeof(double);
    const double step = (max_k + 1) / 2.0 * cluster + STEP_OVERHEADS +
                        (double)scored * (sizeof(int32_t) + sizeof(double));

    return max_k * step + 8 * STEP_OVERHEADS + 2 * points_memory(scored, true) +
           fmax(fmax(fitting_memory(host, space, count, max_k, effort),
                     saddle_memory(space, blurred_rows(count, max_k), max_k)),
                silhouette_memory(host, space, scored, max_k, max_k));
}
