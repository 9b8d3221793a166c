/* Linkage from the cost between every two clusters. */
#ifndef ENGINE_LINKAGE_MATRIX_H
#define ENGINE_LINKAGE_MATRIX_H

#include "engine/linkage/clusters.h"

typedef struct Matrix {
    int32_t count;
    double *costs;   /* the lower triangle, row after row */
    double *weights; /* per cluster */
    int32_t *points; /* per cluster: the point that stands for it in an Edge */
} Matrix;

/* Cluster i is point i and weighs 1.  The costs are for the caller to fill. */
Matrix matrix_create(Host *host, int32_t count);
void matrix_free(Host *host, Matrix *matrix);

/* The matrix of the clusters that are left, for a method that uses members (fill.c). */
Matrix matrix_of_clusters(Host *host, const Clusters *clusters, int32_t count);

/* A close lower bound on the bytes that matrix_of_clusters takes. */
double matrix_memory(const UniquePoints *points, int32_t count);

/* Merge until one cluster remains, which overwrites the matrix.  Writes count - 1 edges. */
void merge_in_matrix(Host *host, Matrix *matrix, Method method, Edge *edges);

/* The entries in the triangle of so many clusters, and so also where that row begins. */
static inline size_t triangle_size(int64_t count)
{
    return (size_t)(count * (count - 1) / 2);
}

/* The costs from a cluster to each one below it. */
static inline double *matrix_row(const Matrix *matrix, int32_t cluster)
{
    return matrix->costs + triangle_size(cluster);
}

#endif
