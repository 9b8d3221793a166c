/* Making room for the search of k_nearest_kernels.c. */
#include "engine/neighbors/k_nearest_kernels.h"

/* A packet has fewer lanes where their heaps would hold more neighbours than this: 4 MB. */
#define MOST_HEAP_ITEMS (1 << 18)

/*
 * Brackets take several walks, and a walk costs more with each feature.  They pay from a quorum of
 * BRACKET_POINTS * BRACKET_GROWTH ^ features points, as timed on blobs of 2 to 8 features.
 */
#define BRACKET_POINTS 14
#define BRACKET_GROWTH 1.3

/* With brackets, the members that are listed are those of a quorum of about so many points. */
#define LISTED_POINTS 6

static Neighbourhoods find_neighbourhoods(Host *host, NeighbourSearch *search, const Quorum *quorum,
                                          const int32_t *queries, int32_t count, int most_listed,
                                          bool has_brackets)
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
        .brackets = has_brackets ? host_alloc_zero(host, packets, sizeof(Brackets)) : NULL,
    };
    const KNearestKernels *kernels = SIMD_PICK(k_nearest_kernels);

    assert(search->tree.is_in_order && quorum->is_reachable);
    search_run(host, search,
               (PacketRun){has_brackets ? &kernels->bracketed : &kernels->plain, &job, queries,
                           count, lanes});
    host_free_all(host, job.heaps, job.brackets);
    return job.result;
}

Neighbourhoods k_nearest(Host *host, NeighbourSearch *search, const Quorum *quorum,
                         const int32_t *queries, int32_t count, int most_listed)
{
    if (search->tree.has_categories ||
        quorum_points(quorum) < BRACKET_POINTS * pow(BRACKET_GROWTH, search->tree.width))
        return find_neighbourhoods(host, search, quorum, queries, count, most_listed, false);

    Neighbourhoods result = find_neighbourhoods(host, search, quorum, queries, count, 0, true);

    /* The members of a smaller neighbourhood are members of this one too. */
    if (most_listed > 0) {
        const double rows = LISTED_POINTS * (double)quorum->rows / quorum_points(quorum);
        Quorum few = quorum_create(host, search->tree.points, (int32_t)ceil(rows));
        const Neighbourhoods small =
            find_neighbourhoods(host, search, &few, queries, count, most_listed, false);

        host_free_all(host, result.members, small.radii);
        quorum_free(host, &few);
        result = (Neighbourhoods){result.radii, small.members, small.listed};
    }
    return result;
}

void neighbourhoods_free(Host *host, Neighbourhoods *neighbourhoods)
{
    host_free_all(host, neighbourhoods->radii, neighbourhoods->members);
}
