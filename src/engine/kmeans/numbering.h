/* Numbering the clusters by the rule of a fit's settings. */
#ifndef ENGINE_KMEANS_NUMBERING_H
#define ENGINE_KMEANS_NUMBERING_H

#include "engine/kmeans/fit.h"

/* Write each cluster's new number.  Returns whether any differs from its present one. */
bool number_clusters(Host *host, const Space *space, const Tally *tally, Numbering numbering,
                     int32_t *numbers);

/* Copy each of k items, of so many bytes, to the place of its new number. */
void permute(void *to, const void *from, size_t bytes, const int32_t *numbers, int k);

/* The same in place, for a tally is the largest part of a large model.  It uses up the numbers. */
void renumber_tally(Host *host, const Space *space, Tally *tally, int32_t *numbers);

#endif
