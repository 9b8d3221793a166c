/* How a segmentation is doing, for segment_status and for the report. */
#ifndef SEGMENT_MANAGE_H
#define SEGMENT_MANAGE_H

#include "segment/cron.h"

/* The job that speaks for it, or NULL. */
const Job *first_job(const Segmentation *segmentation);

/* What is known to stand between the segmentation and its next refresh, or NULL. */
const char *last_error(Segmentation *segmentation, const Job *job);

#endif
