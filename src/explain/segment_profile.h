/* The rows of segment_profile, for callers in C. */
#ifndef EXPLAIN_SEGMENT_PROFILE_H
#define EXPLAIN_SEGMENT_PROFILE_H

#include "explain/labelling.h"

/* One number, or one level of a category, within one label.  NaN stands for NULL. */
typedef struct LabelProfile {
    const char *label;
    const Feature *feature;
    const char *level; /* NULL for a number */
    int64 rows;
    double missing;
    double mean;
    double median;
    double deviation;
    double overall_mean;
    double z_score;
    double lift;
    double share_of_total;
    double importance;
} LabelProfile;

typedef void (*ProfileReceiver)(void *context, const LabelProfile *row);

/* In the order of the labels, the columns and the levels.  The strings stay in the current context.
 */
void profile_labels(LabellingRequest request, ProfileReceiver receive, void *context);

#endif
