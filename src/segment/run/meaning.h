/*
 * Whether a segment still means what it did.
 *
 * A user names a segment for its description.  The name is true for as long as the segment's rows
 * stand out from all the rows in the same ways.
 */
#ifndef SEGMENT_RUN_MEANING_H
#define SEGMENT_RUN_MEANING_H

#include "kmeans/model.h"

/*
 * For each segment of the summary, how it differs from the named fit's, as in "had low spend (12),
 * and now has high spend (80)"; or NULL if it does not.  Segment i is compared with the fit's
 * counterparts[i], or with none if that is -1.  With no counterparts, it is compared with i.
 */
char **find_lost_meanings(const Model *named, const Model *summary, const int *counterparts);

#endif
