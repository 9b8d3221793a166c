/*
 * A sample of m rows misjudges the gap between two optima by up to about 1 / sqrt(m) of the SSE.
 * Two that close are both measured on every row, at the cost of two passes.
 */
#include "engine/kmeans/finalists.h"

#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* With more clusters, rivals differ in too few of them to repay the passes. */
#define MOST_CLUSTERS 16
/* Centres are the same if their squared gap is below this share of a row's mean cost. */
#define SAME_CENTRE 0.1

double finalists_memory(const Space *space, int k)
{
    return 2.0 * k * space_centre_width(space) * sizeof(double);
}

Finalists finalists_create(Host *host, const PointView *sample, int k)
{
    const size_t centre_bytes = space_centre_width(sample->space) * sizeof(double);

    return (Finalists){sample, sample_weight(sample),
                       .best = {.sse = INFINITY, .centres = host_alloc(host, k, centre_bytes)},
                       .rival = {.sse = INFINITY, .centres = host_alloc(host, k, centre_bytes)}};
}

void finalists_free(Host *host, Finalists *finalists)
{
    host_free(host, finalists->best.centres);
    host_free(host, finalists->rival.centres);
}

static bool has_new_centre(const Finalists *finalists, const Lloyd *lloyd)
{
    const Finalist *best = &finalists->best;
    const double same = SAME_CENTRE * best->sse / finalists->weight;

    for (int cluster = 0; cluster < lloyd->k; cluster++) {
        int other = 0;

        while (other < best->k && centre_sqdist(lloyd->view->space, lloyd_centre(lloyd, cluster),
                                                best->centres + other * lloyd->width) > same)
            other++;
        if (other == best->k)
            return true;
    }
    return false;
}

static void take(Finalist *finalist, const Lloyd *lloyd, double sse)
{
    finalist->k = lloyd->k;
    finalist->sse = sse;
    memcpy(finalist->centres, lloyd->centres, lloyd->k * lloyd->width * sizeof(double));
}

void finalists_offer(Finalists *finalists, const Lloyd *lloyd, double sse)
{
    if (sse >= finalists->rival.sse)
        return;
    if (lloyd->k <= MOST_CLUSTERS && has_new_centre(finalists, lloyd)) {
        take(&finalists->rival, lloyd, sse);
        if (sse < finalists->best.sse) {
            Finalist beaten = finalists->best;

            finalists->best = finalists->rival;
            finalists->rival = beaten;
        }
    } else if (sse < finalists->best.sse)
        take(&finalists->best, lloyd, sse);
}

static double measure(Host *host, const Finalist *finalist, Lloyd *all)
{
    lloyd_set_centres(all, finalist->k, finalist->centres);
    lloyd_assign(host, all);
    return measure_rough_costs(host, &all->assigner, NULL);
}

void finalists_decide(Host *host, const Finalists *finalists, Lloyd *all)
{
    const Finalist *winner = &finalists->best;
    const double doubt = 1.5 / sqrt((double)finalists->sample->count);

    if (finalists->sample->count < all->view->count / 2 &&
        finalists->rival.sse < winner->sse * (1 + doubt)) {
        double rival_sse = measure(host, &finalists->rival, all);

        if (rival_sse < measure(host, winner, all))
            winner = &finalists->rival;
    }
    lloyd_set_centres(all, winner->k, winner->centres);
}
