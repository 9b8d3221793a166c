/* Sums of exact float8 distances.  Each lane is a site, and adds its terms in the knots' order. */
#include "engine/validity/silhouette_kernels.h"

#include "engine/neighbors/block_distances.h"

KERNEL_INLINE void sum_to_stride(Metric metric, const Sites *sites, const Knot *knots, int count,
                                 const double *block, double *sums)
{
    const int numbers = sites->space->numbers;
    Doubles totals[STRIDE] = {0};

    for (const Knot *knot = knots; knot < knots + count; knot++) {
        const double weight = metric == METRIC_COSINE ? knot->weight / 2 : knot->weight;
        Doubles gaps[STRIDE] = {0};

        add_number_gaps(site_place(sites, knot->site), numbers, block, metric == METRIC_MANHATTAN,
                        gaps);
        add_category_gaps(sites, knot->site, block + (size_t)numbers * BLOCK_SITES, gaps);
        for (size_t v = 0; v < STRIDE; v++)
            totals[v] += weight * (metric == METRIC_EUCLIDEAN ? root(gaps[v]) : gaps[v]);
    }
    memcpy(sums, totals, sizeof totals);
}

static void sum_distances(const Sites *sites, const Knot *knots, int count, const double *block,
                          double *sums)
{
    for (int first = 0; first < BLOCK_SITES; first += STRIDE * DOUBLE_LANES) {
        if (sites->space->metric == METRIC_EUCLIDEAN)
            sum_to_stride(METRIC_EUCLIDEAN, sites, knots, count, block + first, sums + first);
        else if (sites->space->metric == METRIC_COSINE)
            sum_to_stride(METRIC_COSINE, sites, knots, count, block + first, sums + first);
        else
            sum_to_stride(METRIC_MANHATTAN, sites, knots, count, block + first, sums + first);
    }
}

const SilhouetteKernels SIMD_NAME(silhouette_kernels) = {sum_distances};
