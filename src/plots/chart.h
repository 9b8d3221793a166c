/* The frame around a plot: its grid, the labels of its ticks, and the titles of its axes. */
#ifndef PLOTS_CHART_H
#define PLOTS_CHART_H

#include "plots/axis.h"
#include "plots/svg.h"

/* Fit both axes, with their labels, in the box, and draw them.  Returns the area left for data. */
Box chart_frame(StringInfo out, Box outer, Axis *x, Axis *y);

/* A line through some values, with a dot at each.  One whose y is NaN is passed over. */
void chart_curve(StringInfo out, const Axis *x, const Axis *y, const Point *values, int count,
                 Colour colour);

/*
 * For a chart with only an x axis, after axis_place: its grid lines, and its labels at a given y.
 */
void chart_x_grid(StringInfo out, const Axis *axis, Box plot);
void chart_x_labels(StringInfo out, const Axis *axis, double y);

#endif
