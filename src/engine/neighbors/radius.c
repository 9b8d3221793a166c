/* Running the searches of radius_kernels.c over every leaf. */
#include "engine/neighbors/radius.h"

#include "engine/neighbors/radius_kernels.h"

#include <stdatomic.h>

static void run_on_leaves(Host *host, NeighbourSearch *search, const PacketKernels *kernels,
                          RadiusJob *job)
{
    assert(search->tree.is_in_order);
    search_run(host, search, (PacketRun){kernels, job, NULL, search->tree.count, LEAF_SLOTS});
}

uint64_t *radius_reach_quorum(Host *host, NeighbourSearch *search, double radius,
                              const Quorum *quorum)
{
    RadiusJob job = {radius, *quorum,
                     .reached = host_alloc_zero(host, search->tree.leaf_count, sizeof(uint64_t))};

    if (quorum->is_reachable)
        run_on_leaves(host, search, &SIMD_PICK(radius_kernels)->count, &job);
    return job.reached;
}

void radius_components(Host *host, NeighbourSearch *search, double radius, int32_t *components)
{
    const KdTree *tree = &search->tree;
    RadiusJob job = {
        .radius = radius,
        .parents = host_alloc(host, tree->count, sizeof(_Atomic int32_t)),
        .node_sets = host_alloc(host, (size_t)2 * tree->leaf_count, sizeof(_Atomic int32_t)),
    };

    for (int32_t node = 0; node < 2 * tree->leaf_count; node++)
        atomic_init(&job.node_sets[node], NO_POINT);
    run_on_leaves(host, search, &SIMD_PICK(radius_kernels)->join_within_leaves, &job);
    run_on_leaves(host, search, &SIMD_PICK(radius_kernels)->join_across_leaves, &job);

    /* A parent has a lower number, so its component is already known. */
    for (int32_t point = 0; point < tree->count; point++) {
        const int32_t parent = atomic_load_explicit(&job.parents[point], memory_order_relaxed);

        components[point] = parent == NO_POINT || parent == point ? parent : components[parent];
        tree->leaves[point / LEAF_SLOTS].components[point % LEAF_SLOTS] = point; /* as it was */
        host_check_at(host, point, 1);
    }
    host_free_all(host, (void *)job.parents, (void *)job.node_sets);
}
