/* Linkage of a dataset, for every SQL function that links rows by their features. */
#ifndef LINKAGE_TREE_FIT_H
#define LINKAGE_TREE_FIT_H

#include "features/dataset.h"
#include "linkage/tree.h"

/* dendrogram_cut_into, with a notice if it gives fewer than k clusters. */
const int32 *cut_into(Host *host, Dendrogram tree, int k);

/* Every row's cluster from 1, in the order of arrival; 0 for a row with no position. */
int32 *linkage_labels(const Dataset *dataset, const Prepared *prepared, int k);

/* There is an id for each of the dataset's rows.  The tree points at them. */
Tree tree_of_dataset(const Dataset *dataset, const Prepared *prepared, const char *const *ids);

#endif
