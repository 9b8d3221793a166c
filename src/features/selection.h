/* The query that reads a layout's columns from a source. */
#ifndef FEATURES_SELECTION_H
#define FEATURES_SELECTION_H

#include "features/layout.h"
#include "input/source.h"

/*
 * Select the layout's columns, and another if *extra is not -1.  The attributes of the layout and
 * *extra become places among the values that source_scan delivers.
 */
Selection source_select(const Source *source, Layout *layout, int *extra);

#endif
