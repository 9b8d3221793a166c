/* Making, merging and reading tallies.  Each takes a step for each entry of the tally. */
#include "engine/centroids/tally.h"

#include <math.h>
#include <string.h>

Tally tally_create(Host *host, const Space *space, int k)
{
    ClusterTotals *totals = host_alloc_zero(host, k, tally_bytes(space, 1));
    Moments *moments = (Moments *)(totals + k);

    return (Tally){k, totals, moments, (double *)(moments + (size_t)k * space->numbers), NULL};
}

void tally_clear(Host *host, const Space *space, const Tally *tally)
{
    for (int part = 0; part < tally->k; part++) {
        memset((char *)tally->totals + part * tally_bytes(space, 1), 0, tally_bytes(space, 1));
        host_check_at(host, part, space_centre_width(space));
    }
}

void tally_free(Host *host, Tally *tally)
{
    host_free(host, tally->totals);
    *tally = (Tally){0};
}

void totals_merge(ClusterTotals *totals, const ClusterTotals *other)
{
    totals->rows += other->rows;
    totals->weight += other->weight;
    totals->sse += other->sse;
    totals->distance += other->distance;
}

void tally_merge_cluster(const Space *space, Tally *tally, int to, const Tally *other, int from)
{
    const size_t levels = space_levels(space);

    totals_merge(&tally->totals[to], &other->totals[from]);
    for (int j = 0; j < space->numbers; j++) {
        const Moments moments = tally_cell(space, other, from, j);

        moments_merge(&tally->moments[(size_t)to * space->numbers + j], &moments);
    }
    for (size_t i = 0; i < levels; i++)
        tally->level_weights[to * levels + i] += other->level_weights[from * levels + i];
}

void tally_merge(const Space *space, Tally *tally, const Tally *other)
{
    for (int cluster = 0; cluster < tally->k; cluster++)
        tally_merge_cluster(space, tally, cluster, other, cluster);
}

void tally_move_centre(const Space *space, const Tally *tally, int cluster, double *centre)
{
    const bool cosine = space->metric == METRIC_COSINE;
    double squares = 0;

    for (int j = 0; j < space->numbers && cosine; j++) {
        const double mean = tally_cell(space, tally, cluster, j).position_mean;

        squares += mean * mean;
    }
    if (cosine && squares <= SHORTEST_SQUARED_MEAN)
        return;
    for (int j = 0; j < space->numbers; j++) {
        const Moments moments = tally_cell(space, tally, cluster, j);

        if (moments.weight > 0 || cosine)
            centre[j] = moments.position_mean;
    }
    centre_normalise(space, centre);
    centre_set_shares(space, centre, tally->level_weights + (size_t)cluster * space_levels(space),
                      0);
}

void tally_move_centres(const Space *space, const Tally *tally, double *centres)
{
    for (int cluster = 0; cluster < tally->k; cluster++)
        tally_move_centre(space, tally, cluster,
                          centres + (size_t)cluster * space_centre_width(space));
}

static double category_squares_about(const double *weights, const double *shares, int levels)
{
    double squared_shares = 0;
    double sum = 0;

    for (int i = 0; i < levels; i++)
        squared_shares += shares[i] * shares[i];
    for (int i = 0; i < levels; i++)
        sum += weights[i] * fmax(1 - 2 * shares[i] + squared_shares, 0) / 2;
    return sum;
}

double tally_squares_about(const Space *space, const Tally *tally, const double *centres)
{
    double sum = 0;

    for (size_t cluster = 0; cluster < (size_t)tally->k; cluster++) {
        const double *centre = centres + cluster * space_centre_width(space);
        const double *weights = tally->level_weights + cluster * space_levels(space);

        for (int j = 0; j < space->numbers; j++) {
            const Moments moments = tally_cell(space, tally, (int)cluster, j);
            const double offset = moments.position_mean - centre[j];

            sum += moments.position_squares + moments.weight * offset * offset;
        }
        for (int j = 0; j < space->categories; j++) {
            int first = space->level_start[j];

            sum += space->mismatch[j] * category_squares_about(weights + first,
                                                               centre + space->numbers + first,
                                                               space->level_start[j + 1] - first);
        }
    }
    return sum;
}

ClusterTotals tally_totals(const Tally *tally)
{
    ClusterTotals totals = {0};

    for (int cluster = 0; cluster < tally->k; cluster++)
        totals_merge(&totals, &tally->totals[cluster]);
    return totals;
}
