/*
 * Merging the closest pair each time, with a lazy heap: the generic algorithm of Müllner, "Modern
 * hierarchical, agglomerative clustering algorithms" (2011).  Centroid and median linkage need it,
 * because a merge can bring their clusters nearer to a third.
 *
 * Each cluster is in the heap at the cost to its nearest when it was last queried, and a new
 * cluster is queried at once.  So of any two, the one queried later has a key no higher than their
 * cost.  If the top cluster's nearest has not merged since, those two are the closest of all.
 * Otherwise it is queried again.  That takes some 3n queries in practice, and O(n^2) at worst.
 */
#include "engine/linkage/agglomeration.h"

#include "engine/runtime/union_find.h"

/* Stale clusters are queried together, which is quicker, though some turn out not to be needed. */
#define MAX_BATCH 32

/* An item is obsolete once its cluster has merged, and stale once its nearest has. */
typedef struct HeapItem {
    double cost;
    int32_t cluster;
    int32_t queried_at; /* the count of merges then */
} HeapItem;

typedef struct Generic {
    Agglomeration *clusters;
    HeapItem *heap;
    int64_t heap_count;
    Neighbour *nearest;
    int32_t *merged_at; /* per cluster: the count of merges just after its last */
    int32_t merges;
} Generic;

static bool precedes(HeapItem a, HeapItem b)
{
    return a.cost != b.cost ? a.cost < b.cost : a.cluster < b.cluster;
}

static void sift_up(Generic *self, int64_t hole, HeapItem item)
{
    for (; hole > 0 && precedes(item, self->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        self->heap[hole] = self->heap[(hole - 1) / 2];
    self->heap[hole] = item;
}

static void remove_top(Generic *self)
{
    HeapItem *heap = self->heap;
    int64_t count = --self->heap_count;
    int64_t hole = 0;

    for (int64_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        heap[hole] = heap[child];
    }
    sift_up(self, hole, heap[count]);
}

static void query(Generic *self, int32_t *queries, int32_t count)
{
    self->clusters->find_nearest(self->clusters, queries, count, self->nearest);
    for (int32_t i = 0; i < count; i++) {
        sift_up(self, self->heap_count++,
                (HeapItem){self->nearest[queries[i]].cost, queries[i], self->merges});
        host_check_at(self->clusters->host, i, 16);
    }
}

/* Take obsolete and stale items off the top.  Returns how many were stale, and are in batch. */
static int32_t gather_stale(Generic *self, int32_t *batch)
{
    int32_t count = 0;

    while (self->heap_count > 0 && count < MAX_BATCH) {
        HeapItem top = self->heap[0];

        if (self->merged_at[top.cluster] <= top.queried_at) {
            if (self->merged_at[self->nearest[top.cluster].point] <= top.queried_at)
                break;
            batch[count++] = top.cluster;
        }
        remove_top(self);
    }
    return count;
}

static int32_t merge_top(Generic *self)
{
    int32_t cluster = self->heap[0].cluster;
    Neighbour nearest = self->nearest[cluster];

    self->merges++;
    self->merged_at[cluster] = self->merges;
    self->merged_at[nearest.point] = self->merges;
    return self->clusters->merge(self->clusters, cluster, nearest.point, nearest.cost);
}

void merge_closest_pairs(Agglomeration *clusters)
{
    Host *host = clusters->host;
    int32_t *batch = count_up(host, clusters->count);
    int32_t count = clusters->count;
    Generic self = {
        .clusters = clusters,
        .heap = host_alloc(host, clusters->count, 2 * sizeof(HeapItem)),
        .nearest = host_alloc(host, clusters->count, sizeof(Neighbour)),
        .merged_at = host_alloc_zero(host, clusters->count, sizeof(int32_t)),
    };

    while (self.merges < clusters->count - 1) {
        query(&self, batch, count);
        count = gather_stale(&self, batch);
        if (count == 0) {
            batch[0] = merge_top(&self);
            count = 1;
        }
    }
    host_free_all(host, batch, self.heap, self.nearest, self.merged_at);
}
