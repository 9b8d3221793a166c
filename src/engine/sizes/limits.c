/*
 * Lloyd's iterations with a transportation problem as their assignment step, from Bradley, Bennett
 * and Demiriz, "Constrained K-Means Clustering" (2000), and a search past their local optima.
 *
 * The search runs on a small sample.  Its best few results go on to ever larger samples, and each
 * brings its prices, so that few rows have to be moved one at a time.
 */
#include "engine/sizes/limits.h"

#include "engine/kmeans/numbering.h"
#include "engine/runtime/random.h"
#include "engine/sizes/allotment.h"

#include <string.h>

/* These were tuned on the SIPU sets, Gaussian blobs, uniform squares and the places of shops. */
#define SEARCH_ROWS 2048
#define SEARCH_ROWS_PER_CLUSTER 100
#define SAMPLE_GROWTH 8
#define SMALL_SHARE 0.005
#define FINALISTS 3
#define MOST_FINALIST_ROWS 50000

/* Iterations end when one gains less than this share of the SSE, under the default tolerance. */
#define TRIAL_GAIN 1e-3
#define FINAL_GAIN 1e-5
#define LARGE_GAIN 1e-4 /* past MOST_FINALIST_ROWS */

/*
 * What a row gains by staying in its cluster, as a share of a typical squared distance: it only
 * decides ties.
 */
#define LOYALTY 1e-9

/* By effort. */
static const struct {
    int trials;
    double work;
} budgets[] = {
    [EFFORT_FAST] = {4, 3e7}, [EFFORT_NORMAL] = {40, 1.2e8}, [EFFORT_BEST] = {600, 2e10}};

typedef struct LimitedFit {
    double *centres; /* one block, with the prices last */
    double *prices;
    double sse;
    int iterations;
    bool converged;
} LimitedFit;

typedef struct LimitedSearch {
    Host *host;
    const KmeansSettings *settings;
    const Space *space;
    int k;
    size_t width;
    Allotment rows;
    Random random;
    int count;
    LimitedFit best[FINALISTS]; /* by rising SSE */
    LimitedFit trial;
    LimitedFit free; /* the centres of the free fit, which never move */
    double *means;
} LimitedSearch;

double limits_excess(SizeLimits limits, const Tally *tally)
{
    double excess = 0;

    for (const ClusterTotals *totals = tally->totals; totals < tally->totals + tally->k; totals++) {
        const double size = limits.by_weight ? totals->weight : totals->rows;

        excess = fmax(excess, fmax(limits.least - size, size - limits.most));
    }
    return limits.by_weight && excess <= 1e-11 * tally_totals(tally).weight ? 0 : excess;
}

static LimitedFit candidate_create(const LimitedSearch *search)
{
    double *block = host_alloc_zero(search->host, search->k, (search->width + 1) * sizeof(double));

    return (LimitedFit){block, block + search->k * search->width, .sse = INFINITY};
}

static void copy_to_trial(LimitedSearch *search, const LimitedFit *from)
{
    memcpy(search->trial.centres, from->centres, search->k * (search->width + 1) * sizeof(double));
}

static Tally tally_allotted(Host *host, const Allotment *rows)
{
    Tally tally = tally_create(host, rows->view.space, rows->transport.k);

    tally_add(host, &tally, &rows->view, rows->centres, rows->transport.labels);
    return tally;
}

/* It ends on an assignment, so the rows are left with the labels of the candidate's centres. */
static void iterate(LimitedSearch *search, LimitedFit *candidate, int most_iterations,
                    double least_gain)
{
    const size_t bytes = search->k * search->width * sizeof(double);
    double *prices = search->rows.transport.prices;

    memcpy(prices, candidate->prices, search->k * sizeof(double));
    search->rows.transport.reach = INFINITY;
    candidate->sse = INFINITY;
    for (candidate->iterations = 0;; candidate->iterations++) {
        allot(search->host, &search->rows, candidate->centres);

        Tally tally = tally_allotted(search->host, &search->rows);
        const double sse = tally_totals(&tally).sse;

        memcpy(search->means, candidate->centres, bytes);
        tally_move_centres(search->space, &tally, search->means);
        tally_free(search->host, &tally);
        candidate->converged = sse >= candidate->sse * (1 - least_gain) ||
                               memcmp(search->means, candidate->centres, bytes) == 0;
        candidate->sse = sse;
        if (candidate->converged || candidate->iterations == most_iterations)
            break;
        memcpy(candidate->centres, search->means, bytes);
    }
    memcpy(candidate->prices, prices, search->k * sizeof(double));
}

static void swap(LimitedFit *a, LimitedFit *b)
{
    const LimitedFit first = *a;

    *a = *b;
    *b = first;
}

/* Keep the trial if it is among the best.  Two of nearly one SSE are taken for the same optimum. */
static void keep_trial(LimitedSearch *search)
{
    int place = 0;

    while (place < search->count &&
           fabs(search->best[place].sse - search->trial.sse) > TRIAL_GAIN * search->trial.sse)
        place++;
    if (place == search->count)
        place = search->count < FINALISTS ? search->count++ : FINALISTS - 1;
    if (search->trial.sse < search->best[place].sse)
        swap(&search->trial, &search->best[place]);
    for (; place > 0 && search->best[place].sse < search->best[place - 1].sse; place--)
        swap(&search->best[place], &search->best[place - 1]);
}

/* Move a centre of the trial onto a row.  Limits want centres where the mass is, not far out. */
static void relocate(LimitedSearch *search, int cluster)
{
    const Transport *transport = &search->rows.transport;
    int64_t mass = random_below(&search->random, search->rows.total);
    int64_t row = 0;

    while ((mass -= transport_mass(transport, row)) >= 0)
        row++;
    centre_move_onto(search->space, search->trial.centres + cluster * search->width,
                     transport->positions[row]);
    search->trial.prices[cluster] = 0;
}

/* The cheapest cluster is the one that is padded most, to reach its floor. */
static int most_padded(const LimitedSearch *search)
{
    const double *prices = search->trial.prices;
    int cheapest = 0;

    for (int cluster = 1; cluster < search->k; cluster++)
        cheapest = prices[cluster] < prices[cheapest] ? cluster : cheapest;
    return cheapest;
}

/* Trials take turns: a fresh start, a new place for the most padded cluster, and two for any. */
static void run_trials(LimitedSearch *search)
{
    const KmeansSettings *settings = search->settings;

    for (int turn = 0; turn < budgets[settings->effort].trials &&
                       (turn < 2 || search->rows.transport.work < budgets[settings->effort].work);
         turn++) {
        copy_to_trial(search, &search->best[0]);
        if (turn % 4 == 0) {
            for (int cluster = 0; cluster < search->k; cluster++)
                relocate(search, cluster);
        } else
            relocate(search, turn % 4 == 1 ? most_padded(search)
                                           : (int)random_below(&search->random, search->k));
        iterate(search, &search->trial, settings->max_iterations, TRIAL_GAIN);
        keep_trial(search);
    }
}

static double final_gain(const LimitedSearch *search)
{
    return (search->rows.view.count > MOST_FINALIST_ROWS ? LARGE_GAIN : FINAL_GAIN) *
           fmin(search->settings->tolerance / DEFAULT_TOLERANCE, 100);
}

/* Leaves the best candidate first, and the rows with its labels. */
static void refine(LimitedSearch *search)
{
    const int most = search->settings->max_iterations;

    if (search->count > 1 && search->rows.view.count <= MOST_FINALIST_ROWS) {
        for (int i = 0; i < search->count; i++) {
            iterate(search, &search->best[i], most, TRIAL_GAIN / 4);
            if (search->best[i].sse < search->best[0].sse)
                swap(&search->best[i], &search->best[0]);
        }
    }
    iterate(search, &search->best[0], most, final_gain(search));
}

/* The next size of sample on the way to all the points. */
static int64_t next_count(int64_t count, int64_t all)
{
    return 2 * count * SAMPLE_GROWTH > all ? all : count * SAMPLE_GROWTH;
}

static int64_t first_count(int64_t all, int k)
{
    const int64_t count = larger(SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER * (int64_t)k);

    return 3 * count > 2 * all ? all : count;
}

/*
 * Clusters that the search's sample may miss.  The free fit has them, so it stays in the running.
 */
static bool allows_small_clusters(const Allotment *rows)
{
    return (double)rows->least < SMALL_SHARE * (double)rows->total;
}

/* Leaves the rows as all the points, with the labels of the first candidate. */
static void find_best(LimitedSearch *search, const Points *points, SizeLimits limits)
{
    Host *host = search->host;
    const KmeansSettings *settings = search->settings;
    const bool searches = settings->start == NULL && settings->max_iterations > 0;

    for (int64_t count = first_count(points->count, search->k);;
         count = next_count(count, points->count)) {
        search->rows = allotment_create(host, points, count, search->k, limits);
        if (search->count == 0 || allows_small_clusters(&search->rows))
            iterate(search, &search->free, 0, 0);
        if (searches && search->count == 0) {
            copy_to_trial(search, &search->free);
            iterate(search, &search->trial, settings->max_iterations, TRIAL_GAIN);
            keep_trial(search);
            run_trials(search);
            if (count == points->count)
                refine(search);
        } else if (searches)
            refine(search);
        if (count == points->count)
            break;
        allotment_free(host, &search->rows);
    }
    if (!searches ||
        (allows_small_clusters(&search->rows) && search->free.sse < search->best[0].sse)) {
        swap(&search->free, &search->best[0]);
        iterate(search, &search->best[0], settings->max_iterations, final_gain(search));
    }
}

int64_t end_of_equals(Host *host, const Points *points, int64_t first)
{
    const int columns = space_columns(points->space);
    int64_t end = first + 1;

    __builtin_prefetch(points->rows[smaller(first + PREFETCH_ROWS, points->count - 1)]);
    host_check_at(host, first, columns);
    for (; end < points->count && points_weight(points, end) == points_weight(points, first) &&
           memcmp(points->rows[end], points->rows[first], columns * sizeof(double)) == 0;
         end++)
        host_check_at(host, end, columns);
    return end;
}

/* Give the points the new numbers of their clusters, in rising order among equal points. */
static void write_labels(Host *host, const Points *points, const Allotment *rows,
                         const int32_t *numbers, int32_t *labels)
{
    const size_t bytes = space_columns(points->space) * sizeof(double);
    int64_t *sizes = host_alloc_zero(host, rows->transport.k, sizeof(int64_t));

    for (int64_t first = 0, end; first < points->count; first = end) {
        /* The positions lie in order, and so rule out most pairs without a cache miss. */
        const bool may_repeat =
            first + 1 < points->count &&
            memcmp(rows->view.rows[first], rows->view.rows[first + 1], bytes) == 0;

        host_check_at(host, first, space_columns(points->space));
        end = may_repeat ? end_of_equals(host, points, first) : first + 1;
        labels[first] = numbers[rows->transport.labels[first]];
        for (int64_t i = first; may_repeat && i < end; i++)
            sizes[numbers[rows->transport.labels[i]]]++;
        for (int64_t i = first, cluster = 0; may_repeat && i < end; i++) {
            while (sizes[cluster] == 0)
                cluster++;
            sizes[cluster]--;
            labels[i] = (int32_t)cluster;
        }
    }
    host_free(host, sizes);
}

static KmeansFit numbered_fit(LimitedSearch *search, const Points *points)
{
    Host *host = search->host;
    const int k = search->k;
    const LimitedFit *best = &search->best[0];
    const LimitedFit numbered = candidate_create(search);
    int32_t *numbers = host_alloc(host, k, sizeof(int32_t));
    int32_t *labels = host_alloc(host, points->count, sizeof(int32_t));
    Tally tally = tally_points(host, points, k, best->centres, search->rows.transport.labels);

    number_clusters(host, search->space, &tally, search->settings->numbering, numbers);
    tally_free(host, &tally);
    permute(numbered.centres, best->centres, search->width * sizeof(double), numbers, k);
    permute(numbered.prices, search->rows.transport.prices, sizeof(double), numbers, k);
    write_labels(host, points, &search->rows, numbers, labels);
    host_free(host, numbers);
    return (KmeansFit){.k = k,
                       .centres = numbered.centres,
                       .prices = numbered.prices,
                       .labels = labels,
                       .tally = tally_points(host, points, k, numbered.centres, labels),
                       .iterations = best->iterations,
                       .converged = best->converged};
}

/* A typical squared distance. */
static double mean_cost(Host *host, const Allotment *rows)
{
    Tally tally = tally_allotted(host, rows);
    const ClusterTotals totals = tally_totals(&tally);

    tally_free(host, &tally);
    return totals.sse / totals.weight;
}

void limit_fit(Host *host, const Points *points, const KmeansSettings *settings, SizeLimits limits,
               KmeansFit *fit)
{
    LimitedSearch search = {host,
                            settings,
                            points->space,
                            settings->k,
                            space_centre_width(points->space),
                            .random = {scramble(settings->seed)}};

    host->stage = "meeting the size limits";
    search.means = host_alloc(host, search.k, search.width * sizeof(double));
    search.trial = candidate_create(&search);
    search.free = candidate_create(&search);
    for (int i = 0; i < FINALISTS; i++)
        search.best[i] = candidate_create(&search);

    /* With fewer distinct rows than clusters, some clusters share a centre. */
    for (int cluster = 0; cluster < search.k; cluster++)
        memcpy(search.free.centres + cluster * search.width,
               fit->centres + cluster % fit->k * search.width, search.width * sizeof(double));
    kmeans_fit_free(host, fit);
    find_best(&search, points, limits);
    allotment_settle(host, &search.rows, mean_cost(host, &search.rows));
    *fit = numbered_fit(&search, points);
    allotment_free(host, &search.rows);
    host_free_all(host, search.means, search.trial.centres, search.free.centres);
    for (int i = 0; i < FINALISTS; i++)
        host_free(host, search.best[i].centres);
    host_join_threads(host);
}

int32_t *limit_labels(Host *host, const Points *points, int k, const double *centres,
                      SizeLimits limits, const int32_t *incumbents, double *prices)
{
    Allotment rows = allotment_create(host, points, points->count, k, limits);
    Transport *transport = &rows.transport;
    const int64_t probes = smaller(points->count, SEARCH_ROWS);
    double scale = 0;

    centres_load(host, rows.centres, k, centres);
    for (int64_t i = 0; i < probes; i++) {
        double sqdist;

        host_check(host);
        centres_nearest(rows.centres, rows.view.rows[i * points->count / probes], &sqdist);
        scale += sqdist / (double)probes;
    }

    /* Rows that all lie on centres have no scale of their own. */
    for (int cluster = 0; scale == 0 && cluster < k; cluster++)
        scale = centre_sqdist(points->space, centres,
                              centres + (size_t)cluster * space_centre_width(points->space));
    scale = scale > 0 ? scale : 1;
    transport->incumbents = incumbents;
    transport->loyalty = LOYALTY * scale;
    memcpy(transport->prices, prices, k * sizeof(double));
    allot(host, &rows, centres);
    allotment_settle(host, &rows, scale);
    memcpy(prices, transport->prices, k * sizeof(double));

    int32_t *labels = transport->labels;

    transport->labels = NULL;
    allotment_free(host, &rows);
    return labels;
}
