/* Sorting clusters by their reported means.  One that lacks a feature comes after those with it. */
#include "engine/kmeans/numbering.h"

#include <math.h>
#include <stdlib.h>

typedef struct Entry {
    const double *keys;
    int key_count;
    int cluster;
} Entry;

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

static double key_of(const Space *space, const Tally *tally, size_t cluster, int column)
{
    if (column >= space->numbers)
        return commonest_level(space, tally->level_weights + cluster * space_levels(space),
                               column - space->numbers);

    const Moments *moments = &tally->moments[cluster * space->numbers + column];

    return moments->weight > 0 ? moments->mean : INFINITY;
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left;
    const Entry *b = right;

    for (int j = 0; j < a->key_count; j++) {
        if (a->keys[j] != b->keys[j])
            return a->keys[j] < b->keys[j] ? -1 : 1;
    }
    return a->cluster - b->cluster;
}

static size_t entry_bytes(const Space *space)
{
    return sizeof(Entry) + (space_columns(space) + 1) * sizeof(double);
}

double numbering_memory(const Space *space, int k)
{
    return (double)k * (double)entry_bytes(space);
}

bool number_clusters(Host *host, const Space *space, const Tally *tally, Numbering numbering,
                     int32_t *numbers)
{
    const int key_count = space_columns(space) + 1;
    Entry *entries = host_alloc(host, tally->k, entry_bytes(space));
    double *keys = (double *)(entries + tally->k);
    bool differs = false;

    for (int cluster = 0; cluster < tally->k; cluster++, keys += key_count) {
        entries[cluster] = (Entry){keys, numbering.as_started ? 0 : key_count, cluster};
        if (numbering.as_started)
            continue;
        for (int column = 0; column < space_columns(space); column++)
            keys[column + 1] = key_of(space, tally, cluster, column);
        keys[0] = keys[numbering.first_column + 1];
        if (numbering.descending && isfinite(keys[0]))
            keys[0] = -keys[0];
        host_check_at(host, cluster, 256);
    }
    qsort(entries, tally->k, sizeof(Entry), compare_entries);
    for (int number = 0; number < tally->k; number++) {
        numbers[entries[number].cluster] = number;
        differs |= entries[number].cluster != number;
    }
    host_free(host, entries);
    return differs;
}
