/* Exact float8 costs from a cluster's members to a block of sites.  Each lane is a site. */
#include "engine/linkage/fill_kernels.h"

#include "engine/neighbors/block_distances.h"

KERNEL_INLINE void costs_to_stride(const Clusters *clusters, int32_t cluster, const double *block,
                                   bool manhattan, double *costs)
{
    const UniquePoints *unique = clusters->unique;
    const int numbers = unique->space->numbers;

    for (int32_t site = cluster; site != NO_CLUSTER; site = clusters->members[site].next) {
        const double part = clusters->members[site].part;
        Doubles dissimilarities[STRIDE] = {0};

        add_number_dissimilarities(site_place(unique, site), numbers, block, manhattan,
                                   dissimilarities);
        add_category_dissimilarities(unique, site, block + (size_t)numbers * BLOCK_SITES,
                                     dissimilarities);
        for (size_t v = 0; v < STRIDE; v++) {
            Doubles cost = doubles_load(costs + v * DOUBLE_LANES);

            if (clusters->method == METHOD_COMPLETE)
                cost = doubles_max(cost, dissimilarities[v]);
            else
                cost +=
                    part * (clusters->cost_is_root ? root(dissimilarities[v]) : dissimilarities[v]);
            doubles_store(costs + v * DOUBLE_LANES, cost);
        }
    }
}

static void costs_to_block(const Clusters *clusters, int32_t cluster, const double *block,
                           double *costs)
{
    memset(costs, 0, BLOCK_SITES * sizeof(double));
    for (int first = 0; first < BLOCK_SITES; first += STRIDE * DOUBLE_LANES) {
        if (clusters->unique->space->metric == METRIC_MANHATTAN)
            costs_to_stride(clusters, cluster, block + first, true, costs + first);
        else
            costs_to_stride(clusters, cluster, block + first, false, costs + first);
    }
}

const FillKernels SIMD_NAME(fill_kernels) = {.costs_to_block = costs_to_block};
