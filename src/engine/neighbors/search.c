/*
 * Sharing a search among threads.  walk.h does the searching.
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
    PacketRun run;
    atomic_int_fast64_t next;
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
        search.packets[i].index = i;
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
    const PacketRun run = batch->run;
    const KdTree *tree = &batch->search->tree;
    Packet *packet = &batch->search->packets[task];
    double end = now() + SLICE_NANOSECONDS;

    packet->job = run.job;
    do {
        if (packet->count == 0) {
            int64_t first = atomic_fetch_add(&batch->next, run.lanes);

            if (first >= run.count)
                return;
            packet->first = (int32_t)first;
            packet->count = (int)smaller(run.lanes, run.count - first);
            for (int lane = 0; lane < packet->count; lane++)
                packet->queries[lane] =
                    run.queries != NULL ? run.queries[first + lane] : packet->first + lane;
            run.kernels->begin(tree, packet);
        }
        if (run.kernels->advance(tree, packet))
            packet->count = 0;
    } while (now() < end);
}

static bool is_finished(const QueryBatch *batch, int threads)
{
    for (int i = 0; i < threads; i++) {
        if (batch->search->packets[i].count > 0)
            return false;
    }
    return batch->next >= batch->run.count;
}

void search_run(Host *host, NeighbourSearch *search, PacketRun run)
{
    const int threads = (int)smaller(host->threads, divide_up(run.count, run.lanes));
    const double start = now();
    QueryBatch batch = {.search = search, .run = run};

    if (run.count == 0)
        return;
    while (!is_finished(&batch, threads))
        host_run(host, work_for_a_slice, &batch, threads,
                 fmax(run.count * search->query_nanoseconds, now() - start));
    search->query_nanoseconds = (now() - start) / run.count;
}

static void run_nearest(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                        NearestJob job)
{
    const KdTree *tree = &search->tree;
    const int64_t threads = smaller(host->threads, divide_up(count, FEWEST_QUERIES));

    if (count == 0)
        return;

    /* The sort reads a word for each leaf, which a handful of queries would not repay. */
    if (!tree->is_in_order && queries[0] < tree->points->count &&
        count > tree->leaf_count / 64 + FEWEST_QUERIES)
        sort_by_slot(search, queries, count);
    search_run(host, search,
               (PacketRun){SIMD_PICK(search_kernels), &job, queries, count,
                           (int)smaller(PACKET_LANES, divide_up(count, threads))});
}

void search_nearest(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                    Neighbour *nearest, _Atomic double *component_costs)
{
    run_nearest(host, search, queries, count, (NearestJob){nearest, component_costs, INFINITY});
}

void search_nearest_within(Host *host, NeighbourSearch *search, int32_t *queries, int32_t count,
                           double limit, Neighbour *nearest)
{
    run_nearest(host, search, queries, count, (NearestJob){nearest, NULL, limit});
}
