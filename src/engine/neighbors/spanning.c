/*
 * The minimum spanning tree, by Borůvka's rounds on a k-d tree (after March, Ram and Gray, 2010).
 *
 * Each round joins every group of sites to its nearest, so there are at most log n rounds.  A site
 * is asked again only if its last answer is now in its own group and might beat the group's best.
 * Edges are in one strict order, so the tree is unique, whichever searches a race cuts short.
 */
#include "engine/neighbors/spanning.h"

#include "engine/neighbors/search.h"
#include "engine/runtime/union_find.h"

#include <stdatomic.h>

typedef struct Spanning {
    Host *host;
    Search search;
    int32_t count;
    int32_t *groups;          /* per site: its parent, and between rounds its root */
    Neighbour *nearest;       /* per site: outside its group; or NO_CLUSTER and a floor */
    _Atomic double *ceilings; /* per group */
    int32_t *askers;
    int32_t *chosen; /* per group: the site with its best edge */
} Spanning;

/* Start each group's ceiling at the least of the answers that still hold. */
static void keep_answers(Spanning *spanning)
{
    for (int32_t site = 0; site < spanning->count; site++)
        atomic_init(&spanning->ceilings[site], INFINITY);
    for (int32_t site = 0; site < spanning->count; site++) {
        Neighbour *nearest = &spanning->nearest[site];
        _Atomic double *ceiling = &spanning->ceilings[spanning->groups[site]];

        host_check_at(spanning->host, site, 1);
        if (nearest->cluster == NO_CLUSTER)
            continue;
        if (spanning->groups[nearest->cluster] == spanning->groups[site])
            nearest->cluster = NO_CLUSTER;
        else if (nearest->cost < *ceiling)
            atomic_store_explicit(ceiling, nearest->cost, memory_order_relaxed);
    }
}

static void ask_the_rest(Spanning *spanning)
{
    int32_t count = 0;

    for (int32_t site = 0; site < spanning->count; site++) {
        Neighbour nearest = spanning->nearest[site];

        host_check_at(spanning->host, site, 1);
        if (nearest.cluster == NO_CLUSTER &&
            nearest.cost <= spanning->ceilings[spanning->groups[site]])
            spanning->askers[count++] = site;
    }
    search_nearest(spanning->host, &spanning->search, spanning->askers, count, spanning->nearest,
                   spanning->ceilings);
}

/* Edges go by cost, then as is_nearer has it, then by their lower end. */
static bool has_better_edge(const Spanning *spanning, int32_t a, int32_t b)
{
    Neighbour from_a = spanning->nearest[a];
    Neighbour from_b = spanning->nearest[b];

    if (from_a.cost != from_b.cost)
        return from_a.cost < from_b.cost;
    if ((from_a.cluster ^ a) != (from_b.cluster ^ b))
        return (from_a.cluster ^ a) < (from_b.cluster ^ b);
    return smaller(a, from_a.cluster) < smaller(b, from_b.cluster);
}

static void choose_edges(Spanning *spanning)
{
    for (int32_t site = 0; site < spanning->count; site++)
        spanning->chosen[site] = NO_CLUSTER;
    for (int32_t site = 0; site < spanning->count; site++) {
        int32_t *chosen = &spanning->chosen[spanning->groups[site]];

        host_check_at(spanning->host, site, 1);
        if (spanning->nearest[site].cluster != NO_CLUSTER &&
            (*chosen == NO_CLUSTER || has_better_edge(spanning, site, *chosen)))
            *chosen = site;
    }
}

static void join_groups(Spanning *spanning, Joins *joins)
{
    int32_t *groups = spanning->groups;

    for (int32_t group = 0; group < spanning->count; group++) {
        int32_t site = spanning->chosen[group];

        host_check_at(spanning->host, group, 1);
        if (site == NO_CLUSTER)
            continue;

        Neighbour nearest = spanning->nearest[site];
        int32_t own = find_root(groups, site);
        int32_t other = find_root(groups, nearest.cluster);

        if (own != other) {
            groups[larger(own, other)] = (int32_t)smaller(own, other);
            joins->list[joins->count++] = (Join){site, nearest.cluster, nearest.cost};
        }
    }

    /* A parent has a lower number, so it already points at its root. */
    for (int32_t site = 0; site < spanning->count; site++)
        groups[site] = groups[groups[site]];
}

void span_sites(Host *host, const Clusters *clusters, Joins *joins)
{
    const int32_t count = clusters->unique->count;
    Spanning spanning = {
        .host = host,
        .search = search_create(host, clusters),
        .count = count,
        .groups = count_up(host, count),
        .nearest = host_alloc(host, count, sizeof(Neighbour)),
        .ceilings = host_alloc(host, count, sizeof(_Atomic double)),
        .askers = host_alloc(host, count, sizeof(int32_t)),
        .chosen = host_alloc(host, count, sizeof(int32_t)),
    };

    for (int32_t site = 0; site < count; site++)
        spanning.nearest[site] = (Neighbour){0, NO_CLUSTER};
    while (joins->count < count - 1) {
        kdtree_regroup(host, &spanning.search.tree, spanning.groups);
        keep_answers(&spanning);
        ask_the_rest(&spanning);
        choose_edges(&spanning);
        join_groups(&spanning, joins);
    }
    search_free(host, &spanning.search);
    host_free(host, spanning.groups);
    host_free(host, spanning.nearest);
    host_free(host, (void *)spanning.ceilings);
    host_free(host, spanning.askers);
    host_free(host, spanning.chosen);
}
