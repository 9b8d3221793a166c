/* The best clustering of one number, found exactly. */
#ifndef ENGINE_KMEANS_KMEANS_1D_H
#define ENGINE_KMEANS_KMEANS_1D_H

#include "engine/data/point_view.h"

typedef struct Mark {
    double value;
    double weight;
} Mark;

/* The different positions of a view, in ascending order. */
typedef struct Line {
    Mark *marks;
    int32_t count;
} Line;

static inline bool is_line(const Space *space)
{
    return space->numbers == 1 && space->categories == 0 && space->metric != METRIC_COSINE;
}

Line line_of_view(Host *host, const PointView *view);
void line_free(Host *host, Line *line);

/* Write the k centres of least SSE, or one per mark if there are fewer.  Returns how many. */
int line_centres(Host *host, const Line *line, int k, double *centres);

/* The most bytes that a line and line_centres take. */
double line_memory(int64_t count, int k);

#endif
