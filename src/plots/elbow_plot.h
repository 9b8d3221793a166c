/* The elbow curve and the silhouettes, with the suggested k. */
#ifndef PLOTS_ELBOW_PLOT_H
#define PLOTS_ELBOW_PLOT_H

#include "validity/elbow.h"

/* The elbow must have at least one step. */
void draw_elbow(StringInfo out, const Elbow *elbow);

#endif
