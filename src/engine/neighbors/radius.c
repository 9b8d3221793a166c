/* Running the searches of radius_kernels.c over every leaf. */
#include "engine/neighbors/radius.h"

#include "engine/neighbors/radius_kernels.h"

#include <stdatomic.h>

/* From a quorum of so many points, it pays to count whole nodes, which then hold several leaves. */
#define LARGE_QUORUM 512

static int64_t *weigh_nodes(Host *host, const KdTree *tree, const Quorum *quorum)
{
    int64_t *weights = host_alloc(host, (size_t)2 * tree->leaf_count, sizeof(int64_t));

    for (int32_t index = 2 * tree->leaf_count - 2; index >= 0; index--) {
        const KdNode *node = &tree->nodes[index];
        int64_t sum = node->upper != 0 ? weights[index + 1] + weights[node->upper] : 0;

        for (uint64_t slots = node->upper == 0 ? tree->leaves[node->leaf].occupied : 0; slots != 0;
             slots &= slots - 1)
            sum += quorum_weight(quorum, node->leaf * LEAF_SLOTS + __builtin_ctzll(slots));
        weights[index] = smaller(sum, quorum->needed);
        host_check_at(host, index, LEAF_SLOTS);
    }
    return weights;
}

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

    if (quorum_points(quorum) >= LARGE_QUORUM && !search->tree.has_categories)
        job.node_weights = weigh_nodes(host, &search->tree, quorum);
    if (quorum->is_reachable)
        run_on_leaves(host, search, &SIMD_PICK(radius_kernels)->count, &job);
    host_free(host, job.node_weights);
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
