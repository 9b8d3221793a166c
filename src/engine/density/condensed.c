/*
 * Condensing from the bottom up, with a union-find.  All edges of one level are added at once, so
 * the result is the same for every minimum spanning tree.  Ties are the rule here, since many edges
 * cost one point's core distance.
 */
#include "engine/density/condensed.h"

/* A point, and the set whose root it is or was.  One cache line serves a step of any kind. */
typedef struct Set {
    double weight;
    int32_t parent;
    int32_t cluster;   /* NO_CLUSTER while it is too light */
    int32_t next;      /* in a ring of the points that are in no cluster yet */
    int32_t part_of;   /* the last step in which it was listed as a part */
    int32_t clusters;  /* among its parts in this step */
    int32_t successor; /* the cluster that it is after this step */
} Set;

/* A set as it was before a step. */
typedef struct EarlierSet {
    int32_t root;
    int32_t cluster;
    double weight;
} EarlierSet;

typedef struct Condenser {
    Host *host;
    double least_weight;
    Set *sets;
    EarlierSet *parts;
    int64_t part_count;
    CondensedTree tree;
} Condenser;

/* Edges come in the order of their levels, and so from all over memory. */
#define PREFETCH_EDGES 16

static int32_t root_of(Set *sets, int32_t point)
{
    while (sets[point].parent != point)
        point = sets[point].parent = sets[sets[point].parent].parent;
    return point;
}

static int32_t list_part(Condenser *self, int32_t point, int32_t step)
{
    const int32_t root = root_of(self->sets, point);
    Set *set = &self->sets[root];

    if (set->part_of != step) {
        self->parts[self->part_count++] = (EarlierSet){root, set->cluster, set->weight};
        set->part_of = step;
        set->clusters = set->cluster != NO_CLUSTER;
        set->successor = NO_CLUSTER;
    }
    return root;
}

/* The heavier stays the root.  It notes one of the clusters among its parts. */
static void unite(Set *sets, int32_t a, int32_t b)
{
    const int32_t root = sets[a].weight >= sets[b].weight ? a : b;
    Set *kept = &sets[root];
    Set *gone = &sets[root == a ? b : a];

    gone->parent = root;
    kept->weight += gone->weight;
    kept->clusters += gone->clusters;
    if (kept->cluster == NO_CLUSTER)
        kept->cluster = gone->cluster;
}

/* One cluster among the parts goes on.  With none or several, a new one has its bottom here. */
static int32_t successor_of(Condenser *self, Set *set, double level)
{
    if (set->successor == NO_CLUSTER) {
        if (set->clusters != 1) {
            set->cluster = self->tree.count++;
            self->tree.clusters[set->cluster] =
                (CondensedCluster){.top = INFINITY, .bottom = level, .parent = NO_CLUSTER};
        }
        set->successor = set->cluster;
    }
    return set->successor;
}

static void settle_part(Condenser *self, EarlierSet part, double level)
{
    Set *sets = self->sets;
    Set *whole = &sets[root_of(sets, part.root)];

    if (whole->weight < self->least_weight) {
        const int32_t next = whole->next;

        /* Swapping two links joins their rings. */
        whole->next = sets[part.root].next;
        sets[part.root].next = next;
        return;
    }

    const int32_t successor = successor_of(self, whole, level);
    CondensedCluster *cluster = &self->tree.clusters[successor];

    if (part.cluster == successor)
        return;
    cluster->weight += part.weight;
    cluster->density += level > 0 ? part.weight / level : INFINITY;
    if (cluster->bottom == 0)
        cluster->bottom = level;
    if (part.cluster != NO_CLUSTER) {
        self->tree.clusters[part.cluster].parent = successor;
        self->tree.clusters[part.cluster].top = level;
        return;
    }
    for (int32_t point = part.root, step = 0; step == 0 || point != part.root; step++) {
        self->tree.last_clusters[point] = successor;
        self->tree.exits[point] = level;
        point = sets[point].next;
        host_check_at(self->host, step, 1);
    }
}

/* A tree of so many leaves has fewer than twice as many clusters. */
static int64_t most_clusters(Host *host, const UniquePoints *points, double least_weight)
{
    double leaves = 1;

    for (int32_t point = 0; point < points->count; point++) {
        leaves += points->weights[point] < least_weight ? points->weights[point] / least_weight : 1;
        host_check_at(host, point, 1);
    }
    return 2 * (int64_t)ceil(leaves * (1 + 0x1p-20));
}

static int64_t most_ties(Host *host, const Edge *edges, int32_t count)
{
    int64_t most = 1;

    for (int32_t i = 1, ties = 1; i < count; i++) {
        ties = edges[i].cost == edges[i - 1].cost ? ties + 1 : 1;
        most = larger(most, ties);
        host_check_at(host, i, 1);
    }
    return most;
}

CondensedTree condense(Host *host, const UniquePoints *points, const Edge *edges,
                       int32_t edge_count, double least_weight)
{
    const int32_t count = points->count;
    Condenser self = {
        .host = host,
        .least_weight = least_weight,
        .sets = host_alloc(host, count, sizeof(Set)),
        .parts = host_alloc(host, smaller(2 * most_ties(host, edges, edge_count), count),
                            sizeof(EarlierSet)),
        .tree = {.clusters = host_alloc(host, most_clusters(host, points, least_weight),
                                        sizeof(CondensedCluster)),
                 .last_clusters = host_alloc(host, count, sizeof(int32_t)),
                 .exits = host_alloc(host, count, sizeof(double))},
    };

    for (int32_t point = 0; point < count; point++) {
        self.sets[point] = (Set){points->weights[point], point, NO_CLUSTER, point, .part_of = -1};
        host_check_at(host, point, 1);
    }
    for (int32_t first = 0, end = 0; first < edge_count; first = end) {
        const double level = edges[first].cost;

        for (self.part_count = 0; end < edge_count && edges[end].cost == level; end++) {
            const int32_t a = list_part(&self, edges[end].from, first);
            const int32_t b = list_part(&self, edges[end].to, first);

            if (end < edge_count - PREFETCH_EDGES) {
                const Edge *coming = &edges[end + PREFETCH_EDGES];

                __builtin_prefetch(&self.sets[coming->from]);
                __builtin_prefetch(&self.sets[coming->to]);
                __builtin_prefetch(
                    &self.sets[self.sets[edges[end + PREFETCH_EDGES / 2].to].parent]);
            }
            if (a != b)
                unite(self.sets, a, b);
            host_check_at(host, end, 4);
        }
        for (int64_t i = 0; i < self.part_count; i++) {
            settle_part(&self, self.parts[i], level);
            host_check_at(host, i, 4);
        }
    }
    host_free_all(host, self.sets, self.parts);
    return self.tree;
}

void condensed_free(Host *host, CondensedTree *tree)
{
    host_free_all(host, tree->clusters, tree->last_clusters, tree->exits);
}
