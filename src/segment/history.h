/* The flow between segments, for the report. */
#ifndef SEGMENT_HISTORY_H
#define SEGMENT_HISTORY_H

#include "segment/store/segmentation.h"

/*
 * The rows of segment_flow from one run to the last, which reads only the side tables.  Where runs
 * or moves are lost it starts later, and it sets the time at which it does.  There may be no rows.
 */
SqlResult flow_to_last_run(const Segmentation *segmentation, int32 first, TimestampTz *since);

#endif
