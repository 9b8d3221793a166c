/* A row's cost is its squared distance to the centre of its label. */
#ifndef ENGINE_CENTROIDS_COSTS_H
#define ENGINE_CENTROIDS_COSTS_H

#include "engine/centroids/assign.h"

/* The SSE of the rows as last assigned.  Each one's cost is written too, unless costs is NULL. */
double measure_costs(Host *host, const Assigner *assigner, double *costs);

/* The same to float32's precision, which spares reading the rows if there is a copy of them. */
double measure_rough_costs(Host *host, const Assigner *assigner, double *costs);

static inline double costs_memory(int64_t count)
{
    return (double)count * sizeof(double);
}

#endif
