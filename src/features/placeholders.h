/* Telling the user of values so far out that they look like placeholders. */
#ifndef FEATURES_PLACEHOLDERS_H
#define FEATURES_PLACEHOLDERS_H

#include "features/feature_space.h"

/* There is a shape per number.  It says nothing if none has any, or NOTICE_PLACEHOLDERS is spent.
 */
void notice_placeholders(Host *host, const FeatureSpace *features, ColumnShape *shapes);

#endif
