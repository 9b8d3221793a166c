/*
 * Borůvka's algorithm on a k-d tree, after March, Ram and Gray, "Fast Euclidean Minimum Spanning
 * Tree: Algorithm, Analysis, and Applications" (2010), with packets of queries instead of a second
 * tree.  It takes about O(n log n) with few features, and linear memory.
 *
 * Each round joins every component to its nearest, so there are at most log n rounds.  A point is
 * searched again only if its last neighbour is now in its own component, and it might still beat
 * that component's best edge.  Edges are in one strict order, so threads cannot change the tree.
 * The largest component has the most points to search from, and is left for the others to join.
 */
#include "engine/neighbors/spanning.h"

#include "engine/runtime/union_find.h"

#include <stdatomic.h>

#define GIANT_SAMPLE 32

typedef struct Boruvka {
    Host *host;
    NeighbourSearch *search;
    const Neighbourhoods *neighbourhoods; /* or NULL */
    int32_t count;
    int32_t *components; /* union-find: between rounds, each point has its root */
    Neighbour *nearest;  /* per point: in another component, or NO_POINT and a lower bound */
    _Atomic double *component_costs; /* the least known cost of an edge out of each */
    int32_t *queries;
    int32_t giant;   /* a component that waits for others to join it, or NO_POINT */
    int32_t *chosen; /* per component: the point with its best edge */
} Boruvka;

/* The component that has the most of some evenly spaced points, if that is more than one. */
static int32_t find_giant(const Boruvka *self)
{
    int32_t sample[GIANT_SAMPLE];
    int32_t giant = NO_POINT;
    int most = 1;

    for (int i = 0; i < GIANT_SAMPLE; i++) {
        int equals = 0;

        sample[i] = self->components[(int64_t)self->count * i / GIANT_SAMPLE];
        for (int j = 0; j <= i; j++)
            equals += sample[j] == sample[i];
        giant = equals > most ? sample[i] : giant;
        most = equals > most ? equals : most;
    }
    return giant;
}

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

/* A member of a point's neighbourhood is within its radius, so the floors alone give the cost. */
static void try_members(Boruvka *self)
{
    const Neighbourhoods near = *self->neighbourhoods;

    for (int32_t point = 0; point < self->count; point++) {
        const int32_t *members = near.members + (size_t)point * near.listed;
        const int32_t component = self->components[point];
        double least =
            atomic_load_explicit(&self->component_costs[component], memory_order_relaxed);

        host_check_at(self->host, point, near.listed + 1);
        if (self->nearest[point].cost > near.radii[point] || near.radii[point] >= least)
            continue;
        for (int i = 0; i < near.listed && members[i] != NO_POINT; i++) {
            const double cost =
                self->components[members[i]] != component ? near.radii[members[i]] : INFINITY;

            least = cost < least ? cost : least;
        }
        atomic_store_explicit(&self->component_costs[component],
                              least > near.radii[point] ? least : near.radii[point],
                              memory_order_relaxed);
    }
}

static void search_again(Boruvka *self)
{
    int32_t count = 0;

    for (int32_t point = 0; point < self->count; point++) {
        const Neighbour nearest = self->nearest[point];
        const int32_t component = self->components[point];

        host_check_at(self->host, point, 1);
        self->queries[count] = point;
        count += (nearest.point == NO_POINT) & (component != self->giant) &
                 (nearest.cost <=
                  atomic_load_explicit(&self->component_costs[component], memory_order_relaxed));
    }
    search_nearest(self->host, self->search, self->queries, count, self->nearest,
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
        if (self->nearest[point].point != NO_POINT && self->components[point] != self->giant &&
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

/* An edge to a member with a lower radius costs the point's own, which no edge of it can beat. */
static void choose_denser_members(Boruvka *self)
{
    const Neighbourhoods near = *self->neighbourhoods;

    for (int32_t point = 0; point < self->count; point++) {
        const int32_t *members = near.members + (size_t)point * near.listed;
        int32_t densest = point;

        for (int i = 0; i < near.listed && members[i] != NO_POINT; i++) {
            if (near.radii[members[i]] < near.radii[densest] ||
                (near.radii[members[i]] == near.radii[densest] && members[i] < densest))
                densest = members[i];
        }
        self->nearest[point] =
            (Neighbour){near.radii[point], densest != point ? densest : NO_POINT};
        self->chosen[point] = densest != point ? point : NO_POINT;
        host_check_at(self->host, point, near.listed + 1);
    }
}

void spanning_tree(Host *host, NeighbourSearch *search, const Neighbourhoods *neighbourhoods,
                   Edge *edges)
{
    const int32_t count = search->tree.count;
    const Edge *end = edges + count - 1;
    Boruvka self = {
        .host = host,
        .search = search,
        .neighbourhoods = neighbourhoods,
        .count = count,
        .components = count_up(host, count),
        .nearest = host_alloc(host, count, sizeof(Neighbour)),
        .component_costs = host_alloc(host, count, sizeof(_Atomic double)),
        .queries = host_alloc(host, count, sizeof(int32_t)),
        .chosen = host_alloc(host, count, sizeof(int32_t)),
    };

    for (int32_t point = 0; point < count; point++)
        self.nearest[point] = (Neighbour){0, NO_POINT};
    if (neighbourhoods != NULL) {
        kdtree_set_floors(host, &search->tree, neighbourhoods->radii);
        choose_denser_members(&self);
        edges = join_components(&self, edges);
    }
    while (edges < end) {
        kdtree_set_components(host, &search->tree, self.components);
        self.giant = find_giant(&self);
        reuse_neighbours(&self);
        if (neighbourhoods != NULL)
            try_members(&self);
        search_again(&self);
        choose_edges(&self);
        edges = join_components(&self, edges);
    }
    if (neighbourhoods != NULL)
        kdtree_set_floors(host, &search->tree, NULL);
    host_free_all(host, self.components, self.nearest, (void *)self.component_costs, self.queries,
                  self.chosen);
}
