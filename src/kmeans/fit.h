/* From options and a dataset to a fitted model: the one path of every k-means function. */
#ifndef KMEANS_FIT_H
#define KMEANS_FIT_H

#include "features/dataset.h"
#include "kmeans/options.h"

/* How the options ask for the clusters to be numbered. */
Numbering fit_numbering(const KmeansOptions *options, const FeatureSpace *features);

/* The engine's settings, with the start worked out.  It refuses a fit that is too large. */
KmeansSettings fit_settings(const KmeansOptions *options, Host *host, const Prepared *prepared,
                            int k);

KmeansFit fit_prepared(const KmeansOptions *options, Host *host, const Prepared *prepared, int k);

/* The model points into its arguments. */
Model model_of_fit(const FeatureSpace *features, const KmeansFit *fit);

/* Every row's label from 1, in the order of arrival; 0 for a row with no position. */
uint16 *label_rows(const Dataset *dataset, const Prepared *prepared, const KmeansFit *fit);

#endif
