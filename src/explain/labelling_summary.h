/* The summary of any labelling, and the statistics that a summary does not hold. */
#ifndef EXPLAIN_LABELLING_SUMMARY_H
#define EXPLAIN_LABELLING_SUMMARY_H

#include "explain/labelling.h"
#include "explain/profile.h"

/* The least and the greatest value of one number within one label. */
typedef struct Extent {
    double low;
    double high;
} Extent;

/* The labelling's features as a fit would scale them by default, judged by a sample. */
FeatureSpace labelling_scaled_features(const Labelling *labelling);

/*
 * Tally the labelled rows in a space that has the labelling's columns and levels.  Each label's
 * mean serves as its centre.  If extents is given, it receives an array [k][numbers].
 */
Summary labelling_summary(const Labelling *labelling, const FeatureSpace *features,
                          Extent **extents);

/*
 * The exact medians, [k][numbers], as percentile_cont gives them for repeated rows.  Times of day
 * are ordered from the time opposite their mean.
 */
double *labelling_medians(const Labelling *labelling, const Profile *profile,
                          const Extent *extents);

/*
 * Per label, a power of 2 that makes integers of its rows' weights, so that they sum exactly.  It
 * rounds them by 2^-60 of the label's weight or less.
 */
int *weight_exponents(const Labelling *labelling);

static inline int64 row_ticks(const Labelling *labelling, const int *exponents, const double *row)
{
    if (!labelling->is_weighted)
        return 1;
    return Max(llrint(ldexp(row_weight(labelling, row), exponents[row_label(labelling, row)])), 1);
}

#endif
