/* The search route of a fit, whole and in the steps that a sweep over k shares between its fits. */
#ifndef ENGINE_KMEANS_SEARCH_H
#define ENGINE_KMEANS_SEARCH_H

#include "engine/kmeans/breathing.h"

/* Up to so many rows, a fit ignores its tolerance and runs until no row changes cluster. */
#define SMALL_ROWS 20000

static inline double effective_tolerance(const PointView *view, const KmeansSettings *settings)
{
    return view->count <= SMALL_ROWS ? 0 : settings->tolerance;
}

/* The whole route, for a Lloyd on all the rows; and the bytes that it takes before polish_fit. */
KmeansFit fit_by_search(Host *host, Lloyd *all, const KmeansSettings *settings, Random *random);
double search_memory(const Host *host, const Space *space, int64_t count, int k);

/* The most rows that draw_search_sample draws from so many. */
int64_t search_sample_size(int64_t count, int k, Effort effort);

/* Draw the placed sample to search on, and leave rough centres in the Lloyd.  See view_free. */
PointView draw_search_sample(Host *host, Lloyd *all, const KmeansSettings *settings,
                             Random *random);

/* From the centres in the Lloyd, which have that SSE on the sample, to a fit of every row. */
KmeansFit polish_fit(Host *host, Lloyd *all, double sample_sse, const KmeansSettings *settings);

#endif
