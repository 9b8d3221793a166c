/* Each cluster's weighted sums, kept up to date from the rows that change cluster. */
#ifndef ENGINE_CENTROIDS_SUMS_H
#define ENGINE_CENTROIDS_SUMS_H

#include "engine/centroids/assign.h"

/* The label of a row that is in no sum yet. */
#define UNCOUNTED UINT16_MAX

/*
 * A cluster's record: its rows, its weight and the weighted sum of |x - origin|^2; then the sum of
 * x - origin for each number, the weight of each level, and, if the view has missing values, the
 * weight of the rows that lack each number.
 */
enum { RECORD_ROWS, RECORD_WEIGHT, RECORD_SQUARES, RECORD_SUMS };

typedef struct Sums {
    const PointView *view;
    int capacity;
    int k;
    size_t record_size;
    double *records; /* [capacity] */

    /* The rest is for sums*.c. */
    double *origin;    /* a median, so that an offset common to all rows costs no precision */
    uint16_t *counted; /* per row: the cluster whose sums hold it */
    int slices;
    size_t slice_size;
    double *slice_records; /* [slices][capacity]: the records are their totals */
    double *peaks;         /* [capacity][2]: the largest weight and squares yet held */
} Sums;

Sums sums_create(Host *host, const PointView *view, int capacity);
void sums_free(Host *host, Sums *sums);
double sums_memory(const Space *space, int64_t count, int capacity);

/* Catch up with the assigner's labels, and clear its record of changes. */
void sums_update(Host *host, Sums *sums, Assigner *assigner);

static inline const double *sums_record(const Sums *sums, int cluster)
{
    return sums->records + cluster * sums->record_size;
}

/* Move a centre to its cluster's mean, by the rules of tally_move_centre. */
void sums_move_centre(const Sums *sums, int cluster, double *centre);

/* The rows' mean squared distance from their mean. */
double sums_variance(const Sums *sums);

typedef struct SumsKernels {
    /* Move the rows of a batch, among a slice's records, to the clusters that the labels name. */
    void (*transfer)(const Sums *sums, double *records, Walk *walk, const int32_t *labels);
} SumsKernels;

SIMD_DECLARE(SumsKernels, sums_kernels);

#endif
