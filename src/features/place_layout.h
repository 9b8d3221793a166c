/*
 * Which fields of a layout are places.  Names and options say so first.  Such a place is unchecked
 * until the rows have been seen: only then is it known whether its values lie in range.
 */
#ifndef FEATURES_PLACE_LAYOUT_H
#define FEATURES_PLACE_LAYOUT_H

#include "features/layout.h"

/* Give the fields their coordinates, before the layout is arranged. */
void layout_find_places(Layout *layout, const Options *options);

/* How many rows have what of one place. */
typedef struct PlaceCount {
    double valid; /* not counting those at 0, 0 */
    double at_origin;
    bool origin_is_real; /* as where a row lies near it */
    double out_of_range;
    bool has_others; /* rows with half a place, or of weight 0 and not valid */
} PlaceCount;

static inline bool layout_has_unchecked_places(const Layout *layout)
{
    return layout->place_count > 0 && layout->places[0].is_unchecked;
}

/* Add a row to the counts, of which there is one for each of the layout's places. */
void count_places(const Layout *layout, const double *row, bool weighs, PlaceCount *counts);

/* The counts that follow from the statistics of every number, as it was read. */
PlaceCount *place_counts_of(const Layout *layout, const ColumnStats *stats);

/*
 * End the check.  A place with a few values out of range stays, and those count as missing.  With
 * more it becomes two plain numbers if it was only guessed from names, and otherwise is an error.
 * Rows at 0, 0 count as missing if they are several, and many others all lie far from there.
 * The layout gets fields of its own.  Returns whether any row would now be read differently.  With
 * no host it gives no notice.
 */
bool layout_settle_places(Layout *layout, const PlaceCount *counts, Host *host);

#endif
