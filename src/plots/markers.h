/* Marking centroids so that no number hides another. */
#ifndef PLOTS_MARKERS_H
#define PLOTS_MARKERS_H

#include "plots/svg.h"

typedef struct Marker {
    Badge badge;
    Point centroid;
    Point number; /* set when it is drawn; NaN if there is no room for it */
} Marker;

typedef struct Markers {
    Box plot;
    Marker *markers; /* an earlier one has the first claim to a place */
    int count;
    int badge_count; /* the first so many get a badge, and the rest a plain number or a cross */
    Point *rows;     /* that no badge may hide */
    int row_count;
} Markers;

void draw_markers(StringInfo out, Markers *markers);

#endif
