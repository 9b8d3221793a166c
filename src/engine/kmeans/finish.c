/*
 * The end of a fit: tally, fill empty clusters, take exact means, and number.
 *
 * Each of these can change a label, and numbering does so through ties, which go to the lower
 * number.  So they repeat until none does: nearly always after one tally.
 */
#include "engine/kmeans/finish.h"

#include "engine/kmeans/numbering.h"
#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* Tied rows can swap two means for ever.  After so many tries, exact labels come first. */
#define MAX_RENUMBERINGS 16

/* A huge page of labels, so that no two threads wait for the same one. */
#define RELABEL_ROWS ((int64_t)(HUGE_PAGE / sizeof(int32_t)))

#define MANY_ROWS 1000
#define NEGLIGIBLE_MOVE 1e-26 /* squared, as a share of a row's mean cost */

/* Tally the rows, once no cluster is empty.  Adds to moved what it took to fill them. */
static Tally tally_filled(Host *host, Lloyd *lloyd, int wanted, int64_t *moved)
{
    for (;;) {
        const Assigner *assigner = &lloyd->assigner;
        Tally tally = tally_view(host, lloyd->view, lloyd->k, assigner->centres, assigner->labels);

        if (!lloyd_fill(host, lloyd, wanted, &tally.totals->rows,
                        sizeof(ClusterTotals) / sizeof(double)))
            return tally;
        tally_free(host, &tally);
        *moved += lloyd_assign(host, lloyd);
    }
}

/* Move the centres to the means.  Returns the largest squared move, or -1 if no bit changed. */
static double take_means(Host *host, Lloyd *lloyd, const Tally *tally, double *before)
{
    const size_t bytes = lloyd->k * lloyd->width * sizeof(double);
    double largest = 0;

    memcpy(before, lloyd->centres, bytes);
    host_check(host);
    tally_move_centres(lloyd->view->space, tally, lloyd->centres);
    host_check(host);
    if (memcmp(before, lloyd->centres, bytes) == 0)
        return -1;
    for (int cluster = 0; cluster < lloyd->k; cluster++)
        largest = fmax(largest, centre_sqdist(lloyd->view->space, lloyd_centre(lloyd, cluster),
                                              before + cluster * lloyd->width));
    return largest;
}

/* Over many rows, a move this small is lost in the rounding of the sums. */
static bool changes_distances(const Tally *tally, double squared_move)
{
    for (const ClusterTotals *totals = tally->totals; totals < tally->totals + tally->k; totals++) {
        if (squared_move * totals->weight >= NEGLIGIBLE_MOVE * totals->sse)
            return true;
    }
    return tally_totals(tally).rows < MANY_ROWS;
}

/* The centres have moved and the labels have not, so only the distances are out of date. */
static void measure_again(Host *host, const Lloyd *lloyd, Tally *tally)
{
    const PointView *view = lloyd->view;
    double *costs = host_alloc(host, view->count, sizeof(double));

    measure_costs(host, &lloyd->assigner, costs);
    for (int cluster = 0; cluster < tally->k; cluster++)
        tally->totals[cluster].sse = tally->totals[cluster].distance = 0;
    for (int64_t row = 0; row < view->count; row++) {
        ClusterTotals *totals = &tally->totals[lloyd->assigner.labels[row]];

        totals->sse += view_weight(view, row) * costs[row];
        totals->distance += view_weight(view, row) * sqrt(costs[row]);
        host_check_at(host, row, 1);
    }
    host_free(host, costs);
}

/* Copy item i, of so many bytes, to place numbers[i]. */
static void permute(void *to, const void *from, size_t bytes, const int32_t *numbers, int k)
{
    for (int i = 0; i < k && bytes > 0; i++)
        memcpy((char *)to + numbers[i] * bytes, (const char *)from + i * bytes, bytes);
}

static void renumber_lloyd(Host *host, Lloyd *lloyd, const int32_t *numbers, double *scratch)
{
    permute(scratch, lloyd->centres, lloyd->width * sizeof(double), numbers, lloyd->k);
    lloyd_set_centres(lloyd, lloyd->k, scratch);
    lloyd_assign(host, lloyd);
}

static void renumber_tally(Host *host, const Space *space, Tally *tally, const int32_t *numbers)
{
    Tally old = *tally;

    *tally = tally_create(host, space, old.k);
    permute(tally->totals, old.totals, sizeof(ClusterTotals), numbers, old.k);
    permute(tally->moments, old.moments, space->numbers * sizeof(Moments), numbers, old.k);
    permute(tally->level_weights, old.level_weights, space_levels(space) * sizeof(double), numbers,
            old.k);
    tally_free(host, &old);
}

/* The rows that an exact mean moves make one more iteration, if the limit allows. */
static void count_iteration(Progress *progress, int limit)
{
    if (progress->iterations < limit)
        progress->iterations++;
    else
        progress->ending = ENDED_AT_LIMIT;
}

/* Repeat until the tally's means, and the numbers that it gives, would change no label. */
static bool settle(Host *host, Lloyd *lloyd, const KmeansSettings *settings, Progress *progress,
                   KmeansFit *fit, int32_t *numbers)
{
    Numbering numbering = settings->numbering;
    int64_t moved = 0;

    for (int renumberings = 0;; tally_free(host, &fit->tally)) {
        fit->tally = tally_filled(host, lloyd, settings->k, &moved);

        const double squared_move = progress->ending == ENDED_SETTLED
                                        ? take_means(host, lloyd, &fit->tally, fit->centres)
                                        : -1;

        if (squared_move >= 0) {
            if (lloyd_assign(host, lloyd) > 0) {
                count_iteration(progress, settings->max_iterations);
                continue;
            }
            if (changes_distances(&fit->tally, squared_move))
                measure_again(host, lloyd, &fit->tally);
        }
        numbering.as_started |= renumberings++ == MAX_RENUMBERINGS;

        bool renumbers = number_clusters(host, lloyd->view->space, &fit->tally, numbering, numbers);

        if (!renumbers || !lloyd->assigner.tied)
            return renumbers;
        renumber_lloyd(host, lloyd, numbers, fit->centres);
    }
}

typedef struct Relabelling {
    const Assigner *assigner;
    const int32_t *numbers;
    int32_t *labels;
} Relabelling;

static void relabel_piece(void *argument, int64_t piece, int worker)
{
    const Relabelling job = *(const Relabelling *)argument;
    const int32_t *old_labels = job.assigner->labels;
    const int64_t end = smaller((piece + 1) * RELABEL_ROWS, job.assigner->view->count);

    for (int64_t row = piece * RELABEL_ROWS; row < end; row++)
        job.labels[row] = job.numbers[old_labels[row]];
}

KmeansFit finish_fit(Host *host, Lloyd *lloyd, const KmeansSettings *settings, Progress progress)
{
    const PointView *view = lloyd->view;
    const size_t centre_bytes = lloyd->width * sizeof(double);
    const int most = (int)smaller(settings->k, lloyd->capacity);
    KmeansFit fit = {.centres = host_alloc(host, most, centre_bytes + sizeof(int32_t))};
    int32_t *numbers = (int32_t *)(fit.centres + most * lloyd->width);

    host->stage = "summing up";
    if (settle(host, lloyd, settings, &progress, &fit, numbers))
        renumber_tally(host, view->space, &fit.tally, numbers);
    permute(fit.centres, lloyd->centres, centre_bytes, numbers, lloyd->k);
    fit.labels = host_alloc(host, view->count, sizeof(int32_t));
    host_run(host, relabel_piece, &(Relabelling){&lloyd->assigner, numbers, fit.labels},
             divide_up(view->count, RELABEL_ROWS), 2.0 * (double)view->count);
    fit.k = lloyd->k;
    fit.iterations = progress.iterations;
    fit.converged = progress.ending != ENDED_AT_LIMIT;
    return fit;
}

static void show_step(Host *host, const Lloyd *lloyd, const KmeansSettings *settings,
                      const Tally *tally, Progress progress, int64_t moved)
{
    const KmeansFit step = {lloyd->k, lloyd->centres,      lloyd->assigner.labels,
                            *tally,   progress.iterations, progress.ending != ENDED_AT_LIMIT};

    host_join_threads(host);
    settings->observer(settings->observer_context, &step, smaller(moved, lloyd->view->count));
}

/* Steps cannot be renumbered once shown, so the start is numbered by the rule. */
static Tally number_start(Host *host, Lloyd *lloyd, const KmeansSettings *settings, double *scratch)
{
    int32_t *numbers = host_alloc(host, lloyd->capacity, sizeof(int32_t));
    int64_t moved = lloyd_assign(host, lloyd);
    Tally tally = tally_filled(host, lloyd, settings->k, &moved);

    if (number_clusters(host, lloyd->view->space, &tally, settings->numbering, numbers)) {
        tally_free(host, &tally);
        renumber_lloyd(host, lloyd, numbers, scratch);
        tally = tally_filled(host, lloyd, settings->k, &moved);
    }
    host_free(host, numbers);
    return tally;
}

Progress observe_steps(Host *host, Lloyd *lloyd, const KmeansSettings *settings, double tolerance)
{
    double *scratch = host_alloc(host, lloyd->capacity, lloyd->width * sizeof(double));
    Tally tally = number_start(host, lloyd, settings, scratch);
    const double limit = tolerance > 0 ? tolerance * tolerance * lloyd_variance(host, lloyd) : 0;
    Progress progress = {0, ENDED_AT_LIMIT};

    show_step(host, lloyd, settings, &tally, progress, lloyd->view->count);
    while (progress.ending == ENDED_AT_LIMIT && progress.iterations < settings->max_iterations) {
        double squared_move = take_means(host, lloyd, &tally, scratch);
        int64_t moved = lloyd_assign(host, lloyd);

        tally_free(host, &tally);
        tally = tally_filled(host, lloyd, settings->k, &moved);
        progress.iterations++;
        if (moved == 0 || squared_move < limit)
            progress.ending = moved == 0 ? ENDED_SETTLED : ENDED_CLOSE;
        show_step(host, lloyd, settings, &tally, progress, moved);
    }
    tally_free(host, &tally);
    host_free(host, scratch);
    return progress;
}

double finish_memory(const Host *host, const Space *space, int64_t count, int k)
{
    double centres = k * ((double)space_centre_width(space) * sizeof(double) + sizeof(int32_t));
    double tally = tally_memory(host, space, 0, k);

    return centres +
           fmax(tally_memory(host, space, count, k),
                tally + fmax(costs_memory(count), fmax(tally, numbering_memory(space, k))));
}
