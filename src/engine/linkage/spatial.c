#include "engine/linkage/spatial.h"

#include "engine/linkage/matrix.h"
#include "engine/neighbors/search.h"
#include "engine/runtime/union_find.h"

/* A cluster stops growing once the cost between two like it takes about this many operations. */
#define FROZEN_COST 8192

/* The tree is rebuilt when no more than this share of its clusters is left. */
#define REBUILD_SHARE 0.6

/* Too few scouts would tell nothing, and so few sites are soon merged. */
#define SITES_PER_SCOUT 64
#define FEWEST_SCOUTS 128
#define MOST_SCOUTS 1024
#define STANDARD_ERRORS 4

typedef struct Spatial {
    Forest forest;
    Clusters *clusters;
    Search search;
    int32_t frozen_size;
    size_t memory_before; /* in use before the merging, and so again after it */
} Spatial;

static void find_nearest(Forest *forest, int32_t *askers, int32_t count, Neighbour *nearest)
{
    Spatial *spatial = (Spatial *)forest;
    KdTree *tree = &spatial->search.tree;

    if (forest->count - forest->joins->count <= tree->count * REBUILD_SHARE && tree->leaf_count > 1)
        kdtree_rebuild(forest->host, tree);
    search_nearest(forest->host, &spatial->search, askers, count, nearest, NULL);
}

/* The heavier keeps its seat, since the union lies nearer to it. */
static int32_t merge(Forest *forest, int32_t a, int32_t b, double cost)
{
    Spatial *spatial = (Spatial *)forest;
    const double *weights = spatial->clusters->weights;
    Join join = weights[a] >= weights[b] ? (Join){a, b, cost} : (Join){b, a, cost};

    clusters_merge(spatial->clusters, join.kept, join.gone);
    kdtree_merge(&spatial->search.tree, join.kept, join.gone);
    forest->joins->list[forest->joins->count++] = join;
    return join.kept;
}

static bool is_frozen(const Forest *forest, int32_t cluster)
{
    const Spatial *spatial = (const Spatial *)forest;

    return spatial->clusters->members[cluster].size >= spatial->frozen_size;
}

/*
 * Refuse now if the clusters that will be left cannot have a matrix.  Their count is the sum over
 * the sites of 1 / the size of its cluster, of which the scouts are a fair sample.  One that may
 * yet merge adds nothing, so the estimate errs low.
 */
static void foresee_matrix(Forest *forest, const int32_t *scouted)
{
    const Spatial *spatial = (const Spatial *)forest;
    Host *host = forest->host;
    double mean = 0;
    double mean_square = 0;

    for (int32_t i = 0; i < forest->scouts; i++) {
        double part =
            scouted[i] != NO_CLUSTER ? 1.0 / spatial->clusters->members[scouted[i]].size : 0;

        mean += part / forest->scouts;
        mean_square += part * part / forest->scouts;
    }

    double error = sqrt(fmax(mean_square - mean * mean, 0) / forest->scouts) + 1.0 / forest->scouts;
    int32_t fewest = (int32_t)(fmax(mean - STANDARD_ERRORS * error, 0) * forest->count);

    host_require_memory(host, matrix_memory(spatial->clusters->unique, fewest) -
                                  (double)(host->memory_used - spatial->memory_before));
}

/* It depends on the data's shape alone, since the order of the merges can decide a tie. */
static int32_t scout_count(const Clusters *clusters)
{
    int64_t count = smaller(clusters->unique->count / SITES_PER_SCOUT, MOST_SCOUTS);

    return clusters->members != NULL && count >= FEWEST_SCOUTS ? (int32_t)count : 0;
}

void merge_in_space(Host *host, Clusters *clusters, int32_t remaining, Joins *joins)
{
    const UniquePoints *unique = clusters->unique;
    const size_t memory_before = host->memory_used;
    Spatial spatial = {
        .forest = {.host = host,
                   .count = unique->count,
                   .joins = joins,
                   .find_nearest = find_nearest,
                   .merge = merge,
                   .is_frozen = clusters->members != NULL ? is_frozen : NULL,
                   .scouts = scout_count(clusters),
                   .report_scouts = foresee_matrix},
        .clusters = clusters,
        .search = search_create(host, clusters),
        .frozen_size = 2 + (int32_t)sqrt((double)FROZEN_COST / (unique->width + 8)),
        .memory_before = memory_before,
    };

    if (method_can_invert(clusters->method))
        merge_closest_pairs(&spatial.forest);
    else
        merge_reciprocal_pairs(&spatial.forest, remaining);
    search_free(host, &spatial.search);
}

Neighbour *find_guests_sites(Host *host, const UniquePoints *unique)
{
    Clusters clusters = clusters_of_sites(host, unique, METHOD_SINGLE);
    Search search = search_create(host, &clusters);
    int32_t *askers = count_up(host, unique->count + unique->zero_weight_rows);
    Neighbour *nearest =
        host_alloc(host, unique->count + unique->zero_weight_rows, sizeof(Neighbour));

    search_nearest(host, &search, askers + unique->count, unique->zero_weight_rows, nearest, NULL);
    host_free(host, askers);
    search_free(host, &search);
    clusters_free(host, &clusters);
    return nearest;
}
