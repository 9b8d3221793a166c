/* What a fit tells the user about its features.  A call gives each notice at most once. */
#ifndef FEATURES_NOTICES_H
#define FEATURES_NOTICES_H

#include "engine/centroids/tally.h"
#include "features/feature_space.h"

/* Name values such as 9999-12-31 and -999, if any number's shape has some. */
void notice_placeholders(Host *host, const FeatureSpace *features, ColumnShape *shapes);

/* Name the categories, if the numbers have drowned out every one of them. */
void notice_idle_categories(Host *host, const FeatureSpace *features, const Tally *tally);

/* Say if there were too few different rows for k clusters. */
void notice_fewer_clusters(Host *host, int clusters, int k);

/* That some places were capped.  The row is that of the furthest. */
void notice_stray_places(Host *host, const PlaceSlots *place, int64 count, const double *row);

#endif
