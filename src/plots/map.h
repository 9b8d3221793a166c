/* A scatter plot of a place, or of a flat point, is a map: it keeps its proportions. */
#ifndef PLOTS_MAP_H
#define PLOTS_MAP_H

#include "plots/axis.h"
#include "plots/scatter.h"

/* If a coordinate is named, or matters most, give the axes that are not named to its map. */
void prefer_map(const Profile *profile, const char *x, const char *y, Dimension chosen[2]);

/* Cut the longitudes of the dots and the centroids where no row lies, so they may pass 180. */
void unwrap_longitudes(Scatter *scatter);

/* Tell the axes of a scatter which coordinates they show, and how their units compare. */
void mark_map_axes(const Scatter *scatter, Axis *x, Axis *y);

#endif
