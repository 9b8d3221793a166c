/*
 * The stages of a fit, for a caller that fits many values of k to the same points:
 *
 *     PointView view = view_of_points(host, points);
 *     Lloyd all = lloyd_create(host, &view, max_k);
 *     PointView sample = draw_search_sample(host, &all, &settings_with_max_k, &random);
 *     Breathing search = breathing_create(host, &sample, max_k, random_bits(&random));
 *
 *     breathing_start(host, &search, 1, all.centres, 1);
 *     for each k:
 *         if k > 1: breathing_grow(host, &search), then breathing_improve(host, &search, patience)
 *         lloyd_set_centres(&all, search.best.k, search.best.centres);
 *         fit = polish_fit(host, &all, search.best.sse, &settings_with_k);
 *
 * The rows are packed once, and only those that change cluster are summed again.  For one feature,
 * line.h gives the best centres outright.
 */
#ifndef ENGINE_KMEANS_STAGES_H
#define ENGINE_KMEANS_STAGES_H

#include "engine/kmeans/fit.h"
#include "engine/kmeans/breathing.h"

/* The most rows that draw_search_sample draws from so many. */
int64_t search_sample_size(int64_t count, int k, Effort effort);

/*
 * A placed sample of the Lloyd's view, in which far rows have their say.  It leaves rough centres
 * in the Lloyd.  Release it with view_free.
 */
PointView draw_search_sample(Host *host, Lloyd *all, const KmeansSettings *settings,
                             Random *random);

/* From the centres in the Lloyd, which have that SSE on the sample, to a fit of every row. */
KmeansFit polish_fit(Host *host, Lloyd *all, double sample_sse, const KmeansSettings *settings);

#endif
