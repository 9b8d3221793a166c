/*
 * Merging with no matrix, in linear memory: each cluster's centre is a point in a k-d tree, which
 * finds its nearest cluster.  With few features the whole takes about O(n log n), with many O(n^2).
 */
#include "engine/linkage/clusters.h"

/*
 * A cost over members takes longer the larger the clusters are.  A cluster is frozen, and left for
 * the matrix, once the cost between two of its size takes about this many operations.
 */
#define FROZEN_OPERATIONS 8192
#define OPERATIONS_PER_PAIR 8 /* beyond one per coordinate */

typedef struct SpatialAgglomeration {
    Agglomeration base;
    Clusters *clusters;
    NeighbourSearch search;
    int32_t frozen_size;
} SpatialAgglomeration;

static void find_nearest(Agglomeration *base, int32_t *queries, int32_t count, Neighbour *nearest)
{
    search_nearest(base->host, &((SpatialAgglomeration *)base)->search, queries, count, nearest,
                   NULL);
}

/* The heavier is kept, since the new centre lies nearer to it and so widens its leaf less. */
static int32_t merge(Agglomeration *base, int32_t a, int32_t b, double cost)
{
    SpatialAgglomeration *self = (SpatialAgglomeration *)base;
    const double *weights = self->clusters->centres.weights;
    const int32_t kept = weights[a] >= weights[b] ? a : b;
    const int32_t gone = kept == a ? b : a;

    clusters_merge(self->clusters, kept, gone);
    kdtree_update(&self->search.tree, kept);
    kdtree_remove(base->host, &self->search.tree, gone);
    *base->next_edge++ = (Edge){.cost = cost, .from = gone, .to = kept};
    return kept;
}

static bool is_frozen(const Agglomeration *base, int32_t cluster)
{
    const SpatialAgglomeration *self = (const SpatialAgglomeration *)base;

    return self->clusters->members[cluster].size >= self->frozen_size;
}

int32_t merge_in_space(Host *host, Clusters *clusters, int32_t remaining, Edge *edges)
{
    const UniquePoints *centres = &clusters->centres;
    SpatialAgglomeration self = {
        .base = {.host = host,
                 .count = centres->count,
                 .next_edge = edges,
                 .find_nearest = find_nearest,
                 .merge = merge,
                 .is_frozen = clusters->members != NULL ? is_frozen : NULL},
        .clusters = clusters,
        .search = search_create(host, centres, clusters_cost(clusters)),
        .frozen_size =
            2 + (int32_t)sqrt((double)FROZEN_OPERATIONS / (centres->width + OPERATIONS_PER_PAIR)),
    };

    if (method_can_invert(clusters->method))
        merge_closest_pairs(&self.base);
    else
        merge_by_nn_chains(&self.base, remaining);
    search_free(host, &self.search);
    return (int32_t)(self.base.next_edge - edges);
}
