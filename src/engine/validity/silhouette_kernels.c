/* Sums of exact float8 distances.  Each lane is a point, and adds its terms in one fixed order. */
#include "engine/validity/silhouette_kernels.h"

#include "engine/neighbors/block_distances.h"

KERNEL_INLINE void sum_to_stride(Metric metric, const UniquePoints *unique,
                                 const PointGroup *groups, int count, const double *block,
                                 double *sums)
{
    Doubles totals[STRIDE] = {0};

    for (const PointGroup *group = groups; group < groups + count; group++) {
        const double weight = metric == METRIC_COSINE ? group->weight / 2 : group->weight;
        Doubles dissimilarities[STRIDE] = {0};

        add_dissimilarities(unique, group->unique, block, metric == METRIC_MANHATTAN,
                            dissimilarities);
        for (size_t v = 0; v < STRIDE; v++)
            totals[v] += weight * (metric == METRIC_EUCLIDEAN ? root(dissimilarities[v])
                                                              : dissimilarities[v]);
    }
    memcpy(sums, totals, sizeof totals);
}

static void sum_distances(const UniquePoints *unique, const PointGroup *groups, int count,
                          const double *block, double *sums)
{
    for (int first = 0; first < BLOCK_POINTS; first += STRIDE * DOUBLE_LANES) {
        if (unique->space->metric == METRIC_EUCLIDEAN)
            sum_to_stride(METRIC_EUCLIDEAN, unique, groups, count, block + first, sums + first);
        else if (unique->space->metric == METRIC_COSINE)
            sum_to_stride(METRIC_COSINE, unique, groups, count, block + first, sums + first);
        else
            sum_to_stride(METRIC_MANHATTAN, unique, groups, count, block + first, sums + first);
    }
}

const SilhouetteKernels SIMD_NAME(silhouette_kernels) = {sum_distances};
