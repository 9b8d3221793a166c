/*
 * HDBSCAN, from Campello, Moulavi, Zimek and Sander, "Hierarchical Density Estimates for Data
 * Clustering, Visualization, and Outlier Detection" (2015): single linkage on the mutual
 * reachability distance, condensed, and cut where the clusters' excess of mass is greatest.  The
 * outlier score is that paper's GLOSH.
 */
#include "engine/density/density.h"

#include "engine/density/condensed.h"
#include "engine/runtime/sorting.h"
#include "engine/runtime/union_find.h"

/* Of each point's neighbours, so many are kept to give the spanning tree a start. */
#define LISTED_NEIGHBOURS 16

/* A sum of fractions may fall short of min_size by its rounding. */
#define WEIGHT_MARGIN 1e-12

/* Lengths that differ by less than this share are a tie that rounding has broken, as in scaling. */
#define TIE_MARGIN 1e-10

_Static_assert(sizeof(Edge) == SORT_ITEM_BYTES, "for sort_by_key");

/* A distance, in the unit of the coordinates. */
static double level_of(const UniquePoints *points, double dissimilarity)
{
    return points->space->metric == METRIC_EUCLIDEAN ? sqrt(dissimilarity) : dissimilarity;
}

static void set_levels(Host *host, const UniquePoints *points, Edge *sorted, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        const double level = level_of(points, sorted[i].cost);
        const bool is_tie = i > 0 && level * (1 - TIE_MARGIN) <= sorted[i - 1].cost;

        sorted[i].cost = is_tie ? sorted[i - 1].cost : level;
        host_check_at(host, i, 1);
    }
}

static CondensedTree build_tree(Host *host, DensityIndex *index, const Quorum *quorum,
                                double least_weight)
{
    const UniquePoints *points = &index->points;
    int32_t edge_count = points->count - 1;

    host->stage = "measuring the distances to neighbours";

    Neighbourhoods near =
        k_nearest(host, &index->search, quorum, NULL, points->count, LISTED_NEIGHBOURS);

    for (int32_t point = 0; point < points->count; point++)
        edge_count += points->weights[point] >= least_weight;

    Edge *edges = host_alloc(host, edge_count, sizeof(Edge));

    host->stage = "merging nearest neighbours";
    spanning_tree(host, &index->search, &near, edges);
    for (int32_t point = 0, next = points->count - 1; next < edge_count; point++) {
        if (points->weights[point] >= least_weight)
            edges[next++] = (Edge){near.radii[point], point, point};
    }
    neighbourhoods_free(host, &near);
    host->stage = "choosing clusters";
    edges = sort_by_key(host, edges, edge_count);
    set_levels(host, points, edges, edge_count);

    const CondensedTree tree = condense(host, points, edges, edge_count, least_weight);

    host_free(host, edges);
    return tree;
}

/* What becomes of a cluster of the condensed tree. */
typedef struct Choice {
    double below;   /* the greatest total stability of clusters inside it */
    double densest; /* the lowest level above 0 at which a row leaves it or one inside it */
    int32_t chosen; /* itself, the ancestor that is chosen in its place, or NO_CLUSTER */
} Choice;

/* The root is never chosen, or it would win wherever clusters touch. */
static Choice *choose_clusters(Host *host, const CondensedTree *tree)
{
    Choice *choices = host_alloc(host, tree->count, sizeof(Choice));

    for (int32_t i = 0; i < tree->count; i++) {
        const double bottom = tree->clusters[i].bottom;

        choices[i] = (Choice){0, bottom > 0 ? bottom : INFINITY, NO_CLUSTER};
        host_check_at(host, i, 1);
    }
    for (int32_t i = 0; i < tree->count - 1; i++) {
        const CondensedCluster *cluster = &tree->clusters[i];
        const double stability = fmax(cluster->density - cluster->weight / cluster->top, 0);
        Choice *parent = &choices[cluster->parent];

        if (stability >= choices[i].below)
            choices[i].chosen = i;
        parent->below += fmax(stability, choices[i].below);
        parent->densest = fmin(parent->densest, choices[i].densest);
        host_check_at(host, i, 1);
    }
    for (int32_t i = tree->count - 2; i >= 0; i--) {
        if (choices[tree->clusters[i].parent].chosen != NO_CLUSTER)
            choices[i].chosen = choices[tree->clusters[i].parent].chosen;
        host_check_at(host, i, 1);
    }
    return choices;
}

/* Label a point that leaves this cluster at this level. */
static void label_point(const CondensedTree *tree, const Choice *choices, int32_t last, double exit,
                        int32_t point, DensityLabels *labels)
{
    const int32_t chosen = choices[last].chosen;
    const double bottom = chosen != NO_CLUSTER ? tree->clusters[chosen].bottom : 0;

    labels->clusters[point] = chosen;
    labels->strengths[point] = exit > bottom ? bottom / exit : chosen != NO_CLUSTER;
    labels->outlier_scores[point] =
        exit > choices[last].densest ? 1 - choices[last].densest / exit : 0;
}

/* Such a row leaves with its nearest point, or at their distance if that comes sooner. */
static void label_zero_weight_rows(Host *host, DensityIndex *index, const CondensedTree *tree,
                                   const Choice *choices, DensityLabels *labels)
{
    const UniquePoints *points = &index->points;
    const int32_t total = points->count + points->zero_weight_rows;
    int32_t *queries = count_up(host, total);
    Neighbour *nearest = host_alloc(host, total, sizeof(Neighbour));

    search_nearest(host, &index->search, queries + points->count, points->zero_weight_rows, nearest,
                   NULL);
    for (int32_t point = points->count; point < total; point++) {
        const double exit =
            fmax(level_of(points, nearest[point].cost), tree->exits[nearest[point].point]);
        int32_t last = tree->last_clusters[nearest[point].point];

        for (int32_t step = 0; last < tree->count - 1 && exit >= tree->clusters[last].top; step++) {
            last = tree->clusters[last].parent;
            host_check_at(host, step, 1);
        }
        label_point(tree, choices, last, exit, point, labels);
        host_check(host);
    }
    host_free_all(host, queries, nearest);
}

DensityLabels hdbscan(Host *host, DensityIndex *index, int32_t min_size, int32_t min_rows)
{
    const UniquePoints *points = &index->points;
    const int32_t total = points->count + points->zero_weight_rows;
    Quorum quorum = quorum_create(host, points, min_rows);
    CondensedTree tree = {0};

    if (quorum.is_reachable)
        tree = build_tree(host, index, &quorum, min_size * (1 - WEIGHT_MARGIN));
    quorum_free(host, &quorum);

    const Choice *choices = choose_clusters(host, &tree);
    DensityLabels labels = {.clusters = no_points(host, total),
                            .strengths = host_alloc_zero(host, total, sizeof(double)),
                            .outlier_scores = host_alloc_zero(host, total, sizeof(double))};

    for (int32_t point = 0; point < points->count && tree.count > 0; point++) {
        label_point(&tree, choices, tree.last_clusters[point], tree.exits[point], point, &labels);
        host_check_at(host, point, 1);
    }
    if (points->zero_weight_rows > 0 && tree.count > 0)
        label_zero_weight_rows(host, index, &tree, choices, &labels);
    number_by_weight(host, points, tree.count, &labels);
    condensed_free(host, &tree);
    host_free(host, choices);
    return labels;
}
