/* The options "min_size", "max_size" and "balanced", worked out for the rows of one fit. */
#ifndef KMEANS_SIZE_LIMITS_H
#define KMEANS_SIZE_LIMITS_H

#include "engine/sizes/limits.h"
#include "kmeans/options.h"

/* The limits on k clusters of these points.  It refuses those that cannot be met. */
SizeLimits size_limits(const KmeansOptions *options, const Points *points, int k);

/* Narrow a range of k to those that can meet the limits, or refuse if there is none. */
void narrow_to_limits(const KmeansOptions *options, const Points *points, int *least_k,
                      int *most_k);

/* Bring a free fit within the limits, unless it is so already.  Returns whether it had to. */
bool enforce_limits(Host *host, const Points *points, KmeansSettings settings, SizeLimits limits,
                    KmeansFit *fit);

/* Say by how much whole rows have missed limits on weight, if they have.  Returns whether. */
bool report_excess(SizeLimits limits, const Tally *tally);

/* Refuse whichever of the options is given.  The reason is a sentence. */
void refuse_size_limits(const KmeansOptions *options, const char *reason);

/* Order the origins of equal points, which a limit may part, by a comparison of two int32. */
void order_equal_points(Host *host, const Points *points, qsort_arg_comparator compare, void *keys);

#endif
