/*
 * Searching on codes.  The clusters grow from one by splitting, on a sample that grows with them.
 * Then they breathe: some more are split, and as many removed.  Only a survey measures every row
 * against every centre.  The other steps take a few passes over the codes, whatever k is.
 */
#include "engine/kmeans/coded_search.h"

#include "engine/kmeans/coded_clusters.h"
#include "engine/kmeans/search.h"

#include <math.h>

/*
 * The constants were tuned on Fashion-MNIST and on generated vectors of full rank, with and without
 * groups of unequal sizes, for k from 32 to 4,000.  Below so many terms in a pass, clusters or
 * cells of the centres, search.c is as quick.
 */
#define LEAST_VALUES 250000
#define LEAST_CLUSTERS 32
#define LEAST_CELLS 12800

/* Each level takes a byte of every code. */
#define MOST_LEVELS_PER_NUMBER 4

/* Each round of growth adds this share of clusters, and has at least so many rows for each. */
#define GROWTH 0.6
#define GROWTH_ROWS 24

/* The first breath adds this share of k, and the last that. */
#define DEEPEST_BREATH 0.25
#define SHALLOWEST_BREATH 0.04

/* A breath that gains this share of the SSE has parted true clusters, and is taken again. */
#define REPEAT_GAIN 0.02
#define MOST_REPEATS 12

/* Iterations end once they move less than this share of the rows. */
#define SETTLED_SHARE 1e-3
/* A fit that must converge ends with so many surveys, and up to so many iterations after each. */
#define CONVERGING_SURVEYS 2
#define CONVERGING_ITERATIONS 50

/* Codes are too coarse if rounding the centres adds this share to the SSE. */
#define COARSE_SHARE 0.02

/* A code has a missing value at the origin.  That will do for this share of so many probed rows. */
#define MOST_GAP_SHARE 0.05
#define GAP_PROBES 512

typedef struct CodedEffort {
    int breaths;
    int breaths_per_survey; /* or 0 */
    int iterations;         /* after each split and each removal */
    int surveys;            /* at the end, */
    int settling;           /* each with up to so many iterations, which follow in any case */
} CodedEffort;

static const CodedEffort efforts[] = {
    [EFFORT_FAST] = {1, 0, 1, 0, 2},
    [EFFORT_NORMAL] = {8, 4, 2, 2, 10},
    [EFFORT_BEST] = {60, 3, 4, 6, 20},
};

bool coded_search_applies(const Space *space, int64_t count, int k)
{
    const Space numbers_alone = {.numbers = space->numbers};

    return codes_apply(&numbers_alone) &&
           space_levels(space) <= MOST_LEVELS_PER_NUMBER * space->numbers &&
           space_centre_width(space) <= MOST_CODED_NUMBERS && k >= LEAST_CLUSTERS &&
           (int64_t)k * space->numbers >= LEAST_CELLS && count * space->numbers >= LEAST_VALUES;
}

bool has_many_gaps(const PointView *view)
{
    const int64_t probes = view->has_missing ? smaller(view->count, GAP_PROBES) : 0;
    int64_t with_gaps = 0;

    for (int64_t i = 0; i < probes; i++) {
        const double *row = view_row(view, 0, i * view->count / probes);
        int j = 0;

        while (j < space_columns(view->space) && !isnan(row[j]))
            j++;
        with_gaps += j < space_columns(view->space);
    }
    return (double)with_gaps > MOST_GAP_SHARE * (double)probes;
}

static int capacity_for(int k)
{
    return (int)smaller(k + (int)(DEEPEST_BREATH * k), MAX_CLUSTERS);
}

double coded_search_memory(const Host *host, const Space *space, int64_t count, int k)
{
    return coded_memory(host, space, count, capacity_for(k));
}

static void iterate(Host *host, CodedClusters *coded, int most)
{
    for (int i = 0; i < most; i++) {
        if ((double)coded_iterate(host, coded) < SETTLED_SHARE * (double)coded->active)
            return;
    }
}

/* To k clusters of all the rows, or as many as will split. */
static void grow(Host *host, CodedClusters *coded, int k, int iterations, Random *random)
{
    const int64_t count = coded->view->count;

    for (int round = 0; coded->centres.k < k && round < 64; round++) {
        const int wanted = (int)smaller(k - coded->centres.k, 1 + (int)(GROWTH * coded->centres.k));
        const bool is_stuck =
            coded_split(host, coded, wanted, TRIAL_HALVE, random_bits(random)) == 0;
        const int64_t rows = GROWTH_ROWS * (int64_t)coded->centres.k;

        if (is_stuck && coded->active == count)
            return;
        if (is_stuck || (coded->active < count && coded->centres.k * (1 + GROWTH) >= k))
            coded_survey(host, coded, count);
        else if (coded->active < smaller(2 * rows, count))
            coded_survey(host, coded, smaller(4 * rows, count));
        else
            coded_iterate(host, coded);
        iterate(host, coded, iterations);
    }
    if (coded->active < count)
        coded_survey(host, coded, count);
}

static CodedOutcome judge(Host *host, const CodedClusters *coded)
{
    const double zoom = coded->frame.magnification;
    double sse = 0;
    double rounding = 0;

    for (int64_t index = 0; index < coded->active; index++) {
        const CodedRow *row = &coded->rows[index];
        const double weight = view_weight(coded->view, index);
        const double step = coded->centres.steps[row->label];

        /* A row on its own is a cluster that rounding cannot blur. */
        if (coded->clusters[row->label].count > 1) {
            sse += weight * row->cost;
            rounding += weight * step * step * coded->frame.numbers / 12;
        }
        host_check_at(host, index, 4);
    }
    return (CodedOutcome){sse / zoom / zoom, rounding < COARSE_SHARE * sse};
}

static void breathe(Host *host, CodedClusters *coded, int k, const CodedEffort *spend,
                    Random *random)
{
    double sse = judge(host, coded).sse;

    for (int breath = 0, repeats = 0; breath < spend->breaths;) {
        const double last_sse = sse;
        const double left = 1 - (double)breath / spend->breaths;
        const double depth = SHALLOWEST_BREATH + (DEEPEST_BREATH - SHALLOWEST_BREATH) * left * left;
        const int most = (int)smaller(k + (int)(depth * k), coded->capacity);

        coded_split(host, coded, most - coded->centres.k, TRIAL_PEEL, random_bits(random));
        if (spend->breaths_per_survey > 0 && breath % spend->breaths_per_survey == 0)
            coded_survey(host, coded, coded->active);
        iterate(host, coded, spend->iterations);
        for (int before = INT32_MAX; coded->centres.k > k && coded->centres.k < before;) {
            before = coded->centres.k;
            coded_prune(host, coded, k);
            iterate(host, coded, spend->iterations);
        }
        if (coded->centres.k > k)
            return;
        sse = judge(host, coded).sse;
        if (sse > (1 - REPEAT_GAIN) * last_sse || repeats++ >= MOST_REPEATS)
            breath++;
    }
}

static void write_centres(Host *host, const CodedClusters *coded, Lloyd *all, int k)
{
    const Frame *frame = &coded->frame;
    const double unit = 1 / frame->magnification;
    const Space *space = coded->view->space;
    float *mean = coded->workers[0].values;
    double *scratch = lloyd_centre(all, all->capacity);

    all->k = 0;
    for (int c = 0; c < coded->centres.k && all->k < k; c++) {
        const CodedCluster *cluster = &coded->clusters[c];
        double *centre = lloyd_centre(all, all->k);

        if (cluster->count == 0)
            continue;
        coded_mean(coded, coded->order + cluster->first, cluster->count, mean);
        for (int j = 0; j < frame->numbers; j++)
            centre[j] = frame->origin[j] + mean[j] * unit;
        centre_normalise(space, centre);

        /* A category that none of the rows has keeps the origin's equal shares. */
        for (size_t j = frame->numbers; j < all->width; j++) {
            centre[j] = frame->origin[j];
            scratch[j] = mean[j];
        }
        centre_set_shares(space, centre, scratch + frame->numbers, 0);
        all->k++;
        host_check(host);
    }
}

/* If the fit must go on until no row moves, it is far quicker to do most of that on the codes. */
static void settle(Host *host, CodedClusters *coded, const KmeansSettings *settings)
{
    const CodedEffort *spend = &efforts[settings->effort];
    const bool must_converge = effective_tolerance(coded->view, settings) == 0;
    const int surveys = (int)larger(spend->surveys, must_converge ? CONVERGING_SURVEYS : 0);

    for (int round = 0; round < larger(surveys, 1); round++) {
        if (round < surveys)
            coded_survey(host, coded, coded->active);
        iterate(host, coded, must_converge ? CONVERGING_ITERATIONS : spend->settling);
    }
}

CodedOutcome coded_search(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random)
{
    const CodedEffort *spend = &efforts[settings->effort];
    const int k = settings->k;

    host->stage = "searching";

    CodedClusters coded = coded_create(host, all->view, capacity_for(k),
                                       smaller(all->view->count, 16 * (int64_t)GROWTH_ROWS));

    grow(host, &coded, k, spend->iterations - 1, random);
    breathe(host, &coded, k, spend, random);
    settle(host, &coded, settings);

    CodedOutcome outcome = judge(host, &coded);

    outcome.is_faithful &= coded.centres.k <= k && !has_many_gaps(all->view);
    write_centres(host, &coded, all, k);
    coded_free(host, &coded);
    return outcome;
}
