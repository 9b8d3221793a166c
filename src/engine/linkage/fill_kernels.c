/* Exact float8 costs from a cluster's members to a block of points.  Each lane is a point. */
#include "engine/linkage/fill_kernels.h"

#include "engine/neighbors/block_distances.h"

KERNEL_INLINE void costs_to_stride(const Clusters *clusters, int32_t cluster, const double *block,
                                   bool manhattan, double *costs)
{
    for (int32_t point = cluster; point != NO_POINT; point = clusters->members[point].next) {
        const double part = clusters->members[point].part;
        Doubles dissimilarities[STRIDE] = {0};

        add_dissimilarities(clusters->points, point, block, manhattan, dissimilarities);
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
    memset(costs, 0, BLOCK_POINTS * sizeof(double));
    for (int first = 0; first < BLOCK_POINTS; first += STRIDE * DOUBLE_LANES) {
        if (clusters->points->space->metric == METRIC_MANHATTAN)
            costs_to_stride(clusters, cluster, block + first, true, costs + first);
        else
            costs_to_stride(clusters, cluster, block + first, false, costs + first);
    }
}

const FillKernels SIMD_NAME(fill_kernels) = {.costs_to_block = costs_to_block};
