/* Making room for the search of k_nearest_kernels.c. */
#include "engine/neighbors/k_nearest_kernels.h"

/* A packet has fewer lanes where their heaps would hold more neighbours than this: 4 MB. */
#define MOST_HEAP_ITEMS (1 << 18)

Neighbourhoods k_nearest(Host *host, NeighbourSearch *search, const Quorum *quorum,
                         const int32_t *queries, int32_t count, int most_listed)
{
    const int lanes =
        (int)larger(1, smaller(PACKET_LANES, MOST_HEAP_ITEMS / quorum->enough_points));
    const int64_t packets = smaller(host->threads, divide_up(count, lanes));
    const int listed = (int)smaller(most_listed, quorum->enough_points - 1);
    KNearestJob job = {
        .quorum = *quorum,
        .result = {host_alloc_zero(host, divide_up(count, LEAF_SLOTS), LEAF_SLOTS * sizeof(double)),
                   host_alloc(host, count, listed * sizeof(int32_t)), listed},
        .lanes = lanes,
        .heaps = host_alloc(host, packets * lanes, quorum->enough_points * sizeof(Neighbour)),
    };

    assert(search->tree.is_in_order && quorum->is_reachable);
    search_run(host, search,
               (PacketRun){SIMD_PICK(k_nearest_kernels), &job, queries, count, lanes});
    host_free(host, job.heaps);
    return job.result;
}

void neighbourhoods_free(Host *host, Neighbourhoods *neighbourhoods)
{
    host_free_all(host, neighbourhoods->radii, neighbourhoods->members);
}
