/*
 * Merging the closest pair each time, with a lazy heap (after Müllner's generic algorithm, 2011).
 *
 * Each cluster is in the heap at the cost to its nearest when it was last asked, and a new cluster
 * is asked at once.  So the later asked of any two has a key no higher than the cost between them.
 * If the top cluster's nearest has not merged since, those two are the closest of all; otherwise
 * it is asked again.  That takes some 3n questions in practice.
 */
#include "engine/linkage/forest.h"

#define MAX_BATCH 32

/* An entry is dead once its cluster has merged, and stale once its nearest has. */
typedef struct Entry {
    double cost;
    int32_t cluster;
    int32_t asked_at; /* so many merges */
} Entry;

typedef struct Closest {
    Forest *forest;
    Entry *heap;
    int64_t heap_count;
    Neighbour *nearest;
    int32_t *merged_at; /* per cluster: the count of merges just after its last */
    int32_t merges;
} Closest;

static bool precedes(Entry a, Entry b)
{
    return a.cost != b.cost ? a.cost < b.cost : a.cluster < b.cluster;
}

static void sift_up(Closest *closest, int64_t hole, Entry entry)
{
    for (; hole > 0 && precedes(entry, closest->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        closest->heap[hole] = closest->heap[(hole - 1) / 2];
    closest->heap[hole] = entry;
}

static void remove_top(Closest *closest)
{
    Entry *heap = closest->heap;
    int64_t count = --closest->heap_count;
    int64_t hole = 0;

    for (int64_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        heap[hole] = heap[child];
    }
    sift_up(closest, hole, heap[count]);
}

static void ask(Closest *closest, int32_t *askers, int32_t count)
{
    closest->forest->find_nearest(closest->forest, askers, count, closest->nearest);
    for (int32_t i = 0; i < count; i++) {
        sift_up(closest, closest->heap_count++,
                (Entry){closest->nearest[askers[i]].cost, askers[i], closest->merges});
        host_check_at(closest->forest->host, i, 16);
    }
}

/* Take the dead and the stale off the top, and make a batch of the stale.  Returns its size. */
static int32_t gather_stale(Closest *closest, int32_t *batch)
{
    int32_t count = 0;

    while (closest->heap_count > 0 && count < MAX_BATCH) {
        Entry top = closest->heap[0];

        if (closest->merged_at[top.cluster] <= top.asked_at) {
            if (closest->merged_at[closest->nearest[top.cluster].cluster] <= top.asked_at)
                break;
            batch[count++] = top.cluster;
        }
        remove_top(closest);
    }
    return count;
}

static int32_t merge_top(Closest *closest)
{
    int32_t cluster = closest->heap[0].cluster;
    Neighbour nearest = closest->nearest[cluster];

    closest->merges++;
    closest->merged_at[cluster] = closest->merges;
    closest->merged_at[nearest.cluster] = closest->merges;
    return closest->forest->merge(closest->forest, cluster, nearest.cluster, nearest.cost);
}

void merge_closest_pairs(Forest *forest)
{
    Host *host = forest->host;
    int32_t *batch = host_alloc(host, forest->count, sizeof(int32_t));
    int32_t count = forest->count;
    Closest closest = {
        .forest = forest,
        .heap = host_alloc(host, forest->count, 2 * sizeof(Entry)),
        .nearest = host_alloc(host, forest->count, sizeof(Neighbour)),
        .merged_at = host_alloc_zero(host, forest->count, sizeof(int32_t)),
    };

    for (int32_t i = 0; i < count; i++)
        batch[i] = i;
    while (closest.merges < forest->count - 1) {
        ask(&closest, batch, count);
        count = gather_stale(&closest, batch);
        if (count == 0) {
            batch[0] = merge_top(&closest);
            count = 1;
        }
    }
    host_free(host, batch);
    host_free(host, closest.heap);
    host_free(host, closest.nearest);
    host_free(host, closest.merged_at);
}
