/*
 * The end of every fit: tally the rows, fill empty clusters, take exact means, and number the
 * clusters.  It nearly always takes one pass of n * columns steps.
 *
 * Each of these can change a label.  Numbering does so through ties, which go to the lower number.
 * So they repeat until none does.
 */
#include "engine/kmeans/finish.h"

#include "engine/kmeans/numbering.h"

/* Tied rows can swap two means for ever.  After so many tries, the numbers stay as they are. */
#define MAX_RENUMBERINGS 16

/* A task writes one huge page of labels, so that no two threads fault in the same page. */
#define RELABEL_ROWS ((int64_t)(HUGE_PAGE / sizeof(int32_t)))

/* Tally the rows.  If they have settled, also iterate until the centres are the tally's means. */
static void take_exact_means(Host *host, Lloyd *lloyd, const KmeansSettings *settings,
                             Progress *progress)
{
    const bool has_settled = progress->ending == ENDED_SETTLED;
    const int left = (int)larger(settings->max_iterations - progress->iterations, 0);
    const Progress more =
        lloyd_run(host, lloyd, settings->k,
                  (LloydOptions){.iterations = has_settled ? left + 1 : 0, .is_exact = true});

    /* The first of these only repeats the last iteration, with less rounding. */
    if (has_settled)
        *progress = (Progress){progress->iterations + more.iterations - 1, more.ending};
}

typedef struct RelabelJob {
    const Assigner *assigner;
    const int32_t *numbers;
    int32_t *labels;
} RelabelJob;

static void relabel_task(void *argument, int64_t task, int worker)
{
    const RelabelJob job = *(const RelabelJob *)argument;
    const int32_t *old_labels = job.assigner->labels;
    const int64_t end = smaller((task + 1) * RELABEL_ROWS, job.assigner->view->count);

    for (int64_t row = task * RELABEL_ROWS; row < end; row++)
        job.labels[row] = job.numbers[old_labels[row]];
}

KmeansFit finish_fit(Host *host, Lloyd *lloyd, const KmeansSettings *settings, Progress progress)
{
    /* A screened Lloyd is short of memory, and its sums are large. */
    if (lloyd->assigner.method == ASSIGN_SCREEN) {
        sums_free(host, &lloyd->sums);
        lloyd->sums = (Sums){0};
    }

    const PointView *view = lloyd->view;
    const size_t centre_bytes = lloyd->width * sizeof(double);
    double *centres = host_alloc(host, settings->k, centre_bytes + sizeof(int32_t));
    int32_t *numbers = (int32_t *)(centres + settings->k * lloyd->width);
    Numbering numbering = settings->numbering;

    host->stage = "summing up";
    for (int renumberings = 0;; renumberings++) {
        take_exact_means(host, lloyd, settings, &progress);
        numbering.as_started |= renumberings == MAX_RENUMBERINGS;

        const bool is_renumbered =
            number_clusters(host, view->space, &lloyd->tally, numbering, numbers);
        permute(centres, lloyd->centres, centre_bytes, numbers, lloyd->k);

        /* With no tied row, the labels can simply be mapped to the new numbers. */
        if (!is_renumbered || !lloyd->assigner.tied)
            break;
        lloyd_set_centres(lloyd, lloyd->k, centres);
    }

    KmeansFit fit = {.k = lloyd->k,
                     .centres = centres,
                     .labels = host_alloc(host, view->count, sizeof(int32_t)),
                     .tally = lloyd->tally,
                     .iterations = progress.iterations,
                     .converged = progress.ending != ENDED_AT_LIMIT};

    lloyd->tally = (Tally){0};
    host_run(host, relabel_task, &(RelabelJob){&lloyd->assigner, numbers, fit.labels},
             divide_up(view->count, RELABEL_ROWS), 2.0 * (double)view->count);
    renumber_tally(host, view->space, &fit.tally, numbers);
    return fit;
}

double finish_memory(const Host *host, const Space *space, int64_t count, int k)
{
    /* The centres, and the keys that number them.  Filling an empty cluster takes 4 more a row. */
    return k * ((double)(space_centre_width(space) + space_columns(space)) * sizeof(double) + 32) +
           tally_memory(host, space, count, k) + 4 * (double)count;
}
