/* Carrying segments' numbers and names over from one fit to the next. */
#ifndef SEGMENT_RENUMBER_H
#define SEGMENT_RENUMBER_H

#include "segment/run/reading.h"

/*
 * Give each segment of a new model the name, and unless it must keep its order the number, of the
 * named fit's segment that it clearly is.  Returns the names; a notice says which were not kept.
 */
ArrayType *carry_over(Reading *reading, Model *model, bool keeps_order);

/* "segment 1", "segment 2" and so on. */
ArrayType *default_names(int k);

#endif
