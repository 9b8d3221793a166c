/*
 * The rows that a plot shows: those with the lowest hashes overall, and the lowest few of each
 * cluster.  Each of those sets is a reservoir, so most rows cost a hash and two comparisons.
 */
#include "plots/plot_sample.h"

#include "engine/data/hash.h"
#include "engine/runtime/random.h"

/* A reservoir's row is the cluster and the place, and then the numbers. */
#define HEAD 3

PlotSample plot_sample_create(Host *host, int width, int k, int most_drawn, int most_reserves)
{
    PlotSample sample = {.k = k,
                         .most_drawn = most_drawn,
                         .most_reserves = most_reserves,
                         .reservoirs = palloc((k + 1) * sizeof(Reservoir)),
                         .record = palloc((HEAD + width) * sizeof(double))};

    /* A full reservoir drops about a fifth of its rows, so each has room to spare. */
    for (int i = 0; i <= k; i++)
        sample.reservoirs[i] = reservoir_create(
            host, HEAD + width, (i < k ? most_reserves : most_drawn) * 3 / 2 + 5, INFINITY);
    return sample;
}

void plot_sample_add(PlotSample *sample, int cluster, Place place, const double *numbers)
{
    Reservoir *own = &sample->reservoirs[cluster];
    Reservoir *all = &sample->reservoirs[sample->k];
    const double head[HEAD] = {cluster, place.at[0], place.at[1]};
    bool has_missing;
    uint64 hash = hash_values(head, HEAD, &has_missing);

    if (all->width > HEAD)
        hash = scramble(hash + hash_values(numbers, all->width - HEAD, &has_missing));

    const Draw draw = {hash, 1, 1, 1};

    if (reservoir_key(&draw) >= Max(own->threshold, all->threshold))
        return;
    memcpy(sample->record, head, sizeof head);
    memcpy(sample->record + HEAD, numbers, (all->width - HEAD) * sizeof(double));
    reservoir_offer(own, draw, sample->record);
    reservoir_offer(all, draw, sample->record);
}

static int compare_hashes(const void *left, const void *right)
{
    const uint64 a = ((const PlotPoint *)left)->hash;
    const uint64 b = ((const PlotPoint *)right)->hash;

    return (a > b) - (a < b);
}

void plot_sample_finish(PlotSample *sample)
{
    const Reservoir *all = &sample->reservoirs[sample->k];
    int *ranks = palloc0(sample->k * sizeof(int));
    PlotPoint *points =
        palloc((all->count + sample->k * sample->reservoirs->capacity) * sizeof(PlotPoint));
    int count = 0;

    for (const Reservoir *from = sample->reservoirs; from <= all; from++) {
        for (int i = 0; i < from->count; i++) {
            double *row = from->rows + (size_t)i * from->width;

            if (from == all || reservoir_find(all, from->draws[i].hash) == NULL)
                points[count++] = (PlotPoint){from->draws[i].hash,
                                              from->draws[i].copies,
                                              {{row[1], row[2]}},
                                              row + HEAD,
                                              .cluster = (int)row[0]};
        }
    }
    qsort(points, count, sizeof(PlotPoint), compare_hashes);
    for (int i = 0; i < count; i++) {
        points[i].is_drawn = i < Min(sample->most_drawn, all->count);
        points[i].is_reserve = ranks[points[i].cluster]++ < sample->most_reserves;
        if (points[i].is_drawn || points[i].is_reserve)
            points[sample->count++] = points[i];
    }
    sample->points = points;
    sample->has_dropped = sample->count < count || isfinite(all->threshold);
}
