/* What DBSCAN and HDBSCAN share: the index before them, and the numbering of clusters after. */
#include "engine/density/density.h"

#include "engine/runtime/sorting.h"

DensityIndex *density_index(Host *host, const Rows *rows, const Points *points)
{
    DensityIndex *index = host_alloc(host, 1, sizeof(DensityIndex));

    host->stage = "finding equal rows";
    index->point_of_row = no_points(host, rows->count);
    index->points = unique_of_points(host, points, rows, index->point_of_row);
    host->stage = "indexing the rows";
    index->search = search_create(host, &index->points, (KdCost){0});
    kdtree_renumber(host, &index->search.tree, &index->points, index->point_of_row, rows->count);
    return index;
}

void density_index_free(Host *host, DensityIndex *index)
{
    search_free(host, &index->search);
    unique_free(host, &index->points);
    host_free_all(host, index->point_of_row, index);
}

void density_labels_free(Host *host, DensityLabels *labels)
{
    host_free_all(host, labels->clusters, labels->is_core, labels->strengths,
                  labels->outlier_scores);
}

typedef struct RankedGroup {
    double key;
    int32_t group;
} RankedGroup;

_Static_assert(sizeof(RankedGroup) == SORT_ITEM_BYTES, "for sort_by_key");

/* Number the groups from 1 as they first occur, and noise 0.  Returns how many there are. */
static int32_t compact_groups(Host *host, int32_t *groups, int32_t count, int32_t bound)
{
    int32_t *numbers = host_alloc_zero(host, (size_t)bound + 1, sizeof(int32_t));
    int32_t last = 0;

    for (int32_t point = 0; point < count; point++) {
        int32_t *number = &numbers[groups[point] + 1];

        if (*number == 0 && groups[point] != NO_POINT)
            *number = ++last;
        groups[point] = *number;
        host_check_at(host, point, 1);
    }
    host_free(host, numbers);
    return last;
}

/* Of two that weigh the same, the first is the one that reaches lower in the first coordinate. */
void number_by_weight(Host *host, const UniquePoints *points, int32_t bound, DensityLabels *labels)
{
    const int32_t total = points->count + points->zero_weight_rows;
    int32_t *clusters = labels->clusters;
    const int32_t count = compact_groups(host, clusters, total, bound);
    double *weights = host_alloc_zero(host, (size_t)count + 1, sizeof(double));
    int32_t *numbers = host_alloc_zero(host, (size_t)count + 1, sizeof(int32_t));
    RankedGroup *ranked = host_alloc(host, count, sizeof(RankedGroup));

    for (int32_t i = 0; i < count; i++)
        ranked[i] = (RankedGroup){INFINITY, i + 1};
    for (int32_t point = 0; point < points->count; point++) {
        const double first = points->width > 0 ? unique_coordinates(points, point)[0] : 0;

        weights[clusters[point]] += points->weights[point];
        if (clusters[point] != NOISE && first < ranked[clusters[point] - 1].key)
            ranked[clusters[point] - 1].key = first;
        host_check_at(host, point, 1);
    }
    ranked = sort_by_key(host, ranked, count);
    for (int32_t i = 0; i < count; i++) {
        ranked[i].key = -weights[ranked[i].group];
        host_check_at(host, i, 1);
    }
    ranked = sort_by_key(host, ranked, count);
    labels->cluster_count = count;
    labels->total_weight = labels->noise_weight = weights[NOISE];
    for (int32_t i = 0; i < count; i++) {
        numbers[ranked[i].group] = i + 1;
        labels->total_weight -= ranked[i].key;
        host_check_at(host, i, 1);
    }
    for (int32_t point = 0; point < total; point++) {
        clusters[point] = numbers[clusters[point]];
        host_check_at(host, point, 1);
    }
    host_free_all(host, weights, numbers, ranked);
}
