/*
 * Borůvka's algorithm on a k-d tree, after March, Ram and Gray, "Fast Euclidean Minimum Spanning
 * Tree: Algorithm, Analysis, and Applications" (2010), with packets of queries instead of a second
 * tree.  It takes about O(n log n) with few features, and linear memory.
 *
 * Each round joins every component to its nearest, so there are at most log n rounds.  A point is
 * searched again only if its last neighbour is now in its own component, and it might still beat
 * that component's best edge.  Edges are in one strict order, so threads cannot change the tree.
 */
#include "engine/neighbors/spanning.h"

#include "engine/neighbors/search.h"
#include "engine/runtime/union_find.h"

#include <stdatomic.h>

typedef struct Boruvka {
    Host *host;
    NeighbourSearch search;
    int32_t count;
    int32_t *components; /* union-find: between rounds, each point has its root */
    Neighbour *nearest;  /* per point: in another component, or NO_POINT and a lower bound */
    _Atomic double *component_costs; /* the least known cost of an edge out of each */
    int32_t *queries;
    int32_t *chosen; /* per component: the point with its best edge */
} Boruvka;

/* Forget neighbours that are now in their point's component.  The rest set component_costs. */
static void reuse_neighbours(Boruvka *self)
{
    for (int32_t point = 0; point < self->count; point++)
        atomic_init(&self->component_costs[point], INFINITY);
    for (int32_t point = 0; point < self->count; point++) {
        Neighbour *nearest = &self->nearest[point];
        _Atomic double *least = &self->component_costs[self->components[point]];

        host_check_at(self->host, point, 1);
        if (nearest->point == NO_POINT)
            continue;
        if (self->components[nearest->point] == self->components[point])
            nearest->point = NO_POINT;
        else if (nearest->cost < *least)
            atomic_store_explicit(least, nearest->cost, memory_order_relaxed);
    }
}

static void search_again(Boruvka *self)
{
    int32_t count = 0;

    for (int32_t point = 0; point < self->count; point++) {
        Neighbour nearest = self->nearest[point];

        host_check_at(self->host, point, 1);
        if (nearest.point == NO_POINT &&
            nearest.cost <= self->component_costs[self->components[point]])
            self->queries[count++] = point;
    }
    search_nearest(self->host, &self->search, self->queries, count, self->nearest,
                   self->component_costs);
}

/* Edges go by cost, then as is_nearer has it, then by their lower end. */
static bool has_better_edge(const Boruvka *self, int32_t a, int32_t b)
{
    Neighbour from_a = self->nearest[a];
    Neighbour from_b = self->nearest[b];

    if (from_a.cost != from_b.cost)
        return from_a.cost < from_b.cost;
    if ((from_a.point ^ a) != (from_b.point ^ b))
        return (from_a.point ^ a) < (from_b.point ^ b);
    return smaller(a, from_a.point) < smaller(b, from_b.point);
}

static void choose_edges(Boruvka *self)
{
    for (int32_t point = 0; point < self->count; point++)
        self->chosen[point] = NO_POINT;
    for (int32_t point = 0; point < self->count; point++) {
        int32_t *chosen = &self->chosen[self->components[point]];

        host_check_at(self->host, point, 1);
        if (self->nearest[point].point != NO_POINT &&
            (*chosen == NO_POINT || has_better_edge(self, point, *chosen)))
            *chosen = point;
    }
}

/* Adds the chosen edges, and returns where the next would go. */
static Edge *join_components(Boruvka *self, Edge *edges)
{
    int32_t *components = self->components;

    for (int32_t component = 0; component < self->count; component++) {
        int32_t point = self->chosen[component];

        host_check_at(self->host, component, 1);
        if (point == NO_POINT)
            continue;

        Neighbour nearest = self->nearest[point];
        int32_t own = find_root(components, point);
        int32_t other = find_root(components, nearest.point);

        if (own != other) {
            components[larger(own, other)] = (int32_t)smaller(own, other);
            *edges++ = (Edge){nearest.cost, point, nearest.point};
        }
    }

    /* A parent has a lower number, so it already points at its root. */
    for (int32_t point = 0; point < self->count; point++)
        components[point] = components[components[point]];
    return edges;
}

void spanning_tree(Host *host, const UniquePoints *points, KdCost cost, Edge *edges)
{
    const int32_t count = points->count;
    const Edge *end = edges + count - 1;
    Boruvka self = {
        .host = host,
        .search = search_create(host, points, cost),
        .count = count,
        .components = count_up(host, count),
        .nearest = host_alloc(host, count, sizeof(Neighbour)),
        .component_costs = host_alloc(host, count, sizeof(_Atomic double)),
        .queries = host_alloc(host, count, sizeof(int32_t)),
        .chosen = host_alloc(host, count, sizeof(int32_t)),
    };

    for (int32_t point = 0; point < count; point++)
        self.nearest[point] = (Neighbour){0, NO_POINT};
    while (edges < end) {
        kdtree_set_components(host, &self.search.tree, self.components);
        reuse_neighbours(&self);
        search_again(&self);
        choose_edges(&self);
        edges = join_components(&self, edges);
    }
    search_free(host, &self.search);
    host_free_all(host, self.components, self.nearest, (void *)self.component_costs, self.queries,
                  self.chosen);
}
