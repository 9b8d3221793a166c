/* Clustering a few rows, as GROUP BY asks for a hundred thousand times. */
#ifndef ENGINE_KMEANS_TINY_H
#define ENGINE_KMEANS_TINY_H

#include "engine/data/point_view.h"
#include "engine/runtime/random.h"
#include "engine/runtime/simd.h"

#define TINY_ROWS 256
#define TINY_CLUSTERS 32

/* How long to search. */
typedef struct Tries {
    int starts;
    int swaps; /* from the best of them */
} Tries;

/* The doubles between one row of the matrix and the next. */
static inline int tiny_stride(int64_t count)
{
    return (int)divide_up(count, 8) * 8;
}

/* For the matrix, and the distance sums of two partitions. */
static inline size_t tiny_doubles(int64_t count, int k)
{
    return (size_t)(count + 2 * (int64_t)k) * tiny_stride(count);
}

typedef struct TinyKernels {
    /*
     * Write k centres, or fewer if every row then lies on one, and return how many.  The view is
     * placed, is within the limits above, has no missing value, and is not under cosine.  scratch
     * has tiny_doubles.
     */
    int (*cluster)(Host *host, const PointView *view, int k, Tries tries, Random *random,
                   double *scratch, double *centres);
} TinyKernels;

SIMD_DECLARE(TinyKernels, tiny_kernels);

#endif
