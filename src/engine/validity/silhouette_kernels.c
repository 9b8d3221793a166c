/* Sums of exact float8 distances.  Each lane is a site, and adds its terms in the knots' order. */
#include "engine/validity/silhouette_kernels.h"

#include "engine/neighbors/block_distances.h"

KERNEL_INLINE void sum_to_stride(Metric metric, const UniquePoints *unique, const Knot *knots,
                                 int count, const double *block, double *sums)
{
    const int numbers = unique->space->numbers;
    Doubles totals[STRIDE] = {0};

    for (const Knot *knot = knots; knot < knots + count; knot++) {
        const double weight = metric == METRIC_COSINE ? knot->weight / 2 : knot->weight;
        Doubles dissimilarities[STRIDE] = {0};

        add_number_dissimilarities(site_place(unique, knot->site), numbers, block,
                                   metric == METRIC_MANHATTAN, dissimilarities);
        add_category_dissimilarities(unique, knot->site, block + (size_t)numbers * BLOCK_SITES,
                                     dissimilarities);
        for (size_t v = 0; v < STRIDE; v++)
            totals[v] += weight * (metric == METRIC_EUCLIDEAN ? root(dissimilarities[v])
                                                              : dissimilarities[v]);
    }
    memcpy(sums, totals, sizeof totals);
}

static void sum_distances(const UniquePoints *unique, const Knot *knots, int count,
                          const double *block, double *sums)
{
    for (int first = 0; first < BLOCK_SITES; first += STRIDE * DOUBLE_LANES) {
        if (unique->space->metric == METRIC_EUCLIDEAN)
            sum_to_stride(METRIC_EUCLIDEAN, unique, knots, count, block + first, sums + first);
        else if (unique->space->metric == METRIC_COSINE)
            sum_to_stride(METRIC_COSINE, unique, knots, count, block + first, sums + first);
        else
            sum_to_stride(METRIC_MANHATTAN, unique, knots, count, block + first, sums + first);
    }
}

const SilhouetteKernels SIMD_NAME(silhouette_kernels) = {sum_distances};
