/*
 * Sharing a search among threads.
 *
 * Askers are put in the tree's order and taken a packet at a time, since neighbours visit the same
 * leaves.  A packet can take seconds when little is pruned, so threads work in slices of time, and
 * keep an unfinished packet for the next slice.  Answers are exact, so timing cannot change them.
 */
#include "engine/neighbors/search.h"

#include <stdatomic.h>
#include <time.h>

#define SLICE_NANOSECONDS 10e6

/* A packet of fewer askers no longer repays reading the leaves. */
#define FEWEST_ASKERS 4

typedef struct Batch {
    Search *search;
    const int32_t *askers;
    int32_t count;
    int packet_size;
    atomic_int_fast64_t next;
    Neighbour *nearest;
    _Atomic double *ceilings;
} Batch;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

Search search_create(Host *host, const Clusters *clusters)
{
    Search search = {.tree = kdtree_create(host, clusters), .asker_time = 500};
    size_t values = (size_t)search.tree.width * PACKET_LANES;

    search.marks = host_alloc_zero(host, search.tree.leaf_count, sizeof(uint64_t));
    search.packets = host_alloc_zero(host, host->threads, sizeof(Packet));
    for (int i = 0; i < host->threads; i++) {
        search.packets[i].places = host_alloc_zero(host, values, sizeof(double));
        search.packets[i].offsets = host_alloc_zero(host, values, sizeof(float));
    }
    return search;
}

void search_free(Host *host, Search *search)
{
    for (int i = 0; i < host->threads; i++) {
        host_free(host, search->packets[i].places);
        host_free(host, search->packets[i].offsets);
    }
    host_free(host, search->packets);
    host_free(host, search->marks);
    kdtree_free(host, &search->tree);
}

static void sort_by_seat(Search *search, int32_t *askers, int32_t count)
{
    const KdTree *tree = &search->tree;

    for (int32_t i = 0; i < count; i++) {
        int32_t seat = tree->seat_of[askers[i]];

        search->marks[seat / LEAF_SEATS] |= (uint64_t)1 << seat % LEAF_SEATS;
    }
    for (int32_t leaf = 0; leaf < tree->leaf_count; leaf++) {
        for (uint64_t *marks = &search->marks[leaf]; *marks != 0; *marks &= *marks - 1)
            *askers++ = tree->leaves[leaf].clusters[__builtin_ctzll(*marks)];
    }
}

static void work_for_a_slice(void *job, int64_t task, int worker)
{
    Batch *batch = job;
    const SearchKernels *kernels = SIMD_PICK(search_kernels);
    const KdTree *tree = &batch->search->tree;
    Packet *packet = &batch->search->packets[task];
    double end = now() + SLICE_NANOSECONDS;

    packet->nearest = batch->nearest;
    packet->ceilings = batch->ceilings;
    do {
        if (packet->count == 0) {
            int64_t first = atomic_fetch_add(&batch->next, batch->packet_size);

            if (first >= batch->count)
                return;
            kernels->begin(tree, packet, batch->askers + first,
                           (int)smaller(batch->packet_size, batch->count - first));
        }
        kernels->advance(tree, packet);
    } while (now() < end);
}

static bool is_finished(const Batch *batch, int threads)
{
    for (int i = 0; i < threads; i++) {
        if (batch->search->packets[i].count > 0)
            return false;
    }
    return batch->next >= batch->count;
}

void search_nearest(Host *host, Search *search, int32_t *askers, int32_t count, Neighbour *nearest,
                    _Atomic double *ceilings)
{
    const KdTree *tree = &search->tree;
    int threads = (int)smaller(host->threads, divide_up(count, FEWEST_ASKERS));
    double start = now();

    if (count == 0)
        return;

    Batch batch = {.search = search,
                   .askers = askers,
                   .count = count,
                   .packet_size = (int)smaller(PACKET_LANES, divide_up(count, threads)),
                   .nearest = nearest,
                   .ceilings = ceilings};

    if (askers[0] < tree->clusters->unique->count && count > tree->leaf_count / 64 + FEWEST_ASKERS)
        sort_by_seat(search, askers, count);
    while (!is_finished(&batch, threads))
        host_run(host, work_for_a_slice, &batch, threads, count * search->asker_time);
    search->asker_time = (now() - start) / count;
}
