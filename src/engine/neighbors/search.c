/*
 * Sharing a search among threads.  search_kernels.c does the searching.
 *
 * Queries are put in the tree's order and taken a packet at a time, since points that lie together
 * visit the same leaves.  A packet can take seconds when little is pruned.  So that a cancel is
 * seen, threads work in slices of time, and keep an unfinished packet for the next slice.  Answers
 * are exact, so timing cannot change them.
 */
#include "engine/neighbors/search_kernels.h"

#include <stdatomic.h>
#include <time.h>

#define SLICE_NANOSECONDS 10e6

/* A packet of fewer queries no longer repays reading the leaves. */
#define FEWEST_QUERIES 4

typedef struct QueryBatch {
    NeighbourSearch *search;
    const int32_t *queries;
    int32_t count;
    int packet_size;
    atomic_int_fast64_t next;
    Neighbour *nearest;
    _Atomic double *component_costs;
} QueryBatch;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

NeighbourSearch search_create(Host *host, const UniquePoints *points, KdCost cost)
{
    NeighbourSearch search = {.tree = kdtree_create(host, points, cost), .query_nanoseconds = 500};
    size_t values = (size_t)search.tree.width * PACKET_LANES;

    search.marks = host_alloc_zero(host, search.tree.leaf_count, sizeof(uint64_t));
    search.packets = host_alloc_zero(host, host->threads, sizeof(Packet));
    for (int i = 0; i < host->threads; i++) {
        search.packets[i].coordinates = host_alloc_zero(host, values, sizeof(double));
        search.packets[i].offsets = host_alloc_zero(host, values, sizeof(float));
    }
    return search;
}

void search_free(Host *host, NeighbourSearch *search)
{
    for (int i = 0; i < host->threads; i++)
        host_free_all(host, search->packets[i].coordinates, search->packets[i].offsets);
    host_free_all(host, search->packets, search->marks);
    kdtree_free(host, &search->tree);
}

static void sort_by_slot(NeighbourSearch *search, int32_t *queries, int32_t count)
{
    const KdTree *tree = &search->tree;

    for (int32_t i = 0; i < count; i++) {
        int32_t slot = tree->slot_of[queries[i]];

        search->marks[slot / LEAF_SLOTS] |= (uint64_t)1 << slot % LEAF_SLOTS;
    }
    for (int32_t leaf = 0; leaf < tree->leaf_count; leaf++) {
        for (uint64_t *marks = &search->marks[leaf]; *marks != 0; *marks &= *marks - 1)
            *queries++ = tree->leaves[leaf].points[__builtin_ctzll(*marks)];
    }
}

static void work_for_a_slice(void *job, int64_t task, int worker)
{
    QueryBatch *batch = job;
    const SearchKernels *kernels = SIMD_PICK(search_kernels);
    const KdTree *tree = &batch->search->tree;
    Packet *packet = &batch->search->packets[task];
    double end = now() + SLICE_NANOSECONDS;

    packet->nearest = batch->nearest;
    packet->component_costs = batch->component_costs;
    do {
        if (packet->count == 0) {
            int64_t first = atomic_fetch_add(&batch->next, batch->packet_size);

            if (first >= batch->count)
                return;
            kernels->begin(tree, packet, batch->queries + first,
                           (int)smaller(batch->packet_size, batch->count - first));
        }
        kernels->advance(tree, packet);
    } while (now() < end);
}

static bool is_finished(const QueryBatch *batch, int threads)
{
    for (int i = 0; i < threads; i++) {
        if (batch->search->packets[i].count > 0)
            return false;
    }
    return batch->next >= batch->count;
}

void search_nearest(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                    Neighbour *nearest, _Atomic double *component_costs)
{
    const KdTree *tree = &search->tree;
    int threads = (int)smaller(host->threads, divide_up(count, FEWEST_QUERIES));
    double start = now();

    if (count == 0)
        return;

    QueryBatch batch = {.search = search,
                        .queries = queries,
                        .count = count,
                        .packet_size = (int)smaller(PACKET_LANES, divide_up(count, threads)),
                        .nearest = nearest,
                        .component_costs = component_costs};

    /* The sort reads a word for each leaf, which a handful of queries would not repay. */
    if (queries[0] < tree->points->count && count > tree->leaf_count / 64 + FEWEST_QUERIES)
        sort_by_slot(search, queries, count);
    while (!is_finished(&batch, threads))
        host_run(host, work_for_a_slice, &batch, threads, count * search->query_nanoseconds);
    search->query_nanoseconds = (now() - start) / count;
}
