/* Letting the centroids follow the data, without moving customers for nothing. */
#ifndef SEGMENT_RUN_FOLLOW_H
#define SEGMENT_RUN_FOLLOW_H

#include "segment/run/reading.h"

typedef struct Following {
    Model model;   /* the one that gave LABEL_WANTED */
    Model summary; /* of those labels */
    double shift;  /* the furthest that a centroid moved */

    /* If the centroids stayed for the sake of a name: for each segment, what it would have lost. */
    char **objections;
} Following;

/* It starts from the centroids that gave LABEL_EARLIER and LABEL_WANTED, and may leave them. */
void follow_data(Reading *reading, const Model *named, Following *following);

#endif
