/*
 * Letting time pass without taking it for change.
 *
 * A date's front is the value that 95% of the rows do not pass.  Where the front moves on, the
 * models move with it, so that "recent" goes on meaning recent.  That needs evidence, as younger
 * customers move the front of a birth date too: either rows that were there before have overtaken
 * the front, as they do by ordering again, or moving the models moves fewer rows.
 */
#ifndef SEGMENT_RUN_CLOCK_H
#define SEGMENT_RUN_CLOCK_H

#include "segment/run/reading.h"

/* For a Record's clocks. */
ArrayType *start_clocks(Reading *reading, const Model *model);

/*
 * Move both models by the time that has passed, and label the rows by the first as LABEL_EARLIER.
 * Returns the clocks for the next run.
 */
ArrayType *let_time_pass(Reading *reading, ArrayType *clocks, Model *model, Model *named);

/* The named fit with the dates that it had, for quoting them. */
Model model_at_its_own_time(const Model *named, ArrayType *clocks);

#endif
