/* From a dataset to density clusters, with a notice where the result is of no use. */
#ifndef DENSITY_FIT_H
#define DENSITY_FIT_H

#include "engine/density/density.h"
#include "features/dataset.h"

typedef struct DensityFit {
    DensityLabels labels;
    int32 *point_of_row; /* its place in the labels, or NO_POINT if it has no position */
} DensityFit;

DensityFit fit_dbscan(const Dataset *dataset, const Prepared *prepared, double radius,
                      int min_rows);
DensityFit fit_hdbscan(const Dataset *dataset, const Prepared *prepared, int min_size);

/* A radius for DBSCAN, to three digits.  NaN, with a notice, if the rows can suggest none. */
double suggest_radius(const Dataset *dataset, const Prepared *prepared, int min_rows);

#endif
