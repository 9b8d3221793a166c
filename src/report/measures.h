/* The figures that a report shows of a feature: a mean, or the share of a level or of gaps. */
#ifndef REPORT_MEASURES_H
#define REPORT_MEASURES_H

#include "explain/traits.h"

#define MOST_MEASURED_LEVELS 6

/* With its gaps. */
#define MOST_FEATURE_MEASURES (MOST_MEASURED_LEVELS + 1)

typedef struct Measure {
    const Profile *profile;
    const Feature *feature;
    int level; /* of a category, or MISSING_LEVEL, or else 0 */
} Measure;

/* A flag has one measure, and another category one for each of its most telling levels. */
int feature_measures(const Profile *profile, const Feature *feature,
                     Measure measures[MOST_FEATURE_MEASURES]);

/* How many levels of a category those leave unsaid. */
int unmeasured_levels(const Profile *profile, const Feature *feature);

bool measure_is_share(Measure measure);
const char *measure_name(Measure measure);

/* For a cluster or ALL_CLUSTERS.  If none of its rows has the feature: NaN, and an empty text. */
double measure_value(Measure measure, int cluster);
const char *measure_text(Measure measure, int cluster);

/* Against all the rows; 0 if it is not known. */
double measure_z_score(Measure measure, int cluster);

#endif
