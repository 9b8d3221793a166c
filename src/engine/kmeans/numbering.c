/*
 * Sorting clusters by their reported means, so that their numbers do not depend on the search.  A
 * cluster that lacks a feature comes after those that have it.
 */
#include "engine/kmeans/numbering.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct ClusterKeys {
    const double *keys; /* the column to order by, then every column */
    int key_count;
    int cluster;
} ClusterKeys;

/* The lowest of the commonest levels. */
static double commonest_level(const Space *space, const double *level_weights, int category)
{
    double commonest = INFINITY;
    double heaviest = 0;

    for (int level = space->level_start[category]; level < space->level_start[category + 1];
         level++) {
        if (level_weights[level] > heaviest) {
            heaviest = level_weights[level];
            commonest = level;
        }
    }
    return commonest;
}

static double key_of(const Space *space, const Tally *tally, Numbering numbering, size_t cluster,
                     int column)
{
    if (column >= space->numbers)
        return commonest_level(space, tally->level_weights + cluster * space_levels(space),
                               column - space->numbers);

    const Moments *moments = &tally->moments[cluster * space->numbers];

    if (moments[column].weight == 0)
        return INFINITY;
    return numbering.mean != NULL ? numbering.mean(numbering.context, moments, column)
                                  : moments[column].mean;
}

static int compare_keys(const void *left, const void *right)
{
    const ClusterKeys *a = left;
    const ClusterKeys *b = right;

    for (int j = 0; j < a->key_count; j++) {
        if (a->keys[j] != b->keys[j])
            return a->keys[j] < b->keys[j] ? -1 : 1;
    }
    return a->cluster - b->cluster;
}

bool number_clusters(Host *host, const Space *space, const Tally *tally, Numbering numbering,
                     int32_t *numbers)
{
    const int key_count = space_columns(space) + 1;
    ClusterKeys *clusters =
        host_alloc(host, tally->k, sizeof(ClusterKeys) + key_count * sizeof(double));
    double *keys = (double *)(clusters + tally->k);
    bool differs = false;

    for (int cluster = 0; cluster < tally->k; cluster++, keys += key_count) {
        clusters[cluster] = (ClusterKeys){keys, numbering.as_started ? 0 : key_count, cluster};
        if (numbering.as_started)
            continue;
        for (int column = 0; column < space_columns(space); column++)
            keys[column + 1] = key_of(space, tally, numbering, cluster, column);
        keys[0] = keys[numbering.first_column + 1];
        if (numbering.descending && isfinite(keys[0]))
            keys[0] = -keys[0];
        host_check_at(host, cluster, space_centre_width(space));
    }
    qsort(clusters, tally->k, sizeof(ClusterKeys), compare_keys);
    for (int number = 0; number < tally->k; number++) {
        numbers[clusters[number].cluster] = number;
        differs |= clusters[number].cluster != number;
    }
    host_free(host, clusters);
    return differs;
}

void permute(void *to, const void *from, size_t bytes, const int32_t *numbers, int k)
{
    for (int i = 0; i < k && bytes > 0; i++)
        memcpy((char *)to + numbers[i] * bytes, (const char *)from + i * bytes, bytes);
}

static void swap_rows(void *rows, size_t bytes, int a, int b)
{
    double *first = (double *)((char *)rows + a * bytes);
    double *second = (double *)((char *)rows + b * bytes);

    for (size_t i = 0; i < bytes / sizeof(double); i++) {
        const double value = first[i];

        first[i] = second[i];
        second[i] = value;
    }
}

void renumber_tally(Host *host, const Space *space, Tally *tally, int32_t *numbers)
{
    for (int from = 0; from < tally->k; from++) {
        for (int to; (to = numbers[from]) != from;) {
            swap_rows(tally->totals, sizeof(ClusterTotals), from, to);
            swap_rows(tally->moments, space->numbers * sizeof(Moments), from, to);
            swap_rows(tally->level_weights, space_levels(space) * sizeof(double), from, to);
            numbers[from] = numbers[to];
            numbers[to] = to;
            host_check_at(host, to, space_centre_width(space));
        }
    }
}
