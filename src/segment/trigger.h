/* The trigger that labels a row as it is written. */
#ifndef SEGMENT_TRIGGER_H
#define SEGMENT_TRIGGER_H

#include "segment/store/segmentation.h"

/* A step of give_way.h: drop it from the target and its children, wherever it is. */
void remove_trigger(void *segmentation);

#endif
