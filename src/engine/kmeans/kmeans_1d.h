/* The best clustering of one number, found exactly. */
#ifndef ENGINE_KMEANS_KMEANS_1D_H
#define ENGINE_KMEANS_KMEANS_1D_H

#include "engine/data/point_view.h"

typedef struct WeightedValue {
    double value;
    double weight;
} WeightedValue;

/* The different positions of a view, in ascending order. */
typedef struct SortedValues {
    WeightedValue *values;
    int32_t count;
} SortedValues;

static inline bool is_1d(const Space *space)
{
    return space->numbers == 1 && space->categories == 0 && space->metric != METRIC_COSINE;
}

/* The caller frees the values. */
SortedValues sort_values(Host *host, const PointView *view);

/* The same for values in any order, from host_alloc, which it takes over. */
SortedValues sort_and_merge(Host *host, WeightedValue *values, int64_t count);

/* Write the k centres of least SSE, or one per value if there are fewer.  Returns how many. */
int kmeans_1d(Host *host, const SortedValues *sorted, int k, double *centres);

/* The same for a view.  Of many rows, it sorts only those that lie near a cut. */
int kmeans_1d_of_view(Host *host, const PointView *view, int k, double *centres);

/* The most bytes that sort_values and either of those take. */
double kmeans_1d_memory(int64_t count, int k);

#endif
