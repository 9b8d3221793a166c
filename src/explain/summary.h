/*
 * What is known of labelled rows, whichever algorithm gave the labels.  Profiles, descriptions and
 * pictures are made from this alone.  It cannot label a new row: that takes a model.
 */
#ifndef EXPLAIN_SUMMARY_H
#define EXPLAIN_SUMMARY_H

#include "engine/centroids/tally.h"
#include "features/feature_space.h"

typedef struct Summary {
    FeatureSpace features;
    Tally tally; /* as tally_points makes it, from any labels */
} Summary;

#endif
